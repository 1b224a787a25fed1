// The data of a rotation as the driver sees it, and every check on it that comes before the first
// write.
#pragma once

#include <bit>
#include <cstddef>
#include <span>
#include <vector>

#include "posenc/detail/simd/kernels.hpp"
#include "posenc/paged_cache.hpp"

namespace posenc::detail {

/// Which channels of a head rotate.
struct HeadShape {
  Index head_dim = 0;
  Index pairs = 0;
  Pairing pairing = Pairing::Halves;

  /// The pairs that rotate, in rising order. The others are still, and are not touched: even a
  /// rotation by 0 would let an infinity spoil its partner. No range crosses from one group into
  /// the next, so within a range the channels are evenly spaced, and none is longer than a pass.
  std::span<const Range> rotating{};

  /// The pairing holds within each of `RoPEOptions::pairing_groups`. Most models have one group.
  /// Under Halves, four pairs in two groups lie as `x0 x1 y0 y1 x2 x3 y2 y3`.
  Index pairs_per_group = pairs;

  [[nodiscard]] Index spacing() const { return pair_spacing(pairing); }
  [[nodiscard]] Index partner() const { return partner_distance(pairing, pairs_per_group); }

  /// A pair's first channel. Under Halves, the second channels of earlier groups lie before it.
  [[nodiscard]] Index channel_of(Index pair) const {
    if (pair < pairs_per_group || pairing == Pairing::Interleaved) return pair * spacing();
    return pair + pair / pairs_per_group * pairs_per_group;
  }
};

/// Sets `ranges` to the stretches of pairs for which `rotates(pair)` holds, as `HeadShape` needs.
template <class Rotates>
void find_rotating_pairs(std::vector<Range>& ranges, const HeadShape& shape,
                         const Rotates& rotates) {
  ranges.clear();
  for (Index pair = 0; pair < shape.pairs; ++pair) {
    if (!rotates(pair)) continue;
    if (ranges.empty() || ranges.back().end() != pair || pair % shape.pairs_per_group == 0 ||
        ranges.back().count == tuning::pairs_per_pass)
      ranges.push_back({pair, 0});
    ++ranges.back().count;
  }
}

// The driver is compiled once for all stored types. These tables hold all that depends on them.

template <class C>
struct KernelPickers {
  RowKernel<C> (*for_rows)(Pairing, Index pairs);
  ColumnKernel<C> (*for_columns)(Index tokens, Index packed_pairs);
};

template <class S, class D>
inline constexpr KernelPickers<Compute<S>> kernel_pickers{row_kernel<S, D>, column_kernel<S, D>};

template <class S, class D>
void copy_as(View<const std::byte> from, View<std::byte> to) {
  transfer_block<Write::Assign>(from.as<const S>(), to.as<D>());
}

struct Copiers {
  using Copy = void (*)(View<const std::byte>, View<std::byte>);

  Copy source_to_destination;
  Copy within_source;
  Copy within_destination;
};

template <class S, class D>
inline constexpr Copiers copiers{copy_as<S, D>, copy_as<S, S>, copy_as<D, D>};

/// Some rows that lie evenly spaced in the source, and evenly spaced in the destination.
struct Piece {
  Index source_row;
  Index destination_row;
  Index count;

  [[nodiscard]] bool is_skipped() const { return destination_row == SlotList::skipped; }
};

/// Queries or keys, and where they go. The two have the same heads, and are one view or apart.
template <class C>
struct Operand {
  BatchView<const std::byte> source;
  BatchView<std::byte> destination;
  Sequences sequences;  // the caller's, which the positions must match; the views may be folded
  Index offset;         // the first channel of a head that the encoder covers
  const KernelPickers<C>* kernels;
  const Copiers* copiers = nullptr;  // null in place
  const SlotList* slots = nullptr;   // set if the destination is a paged cache

  [[nodiscard]] Index rows() const { return source.rows(); }
  [[nodiscard]] Index cols() const { return source.cols(); }

  [[nodiscard]] bool contiguous_channels() const {
    return source.channel_stride == 1 && destination.channel_stride == 1;
  }

  /// Whether vectors should run down the tokens, and not along the channels.
  [[nodiscard]] bool by_columns() const {
    const bool packed = slots == nullptr && source.channel_stride == source.tokens &&
                        destination.channel_stride == source.tokens;
    return source.column_major() && destination.column_major() &&
           (packed || source.tokens >= tuning::min_column_tokens);
  }

