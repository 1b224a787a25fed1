// The target for AVX2 with FMA and F16C. sse2.hpp says what each primitive means.
#pragma once

#include "posenc/detail/simd/operands.hpp"

#if POSENC_DETAIL_AVX

#include <immintrin.h>

// For the MSVC target, the <immintrin.h> of clang before 19 declares only what the whole file is
// compiled for. The parts have their own include guards, and depend on each other in this order.
#if defined(_MSC_VER) && defined(__clang__)
// clang-format off
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
#include <avx512fintrin.h>
#include <avx512vlintrin.h>
#include <avx512bwintrin.h>
#include <avx512dqintrin.h>
// clang-format on
#endif

namespace posenc::detail::avx2 {

namespace one_lane {
struct Target;
}  // namespace one_lane

// Outside the region, since the dispatch makes one.
struct Target {
  using Narrower = one_lane::Target;
};

}  // namespace posenc::detail::avx2

POSENC_DETAIL_BEGIN_TARGET("avx2,fma,f16c")

namespace posenc::detail::avx2 {

/// For what is too short or too scattered for a vector. It fuses, so it gets the same bits.
namespace one_lane {

struct Target : PlainElements {
  using PlainElements::load;
  using PlainElements::store;

  static constexpr bool fused = true;

  POSENC_DETAIL_INLINE static float load(const Half* from) {
    std::uint16_t bits = 0;
    std::memcpy(&bits, from, sizeof bits);
    return _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(bits)));
  }

  POSENC_DETAIL_INLINE static void store(Half* to, float value) {
    const auto bits = static_cast<std::uint16_t>(
        _mm_cvtsi128_si32(_mm_cvtps_ph(_mm_set1_ps(value), _MM_FROUND_TO_NEAREST_INT)));
    std::memcpy(to, &bits, sizeof bits);
  }
};

#include "posenc/detail/simd/scalar_kernels.inl"

}  // namespace one_lane

template <class C>
struct Simd;

template <>
struct Simd<float> {
  using Vector = __m256;
  static constexpr Index lanes = 8;

