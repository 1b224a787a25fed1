// What the compiler and the CPU family offer.
#pragma once

#if defined(__GNUC__) || defined(__clang__)
#define POSENC_DETAIL_GNU 1
#define POSENC_DETAIL_INLINE [[gnu::always_inline]] inline
#define POSENC_DETAIL_NOINLINE [[gnu::noinline]]
#define POSENC_DETAIL_COLD [[gnu::cold, gnu::noinline]]  // set-up and errors: quicker to compile
#else
#define POSENC_DETAIL_GNU 0
#define POSENC_DETAIL_INLINE __forceinline
#define POSENC_DETAIL_NOINLINE __declspec(noinline)
#define POSENC_DETAIL_COLD __declspec(noinline)
#endif

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define POSENC_DETAIL_SSE2 1
#else
#define POSENC_DETAIL_SSE2 0
#endif

// g++ for Windows spills 32-byte registers to a stack that it aligns only to 16 (GCC bug 54412),
// and clang-cl declares AVX2 intrinsics only when they are switched on for the whole file.
#if defined(_WIN32) && defined(__GNUC__) && !defined(__clang__)
#define POSENC_DETAIL_AVX2 0
#elif defined(_MSC_VER) && defined(__clang__) && !defined(__AVX2__)
#define POSENC_DETAIL_AVX2 0
#else
#define POSENC_DETAIL_AVX2 POSENC_DETAIL_SSE2
#endif

#if defined(__aarch64__) && defined(__ARM_NEON) && defined(__AARCH64EL__)
#define POSENC_DETAIL_NEON 1
#else
#define POSENC_DETAIL_NEON 0
#endif

// Where every CPU has a vector path, only the tests pay to compile the scalar one.
#ifndef POSENC_DETAIL_SCALAR
#define POSENC_DETAIL_SCALAR (!POSENC_DETAIL_SSE2 && !POSENC_DETAIL_NEON)
#endif

// Hides a value's origin from the optimiser, at no cost. Otherwise it may fuse or reorder the
// arithmetic one way in one loop and another way in the next, and bits would depend on the cut.
#if POSENC_DETAIL_GNU && POSENC_DETAIL_SSE2
#define POSENC_DETAIL_PIN(value) __asm__("" : "+x"(value))
#elif POSENC_DETAIL_NEON
#define POSENC_DETAIL_PIN(value) __asm__("" : "+w"(value))
#elif POSENC_DETAIL_GNU
#define POSENC_DETAIL_PIN(value)               \
  do {                                         \
    const volatile auto posenc_kept = (value); \
    (value) = posenc_kept;                     \
  } while (false)
#else
#define POSENC_DETAIL_PIN(value) \
  static_cast<void>(value)  // MSVC's default /fp:precise does neither
#endif
