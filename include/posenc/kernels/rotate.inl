// Rotation of pairs. Compiled once for each instruction set, over its `Simd`.
//
// Every output is own * cos + partner * ±sin, rounded alike whatever the pairing or the walk.

template <class C>
using Two = typename Simd<C>::Two;

/// The angles of one vector's width of pairs, laid out like the two vectors that hold the pairs:
/// x in one and y in the other (Halves), or side by side in both (Interleaved).
template <Pairing P, class C>
struct Turn {
  using V = Simd<C>;
  using Vector = typename V::Vector;

  Two<C> cos;
  Two<C> signed_sin;

  POSENC_DETAIL_INLINE static Two<C> signs(bool backward) {
    const C x = backward ? 1 : -1;
    if (P == Pairing::Halves) return {V::splat(x), V::splat(-x)};
    return {V::alternate(x, -x), V::alternate(x, -x)};
  }

  POSENC_DETAIL_INLINE static Turn of(const Two<C>& sines, const Two<C>& cosines,
                                      const Two<C>& sign) {
    return {cosines,
            {V::times_sign(sines.first, sign.first), V::times_sign(sines.second, sign.second)}};
  }

  POSENC_DETAIL_INLINE static Two<C> spread(const C* angles) {
    if constexpr (P == Pairing::Halves) {
      const Vector both = V::load(angles);
      return {both, both};
    } else {
      return {V::load_doubled(angles), V::load_doubled(angles + V::width / 2)};
    }
  }

  POSENC_DETAIL_INLINE static Turn load(const C* sines, const C* cosines, const Two<C>& sign) {
    return of(spread(sines), spread(cosines), sign);
  }

  POSENC_DETAIL_INLINE Two<C> operator()(Vector first, Vector second) const {
    const Vector first_partners = P == Pairing::Halves ? second : V::swap_neighbours(first);
    const Vector second_partners = P == Pairing::Halves ? first : V::swap_neighbours(second);
    return {V::mul_add(first, cos.first, V::mul(first_partners, signed_sin.first)),
            V::mul_add(second, cos.second, V::mul(second_partners, signed_sin.second))};
  }
};

/// What a store to `to` should hold.
template <Write W, class D, class C = Compute<D>>
POSENC_DETAIL_INLINE Two<C> outcome(Two<C> values, const D* to, Index second) {
  using V = Simd<C>;
  if constexpr (W == Write::Add) {
    return {V::add(V::load(to), values.first), V::add(V::load(to + second), values.second)};
  } else {
    return values;
  }
}

/// One head, front to back, at any width. The first vector is stored last, so the second may
/// overlap it even in place, and there is no scalar tail.
template <Pairing P, Write W, class S, class D, class C = Compute<S>>
POSENC_DETAIL_INLINE void rotate_one(const Run<S, D>& run, const Two<C>& signs) {
  using V = Simd<C>;
  const Index from_second = P == Pairing::Halves ? run.source_partner : V::width;
  const Index to_second = P == Pairing::Halves ? run.destination_partner : V::width;
  const Two<C> opening = outcome<W>(Turn<P, C>::load(run.sin, run.cos, signs)(
                                        V::load(run.source), V::load(run.source + from_second)),
                                    run.destination, to_second);
  for (Index i = ((run.pairs - 1) & (V::width - 1)) + 1; i < run.pairs; i += V::width) {
    const S* from = run.source + spacing_of(P) * i;
    D* to = run.destination + spacing_of(P) * i;
    const Two<C> turned = outcome<W>(Turn<P, C>::load(run.sin + i, run.cos + i, signs)(
                                         V::load(from), V::load(from + from_second)),
                                     to, to_second);
    V::store(to, turned.first);
    V::store(to + to_second, turned.second);
  }
  V::store(run.destination, opening.first);
  V::store(run.destination + to_second, opening.second);
}

/// Moves two vectors of adjacent elements: in order or, where the instruction set does that faster
/// for the format, as even ones and odd ones.
template <class S, class D, class C = Compute<S>>
struct Adjacent {
  using V = Simd<C>;

  static constexpr bool unzipped = requires(const S* from, D* to) {
    V::store_zipped(to, V::load_unzipped(from));
  };

  /// How pairs then lie in registers: unzipping interleaved ones makes halves of them.
  static constexpr Pairing held_as(Pairing pairing) { return unzipped ? Pairing::Halves : pairing; }

  POSENC_DETAIL_INLINE static Two<C> load(const S* from) {
    if constexpr (unzipped) {
      return V::load_unzipped(from);
    } else {
      return {V::load(from), V::load(from + V::width)};
    }
  }

