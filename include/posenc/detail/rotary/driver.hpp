// Every rotation goes through this file, from the top to the bottom. Its input has been checked,
// and nothing here can fail.
#pragma once

#include <utility>

#include "posenc/detail/angles/column_reader.hpp"
#include "posenc/detail/angles/row_reader.hpp"
#include "posenc/detail/rotary/operand.hpp"
#include "posenc/detail/simd/targets.hpp"
#include "posenc/detail/threads/split.hpp"

namespace posenc::detail {

enum class Direction { Forward, Backward };

/// Rotates the pairs of one operand, or of queries and keys by the same angles.
template <class C>
struct RotaryDriver {
  const HeadShape& shape;
  const AngleSource<C>& angles;
  Direction direction = Direction::Forward;

  /// 1. Share the rows among the threads.
  template <class First, class... Rest>
  void run(ThreadsRef executor, const First& first, const Rest&... rest) const {
    split_rows(executor, first.rows(), (first.cols() + ... + rest.cols()),
               [&](Range rows) { walk(rows, first, rest...); });
  }

  /// 2. Follow the order in which the data lies in memory. Queries and keys share one walk, and so
  /// their angles, unless only one of them is column-major.
  template <class... Operands>
  void walk(Range rows, const Operands&... operands) const {
    if ((operands.by_columns() && ...)) {
      for (const Range pairs : shape.rotating) walk_columns(rows, pairs, operands...);
    } else if (sizeof...(Operands) == 1 || !(operands.by_columns() || ...)) {
      for (const Range pairs : shape.rotating) walk_rows(rows, pairs, operands...);
    } else if constexpr (sizeof...(Operands) > 1) {
      (walk(rows, operands), ...);
    }
  }

 private:
  /// 3a. Row-major data goes token by token. Take as many tokens at a time as share an anchor.
  template <class... Operands>
  POSENC_DETAIL_NOINLINE void walk_rows(Range rows, Range pairs,
                                        const Operands&... operands) const {
    for (Range pass = first_pass(pairs); pass.count > 0; pass = next_pass(pairs, pass)) {
      AngleRowReader<C> reader(angles, pass);
      for (Index row = rows.first; row < rows.end();) {
        const AngleRows<C> some = reader.read({row, rows.end() - row});
        (dispatch_rows({row, some.tokens}, pass, some, operands), ...);
        row += some.tokens;
      }
    }
  }

  /// 4a. Hand the kernel each piece of those tokens that is evenly spaced in memory.
  template <class Operand>
  POSENC_DETAIL_INLINE void dispatch_rows(Range rows, Range pairs, const AngleRows<C>& by,
                                          const Operand& x) const {
    x.for_each_piece(rows, [&](const Piece& piece) {
      const Index skipped = (piece.source_row - rows.first) * by.stride;
      const AngleRows<C> from_here{by.cos + skipped, by.sin + skipped, by.stride, piece.count,
                                   by.anchor};
      const Index together = x.heads_together(piece);
      for (Index head = 0; head < x.source.heads; head += together) {
        const Range heads{head, (std::min)(together, x.source.heads - head)};
        const auto block = x.block(shape, piece, heads, pairs, direction == Direction::Backward);
        dispatch<C>(x.contiguous_channels() ? pairs.count : 1,
                    [&](auto target) { rotate_rows(target, shape.pairing, block, from_here); });
      }
    });
  }

  /// 3b. Column-major data goes pair by pair. Make the angles of many tokens and a few pairs.
  template <class... Operands>
  POSENC_DETAIL_NOINLINE void walk_columns(Range rows, Range pairs,
                                           const Operands&... operands) const {
    AngleColumnReader<C> reader(angles);
    for (Index row = rows.first; row < rows.end();) {
      const Index height = reader.start({row, rows.end() - row});
      for (Index pair = pairs.first; pair < pairs.end();) {
        const auto tile = reader.read({pair, pairs.end() - pair});
        (dispatch_columns({row, height}, {pair, tile.pairs}, tile.angles, operands), ...);
        pair += tile.pairs;
      }
      row += height;
    }
  }

  /// 4b. Hand the kernel each piece of those columns.
  template <class Operand>
  void dispatch_columns(Range rows, Range pairs, const AngleColumns<C>& by,
                        const Operand& x) const {
    if (x.source.heads == 0) return;
    x.for_each_piece(rows, [&](const Piece& piece) {
      const Index skipped = piece.source_row - rows.first;
      const AngleColumns<C> from_here{by.cos + skipped, by.sin + skipped, by.stride};
      auto block =
          x.block(shape, piece, {0, x.source.heads}, pairs, direction == Direction::Backward);
      // If the source, the destination and the angles all have no gap between one column and the
      // next, their columns are one long column, which fills the vectors better.
      if (block.source.pair_stride == piece.count && block.destination.pair_stride == piece.count &&
          by.stride == piece.count) {
        block.tokens *= std::exchange(block.pairs, 1);
      }
      dispatch<C>(block.tokens, [&](auto target) { rotate_columns(target, block, from_here); });
    });
  }
};

}  // namespace posenc::detail
