// RoPE's vector kernels, which vector_kernels.inl includes.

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
  POSENC_DETAIL_INLINE static Values load(PairPointer<const S> from) {
    return {V::load(from.x), V::load(from.y)};
  }

  template <class S>
  POSENC_DETAIL_INLINE static Values rotate(PairPointer<const S> from, const Factors& by) {
    return by(V::load(from.x), V::load(from.y));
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

/// Rotates a head's `vectors` vectors of pairs from front to back, which is what every CPU's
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
  const Index pairs = Vectors > 2 ? Vectors * Layout::pairs : block.pairs;
  const Index second = vectors > 1 ? pairs - (vectors - 1) * Layout::pairs : 0;
  // Copies, which the stores below cannot alias.
  const bool swap = block.backward && Layout::spacing == 1;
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
  if constexpr (has_wide_vectors && Vectors <= 8 && Vectors * Layout::pairs <= 64) {
    // Only with two vectors may they overlap.
    const bool fits = Vectors == 2 ? pairs <= 2 * Layout::pairs : pairs == Vectors * Layout::pairs;
    if (fits) return rotate_rows<Layout, Vectors, S, D>;
    return row_kernel_for<Layout, S, D, 2 * Vectors>(pairs);
  } else {
    return rotate_rows<Layout, 0, S, D>;
  }
}

/// The inner loop for column-major data. It runs down the two columns of each pair of each head.
/// Each lane is a token here, so `Layout::pairs` counts tokens.
template <class Layout, class S, class D, class C = Compute<S>>
void rotate_columns(const PairBlock& block, const AngleColumns<C>& angles) {
  // Copies, which the stores below cannot alias.
  const PairView<const S> source = block.source.as<const S>(block.backward);
  const PairView<D> destination = block.destination.as<D>(block.backward);
  const Index last = block.tokens - Layout::pairs;
  for (Index head = 0; head < block.heads; ++head) {
    auto from = PairPointer<const S>::to(source.at(0, head, 0), source.partner);
    auto to = PairPointer<D>::to(destination.at(0, head, 0), destination.partner);
    for (AngleRows<C> column{angles.cos, angles.sin, angles.stride, block.pairs};;) {
      // Columns are often short, and then this is quicker than `rotate_head`.
      const FreshFactors<Layout, C> factors{column, 0, 1};
      const auto tail = Layout::rotate(from + last, factors(0, last));
      for (Index token = 0; token < last; token += Layout::pairs)
        Layout::store(to + token, Layout::rotate(from + token, factors(0, token)));
      Layout::store(to + last, tail);
      if (--column.count == 0) break;
      from = from + source.pair_stride;
      to = to + destination.pair_stride;
      column.cos += column.stride;
      column.sin += column.stride;
    }
  }
}

/// What a vector of short columns is multiplied by, and where each lane's partner is.
template <class C>
struct ShortColumnFactors {
  using V = Simd<C>;

  Vector<C> cos;
  Vector<C> signed_sin;
  std::int32_t partner[V::lanes];

  /// For the vector that starts at value `at`, counted from the pair whose angles are given.
  POSENC_DETAIL_INLINE void set(std::int32_t at, std::int32_t tokens, Angle<const C*> angles,
                                C sign) {
    // A multiplication stands for the division, so that compilers vectorise the loop. It is exact
    // for numbers this small.
    const std::int32_t inverse = 65536 / (2 * tokens) + 1;
    const std::int32_t first = (at * inverse >> 16) * tokens;
    std::int32_t angle[V::lanes];
    C signs[V::lanes];
    for (std::int32_t lane = 0; lane < V::lanes; ++lane) {
      const std::int32_t column = ((at + lane) * inverse >> 16) * tokens;
      const bool is_y = at + lane - 2 * column >= tokens;
      angle[lane] = at + lane - column - (is_y ? tokens : 0) - first;
      signs[lane] = is_y ? sign : -sign;
      partner[lane] = lane + (is_y ? -tokens : tokens);
    }
    const Angles<C> low = load_angles(angles.cos, angles.sin, first);
    const Angles<C> high = load_angles(angles.cos, angles.sin, first + V::lanes);
    cos = V::pick(low.cos, low.cos, high.cos, angle);
    signed_sin = V::times_sign(V::pick(low.sin, low.sin, high.sin, angle), V::load(signs));
  }

