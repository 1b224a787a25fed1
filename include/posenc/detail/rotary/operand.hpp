// The data of a rotation, and the checks that it passes before anything is written.
#pragma once

#include "posenc/detail/base/tensor_view.hpp"
#include "posenc/detail/base/view_checks.hpp"
#include "posenc/detail/positions/reader.hpp"
#include "posenc/detail/rotary/head_shape.hpp"
#include "posenc/detail/simd/operands.hpp"
#include "posenc/detail/tuning.hpp"

namespace posenc::detail {

/// Queries or keys, and where they go. The two have one shape, and are the same view or apart.
template <class S, class D>
struct Operand {
  TensorView<const S> source;
  TensorView<D> destination;
  Index offset;  // the first channel of a head that the encoder covers
  bool in_place;

  [[nodiscard]] Index rows() const { return source.rows(); }
  [[nodiscard]] Index cols() const { return source.cols(); }

  [[nodiscard]] bool contiguous_channels() const {
    return source.channel_stride == 1 && destination.channel_stride == 1;
  }

  /// Whether vectors should run down the tokens, and not along the channels.
  [[nodiscard]] bool by_columns() const {
    return source.column_major() && destination.column_major() &&
           source.tokens >= tuning::min_column_tokens;
  }

  /// The first of these rows, and as many more as lie evenly spaced on both sides.
  [[nodiscard]] Range evenly_spaced(Range rows) const {
    return {rows.first, (std::min)(rows.count, source.rows_left_in_sequence(rows.first))};
  }

  /// Some evenly spaced rows and some pairs of every head, as a kernel takes them.
  [[nodiscard]] PairBlock<S, D> block(const HeadShape& shape, Range rows, Range pairs,
                                      bool backward) const {
    const Index channel = offset + pairs.first * shape.spacing();
    return {pairs_in(source, shape, rows.first, channel),
            pairs_in(destination, shape, rows.first, channel),
            rows.count,
            source.heads,
            pairs.count,
            backward};
  }

 private:
  template <class T>
  static PairView<T> pairs_in(const TensorView<T>& view, const HeadShape& shape, Index row,
                              Index channel) {
    return {view.at(row, 0, channel), view.token_stride, view.head_stride,
            shape.spacing() * view.channel_stride, shape.partner() * view.channel_stride};
  }
};

template <class T>
POSENC_DETAIL_INLINE HeadLayout heads_in(const char* call, const HeadShape& shape, Heads heads,
                                         const View<T>& x) {
  return checked_layout(call, heads, shape.head_dim, x.cols, "columns", width_hint(x));
}

template <class D>
POSENC_DETAIL_INLINE Operand<D, D> in_place(const char* call, const HeadShape& shape, Heads heads,
                                            const View<D>& x) {
  const HeadLayout layout = heads_in(call, shape, heads, x);
  return {TensorView<const D>::of(x.read_only(), layout.count, layout.stride),
          TensorView<D>::of(x, layout.count, layout.stride), layout.offset, true};
}

template <class S, class D>
Operand<S, D> from_into(const char* call, const HeadShape& shape, Heads heads,
                        const View<const S>& source, const View<D>& destination) {
  const HeadLayout layout = heads_in(call, shape, heads, source);
  check_shape(call, "the destination", destination, source.rows, source.cols);
  const bool same = same_view(source, destination);
  if (!same) {
    check_strides(call, source);
    check_apart(call, "source and destination must be the same view or apart", source, destination);
  }
  return {TensorView<const S>::of(source, layout.count, layout.stride),
          TensorView<D>::of(destination, layout.count, layout.stride), layout.offset, same};
}

/// Checks the positions of an operand's rows.
template <class S, class D>
POSENC_DETAIL_INLINE PositionReader positions_for(const char* call, const Positions& positions,
                                                  const Operand<S, D>& x, AxisCount axes) {
  const PositionReader reader(call, positions, x.rows(), axes);
  reader.require_apart_from(call, x.destination);
  return reader;
}

template <class Q, class K>
void check_queries_and_keys(const char* call, const Operand<Q, Q>& q, const Operand<K, K>& k) {
  const Index q_rows = q.rows();
  const Index k_rows = k.rows();
  if (q_rows != k_rows) {
    fail(call, {"q and k must have the same rows, got ", q_rows, " and ", k_rows});
  }
  if (Footprint(q.destination).overlaps(k.destination)) {
    fail(call, {"q and k must be apart, but they overlap"});
  }
}

}  // namespace posenc::detail
