// The vector primitives for AArch64. scalar.hpp says what each means.
#pragma once

#include "posenc/kernels/jobs.hpp"

#if POSENC_DETAIL_NEON

#include <arm_neon.h>

namespace posenc::detail::neon {

template <class C>
struct Simd;

template <>
struct Simd<float> {
  using Vector = float32x4_t;
  static constexpr Index width = 4;

  struct Two {
    Vector first, second;
  };

  POSENC_DETAIL_INLINE static Vector splat(float value) { return vdupq_n_f32(value); }
  POSENC_DETAIL_INLINE static Vector alternate(float even, float odd) {
    return vzip1q_f32(splat(even), splat(odd));
  }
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
    const uint32x4_t size = vandq_u32(bits, vdupq_n_u32(0x7FFF'FFFF));
    const uint32x4_t is_nan = vcgtq_u32(size, vdupq_n_u32(half_format::float_infinity));
    const uint32x4_t odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
    const uint32x4_t rounded = vaddq_u32(vaddq_u32(bits, vdupq_n_u32(0x7FFF)), odd);
    const uint32x4_t quiet = vorrq_u32(bits, vdupq_n_u32(0x40'0000));
    store_64(to, vshrn_n_u32(vbslq_u32(is_nan, quiet, rounded), 16));
  }

  POSENC_DETAIL_INLINE static Vector load_doubled(const float* from) {
    const float32x2_t two = vld1_f32(from);
    return vcombine_f32(vdup_lane_f32(two, 0), vdup_lane_f32(two, 1));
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

  POSENC_DETAIL_INLINE static void transpose(const float* from, Index from_stride, float* to,
                                             Index to_stride) {
    const float32x4x2_t ac = vzipq_f32(load(from), load(from + 2 * from_stride));
    const float32x4x2_t bd = vzipq_f32(load(from + from_stride), load(from + 3 * from_stride));
    store(to, vzip1q_f32(ac.val[0], bd.val[0]));
    store(to + to_stride, vzip2q_f32(ac.val[0], bd.val[0]));
    store(to + 2 * to_stride, vzip1q_f32(ac.val[1], bd.val[1]));
    store(to + 3 * to_stride, vzip2q_f32(ac.val[1], bd.val[1]));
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
  static constexpr Index width = 2;

  struct Two {
    Vector first, second;
  };

  POSENC_DETAIL_INLINE static Vector splat(double value) { return vdupq_n_f64(value); }
  POSENC_DETAIL_INLINE static Vector alternate(double even, double odd) {
    return vzip1q_f64(splat(even), splat(odd));
  }
  POSENC_DETAIL_INLINE static Vector swap_neighbours(Vector v) { return vextq_f64(v, v, 1); }
  POSENC_DETAIL_INLINE static Vector load(const double* from) { return vld1q_f64(from); }
  POSENC_DETAIL_INLINE static void store(double* to, Vector v) { vst1q_f64(to, v); }
  POSENC_DETAIL_INLINE static Vector load_doubled(const double* from) { return splat(*from); }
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

  POSENC_DETAIL_INLINE static void transpose(const double* from, Index from_stride, double* to,
                                             Index to_stride) {
    const Vector a = load(from);
    const Vector b = load(from + from_stride);
    store(to, vzip1q_f64(a, b));
    store(to + to_stride, vzip2q_f64(a, b));
  }
};

#include "posenc/kernels/kernels.inl"

}  // namespace posenc::detail::neon

#endif
