#pragma once

#include <cmath>
#include <cstdint>

#include "posenc/detail/base/platform.hpp"

namespace posenc::detail {

/// Positions lie strictly inside ±2^62, so that the difference of any two fits 64 bits.
inline constexpr std::int64_t position_limit = std::int64_t{1} << 62;

/// whole + fraction / 2^64. A position becomes this whatever its type, and so gets the same bits.
struct Position {
  std::int64_t whole = 0;
  std::uint64_t fraction = 0;

  bool operator==(const Position&) const = default;

  /// The fraction is never negative, so -0.25 is -1 + 0.75. That complement is taken in integers,
  /// where it is exact.
  static Position from_real(double value) {
    const auto truncated = static_cast<std::int64_t>(value);
    const double rest = value - static_cast<double>(truncated);
    const auto bits = static_cast<std::uint64_t>(std::abs(rest) * 0x1p64);
    if (rest < 0.0 && bits != 0) return {truncated - 1, 0 - bits};
    return {truncated, bits};
  }

  /// A negative position is counted down from the next whole number, or a tiny one would be lost.
  [[nodiscard]] double real() const {
    if (whole >= 0 || fraction == 0)
      return static_cast<double>(whole) + static_cast<double>(fraction) * 0x1p-64;
    return static_cast<double>(whole + 1) - static_cast<double>(0 - fraction) * 0x1p-64;
  }

  [[nodiscard]] Position plus(std::int64_t tokens) const { return {whole + tokens, fraction}; }
};

/// |a - b|, rounded only after the subtraction.
inline double distance_between(Position a, Position b) {
  const auto wholes = static_cast<double>(a.whole - b.whole);
  if (a.fraction == b.fraction) return std::abs(wholes);
  // Halved, so that the difference of the fractions keeps its sign.
  const auto fractions = static_cast<std::int64_t>(a.fraction / 2 - b.fraction / 2);
  return std::abs(wholes + static_cast<double>(fractions) * 0x1p-63);
}

}  // namespace posenc::detail
