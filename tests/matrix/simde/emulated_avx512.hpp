// Included before everything else, this makes detail/simd/avx512.hpp run on a CPU with only AVX2:
// SIMDe supplies the 512-bit intrinsics, and the file itself is compiled as it stands.
#pragma once

#include <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define POSENC_DETAIL_AVX512_FEATURES "avx2,fma,f16c"
#define POSENC_DETAIL_AVX512_AVAILABLE x86::has_avx2()
#define POSENC_DETAIL_AVX512_PIN(value) __asm__("" : "+m"(value))

// The four that SIMDe 0.8.2 lacks, from their 256-bit halves.
namespace emulated {

template <class Whole, class Half>
Whole joined(Half low, Half high) {
  const Half halves[]{low, high};
  Whole whole;
  __builtin_memcpy(&whole, halves, sizeof whole);
  return whole;
}

template <class Half, class Whole>
Half half_of(Whole whole, int which) {
  Half halves[2];
  __builtin_memcpy(halves, &whole, sizeof whole);
  return halves[which];
}

inline __m256i cvtps_ph(simde__m512 v) {
  return joined<__m256i>(_mm256_cvtps_ph(half_of<__m256>(v, 0), _MM_FROUND_TO_NEAREST_INT),
                         _mm256_cvtps_ph(half_of<__m256>(v, 1), _MM_FROUND_TO_NEAREST_INT));
}

inline __m256 cvtpd_ps(simde__m512d v) {
  return joined<__m256>(_mm256_cvtpd_ps(half_of<__m256d>(v, 0)),
                        _mm256_cvtpd_ps(half_of<__m256d>(v, 1)));
}

inline simde__m512d cvtepi32_pd(__m256i v) {
  return joined<simde__m512d>(_mm256_cvtepi32_pd(half_of<__m128i>(v, 0)),
                              _mm256_cvtepi32_pd(half_of<__m128i>(v, 1)));
}

inline __m256i cvtepi32_epi16(simde__m512i v) {
  const __m256i low_halves = _mm256_set1_epi32(0xFFFF);
  const __m256i packed = _mm256_packus_epi32(_mm256_and_si256(half_of<__m256i>(v, 0), low_halves),
                                             _mm256_and_si256(half_of<__m256i>(v, 1), low_halves));
  return _mm256_permute4x64_epi64(packed, 0xD8);
}

}  // namespace emulated

// NOLINTBEGIN(readability-identifier-naming): these are the intrinsics' own names.
#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(v, nearest) emulated::cvtps_ph(v)
#define _mm512_cvtpd_ps emulated::cvtpd_ps
#define _mm512_cvtepi32_pd emulated::cvtepi32_pd
#define _mm512_cvtepi32_epi16 emulated::cvtepi32_epi16
// NOLINTEND(readability-identifier-naming)
