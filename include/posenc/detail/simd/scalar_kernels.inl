// The kernels of vector_kernels.inl, one element at a time and at any strides, straight from
// angles/scheme.hpp. A one-lane target includes this inside its namespace, after its `Target`,
// which says whether it fuses and how it converts an element.

template <Write W, class D>
POSENC_DETAIL_INLINE void write_one(D* to, Compute<D> value) {
  if constexpr (W == Write::Add) value = pinned(Target::load(to) + pinned(value));
  if constexpr (W == Write::Multiply) value = product(Target::load(to), value);
  Target::store(to, value);
}

template <class C>
POSENC_DETAIL_INLINE Angle<C> load_angle(const AngleRows<C>& rows, Index token, Index pair) {
  const Angle<C> row{rows.cos[token * rows.stride + pair], rows.sin[token * rows.stride + pair]};
  if (rows.anchor == nullptr) return row;
  return add_angles<Target::fused>(row, {rows.anchor->cos()[pair], rows.anchor->sin()[pair]});
}

template <class C>
POSENC_DETAIL_NOINLINE void write_anchors(Target /*target*/, const Phase<C>* phases, Index count,
                                          C magnitude, AnchorAngles<C>& anchors) {
  for (Index i = 0; i < count; ++i) {
    const Angle<C> angle = anchor_angle<Target::fused>(phases[i], magnitude);
    anchors.cos()[i] = angle.cos;
    anchors.sin()[i] = angle.sin;
  }
}

inline bool write_rough_phases(Target /*target*/, RoughRates /*rates*/, std::uint32_t /*position*/,
                               Index /*count*/, std::uint32_t* /*phases*/) {
  return false;  // one at a time, the exact way is as quick
}

template <class C>
POSENC_DETAIL_NOINLINE void write_angle_column(Target /*target*/, Angle<const C*> steps,
                                               const AnchorAngles<C>& anchors, Index anchor_count,
                                               Angle<C*> column) {
  for (Index token = 0; token < anchor_count * anchor_spacing; ++token) {
    const Index anchor = token / anchor_spacing;
    const Index step = token % anchor_spacing;
    const Angle<C> sum = add_angles<Target::fused, C>(
        {steps.cos[step], steps.sin[step]}, {anchors.cos()[anchor], anchors.sin()[anchor]});
    column.cos[token] = sum.cos;
    column.sin[token] = sum.sin;
  }
}

template <Write W, Pairing /*P*/, class D, class C = Compute<D>>
POSENC_DETAIL_NOINLINE void write_angle_rows(Target /*target*/, const AngleRows<C>& angles,
                                             Index pairs, const PairView<D>& destination) {
  for (Index token = 0; token < angles.count; ++token) {
    for (Index pair = 0; pair < pairs; ++pair) {
      D* to = destination.data + token * destination.token_stride + pair * destination.pair_stride;
      const Angle<C> angle = load_angle(angles, token, pair);
      write_one<W>(to, angle.sin);
      write_one<W>(to + destination.partner, angle.cos);
    }
  }
}

template <class S, class D, class C = Compute<S>>
POSENC_DETAIL_INLINE void rotate_one(const PairBlock& block, Index token, Index head, Index pair,
                                     Angle<C> angle) {
  const S* from = block.source.as<const S>().at(token, head, pair);
  D* to = block.destination.as<D>().at(token, head, pair);
  const Pair<C> rotated = rotate_pair<Target::fused>(
      Pair<C>{Target::load(from), Target::load(from + block.source.partner)}, angle);
  Target::store(to, rotated.x);
  Target::store(to + block.destination.partner, rotated.y);
}

