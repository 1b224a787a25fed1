// RoPE's vector kernels for row-major data, which vector_kernels.inl includes.

// The ways in which pairs get from memory into vectors and back. All do the same arithmetic.
//
// A layout moves `pairs` pairs at a time, whose first channels are `spacing` apart:
//
//     Factors arrange(angles, sign)   lays out `pairs / lanes` vectors of angles as the pairs lie
//     Values rotate(from, factors)    loads and rotates
//     void store(to, values)
//
// A `sign` of -1 turns backwards. Where x and y lie apart, with a spacing of 1, the kernel swaps
// the two instead, which costs nothing and gives the same bits.

/// Halves, and two columns of a column-major matrix:   x0 x1 x2 x3 ... y0 y1 y2 y3
template <class C>
struct SplitPairs {
  using V = Simd<C>;
  using Factors = Rotator<C>;
  using Values = Two<C>;

  static constexpr Index pairs = V::lanes;
  static constexpr Index spacing = 1;

  POSENC_DETAIL_INLINE static Factors arrange(const Angles<C>* angles, C /*sign*/) {
    return Factors::by(*angles);
  }

  template <class S>
  POSENC_DETAIL_INLINE static Values rotate(PairPointer<const S> from, const Factors& by) {
    const Vector<C> x = V::load(from.x);
    return rotate(x, from.y, by);
  }

