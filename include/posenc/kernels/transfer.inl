// Adding, converting and transposing. Compiled once for each instruction set, over its `Simd`.

/// to = from, or to += from, for two row-major views of one shape.
template <Write W, class S, class D>
POSENC_DETAIL_NOINLINE void transfer(Tag /*isa*/, View<const S> from, View<D> to) {
  using V = Simd<Compute<S>>;
  // Copying within a format keeps every bit; a trip through float would quieten a NaN.
  constexpr bool verbatim = W == Write::Assign && std::is_same_v<S, D>;
  for (Index row = 0; row < to.rows; ++row) {
    const S* source = from.data + row * from.row_stride;
    D* destination = to.data + row * to.row_stride;
    if constexpr (verbatim) {
      std::memcpy(destination, source, static_cast<std::size_t>(to.cols) * sizeof(D));
      continue;
    }
    Index i = 0;
    for (; i + V::width <= to.cols; i += V::width) {
      const auto value = V::load(source + i);
      V::store(destination + i, W == Write::Add ? V::add(V::load(destination + i), value) : value);
    }
    // One addition and one rounding come out the same in a scalar.
    for (; i < to.cols; ++i) {
      const auto value = load_one(source + i);
      store_one(destination + i, W == Write::Add ? load_one(destination + i) + value : value);
    }
  }
}

/// to = transpose of from, for two row-major views whose sides are multiples of widest_vector.
template <class C>
POSENC_DETAIL_NOINLINE void transpose(Tag /*isa*/, View<const C> from, View<C> to) {
  using V = Simd<C>;
  for (Index row = 0; row < from.rows; row += V::width) {
    for (Index col = 0; col < from.cols; col += V::width) {
      V::transpose(from.data + row * from.row_stride + col, from.row_stride,
                   to.data + col * to.row_stride + row, to.row_stride);
    }
  }
}
