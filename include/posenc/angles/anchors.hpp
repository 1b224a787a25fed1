#pragma once

#include <cstdint>

#include "posenc/core/aligned.hpp"
#include "posenc/kernels/dispatch.hpp"

namespace posenc::detail {

/// Stack space for a batch of phases and the sines and cosines that the polynomial makes of them.
template <class C>
struct AnchorAngles {
  void set(Index index, std::uint64_t phase) {
    phases[index] = static_cast<Phase<C>>(phase >> (64 - 8 * sizeof(C)));
  }

  /// `count` phases have been set, a multiple of widest_vector.
  POSENC_DETAIL_NOINLINE void evaluate(C magnitude, Index count) {
    dispatch([&](auto isa) { sines_and_cosines(isa, phases, magnitude, sin, cos, count); });
  }

  alignas(cache_line) Phase<C> phases[max_phases];
  alignas(cache_line) C sin[max_phases];
  alignas(cache_line) C cos[max_phases];
};

}  // namespace posenc::detail
