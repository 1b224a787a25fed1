// The vector primitives in plain C++. This file defines what each of them means.
#pragma once

#include "posenc/kernels/jobs.hpp"

#if POSENC_DETAIL_SCALAR

namespace posenc::detail::scalar {

template <class C>
struct Simd {
  /// Two lanes, so that an interleaved pair fits one vector.
  static constexpr Index width = 2;

  struct Vector {
    C even, odd;
  };

  struct Two {
    Vector first, second;
  };

  static Vector splat(C value) { return {value, value}; }
  static Vector alternate(C even, C odd) { return {even, odd}; }
  static Vector swap_neighbours(Vector v) { return {v.odd, v.even}; }

  /// Loads and stores need no alignment, and convert from and to the storage format.
  template <class T>
  static Vector load(const T* from) {
    return {load_one(from), load_one(from + 1)};
  }

  template <class T>
  static void store(T* to, Vector v) {
    store_one(to, v.even);
    store_one(to + 1, v.odd);
  }

  /// Half a vector's worth of values, each in two neighbouring lanes.
  static Vector load_doubled(const C* from) { return splat(*from); }

  static Vector add(Vector a, Vector b) { return pinned(a.even + b.even, a.odd + b.odd); }
  static Vector mul(Vector a, Vector b) { return pinned(a.even * b.even, a.odd * b.odd); }

  /// a * b + c: fused in every use, or in none.
  static Vector mul_add(Vector a, Vector b, Vector c) { return add(mul(a, b), c); }

  /// v times lanes of 1 or -1.
  static Vector times_sign(Vector v, Vector signs) { return mul(v, signs); }

  /// One square of width x width.
  static void transpose(const C* from, Index from_stride, C* to, Index to_stride) {
    store(to, {from[0], from[from_stride]});
    store(to + to_stride, {from[1], from[from_stride + 1]});
  }

 private:
  static Vector pinned(C even, C odd) {
    POSENC_DETAIL_PIN(even);
    POSENC_DETAIL_PIN(odd);
    return {even, odd};
  }
};

#include "posenc/kernels/kernels.inl"

}  // namespace posenc::detail::scalar

#endif
