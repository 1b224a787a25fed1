// The vector kernels. A target includes this inside its namespace, after its `Target`,
// `Simd<float>` and `Simd<double>`. sse2.hpp says what each primitive of `Simd` means.
//
// - A kernel's first argument is the `Target`, by which argument-dependent lookup finds it.
// - `dispatch` hands it only contiguous stretches of at least one vector. Where a stretch is not a
//   whole number of vectors, its last vector overlaps the one before. That one is computed first
//   and stored last, so it is right in place too, and nothing past the end is touched.
// - No lambda or outside template may touch a vector: neither inherits the target's CPU features.

template <class C>
using Vector = typename Simd<C>::Vector;

/// Two vectors: the x and the y of some pairs, or twice a vector's worth of neighbouring elements.
template <class C>
struct Two {
  Vector<C> first;
  Vector<C> second;
};

/// What `to` should hold after a write of `values`.
template <Write W, class D, class C = Compute<D>>
POSENC_DETAIL_INLINE Vector<C> value_to_store(const D* to, Vector<C> values) {
  if constexpr (W == Write::Add) {
    return Simd<C>::add(Simd<C>::load(to), values);
  } else {
    return values;
  }
}

// Each builds on the one before.
#include "posenc/detail/simd/kernels/angles.inl"
//
#include "posenc/detail/simd/kernels/pair_layouts.inl"
//
#include "posenc/detail/simd/kernels/bias.inl"
#include "posenc/detail/simd/kernels/rotate.inl"
#include "posenc/detail/simd/kernels/transfer.inl"
