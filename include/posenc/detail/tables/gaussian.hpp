#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "posenc/detail/base/platform.hpp"

namespace posenc::detail {

/// Standard normal numbers by SplitMix64 and Box-Muller. `std::normal_distribution` would give each
/// standard library a different table for one seed.
class Gaussian {
 public:
  explicit Gaussian(std::uint64_t seed) : state_(seed) {}

  double operator()() {
    const double radius = std::sqrt(-2.0 * std::log(uniform()));
    return radius * std::cos(2.0 * std::numbers::pi * uniform());
  }

 private:
  /// In (0, 1].
  double uniform() {
    std::uint64_t bits = state_ += 0x9E37'79B9'7F4A'7C15;
    bits = (bits ^ bits >> 30U) * 0xBF58'476D'1CE4'E5B9;
    bits = (bits ^ bits >> 27U) * 0x94D0'49BB'1331'11EB;
    return static_cast<double>(((bits ^ bits >> 31U) >> 11U) + 1) * 0x1p-53;
  }

  std::uint64_t state_;
};

}  // namespace posenc::detail
