#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "posenc/core/error.hpp"
#include "posenc/core/index.hpp"

namespace posenc::detail {

/// What the frequencies layer hands on: how fast each pair turns, and how long it comes out.
struct Schedule {
  std::vector<double> frequencies{};  // radians a position
  double attention_factor = 1.0;
  double softmax_scale_factor = 1.0;
  std::optional<std::int64_t> max_length{};  // set by scalings that depend on the length

  /// How many pairs a kernel must visit: at magnitude 1, those that stand still at the end need
  /// not.
  [[nodiscard]] Index turning_pairs() const {
    std::size_t count = frequencies.size();
    while (attention_factor == 1.0 && count > 0 && frequencies[count - 1] == 0.0) --count;
    return static_cast<Index>(count);
  }
};

/// base^(-i / divisor) for each i below count.
inline std::vector<double> geometric_frequencies(double base, Index count, double divisor) {
  std::vector<double> frequencies(static_cast<std::size_t>(count));
  double pair = 0.0;
  for (double& frequency : frequencies) frequency = std::pow(base, -pair++ / divisor);
  return frequencies;
}

/// What a scaling starts from.
struct ScheduleRequest {
  double base = 0.0;
  Index pairs = 0;
  std::optional<std::int64_t> length{};  // from for_length

  [[nodiscard]] Schedule plain() const { return with_base(base); }

  [[nodiscard]] Schedule with_base(double new_base) const {
    return {.frequencies = geometric_frequencies(new_base, pairs, static_cast<double>(pairs))};
  }
};

/// Keeps phases exact. Models turn at about 1 radian a position at the fastest.
inline constexpr double max_frequency = 4096.0;

inline void check_frequencies(const char* call, std::span<const double> frequencies) {
  for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
    if (!is_finite(frequencies[pair]) || absolute(frequencies[pair]) > max_frequency) {
      fail(call, {"a frequency must be finite and at most ", max_frequency,
                  " radians a position, but pair ", pair, " has ", frequencies[pair]});
    }
  }
}

}  // namespace posenc::detail
