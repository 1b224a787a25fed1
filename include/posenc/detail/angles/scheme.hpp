// The arithmetic of every encoder with angles, as scalar code: positions, phases and rotation.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "posenc/detail/checks.hpp"
#include "posenc/detail/platform.hpp"
#include "posenc/detail/views.hpp"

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

// Angles as fixed-point fractions of a turn. Integer overflow does the range reduction, exactly,
// at any position and under any floating-point flags.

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

  /// The first 64 bits after the point.
  [[nodiscard]] std::uint64_t fraction() const { return high_; }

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

// The whole scheme, one pair at a time. The vector kernels do exactly these operations in each
// lane, and a test holds every target to these bits.
//
// RoPE rotates a pair by the angle position * frequency. Three things stand in the way.
//
// 1. The angle is huge, and its sine depends only on what is left after the whole turns. So it is
//    never formed in floating point. It is a phase: an integer fraction of a turn.
//
// 2. A polynomial for every token would cost more than the rotation. So a position is split as
//    anchor + step, where the anchor is a multiple of 32 (plus any fraction) and the step is 0 to
//    31. The 32 steps' angles are a table, the anchor's come from the polynomial, and
//
//        cos(step + anchor) = cos(step) cos(anchor) - sin(step) sin(anchor)
//        sin(step + anchor) = sin(step) cos(anchor) + cos(step) sin(anchor)
//
//    joins them. That is itself a rotation: of the point (cos step, sin step), by the anchor.
//    Nothing accumulates from token to token, and the split depends on the position alone, so a
//    token gets the same bits whichever tokens share its call.
//
// 3. Rounding must not depend on the loop either. So each product is rounded where `product` says,
//    and a multiply-add is fused everywhere on a CPU that can fuse (`Fused`) and nowhere otherwise.

/// Two channels, as a point in the plane.
template <class C>
struct Pair {
  C x;
  C y;
};

/// An angle as its cosine and sine, both times a magnitude, which is RoPE's attention factor.
template <class C>
struct Angle {
  C cos;
  C sin;
};

/// The value, rounded to C here, whatever the compiler would like to fuse it with.
template <class C>
POSENC_DETAIL_INLINE C pinned(C value) {
  POSENC_DETAIL_PIN(value);
  return value;
}

template <class C>
POSENC_DETAIL_INLINE C product(C a, C b) {
  return pinned(a * b);
}

template <bool Fused, class C>
POSENC_DETAIL_INLINE C multiply_add(C a, C b, C c) {
  if constexpr (Fused) {
    return pinned(std::fma(a, b, c));
  } else {
    return pinned(product(a, b) + c);
  }
}

/// (x cos - y sin, y cos + x sin).
template <bool Fused, class C>
POSENC_DETAIL_INLINE Pair<C> rotate_pair(Pair<C> pair, Angle<C> by) {
  return {multiply_add<Fused>(pair.x, by.cos, product(pair.y, pinned(-by.sin))),
          multiply_add<Fused>(pair.y, by.cos, product(pair.x, by.sin))};
}

template <bool Fused, class C>
POSENC_DETAIL_INLINE Angle<C> add_angles(Angle<C> a, Angle<C> b) {
  const Pair<C> sum = rotate_pair<Fused>(Pair<C>{a.cos, a.sin}, b);
  return {sum.x, sum.y};
}

/// The top of a 64-bit phase: as many bits as a C can use.
template <class C>
using Phase = typename Arithmetic<C>::Bits;

template <class C>
POSENC_DETAIL_INLINE Phase<C> top_of(std::uint64_t phase) {
  return static_cast<Phase<C>>(phase >> (64 - 8 * sizeof(C)));
}

/// A phase as the nearest quarter turn, and a rest of at most an eighth of a turn either way.
template <class C>
struct ReducedPhase {
  static constexpr unsigned bits = 8 * sizeof(C);

  /// A quarter turn is 2^bits units of `rest`.
  static constexpr C radians_per_unit =
      std::numbers::pi_v<C> * static_cast<C>(bits == 32 ? 0x1p-33 : 0x1p-65);

