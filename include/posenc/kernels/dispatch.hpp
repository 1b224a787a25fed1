#pragma once

#include "posenc/kernels/instruction_set.hpp"
#include "posenc/kernels/jobs.hpp"
#include "posenc/kernels/simd/avx2.hpp"
#include "posenc/kernels/simd/neon.hpp"
#include "posenc/kernels/simd/scalar.hpp"
#include "posenc/kernels/simd/sse2.hpp"

namespace posenc::detail {

/// Calls `kernel(tag)` with the tag of the instruction set in use.
template <class Kernel>
void dispatch(const Kernel& kernel) {
  [[maybe_unused]] const Isa isa = active_isa();
#if POSENC_DETAIL_AVX2
  if (isa == Isa::Avx2) return kernel(avx2::Tag{});
#endif
#if POSENC_DETAIL_SSE2
  if (isa == Isa::Sse2) return kernel(sse2::Tag{});
#endif
#if POSENC_DETAIL_NEON
  if (isa == Isa::Neon) return kernel(neon::Tag{});
#endif
  kernel(scalar::Tag{});
}

template <class S, class D>
void run_rotate(Pairing pairing, const RotateJob<S, D>& job) {
  dispatch([&](auto isa) {
    if (pairing == Pairing::Halves) {
      rotate<Pairing::Halves>(isa, job);
    } else {
      rotate<Pairing::Interleaved>(isa, job);
    }
  });
}

}  // namespace posenc::detail
