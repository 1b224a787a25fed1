#pragma once

#include <type_traits>
#include <utility>

#include "posenc/kernels/instruction_set.hpp"
#include "posenc/kernels/jobs.hpp"
#include "posenc/kernels/simd/avx2.hpp"
#include "posenc/kernels/simd/neon.hpp"
#include "posenc/kernels/simd/scalar.hpp"
#include "posenc/kernels/simd/sse2.hpp"

namespace posenc::detail {

/// Calls `kernel(tag)` with the tag of the instruction set in use.
template <class Kernel>
POSENC_DETAIL_INLINE void dispatch(const Kernel& kernel) {
  [[maybe_unused]] const Isa isa = active_isa();
#if POSENC_DETAIL_AVX2
  if (isa == Isa::Avx2) return kernel(avx2::Tag{});
#endif
#if POSENC_DETAIL_SCALAR
  if (isa == Isa::Scalar) return kernel(scalar::Tag{});
#endif
#if POSENC_DETAIL_SSE2
  kernel(sse2::Tag{});
#elif POSENC_DETAIL_NEON
  kernel(neon::Tag{});
#endif
}

/// A fallback for old CPUs is not worth the time that every user would spend compiling it twice.
template <class Tag>
inline constexpr bool has_grouped_kernel = true;

#if POSENC_DETAIL_AVX2
template <>
inline constexpr bool has_grouped_kernel<sse2::Tag> = false;
#endif

/// Gives the grouped kernel as many pairs as it can take, and the general one the rest.
template <Pairing P, Write W, class S, class D>
POSENC_DETAIL_NOINLINE void run_rotate(RotateJob<S, D> job) {
  Run<S, D>& run = job.run;
  constexpr Index step = 2 * widest_vector;
  const Index pairs = run.pairs;
  const Index fitting = (pairs % step == 0 ? pairs : pairs - widest_vector) / step * step;
  // Only the grouped kernel has the fast rounding for bfloat16, which repays it even on one head.
  const bool shared = job.heads.count > 1 || (std::is_same_v<S, BFloat16> && std::is_same_v<S, D>);
  const Index grouped = job.group > 1 && shared ? fitting : 0;
  if (grouped > 0) {
    run.pairs = grouped;
    dispatch([&](auto isa) { rotate<P, has_grouped_kernel<decltype(isa)>, W>(isa, job); });
  }
  if (grouped < pairs) {
    run.move({1, spacing_of(P), spacing_of(P), 1}, grouped);
    run.pairs = pairs - grouped;
    // What is left of a head is short, so the longer loop goes innermost.
    if (job.group > 1 && job.heads.count > job.inner.count) std::swap(job.heads, job.inner);
    dispatch([&](auto isa) { rotate<P, false, W>(isa, job); });
  }
}

template <Write W = Write::Assign, class S, class D>
void run_rotate(Pairing pairing, const RotateJob<S, D>& job) {
  if (pairing == Pairing::Halves) {
    run_rotate<Pairing::Halves, W>(job);
  } else {
    run_rotate<Pairing::Interleaved, W>(job);
  }
}

}  // namespace posenc::detail
