// What the compiler and the CPU family offer. Every header includes this one first.
#pragma once

// An #error would be followed by a thousand more. A missing file is the one error that makes every
// compiler stop, so the advice is spelt as a file name.
#if __cplusplus < 202002L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 202002L)
#include "posenc needs C++20: compile with -std=c++20, or use the C interface in <posenc/posenc.h>"
#endif

#if defined(__GNUC__) || defined(__clang__)
#define POSENC_DETAIL_GNU 1
// Without optimisation, each inlined call keeps stack slots of its own. One AVX-512 kernel would
// then take nearly half of the promised 64 KiB.
#ifdef __OPTIMIZE__
#define POSENC_DETAIL_INLINE [[gnu::always_inline]] inline
#else
#define POSENC_DETAIL_INLINE inline
#endif
#define POSENC_DETAIL_NOINLINE [[gnu::noinline]]
#define POSENC_DETAIL_COLD [[gnu::cold, gnu::noinline]]  // set-up and errors
#else
#define POSENC_DETAIL_GNU 0
#define POSENC_DETAIL_INLINE __forceinline
#define POSENC_DETAIL_NOINLINE __declspec(noinline)
#define POSENC_DETAIL_COLD __declspec(noinline)
#endif

// With POSENC_COMPILED, the headers only declare what is slow to compile, and the two sources under
// compiled/ define it. Each of those sets its own part's macro.
#ifdef POSENC_COMPILED
#define POSENC_DETAIL_COMPILED
#else
#define POSENC_DETAIL_COMPILED inline
#define POSENC_DETAIL_DEFINE_ENCODERS
#define POSENC_DETAIL_DEFINE_READERS
#endif

// Marks what a result borrows from, so that clang warns when the result would outlive it.
#if defined(__clang__)
#define POSENC_DETAIL_LIFETIMEBOUND [[clang::lifetimebound]]
#else
#define POSENC_DETAIL_LIFETIMEBOUND
#endif

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define POSENC_DETAIL_SSE2 1
#else
#define POSENC_DETAIL_SSE2 0
#endif

// AVX2 and AVX-512. g++ for Windows spills their registers to a stack that it aligns only to 16
// bytes (GCC bug 54412).
#if defined(_WIN32) && defined(__GNUC__) && !defined(__clang__)
#define POSENC_DETAIL_AVX 0
#else
#define POSENC_DETAIL_AVX POSENC_DETAIL_SSE2
#endif

#if defined(__aarch64__) && defined(__ARM_NEON) && defined(__AARCH64EL__)
#define POSENC_DETAIL_NEON 1
#else
#define POSENC_DETAIL_NEON 0
#endif

// Functions between these two may use the named CPU features, so the user needs no compiler flag.
#define POSENC_DETAIL_PRAGMA(...) _Pragma(#__VA_ARGS__)
#if defined(__clang__)
#define POSENC_DETAIL_BEGIN_TARGET(features) \
  POSENC_DETAIL_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define POSENC_DETAIL_END_TARGET() POSENC_DETAIL_PRAGMA(clang attribute pop)
#elif defined(__GNUC__)
#define POSENC_DETAIL_BEGIN_TARGET(features) \
  POSENC_DETAIL_PRAGMA(GCC push_options) POSENC_DETAIL_PRAGMA(GCC target(features))
#define POSENC_DETAIL_END_TARGET() POSENC_DETAIL_PRAGMA(GCC pop_options)
#else
#define POSENC_DETAIL_BEGIN_TARGET(features)
#define POSENC_DETAIL_END_TARGET()
#endif

// The first unrolls the next loop, which is short and of a fixed length, so that its arrays are
// registers. The others are for a long loop with a very small body.
#if POSENC_DETAIL_GNU && !defined(__NVCC__)
#define POSENC_DETAIL_UNROLL POSENC_DETAIL_PRAGMA(GCC unroll 16)
#define POSENC_DETAIL_UNROLL_BY_2 POSENC_DETAIL_PRAGMA(GCC unroll 2)
#define POSENC_DETAIL_UNROLL_BY_4 POSENC_DETAIL_PRAGMA(GCC unroll 4)
#else
#define POSENC_DETAIL_UNROLL
#define POSENC_DETAIL_UNROLL_BY_2
#define POSENC_DETAIL_UNROLL_BY_4
#endif

// A pin hides from the compiler where a value came from, so the value is rounded at that point.
// Without it, a compiler may fuse or reorder the arithmetic one way in one loop and another way in
// the next, and a token's result would depend on which loop it met.
#if POSENC_DETAIL_GNU && POSENC_DETAIL_SSE2
#define POSENC_DETAIL_PIN(value) __asm__("" : "+v"(value))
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
  static_cast<void>(value)  // MSVC's default /fp:precise neither fuses nor reorders
#endif

// These two change only the speed. Without the first, g++ loads a vector from memory again for each
// of its uses. Without the second, it gives each constant offset from a pointer a register of its
// own, and runs out of them.
#define POSENC_DETAIL_KEEP_IN_REGISTER(value) POSENC_DETAIL_PIN(value)
#if POSENC_DETAIL_GNU
#define POSENC_DETAIL_KEEP_AS_BASE(pointer) __asm__("" : "+r"(pointer))
#else
#define POSENC_DETAIL_KEEP_AS_BASE(pointer) static_cast<void>(pointer)
#endif

// Asks for the line at an address, given as an integer, to be brought into the second-level cache.
#if POSENC_DETAIL_GNU
#define POSENC_DETAIL_PREFETCH(address) \
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2)
#else
#define POSENC_DETAIL_PREFETCH(address) static_cast<void>(address)
#endif
