// One row of an attention bias. What is left after the last whole vector goes to the narrower
// target.

/// `slope * |distances|`, in double as the definition has it, and then rounded to C.
template <class C>
POSENC_DETAIL_INLINE Vector<C> linear_bias(const Two<double>& distances, Vector<double> slope) {
  using Wide = Simd<double>;
  const Vector<double> low = Wide::mul(slope, Wide::abs(distances.first));
  if constexpr (std::is_same_v<C, double>) {
    return low;
  } else {
    return Simd<C>::from_doubles(low, Wide::mul(slope, Wide::abs(distances.second)));
  }
}

template <Write W, class D, class C = Compute<D>>
POSENC_DETAIL_NOINLINE void write_linear_bias(Target /*target*/, LinearBiasRow row, D* to,
                                              Index count) {
  using V = Simd<C>;
  using Wide = Simd<double>;
  constexpr Index upper = V::lanes - Wide::lanes;  // where a float vector's second half starts
  const Vector<double> slope = Wide::splat(row.slope);
  const Vector<double> minus_query = Wide::splat(-row.query);
  Index i = 0;
  if (row.list != nullptr) {
    for (; i + V::lanes <= count; i += V::lanes) {
      const Two<double> distances{Wide::add(Wide::load(row.list + i), minus_query),
                                  Wide::add(Wide::load(row.list + i + upper), minus_query)};
      V::store(to + i, value_to_store<W>(to + i, linear_bias<C>(distances, slope)));
    }
    row.list += i;
  } else {
    std::int32_t keys[V::lanes];
    for (Index lane = 0; lane < V::lanes; ++lane) keys[lane] = static_cast<std::int32_t>(lane);
    Two<double> distances{Wide::add(Wide::load(keys), minus_query),
                          Wide::add(Wide::load(keys + upper), minus_query)};
    const Vector<double> advance = Wide::splat(V::lanes);
    for (; i + V::lanes <= count; i += V::lanes) {
      V::store(to + i, value_to_store<W>(to + i, linear_bias<C>(distances, slope)));
      distances = {Wide::add(distances.first, advance), Wide::add(distances.second, advance)};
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
