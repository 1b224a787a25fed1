// The target for SSE2, which every x86-64 CPU has. It cannot fuse a multiply and an add.
// Its comments define the primitives for all the vector targets.
#pragma once

#include "posenc/detail/simd/scalar.hpp"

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

struct Target {
  using Narrower = scalar::Target;
};

template <class C>
struct Simd;

template <>
struct Simd<float> {
  using Vector = __m128;
  static constexpr Index lanes = 4;

  POSENC_DETAIL_INLINE static Vector splat(float value) { return _mm_set1_ps(value); }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) {
    return _mm_shuffle_ps(v, v, 0xB1);
  }

  // Loads and stores need no alignment, and convert from and to the storage format.
  POSENC_DETAIL_INLINE static Vector load(const float* from) { return _mm_loadu_ps(from); }
  POSENC_DETAIL_INLINE static Vector load(const BFloat16* from) {
    return _mm_castsi128_ps(load_high(from));
  }

  // The conversions to and from half follow float16.hpp, lane by lane.
  POSENC_DETAIL_INLINE static Vector load(const Half* from) {
    using namespace half_format;
    const __m128i high = load_high(from);
    const __m128i sign = _mm_and_si128(high, constant(0x8000'0000));
    const __m128i abs_bits = _mm_srli_epi32(_mm_xor_si128(high, sign), 16);
    const __m128i gap =
        choose(below(abs_bits, infinity), constant(exponent_gap), constant(2 * exponent_gap));
    const __m128i normal = _mm_add_epi32(_mm_slli_epi32(abs_bits, 13), gap);
    const __m128i subnormal =
        _mm_castps_si128(_mm_mul_ps(_mm_cvtepi32_ps(abs_bits), splat(0x1p-24F)));
    return _mm_castsi128_ps(
        _mm_or_si128(sign, choose(below(abs_bits, smallest_normal), subnormal, normal)));
  }

  POSENC_DETAIL_INLINE static void store(float* to, Vector v) { _mm_storeu_ps(to, v); }

  POSENC_DETAIL_INLINE static void store(BFloat16* to, Vector v) {
    const __m128i bits = _mm_castps_si128(v);
    const __m128i abs_bits = _mm_and_si128(bits, constant(0x7FFF'FFFF));
    store_high(to, choose(below(abs_bits, half_format::float_infinity + 1), add_rounding<16>(bits),
                          _mm_or_si128(bits, constant(0x40'0000))));
  }

  POSENC_DETAIL_INLINE static void store(Half* to, Vector v) {
    using namespace half_format;
    const __m128i sign = _mm_and_si128(_mm_castps_si128(v), constant(0x8000'0000));
    const __m128i abs_bits = _mm_xor_si128(_mm_castps_si128(v), sign);
    const __m128i normal =
        _mm_srli_epi32(add_rounding<13>(_mm_sub_epi32(abs_bits, constant(exponent_gap))), 13);
    // SSE2 cannot shift each lane by its own count, so a subnormal result is scaled to units of
    // 2^-24 and split into a whole number and a rest, all of which is exact in any rounding mode.
    // It rounds up if the rest is above a half. For an odd whole number, 1 is first added to the
    // bits of the rest, so that a tie rounds up too. A true comparison is -1, hence the
    // subtraction.
    const __m128i tiny = _mm_and_si128(abs_bits, below(abs_bits, normal_from));
    const Vector units = mul(_mm_castsi128_ps(tiny), splat(0x1p24F));
    const __m128i whole = _mm_cvttps_epi32(units);
    const __m128i rest = _mm_castps_si128(_mm_sub_ps(units, _mm_cvtepi32_ps(whole)));
    const __m128i tipped = _mm_add_epi32(rest, _mm_and_si128(whole, constant(1)));
    const __m128i subnormal =
        _mm_sub_epi32(whole, _mm_cmpgt_epi32(tipped, _mm_castps_si128(splat(0.5F))));
    const __m128i finite = choose(below(abs_bits, normal_from), subnormal, normal);
    const __m128i special =
        choose(below(abs_bits, float_infinity + 1), constant(infinity), constant(quiet_nan));
    const __m128i narrow = choose(below(abs_bits, infinite_from), finite, special);
    store_high(to, _mm_or_si128(sign, _mm_slli_epi32(narrow, 16)));
  }

  /// a0 b0 a1 b1 ..., from the low halves of a and b and from their high halves.
  POSENC_DETAIL_INLINE static Vector zip_low(Vector a, Vector b) { return _mm_unpacklo_ps(a, b); }
  POSENC_DETAIL_INLINE static Vector zip_high(Vector a, Vector b) { return _mm_unpackhi_ps(a, b); }

  /// v0 v0 v1 v1 ..., from the low half of v and from its high half.
  POSENC_DETAIL_INLINE static Vector repeat_low(Vector v) { return zip_low(v, v); }
  POSENC_DETAIL_INLINE static Vector repeat_high(Vector v) { return zip_high(v, v); }

  POSENC_DETAIL_INLINE static Vector gather(const float* table, const std::int32_t* at) {
    return _mm_setr_ps(table[at[0]], table[at[1]], table[at[2]], table[at[3]]);
  }

  POSENC_DETAIL_INLINE static Vector from_doubles(__m128d low, __m128d high) {
    return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
  }

  // These round as `product` and `multiply_add` in angles/scheme.hpp do. The pins keep the compiler
  // from fusing one with the next.
  POSENC_DETAIL_INLINE static Vector add(Vector a, Vector b) { return pinned(_mm_add_ps(a, b)); }
  POSENC_DETAIL_INLINE static Vector mul(Vector a, Vector b) { return pinned(_mm_mul_ps(a, b)); }
  POSENC_DETAIL_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return add(mul(a, b), c);
  }

  /// v times lanes of 1 or -1.
  POSENC_DETAIL_INLINE static Vector times_sign(Vector v, Vector signs) { return mul(v, signs); }

 private:
  POSENC_DETAIL_INLINE static Vector pinned(Vector v) {
    POSENC_DETAIL_PIN(v);
    return v;
  }
};

template <>
struct Simd<double> {
  using Vector = __m128d;
  static constexpr Index lanes = 2;

  POSENC_DETAIL_INLINE static Vector splat(double value) { return _mm_set1_pd(value); }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) { return _mm_shuffle_pd(v, v, 1); }
  POSENC_DETAIL_INLINE static Vector load(const double* from) { return _mm_loadu_pd(from); }
  POSENC_DETAIL_INLINE static void store(double* to, Vector v) { _mm_storeu_pd(to, v); }
  POSENC_DETAIL_INLINE static Vector load(const std::int32_t* from) {
    return _mm_cvtepi32_pd(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)));
  }
  POSENC_DETAIL_INLINE static Vector zip_low(Vector a, Vector b) { return _mm_unpacklo_pd(a, b); }
  POSENC_DETAIL_INLINE static Vector zip_high(Vector a, Vector b) { return _mm_unpackhi_pd(a, b); }
  POSENC_DETAIL_INLINE static Vector repeat_low(Vector v) { return zip_low(v, v); }
  POSENC_DETAIL_INLINE static Vector repeat_high(Vector v) { return zip_high(v, v); }
  POSENC_DETAIL_INLINE static Vector gather(const double* table, const std::int32_t* at) {
    return _mm_setr_pd(table[at[0]], table[at[1]]);
  }
  POSENC_DETAIL_INLINE static Vector abs(Vector v) {
    return _mm_and_pd(v, _mm_castsi128_pd(_mm_set1_epi64x(INT64_MAX)));
  }
  POSENC_DETAIL_INLINE static Vector add(Vector a, Vector b) { return pinned(_mm_add_pd(a, b)); }
  POSENC_DETAIL_INLINE static Vector mul(Vector a, Vector b) { return pinned(_mm_mul_pd(a, b)); }
  POSENC_DETAIL_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return add(mul(a, b), c);
  }
  POSENC_DETAIL_INLINE static Vector times_sign(Vector v, Vector signs) { return mul(v, signs); }

 private:
  POSENC_DETAIL_INLINE static Vector pinned(Vector v) {
    POSENC_DETAIL_PIN(v);
    return v;
  }
};

#include "posenc/detail/simd/vector_kernels.inl"

}  // namespace posenc::detail::sse2

#endif
