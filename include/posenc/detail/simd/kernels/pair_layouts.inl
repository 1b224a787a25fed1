// The ways in which pairs get from memory into vectors and back. All do the same arithmetic.
//
// Each layout moves `pairs` pairs at a time, whose first channels are `spacing` apart:
//
//     Held arrange(angles, outer, inner, sign)    the angles, laid out like the vectors of pairs
//     Values rotate(from, partner, held)          loads and rotates
//     void store(to, partner, values)

/// Negates the angles where `sign` is -1.
template <class C>
POSENC_DETAIL_INLINE Angles<C> signed_angles(const Angles<C>& angles, Vector<C> sign) {
  return {angles.cos, Simd<C>::times_sign(angles.sin, sign)};
}

/// Halves, and two columns of a column-major matrix:   x0 x1 x2 x3 ... y0 y1 y2 y3
template <class C>
struct SplitPairs {
  using V = Simd<C>;
  using Held = Turn<C>;
  using Values = Two<C>;

  static constexpr Index pairs = V::lanes;
  static constexpr Index spacing = 1;

  template <class Source>
  POSENC_DETAIL_INLINE static Held arrange(const Source& angles, Index outer, Index inner,
                                           Vector<C> sign) {
    return Held::by(signed_angles(load_angles(angles, outer, inner), sign));
  }

  template <class S>
  POSENC_DETAIL_INLINE static Values rotate(const S* from, Index partner, const Held& turn) {
    return turn(V::load(from), V::load(from + partner));
  }

  template <class D>
  POSENC_DETAIL_INLINE static void store(D* to, Index partner, const Values& values) {
    V::store(to, values.first);
    V::store(to + partner, values.second);
  }
};

/// Interleaved. Each vector stays as it lies, and meets a copy with its neighbours swapped:
///
///     (x0 y0 x1 y1) * (c0 c0 c1 c1)  +  (y0 x0 y1 x1) * (-s0 s0 -s1 s1)
template <class C>
struct AdjacentPairs {
  using V = Simd<C>;
  using Values = Two<C>;

  struct Held {
    Two<C> cos;
    Two<C> signed_sin;
  };

  static constexpr Index pairs = V::lanes;
  static constexpr Index spacing = 2;

  template <class Source>
  POSENC_DETAIL_INLINE static Held arrange(const Source& angles, Index outer, Index inner,
                                           Vector<C> sign) {
    const Turn<C> turn = SplitPairs<C>::arrange(angles, outer, inner, sign);
    return {{V::zip_low(turn.cos, turn.cos), V::zip_high(turn.cos, turn.cos)},
            {V::zip_low(turn.minus_sin, turn.sin), V::zip_high(turn.minus_sin, turn.sin)}};
  }

  template <class S>
  POSENC_DETAIL_INLINE static Values rotate(const S* from, Index /*partner*/, const Held& held) {
    const Vector<C> low = V::load(from);
    const Vector<C> high = V::load(from + V::lanes);
    return {V::mul_add(low, held.cos.first, V::mul(V::swap_neighbours(low), held.signed_sin.first)),
            V::mul_add(high, held.cos.second,
                       V::mul(V::swap_neighbours(high), held.signed_sin.second))};
  }

  template <class D>
  POSENC_DETAIL_INLINE static void store(D* to, Index /*partner*/, const Values& values) {
    SplitPairs<C>::store(to, V::lanes, values);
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

  POSENC_DETAIL_INLINE static Two<C> rotate(const BFloat16* from, Index /*partner*/,
                                            const Turn<C>& turn) {
    return turn(V::load_even(from), V::load_odd(from));
  }

  POSENC_DETAIL_INLINE static void store(BFloat16* to, Index /*partner*/, const Two<C>& values) {
    V::store_even_odd(to, values.first, values.second);
  }
};

/// Split bfloat16, two vectors of pairs at a time: the even pairs and the odd pairs.
template <class C>
struct EvenOddSplitPairs {
  using V = Simd<C>;

  struct Held {
    Turn<C> even;
    Turn<C> odd;
  };

  struct Values {
    Two<C> even;
    Two<C> odd;
  };

  static constexpr Index pairs = 2 * V::lanes;
  static constexpr Index spacing = 1;

  template <class Source>
  POSENC_DETAIL_INLINE static Held arrange(const Source& angles, Index outer, Index inner,
                                           Vector<C> sign) {
    const Angles<C> low = signed_angles(load_angles(angles, outer, inner), sign);
    const Angles<C> high = signed_angles(load_angles(angles, outer, inner + V::lanes), sign);
    return {Turn<C>::by({V::evens(low.cos, high.cos), V::evens(low.sin, high.sin)}),
            Turn<C>::by({V::odds(low.cos, high.cos), V::odds(low.sin, high.sin)})};
  }

  POSENC_DETAIL_INLINE static Values rotate(const BFloat16* from, Index partner, const Held& held) {
    return {held.even(V::load_even(from), V::load_even(from + partner)),
            held.odd(V::load_odd(from), V::load_odd(from + partner))};
  }

  POSENC_DETAIL_INLINE static void store(BFloat16* to, Index partner, const Values& values) {
    V::store_even_odd(to, values.even.first, values.odd.first);
    V::store_even_odd(to + partner, values.even.second, values.odd.second);
  }
};