  /// The top two bits count quarter turns, and adding an eighth of a turn first rounds them. The
  /// bits below them, read as signed, are what is left. Quarters 0 to 3 have the cosines
  /// 1, 0, -1, 0 and the sines 0, 1, 0, -1, which are made without a branch.
  POSENC_DETAIL_INLINE static ReducedPhase of(Phase<C> phase) {
    const Phase<C> quarters = phase + (Phase<C>{1} << (bits - 3));
    const Phase<C> sign = quarters >> (bits - 1) << (bits - 1);
    const Phase<C> one = std::bit_cast<Phase<C>>(C{1}) | sign;
    const Phase<C> if_odd = 0 - (quarters << 1U >> (bits - 1));
    return {{std::bit_cast<C>(one & ~if_odd), std::bit_cast<C>(one & if_odd)},
            static_cast<C>(static_cast<std::make_signed_t<Phase<C>>>(phase << 2U))};
  }

  Angle<C> quarter;
  C rest;
};

/// The Taylor coefficients of sin from x^3 on and of cos from x^2 on, highest first. Within ±π/4
/// the first term left out is below a thirtieth of the last place.
template <class C>
struct Taylor {
  static constexpr int terms = sizeof(C) == 4 ? 5 : 8;

  constexpr Taylor() {
    double term = 1.0;
    for (int k = 1; k <= terms; ++k) {
      term /= -2.0 * k;
      cos[terms - k] = static_cast<C>(term);
      term /= 2.0 * k + 1.0;
      sin[terms - k] = static_cast<C>(term);
    }
  }

  C sin[terms]{};
  C cos[terms]{};
};

template <class C>
inline constexpr Taylor<C> taylor{};

/// The cosine and sine of a phase. The polynomials give those of the small rest, and angle addition
/// puts the quarter turns back. That is exact, since their cosines and sines are 0, 1 or -1.
template <bool Fused, class C>
POSENC_DETAIL_INLINE Angle<C> anchor_angle(Phase<C> phase, C magnitude) {
  const auto [quarter, rest] = ReducedPhase<C>::of(phase);
  const C x = product(pinned(rest), ReducedPhase<C>::radians_per_unit);
  const C square = product(x, x);
  C odd = taylor<C>.sin[0];
  C even = taylor<C>.cos[0];
  for (int term = 1; term < Taylor<C>::terms; ++term) {
    odd = multiply_add<Fused>(odd, square, taylor<C>.sin[term]);
    even = multiply_add<Fused>(even, square, taylor<C>.cos[term]);
  }
  const Angle<C> small{multiply_add<Fused>(square, even, C{1}),
                       multiply_add<Fused>(product(square, x), odd, x)};
  const Angle<C> unit = add_angles<Fused>(quarter, small);
  return {product(unit.cos, magnitude), product(unit.sin, magnitude)};
}

/// This is not in tuning.hpp, because another value would give other bits.
inline constexpr Index anchor_spacing = 32;

inline Index step_of(Position position) {
  return static_cast<Index>(position.whole & (anchor_spacing - 1));
}

inline Position anchor_of(Position position) { return position.plus(-step_of(position)); }

/// One entry of the table of steps. It is made once, so it can afford the C library.
template <class C>
POSENC_DETAIL_COLD Angle<C> step_angle(const TurnRate& rate, Index step) {
  const double radians = radians_of(rate.phase_at({step}));
  return {static_cast<C>(std::cos(radians)), static_cast<C>(std::sin(radians))};
}

/// All of it together: the angle by which a pair of this rate rotates at this position.
template <bool Fused, class C>
Angle<C> angle_at(const TurnRate& rate, Position position, C magnitude) {
  const Phase<C> anchor = top_of<C>(rate.phase_at(anchor_of(position)));
  return add_angles<Fused>(step_angle<C>(rate, step_of(position)),
                           anchor_angle<Fused>(anchor, magnitude));
}

}  // namespace posenc::detail
