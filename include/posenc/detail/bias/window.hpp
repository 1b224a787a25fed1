// The table of Swin's and BEiT's bias, and how one head of it is added to the scores.
#pragma once

#include <cstdint>

#include "posenc/detail/bias/driver.hpp"
#include "posenc/detail/bias/gather.hpp"

namespace posenc::detail {

/// Which row of the table a query and a key use. The table is a grid of (2 height - 1) lines of
/// (2 width - 1) entries, one for each offset in y and x, and its centre is the offset (0, 0).
///
/// A patch's grid index is y * line() + x, as if the window were as wide as that grid. The row of
/// two patches is then the centre plus the difference of their grid indices. A class token adds
/// three rows after the grid: for it as the query, as the key, and as both.
struct Window {
  Index height;
  Index width;
  Index class_tokens;  // 0 or 1, before the patches

  [[nodiscard]] Index tokens() const { return class_tokens + height * width; }
  [[nodiscard]] Index line() const { return 2 * width - 1; }
  [[nodiscard]] Index offsets() const { return (2 * height - 1) * line(); }
  [[nodiscard]] Index centre() const { return offsets() / 2; }

  [[nodiscard]] Index grid_index(Index token) const {
    const Index patch = token - class_tokens;
    return patch + patch / width * (width - 1);
  }

  [[nodiscard]] Index row(Index query, Index key) const {
    if (query < class_tokens) return offsets() + (key < class_tokens ? 2 : 0);
    return key < class_tokens ? offsets() + 1 : centre() + grid_index(query) - grid_index(key);
  }
};

/// One head's bias between the rows and the columns of driver.hpp's walk.
template <class S>
struct WindowHead {
  Window window;
  View<const S> weights;  // one column
  bool rows_are_keys = false;

  [[nodiscard]] WindowHead transposed() const { return {window, weights, !rows_are_keys}; }

  [[nodiscard]] const S* at(Index row_token, Index col_token) const {
    return weights.at(
        rows_are_keys ? window.row(col_token, row_token) : window.row(row_token, col_token), 0);
  }

