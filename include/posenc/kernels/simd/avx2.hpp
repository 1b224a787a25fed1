// The vector primitives for AVX2 with FMA and F16C. scalar.hpp says what each means.
#pragma once

#include "posenc/kernels/jobs.hpp"

#if POSENC_DETAIL_AVX2

// All of g++'s <immintrin.h> takes half as long to parse as Eigen/Core. The four parts that we need
// check only that its guard is defined, and have guards of their own.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ <= 16 && !defined(_IMMINTRIN_H_INCLUDED)
#include <smmintrin.h>
#define _IMMINTRIN_H_INCLUDED
#include <avxintrin.h>
// These build on it.
#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
#undef _IMMINTRIN_H_INCLUDED
#else
#include <immintrin.h>
#endif

// Only the functions between these pragmas use AVX2, so the user needs no compiler flag.
#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC push_options
#pragma GCC target("avx2,fma,f16c")
#endif

namespace posenc::detail::avx2 {

template <class C>
struct Simd;

template <>
struct Simd<float> {
  using Vector = __m256;
  static constexpr Index width = 8;

  struct Two {
    Vector first, second;
  };

  POSENC_DETAIL_INLINE static Vector splat(float value) { return _mm256_set1_ps(value); }
  POSENC_DETAIL_INLINE static Vector alternate(float even, float odd) {
    return _mm256_blend_ps(splat(even), splat(odd), 0xAA);
  }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) {
    return _mm256_permute_ps(v, 0xB1);
  }

  // Pinned, or g++ loads a value again for each use.
  POSENC_DETAIL_INLINE static Vector load(const float* from) {
    Vector v = _mm256_loadu_ps(from);
    POSENC_DETAIL_PIN(v);
    return v;
  }
  POSENC_DETAIL_INLINE static Vector load(const Half* from) {
    return _mm256_cvtph_ps(load_128(from));
  }

  POSENC_DETAIL_INLINE static Vector load(const BFloat16* from) {
    constexpr int zero = 0x8080;  // as the two low bytes of each lane
    const __m256i spread = _mm256_setr_epi32(
        0x0100'0000 | zero, 0x0302'0000 | zero, 0x0504'0000 | zero, 0x0706'0000 | zero,
        0x0908'0000 | zero, 0x0B0A'0000 | zero, 0x0D0C'0000 | zero, 0x0F0E'0000 | zero);
    return _mm256_castsi256_ps(
        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_128(from)), spread));
  }

  POSENC_DETAIL_INLINE static void store(float* to, Vector v) { _mm256_storeu_ps(to, v); }

  POSENC_DETAIL_INLINE static void store(Half* to, Vector v) {
    store_128(to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
  }

  POSENC_DETAIL_INLINE static void store(BFloat16* to, Vector v) {
    const __m256i bits = _mm256_castps_si256(v);
    const __m256i size = _mm256_and_si256(bits, _mm256_set1_epi32(0x7FFF'FFFF));
    const __m256i is_nan = _mm256_cmpgt_epi32(size, _mm256_set1_epi32(half_format::float_infinity));
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    const __m256i rounded =
        _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7FFF)), odd);
    const __m256i narrow = _mm256_srli_epi32(_mm256_or_si256(rounded, is_nan), 16);
    store_128(
        to, _mm_packus_epi32(_mm256_castsi256_si128(narrow), _mm256_extracti128_si256(narrow, 1)));
  }

  // Optional: sixteen values as the even ones and the odd ones. That takes no shuffle,
  // and rounds two vectors for the price of one.
  POSENC_DETAIL_INLINE static Two load_unzipped(const BFloat16* from) {
    __m256i all = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
    POSENC_DETAIL_PIN(all);
    return {_mm256_castsi256_ps(_mm256_slli_epi32(all, 16)),
            _mm256_castsi256_ps(_mm256_and_si256(all, _mm256_set1_epi32(~0xFFFF)))};
  }

  /// Rounds half up, then clears the last bit of ties. The low 16 bits of a NaN must be zero, as
  /// they are in one that came from a bfloat16 or from arithmetic.
  POSENC_DETAIL_INLINE static void store_zipped(BFloat16* to, const Two& v) {
    const __m256i half = _mm256_set1_epi32(0x8000);
    const __m256i even = _mm256_add_epi32(_mm256_castps_si256(v.first), half);
    const __m256i odd = _mm256_add_epi32(_mm256_castps_si256(v.second), half);
    const __m256i high = _mm256_blend_epi16(_mm256_srli_epi32(even, 16), odd, 0xAA);
    const __m256i low = _mm256_blend_epi16(even, _mm256_slli_epi32(odd, 16), 0xAA);
    const __m256i is_tie = _mm256_subs_epu16(_mm256_set1_epi16(1), low);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_andnot_si256(is_tie, high));
  }

  POSENC_DETAIL_INLINE static Two unzip(Vector a, Vector b) {
    const Vector low = _mm256_permute2f128_ps(a, b, 0x20);
    const Vector high = _mm256_permute2f128_ps(a, b, 0x31);
    return {_mm256_shuffle_ps(low, high, 0x88), _mm256_shuffle_ps(low, high, 0xDD)};
  }

  POSENC_DETAIL_INLINE static Vector load_doubled(const float* from) {
    constexpr long long first = 0x0302'0100'0302'0100;
    constexpr long long next = 0x0404'0404'0404'0404;
    const __m256i spread =
        _mm256_setr_epi64x(first, first + next, first + 2 * next, first + 3 * next);
    return _mm256_castsi256_ps(
        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_128(from)), spread));
  }

  POSENC_DETAIL_INLINE static Vector add(Vector a, Vector b) {
    POSENC_DETAIL_PIN(b);
    return _mm256_add_ps(a, b);
  }
  POSENC_DETAIL_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return _mm256_fmadd_ps(a, b, c);
  }
  POSENC_DETAIL_INLINE static Vector times_sign(Vector v, Vector signs) {
    return _mm256_xor_ps(v, _mm256_andnot_ps(splat(1), signs));
  }

  POSENC_DETAIL_INLINE static Vector mul(Vector a, Vector b) {
    Vector product = _mm256_mul_ps(a, b);
    POSENC_DETAIL_PIN(product);
    return product;
  }

  POSENC_DETAIL_INLINE static void transpose(const float* from, Index from_stride, float* to,
                                             Index to_stride) {
    transpose_four_columns(from, from_stride, to, to_stride);
    transpose_four_columns(from + 4, from_stride, to + 4 * to_stride, to_stride);
  }

 private:
  POSENC_DETAIL_INLINE static __m128i load_128(const void* from) {
    return _mm_loadu_si128(static_cast<const __m128i*>(from));
  }
  POSENC_DETAIL_INLINE static void store_128(void* to, __m128i v) {
    _mm_storeu_si128(static_cast<__m128i*>(to), v);
  }

  // The loads cross the 128-bit lanes, which is cheaper than shuffling across them.
  POSENC_DETAIL_INLINE static void transpose_four_columns(const float* from, Index from_stride,
                                                          float* to, Index to_stride) {
    const float* lower = from + 4 * from_stride;
    const Vector a = _mm256_loadu2_m128(lower, from);
    const Vector b = _mm256_loadu2_m128(lower + from_stride, from + from_stride);
    const Vector c = _mm256_loadu2_m128(lower + 2 * from_stride, from + 2 * from_stride);
    const Vector d = _mm256_loadu2_m128(lower + 3 * from_stride, from + 3 * from_stride);
    const Vector ab_low = _mm256_shuffle_ps(a, b, 0x44);
    const Vector ab_high = _mm256_shuffle_ps(a, b, 0xEE);
    const Vector cd_low = _mm256_shuffle_ps(c, d, 0x44);
    const Vector cd_high = _mm256_shuffle_ps(c, d, 0xEE);
    store(to, _mm256_shuffle_ps(ab_low, cd_low, 0x88));
    store(to + to_stride, _mm256_shuffle_ps(ab_low, cd_low, 0xDD));
    store(to + 2 * to_stride, _mm256_shuffle_ps(ab_high, cd_high, 0x88));
    store(to + 3 * to_stride, _mm256_shuffle_ps(ab_high, cd_high, 0xDD));
  }
};

