// The vector primitives for SSE2, which every x86-64 CPU has. scalar.hpp says what each means.
#pragma once

#include "posenc/kernels/jobs.hpp"

#if POSENC_DETAIL_SSE2

#include <emmintrin.h>

namespace posenc::detail::sse2 {

POSENC_DETAIL_INLINE __m128i constant(std::uint32_t bits) {
  return _mm_set1_epi32(static_cast<int>(bits));
}

POSENC_DETAIL_INLINE __m128i below(__m128i values, std::uint32_t bound) {
  return _mm_cmplt_epi32(values, constant(bound));
}

POSENC_DETAIL_INLINE __m128i choose(__m128i mask, __m128i if_set, __m128i otherwise) {
  return _mm_or_si128(_mm_and_si128(mask, if_set), _mm_andnot_si128(mask, otherwise));
}

/// Adds what makes a later shift by `Dropped` bits round to nearest even.
template <int Dropped>
POSENC_DETAIL_INLINE __m128i add_rounding(__m128i bits) {
  const __m128i odd = _mm_and_si128(_mm_srli_epi32(bits, Dropped), constant(1));
  return _mm_add_epi32(_mm_add_epi32(bits, constant((1U << (Dropped - 1U)) - 1)), odd);
}

/// Four 16-bit values, each in the top half of a lane.
POSENC_DETAIL_INLINE __m128i load_high(const void* from) {
  return _mm_unpacklo_epi16(_mm_setzero_si128(),
                            _mm_loadl_epi64(static_cast<const __m128i*>(from)));
}

POSENC_DETAIL_INLINE void store_high(void* to, __m128i lanes) {
  const __m128i values = _mm_srai_epi32(lanes, 16);
  _mm_storel_epi64(static_cast<__m128i*>(to), _mm_packs_epi32(values, values));
}

template <class C>
struct Simd;

template <>
struct Simd<float> {
  using Vector = __m128;
  static constexpr Index width = 4;

  struct Two {
    Vector first, second;
  };

  POSENC_DETAIL_INLINE static Vector splat(float value) { return _mm_set1_ps(value); }
  POSENC_DETAIL_INLINE static Vector alternate(float even, float odd) {
    return _mm_setr_ps(even, odd, even, odd);
  }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) {
    return _mm_shuffle_ps(v, v, 0xB1);
  }

  POSENC_DETAIL_INLINE static Vector load(const float* from) { return _mm_loadu_ps(from); }
  POSENC_DETAIL_INLINE static Vector load(const BFloat16* from) {
    return _mm_castsi128_ps(load_high(from));
  }

