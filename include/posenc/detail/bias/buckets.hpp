#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "posenc/detail/base/checks.hpp"

namespace posenc::detail {

/// T5's buckets. A side, behind the query or ahead of it, is a list of bands of distance: half of
/// them hold one distance each, and the rest widen geometrically up to `max_distance`.
class Buckets {
 public:
  static constexpr Index max_count = 2048;

  Buckets(const char* call, Index count, bool causal, std::int64_t max_distance) : causal_(causal) {
    const Index sides = causal ? 1 : 2;
    require_within(call, "the number of buckets", count, 2 * sides, max_count);
    const Index bands = count / sides;
    const Index exact = bands / 2;
    require_within(call, "max_distance", max_distance, exact + 1, std::int64_t{1} << 32);
    const double span = static_cast<double>(max_distance) / static_cast<double>(exact);
    for (Index band = 0; band < bands; ++band) {
      const double share = static_cast<double>(band - exact) / static_cast<double>(bands - exact);
      // An edge that is a whole number belongs to the band that it opens, however pow rounds.
      const double edge = static_cast<double>(exact) * std::pow(span, share) * (1.0 - 1e-13);
      starts_.push_back(band <= exact ? static_cast<std::uint64_t>(band)
                                      : static_cast<std::uint64_t>(std::ceil(edge)));
    }
  }

  /// From this distance on, either way, the bucket no longer changes.
  [[nodiscard]] std::int64_t reach() const { return static_cast<std::int64_t>(starts_.back()); }

  [[nodiscard]] Index of(std::int64_t key_minus_query) const {
    const std::uint64_t distance = absolute(key_minus_query);
    const auto after = distance >= starts_.back()
                           ? starts_.end()
                           : std::upper_bound(starts_.begin(), starts_.end(), distance);
    return bucket(key_minus_query, after - starts_.begin() - 1);
  }

  /// The same for one of many neighbouring distances. `band` is kept from one call to the next, so
  /// there is no search.
  [[nodiscard]] Index of(std::int64_t key_minus_query, std::size_t& band) const {
    const std::uint64_t distance = absolute(key_minus_query);
    while (distance < starts_[band]) --band;
    while (band + 1 < starts_.size() && distance >= starts_[band + 1]) ++band;
    return bucket(key_minus_query, static_cast<Index>(band));
  }

 private:
  static std::uint64_t absolute(std::int64_t signed_distance) {
    const auto bits = static_cast<std::uint64_t>(signed_distance);
    return signed_distance > 0 ? bits : 0 - bits;
  }

  [[nodiscard]] Index bucket(std::int64_t key_minus_query, Index band) const {
    if (key_minus_query <= 0) return band;
    return causal_ ? 0 : std::ssize(starts_) + band;
  }

  std::vector<std::uint64_t> starts_;  // the first distance of each band
  bool causal_;
};

}  // namespace posenc::detail