template <>
struct Simd<double> {
  using Vector = __m256d;
  static constexpr Index width = 4;

  struct Two {
    Vector first, second;
  };

  POSENC_DETAIL_INLINE static Vector splat(double value) { return _mm256_set1_pd(value); }
  POSENC_DETAIL_INLINE static Vector alternate(double even, double odd) {
    return _mm256_setr_pd(even, odd, even, odd);
  }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) {
    return _mm256_permute_pd(v, 0b0101);
  }
  POSENC_DETAIL_INLINE static Vector load(const double* from) { return _mm256_loadu_pd(from); }
  POSENC_DETAIL_INLINE static void store(double* to, Vector v) { _mm256_storeu_pd(to, v); }

  POSENC_DETAIL_INLINE static Vector load_doubled(const double* from) {
    return _mm256_permute_pd(_mm256_loadu2_m128d(from, from), 0b1100);
  }

  POSENC_DETAIL_INLINE static Vector add(Vector a, Vector b) {
    POSENC_DETAIL_PIN(b);
    return _mm256_add_pd(a, b);
  }
  POSENC_DETAIL_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return _mm256_fmadd_pd(a, b, c);
  }
  POSENC_DETAIL_INLINE static Vector times_sign(Vector v, Vector signs) {
    return _mm256_xor_pd(v, _mm256_andnot_pd(splat(1), signs));
  }

  POSENC_DETAIL_INLINE static Vector mul(Vector a, Vector b) {
    Vector product = _mm256_mul_pd(a, b);
    POSENC_DETAIL_PIN(product);
    return product;
  }

  POSENC_DETAIL_INLINE static void transpose(const double* from, Index from_stride, double* to,
                                             Index to_stride) {
    for (Index col = 0; col < width; col += 2) {
      const Vector a = _mm256_loadu2_m128d(from + 2 * from_stride + col, from + col);
      const Vector b = _mm256_loadu2_m128d(from + 3 * from_stride + col, from + from_stride + col);
      store(to + col * to_stride, _mm256_unpacklo_pd(a, b));
      store(to + (col + 1) * to_stride, _mm256_unpackhi_pd(a, b));
    }
  }
};

#include "posenc/kernels/kernels.inl"

}  // namespace posenc::detail::avx2

#if defined(__clang__)
#pragma clang attribute pop
#elif defined(__GNUC__)
#pragma GCC pop_options
#endif

#endif
