// The target for AArch64. sse2.hpp says what each primitive means.
#pragma once

#include "posenc/detail/simd/operands.hpp"

#if POSENC_DETAIL_NEON

#include <arm_neon.h>

namespace posenc::detail::neon {

/// For what is too short or too scattered for a vector. It fuses, and converts to half with the
/// vectors' instruction, which follows the rounding mode. So it gets the same bits.
namespace one_lane {

struct Target : PlainElements {
  using PlainElements::load;
  using PlainElements::store;

  static constexpr bool fused = true;

  POSENC_DETAIL_INLINE static float load(const Half* from) {
    std::uint16_t bits = 0;
    std::memcpy(&bits, from, sizeof bits);
    return vgetq_lane_f32(vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(bits))), 0);
  }

  POSENC_DETAIL_INLINE static void store(Half* to, float value) {
    const auto bits = vget_lane_u16(vreinterpret_u16_f16(vcvt_f16_f32(vdupq_n_f32(value))), 0);
    std::memcpy(to, &bits, sizeof bits);
  }
};

#include "posenc/detail/simd/scalar_kernels.inl"

}  // namespace one_lane

struct Target {
  using Narrower = one_lane::Target;
};

template <class C>
struct Simd;

template <>
struct Simd<float> {
  using Vector = float32x4_t;
  static constexpr Index lanes = 4;

  POSENC_DETAIL_INLINE static Vector splat(float value) { return vdupq_n_f32(value); }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) { return vrev64q_f32(v); }

  POSENC_DETAIL_INLINE static Vector load(const float* from) { return vld1q_f32(from); }
  POSENC_DETAIL_INLINE static Vector load(const Half* from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(load_64(from)));
  }
  POSENC_DETAIL_INLINE static Vector load(const BFloat16* from) {
    return vreinterpretq_f32_u32(vshll_n_u16(load_64(from), 16));
  }

  POSENC_DETAIL_INLINE static void store(float* to, Vector v) { vst1q_f32(to, v); }
  POSENC_DETAIL_INLINE static void store(Half* to, Vector v) {
    store_64(to, vreinterpret_u16_f16(vcvt_f16_f32(v)));
  }

  POSENC_DETAIL_INLINE static void store(BFloat16* to, Vector v) {
    const uint32x4_t bits = vreinterpretq_u32_f32(v);
    const uint32x4_t abs_bits = vandq_u32(bits, vdupq_n_u32(0x7FFF'FFFF));
    const uint32x4_t is_nan = vcgtq_u32(abs_bits, vdupq_n_u32(half_format::float_infinity));
    const uint32x4_t odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
    const uint32x4_t rounded = vaddq_u32(vaddq_u32(bits, vdupq_n_u32(0x7FFF)), odd);
    const uint32x4_t quiet = vorrq_u32(bits, vdupq_n_u32(0x40'0000));
    store_64(to, vshrn_n_u32(vbslq_u32(is_nan, quiet, rounded), 16));
  }

  POSENC_DETAIL_INLINE static Vector zip_low(Vector a, Vector b) { return vzip1q_f32(a, b); }
  POSENC_DETAIL_INLINE static Vector zip_high(Vector a, Vector b) { return vzip2q_f32(a, b); }
  POSENC_DETAIL_INLINE static Vector repeat_low(Vector v) { return zip_low(v, v); }
  POSENC_DETAIL_INLINE static Vector repeat_high(Vector v) { return zip_high(v, v); }

  POSENC_DETAIL_INLINE static Vector gather(const float* table, const std::int32_t* at) {
    const float values[]{table[at[0]], table[at[1]], table[at[2]], table[at[3]]};
    return load(values);
  }

  POSENC_DETAIL_INLINE static Vector from_doubles(float64x2_t low, float64x2_t high) {
    return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
  }

  POSENC_DETAIL_INLINE static Vector add(Vector a, Vector b) {
    POSENC_DETAIL_PIN(b);
    return vaddq_f32(a, b);
  }
  POSENC_DETAIL_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return vfmaq_f32(c, a, b);
  }
  POSENC_DETAIL_INLINE static Vector times_sign(Vector v, Vector signs) { return mul(v, signs); }

  POSENC_DETAIL_INLINE static Vector mul(Vector a, Vector b) {
    Vector product = vmulq_f32(a, b);
    POSENC_DETAIL_PIN(product);
    return product;
  }

 private:
  POSENC_DETAIL_INLINE static uint16x4_t load_64(const void* from) {
    return vreinterpret_u16_u8(vld1_u8(static_cast<const std::uint8_t*>(from)));
  }
  POSENC_DETAIL_INLINE static void store_64(void* to, uint16x4_t v) {
    vst1_u8(static_cast<std::uint8_t*>(to), vreinterpret_u8_u16(v));
  }
};

template <>
struct Simd<double> {
  using Vector = float64x2_t;
  static constexpr Index lanes = 2;

  POSENC_DETAIL_INLINE static Vector splat(double value) { return vdupq_n_f64(value); }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) { return vextq_f64(v, v, 1); }
  POSENC_DETAIL_INLINE static Vector load(const double* from) { return vld1q_f64(from); }
  POSENC_DETAIL_INLINE static void store(double* to, Vector v) { vst1q_f64(to, v); }
  POSENC_DETAIL_INLINE static Vector load(const std::int32_t* from) {
    return vcvtq_f64_s64(vmovl_s32(vld1_s32(from)));
  }
  POSENC_DETAIL_INLINE static Vector zip_low(Vector a, Vector b) { return vzip1q_f64(a, b); }
  POSENC_DETAIL_INLINE static Vector zip_high(Vector a, Vector b) { return vzip2q_f64(a, b); }
  POSENC_DETAIL_INLINE static Vector repeat_low(Vector v) { return zip_low(v, v); }
  POSENC_DETAIL_INLINE static Vector repeat_high(Vector v) { return zip_high(v, v); }
  POSENC_DETAIL_INLINE static Vector gather(const double* table, const std::int32_t* at) {
    return vcombine_f64(vld1_f64(table + at[0]), vld1_f64(table + at[1]));
  }
  POSENC_DETAIL_INLINE static Vector abs(Vector v) { return vabsq_f64(v); }
  POSENC_DETAIL_INLINE static Vector add(Vector a, Vector b) {
    POSENC_DETAIL_PIN(b);
    return vaddq_f64(a, b);
  }
  POSENC_DETAIL_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return vfmaq_f64(c, a, b);
  }
  POSENC_DETAIL_INLINE static Vector times_sign(Vector v, Vector signs) { return mul(v, signs); }

  POSENC_DETAIL_INLINE static Vector mul(Vector a, Vector b) {
    Vector product = vmulq_f64(a, b);
    POSENC_DETAIL_PIN(product);
    return product;
  }
};

#include "posenc/detail/simd/vector_kernels.inl"

}  // namespace posenc::detail::neon

#endif
