// Angles as fixed-point fractions of a turn. Integer overflow does the range reduction, exactly,
// at any position and under any floating-point flags.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numbers>

#include "posenc/detail/base/finite.hpp"
#include "posenc/detail/math/position.hpp"

namespace posenc::detail {

/// The top half of a 128-bit product, for compilers that have no such type.
constexpr std::uint64_t multiply_high_by_halves(std::uint64_t a, std::uint64_t b) {
  constexpr std::uint64_t low = 0xFFFF'FFFF;
  const std::uint64_t middle = (a >> 32U) * (b & low) + ((a & low) * (b & low) >> 32U);
  const std::uint64_t other_middle = (a & low) * (b >> 32U) + (middle & low);
  return (a >> 32U) * (b >> 32U) + (middle >> 32U) + (other_middle >> 32U);
}

constexpr std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
#ifdef __SIZEOF_INT128__
  __extension__ using Wide = unsigned __int128;
  return static_cast<std::uint64_t>(static_cast<Wide>(a) * b >> 64U);
#else
  return multiply_high_by_halves(a, b);
#endif
}

struct WideProduct {
  std::uint64_t high;
  std::uint64_t low;
};

/// It is out of line to save compile time. Where g++ sees a constant factor, it searches at length
/// for shifts and additions to replace the multiplication.
POSENC_DETAIL_NOINLINE inline WideProduct wide_product(std::uint64_t a, std::uint64_t b) {
  return {multiply_high(a, b), a * b};
}

/// A frequency in turns per position, as a 192-bit two's complement number with 128 bits after the
/// point: whole_ + high_ / 2^64 + low_ / 2^128. With only 64 bits after the point, a position of
/// 2^40 would be off by 1.8e-7 radians.
class TurnRate {
 public:
  TurnRate() = default;

  /// From radians per position, within ±2^52. The double is mantissa * 2^(exponent - 1075), so the
  /// rate is the 192-bit product of the mantissa and 1/2π, shifted right by 1075 - exponent.
  POSENC_DETAIL_COLD explicit TurnRate(const double& frequency) {
    constexpr std::uint64_t inverse_tau_high = 0x28BE'60DB'9391'054A;  // 2^128 / 2π
    constexpr std::uint64_t inverse_tau_low = 0x7F09'D5F4'7D4D'3770;
    constexpr std::uint64_t hidden_bit = std::uint64_t{1} << 52U;
    const std::uint64_t bits = bits_of(frequency);
    const std::uint64_t mantissa = bits % hidden_bit | hidden_bit;
    const auto [carried, lowest] = wide_product(mantissa, inverse_tau_low);
    const auto [highest, middle] = wide_product(mantissa, inverse_tau_high);
    low_ = lowest;
    high_ = middle + carried;
    whole_ = highest + (high_ < carried ? 1 : 0);
    // Zero and subnormals shift out altogether, hidden bit and all.
    for (std::uint64_t shift = 1075 - (bits >> 52U & 0x7FFU); shift > 0;) {
      const auto part = (std::min)(shift, std::uint64_t{63});
      low_ = low_ >> part | high_ << (64 - part);
      high_ = high_ >> part | whole_ << (64 - part);
      whole_ >>= part;
      shift -= part;
    }
    if (bits >> 63U != 0) negate();
  }

  /// position * rate modulo one turn, in units of 2^-64 of a turn. With a position of
  /// whole + fraction / 2^64, the six partial products contribute:
  ///
  ///                  whole_         high_           low_
  ///     whole        only turns     low 64 bits     high 64 bits
  ///     fraction     low 64 bits    high 64 bits    less than one unit
  ///
  /// Whatever overflows is a whole number of turns. Read as unsigned, a negative `whole` is 2^64
  /// too large, which adds `low_` to the phase, so that is taken off again.
  [[nodiscard]] std::uint64_t phase_at(Position position) const {
    const auto whole = static_cast<std::uint64_t>(position.whole);
    const auto if_negative = static_cast<std::uint64_t>(position.whole >> 63U);
    std::uint64_t phase = whole * high_ + multiply_high(whole, low_) - (low_ & if_negative);
    if (position.fraction != 0) {
      phase += position.fraction * whole_ + multiply_high(position.fraction, high_);
    }
    return phase;
  }

 private:
  void negate() {
    whole_ = ~whole_ + (high_ == 0 && low_ == 0 ? 1 : 0);
    high_ = ~high_ + (low_ == 0 ? 1 : 0);
    low_ = ~low_ + 1;
  }

  std::uint64_t whole_ = 0;
  std::uint64_t high_ = 0;
  std::uint64_t low_ = 0;
};

/// A phase in radians, within ±π.
inline double radians_of(std::uint64_t phase) {
  return static_cast<double>(static_cast<std::int64_t>(phase)) * (std::numbers::pi * 0x1p-63);
}

}  // namespace posenc::detail
