// RoPE's vector kernels for column-major data, which vector_kernels.inl includes.

/// Runs down the two columns of each pair of each head.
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
      // The last two vectors may overlap, so both are loaded before either is stored.
      const FreshFactors<Layout, C> factors{column, 0, 1};
      Index token = 0;
      for (; token + Layout::pairs < last; token += Layout::pairs)
        Layout::store(to + token, Layout::rotate(from + token, factors(0, token)));
      const auto tail = Layout::rotate(from + last, factors(0, last));
      if (last > 0) Layout::store(to + token, Layout::rotate(from + token, factors(0, token)));
      Layout::store(to + last, tail);
      if (--column.count == 0) break;
      from = from + source.pair_stride;
      to = to + destination.pair_stride;
      column.cos += column.stride;
      column.sin += column.stride;
    }
  }
}

/// What a vector of packed columns is multiplied by. `partner` is for `pick`: it is negative in the
/// lanes of a y, whose partners are behind them.
template <class C>
struct PackedFactors {
  Vector<C> cos;
  Vector<C> signed_sin;
  std::int32_t partner[Simd<C>::lanes];
};

/// Which angles the lanes of a vector of packed columns take. Two vectors hold them all, though the
/// end of an x column is far from the start of its y column.
template <class C>
struct PackedAngles {
  using V = Simd<C>;
  static constexpr std::int32_t lanes = V::lanes;

  std::int32_t first;
  std::int32_t second;
  std::int32_t angle[lanes];

  /// For the vector that starts at value `at`, counted from the start of a pair.
  POSENC_DETAIL_INLINE void locate(std::int32_t at, std::int32_t tokens,
                                   std::int32_t* __restrict partner) {
    // A multiplication stands for the division, so that compilers vectorise the loop. It is exact
    // for numbers this small.
    const std::int32_t inverse = (1 << 20) / (2 * tokens) + 1;
    first = (at * inverse >> 20) * tokens;
    second = (std::max)(at - first - (at - 2 * first >= tokens ? tokens : 0), first + lanes);
    for (std::int32_t lane = 0; lane < lanes; ++lane) {
      // Masks, because g++ would turn conditions into slow masked stores.
      const std::int32_t column = ((at + lane) * inverse >> 20) * tokens;
      const std::int32_t if_y = (2 * column + tokens - 1 - at - lane) >> 31;
      const std::int32_t index = at + lane - column - first - (if_y & tokens);
      const std::int32_t if_second = (lanes - 1 - index) >> 31;
      angle[lane] = index - (if_second & (second - first + lanes));
      partner[lane] = ((lane + tokens - (if_y & 2 * tokens)) & (lanes - 1)) | (if_y & -lanes);
    }
  }

  /// Sets the cosines and sines of `by`, from the angles that start with that pair's.
  POSENC_DETAIL_INLINE void fill(PackedFactors<C>& by, Angle<const C*> angles, C sign) const {
    const Angles<C> low = load_angles(angles.cos, angles.sin, first);
    const Angles<C> high = load_angles(angles.cos, angles.sin, second);
    by.cos = V::pick(low.cos, high.cos, angle);
    by.signed_sin = V::times_sign(V::pick(low.sin, high.sin, angle),
                                  V::pick(V::splat(-sign), V::splat(sign), by.partner));
  }
};

/// Rotates `length` values of a few heads at once, which share the loads of the factors. A column
/// is `Whole` vectors and `rest` values long. So a vector's partners are in the two vectors that
/// far ahead and the two that far behind, which are kept, since they have been overwritten.
template <Index Whole, Index Heads, class S, class D, class C = Compute<S>>
POSENC_DETAIL_INLINE void rotate_packed_heads(const S* const (&from)[Heads], D* const (&to)[Heads],
                                              Index length, Index rest,
                                              const PackedFactors<C>* by) {
  using V = Simd<C>;
  Vector<C> ahead[Heads];
  Vector<C> past[Heads][Whole + 2];  // the vector's own values, then those before it
  POSENC_DETAIL_UNROLL
  for (Index head = 0; head < Heads; ++head) {
    ahead[head] = V::load(from[head] + Whole * V::lanes);
    POSENC_DETAIL_UNROLL
    for (Index i = 0; i <= Whole; ++i) past[head][i] = ahead[head];  // never picked
  }
  for (Index at = 0; at < length; at += V::lanes, ++by) {
    const PackedFactors<C> factors = *by;
    const Index next = (std::min)(at + (Whole + 1) * V::lanes, length - V::lanes);
    Vector<C> rotated[Heads];
    POSENC_DETAIL_UNROLL
    for (Index head = 0; head < Heads; ++head) {
      Vector<C>* kept = past[head];
      POSENC_DETAIL_UNROLL
      for (Index i = Whole + 1; i > 0; --i) kept[i] = kept[i - 1];
      kept[0] = Whole == 0 ? ahead[head] : V::load(from[head] + at);
      const Vector<C> further = V::load(from[head] + next);
      const Vector<C> partners =
          V::pick(V::splice(further, rest, ahead[head]),
                  V::splice(kept[Whole], V::lanes - rest, kept[Whole + 1]), factors.partner);
      rotated[head] = V::mul_add(kept[0], factors.cos, V::mul(partners, factors.signed_sin));
      ahead[head] = further;
    }
    POSENC_DETAIL_UNROLL
    for (Index head = 0; head < Heads; ++head) V::store(to[head] + at, rotated[head]);
  }
}