  POSENC_DETAIL_INLINE static Vector splat(float value) { return _mm256_set1_ps(value); }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) {
    return _mm256_permute_ps(v, 0xB1);
  }

  POSENC_DETAIL_INLINE static Vector load(const float* from) {
    Vector v = _mm256_loadu_ps(from);
    POSENC_DETAIL_KEEP_IN_REGISTER(v);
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
    const __m256i abs_bits = _mm256_and_si256(bits, _mm256_set1_epi32(0x7FFF'FFFF));
    const __m256i is_nan =
        _mm256_cmpgt_epi32(abs_bits, _mm256_set1_epi32(half_format::float_infinity));
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    const __m256i rounded =
        _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7FFF)), odd);
    const __m256i narrow = _mm256_srli_epi32(_mm256_or_si256(rounded, is_nan), 16);
    store_128(
        to, _mm_packus_epi32(_mm256_castsi256_si128(narrow), _mm256_extracti128_si256(narrow, 1)));
  }

  // Optional; vector_rotation.inl says what these five are for. They move twice `lanes` elements.
  POSENC_DETAIL_INLINE static Vector load_even(const BFloat16* from) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(load_256(from), 16));
  }
  POSENC_DETAIL_INLINE static Vector load_odd(const BFloat16* from) {
    return _mm256_castsi256_ps(_mm256_and_si256(load_256(from), _mm256_set1_epi32(~0xFFFF)));
  }

  /// Adding half a last place rounds to nearest with ties upwards. A tie then has 16 low bits of
  /// zero, and clearing its last kept bit makes it even. There is no test for NaN, so the low 16
  /// bits of one must be zero, as they are if it came from a bfloat16 or from arithmetic.
  POSENC_DETAIL_INLINE static void store_even_odd(BFloat16* to, Vector even, Vector odd) {
    const __m256i half = _mm256_set1_epi32(0x8000);
    const __m256i evens_up = _mm256_add_epi32(_mm256_castps_si256(even), half);
    const __m256i odds_up = _mm256_add_epi32(_mm256_castps_si256(odd), half);
    const __m256i high = _mm256_blend_epi16(_mm256_srli_epi32(evens_up, 16), odds_up, 0xAA);
    const __m256i low = _mm256_blend_epi16(evens_up, _mm256_slli_epi32(odds_up, 16), 0xAA);
    const __m256i is_tie = _mm256_subs_epu16(_mm256_set1_epi16(1), low);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_andnot_si256(is_tie, high));
  }

  POSENC_DETAIL_INLINE static Vector evens(Vector low, Vector high) {
    return swap_middle_quarters(_mm256_shuffle_ps(low, high, 0x88));
  }
  POSENC_DETAIL_INLINE static Vector odds(Vector low, Vector high) {
    return swap_middle_quarters(_mm256_shuffle_ps(low, high, 0xDD));
  }

  POSENC_DETAIL_INLINE static Vector zip_low(Vector a, Vector b) {
    return _mm256_unpacklo_ps(swap_middle_quarters(a), swap_middle_quarters(b));
  }
  POSENC_DETAIL_INLINE static Vector zip_high(Vector a, Vector b) {
    return _mm256_unpackhi_ps(swap_middle_quarters(a), swap_middle_quarters(b));
  }
  POSENC_DETAIL_INLINE static Vector repeat_low(Vector v) { return zip_low(v, v); }
  POSENC_DETAIL_INLINE static Vector repeat_high(Vector v) { return zip_high(v, v); }

  POSENC_DETAIL_INLINE static Vector gather(const float* table, const std::int32_t* at) {
    return _mm256_setr_ps(table[at[0]], table[at[1]], table[at[2]], table[at[3]], table[at[4]],
                          table[at[5]], table[at[6]], table[at[7]]);
  }

  /// Optional: the top half of each product. Compilers take twice as many instructions.
  POSENC_DETAIL_INLINE static void multiply_high(const std::uint32_t* a, std::uint32_t b,
                                                 std::uint32_t* to) {
    const __m256i factor = _mm256_set1_epi32(static_cast<int>(b));
    const __m256i even = _mm256_mul_epu32(load_256(a), factor);
    const __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64(load_256(a), 32), factor);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                        _mm256_blend_epi32(_mm256_srli_epi64(even, 32), odd, 0xAA));
  }

  /// Optional: lane i is lane `at[i]` of a or, if that is negative, lane `at[i] + lanes` of b.
  POSENC_DETAIL_INLINE static Vector pick(Vector a, Vector b, const std::int32_t* at) {
    const __m256i lane = load_256(at);
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(a, lane), _mm256_permutevar8x32_ps(b, lane),
                            _mm256_castsi256_ps(lane));
  }

  /// With `pick`: the first `count` lanes are those of a, and the others those of b.
  POSENC_DETAIL_INLINE static Vector splice(Vector a, Index count, Vector b) {
    const __m256i of_a = _mm256_sub_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                                          _mm256_set1_epi32(static_cast<int>(count)));
    return _mm256_blendv_ps(b, a, _mm256_castsi256_ps(of_a));
  }

  POSENC_DETAIL_INLINE static Vector from_doubles(__m256d low, __m256d high) {
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
  }

  POSENC_DETAIL_INLINE static Vector add(Vector a, Vector b) {
    POSENC_DETAIL_PIN(b);
    return _mm256_add_ps(a, b);
  }
  POSENC_DETAIL_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return _mm256_fmadd_ps(a, b, c);
  }
  POSENC_DETAIL_INLINE static Vector times_sign(Vector v, Vector signs) {
    // In integers, so that compilers fold a constant sign.
    const __m256i flips =
        _mm256_and_si256(_mm256_castps_si256(signs), _mm256_set1_epi32(INT32_MIN));
    Vector product = _mm256_castsi256_ps(_mm256_xor_si256(_mm256_castps_si256(v), flips));
    POSENC_DETAIL_PIN(product);
    return product;
  }

  POSENC_DETAIL_INLINE static Vector mul(Vector a, Vector b) {
    Vector product = _mm256_mul_ps(a, b);
    POSENC_DETAIL_PIN(product);
    return product;
  }

  /// Optional: one square of lanes x lanes. The zips would do, but are slow here.
  POSENC_DETAIL_INLINE static void transpose(const float* from, Index from_stride, float* to,
                                             Index to_stride) {
    transpose_four_columns(from, from_stride, to, to_stride);
    transpose_four_columns(from + 4, from_stride, to + 4 * to_stride, to_stride);
  }

 private:
  /// Most shuffles stay within each 128-bit half of a vector. This makes up for that.
  POSENC_DETAIL_INLINE static Vector swap_middle_quarters(Vector v) {
    return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(v), 0xD8));
  }

  POSENC_DETAIL_INLINE static __m256i load_256(const void* from) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(from));
  }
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
  static constexpr Index lanes = 4;

  POSENC_DETAIL_INLINE static Vector splat(double value) { return _mm256_set1_pd(value); }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) {
    return _mm256_permute_pd(v, 0b0101);
  }
  POSENC_DETAIL_INLINE static Vector load(const double* from) { return _mm256_loadu_pd(from); }
  POSENC_DETAIL_INLINE static void store(double* to, Vector v) { _mm256_storeu_pd(to, v); }

  POSENC_DETAIL_INLINE static Vector load(const std::int32_t* from) {
    return _mm256_cvtepi32_pd(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }

  POSENC_DETAIL_INLINE static Vector zip_low(Vector a, Vector b) {
    return _mm256_permute2f128_pd(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b), 0x20);
  }
  POSENC_DETAIL_INLINE static Vector zip_high(Vector a, Vector b) {
    return _mm256_permute2f128_pd(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b), 0x31);
  }
  POSENC_DETAIL_INLINE static Vector repeat_low(Vector v) { return zip_low(v, v); }
  POSENC_DETAIL_INLINE static Vector repeat_high(Vector v) { return zip_high(v, v); }

  POSENC_DETAIL_INLINE static Vector gather(const double* table, const std::int32_t* at) {
    return _mm256_setr_pd(table[at[0]], table[at[1]], table[at[2]], table[at[3]]);
  }

  POSENC_DETAIL_INLINE static Vector abs(Vector v) {
    return _mm256_and_pd(v, _mm256_castsi256_pd(_mm256_set1_epi64x(INT64_MAX)));
  }
  POSENC_DETAIL_INLINE static Vector add(Vector a, Vector b) {
    POSENC_DETAIL_PIN(b);
    return _mm256_add_pd(a, b);
  }
  POSENC_DETAIL_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return _mm256_fmadd_pd(a, b, c);
  }
  POSENC_DETAIL_INLINE static Vector times_sign(Vector v, Vector signs) {
    Vector product = _mm256_xor_pd(v, _mm256_andnot_pd(splat(1), signs));
    POSENC_DETAIL_PIN(product);
    return product;
  }

  POSENC_DETAIL_INLINE static Vector mul(Vector a, Vector b) {
    Vector product = _mm256_mul_pd(a, b);
    POSENC_DETAIL_PIN(product);
    return product;
  }

  POSENC_DETAIL_INLINE static void transpose(const double* from, Index from_stride, double* to,
                                             Index to_stride) {
    for (Index col = 0; col < lanes; col += 2) {
      const Vector a = _mm256_loadu2_m128d(from + 2 * from_stride + col, from + col);
      const Vector b = _mm256_loadu2_m128d(from + 3 * from_stride + col, from + from_stride + col);
      store(to + col * to_stride, _mm256_unpacklo_pd(a, b));
      store(to + (col + 1) * to_stride, _mm256_unpackhi_pd(a, b));
    }
  }
};

#include "posenc/detail/simd/vector_kernels.inl"

}  // namespace posenc::detail::avx2

POSENC_DETAIL_END_TARGET()

#endif
