// Adds a function of two positions to a matrix of scores, a short strip at a time.
#pragma once

#include <array>

#include "posenc/core/view.hpp"
#include "posenc/executors/executor.hpp"
#include "posenc/kernels/blocks.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc::detail {

/// scores(i, j) += bias(position of row i, position of column j), along the rows.
template <class D, class Bias>
void add_bias_by_rows(View<D> scores, const PositionReader& rows, TokenRange row_range,
                      const PositionReader& cols, TokenRange col_range, Bias bias) {
  constexpr Index strip = 256;
  std::array<Position, strip> positions;
  Scratch<Compute<D>, strip> space;
  for (Index col = col_range.first; col < col_range.end(); col += strip) {
    const View<Compute<D>> values = space.view(1, lesser(strip, col_range.end() - col));
    for (Index i = 0; i < values.cols; ++i)
      positions[static_cast<std::size_t>(i)] = cols.at(col + i);
    for (Index row = row_range.first; row < row_range.end(); ++row) {
      const Position own = rows.at(row);
      for (Index i = 0; i < values.cols; ++i)
        values.data[i] = bias(own, positions[static_cast<std::size_t>(i)]);
      transfer_block<Write::Add>(values.read_only(), scores.block(row, col, 1, values.cols));
    }
  }
}

/// scores(q, k) += bias(position of query q, position of key k).
template <class D, class Bias>
void add_bias(View<D> scores, const PositionReader& queries, const PositionReader& keys,
              const Executor& executor, Bias bias) {
  const TokenRange all_keys{0, scores.cols};
  TokenSplitter::run(executor, scores.rows, scores.cols, [&](TokenRange range) {
    if (scores.column_major()) {
      add_bias_by_rows(scores.transposed(), keys, all_keys, queries, range,
                       [&](Position key, Position query) { return bias(query, key); });
    } else {
      add_bias_by_rows(scores, queries, range, keys, all_keys, bias);
    }
  });
}

}  // namespace posenc::detail