/// Interleaved pairs in columns that have no gaps between them, and are not whole vectors. Taken a
/// column at a time, their stores would cross cache lines. But a head is one stretch, in which each
/// value's partner is a column later or earlier:
///
///     3 tokens    x0 x1 x2 y0 y1 y2 x0 x1 | x2 y0 y1 y2 x0 x1 x2 y0 | ...
///
/// So the angles, which have no gaps either, are laid out likewise. Twice the number of pairs is a
/// multiple of the lanes.
template <Index Whole, class S, class D, class C = Compute<S>>
void rotate_packed_columns(const PairBlock& block, const AngleColumns<C>& angles) {
  constexpr Index lanes = Simd<C>::lanes;
  constexpr Index heads = lanes / 4;  // as many as the registers hold
  static_assert((Whole + 1) * lanes * lanes <= tuning::packed_values);
  const auto tokens = static_cast<std::int32_t>(block.tokens);
  // The lanes' pattern repeats after so many pairs, which fill as many vectors as there are tokens.
  constexpr Index period = lanes / 2;
  const Index together = (std::min)(tuning::packed_values / (tokens * lanes) * period, block.pairs);
  const C sign = block.backward ? -1 : 1;
  PackedAngles<C> pattern[(Whole + 1) * lanes];
  PackedFactors<C> factors[tuning::packed_values / lanes];
  for (std::int32_t i = 0; i < tokens; ++i)
    pattern[i].locate(i * std::int32_t{lanes}, tokens, factors[i].partner);
  for (Index i = tokens; i < together / period * tokens; ++i)
    std::memcpy(factors[i].partner, factors[i - tokens].partner, sizeof factors[i].partner);

  for (Index first = 0; first < block.pairs; first += together) {
    const Index pairs = (std::min)(together, block.pairs - first);
    PackedFactors<C>* by = factors;
    for (Index pair = first; pair < first + pairs; pair += period) {
      for (Index i = 0; i < tokens; ++i)
        pattern[i].fill(*by++, {angles.cos + pair * tokens, angles.sin + pair * tokens}, sign);
    }
    for (Index head = 0; head < block.heads; head += heads) {
      const S* from[heads];
      D* to[heads];
      POSENC_DETAIL_UNROLL
      for (Index i = 0; i < heads; ++i) {
        const Index each = (std::min)(head + i, block.heads - 1);  // the last fills the group
        from[i] = block.source.as<const S>().at(0, each, first);
        to[i] = block.destination.as<D>().at(0, each, first);
      }
      rotate_packed_heads<Whole>(from, to, 2 * pairs * tokens, tokens % lanes, factors);
    }
  }
}

/// The packed kernel for columns of so many whole vectors, if there is one. Beyond the first, they
/// repay their shuffles only where a vector fills a cache line, and so nearly always crosses one.
template <class S, class D, class C = Compute<S>>
ColumnKernel<C> packed_kernel_for(Index whole) {
  if constexpr (sizeof(S) == sizeof(D) && Simd<C>::lanes * sizeof(D) == cache_line) {
    if (whole == 1) return rotate_packed_columns<1, S, D>;
    if (whole == 2) return rotate_packed_columns<2, S, D>;
    if (whole == 3) return rotate_packed_columns<3, S, D>;
  }
  if (whole == 0) return rotate_packed_columns<0, S, D>;
  return nullptr;
}

template <class S, class D, class C = Compute<S>>
ColumnKernel<C> column_kernel_of(Target /*target*/, Index tokens, Index packed_pairs) {
  constexpr Index lanes = Simd<C>::lanes;
  if constexpr (requires { &Simd<C>::pick; }) {
    if (packed_pairs > 0 && 2 * packed_pairs % lanes == 0 && tokens % lanes != 0) {
      if (const auto kernel = packed_kernel_for<S, D>(tokens / lanes)) return kernel;
    }
  }
  if (tokens < lanes) return column_kernel_of<S, D>(Target::Narrower{}, tokens, packed_pairs);
  if constexpr (HasEvenOdd<S, D>) {
    if (tokens >= EvenOddSplitPairs<C>::pairs) return rotate_columns<EvenOddSplitPairs<C>, S, D>;
  }
  return rotate_columns<SplitPairs<C>, S, D>;
}
