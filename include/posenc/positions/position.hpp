#pragma once

#include <cstdint>
#include <string>

#include "posenc/core/error.hpp"

namespace posenc::detail {

/// Positions lie strictly inside ±2^62, so that the difference of any two fits 64 bits.
inline constexpr std::int64_t position_limit = std::int64_t{1} << 62;

/// whole + fraction / 2^64. Every spelling of a position becomes this, and so gets the same bits.
struct Position {
  std::int64_t whole = 0;
  std::uint64_t fraction = 0;

  bool operator==(const Position&) const = default;

  static Position from_real(double value) {
    const auto truncated = static_cast<std::int64_t>(value);
    const double rest = value - static_cast<double>(truncated);
    const auto bits = static_cast<std::uint64_t>(absolute(rest) * 0x1p64);
    if (rest < 0.0 && bits != 0) return {truncated - 1, 0 - bits};
    return {truncated, bits};
  }

  [[nodiscard]] double real() const {
    if (whole >= 0 || fraction == 0)
      return static_cast<double>(whole) + static_cast<double>(fraction) * 0x1p-64;
    return static_cast<double>(whole + 1) - static_cast<double>(0 - fraction) * 0x1p-64;
  }

  [[nodiscard]] std::string text() const {
    std::string digits;
    if (fraction == 0) {
      MessagePiece(whole).append_to(digits);
    } else {
      MessagePiece(real()).append_to(digits);
    }
    return digits;
  }
};

/// |a - b|, rounded only after the subtraction.
inline double distance_between(Position a, Position b) {
  const auto wholes = static_cast<double>(a.whole - b.whole);
  if (a.fraction == b.fraction) return absolute(wholes);
  const auto halves = static_cast<std::int64_t>(a.fraction / 2 - b.fraction / 2);
  return absolute(wholes + static_cast<double>(halves) * 0x1p-63);
}

template <class Number>
Position checked_position(const char* call, const Number& value) {
  if constexpr (std::is_same_v<Number, double>) {
    if (is_finite(value) && absolute(value) < 0x1p62) return Position::from_real(value);
  } else if constexpr (std::is_signed_v<Number>) {
    const auto whole = static_cast<std::int64_t>(value);
    if (whole > -position_limit && whole < position_limit) return {whole};
  } else {
    const auto whole = static_cast<std::uint64_t>(value);
    if (whole < std::uint64_t{position_limit}) return {static_cast<std::int64_t>(whole)};
  }
  fail(call, {"a position must be finite and within +-2^62, got ", value});
}

}  // namespace posenc::detail
