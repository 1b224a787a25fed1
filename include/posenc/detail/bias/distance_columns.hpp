// Which column of a row of relative logits each distance has.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "posenc/detail/base/index.hpp"
#include "posenc/detail/math/scheme.hpp"

namespace posenc::detail {

/// The column of each distance from `lowest` to `highest()`. A distance outside that range gets
/// the column of the nearer end.
struct DistanceColumns {
  static constexpr std::int64_t max_distance = std::int64_t{1} << 20;

  template <class ColumnOf>
  DistanceColumns(std::int64_t first, std::int64_t last, const ColumnOf& column_of)
      : lowest(first), columns(static_cast<std::size_t>(last - first + 1)) {
    for (std::int64_t i = 0; i <= last - first; ++i) {
      const std::int64_t column = column_of(first + i);
      columns[static_cast<std::size_t>(i)] = static_cast<std::int32_t>(column);
      consecutive = consecutive && column == i;
    }
  }

  [[nodiscard]] std::int64_t highest() const { return lowest + std::ssize(columns) - 1; }

  [[nodiscard]] std::int32_t of(std::int64_t distance) const {
    return columns[static_cast<std::size_t>(std::clamp(distance, lowest, highest()) - lowest)];
  }

  std::int64_t lowest;
  std::vector<std::int32_t> columns;
  bool consecutive = true;  // the columns are 0, 1, 2, ...
};

/// DeBERTa's bucket of a distance: itself up to `exact` either way, and then logarithmic, so that
/// `max_distance - 1` has bucket `2 exact - 1`.
///
/// Every step is rounded to float, as in the model's own code. That decides a distance close to an
/// edge, such as 1643 under 512 buckets up to 4096, and the weights were trained on that decision.
inline std::int64_t log_bucket(std::int64_t distance, std::int64_t exact,
                               std::int64_t max_distance) {
  if (std::abs(distance) <= exact) return distance;
  const auto rounded = [](double value) -> double { return pinned(static_cast<float>(value)); };
  const auto log_over_exact = [&](std::int64_t size) {
    return rounded(std::log(rounded(static_cast<double>(size) / static_cast<double>(exact))));
  };
  const double share =
      rounded(log_over_exact(std::abs(distance)) / log_over_exact(max_distance - 1));
  const double steps = std::ceil(rounded(share * static_cast<double>(exact - 1)));
  return (exact + static_cast<std::int64_t>(steps)) * (distance < 0 ? -1 : 1);
}

}  // namespace posenc::detail
