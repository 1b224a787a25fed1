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
  } else if constexpr (W == Write::Multiply) {
    return Simd<C>::mul(Simd<C>::load(to), values);
  } else {
    return values;
  }
}

// Sines and cosines: angles/scheme.hpp, a vector at a time.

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
    return {angles.cos, angles.sin, negated(angles.sin)};
  }

  /// As `rotate_pair`.
  POSENC_DETAIL_INLINE Two<C> operator()(Vector<C> x, Vector<C> y) const {
    return {V::mul_add(x, cos, V::mul(y, minus_sin)), V::mul_add(y, cos, V::mul(x, sin))};
  }

  POSENC_DETAIL_INLINE static Vector<C> negated(Vector<C> v) {
    return V::times_sign(v, V::splat(-1));
  }
};

/// As `add_angles`.
template <class C>
POSENC_DETAIL_INLINE Angles<C> sum_of(const Angles<C>& a, const Angles<C>& b) {
  const Two<C> sum = Rotator<C>::by(b)(a.cos, a.sin);
  return {sum.first, sum.second};
}

template <class C>
POSENC_DETAIL_INLINE Angles<C> load_angles(const C* cos, const C* sin, Index at) {
  return {Simd<C>::load(cos + at), Simd<C>::load(sin + at)};
}

/// One token's angles, from pair `pair` on.
template <class C>
POSENC_DETAIL_INLINE Angles<C> load_angles(const AngleRows<C>& rows, Index token, Index pair) {
  const Angles<C> row = load_angles(rows.cos, rows.sin, token * rows.stride + pair);
  if (rows.anchor == nullptr) return row;
  return sum_of(row, load_angles(rows.anchor->cos(), rows.anchor->sin(), pair));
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
    const Angles<C> unit = sum_of(load_angles(quarter_cos, quarter_sin, 0), small);
    V::store(anchors.cos() + i, V::mul(unit.cos, V::splat(magnitude)));
    V::store(anchors.sin() + i, V::mul(unit.sin, V::splat(magnitude)));
  }
}

/// The top halves of a vector of products.
template <class C>
POSENC_DETAIL_INLINE void multiply_high(const Phase<C>* a, Phase<C> b, Phase<C>* to) {
  if constexpr (requires { &Simd<C>::multiply_high; }) {
    Simd<C>::multiply_high(a, b, to);
  } else {
    for (Index i = 0; i < Simd<C>::lanes; ++i) to[i] = top_of<C>(std::uint64_t{a[i]} * b);
  }
}

POSENC_DETAIL_NOINLINE inline bool write_rough_phases(Target /*target*/, RoughRates rates,
                                                      std::uint32_t position, Index count,
                                                      std::uint32_t* __restrict phases) {
  constexpr Index block = Simd<float>::lanes;  // fixed, so that compilers vectorise the loop
  std::uint32_t largest_low_halves[block]{};
  for (Index next = 0; next < count; next += block) {
    const Index i = (std::min)(next, count - block);
    std::uint32_t carried[block];
    multiply_high<float>(rates.low + i, position, carried);
    for (Index lane = 0; lane < block; ++lane) {
      const std::uint32_t low = rates.low[i + lane] * position;
      phases[i + lane] = rates.high[i + lane] * position + carried[lane];
      largest_low_halves[lane] = low > largest_low_halves[lane] ? low : largest_low_halves[lane];
    }
  }
  std::uint32_t most = 0;
  for (const std::uint32_t half : largest_low_halves) most = half > most ? half : most;
  return most <= ~position;
}

