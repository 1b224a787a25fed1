#pragma once

#include <cfenv>

#include "posenc/detail/base/platform.hpp"

#if POSENC_DETAIL_SSE2
#include <xmmintrin.h>
#endif

namespace posenc::detail {

/// The rounding and flush-to-zero modes of the thread that made it.
class FloatModes {
 public:
  FloatModes() { std::fegetenv(&environment_); }

  /// Gives them to the calling thread.
  void adopt() const {
    std::fesetenv(&environment_);
#if POSENC_DETAIL_SSE2
    _mm_setcsr(sse_modes_);  // which MinGW's fesetenv leaves out
#endif
  }

 private:
#if POSENC_DETAIL_SSE2
  unsigned sse_modes_ = _mm_getcsr();
#endif
  std::fenv_t environment_{};
};

}  // namespace posenc::detail
