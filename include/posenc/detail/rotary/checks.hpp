// Makes operands of matrices and tensors, with every check that comes before the first write.
#pragma once

#include <type_traits>

#include "posenc/detail/base/view_checks.hpp"
#include "posenc/detail/positions/sequences.hpp"
#include "posenc/detail/rotary/operand.hpp"

namespace posenc::detail {

/// Cuts a matrix's columns into heads. Each is a whole stride wide, with the channels around the
/// encoder's own.
template <class T>
POSENC_DETAIL_INLINE BatchView<T> split_into_heads(const char* call, const HeadShape& shape,
                                                   Heads heads, const View<T>& x) {
  const HeadLayout layout =
      checked_layout(call, heads, shape.head_dim, x.cols, "columns", width_hint(x));
  return BatchView<T>::of(x, layout.count, layout.stride);
}

[[noreturn]] POSENC_DETAIL_COLD inline void refuse_dim(const char* call, Heads heads, Index stride,
                                                       Index dim) {
  if (heads.stride != 0)
    fail(call, {"the tensor's dim must be the head stride ", stride, ", got ", dim});
  fail(call, {"the tensor's dim must be head_dim ", stride, ", got ", dim,
              ". Heads, or a narrower view, can place the encoder within a wider head"});
}

/// A tensor says where its heads are, so one that is wider than the encoder is not cut into
/// several.
template <class T>
POSENC_DETAIL_INLINE BatchView<T> split_into_heads(const char* call, const HeadShape& shape,
                                                   Heads heads, const BatchView<T>& x) {
  const Index stride = checked_stride(call, heads, shape.head_dim);
  if (x.channels != stride) refuse_dim(call, heads, stride, x.channels);
  return x.folded();
}

/// The operand of a call that overwrites x, which is a View or a BatchView.
template <template <class> class Given, class D>
POSENC_DETAIL_INLINE Operand<D, D> in_place(const char* call, const HeadShape& shape, Heads heads,
                                            const Given<D>& x) {
  const BatchView<D> view = split_into_heads(call, shape, heads, x);
  const auto [batch, tokens] = sequences_in(x);
  return {view.read_only(), view.copy(), batch, tokens, heads.offset, true};
}

/// The operand of `apply_to`. Each side is a View or a BatchView. Between a matrix and a tensor,
/// the matrix's rows are the tensor's sequences one after another.
template <template <class> class From, class S, template <class> class To, class D>
Operand<S, D> out_of_place(const char* call, const HeadShape& shape, Heads heads,
                           const From<const S>& source, const To<D>& destination) {
  constexpr bool from_matrix = std::is_same_v<From<S>, View<S>>;
  constexpr bool to_matrix = std::is_same_v<To<D>, View<D>>;
  const BatchView<const S> from = split_into_heads(call, shape, heads, source);
  if constexpr (to_matrix)
    check_shape(call, "the destination", destination, from.rows(), from.cols());
  const BatchView<D> to = split_into_heads(call, shape, heads, destination);
  const Sequences sequences = from_matrix ? sequences_in(destination) : sequences_in(source);
  if (to.rows() != from.rows() || to.heads != from.heads ||
      (!to_matrix && sequences_in(destination) != sequences)) {
    fail(call, {"the destination must have the shape of the source, ", text_of(source), ", got ",
                text_of(destination)});
  }
  const bool same = same_view(from, to);
  if (!same) {
    check_strides(call, source);
    check_apart(call, "source and destination must be the same view or apart", source, destination);
  }
  return {from, to, sequences.batch, sequences.tokens, heads.offset, same};
}

/// The operand of `apply_to` into the slots of a paged cache.
template <template <class> class From, class S, template <class> class Cache, class D>
PagedOperand<S, D> out_of_place(const char* call, const HeadShape& shape, Heads heads,
                                const From<const S>& source,
                                const SlottedView<Cache<D>>& destination) {
  const BatchView<const S> from = split_into_heads(call, shape, heads, source);
  const BatchView<D> cache = split_into_heads(call, shape, heads, destination.cache);
  const Index source_heads = from.heads;
  const Index cache_heads = cache.heads;
  if (cache_heads != source_heads) {
    fail(call, {"the cache must have the source's ", source_heads, " heads, got ", cache_heads});
  }
  check_strides(call, source);
  check_apart(call, "the source and the cache must be apart", source, destination.cache);
  destination.slots.check(call, from.rows(), cache.rows());
  if (Footprint(cache).overlaps(destination.slots.footprint())) {
    fail(call, {"the slots must not lie inside the cache"});
  }
  const auto [batch, tokens] = sequences_in(source);
  return {{from, cache, batch, tokens, heads.offset, false}, destination.slots};
}

/// Checks the positions of an operand's rows.
template <class S, class D>
POSENC_DETAIL_INLINE PositionReader positions_for(const char* call, const Positions& positions,
                                                  const Operand<S, D>& x, AxisCount axes) {
  const PositionReader reader = batch_positions(call, positions, x.batch, x.tokens, axes);
  reader.require_apart_from(call, x.destination);
  return reader;
}

template <class Q, class K>
void check_queries_and_keys(const char* call, const Operand<Q, Q>& q, const Operand<K, K>& k) {
  const Index q_rows = q.rows();
  const Index k_rows = k.rows();
  const Index q_batch = q.batch;
  const Index k_batch = k.batch;
  if (q_rows != k_rows) {
    fail(call, {"q and k must have the same rows, got ", q_rows, " and ", k_rows});
  }
  if (q_batch != k_batch) {
    fail(call, {"q and k must have the same batch, got ", q_batch, " and ", k_batch});
  }
  if (Footprint(q.destination).overlaps(k.destination)) {
    fail(call, {"q and k must be apart, but they overlap"});
  }
}

}  // namespace posenc::detail