/// One pair's angles at consecutive positions: its 32 steps added to each anchor in turn.
template <class C>
POSENC_DETAIL_NOINLINE void write_angle_column(Target /*target*/, Angle<const C*> steps,
                                               const AnchorAngles<C>& anchors, Index anchor_count,
                                               Angle<C*> column) {
  using V = Simd<C>;
  for (Index anchor = 0; anchor < anchor_count; ++anchor) {
    const Angles<C> by{V::splat(anchors.cos()[anchor]), V::splat(anchors.sin()[anchor])};
    for (Index step = 0; step < anchor_spacing; step += V::lanes) {
      const Angles<C> sum = sum_of(load_angles(steps.cos, steps.sin, step), by);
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
  for (Index token = 0; token < angles.count; ++token) {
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

// One row of an attention bias. What is left after the last whole vector goes to the narrower
// target.

/// `|keys[i] - query|` for as many keys as a vector of C has lanes.
template <class C>
POSENC_DETAIL_INLINE Two<double> distances_of(const std::int32_t* keys, double query) {
  using Wide = Simd<double>;
  const Vector<double> minus_query = Wide::splat(-query);
  return {Wide::abs(Wide::add(Wide::load(keys), minus_query)),
          Wide::abs(Wide::add(Wide::load(keys + Simd<C>::lanes - Wide::lanes), minus_query))};
}

/// `slope * distances`, in double as the definition has it, and then rounded to C.
template <class C>
POSENC_DETAIL_INLINE Vector<C> linear_bias(const Two<double>& distances, Vector<double> slope) {
  using Wide = Simd<double>;
  const Vector<double> low = Wide::mul(slope, distances.first);
  if constexpr (std::is_same_v<C, double>) {
    return low;
  } else {
    return Simd<C>::from_doubles(low, Wide::mul(slope, distances.second));
  }
}

template <Write W, class D, class C = Compute<D>>
POSENC_DETAIL_NOINLINE void write_linear_bias(Target /*target*/, LinearBiasRow row, D* to,
                                              Index count) {
  using V = Simd<C>;
  using Wide = Simd<double>;
  const Vector<double> slope = Wide::splat(row.slope);
  Index i = 0;
  if (row.list != nullptr) {
    for (; i + V::lanes <= count; i += V::lanes) {
      const Two<double> distances = distances_of<C>(row.list + i, row.query);
      V::store(to + i, value_to_store<W>(to + i, linear_bias<C>(distances, slope)));
    }
    row.list += i;
  } else {
    std::int32_t keys[V::lanes];
    for (Index lane = 0; lane < V::lanes; ++lane) keys[lane] = static_cast<std::int32_t>(lane);
    while (i + V::lanes <= count) {
      // Distances fall up to the query and rise after it. The vector that holds it goes alone.
      const double behind = row.query - static_cast<double>(i);
      const Index end = behind <= 0 || row.query >= static_cast<double>(count)
                            ? count
                            : i + (std::max)(static_cast<Index>(behind), V::lanes);
      const Vector<double> advance = Wide::splat(behind > 0 ? -V::lanes : V::lanes);
      Two<double> distances = distances_of<C>(keys, behind);
      for (; i + V::lanes <= end; i += V::lanes) {
        V::store(to + i, value_to_store<W>(to + i, linear_bias<C>(distances, slope)));
        // A multiply-add, since the conversions keep the adders of some CPUs busy.
        distances.first = Wide::add(distances.first, advance);
        distances.second = Wide::mul_add(advance, Wide::splat(0.5), distances.first);
      }
    }
    row.query -= static_cast<double>(i);
  }
  if (i < count) write_linear_bias<W>(Target::Narrower{}, row, to + i, count - i);
}

template <Write W, class D, class C = Compute<D>>
POSENC_DETAIL_NOINLINE void write_constant(Target /*target*/, C value, D* to, Index count) {
  using V = Simd<C>;
  const Vector<C> values = V::splat(value);
  Index i = 0;
  for (; i + V::lanes <= count; i += V::lanes) V::store(to + i, value_to_store<W>(to + i, values));
  if (i < count) write_constant<W>(Target::Narrower{}, value, to + i, count - i);
}

/// Writes `table[at[i]]` to `to[i]`. Unlike the others here, it ends in an overlapping vector.
template <Write W, class D, class C = Compute<D>>
POSENC_DETAIL_NOINLINE void write_gathered(Target /*target*/, const C* table,
                                           const std::int32_t* at, D* to, Index count) {
  using V = Simd<C>;
  const Index last = count - V::lanes;
  const Vector<C> tail = value_to_store<W>(to + last, V::gather(table, at + last));
  for (Index i = 0; i < last; i += V::lanes)
    V::store(to + i, value_to_store<W>(to + i, V::gather(table, at + i)));
  V::store(to + last, tail);
}

/// Most keys are further than `reach` from the query, and so get one of the table's two end
/// entries. In a list that is roughly in order, a whole block of keys then has one value. Only the
/// other blocks pay for a look-up in each lane.
template <class D, class C = Compute<D>>
POSENC_DETAIL_NOINLINE void add_looked_up_bias(Target /*target*/, LookedUpBiasRow<C> row, D* to,
                                               Index count) {
  using V = Simd<C>;
  constexpr Index block = 4 * V::lanes;
  Index i = 0;
  for (; i + block <= count; i += block) {
    // The fixed length lets compilers vectorise this at -O2.
    std::int32_t entries[block];
    std::int32_t differences = 0;
    const std::int32_t first = row.entry(i);
    for (Index lane = 0; lane < block; ++lane) {
      entries[lane] = row.entry(i + lane);
      differences |= entries[lane] ^ first;
    }
    for (Index lane = 0; lane < block; lane += V::lanes) {
      const Vector<C> values =
          differences == 0 ? V::splat(row.table[first]) : V::gather(row.table, entries + lane);
      V::store(to + i + lane, value_to_store<Write::Add>(to + i + lane, values));
    }
  }
  row.list += i;
  if (i < count) add_looked_up_bias(Target::Narrower{}, row, to + i, count - i);
}

template <class Id>
POSENC_DETAIL_NOINLINE Index count_run(Target /*target*/, const Id* ids, Id first, Index count) {
  constexpr Index lanes = sizeof(Vector<float>) / sizeof(Id);  // so that compilers vectorise
  constexpr Index block = 16 * lanes;
  Id expected[lanes];
  for (Index lane = 0; lane < lanes; ++lane) expected[lane] = first + static_cast<Id>(lane);
  Index i = 0;
  for (; i + block <= count; i += block) {
    Id differences[lanes]{};
    POSENC_DETAIL_UNROLL_BY_4
    for (Index at = 0; at < block; at += lanes) {
      for (Index lane = 0; lane < lanes; ++lane) {
        differences[lane] |= load_id(ids + i + at + lane) ^ expected[lane];
        expected[lane] += lanes;
      }
    }
    Id any = 0;
    for (const Id bits : differences) any |= bits;
    if (any != 0) break;
  }
  return i + count_run(Target::Narrower{}, ids + i, static_cast<Id>(first + static_cast<Id>(i)),
                       count - i);
}

/// `ids[i] - base` as 32-bit integers. Returns whether all of them are within `max_key_offset`.
template <class Id>
POSENC_DETAIL_NOINLINE bool write_key_offsets(Target /*target*/, const Id* __restrict ids, Id base,
                                              std::int32_t* __restrict offsets, Index count) {
  constexpr Index block = Simd<float>::lanes;  // fixed, so that compilers vectorise the loop
  Id excess[block]{};
  Index i = 0;
  for (; i + block <= count; i += block) {
    for (Index lane = 0; lane < block; ++lane) {
      excess[lane] |= key_offset(ids + i + lane, base, offsets[i + lane]);
    }
  }
  Id any = 0;
  for (const Id bits : excess) any |= bits;
  return any == 0 && (i == count ||
                      write_key_offsets(Target::Narrower{}, ids + i, base, offsets + i, count - i));
}

// Adding, converting and transposing.

/// to = from, or to += from, for two row-major views of one shape.
template <Write W, class S, class D, class C = Compute<S>>
POSENC_DETAIL_NOINLINE void transfer_rows(Target /*target*/, View<const S> from, View<D> to) {
  using V = Simd<C>;
  const Index last = to.cols - V::lanes;
  for (Index row = 0; row < to.rows; ++row) {
    const S* source = from.data + row * from.row_stride;
    D* destination = to.data + row * to.row_stride;
    const Vector<C> tail = value_to_store<W>(destination + last, V::load(source + last));
    for (Index i = 0; i < last; i += V::lanes) {
      V::store(destination + i, value_to_store<W>(destination + i, V::load(source + i)));
    }
    V::store(destination + last, tail);
  }
}

/// One square of lanes x lanes. Write an element's row and column in binary, one after the other.
/// Zipping each row of the top half with its row in the bottom half rotates those bits left by one,
/// so after log2(lanes) rounds the row and the column have changed places.
template <class C>
POSENC_DETAIL_INLINE void transpose_square(const C* from, Index from_stride, C* to,
                                           Index to_stride) {
  using V = Simd<C>;
  if constexpr (requires { V::transpose(from, from_stride, to, to_stride); }) {
    V::transpose(from, from_stride, to, to_stride);
  } else {
    constexpr Index half = V::lanes / 2;
    constexpr Index rounds = std::countr_zero(std::size_t{V::lanes});
    Vector<C> rows[V::lanes];
    POSENC_DETAIL_UNROLL
    for (Index row = 0; row < V::lanes; ++row) rows[row] = V::load(from + row * from_stride);
    POSENC_DETAIL_UNROLL
    for (Index round = 0; round < rounds; ++round) {
      Vector<C> zipped[V::lanes];
      POSENC_DETAIL_UNROLL
      for (Index row = 0; row < half; ++row) {
        zipped[2 * row] = V::zip_low(rows[row], rows[half + row]);
        zipped[2 * row + 1] = V::zip_high(rows[row], rows[half + row]);
      }
      POSENC_DETAIL_UNROLL
      for (Index row = 0; row < V::lanes; ++row) rows[row] = zipped[row];
    }
    POSENC_DETAIL_UNROLL
    for (Index row = 0; row < V::lanes; ++row) V::store(to + row * to_stride, rows[row]);
  }
}

/// to = transpose of from, for two row-major views with both sides at least a vector long.
template <class C>
POSENC_DETAIL_NOINLINE void transpose(Target /*target*/, View<const C> from, View<C> to) {
  constexpr Index lanes = Simd<C>::lanes;
  // Distant rows evict each other from the cache, so that side's rows are finished first.
  const bool along_from = from.row_stride >= to.row_stride;
  const Index outer = (along_from ? from.rows : from.cols) - lanes;
  const Index inner = (along_from ? from.cols : from.rows) - lanes;
  const Index from_step = along_from ? 1 : from.row_stride;
  const Index to_step = along_from ? to.row_stride : 1;
  for (Index i = 0; i < outer + lanes; i += lanes) {
    const C* source = from.data + (std::min)(i, outer) * (along_from ? from.row_stride : 1);
    C* destination = to.data + (std::min)(i, outer) * (along_from ? 1 : to.row_stride);
    prefetch_later_rows<C>(along_from ? source : destination, lanes, inner + lanes,
                           (std::max)(from.row_stride, to.row_stride));
    for (Index j = 0; j < inner + lanes; j += lanes) {
      transpose_square(source + (std::min)(j, inner) * from_step, from.row_stride,
                       destination + (std::min)(j, inner) * to_step, to.row_stride);
    }
  }
}

#include "posenc/detail/simd/vector_rotation.inl"
// The columns use the layouts of the rows.
#include "posenc/detail/simd/vector_columns.inl"
