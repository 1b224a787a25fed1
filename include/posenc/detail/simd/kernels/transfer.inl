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
  using V = Simd<C>;
  for (Index next_row = 0; next_row < from.rows; next_row += V::lanes) {
    const Index row = (std::min)(next_row, from.rows - V::lanes);
    for (Index next_col = 0; next_col < from.cols; next_col += V::lanes) {
      const Index col = (std::min)(next_col, from.cols - V::lanes);
      transpose_square(from.data + row * from.row_stride + col, from.row_stride,
                       to.data + col * to.row_stride + row, to.row_stride);
    }
  }
}
