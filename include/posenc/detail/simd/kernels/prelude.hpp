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

/// Asks for the cache line `tuning::prefetch_bytes` after this element. That may be past the end of
/// the buffer: a prefetch reads nothing and cannot fault.
POSENC_DETAIL_INLINE void prefetch_after([[maybe_unused]] const void* element) {
#if POSENC_DETAIL_GNU
  const auto address = reinterpret_cast<std::uintptr_t>(element) + tuning::prefetch_bytes;
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
#endif
}

}  // namespace posenc::detail
