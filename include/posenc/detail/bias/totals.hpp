// The gradient of a looked-up bias: each score's gradient goes to the entry that it read.
#pragma once

#include <algorithm>
#include <cstdint>

#include "posenc/detail/base/aligned.hpp"
#include "posenc/detail/bias/scores.hpp"
#include "posenc/detail/math/float16.hpp"
#include "posenc/detail/tuning.hpp"

namespace posenc::detail {

/// Calls `terms(add)`, which calls `add(row, value)` for each term, and adds every row's total to
/// `sums`, which is one column. An entry may collect most of a matrix, which would swamp a narrow
/// running sum, so the totals are doubles. They are on the stack, and a long column takes several
/// passes over the terms.
template <class D, class Terms>
void add_totals(View<D> sums, const Terms& terms) {
  constexpr Index per_pass = tuning::totals_per_pass;
  Scratch<double, per_pass> totals;
  for (Index first = 0; first < sums.rows; first += per_pass) {
    const Index count = (std::min)(per_pass, sums.rows - first);
    std::fill_n(totals.data(), count, 0.0);
    terms([&](Index row, double value) {
      if (row >= first && row < first + count) totals[row - first] += value;
    });
    for (Index i = 0; i < count; ++i) {
      D* sum = sums.at(first + i, 0);
      store_one(sum, load_one(sum) + static_cast<Compute<D>>(totals[i]));
    }
  }
}

/// Adds each score of `gradient` to `sums(row_of(query, key), first_head + its head)`, where the
/// query and the key are positions.
template <class D, class S, class RowOf>
void add_table_gradient(const char* call, View<D> sums, const Scores<const S>& gradient,
                        Index first_head, const RowOf& row_of) {
  check_apart(call, "d_weights and d_scores must be apart", sums, gradient.view);
  gradient.require_whole(call);
  gradient.require_positions_apart_from(call, sums);
  for (Index head = 0; head < gradient.view.heads; ++head) {
    add_totals(sums.middle_cols(first_head + head, 1), [&](const auto& add) {
      for (Index sequence = 0; sequence < gradient.view.batch; ++sequence) {
        const View<const S> matrix = gradient.view.matrix(sequence, head);
        const PositionReader queries = sequence_positions(gradient.queries, sequence, matrix.rows);
        const PositionReader keys = sequence_positions(gradient.keys, sequence, matrix.cols);
        for (Index row = 0; row < matrix.rows; ++row) {
          const std::int64_t query = queries.at(row).whole;
          for (Index col = 0; col < matrix.cols; ++col) {
            add(row_of(query, keys.at(col).whole),
                static_cast<double>(load_one(matrix.at(row, col))));
          }
        }
      }
    });
  }
}

}  // namespace posenc::detail
