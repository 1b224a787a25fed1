// Sines and cosines: math/scheme.hpp, a vector at a time.

template <class C>
struct Angles {
  Vector<C> cos;
  Vector<C> sin;
};

/// A vector of angles, ready to rotate pairs whose x are in one vector and whose y are in another.
template <class C>
struct Rotator {
  using V = Simd<C>;

  Vector<C> cos;
  Vector<C> sin;
  Vector<C> minus_sin;

  POSENC_DETAIL_INLINE static Rotator by(const Angles<C>& angles) {
    return {angles.cos, angles.sin, V::times_sign(angles.sin, V::splat(-1))};
  }

  /// As `rotate_pair`.
  POSENC_DETAIL_INLINE Two<C> operator()(Vector<C> x, Vector<C> y) const {
    return {V::mul_add(x, cos, V::mul(y, minus_sin)), V::mul_add(y, cos, V::mul(x, sin))};
  }

  /// As `add_angles`.
  POSENC_DETAIL_INLINE Angles<C> added_to(const Angles<C>& angles) const {
    const Two<C> sum = (*this)(angles.cos, angles.sin);
    return {sum.first, sum.second};
  }
};

template <class C>
POSENC_DETAIL_INLINE Angles<C> load_angles(const C* cos, const C* sin, Index at) {
  return {Simd<C>::load(cos + at), Simd<C>::load(sin + at)};
}

/// One token's angles, from pair `pair` on.
template <class C>
POSENC_DETAIL_INLINE Angles<C> load_angles(const AngleRows<C>& rows, Index token, Index pair) {
  const Angles<C> row = load_angles(rows.cos, rows.sin, token * rows.stride + pair);
  if (rows.anchor == nullptr) return row;
  return Rotator<C>::by(load_angles(rows.anchor->cos(), rows.anchor->sin(), pair)).added_to(row);
}

/// `anchor_angle` of each phase.
template <class C>
POSENC_DETAIL_NOINLINE void write_anchors(Target /*target*/, const Phase<C>* phases, Index count,
                                          C magnitude, AnchorAngles<C>& anchors) {
  using V = Simd<C>;
  for (Index next = 0; next < count; next += V::lanes) {
    const Index i = (std::min)(next, count - V::lanes);
    // The fixed length lets compilers vectorise this at -O2. The bits are the same if they do not.
    C quarter_cos[V::lanes];
    C quarter_sin[V::lanes];
    C rests[V::lanes];
    for (Index lane = 0; lane < V::lanes; ++lane) {
      const ReducedPhase<C> reduced = ReducedPhase<C>::of(phases[i + lane]);
      quarter_cos[lane] = reduced.quarter.cos;
      quarter_sin[lane] = reduced.quarter.sin;
      rests[lane] = reduced.rest;
    }
    const Vector<C> x = V::mul(V::load(rests), V::splat(ReducedPhase<C>::radians_per_unit));
    const Vector<C> square = V::mul(x, x);
    Vector<C> odd = V::splat(taylor<C>.sin[0]);
    Vector<C> even = V::splat(taylor<C>.cos[0]);
    for (int term = 1; term < Taylor<C>::terms; ++term) {
      odd = V::mul_add(odd, square, V::splat(taylor<C>.sin[term]));
      even = V::mul_add(even, square, V::splat(taylor<C>.cos[term]));
    }
    const Angles<C> small{V::mul_add(square, even, V::splat(1)),
                          V::mul_add(V::mul(square, x), odd, x)};
    const Angles<C> unit = Rotator<C>::by(small).added_to(load_angles(quarter_cos, quarter_sin, 0));
    V::store(anchors.cos() + i, V::mul(unit.cos, V::splat(magnitude)));
    V::store(anchors.sin() + i, V::mul(unit.sin, V::splat(magnitude)));
  }
}

/// One pair's angles at consecutive positions: its 32 steps added to each anchor in turn.
template <class C>
POSENC_DETAIL_NOINLINE void write_angle_column(Target /*target*/, Angle<const C*> steps,
                                               const AnchorAngles<C>& anchors, Index anchor_count,
                                               Angle<C*> column) {
  using V = Simd<C>;
  for (Index anchor = 0; anchor < anchor_count; ++anchor) {
    const auto rotator =
        Rotator<C>::by({V::splat(anchors.cos()[anchor]), V::splat(anchors.sin()[anchor])});
    for (Index step = 0; step < anchor_spacing; step += V::lanes) {
      const Angles<C> sum = rotator.added_to(load_angles(steps.cos, steps.sin, step));
      V::store(column.cos + anchor * anchor_spacing + step, sum.cos);
      V::store(column.sin + anchor * anchor_spacing + step, sum.sin);
    }
  }
}

/// What the two vectors at `to` and `to + second` should hold after a write of these angles.
template <Write W, Pairing P, class D, class C = Compute<D>>
POSENC_DETAIL_INLINE Two<C> angles_to_store(const D* to, Index second, const Angles<C>& angles) {
  using V = Simd<C>;
  if constexpr (P == Pairing::Halves) {
    return {value_to_store<W>(to, angles.sin), value_to_store<W>(to + second, angles.cos)};
  } else {
    return {value_to_store<W>(to, V::zip_low(angles.sin, angles.cos)),
            value_to_store<W>(to + second, V::zip_high(angles.sin, angles.cos))};
  }
}

/// Writes or adds each pair's sine to its first channel, and its cosine to its second.
template <Write W, Pairing P, class D, class C = Compute<D>>
POSENC_DETAIL_NOINLINE void write_angle_rows(Target /*target*/, const AngleRows<C>& given,
                                             Index pairs, const PairView<D>& destination) {
  using V = Simd<C>;
  constexpr Index spacing = P == Pairing::Halves ? 1 : 2;
  const AngleRows<C> angles = given;  // a copy, which the stores below cannot alias
  const Index second = P == Pairing::Halves ? destination.partner : V::lanes;
  const Index token_stride = destination.token_stride;
  const Index last = pairs - V::lanes;
  for (Index token = 0; token < angles.tokens; ++token) {
    D* row = destination.data + token * token_stride;
    const Two<C> tail =
        angles_to_store<W, P>(row + spacing * last, second, load_angles(angles, token, last));
    for (Index pair = 0; pair < last; pair += V::lanes) {
      D* to = row + spacing * pair;
      const Two<C> values = angles_to_store<W, P>(to, second, load_angles(angles, token, pair));
      V::store(to, values.first);
      V::store(to + second, values.second);
    }
    V::store(row + spacing * last, tail.first);
    V::store(row + spacing * last + second, tail.second);
  }
}
