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

/// Rotates the turning pairs of one operand, or of queries and keys by the same angles.
template <class C>
struct RotaryDriver {
  const HeadShape& shape;
  const AngleSource<C>& angles;
  Direction direction = Direction::Forward;

  /// 1. Share the rows among the threads.
  template <class First, class... Rest>
  void run(const Executor& executor, const First& first, const Rest&... rest) const {
    split_rows(executor, first.rows(), (first.cols() + ... + rest.cols()),
               [&](Range rows) { walk(rows, first, rest...); });
  }

  /// 2. Follow the order in which the data lies in memory.
  template <class... Operands>
  void walk(Range rows, const Operands&... operands) const {
    if ((operands.by_columns() && ...)) {
      for (const Range pairs : shape.turning) walk_columns(rows, pairs, operands...);
    } else if (sizeof...(Operands) == 1 || !(operands.by_columns() || ...)) {
      for (const Range pairs : shape.turning) walk_rows(rows, pairs, operands...);
    } else if constexpr (sizeof...(Operands) > 1) {
      (walk(rows, operands), ...);
    }
  }

 private:
  /// 3. Token by token: take as many tokens as share an anchor, and hand them to the kernel.
  template <class First, class... Rest>
  POSENC_DETAIL_NOINLINE void walk_rows(Range rows, Range pairs, const First& first,
                                        const Rest&... rest) const {
    for (Range pass = first_pass(pairs); pass.count > 0; pass = next_pass(pairs, pass)) {
      AngleRowReader<C> reader(angles, pass);
      for (Index row = rows.first; row < rows.end();) {
        const AngleRows<C> some = reader.read(first.evenly_spaced({row, rows.end() - row}));
        rotate({row, some.tokens}, pass, some, first);
        (rotate({row, some.tokens}, pass, some, rest), ...);
        row += some.tokens;
      }
    }
  }

  template <class S, class D>
  void rotate(Range rows, Range pairs, const AngleRows<C>& by, const Operand<S, D>& x) const {
    if (x.source.heads == 0) return;
    const PairBlock<S, D> block = x.block(shape, rows, pairs, direction == Direction::Backward);
    dispatch<C>(x.contiguous_channels() ? pairs.count : 1,
                [&](auto target) { rotate_rows(target, shape.pairing, block, by); });
  }

  /// 3. Or pair by pair: make a tall tile of angles, and hand its columns to the kernel.
  template <class First, class... Rest>
  POSENC_DETAIL_NOINLINE void walk_columns(Range rows, Range pairs, const First& first,
                                           const Rest&... rest) const {
    AngleColumnReader<C> reader(angles);
    for (Index row = rows.first; row < rows.end();) {
      const Index height = reader.start(first.evenly_spaced({row, rows.end() - row}));
      for (Index pair = pairs.first; pair < pairs.end();) {
        const auto tile = reader.read({pair, pairs.end() - pair});
        rotate({row, height}, {pair, tile.pairs}, tile.angles, first);
        (rotate({row, height}, {pair, tile.pairs}, tile.angles, rest), ...);
        pair += tile.pairs;
      }
      row += height;
    }
  }

  template <class S, class D>
  void rotate(Range rows, Range pairs, const AngleColumns<C>& by, const Operand<S, D>& x) const {
    if (x.source.heads == 0) return;
    PairBlock<S, D> block = x.block(shape, rows, pairs, direction == Direction::Backward);
    // Columns that follow one another without a gap, on all three sides, are one long column.
    if (block.source.pair_stride == rows.count && block.destination.pair_stride == rows.count &&
        by.stride == rows.count) {
      block.tokens *= std::exchange(block.pairs, 1);
    }
    dispatch<C>(block.tokens, [&](auto target) { rotate_columns(target, block, by); });
  }
};

}  // namespace posenc::detail
