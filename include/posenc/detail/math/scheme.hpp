// The whole scheme, one pair at a time. The vector kernels do exactly these operations in each
// lane, and a test holds every target to these bits.
//
// RoPE rotates a pair by the angle position * frequency. Three things stand in the way.
//
// 1. The angle is huge, and its sine depends only on what is left after the whole turns. So it is
//    never formed in floating point. It is a phase: an integer fraction of a turn (phase.hpp).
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
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "posenc/detail/base/index.hpp"
#include "posenc/detail/math/phase.hpp"
#include "posenc/detail/math/position.hpp"

namespace posenc::detail {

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
using Phase = std::conditional_t<sizeof(C) == 4, std::uint32_t, std::uint64_t>;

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
    const auto quarters = static_cast<int>((phase + (Phase<C>{1} << (bits - 3))) >> (bits - 2));
    const int sign = 1 - (quarters & 2);
    const int if_odd = -(quarters & 1);
    return {{static_cast<C>(sign & ~if_odd), static_cast<C>(sign & if_odd)},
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