  /// How far the entry moves in memory when the column's grid index grows by one.
  [[nodiscard]] Index stride() const {
    return rows_are_keys ? weights.row_stride : -weights.row_stride;
  }
};

inline Index token_at(const PositionReader& positions, Index index) {
  return static_cast<Index>(positions.at(index).whole);
}

/// The path for any tokens. Each row starts at its entry for the first patch, and gathers from
/// there by the columns' grid indices.
template <class D, class S>
POSENC_DETAIL_NOINLINE void add_window_by_gathering(View<D> scores, BiasSide rows, BiasSide cols,
                                                    const WindowHead<S>& head) {
  const Window& window = head.window;
  Scratch<std::int32_t, tuning::bias_keys_per_pass> grid_indices;
  for (Index col = cols.range.first, count = 0; col < cols.range.end(); col += count) {
    // The next columns are patches, or one class token.
    const Index most = (std::min)(tuning::bias_keys_per_pass, cols.range.end() - col);
    for (count = 0; count < most; ++count) {
      const Index token = token_at(cols.positions, col + count);
      if (token < window.class_tokens) break;
      grid_indices[count] = static_cast<std::int32_t>(window.grid_index(token));
    }
    const bool patches = count > 0;
    if (!patches) grid_indices[count++] = 0;
    for (Index row = rows.range.first; row < rows.range.end(); ++row) {
      const Index own = token_at(rows.positions, row);
      // A class token's row has one entry for all the patches.
      gather_row<Write::Add>(head.at(own, patches ? window.class_tokens : 0),
                             own < window.class_tokens ? 0 : head.stride(), grid_indices.data(),
                             scores.block(row, col, 1, count));
    }
  }
}

/// The strip below, with the room that it moves through, takes two entries for each patch.
template <class C>
inline constexpr Index max_sliced_patches = tuning::window_strip_bytes / 2 / Index{sizeof(C)};

/// Consecutive patches on both sides, from `first_row` and `first_col` on.
///
/// Take the rows whose patches have one x. From the table they need only `width` neighbouring
/// entries of each line. With those laid end to end as a strip, each such row's whole bias is a
/// slice of the strip, which starts `width` entries before that of the patch above:
///
///     3 x 2 window, x = 0    strip    a b c d e f g h i j
///                            y = 0            e f g h i j
///                            y = 1        c d e f g h
///                            y = 2    a b c d e f
///
/// For the next x, every line of the strip moves one entry to the right: it loses its last entry
/// and gains a first. So the strip starts one element earlier, and each line's new entry replaces
/// the one that the line before has lost. Every entry of the table is read once.
template <class D, class S>
POSENC_DETAIL_NOINLINE void add_window_by_slices(View<D> scores, Index first_row, Index first_col,
                                                 const WindowHead<S>& head) {
  using C = Compute<D>;
  const Window window = head.window;
  const Index width = window.width;
  const Index stride = head.stride();
  // The entry in the middle of the first line that the strip takes, where the offset in x is 0.
  const S* first_line =
      head.weights.at(window.centre(), 0) - (window.height - 1) * window.line() * stride;
  Scratch<C, 2 * max_sliced_patches<C>> space;
  // The rounds before x = 0 only fill the first strip.
  for (Index x = 1 - width; x < width; ++x) {
    C* strip = &space[width - 1 - x];
    for (Index line = 0; line < 2 * window.height - 1; ++line)
      strip[line * width] = load_one(first_line + (line * window.line() - x) * stride);
    if (x < 0) continue;
    // The first row of scores whose patch has this x. The others follow `width` rows apart.
    const Index y = divide_up(first_row - x, width);
    const Index row = y * width + x - first_row;
    if (row >= scores.rows) continue;
    const Index count = divide_up(scores.rows - row, width);
    transfer_by_rows<Write::Add, C, D>(
        {strip + (window.height - 1 - y) * width + first_col, count, scores.cols, -width, 1},
        {scores.at(row, 0), count, scores.cols, width * scores.row_stride, scores.col_stride});
  }
}

/// A window's bias depends on two offsets, not on one distance, so this overload replaces the paths
/// of driver.hpp. The class token's row and column are added apart from the patches.
template <class D, class S>
void add_bias_by_rows(View<D> scores, BiasSide rows, BiasSide cols, const WindowHead<S>& head) {
  const Window& window = head.window;
  // Slicing reads the whole table, so it pays only if there are more scores than entries. That also
  // rules out a side that is the class token alone.
  const bool slices = rows.positions.is_run() && cols.positions.is_run() &&
                      window.height * window.width <= max_sliced_patches<Compute<D>> &&
                      rows.range.count * cols.range.count > window.offsets() + 1;
  if (!slices) return add_window_by_gathering(scores, rows, cols, head);
  // In a run, only the first token can be the class token.
  const auto patches_of = [&](BiasSide side) {
    const Index skipped = token_at(side.positions, side.range.first) < window.class_tokens ? 1 : 0;
    return Range{side.range.first + skipped, side.range.count - skipped};
  };
  const Range down = patches_of(rows);
  const Range across = patches_of(cols);
  const auto add_to_line = [](const S* entry, View<D> line) {
    transfer_by_rows<Write::Add, S>({entry, line.rows, line.cols, 0, 0}, line);
  };
  const Index patch = window.class_tokens;  // any patch has the same entry with the class token
  const bool class_row = down.first != rows.range.first;
  const bool class_col = across.first != cols.range.first;
  if (class_row && class_col)
    add_to_line(head.at(0, 0), scores.block(rows.range.first, cols.range.first, 1, 1));
  if (class_row)
    add_to_line(head.at(0, patch), scores.block(rows.range.first, across.first, 1, across.count));
  if (class_col)
    add_to_line(head.at(patch, 0), scores.block(down.first, cols.range.first, down.count, 1));
  add_window_by_slices(scores.block(down.first, across.first, down.count, across.count),
                       token_at(rows.positions, down.first) - window.class_tokens,
                       token_at(cols.positions, across.first) - window.class_tokens, head);
}

}  // namespace posenc::detail