/// The block has at most `tuning::pairs_per_pass` pairs.
template <class S, class D, class C = Compute<S>>
void rotate_rows(const PairBlock& given, const AngleRows<C>& angles, Index first_token,
                 Range heads) {
  const PairBlock block = given;  // a copy, which the stores below cannot alias
  Scratch<Angle<C>, tuning::pairs_per_pass> row;
  for (Index token = 0; token < angles.count; ++token) {
    for (Index pair = 0; pair < block.pairs; ++pair) {
      row[pair] = load_angle(angles, token, pair);
      if (block.backward) row[pair].sin = -row[pair].sin;
    }
    for (Index head = heads.first; head < heads.end(); ++head) {
      for (Index pair = 0; pair < block.pairs; ++pair)
        rotate_one<S, D>(block, first_token + token, head, pair, row[pair]);
    }
  }
}

template <class S, class D, class C = Compute<S>>
void rotate_columns(const PairBlock& given, const AngleColumns<C>& angles) {
  const PairBlock block = given;
  for (Index head = 0; head < block.heads; ++head) {
    for (Index pair = 0; pair < block.pairs; ++pair) {
      for (Index token = 0; token < block.tokens; ++token) {
        const Index at = pair * angles.stride + token;
        const Angle<C> angle{angles.cos[at], block.backward ? -angles.sin[at] : angles.sin[at]};
        rotate_one<S, D>(block, token, head, pair, angle);
      }
    }
  }
}

/// One kernel serves both pairings, because a block's strides locate both channels of a pair.
template <class S, class D>
RowKernel<Compute<S>> row_kernel_of(Target /*target*/, Pairing /*pairing*/, Index /*pairs*/) {
  return rotate_rows<S, D>;
}

template <class S, class D>
ColumnKernel<Compute<S>> column_kernel_of(Target /*target*/, Index /*tokens*/,
                                          Index /*packed_pairs*/) {
  return rotate_columns<S, D>;
}

template <Write W, class S, class D>
POSENC_DETAIL_NOINLINE void transfer_rows(Target /*target*/, View<const S> from, View<D> to) {
  for (Index row = 0; row < to.rows; ++row) {
    for (Index col = 0; col < to.cols; ++col)
      write_one<W>(to.at(row, col), Target::load(from.at(row, col)));
  }
}

template <class C>
void transpose(Target /*target*/, View<const C> from, View<C> to) {
  copy_elements(from.transposed(), to);
}

template <Write W, class D>
POSENC_DETAIL_NOINLINE void write_linear_bias(Target /*target*/, LinearBiasRow row, D* to,
                                              Index count) {
  for (Index i = 0; i < count; ++i) {
    const auto key = static_cast<double>(row.list != nullptr ? row.list[i] : i);
    write_one<W>(to + i, static_cast<Compute<D>>(product(row.slope, std::abs(key - row.query))));
  }
}

template <Write W, class D>
POSENC_DETAIL_NOINLINE void write_constant(Target /*target*/, Compute<D> value, D* to,
                                           Index count) {
  for (Index i = 0; i < count; ++i) write_one<W>(to + i, value);
}

template <Write W, class D>
POSENC_DETAIL_NOINLINE void write_gathered(Target /*target*/, const Compute<D>* table,
                                           const std::int32_t* at, D* to, Index count) {
  for (Index i = 0; i < count; ++i) write_one<W>(to + i, table[at[i]]);
}

template <class D>
POSENC_DETAIL_NOINLINE void add_looked_up_bias(Target /*target*/, LookedUpBiasRow<Compute<D>> row,
                                               D* to, Index count) {
  for (Index i = 0; i < count; ++i) write_one<Write::Add>(to + i, row.table[row.entry(i)]);
}

template <class Id>
POSENC_DETAIL_NOINLINE bool write_key_offsets(Target /*target*/, const Id* ids, Id base,
                                              std::int32_t* offsets, Index count) {
  Id excess = 0;
  for (Index i = 0; i < count; ++i) excess |= key_offset(ids + i, base, offsets[i]);
  return excess == 0;
}

template <class Id>
Index count_run(Target /*target*/, const Id* ids, Id first, Index count) {
  Index i = 0;
  while (i < count && load_id(ids + i) == first++) ++i;
  return i;
}
