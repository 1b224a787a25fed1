// Adds each token's own logit for a distance to the scores, and the gradient of that.
//
// If the logits belong to the keys, the scores are transposed first. So a row of scores always has
// one row of logits, and a distance is a column's position minus a row's.
#pragma once

#include <cstdint>
#include <utility>

#include "posenc/detail/bias/distance_columns.hpp"
#include "posenc/detail/bias/gather.hpp"
#include "posenc/detail/bias/scores.hpp"
#include "posenc/detail/bias/totals.hpp"

namespace posenc::detail {

/// Writes one row, for the distances first, first + 1, and so on. It has three parts: the distances
/// below the map all get its first logit, those within it are looked up, and those above it all get
/// its last. If the map's columns are consecutive, the middle part is a slice of the logits, which
/// is all that Transformer-XL's "relative shift" does.
template <Write W, class S, class D>
void write_logit_run(const DistanceColumns& map, View<const S> logits, std::int64_t first,
                     View<D> to) {
  first = std::clamp(first, -position_limit, position_limit);  // so that nothing below overflows
  const auto index_of = [&](std::int64_t distance) {
    return static_cast<Index>(std::clamp<std::int64_t>(distance - first, 0, to.cols));
  };
  const Index within = index_of(map.lowest);
  const Index after = index_of(map.highest() + 1);
  if (within > 0) write_same<W>(load_one(logits.at(0, map.columns.front())), to.data, within);
  if (after > within) {
    const auto entry = static_cast<Index>(first + within - map.lowest);
    const View<D> middle = to.middle_cols(within, after - within);
    if (map.consecutive && logits.row_major()) {
      transfer_by_rows<W>(logits.middle_cols(entry, middle.cols), middle);
    } else {
      gather_row<W>(logits.data, logits.col_stride, map.columns.data() + entry, middle);
    }
  }
  if (after < to.cols)
    write_same<W>(load_one(logits.at(0, map.columns.back())), to.data + after, to.cols - after);
}

/// Writes every row, for at most `tuning::bias_strip` columns at any positions. Those are converted
/// once, for all the rows to use.
template <Write W, class S, class D>
void write_listed_logits(const DistanceColumns& map, View<const S> logits,
                         const PositionReader& rows, const PositionReader& cols, View<D> to) {
  Scratch<std::int64_t, tuning::bias_strip> positions;
  Scratch<std::int32_t, tuning::bias_strip> columns;
  for (Index col = 0; col < to.cols; ++col) positions[col] = cols.at(col).whole;
  for (Index row = 0; row < to.rows; ++row) {
    const std::int64_t own = rows.at(row).whole;
    for (Index col = 0; col < to.cols; ++col) columns[col] = map.of(positions[col] - own);
    gather_row<W>(logits.at(row, 0), logits.col_stride, columns.data(), to.middle_rows(row, 1));
  }
}

/// Writes or adds the bias of a row-major matrix `to`, whose rows and columns have the positions
/// `rows` and `cols`. A list is cut into runs where it has them, as a ring buffer's has.
template <Write W, class S, class D>
POSENC_DETAIL_NOINLINE void write_logits(const DistanceColumns& map, View<const S> logits,
                                         const PositionReader& rows, const PositionReader& cols,
                                         View<D> to) {
  for (Index col = 0, count = 0; col < to.cols; col += count) {
    const Index left = to.cols - col;
    const Position first = cols.at(col);
    count = cols.run_length(col, first, left);
    if (count == left || count >= tuning::min_logit_run) {
      for (Index row = 0; row < to.rows; ++row) {
        write_logit_run<W>(map, logits.middle_rows(row, 1), first.whole - rows.at(row).whole,
                           to.block(row, col, 1, count));
      }
    } else {
      count = (std::min)(tuning::bias_strip, left);
      const Range strip{col, count};
      write_listed_logits<W>(map, logits, rows, cols.middle(strip), to.middle_cols(col, count));
    }
  }
}

/// For scores whose rows are not contiguous. The bias is made by rows all the same, in a tile, and
/// is transposed as it is added.
template <class S, class D>
POSENC_DETAIL_NOINLINE void add_logits_in_tiles(const DistanceColumns& map, View<const S> logits,
                                                const PositionReader& rows,
                                                const PositionReader& cols, View<D> scores) {
  constexpr Index height = tuning::transposed_side;
  constexpr Index width = tuning::logit_tile_bytes / height / Index{sizeof(Compute<D>)};
  Scratch<Compute<D>, height * width> space;
  for (Index col = 0; col < scores.cols; col += width) {
    for (Index row = 0; row < scores.rows; row += height) {
      const View<Compute<D>> tile =
          space.view((std::min)(height, scores.rows - row), (std::min)(width, scores.cols - col));
      // These have names because nvcc cannot compile them as braced arguments here.
      const Range down{row, tile.rows};
      const Range across{col, tile.cols};
      write_logits<Write::Assign>(map, logits.middle_rows(row, tile.rows), rows.middle(down),
                                  cols.middle(across), tile);
      transfer_block<Write::Add>(tile.read_only(), scores.block(row, col, tile.rows, tile.cols));
    }
  }
}

/// Checks scores against their logits. If those belong to the keys, it transposes the scores, and
/// the result's `queries` are then the keys' positions.
template <class T, class U>
Scores<T> oriented_like_logits(const char* call, Scores<T> scores, const BatchView<U>& logits,
                               bool per_key, Index columns) {
  scores.require_whole(call);
  BatchView<T>& view = scores.view;
  if (per_key) {
    std::swap(view.tokens, view.channels);
    std::swap(view.token_stride, view.channel_stride);
    std::swap(scores.queries, scores.keys);
  }
  if (logits.batch != view.batch || logits.heads != view.heads) {
    fail(call, {"the logits must have the scores' batch of ", view.batch, " and ", view.heads,
                " heads, got ", logits.batch, " and ", logits.heads});
  }
  check_shape(call, per_key ? "the keys' logits" : "the queries' logits", logits.matrix(0),
              view.tokens, columns);
  check_apart(call, "the scores and the logits must be apart", view, logits);
  return scores;
}

/// scores(row, col) += logits(row, map.of(position of col - position of row)).
template <class D, class S>
void add_logits(const char* call, const DistanceColumns& map, const Scores<D>& scores,
                const BatchView<const S>& logits, ThreadsRef executor) {
  scores.require_positions_apart_from(call, scores.view);
  for_each_matrix(scores, executor, [&](const ScoresPart<D>& part) {
    const auto [first, count] = part.some_queries;
    const View<D> to = part.matrix.middle_rows(first, count);
    const View<const S> from = logits.matrix(part.sequence, part.head).middle_rows(first, count);
    const PositionReader rows = part.queries.middle(part.some_queries);
    if (to.row_major()) {
      write_logits<Write::Add>(map, from, rows, part.keys, to);
    } else {
      add_logits_in_tiles(map, from, rows, part.keys, to);
    }
  });
}

/// sums(row, map.of(position of col - position of row)) += gradient(row, col).
template <class D, class S>
void add_logit_gradient(const char* call, const DistanceColumns& map,
                        const Scores<const S>& gradient, const BatchView<D>& sums,
                        ThreadsRef executor) {
  gradient.require_positions_apart_from(call, sums);
  for_each_matrix(gradient, executor, [&](const ScoresPart<const S>& part) {
    for (Index row = part.some_queries.first; row < part.some_queries.end(); ++row) {
      const std::int64_t own = part.queries.at(row).whole;
      const View<D> own_sums = sums.matrix(part.sequence, part.head).middle_rows(row, 1);
      add_totals(own_sums.transposed(), [&](const auto& add) {
        for (Index col = 0; col < part.matrix.cols; ++col) {
          add(map.of(part.keys.at(col).whole - own),
              static_cast<double>(load_one(part.matrix.at(row, col))));
        }
      });
    }
  });
}

}  // namespace posenc::detail
