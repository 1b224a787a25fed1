// Adds a function of the distance between two positions to a matrix of scores.
//
// The matrix is walked in its storage order, so a column-major one is transposed first. "Rows" and
// "columns" below are those of that walk, and a distance is a column's position minus a row's.
// A Bias has:
//
//     Bias transposed()                          the same, for rows and columns that are swapped
//     C at(row position, column position)        the definition, for any positions
//     void write_run<W>(first, to, count)        for the distances first, first + 1, ...
//     bool takes_lists()                         whether it can be made into a Bias::Listed
//     void Listed::add(offsets, own, to, count)  for the distances offsets[i] - own
//
// `add_bias`, at the end, is the entry. `add_bias_by_rows` then picks one of three paths, by
// whether the columns' positions are a run, a list of whole numbers, or anything else.
//
// A bias that does not depend on one distance alone, as in window.hpp, has only `transposed`, and
// overloads `add_bias_by_rows`.
#pragma once

#include <cstdint>

#include "posenc/detail/bias/scores.hpp"
#include "posenc/detail/simd/transfer.hpp"
#include "posenc/detail/tuning.hpp"

namespace posenc::detail {

/// Some of the rows or columns of the scores, and their positions.
struct BiasSide {
  const PositionReader& positions;
  Range range;
};

/// Distances below this are exact in a double, with room for the length of a run.
inline constexpr std::int64_t max_vector_distance = std::int64_t{1} << 52;

/// The path for any positions and strides. It calls `bias.at` for each score, and adds a strip of a
/// row at a time.
template <class D, class Bias>
POSENC_DETAIL_NOINLINE void add_bias_by_definition(View<D> scores, BiasSide rows, BiasSide cols,
                                                   const Bias& bias) {
  constexpr Index strip = tuning::bias_strip;
  Scratch<Position, strip> positions;
  Scratch<Compute<D>, strip> space;
  for (Index col = cols.range.first; col < cols.range.end(); col += strip) {
    const View<Compute<D>> values = space.view(1, (std::min)(strip, cols.range.end() - col));
    for (Index i = 0; i < values.cols; ++i) positions[i] = cols.positions.at(col + i);
    for (Index row = rows.range.first; row < rows.range.end(); ++row) {
      const Position own = rows.positions.at(row);
      for (Index i = 0; i < values.cols; ++i) values.data[i] = bias.at(own, positions[i]);
      transfer_block<Write::Add>(values.read_only(), scores.block(row, col, 1, values.cols));
    }
  }
}

/// Consecutive positions on both sides, `distance` apart at the top left. Each row's bias is then
/// that of the row above, moved one column to the right. So the bias of every distance is made
/// once, as one long row, and a view of it with a row stride of -1 is the whole tile.
template <class D, class Bias>
POSENC_DETAIL_NOINLINE void add_bias_between_runs(View<D> scores, std::int64_t distance,
                                                  const Bias& bias) {
  using C = Compute<D>;
  if (scores.rows == 1)
    return bias.template write_run<Write::Add>(distance, scores.data, scores.cols);
  Scratch<C, tuning::bias_tile_rows + tuning::bias_tile_cols> values;
  for (Index row = 0; row < scores.rows; row += tuning::bias_tile_rows) {
    for (Index col = 0; col < scores.cols; col += tuning::bias_tile_cols) {
      const Index height = (std::min)(tuning::bias_tile_rows, scores.rows - row);
      const Index width = (std::min)(tuning::bias_tile_cols, scores.cols - col);
      bias.template write_run<Write::Assign>(distance + col - (row + height - 1), values.data(),
                                             width + height - 1);
      transfer_by_rows<Write::Add, C>({&values[height - 1], height, width, -1, 1},
                                      scores.block(row, col, height, width));
    }
  }
}

/// The path for columns at consecutive positions. It cuts the rows into runs too.
template <class D, class Bias>
void add_bias_to_run(View<D> scores, BiasSide rows, BiasSide cols, const Bias& bias) {
  const std::int64_t first_col = cols.positions.at(cols.range.first).whole;
  for (Index row = rows.range.first, count = 0; row < rows.range.end(); row += count) {
    const Position own = rows.positions.at(row);
    count = rows.positions.run_length(row, own, rows.range.end() - row);
    if (std::abs(first_col - own.whole) < max_vector_distance) {
      add_bias_between_runs(scores.block(row, cols.range.first, count, cols.range.count),
                            first_col - own.whole, bias);
    } else {
      add_bias_by_definition(scores, {rows.positions, {row, count}}, cols, bias);
    }
  }
}

/// Whole positions as 32-bit offsets from `base`, which it sets. Returns false if they are too far
/// apart for that.
inline bool write_offsets(BiasSide side, std::int64_t& base, std::int32_t* offsets) {
  const PositionList& list = side.positions.list();
  const Index first = side.range.first;
  const Index count = side.range.count;
  base = side.positions.at(first).whole;
  bool fit = true;
  const auto from_dense = [&]<class Id>(Id id_base) {
    const auto* ids = reinterpret_cast<const Id*>(list.ids.at(first, 0));
    dispatch<float>(
        count, [&](auto target) { fit = write_key_offsets(target, ids, id_base, offsets, count); });
  };
  if (!list.dense_integers()) {
    for (Index i = 0; i < count; ++i) {
      const std::int64_t offset = side.positions.at(first + i).whole - base;
      offsets[i] = static_cast<std::int32_t>(offset);
      fit = fit && std::abs(offset) < max_key_offset;
    }
  } else if (list.id_bytes() == 8) {
    from_dense(static_cast<std::uint64_t>(base));
  } else {
    // The subtraction wraps at 32 bits, so an id at one end of its type would look close to a base
    // at the other. The base is therefore kept away from both ends.
    const std::int64_t lowest = list.unsigned_32 ? 0 : INT32_MIN;
    base = std::clamp(base, lowest + max_key_offset, lowest + UINT32_MAX - max_key_offset);
    from_dense(static_cast<std::uint32_t>(base));
  }
  return fit;
}

/// The path for columns at listed positions. They are narrowed to 32 bits once, for all the rows.
template <class D, class Bias>
POSENC_DETAIL_NOINLINE void add_bias_to_list(View<D> scores, BiasSide rows, BiasSide cols,
                                             const Bias& bias) {
  const typename Bias::Listed listed(bias);
  Scratch<std::int32_t, tuning::bias_keys_per_pass> offsets;
  for (Index col = cols.range.first; col < cols.range.end(); col += tuning::bias_keys_per_pass) {
    const BiasSide some{cols.positions,
                        {col, (std::min)(tuning::bias_keys_per_pass, cols.range.end() - col)}};
    std::int64_t base = 0;
    if (!write_offsets(some, base, offsets.data())) {
      add_bias_by_definition(scores, rows, some, bias);
      continue;
    }
    for (Index row = rows.range.first; row < rows.range.end(); ++row) {
      const std::int64_t own = rows.positions.at(row).whole - base;
      if (std::abs(own) < max_vector_distance) {
        listed.add(offsets.data(), own, scores.at(row, col), some.range.count);
      } else {
        add_bias_by_definition(scores, {rows.positions, {row, 1}}, some, bias);
      }
    }
  }
}

template <class D, class Bias>
void add_bias_by_rows(View<D> scores, BiasSide rows, BiasSide cols, const Bias& bias) {
  const auto fraction = rows.positions.common_fraction();
  const bool whole_distances = fraction && fraction == cols.positions.common_fraction();
  if (whole_distances && scores.row_major() && cols.positions.is_run()) {
    add_bias_to_run(scores, rows, cols, bias);
  } else if (whole_distances && scores.row_major() && bias.takes_lists()) {
    add_bias_to_list(scores, rows, cols, bias);
  } else {
    add_bias_by_definition(scores, rows, cols, bias);
  }
}

/// scores(q, k) += bias_of(head).at(position of query q, position of key k).
template <class D, class BiasOf>
void add_bias(const char* call, const Scores<D>& scores, ThreadsRef executor,
              const BiasOf& bias_of) {
  scores.require_positions_apart_from(call, scores.view);
  for_each_matrix(scores, executor, [&](const ScoresPart<D>& part) {
    const BiasSide queries{part.queries, part.some_queries};
    const BiasSide keys{part.keys, {0, part.matrix.cols}};
    const auto bias = bias_of(part.head);
    if (part.matrix.column_major()) {
      add_bias_by_rows(part.matrix.transposed(), keys, queries, bias.transposed());
    } else {
      add_bias_by_rows(part.matrix, queries, keys, bias);
    }
  });
}

}  // namespace posenc::detail
