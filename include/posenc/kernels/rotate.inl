// Rotation of pairs. Compiled once for each instruction set, over its `Simd`.
//
// Every output is mul_add(own, cos, partner * ±sin), whatever the pairing or layout.

/// One vector's width of pairs, which fill two vectors.
template <class C>
struct PairVectors {
  typename Simd<C>::Vector first, second;
};

/// The angles of one vector's width of pairs, laid out to match them.
template <class C>
struct Turn {
  PairVectors<C> cos, signed_sin;
};

template <Pairing P, class C>
POSENC_DETAIL_INLINE Turn<C> load_turn(const C* sin, const C* cos, const PairVectors<C>& signs) {
  using V = Simd<C>;
  if constexpr (P == Pairing::Halves) {
    const auto c = V::load(cos);
    const auto s = V::load(sin);
    return {{c, c}, {V::mul(s, signs.first), V::mul(s, signs.second)}};
  } else {
    constexpr Index half = V::width / 2;
    return {{V::load_doubled(cos), V::load_doubled(cos + half)},
            {V::mul(V::load_doubled(sin), signs.first),
             V::mul(V::load_doubled(sin + half), signs.first)}};
  }
}

template <Pairing P, class C, class S>
POSENC_DETAIL_INLINE PairVectors<C> turned(const S* from, Index partner, const Turn<C>& turn) {
  using V = Simd<C>;
  const auto first = V::load(from);
  const auto second = V::load(from + partner);
  const auto first_partners = P == Pairing::Halves ? second : V::swap_neighbours(first);
  const auto second_partners = P == Pairing::Halves ? first : V::swap_neighbours(second);
  return {V::mul_add(first, turn.cos.first, V::mul(first_partners, turn.signed_sin.first)),
          V::mul_add(second, turn.cos.second, V::mul(second_partners, turn.signed_sin.second))};
}

/// Works on two vectors of pairs at a time, loading both before it stores either. The last two
/// may therefore overlap, even in place, and no width needs a scalar tail.
template <Pairing P, class S, class D>
POSENC_DETAIL_NOINLINE void rotate(Tag /*isa*/, const RotateJob<S, D>& shared_job) {
  using C = Compute<S>;
  using V = Simd<C>;
  constexpr Index width = V::width;
  constexpr Index spacing = P == Pairing::Halves ? 1 : 2;
  // A copy, because the stores below could alias the original for all the compiler knows.
  const RotateJob<S, D> job = shared_job;
  const Index source_partner = P == Pairing::Halves ? job.source.partner : width;
  const Index destination_partner = P == Pairing::Halves ? job.destination.partner : width;
  const PairVectors<C> signs{
      P == Pairing::Halves ? V::splat(-job.direction) : V::alternate(-job.direction, job.direction),
      V::splat(job.direction)};
  const Index last = job.pairs - width;
  const Index first_gap = divide_up(job.pairs, width) % 2 == 0 ? width : 0;

  for (Index row = 0; row < job.rows; ++row) {
    const C* sin = job.sin + row * job.angle_stride;
    const C* cos = job.cos + row * job.angle_stride;
    for (Index head = 0; head < job.heads; head += GROUP) {
      const Index heads = lesser<Index>(GROUP, job.heads - head);
      const S* source =
          job.source.data + row * job.source.row_stride + head * job.source.head_stride;
      D* destination = job.destination.data + row * job.destination.row_stride +
                       head * job.destination.head_stride;
      for (Index i = 0, gap = first_gap; i < job.pairs; i += gap + width, gap = width) {
        const Index j = lesser(i + gap, last);
        const Turn<C> turn_i = load_turn<P>(sin + i, cos + i, signs);
        const Turn<C> turn_j = load_turn<P>(sin + j, cos + j, signs);
        for (Index h = 0; h < heads; ++h) {
          const S* from = source + h * job.source.head_stride;
          D* to = destination + h * job.destination.head_stride;
          const PairVectors<C> at_i = turned<P>(from + spacing * i, source_partner, turn_i);
          const PairVectors<C> at_j = turned<P>(from + spacing * j, source_partner, turn_j);
          V::store(to + spacing * i, at_i.first);
          V::store(to + spacing * j, at_j.first);
          V::store(to + spacing * i + destination_partner, at_i.second);
          V::store(to + spacing * j + destination_partner, at_j.second);
        }
      }
    }
  }
}
