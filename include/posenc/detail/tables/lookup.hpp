// Which row of a learned table each token takes, and the two directions in which values then flow.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "posenc/detail/base/view_checks.hpp"
#include "posenc/detail/positions/reader.hpp"
#include "posenc/detail/simd/transfer.hpp"
#include "posenc/detail/threads/split.hpp"

namespace posenc::detail {

class TableLookup {
 public:
  static constexpr std::int64_t padding_position = -1;

  /// Checks that each of the tokens has a row.
  TableLookup(const char* call, const Positions& positions, Index tokens, Index table_rows,
              Index row_offset, std::optional<Index> padding_row)
      : reader_(call, positions, tokens), row_offset_(row_offset), padding_row_(padding_row) {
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
  void add_rows(const char* call, View<const S> table, View<D> x, const Executor& executor) const {
    check_apart(call, "x and the weights must be apart", x, table);
    reader_.require_apart_from(call, x);
    split_rows(executor, x.rows, x.cols, [&](Range part) {
      for_each_stretch(part, [&](Index token, Range rows) {
        transfer_block<Write::Add>(table.middle_rows(rows.first, rows.count),
                                   x.middle_rows(token, rows.count));
      });
    });
  }

  /// sums[row] += gradient[token], but for the padding row.
  template <class S, class D>
  void add_gradient(const char* call, View<const S> gradient, View<D> sums) const {
    check_apart(call, "d_weights and d_x must be apart", sums, gradient);
    reader_.require_apart_from(call, sums);
    if constexpr (sizeof(D) < sizeof(float)) {
      if (!reader_.is_run()) return add_gradient_in_float(gradient, sums);
    }
    for_each_stretch({0, gradient.rows}, [&](Index token, Range rows) {
      if (rows.first == padding_row_) return;
      transfer_block<Write::Add>(gradient.middle_rows(token, rows.count),
                                 sums.middle_rows(rows.first, rows.count));
    });
  }

 private:
  [[nodiscard]] Index row_of(Position position) const {
    if (position.whole == padding_position) return padding_row_.value_or(0);
    return row_offset_ + static_cast<Index>(position.whole);
  }

  /// Calls `use(token, rows)` for each stretch of tokens whose rows follow one another.
  template <class Use>
  void for_each_stretch(Range tokens, const Use& use) const {
    for (Index token = tokens.first, count = 0; token < tokens.end(); token += count) {
      const Position position = reader_.at(token);
      const bool padding = position.whole == padding_position;
      count = padding ? 1 : reader_.run_length(token, position, tokens.end() - token);
      use(token, Range{row_of(position), count});
    }
  }

  /// A 16-bit running sum soon stops growing: in bfloat16, 256 + 1 is 256. So the tokens are sorted
  /// by row, and each row is summed in float, in the tokens' order, and rounded once.
  template <class S, class D>
  void add_gradient_in_float(View<const S> gradient, View<D> sums) const {
    std::vector<std::pair<Index, Index>> rows_and_tokens;
    for (Index token = 0; token < gradient.rows; ++token) {
      const Index row = row_of(reader_.at(token));
      if (row != padding_row_) rows_and_tokens.emplace_back(row, token);
    }
    std::sort(rows_and_tokens.begin(), rows_and_tokens.end());
    std::vector<float> space(static_cast<std::size_t>(sums.cols));
    const View<float> total{space.data(), 1, sums.cols, sums.cols, 1};
    for (auto entry = rows_and_tokens.begin(); entry != rows_and_tokens.end();) {
      const Index row = entry->first;
      transfer_block<Write::Assign>(sums.middle_rows(row, 1).read_only(), total);
      for (; entry != rows_and_tokens.end() && entry->first == row; ++entry)
        transfer_block<Write::Add>(gradient.middle_rows(entry->second, 1), total);
      transfer_block<Write::Assign>(total.read_only(), sums.middle_rows(row, 1));
    }
  }

  PositionReader reader_;
  Index row_offset_;
  std::optional<Index> padding_row_;
};

}  // namespace posenc::detail