  /// Whether to lay out angles as packed columns of interleaved pairs lie, once for all the heads.
  [[nodiscard]] bool repays_packed_angles() const {
    return source.heads >= tuning::min_packed_heads || source.tokens < tuning::min_column_tokens;
  }

  /// The longest piece that starts at `row` and stops by `end`. In a paged cache, that is a stretch
  /// of consecutive slots within one block.
  [[nodiscard]] POSENC_DETAIL_INLINE Piece piece_at(Index row, Index end) const {
    const Index to = slots == nullptr ? row : static_cast<Index>((*slots)[row]);
    if (to == SlotList::skipped) return {row, to, 1};
    const Index even =
        (std::min)(source.rows_left_in_sequence(row), destination.rows_left_in_sequence(to));
    const Index most = (std::min)(even, end - row);
    Index count = slots == nullptr ? most : 1;
    while (count < most && (*slots)[row + count] == to + count) ++count;
    return {row, to, count};
  }

  /// How many heads one call of the kernel takes. In [batch, heads, tokens, dim], each head is a
  /// stream of memory of its own, and many streams evict each other from the cache. So the kernel
  /// then gets only a few.
  [[nodiscard]] Index heads_together(const Piece& piece) const {
    const bool heads_first = std::abs(source.head_stride) > std::abs(source.token_stride) ||
                             std::abs(destination.head_stride) > std::abs(destination.token_stride);
    return heads_first && piece.count >= tuning::min_head_stream_tokens ? tuning::head_streams
                                                                        : source.heads;
  }

  /// Some pairs of every head of a piece, as a kernel takes them.
  [[nodiscard]] POSENC_DETAIL_INLINE PairBlock block(const HeadShape& shape, const Piece& piece,
                                                     Range pairs, bool backward) const {
    const Index channel = offset + shape.channel_of(pairs.first);
    return {pairs_in<const void>(source, shape, piece.source_row, channel),
            pairs_in<void>(destination, shape, piece.destination_row, channel),
            piece.count,
            source.heads,
            pairs.count,
            backward};
  }