  /// Takes two heads at once, which share the loads of the factors.
  POSENC_DETAIL_INLINE Two<C> operator()(const Two<C>& before, const Two<C>& own,
                                         const Two<C>& after) const {
    const Vector<C> first = V::pick(before.first, own.first, after.first, partner);
    const Vector<C> second = V::pick(before.second, own.second, after.second, partner);
    return {V::mul_add(own.first, cos, V::mul(first, signed_sin)),
            V::mul_add(own.second, cos, V::mul(second, signed_sin))};
  }
};

/// Interleaved pairs in columns that are shorter than a vector, and have no gaps between them. A
/// head is then one stretch, in which each value's partner is a column later or earlier:
///
///     3 tokens    x0 x1 x2 y0 y1 y2 x0 x1 | x2 y0 y1 y2 x0 x1 x2 y0 | ...
///
/// So the angles are laid out likewise, and a vector picks its partners from itself and its two
/// neighbours. The number of pairs is a multiple of the lanes, and the angles have no gaps either.
template <class S, class D, class C = Compute<S>>
void rotate_short_columns(const PairBlock& block, const AngleColumns<C>& angles) {
  using V = Simd<C>;
  const auto tokens = static_cast<std::int32_t>(block.tokens);
  const Index together = tuning::short_column_values / (2 * tokens * V::lanes) * V::lanes;
  const C sign = block.backward ? -1 : 1;
  ShortColumnFactors<C> factors[tuning::short_column_values / V::lanes];
  for (Index first = 0; first < block.pairs; first += together) {
    const Index length = 2 * block.tokens * (std::min)(together, block.pairs - first);
    const Angle<const C*> columns{angles.cos + first * tokens, angles.sin + first * tokens};
    for (std::int32_t at = 0; at < length; at += std::int32_t{V::lanes})
      factors[at / V::lanes].set(at, tokens, columns, sign);
    for (Index head = 0; head < block.heads; head += 2) {
      const Index next = head + 1 < block.heads ? 1 : 0;  // a lone head stands for both
      const auto from = PairPointer<const S>::to(block.source.as<const S>().at(0, head, first),
                                                 next * block.source.head_stride);
      const auto to = PairPointer<D>::to(block.destination.as<D>().at(0, head, first),
                                         next * block.destination.head_stride);
      const ShortColumnFactors<C>* by = factors;
      Two<C> even = SplitPairs<C>::load(from);
      Two<C> odd = even;
      for (Index at = 0; at < length; at += 2 * V::lanes, by += 2) {
        const Two<C> before = odd;
        odd = SplitPairs<C>::load(from + at + V::lanes);
        SplitPairs<C>::store(to + at, by[0](before, even, odd));
        const Two<C> after =
            SplitPairs<C>::load(from + (std::min)(at + 2 * V::lanes, length - V::lanes));
        SplitPairs<C>::store(to + at + V::lanes, by[1](even, odd, after));
        even = after;
      }
    }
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

template <class S, class D, class C = Compute<S>>
ColumnKernel<C> column_kernel_of(Target /*target*/, Index tokens, Index packed_pairs) {
  if constexpr (requires { &Simd<C>::pick; }) {
    if (packed_pairs > 0 && packed_pairs % Simd<C>::lanes == 0 && tokens < Simd<C>::lanes)
      return rotate_short_columns<S, D>;
  }
  if (tokens < Simd<C>::lanes)
    return column_kernel_of<S, D>(Target::Narrower{}, tokens, packed_pairs);
  if constexpr (HasEvenOdd<S, D>) {
    if (tokens >= EvenOddSplitPairs<C>::pairs) return rotate_columns<EvenOddSplitPairs<C>, S, D>;
  }
  return rotate_columns<SplitPairs<C>, S, D>;
}
