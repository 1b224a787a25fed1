// Rotation, in the order in which the data lies in memory.

/// Up to four vectors of one token's pairs, in every head. The angles are made once and stay in
/// registers. `count` pairs are `count / Layout::pairs` vectors, rounded up; the branches on it go
/// the same way for every head, and cost next to nothing.
template <class Layout, class S, class D, class C = Compute<S>>
POSENC_DETAIL_INLINE void rotate_heads(const PairBlock<S, D>& block, const AngleRows<C>& angles,
                                       Index token, Range pairs, Vector<C> sign) {
  constexpr Index width = Layout::pairs;
  constexpr Index step = Layout::spacing * width;
  const Index count = pairs.count;
  const auto last = Layout::arrange(angles, token, pairs.end() - width, sign);
  const auto first = count > width ? Layout::arrange(angles, token, pairs.first, sign) : last;
  const auto second =
      count > 2 * width ? Layout::arrange(angles, token, pairs.first + width, sign) : last;
  const auto third =
      count > 3 * width ? Layout::arrange(angles, token, pairs.first + 2 * width, sign) : last;

  const Index ending_at = Layout::spacing * (count - width);
  const Index from_partner = block.source.partner;
  const Index to_partner = block.destination.partner;
  const S* source = block.source.data + token * block.source.token_stride;
  D* destination = block.destination.data + token * block.destination.token_stride;
  for (Index head = 0; head < block.heads; ++head) {
    const S* from = source + head * block.source.head_stride + Layout::spacing * pairs.first;
    D* to = destination + head * block.destination.head_stride + Layout::spacing * pairs.first;
    const auto ending = Layout::rotate(from + ending_at, from_partner, last);
    if (count > width) {
      Layout::store(to, to_partner, Layout::rotate(from, from_partner, first));
      if (count > 2 * width) {
        Layout::store(to + step, to_partner, Layout::rotate(from + step, from_partner, second));
        if (count > 3 * width) {
          Layout::store(to + 2 * step, to_partner,
                        Layout::rotate(from + 2 * step, from_partner, third));
        }
      }
    }
    Layout::store(to + ending_at, to_partner, ending);
  }
}

template <class Layout, class S, class D, class C = Compute<S>>
POSENC_DETAIL_NOINLINE void rotate_rows_as(const PairBlock<S, D>& given_block,
                                           const AngleRows<C>& given_angles) {
  // Copies, which the stores below cannot alias.
  const PairBlock<S, D> block = given_block;
  const AngleRows<C> angles = given_angles;
  const Vector<C> sign = Simd<C>::splat(block.backward ? -1 : 1);
  constexpr Index most = 4 * Layout::pairs;
  for (Index token = 0; token < block.tokens; ++token) {
    for (Index pair = 0, count = 0; pair < block.pairs; pair += count) {
      // What is left over for the next round must be nothing, or a whole vector.
      const Index left = block.pairs - pair;
      count = left <= most ? left : (std::min)(most, left - Layout::pairs);
      rotate_heads<Layout>(block, angles, token, {pair, count}, sign);
    }
  }
}

template <class Layout, class S, class D, class C = Compute<S>>
POSENC_DETAIL_NOINLINE void rotate_columns_as(const PairBlock<S, D>& given_block,
                                              const AngleColumns<C>& given_angles) {
  const PairBlock<S, D> block = given_block;
  const AngleColumns<C> angles = given_angles;
  const Vector<C> sign = Simd<C>::splat(block.backward ? -1 : 1);
  const Index from_partner = block.source.partner;
  const Index to_partner = block.destination.partner;
  const Index last = block.tokens - Layout::pairs;
  for (Index head = 0; head < block.heads; ++head) {
    for (Index pair = 0; pair < block.pairs; ++pair) {
      const S* from =
          block.source.data + head * block.source.head_stride + pair * block.source.pair_stride;
      D* to = block.destination.data + head * block.destination.head_stride +
              pair * block.destination.pair_stride;
      const auto ending =
          Layout::rotate(from + last, from_partner, Layout::arrange(angles, pair, last, sign));
      for (Index token = 0; token < last; token += Layout::pairs) {
        const auto held = Layout::arrange(angles, pair, token, sign);
        Layout::store(to + token, to_partner, Layout::rotate(from + token, from_partner, held));
      }
      Layout::store(to + last, to_partner, ending);
    }
  }
}

/// For data whose channels are contiguous. Vectors run along the pairs of a head.
template <class S, class D, class C = Compute<S>>
void rotate_rows(Target /*target*/, Pairing pairing, const PairBlock<S, D>& block,
                 const AngleRows<C>& angles) {
  if constexpr (HasEvenOdd<S, D>) {
    if (pairing == Pairing::Interleaved)
      return rotate_rows_as<EvenOddAdjacentPairs<C>>(block, angles);
    if (block.pairs >= EvenOddSplitPairs<C>::pairs)
      return rotate_rows_as<EvenOddSplitPairs<C>>(block, angles);
  } else {
    if (pairing == Pairing::Interleaved) return rotate_rows_as<AdjacentPairs<C>>(block, angles);
  }
  rotate_rows_as<SplitPairs<C>>(block, angles);
}

/// For data whose tokens are contiguous. A pair is two columns, and vectors run down them.
template <class S, class D, class C = Compute<S>>
void rotate_columns(Target /*target*/, const PairBlock<S, D>& block,
                    const AngleColumns<C>& angles) {
  if constexpr (HasEvenOdd<S, D>) {
    if (block.tokens >= EvenOddSplitPairs<C>::pairs)
      return rotate_columns_as<EvenOddSplitPairs<C>>(block, angles);
  }
  rotate_columns_as<SplitPairs<C>>(block, angles);
}
