// The ways in which pairs get from memory into vectors and back. All do the same arithmetic.
//
// A layout moves `pairs` pairs at a time, whose first channels are `spacing` apart:
//
//     Factors arrange(angles, sign)   lays out `pairs / lanes` vectors of angles as the pairs lie;
//                                     a `sign` of -1 negates the angles
//     Values rotate(from, factors)    loads and rotates
//     void store(to, values)

/// Halves, and two columns of a column-major matrix:   x0 x1 x2 x3 ... y0 y1 y2 y3
template <class C>
struct SplitPairs {
  using V = Simd<C>;
  using Factors = Rotator<C>;
  using Values = Two<C>;

  static constexpr Index pairs = V::lanes;
  static constexpr Index spacing = 1;

  POSENC_DETAIL_INLINE static Factors arrange(const Angles<C>* angles, C sign) {
    return {angles->cos, V::times_sign(angles->sin, V::splat(sign)),
            V::times_sign(angles->sin, V::splat(-sign))};
  }

  template <class S>
  POSENC_DETAIL_INLINE static Values rotate(PairPointer<const S> from, const Factors& rotator) {
    return rotator(V::load(from.x), V::load(from.y));
  }

  template <class D>
  POSENC_DETAIL_INLINE static void store(PairPointer<D> to, const Values& values) {
    V::store(to.x, values.first);
    V::store(to.y, values.second);
  }
};

/// Interleaved. Each vector stays as it lies, and meets a copy with its neighbours swapped:
///
///     (x0 y0 x1 y1) * (c0 c0 c1 c1)  +  (y0 x0 y1 x1) * (-s0 s0 -s1 s1)
template <class C>
struct AdjacentPairs {
  using V = Simd<C>;
  using Values = Two<C>;

  struct Factors {
    Two<C> cos;
    Two<C> signed_sin;
  };

  static constexpr Index pairs = V::lanes;
  static constexpr Index spacing = 2;

  POSENC_DETAIL_INLINE static Factors arrange(const Angles<C>* angles, C sign) {
    const Vector<C> signs = V::zip_low(V::splat(-sign), V::splat(sign));
    return {{V::repeat_low(angles->cos), V::repeat_high(angles->cos)},
            {V::times_sign(V::repeat_low(angles->sin), signs),
             V::times_sign(V::repeat_high(angles->sin), signs)}};
  }

  template <class S>
  POSENC_DETAIL_INLINE static Values rotate(PairPointer<const S> from, const Factors& factors) {
    const Vector<C> low = V::load(from.x);
    const Vector<C> high = V::load(from.x + V::lanes);
    return {V::mul_add(low, factors.cos.first,
                       V::mul(V::swap_neighbours(low), factors.signed_sin.first)),
            V::mul_add(high, factors.cos.second,
                       V::mul(V::swap_neighbours(high), factors.signed_sin.second))};
  }

  template <class D>
  POSENC_DETAIL_INLINE static void store(PairPointer<D> to, const Values& values) {
    V::store(to.x, values.first);
    V::store(to.x + V::lanes, values.second);
  }
};

// A bfloat16 is the top half of a float. So a 32-bit lane that holds two of them yields the odd one
// by a mask and the even one by a shift, with no shuffle, and two vectors are rounded back for
// little more than the price of one. A target offers that as `load_even`, `load_odd` and
// `store_even_odd`, and the two layouts below use it when both sides are bfloat16.

template <class S, class D>
concept HasEvenOdd = requires(const S* from, D* to) {
  Simd<Compute<S>>::store_even_odd(to, Simd<Compute<S>>::load_even(from),
                                   Simd<Compute<S>>::load_odd(from));
};

/// Interleaved bfloat16: the even elements are the x, and the odd ones the y.
template <class C>
struct EvenOddAdjacentPairs : SplitPairs<C> {
  using V = Simd<C>;

  static constexpr Index spacing = 2;

  POSENC_DETAIL_INLINE static Two<C> rotate(PairPointer<const BFloat16> from,
                                            const Rotator<C>& rotator) {
    return rotator(V::load_even(from.x), V::load_odd(from.x));
  }

  POSENC_DETAIL_INLINE static void store(PairPointer<BFloat16> to, const Two<C>& values) {
    V::store_even_odd(to.x, values.first, values.second);
  }
};

/// Split bfloat16, two vectors of pairs at a time: the even pairs and the odd pairs.
template <class C>
struct EvenOddSplitPairs {
  using V = Simd<C>;

  struct Factors {
    Rotator<C> even;
    Rotator<C> odd;
  };

  struct Values {
    Two<C> even;
    Two<C> odd;
  };

  static constexpr Index pairs = 2 * V::lanes;
  static constexpr Index spacing = 1;

  POSENC_DETAIL_INLINE static Factors arrange(const Angles<C>* angles, C sign) {
    const Angles<C>& low = angles[0];
    const Angles<C>& high = angles[1];
    const Angles<C> even{V::evens(low.cos, high.cos), V::evens(low.sin, high.sin)};
    const Angles<C> odd{V::odds(low.cos, high.cos), V::odds(low.sin, high.sin)};
    return {SplitPairs<C>::arrange(&even, sign), SplitPairs<C>::arrange(&odd, sign)};
  }

  POSENC_DETAIL_INLINE static Values rotate(PairPointer<const BFloat16> from,
                                            const Factors& factors) {
    return {factors.even(V::load_even(from.x), V::load_even(from.y)),
            factors.odd(V::load_odd(from.x), V::load_odd(from.y))};
  }

  POSENC_DETAIL_INLINE static void store(PairPointer<BFloat16> to, const Values& values) {
    V::store_even_odd(to.x, values.even.first, values.odd.first);
    V::store_even_odd(to.y, values.even.second, values.odd.second);
  }
};
