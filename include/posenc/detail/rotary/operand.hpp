// The data of a rotation, as the driver sees it.
#pragma once

#include "posenc/detail/base/batch_view.hpp"
#include "posenc/detail/rotary/head_shape.hpp"
#include "posenc/detail/simd/operands.hpp"
#include "posenc/detail/tensors/slot_list.hpp"
#include "posenc/detail/tuning.hpp"

namespace posenc::detail {

/// Some rows that lie evenly spaced in the source, and evenly spaced in the destination.
struct Piece {
  Index source_row;
  Index destination_row;
  Index count;
};

/// Queries or keys, and where they go. The two have the same heads, and are one view or apart.
template <class S, class D>
struct Operand {
  BatchView<const S> source;
  BatchView<D> destination;
  // The caller's batch and tokens, which the positions must match. The two views may have been
  // folded into one long sequence.
  Index batch;
  Index tokens;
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

  /// Calls `use(piece)` for pieces that cover these rows.
  template <class Use>
  POSENC_DETAIL_INLINE void for_each_piece(Range rows, const Use& use) const {
    for (Index row = rows.first; row < rows.end();) {
      const Index even =
          (std::min)(source.rows_left_in_sequence(row), destination.rows_left_in_sequence(row));
      const Index count = (std::min)(even, rows.end() - row);
      use(Piece{row, row, count});
      row += count;
    }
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

  /// A piece, some of its heads and some of their pairs, as a kernel takes them.
  [[nodiscard]] POSENC_DETAIL_INLINE PairBlock<S, D> block(const HeadShape& shape,
                                                           const Piece& piece, Range heads,
                                                           Range pairs, bool backward) const {
    const Index channel = offset + shape.channel_of(pairs.first);
    return {pairs_in(source, shape, piece.source_row, heads.first, channel),
            pairs_in(destination, shape, piece.destination_row, heads.first, channel),
            piece.count,
            heads.count,
            pairs.count,
            backward};
  }

 private:
  template <class T>
  POSENC_DETAIL_INLINE static PairView<T> pairs_in(const BatchView<T>& view, const HeadShape& shape,
                                                   Index row, Index head, Index channel) {
    return {view.at(row, head, channel), view.token_stride, view.head_stride,
            shape.spacing() * view.channel_stride, shape.partner() * view.channel_stride};
  }
};

/// The destination is a paged cache, and its rows are the slots.
template <class S, class D>
struct PagedOperand : Operand<S, D> {
  SlotList slots;

  /// A piece is a stretch of consecutive slots within one block. Skipped rows are in none.
  template <class Use>
  void for_each_piece(Range rows, const Use& use) const {
    for (Index row = rows.first, count = 0; row < rows.end(); row += count) {
      const auto slot = static_cast<Index>(slots[row]);
      count = 1;
      if (slot == SlotList::skipped) continue;
      const Index even = (std::min)(this->source.rows_left_in_sequence(row),
                                    this->destination.rows_left_in_sequence(slot));
      const Index most = (std::min)(even, rows.end() - row);
      while (count < most && slots[row + count] == slot + count) ++count;
      use(Piece{row, slot, count});
    }
  }
};

}  // namespace posenc::detail
