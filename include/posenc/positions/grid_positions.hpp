#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/eigen/views.hpp"
#include "posenc/detail/positions/coordinates.hpp"
#include "posenc/detail/positions/patches.hpp"
#include "posenc/positions/grid.hpp"

namespace posenc {

/// The options of `grid_positions()`. `ModelPositions::grid_options` reads them from a model's
/// file.
struct GridOptions {
  AxisCoordinates rows{};               ///< The coordinates of the grid's rows.
  AxisCoordinates cols{};               ///< The coordinates of its columns.
  std::optional<Index> frames{};        ///< If set, a time axis comes first, with this many frames.
  AxisCoordinates time{};               ///< The coordinates of those frames.
  GridAxis first_axis = GridAxis::Row;  ///< Whether a position is (row, column) or the reverse.
  /// Lists the patches by blocks of `merge` x `merge`, as `PatchOptions::merge` does.
  Index merge = 1;
  Index tokens_before = 0;  ///< How many class, register or text tokens come before the patches.
  Index tokens_after = 0;   ///< How many such tokens come after the patches.
};

/// Makes the position ids of an image or a video, for `on_axes()`. Patches are listed frame by
/// frame, and then row by row. The tokens before and after them stand at 0 on every axis, where
/// RoPE does not rotate them.
/// \tparam T `double`, or `float` to hand the ids to other code.
/// \param grid The patches of one frame.
/// \param options The coordinates, and the order of axes and patches.
/// \return A matrix of tokens x 2, or of tokens x 3 if `frames` is set.
/// \throws Error if a side or `frames` is not from 1 to 65,536, if a number of tokens is negative
///   or too large, if `merge` does not divide both sides, if an axis has both a step and an extent,
///   if `time` is set without `frames`, or if a coordinate breaks the rules of `Positions`.
template <std::floating_point T = double>
RowMatrix<T> grid_positions(Grid grid, const GridOptions& options = {}) {
  const char* call = "grid_positions";
  const detail::GridSides sides(call, grid, options);
  detail::check_merge(call, grid, options.merge);
  detail::require_within(call, "tokens_before", options.tokens_before, 0, INT32_MAX);
  detail::require_within(call, "tokens_after", options.tokens_after, 0, INT32_MAX);
  const Index axes = options.frames ? 3 : 2;
  RowMatrix<T> ids = detail::new_matrix<T>(
      call, "the tokens", options.tokens_before + sides.tokens() + options.tokens_after, axes);
  ids.setZero();

  const bool row_first = options.first_axis == GridAxis::Row;
  T* id = ids.data() + options.tokens_before * axes;
  for (Index frame = 0; frame < sides.frames; ++frame) {
    for (Index index = 0; index < sides.patches; ++index) {
      const auto [row, col] = detail::patch_at(grid, options.merge, index);
      if (options.frames) *id++ = static_cast<T>(sides.time[frame]);
      *id++ = static_cast<T>(row_first ? sides.rows[row] : sides.cols[col]);
      *id++ = static_cast<T>(row_first ? sides.cols[col] : sides.rows[row]);
    }
  }
  return ids;
}

}  // namespace posenc
