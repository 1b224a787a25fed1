// What the kernels use. A target includes this before it opens its region, so that none of it is
// compiled with that target's CPU features.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>

#include "posenc/core/pairing.hpp"
#include "posenc/detail/base/aligned.hpp"
#include "posenc/detail/math/float16.hpp"
#include "posenc/detail/math/scheme.hpp"
#include "posenc/detail/simd/operands.hpp"
#include "posenc/detail/tuning.hpp"

namespace posenc::detail {

/// The base of a target that this build has no code for. Its name can still cap the choice.
struct AbsentTarget {
  static bool available() { return false; }
};

template <class Target>
concept VectorTarget = requires {
  typename Target::Narrower;
};

/// Where some pairs are: their first channels from `x` on, and their second ones from `y` on.
template <class T>
struct PairPointer {
  T* x;
  T* y;

  POSENC_DETAIL_INLINE static PairPointer to(T* first, Index partner) {
    T* second = first + partner;
    POSENC_DETAIL_KEEP_AS_BASE(second);
    return {first, second};
  }

  POSENC_DETAIL_INLINE PairPointer operator+(Index channels) const {
    return {x + channels, y + channels};
  }
};

/// Asks for the cache line `bytes` after this element. That may be past the end of the buffer: a
/// prefetch reads nothing and cannot fault.
POSENC_DETAIL_INLINE void prefetch([[maybe_unused]] const void* element,
                                   [[maybe_unused]] Index bytes) {
#if POSENC_DETAIL_GNU
  __builtin_prefetch(static_cast<const char*>(element) + bytes);
#endif
}

/// Asks for each line that `Pairs` pairs take up, `tuning::prefetch_bytes` further on.
template <Index Pairs, Index Spacing, class T>
POSENC_DETAIL_INLINE void prefetch_pairs(PairPointer<T> at) {
  POSENC_DETAIL_UNROLL
  for (Index byte = 0; byte < Pairs * Spacing * Index{sizeof(T)}; byte += Index{cache_line}) {
    prefetch(at.x, tuning::prefetch_bytes + byte);
    if constexpr (Spacing == 1) prefetch(at.y, tuning::prefetch_bytes + byte);
  }
}

}  // namespace posenc::detail