  // The conversions to and from half follow convert.hpp, lane by lane.
  POSENC_DETAIL_INLINE static Vector load(const Half* from) {
    using namespace half_format;
    const __m128i high = load_high(from);
    const __m128i sign = _mm_and_si128(high, constant(0x8000'0000));
    const __m128i size = _mm_srli_epi32(_mm_xor_si128(high, sign), 16);
    const __m128i gap =
        choose(below(size, infinity), constant(exponent_gap), constant(2 * exponent_gap));
    const __m128i normal = _mm_add_epi32(_mm_slli_epi32(size, 13), gap);
    const __m128i subnormal = _mm_castps_si128(_mm_mul_ps(_mm_cvtepi32_ps(size), splat(0x1p-24F)));
    return _mm_castsi128_ps(
        _mm_or_si128(sign, choose(below(size, smallest_normal), subnormal, normal)));
  }

  POSENC_DETAIL_INLINE static void store(float* to, Vector v) { _mm_storeu_ps(to, v); }

  POSENC_DETAIL_INLINE static void store(BFloat16* to, Vector v) {
    const __m128i bits = _mm_castps_si128(v);
    const __m128i size = _mm_and_si128(bits, constant(0x7FFF'FFFF));
    store_high(to, choose(below(size, half_format::float_infinity + 1), add_rounding<16>(bits),
                          _mm_or_si128(bits, constant(0x40'0000))));
  }

  POSENC_DETAIL_INLINE static void store(Half* to, Vector v) {
    using namespace half_format;
    const __m128i sign = _mm_and_si128(_mm_castps_si128(v), constant(0x8000'0000));
    const __m128i size = _mm_xor_si128(_mm_castps_si128(v), sign);
    const __m128i normal =
        _mm_srli_epi32(add_rounding<13>(_mm_sub_epi32(size, constant(exponent_gap))), 13);
    const __m128i subnormal = _mm_sub_epi32(
        _mm_castps_si128(_mm_add_ps(_mm_castsi128_ps(size), splat(0.5F))), constant(one_half));
    const __m128i finite = choose(below(size, normal_from), subnormal, normal);
    const __m128i special =
        choose(below(size, float_infinity + 1), constant(infinity), constant(quiet_nan));
    const __m128i narrow = choose(below(size, infinite_from), finite, special);
    store_high(to, _mm_or_si128(sign, _mm_slli_epi32(narrow, 16)));
  }

  POSENC_DETAIL_INLINE static Vector load_doubled(const float* from) {
    const Vector two = _mm_castsi128_ps(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)));
    return _mm_unpacklo_ps(two, two);
  }

  POSENC_DETAIL_INLINE static Vector add(Vector a, Vector b) { return pinned(_mm_add_ps(a, b)); }
  POSENC_DETAIL_INLINE static Vector mul(Vector a, Vector b) { return pinned(_mm_mul_ps(a, b)); }
  POSENC_DETAIL_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return add(mul(a, b), c);
  }
  POSENC_DETAIL_INLINE static Vector times_sign(Vector v, Vector signs) { return mul(v, signs); }

  POSENC_DETAIL_INLINE static void transpose(const float* from, Index from_stride, float* to,
                                             Index to_stride) {
    Vector a = load(from);
    Vector b = load(from + from_stride);
    Vector c = load(from + 2 * from_stride);
    Vector d = load(from + 3 * from_stride);
    _MM_TRANSPOSE4_PS(a, b, c, d);
    store(to, a);
    store(to + to_stride, b);
    store(to + 2 * to_stride, c);
    store(to + 3 * to_stride, d);
  }

 private:
  POSENC_DETAIL_INLINE static Vector pinned(Vector v) {
    POSENC_DETAIL_PIN(v);
    return v;
  }
};

template <>
struct Simd<double> {
  using Vector = __m128d;
  static constexpr Index width = 2;

  struct Two {
    Vector first, second;
  };

  POSENC_DETAIL_INLINE static Vector splat(double value) { return _mm_set1_pd(value); }
  POSENC_DETAIL_INLINE static Vector alternate(double even, double odd) {
    return _mm_setr_pd(even, odd);
  }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) { return _mm_shuffle_pd(v, v, 1); }
  POSENC_DETAIL_INLINE static Vector load(const double* from) { return _mm_loadu_pd(from); }
  POSENC_DETAIL_INLINE static void store(double* to, Vector v) { _mm_storeu_pd(to, v); }
  POSENC_DETAIL_INLINE static Vector load_doubled(const double* from) { return splat(*from); }
  POSENC_DETAIL_INLINE static Vector add(Vector a, Vector b) { return pinned(_mm_add_pd(a, b)); }
  POSENC_DETAIL_INLINE static Vector mul(Vector a, Vector b) { return pinned(_mm_mul_pd(a, b)); }
  POSENC_DETAIL_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return add(mul(a, b), c);
  }
  POSENC_DETAIL_INLINE static Vector times_sign(Vector v, Vector signs) { return mul(v, signs); }

  POSENC_DETAIL_INLINE static void transpose(const double* from, Index from_stride, double* to,
                                             Index to_stride) {
    const Vector a = load(from);
    const Vector b = load(from + from_stride);
    store(to, _mm_unpacklo_pd(a, b));
    store(to + to_stride, _mm_unpackhi_pd(a, b));
  }

 private:
  POSENC_DETAIL_INLINE static Vector pinned(Vector v) {
    POSENC_DETAIL_PIN(v);
    return v;
  }
};

#include "posenc/kernels/kernels.inl"

}  // namespace posenc::detail::sse2

#endif
