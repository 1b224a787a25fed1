// The target for AVX-512 F, BW, DQ and VL. sse2.hpp says what each primitive means.
#pragma once

#include "posenc/detail/simd/avx2.hpp"

#if POSENC_DETAIL_AVX

// A test defines these two to run this very file on a CPU that lacks AVX-512.
#ifndef POSENC_DETAIL_AVX512_FEATURES
// These releases of clang have a feature of its own for the width, which zig switches off.
#if defined(__clang__) && !defined(__apple_build_version__) && __clang_major__ >= 18 && \
    __clang_major__ <= 21
#define POSENC_DETAIL_AVX512_FEATURES "avx512f,avx512bw,avx512dq,avx512vl,avx2,fma,f16c,evex512"
#else
#define POSENC_DETAIL_AVX512_FEATURES "avx512f,avx512bw,avx512dq,avx512vl,avx2,fma,f16c"
#endif
#define POSENC_DETAIL_AVX512_PIN POSENC_DETAIL_PIN
#endif

namespace posenc::detail::avx512 {

// Outside the region, since the dispatch makes one.
struct Target {
  using Narrower = avx2::Target;
};

}  // namespace posenc::detail::avx512

// g++ 12 warns about the undefined vectors inside its own intrinsics (GCC bug 105593).
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

POSENC_DETAIL_BEGIN_TARGET(POSENC_DETAIL_AVX512_FEATURES)

namespace posenc::detail::avx512 {

template <class V>
POSENC_DETAIL_INLINE V pinned_vector(V v) {
  POSENC_DETAIL_AVX512_PIN(v);
  return v;
}

POSENC_DETAIL_INLINE __m256i load_256(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

POSENC_DETAIL_INLINE void store_256(void* to, __m256i v) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), v);
}

template <class C>
struct Simd;

template <>
struct Simd<float> {
  using Vector = __m512;
  static constexpr Index lanes = 16;