 private:
  template <class Void, class Byte>
  POSENC_DETAIL_INLINE static PairView<Void> pairs_in(const BatchView<Byte>& view,
                                                      const HeadShape& shape, Index row,
                                                      Index channel) {
    return {view.at(row, 0, channel), view.token_stride, view.head_stride,
            shape.spacing() * view.channel_stride, shape.partner() * view.channel_stride};
  }
};

/// The stride of `heads`, with `head_dim` in place of the default of 0.
inline Index checked_stride(const char* call, Heads heads, Index head_dim) {
  const Index stride = heads.stride == 0 ? head_dim : heads.stride;
  if (heads.offset < 0 || stride < head_dim || heads.offset > stride - head_dim) {
    fail(call, {"a head of ", head_dim, " channels must fit its stride, got stride ", stride,
                " and offset ", heads.offset});
  }
  return stride;
}

[[noreturn]] POSENC_DETAIL_COLD inline void refuse_width(const char* call, Heads heads,
                                                         Index stride, Index width, bool matrix) {
  const char* name = heads.stride == 0 ? "head_dim " : "the head stride ";
  if (matrix) {
    fail(call, {"the number of columns must be a multiple of ", name, stride, ", got ", width,
                width_hint(width)});
  }
  fail(call, {"the tensor's dim must be ", name, stride, ", got ", width,
              ". Heads, or a narrower view, can place the encoder within a wider head"});
}

/// Cuts a matrix's columns into heads. Each is a whole stride wide, with the channels around the
/// encoder's own. A tensor says where its heads are, so one that is too wide is not cut.
template <class T>
POSENC_DETAIL_INLINE void divide_into_heads(const char* call, Index head_dim, Heads heads,
                                            BatchView<T>& x) {
  const Index stride = checked_stride(call, heads, head_dim);
  // On some CPUs, a division would take a fifth of the time of a small call.
  const int zeros = std::countr_zero(static_cast<std::size_t>(stride));
  const Index count = stride >> zeros == 1 ? x.channels >> zeros : x.channels / stride;
  if (count * stride != x.channels || (count != 1 && !x.is_matrix))
    refuse_width(call, heads, stride, x.channels, x.is_matrix);
  if (!x.is_matrix) return;
  x.heads = count;
  x.channels = stride;
  x.head_stride = stride * x.channel_stride;
}

/// The operand of a call that overwrites x.
template <class D>
POSENC_DETAIL_INLINE Operand<Compute<D>> in_place(const char* call, Index head_dim, Heads heads,
                                                  BatchView<D> x) {
  const Sequences sequences = x.sequences();
  divide_into_heads(call, head_dim, heads, x);
  x.fold();
  return {x.template bytes<const std::byte>(), x.bytes(), sequences, heads.offset,
          &kernel_pickers<D, D>};
}

/// A source may repeat its elements only where a tensor says `Strides::broadcast`.
inline void check_source_strides(const char* call, BatchView<const std::byte> x) {
  if (!x.is_matrix) {
    if (x.batch_stride == 0) x.batch = 1;
    if (x.token_stride == 0) x.tokens = 1;
    if (x.head_stride == 0) x.heads = 1;
    if (x.channel_stride == 0) x.channels = 1;
  }
  check_strides(call, x);
}

inline void check_cache(const char* call, const BatchView<const std::byte>& from,
                        const BatchView<std::byte>& cache, const SlotList& slots) {
  if (cache.heads != from.heads) {
    fail(call, {"the cache must have the source's ", from.heads, " heads, got ", cache.heads});
  }
  check_apart(call, "the source and the cache must be apart", from, cache);
  slots.check(call, from.rows(), cache.rows());
  if (Footprint(cache).overlaps(slots.footprint())) {
    fail(call, {"the slots must not lie inside the cache"});
  }
}

/// Between a matrix and a tensor, the matrix's rows are the tensor's sequences one after another.
inline void check_same_shape(const char* call, const BatchView<const std::byte>& from,
                             const BatchView<std::byte>& to) {
  const bool tensors = !from.is_matrix && !to.is_matrix;
  if (to.rows() == from.rows() && to.heads == from.heads && (!tensors || to.batch == from.batch))
    return;
  if (to.is_matrix) {
    fail(call,
         {"the destination must be ", from.rows(), " x ", from.cols(), ", got ", text_of(to)});
  }
  fail(call, {"the destination must have the shape of the source, ", text_of(from), ", got ",
              text_of(to)});
}

/// Whether two folded views of one shape and type are the same elements in the same places.
inline bool same_view(const BatchView<const std::byte>& a, const BatchView<std::byte>& b) {
  return a.data == b.data && a.batch == b.batch && a.batch_stride == b.batch_stride &&
         (a.tokens == 1 || a.token_stride == b.token_stride) &&
         (a.heads == 1 || a.head_stride == b.head_stride) && a.channel_stride == b.channel_stride;
}

/// The operand of a call that writes elsewhere. It borrows the destination's slots.
template <class S, class D>
Operand<Compute<S>> out_of_place(const char* call, Index head_dim, Heads heads,
                                 const BatchView<const S>& source,
                                 const Destination<D>& destination) {
  Operand<Compute<S>> x{
      source.bytes(),
      destination.view.bytes(),
      (source.is_matrix && !destination.slots ? destination.view.sequences() : source.sequences()),
      heads.offset,
      &kernel_pickers<S, D>,
      &copiers<S, D>,
      destination.slots ? &*destination.slots : nullptr};
  divide_into_heads(call, head_dim, heads, x.source);
  divide_into_heads(call, head_dim, heads, x.destination);
  if (x.slots != nullptr) {
    check_cache(call, x.source, x.destination, *x.slots);
  } else {
    check_same_shape(call, x.source, x.destination);
  }
  check_source_strides(call, x.source);
  x.source.fold();
  x.destination.fold();
  if (x.slots != nullptr) return x;
  if (std::is_same_v<S, D> && same_view(x.source, x.destination)) {
    x.copiers = nullptr;
  } else {
    check_apart(call, "source and destination must be the same view or apart", source,
                destination.view);
  }
  return x;
}

/// Checks the positions of an operand's rows.
template <class C>
POSENC_DETAIL_INLINE PositionReader positions_for(const char* call, const PositionList& positions,
                                                  const Operand<C>& x, AxisCount axes) {
  const PositionReader reader =
      batch_positions(call, positions, x.sequences.batch, x.sequences.tokens, axes);
  reader.require_apart_from(call, x.destination);
  return reader;
}

/// For two operands that one call writes, at the same positions.
template <class C>
void check_side_by_side(const char* call, const char* names, const Operand<C>& a,
                        const Operand<C>& b) {
  if (a.rows() != b.rows()) {
    fail(call, {names, " must have the same rows, got ", a.rows(), " and ", b.rows()});
  }
  if (a.sequences.batch != b.sequences.batch) {
    fail(call,
         {names, " must have the same batch, got ", a.sequences.batch, " and ", b.sequences.batch});
  }
  if (Footprint(a.destination).overlaps(b.destination)) {
    fail(call, {names, " must be apart, but they overlap"});
  }
}

}  // namespace posenc::detail
