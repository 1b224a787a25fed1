// Which row of a learned table each token takes, for adding the rows and for their gradient.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "posenc/detail/base/view_checks.hpp"
#include "posenc/detail/positions/sequences.hpp"
#include "posenc/detail/simd/transfer.hpp"
#include "posenc/detail/threads/split.hpp"

namespace posenc::detail {

class TableLookup {
 public:
  static constexpr std::int64_t padding_position = -1;

  /// Checks that each of the tokens has a row.
  TableLookup(const char* call, const Positions& positions, Sequences sequences, Index table_rows,
              Index row_offset, std::optional<Index> padding_row)
      : reader_(batch_positions(call, positions, sequences.batch, sequences.tokens)),
        row_offset_(row_offset),
        padding_row_(padding_row) {
    reader_.require_whole(call);
    const Index capacity = table_rows - row_offset;
    const auto [lowest, highest] = reader_.bounds();
    const bool too_low = lowest < (padding_row ? padding_position : 0);
    if (too_low || highest >= capacity) {
      fail(call, {"position ", too_low ? lowest : highest, " is outside the table, which holds ",
                  capacity, " positions"});
    }
  }

  /// x[token] += table[row].
  template <class S, class D>
  void add_rows(const char* call, View<const S> table, const BatchView<D>& x,
                ThreadsRef executor) const {
    check_apart(call, "x and the weights must be apart", x, table);
    reader_.require_apart_from(call, x);
    split_rows(executor, x.rows(), x.cols(), [&](Range part) {
      for_each_stretch(x, part, [&](View<D> stretch, Index row) {
        transfer_block<Write::Add>(table.middle_rows(row, stretch.rows), stretch);
      });
    });
  }

  /// sums[row] += gradient[token]. The padding row gets nothing.
  template <class S, class D>
  void add_gradient(const char* call, const BatchView<const S>& gradient, View<D> sums) const {
    check_apart(call, "d_weights and d_x must be apart", sums, gradient);
    reader_.require_apart_from(call, sums);
    if constexpr (sizeof(D) < sizeof(float)) {
      if (!reader_.is_run() || gradient.batch > 1) return add_gradient_in_float(gradient, sums);
    }
    for_each_stretch(gradient, {0, gradient.rows()}, [&](View<const S> stretch, Index row) {
      if (row != padding_row_)
        transfer_block<Write::Add>(stretch, sums.middle_rows(row, stretch.rows));
    });
  }

 private:
  [[nodiscard]] Index row_of(Position position) const {
    if (position.whole == padding_position) return padding_row_.value_or(0);
    return row_offset_ + static_cast<Index>(position.whole);
  }

  /// Calls `use(stretch, first table row)` for each stretch of x whose table rows follow one
  /// another.
  template <class T, class Use>
  void for_each_stretch(const BatchView<T>& x, Range rows, const Use& use) const {
    for_each_sequence(rows, x.tokens, [&](Index sequence, Range some) {
      const PositionReader own = sequence_positions(reader_, sequence, x.tokens);
      for (Index token = some.first, count = 0; token < some.end(); token += count) {
        const Position position = own.at(token);
        const bool padding = position.whole == padding_position;
        count = padding ? 1 : own.run_length(token, position, some.end() - token);
        use(x.matrix(sequence).middle_rows(token, count), row_of(position));
      }
    });
  }

  /// A 16-bit running sum soon stops growing: in bfloat16, 256 + 1 is 256. So the tokens are sorted
  /// by row, and each row is summed in float, in the tokens' order, and rounded once.
  template <class S, class D>
  void add_gradient_in_float(const BatchView<const S>& gradient, View<D> sums) const {
    std::vector<std::pair<Index, Index>> rows_and_tokens;
    for (Index token = 0; token < gradient.rows(); ++token) {
      const Index row = row_of(reader_.at(token % reader_.tokens()));
      if (row != padding_row_) rows_and_tokens.emplace_back(row, token);
    }
    std::sort(rows_and_tokens.begin(), rows_and_tokens.end());
    std::vector<float> space(static_cast<std::size_t>(sums.cols));
    const View<float> total{space.data(), 1, sums.cols, sums.cols, 1};
    for (auto entry = rows_and_tokens.begin(); entry != rows_and_tokens.end();) {
      const Index row = entry->first;
      transfer_block<Write::Assign>(sums.middle_rows(row, 1).read_only(), total);
      for (; entry != rows_and_tokens.end() && entry->first == row; ++entry)
        transfer_block<Write::Add>(gradient.head({entry->second, 1}, 0), total);
      transfer_block<Write::Assign>(total.read_only(), sums.middle_rows(row, 1));
    }
  }

  PositionReader reader_;
  Index row_offset_;
  std::optional<Index> padding_row_;
};

}  // namespace posenc::detail