  POSENC_DETAIL_INLINE static Vector splat(float value) { return _mm512_set1_ps(value); }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) {
    return _mm512_shuffle_ps(v, v, 0xB1);
  }

  /// This pin only keeps the vector in a register.
  POSENC_DETAIL_INLINE static Vector load(const float* from) {
    return pinned_vector(_mm512_loadu_ps(from));
  }
  POSENC_DETAIL_INLINE static Vector load(const Half* from) {
    return _mm512_cvtph_ps(load_256(from));
  }
  POSENC_DETAIL_INLINE static Vector load(const BFloat16* from) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(load_256(from)), 16));
  }

  POSENC_DETAIL_INLINE static void store(float* to, Vector v) { _mm512_storeu_ps(to, v); }
  POSENC_DETAIL_INLINE static void store(Half* to, Vector v) {
    store_256(to, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
  }

  /// In integers, because the CPU's own conversion to bfloat16 turns subnormals to zero.
  POSENC_DETAIL_INLINE static void store(BFloat16* to, Vector v) {
    const __m512i bits = _mm512_castps_si512(v);
    const __m512i abs_bits = _mm512_and_si512(bits, constant(0x7FFF'FFFF));
    const __mmask16 is_nan =
        _mm512_cmpgt_epi32_mask(abs_bits, constant(half_format::float_infinity));
    const __m512i odd = _mm512_and_si512(_mm512_srli_epi32(bits, 16), constant(1));
    const __m512i rounded = _mm512_add_epi32(_mm512_add_epi32(bits, constant(0x7FFF)), odd);
    const __m512i wide = _mm512_mask_mov_epi32(rounded, is_nan, constant(-1));
    store_256(to, _mm512_cvtepi32_epi16(_mm512_srli_epi32(wide, 16)));
  }

  POSENC_DETAIL_INLINE static Vector load_even(const BFloat16* from) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_loadu_si512(from), 16));
  }
  POSENC_DETAIL_INLINE static Vector load_odd(const BFloat16* from) {
    return _mm512_castsi512_ps(_mm512_and_si512(_mm512_loadu_si512(from), constant(~0xFFFF)));
  }

  /// Rounds as avx2.hpp does. A masked shuffle moves the halves of one vector into those of the
  /// other in one step.
  POSENC_DETAIL_INLINE static void store_even_odd(BFloat16* to, Vector even, Vector odd) {
    constexpr __mmask64 low_halves = 0x3333'3333'3333'3333;
    const __m512i swap_halves =
        _mm512_set4_epi32(0x0D0C'0F0E, 0x0908'0B0A, 0x0504'0706, 0x0100'0302);
    const __m512i evens_up = _mm512_add_epi32(_mm512_castps_si512(even), constant(0x8000));
    const __m512i odds_up = _mm512_add_epi32(_mm512_castps_si512(odd), constant(0x8000));
    const __m512i high = _mm512_mask_shuffle_epi8(odds_up, low_halves, evens_up, swap_halves);
    const __m512i low = _mm512_mask_shuffle_epi8(evens_up, ~low_halves, odds_up, swap_halves);
    const __m512i is_tie = _mm512_subs_epu16(_mm512_set1_epi16(1), low);
    _mm512_storeu_si512(to, _mm512_andnot_si512(is_tie, high));
  }

  // In these, lanes 0 to 15 are those of the first vector and 16 to 31 those of the second.
  POSENC_DETAIL_INLINE static Vector evens(Vector low, Vector high) {
    return _mm512_permutex2var_ps(
        low, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), high);
  }
  POSENC_DETAIL_INLINE static Vector odds(Vector low, Vector high) {
    return _mm512_permutex2var_ps(
        low, _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31), high);
  }
  POSENC_DETAIL_INLINE static Vector zip_low(Vector a, Vector b) {
    return _mm512_permutex2var_ps(
        a, _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23), b);
  }
  POSENC_DETAIL_INLINE static Vector zip_high(Vector a, Vector b) {
    return _mm512_permutex2var_ps(
        a, _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31), b);
  }
  POSENC_DETAIL_INLINE static Vector repeat_low(Vector v) {
    return _mm512_permutexvar_ps(_mm512_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7),
                                 v);
  }
  POSENC_DETAIL_INLINE static Vector repeat_high(Vector v) {
    return _mm512_permutexvar_ps(
        _mm512_setr_epi32(8, 8, 9, 9, 10, 10, 11, 11, 12, 12, 13, 13, 14, 14, 15, 15), v);
  }

  /// Optional: the high half of a, then the low half of b.
  POSENC_DETAIL_INLINE static Vector middle(Vector a, Vector b) {
    return _mm512_shuffle_f32x4(a, b, 0x4E);
  }

  POSENC_DETAIL_INLINE static Vector gather(const float* table, const std::int32_t* at) {
    return joined(avx2::Simd<float>::gather(table, at), avx2::Simd<float>::gather(table, at + 8));
  }

  POSENC_DETAIL_INLINE static void multiply_high(const std::uint32_t* a, std::uint32_t b,
                                                 std::uint32_t* to) {
    const __m512i factor = constant(static_cast<int>(b));
    const __m512i even = _mm512_mul_epu32(_mm512_loadu_si512(a), factor);
    const __m512i odd = _mm512_mul_epu32(_mm512_srli_epi64(_mm512_loadu_si512(a), 32), factor);
    _mm512_storeu_si512(to, _mm512_mask_mov_epi32(_mm512_srli_epi64(even, 32), 0xAAAA, odd));
  }

  POSENC_DETAIL_INLINE static Vector pick(Vector a, Vector b, const std::int32_t* at) {
    return _mm512_permutex2var_ps(a, _mm512_loadu_si512(at), b);
  }
  POSENC_DETAIL_INLINE static Vector splice(Vector a, Index count, Vector b) {
    return _mm512_mask_mov_ps(b, static_cast<__mmask16>((1U << count) - 1), a);
  }

  POSENC_DETAIL_INLINE static Vector from_doubles(__m512d low, __m512d high) {
    return joined(_mm512_cvtpd_ps(low), _mm512_cvtpd_ps(high));
  }

  POSENC_DETAIL_INLINE static Vector add(Vector a, Vector b) {
    return _mm512_add_ps(a, pinned_vector(b));
  }
  POSENC_DETAIL_INLINE static Vector mul(Vector a, Vector b) {
    return pinned_vector(_mm512_mul_ps(a, b));
  }
  POSENC_DETAIL_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return _mm512_fmadd_ps(a, b, c);
  }
  POSENC_DETAIL_INLINE static Vector times_sign(Vector v, Vector signs) {
    const __m512i flips = _mm512_and_si512(_mm512_castps_si512(signs), constant(INT32_MIN));
    return pinned_vector(_mm512_castsi512_ps(_mm512_xor_si512(_mm512_castps_si512(v), flips)));
  }

  /// Each 4 x 4 square is transposed where it lies, and then the squares change places.
  POSENC_DETAIL_INLINE static void transpose(const float* from, Index from_stride, float* to,
                                             Index to_stride) {
    Vector rows[4][4];
    POSENC_DETAIL_UNROLL
    for (Index first = 0; first < lanes; first += 4) {
      Vector* four = rows[first / 4];
      POSENC_DETAIL_UNROLL
      for (Index i = 0; i < 4; ++i) four[i] = load(from + (first + i) * from_stride);
      transpose_four<false>(four[0], four[1], four[2], four[3]);
    }
    POSENC_DETAIL_UNROLL
    for (Index i = 0; i < 4; ++i)
      transpose_four<true>(rows[0][i], rows[1][i], rows[2][i], rows[3][i]);
    POSENC_DETAIL_UNROLL
    for (Index row = 0; row < lanes; ++row) store(to + row * to_stride, rows[row / 4][row % 4]);
  }

 private:
  POSENC_DETAIL_INLINE static __m512i constant(int bits) { return _mm512_set1_epi32(bits); }

  /// Shuffles the quarters of two vectors, or else the lanes within each quarter.
  template <bool Quarters, int Order>
  POSENC_DETAIL_INLINE static Vector shuffle(Vector a, Vector b) {
    return Quarters ? _mm512_shuffle_f32x4(a, b, Order) : _mm512_shuffle_ps(a, b, Order);
  }

  template <bool Quarters>
  POSENC_DETAIL_INLINE static void transpose_four(Vector& a, Vector& b, Vector& c, Vector& d) {
    const Vector ab_low = shuffle<Quarters, 0x44>(a, b);
    const Vector ab_high = shuffle<Quarters, 0xEE>(a, b);
    const Vector cd_low = shuffle<Quarters, 0x44>(c, d);
    const Vector cd_high = shuffle<Quarters, 0xEE>(c, d);
    a = shuffle<Quarters, 0x88>(ab_low, cd_low);
    b = shuffle<Quarters, 0xDD>(ab_low, cd_low);
    c = shuffle<Quarters, 0x88>(ab_high, cd_high);
    d = shuffle<Quarters, 0xDD>(ab_high, cd_high);
  }

  POSENC_DETAIL_INLINE static Vector joined(__m256 low, __m256 high) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(low), high, 1);
  }
};

