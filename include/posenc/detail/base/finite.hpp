// Tests for NaN and infinity that survive -ffast-math, under which std::isfinite is always true.
#pragma once

#include <cstddef>
#include <cstdint>

#include "posenc/detail/base/platform.hpp"

namespace posenc::detail {

/// Reads through a volatile pointer, because -ffast-math even folds a test on the bits of a double
/// whose origin it can see.
POSENC_DETAIL_NOINLINE inline std::uint64_t bits_of(const double& value) {
  const auto* bytes = reinterpret_cast<const volatile unsigned char*>(&value);
  std::uint64_t bits = 0;
  auto* copy = reinterpret_cast<unsigned char*>(&bits);
  for (std::size_t i = 0; i < sizeof bits; ++i) copy[i] = bytes[i];
  return bits;
}

inline constexpr std::uint64_t infinity_bits = 0x7FF0'0000'0000'0000;

inline bool is_finite(const double& value) {
  return (bits_of(value) & infinity_bits) != infinity_bits;
}

inline bool is_nan(const double& value) { return bits_of(value) << 1U > infinity_bits << 1U; }

}  // namespace posenc::detail
