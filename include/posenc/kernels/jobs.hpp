// What the kernels are handed: pointers, sizes and strides, all counted in elements.
#pragma once

#include <cstdint>
#include <cstring>
#include <numbers>
#include <type_traits>

#include "posenc/core/index.hpp"
#include "posenc/core/pairing.hpp"
#include "posenc/core/platform.hpp"
#include "posenc/core/view.hpp"
#include "posenc/kernels/convert.hpp"

namespace posenc::detail {

/// The most lanes in any instruction set's vector. The library's own tables are padded to it.
inline constexpr Index widest_vector = 8;

/// One level of repetition: how often, and how far each pointer moves.
struct Loop {
  Index count = 1;
  Index source = 0;
  Index destination = 0;
  Index angles = 0;

  /// Every `every`-th step of this loop, `times` times.
  [[nodiscard]] Loop spaced(Index times, Index every) const {
    return {times, source * every, destination * every, angles * every};
  }
};

/// Contiguous pairs and their angles. With Halves, pair i is elements i and `partner + i`; with
/// Interleaved it is elements 2i and 2i + 1.
template <class S, class D>
struct Run {
  const S* source;
  Index source_partner;
  D* destination;
  Index destination_partner;
  const Compute<S>* sin;
  const Compute<S>* cos;
  Index pairs;  // at least widest_vector

  POSENC_DETAIL_INLINE void move(const Loop& loop, Index steps) {
    source += steps * loop.source;
    destination += steps * loop.destination;
    sin += steps * loop.angles;
    cos += steps * loop.angles;
  }
};

/// (x, y) becomes (x cos - y sin, y cos + x sin), in each run that three nested loops visit.
/// Source and destination are the same memory or apart.
template <class S, class D>
struct RotateJob {
  Run<S, D> run;
  bool backward = false;
  Loop outer{};
  Loop heads{};  // these share their angles
  Loop inner{};
  Index group = 1;  // how many heads to work on at once; it affects only the speed
};

enum class Write { Assign, Add };

/// An angle in units of 2^-32 (float) or 2^-64 (double) of a turn.
template <class C>
using Phase = std::conditional_t<sizeof(C) == 4, std::uint32_t, std::uint64_t>;

/// The most phases in one call, and so the most pairs in a tile. It bounds the stack.
inline constexpr Index max_phases = 256;

/// The coefficients from x^3 and from x^2 on, highest first. On ±π/4 the first term left out is
/// below a thirtieth of the last place.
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

}  // namespace posenc::detail