  template <Write W>
  POSENC_DETAIL_INLINE static void store(D* to, const Two<C>& values) {
    if constexpr (unzipped) {
      static_assert(W == Write::Assign);
      V::store_zipped(to, values);
    } else {
      const Two<C> result = outcome<W>(values, to, V::width);
      V::store(to, result.first);
      V::store(to + V::width, result.second);
    }
  }
};

/// Several heads, two vectors of pairs at a time, with the angles held in registers across them.
template <Pairing P, Write W, class S, class D, class C = Compute<S>>
POSENC_DETAIL_INLINE void rotate_group(const Run<S, D>& run, const Loop& heads,
                                       const Two<C>& signs) {
  using V = Simd<C>;
  using Memory = Adjacent<S, D>;
  using Held = Turn<Memory::held_as(P), C>;
  for (Index i = 0; i < run.pairs; i += 2 * V::width) {
    Held low = Held::load(run.sin + i, run.cos + i, signs);
    Held high = Held::load(run.sin + i + V::width, run.cos + i + V::width, signs);
    if constexpr (P == Pairing::Halves && Memory::unzipped) {
      const Two<C> sin = V::unzip(V::load(run.sin + i), V::load(run.sin + i + V::width));
      const Two<C> cos = V::unzip(low.cos.first, high.cos.first);
      low = Held::of({sin.first, sin.first}, {cos.first, cos.first}, signs);
      high = Held::of({sin.second, sin.second}, {cos.second, cos.second}, signs);
    }
    const Index from_rest = P == Pairing::Halves ? run.source_partner : 2 * V::width;
    const Index to_rest = P == Pairing::Halves ? run.destination_partner : 2 * V::width;
    const S* from = run.source + spacing_of(P) * i;
    D* to = run.destination + spacing_of(P) * i;
    for (Index head = heads.count; head > 0;
         --head, from += heads.source, to += heads.destination) {
      const Two<C> a = Memory::load(from);
      const Two<C> b = Memory::load(from + from_rest);
      if constexpr (P == Pairing::Halves) {
        const Two<C> lows = low(a.first, b.first);
        const Two<C> highs = high(a.second, b.second);
        Memory::template store<W>(to, {lows.first, highs.first});
        Memory::template store<W>(to + to_rest, {lows.second, highs.second});
      } else {
        Memory::template store<W>(to, low(a.first, a.second));
        Memory::template store<W>(to + to_rest, high(b.first, b.second));
      }
    }
  }
}

/// With `Grouped`, the run is a multiple of two vectors.
template <Pairing P, bool Grouped, Write W, class S, class D>
POSENC_DETAIL_NOINLINE void rotate(Tag /*isa*/, const RotateJob<S, D>& job) {
  using C = Compute<S>;
  constexpr Pairing held = Grouped ? Adjacent<S, D>::held_as(P) : P;
  const Two<C> signs = Turn<held, C>::signs(job.backward);
  const Index group = Grouped ? job.group : 1;
  for (Index outer = 0; outer < job.outer.count; ++outer) {
    for (Index head = 0; head < job.heads.count; head += group) {
      // Copies, because the stores could alias the job for all the compiler knows.
      const Loop heads = job.heads.spaced(lesser(group, job.heads.count - head), 1);
      Run<S, D> run = job.run;
      run.move(job.outer, outer);
      run.move(job.heads, head);
      for (Index inner = job.inner.count; inner > 0; --inner, run.move(job.inner, 1)) {
        if constexpr (Grouped) {
          rotate_group<P, W>(run, heads, signs);
        } else {
          rotate_one<P, W>(run, signs);
        }
      }
    }
  }
}

/// Turns one short run of pairs by each of several angles, and lays the results end to end.
template <class C>
POSENC_DETAIL_NOINLINE void rotate_by_each(Tag /*isa*/, Run<C, C> run, Index angles,
                                           bool backward) {
  using V = Simd<C>;
  using Held = Turn<Pairing::Halves, C>;
  for (Index angle = 0; angle < angles; ++angle, run.destination += run.pairs) {
    const auto sin = V::splat(run.sin[angle]);
    const auto cos = V::splat(run.cos[angle]);
    const Held turn = Held::of({sin, sin}, {cos, cos}, Held::signs(backward));
    for (Index i = 0; i < run.pairs; i += V::width) {
      const Two<C> turned =
          turn(V::load(run.source + i), V::load(run.source + run.source_partner + i));
      V::store(run.destination + i, turned.first);
      V::store(run.destination + run.destination_partner + i, turned.second);
    }
  }
}