  /// Negating y gives the same bits as negating the sine. It takes an operation but saves a
  /// register, which pays under AVX2 unless conversions already keep the vector units busy.
  template <class S>
  POSENC_DETAIL_INLINE static Values rotate(Vector<C> x, const S* from_y, const Factors& by) {
    const Vector<C> y = V::load(from_y);
    if (sizeof x != 32 || sizeof(S) < sizeof(C)) return by(x, y);
    return {V::mul_add(x, by.cos, V::mul(Factors::negated(y), by.sin)), by(x, y).second};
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

  POSENC_DETAIL_INLINE static Rotator<C> arrange(const Angles<C>* angles, C sign) {
    return Rotator<C>::by({angles->cos, V::times_sign(angles->sin, V::splat(sign))});
  }

  POSENC_DETAIL_INLINE static Two<C> rotate(PairPointer<const BFloat16> from,
                                            const Rotator<C>& by) {
    return by(V::load_even(from.x), V::load_odd(from.x));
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

  POSENC_DETAIL_INLINE static Factors arrange(const Angles<C>* angles, C /*sign*/) {
    const Angles<C>& low = angles[0];
    const Angles<C>& high = angles[1];
    return {Rotator<C>::by({V::evens(low.cos, high.cos), V::evens(low.sin, high.sin)}),
            Rotator<C>::by({V::odds(low.cos, high.cos), V::odds(low.sin, high.sin)})};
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

// Rotation, in the order in which the data lies in memory.

/// The factors of one row of angles, made as they are asked for.
template <class Layout, class C>
struct FreshFactors {
  const AngleRows<C>& rows;
  Index row;
  C sign;

  POSENC_DETAIL_INLINE typename Layout::Factors operator()(Index /*vector*/, Index pair) const {
    Angles<C> angles[Layout::pairs / Simd<C>::lanes];
    POSENC_DETAIL_UNROLL
    for (Index i = 0; i < Layout::pairs / Simd<C>::lanes; ++i)
      angles[i] = load_angles(rows, row, pair + i * Simd<C>::lanes);
    return Layout::arrange(angles, sign);
  }
};

/// The same, kept in registers or the nearest cache for all of a token's heads.
template <class Layout, Index Vectors>
struct KeptFactors {
  typename Layout::Factors of_vector[Vectors];

  POSENC_DETAIL_INLINE const auto& operator()(Index vector, Index /*pair*/) const {
    return of_vector[vector];
  }
};

inline constexpr bool has_wide_vectors = sizeof(Vector<float>) > 16;

template <class Layout, class S>
inline constexpr bool is_split = std::is_same_v<Layout, SplitPairs<Compute<S>>>;

/// Rotates halves that are many whole vectors. Prefetchers lose track of two streams so far apart,
/// so each cache line of x is reached before any of y. The pointers are as in `rotate_head`.
template <Index Vectors, class S, class D, class Factors, class C = Compute<S>>
POSENC_DETAIL_INLINE void rotate_long_halves(PairPointer<const S> from, PairPointer<D> to,
                                             const Factors& factors) {
  using V = Simd<C>;
  constexpr Index per_line = cache_line / sizeof(S) / V::lanes;
  Vector<C> early[Vectors / per_line];
  POSENC_DETAIL_UNROLL
  for (Index i = 0; i < Vectors; i += per_line)
    early[i / per_line] = V::load(from.x + (i - 1) * V::lanes);
  POSENC_DETAIL_UNROLL
  for (Index i = 0; i < Vectors; ++i) {
    const Index at = (i - 1) * V::lanes;
    const Vector<C> x = i % per_line == 0 ? early[i / per_line] : V::load(from.x + at);
    SplitPairs<C>::store(to + at, SplitPairs<C>::rotate(x, from.y + at, factors(i, i * V::lanes)));
  }
}

/// Rotates halves of two and a half vectors, as head_dim 80 has under AVX-512. Half of the loads
/// and stores would cross a cache line, so whole lines are shuffled instead:
///
///     lines      |0      |1      |2      |3      |4      |
///     vectors    |x0     |   |x2     |y0     |   |y2     |
///                    |x1     |           |y1     |
template <class S, class D, class Factors, class C = Compute<S>>
POSENC_DETAIL_INLINE void rotate_five_lines(const S* from, D* to, const Factors& factors) {
  using V = Simd<C>;
  Vector<C> line[5];
  POSENC_DETAIL_UNROLL
  for (Index i = 0; i < 5; ++i) line[i] = V::load(from + i * V::lanes);
  const auto [x0, y0] = factors(0, 0)(line[0], V::middle(line[2], line[3]));
  const auto [x1, y1] = factors(1, V::lanes / 2)(V::middle(line[0], line[1]), line[3]);
  const auto [x2, y2] = factors(2, 3 * V::lanes / 2)(V::middle(line[1], line[2]), line[4]);
  const Vector<C> rotated[]{x0, V::middle(x1, x2), V::middle(x2, y0), y1, y2};
  POSENC_DETAIL_UNROLL
  for (Index i = 0; i < 5; ++i) V::store(to + i * V::lanes, rotated[i]);
}

/// Rotates any head's `vectors` vectors of pairs from front to back, which is what every CPU's
/// prefetcher expects. Unless `Vectors` is 0, it is `vectors`, and the loop needs no tests.
///
/// The pointers are at the second vector, which starts at pair `second`, and so may overlap the
/// first. That is harmless even in place, because both are loaded before either is stored:
///
///     24 pairs, 16 lanes    |0--------------15|
///                                    |8--------------23|
template <class Layout, Index Vectors, class S, class D, class Factors>
POSENC_DETAIL_INLINE void rotate_head(PairPointer<const S> from, PairPointer<D> to, Index vectors,
                                      Index second, const Factors& factors) {
  constexpr Index step = Layout::spacing * Layout::pairs;
  constexpr Index most_unrolled = has_wide_vectors ? tuning::unrolled_vectors : 2;
  constexpr Index unrolled = Vectors > 0 ? Vectors : most_unrolled;
  if constexpr (Vectors >= 4 && is_split<Layout, S>)
    return rotate_long_halves<Vectors>(from, to, factors);
  if constexpr (Vectors == 3 && is_split<Layout, S>) {
    constexpr Index half = 5 * Layout::pairs / 2;
    if (second == Layout::pairs / 2 && from.y - from.x == half && to.y - to.x == half)
      return rotate_five_lines(from.x - second, to.x - second, factors);
  }
  const auto first = Layout::rotate(from + -Layout::spacing * second, factors(0, 0));
  if (Vectors == 1 || (Vectors == 0 && vectors == 1)) return Layout::store(to, first);
  const auto values = Layout::rotate(from, factors(1, second));
  Layout::store(to + -Layout::spacing * second, first);
  Layout::store(to, values);
  POSENC_DETAIL_UNROLL
  for (Index i = 1; i < unrolled - 1; ++i) {
    if (Vectors == 0 && i == vectors - 1) return;
    Layout::store(to + i * step,
                  Layout::rotate(from + i * step, factors(i + 1, second + i * Layout::pairs)));
  }
  if constexpr (Vectors == 0 && unrolled < tuning::pairs_per_pass / Layout::pairs) {
    POSENC_DETAIL_UNROLL_BY_2
    for (Index i = unrolled - 1; i < vectors - 1; ++i)
      Layout::store(to + i * step,
                    Layout::rotate(from + i * step, factors(i + 1, second + i * Layout::pairs)));
  }
}

/// RoPE's inner loop. For each token, it adds the anchor's angles to the token's steps, and rotates
/// each head by the sums.
template <class Layout, Index Vectors, class S, class D, class C = Compute<S>>
void rotate_rows(const PairBlock& block, const AngleRows<C>& given_rows, Index first_token,
                 Range heads) {
  const Index vectors = Vectors > 0 ? Vectors : divide_up(block.pairs, Layout::pairs);
  const Index pairs = Vectors > 3 ? Vectors * Layout::pairs : block.pairs;
  const Index second = vectors > 1 ? pairs - (vectors - 1) * Layout::pairs : 0;
  const bool swap = block.backward && Layout::spacing == 1;
  // Copies, which the stores below cannot alias.
  const auto source = block.source.as<const S>(swap).from(first_token, heads.first, second);
  const auto destination = block.destination.as<D>(swap).from(first_token, heads.first, second);
  const AngleRows<C> rows = given_rows;
  const C sign = block.backward ? -1 : 1;

  KeptFactors<Layout, (Vectors > 0 ? Vectors : tuning::pairs_per_pass / Layout::pairs)> kept;
  for (Index token = 0; token < rows.count; ++token) {
    auto from = PairPointer<const S>::to(source.at(token, 0, 0), source.partner);
    auto to = PairPointer<D>::to(destination.at(token, 0, 0), destination.partner);
    const FreshFactors<Layout, C> fresh{rows, token, sign};
    // So many factors would not stay in registers, and one head does not repay storing them.
    if (Vectors > 4 && heads.count == 1) {
      rotate_head<Layout, Vectors>(from, to, vectors, second, fresh);
      continue;
    }
    if constexpr (Vectors > 0) {
      POSENC_DETAIL_UNROLL
      for (Index i = 0; i < Vectors; ++i)
        kept.of_vector[i] = fresh(i, i == 0 ? 0 : second + (i - 1) * Layout::pairs);
    } else {
      for (Index i = 0; i < vectors; ++i)
        kept.of_vector[i] = fresh(i, i == 0 ? 0 : second + (i - 1) * Layout::pairs);
    }

    for (Index left = heads.count;;) {
      rotate_head<Layout, Vectors>(from, to, vectors, second, kept);
      if (--left == 0) break;
      from = from + source.head_stride;
      to = to + destination.head_stride;
    }
  }
}

/// Each kernel adds to the time that users' files take to compile, so only the usual widths on the
/// usual CPUs have their own. Most models have 64 pairs.
template <class Layout, class S, class D, Index Vectors = 1>
RowKernel<Compute<S>> row_kernel_for(Index pairs) {
  constexpr Index most = Layout::spacing == 1 ? 16 : 8;
  if constexpr (has_wide_vectors && Vectors <= most && Vectors * Layout::pairs <= 128) {
    // Only with two or three vectors may they overlap.
    const bool fits = Vectors == 2 || Vectors == 3 ? pairs <= Vectors * Layout::pairs
                                                   : pairs == Vectors * Layout::pairs;
    if (fits) return rotate_rows<Layout, Vectors, S, D>;
    // Three of the widest vectors hold head_dim 80 or 96.
    constexpr bool has_three = Simd<Compute<S>>::lanes == 16 && Layout::pairs == 16;
    constexpr Index next = has_three && Vectors < 4 ? Vectors + 1 : 2 * Vectors;
    return row_kernel_for<Layout, S, D, next>(pairs);
  } else {
    return rotate_rows<Layout, 0, S, D>;
  }
}

template <class S, class D, class C = Compute<S>>
RowKernel<C> row_kernel_of(Target /*target*/, Pairing pairing, Index pairs) {
  if constexpr (HasEvenOdd<S, D>) {
    if (pairing == Pairing::Interleaved)
      return row_kernel_for<EvenOddAdjacentPairs<C>, S, D>(pairs);
    if (pairs >= EvenOddSplitPairs<C>::pairs)
      return row_kernel_for<EvenOddSplitPairs<C>, S, D>(pairs);
    // There are too few pairs for this target's even/odd layout. A narrower target's is still
    // faster than the general rounding to bfloat16 at full width.
    if constexpr (VectorTarget<Target::Narrower>)
      return row_kernel_of<S, D>(Target::Narrower{}, pairing, pairs);
  } else {
    if (pairing == Pairing::Interleaved) return row_kernel_for<AdjacentPairs<C>, S, D>(pairs);
  }
  return row_kernel_for<SplitPairs<C>, S, D>(pairs);
}
