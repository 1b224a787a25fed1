#pragma once

#include <optional>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/positions/coordinates.hpp"
#include "posenc/encoders/sinusoidal.hpp"
#include "posenc/positions/grid.hpp"

namespace posenc {

/// The options of `sinusoidal_grid()`. The defaults are ViT-MAE's, which also has one class row.
struct SinusoidalGridOptions {
  double base = 10000.0;                   ///< The base of each axis's frequencies.
  GridAxis first_axis = GridAxis::Column;  ///< Whether the row or the column comes first.
  Index class_rows = 0;                    ///< How many rows of zeros come before the patches.
  AxisCoordinates rows{};                  ///< The coordinates of the grid's rows.
  AxisCoordinates cols{};                  ///< The coordinates of its columns.
  std::optional<Index> frames{};           ///< If set, there is a time axis with this many frames.
  AxisCoordinates time{};                  ///< The coordinates of those frames.
  /// How many channels the time axis has. It is dim / 4 if unset, as in CogVideoX.
  std::optional<Index> time_dim{};
};

/// Makes the 2-D or 3-D sine table of ViT-MAE, DiT, SD3, PixArt and CogVideoX. Each axis has a
/// `SinusoidalPE` of its own, with all its sines before its cosines. The row and the column share
/// equally the channels that time leaves:
///
///     | sin(time) | cos(time) | sin(first) | cos(first) | sin(second) | cos(second) |
///
/// Hand the table to `LearnedPE` to use it as an encoder.
/// \tparam T `float`, `double`, `Eigen::half` or `Eigen::bfloat16`.
/// \param dim The table's width, from 4 to 65,536. Every axis must get an even number of channels,
///   and at least 2.
/// \param grid The patches of one frame.
/// \param options The coordinates, and the order of the axes.
/// \return A matrix of tokens x `dim`: the class rows, and then the patches frame by frame and row
///   by row.
/// \throws Error if `dim` cannot be divided in that way, if a size or the base is out of range, if
///   an axis has both a step and an extent, if `time` or `time_dim` is set without `frames`, or if
///   a coordinate breaks the rules of `Positions`.
template <class T>
RowMatrix<T> sinusoidal_grid(Index dim, Grid grid, const SinusoidalGridOptions& options = {}) {
  const char* call = "sinusoidal_grid";
  detail::require_within(call, "dim", dim, 4, detail::max_width);
  detail::require_within(call, "class_rows", options.class_rows, 0, detail::max_width);
  const detail::GridSides sides(call, grid, options);
  if (options.time_dim && !options.frames) detail::fail(call, {"time_dim needs frames"});
  const Index time_dim = options.frames ? options.time_dim.value_or(dim / 4) : 0;
  if (options.frames) detail::require_within(call, "time_dim", time_dim, 2, dim - 4);
  if (time_dim % 2 != 0) detail::fail(call, {"time_dim must be even, got ", time_dim});
  if ((dim - time_dim) % 4 != 0) {
    detail::fail(call, {options.frames ? "dim - time_dim" : "dim", " must be a multiple of 4, got ",
                        dim - time_dim});
  }
  RowMatrix<T> table =
      detail::new_matrix<T>(call, "the rows", options.class_rows + sides.tokens(), dim);
  table.topRows(detail::eigen_index(options.class_rows)).setZero();

  // The patches along an axis stay at one coordinate for `stay` rows of the table, and then move.
  const auto write_axis = [&](const detail::Side& side, Index stay, Index channel, Index width) {
    const SinusoidalPE<T> axis(width, {.base = options.base, .layout = Pairing::Halves});
    RowMatrix<T> rows = detail::new_matrix<T>(call, "the rows", side.count(), width);
    for (Index i = 0; i < side.count(); ++i)
      axis.fill(rows.row(detail::eigen_index(i)), starting_at(side[i]));
    for (Index token = 0; token < sides.tokens(); ++token) {
      std::copy_n(rows.data() + token / stay % side.count() * width, width,
                  table.data() + (options.class_rows + token) * dim + channel);
    }
  };
  const Index half = (dim - time_dim) / 2;
  const bool row_first = options.first_axis == GridAxis::Row;
  if (options.frames) write_axis(sides.time, grid.rows * grid.cols, 0, time_dim);
  write_axis(sides.rows, grid.cols, time_dim + (row_first ? 0 : half), half);
  write_axis(sides.cols, 1, time_dim + (row_first ? half : 0), half);
  return table;
}

}  // namespace posenc