template <>
struct Simd<double> {
  using Vector = __m512d;
  static constexpr Index lanes = 8;

  POSENC_DETAIL_INLINE static Vector splat(double value) { return _mm512_set1_pd(value); }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) {
    return _mm512_shuffle_pd(v, v, 0x55);
  }
  POSENC_DETAIL_INLINE static Vector load(const double* from) { return _mm512_loadu_pd(from); }
  POSENC_DETAIL_INLINE static Vector load(const std::int32_t* from) {
    return _mm512_cvtepi32_pd(load_256(from));
  }
  POSENC_DETAIL_INLINE static void store(double* to, Vector v) { _mm512_storeu_pd(to, v); }

  POSENC_DETAIL_INLINE static Vector zip_low(Vector a, Vector b) {
    return _mm512_permutex2var_pd(a, _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), b);
  }
  POSENC_DETAIL_INLINE static Vector zip_high(Vector a, Vector b) {
    return _mm512_permutex2var_pd(a, _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15), b);
  }
  POSENC_DETAIL_INLINE static Vector repeat_low(Vector v) {
    return _mm512_permutexvar_pd(_mm512_setr_epi64(0, 0, 1, 1, 2, 2, 3, 3), v);
  }
  POSENC_DETAIL_INLINE static Vector repeat_high(Vector v) {
    return _mm512_permutexvar_pd(_mm512_setr_epi64(4, 4, 5, 5, 6, 6, 7, 7), v);
  }

  POSENC_DETAIL_INLINE static Vector gather(const double* table, const std::int32_t* at) {
    return _mm512_setr_pd(table[at[0]], table[at[1]], table[at[2]], table[at[3]], table[at[4]],
                          table[at[5]], table[at[6]], table[at[7]]);
  }

  POSENC_DETAIL_INLINE static Vector abs(Vector v) {
    return _mm512_and_pd(v, _mm512_castsi512_pd(_mm512_set1_epi64(INT64_MAX)));
  }
  POSENC_DETAIL_INLINE static Vector add(Vector a, Vector b) {
    return _mm512_add_pd(a, pinned_vector(b));
  }
  POSENC_DETAIL_INLINE static Vector mul(Vector a, Vector b) {
    return pinned_vector(_mm512_mul_pd(a, b));
  }
  POSENC_DETAIL_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return _mm512_fmadd_pd(a, b, c);
  }
  POSENC_DETAIL_INLINE static Vector times_sign(Vector v, Vector signs) {
    return pinned_vector(_mm512_xor_pd(v, _mm512_andnot_pd(splat(1), signs)));
  }
};

#include "posenc/detail/simd/vector_kernels.inl"

}  // namespace posenc::detail::avx512

POSENC_DETAIL_END_TARGET()

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

#endif
