/// \file
/// A grid of patches, the coordinates along its sides, and its position ids.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "posenc/core.hpp"
#include "posenc/detail/angles/scheme.hpp"
#include "posenc/detail/checks.hpp"
#include "posenc/detail/eigen.hpp"
#include "posenc/detail/positions.hpp"

namespace posenc {

/// The size of an image in patches, from 1 to 65,536 each way. Tables list the patches row by row.
struct Grid {
  Index rows = 0;
  Index cols = 0;
};

/// One of a patch's two coordinates.
enum class GridAxis {
  Row,    ///< How far down the patch is: y, or h.
  Column  ///< How far across it is: x, or w.
};

/// The place along a side of n patches that has the coordinate `AxisCoordinates::origin`.
enum class OriginAt {
  FirstPatch,
  Middle,     ///< (n - 1) / 2, which lies between two patches if n is even, as in DINOv3.
  SecondHalf  ///< Patch n / 2, rounded up, as in Qwen-Image and SD3.
};

/// The coordinates of the n patches or frames along one axis. By default they are 0 to n - 1.
///
///     coordinate of patch i = origin + (i - the place that origin_at names) * step
///
/// They keep the rules of `Positions`, and a step that gives neighbours one coordinate is an error.
struct AxisCoordinates {
  double origin = 0.0;
  OriginAt origin_at = OriginAt::FirstPatch;
  std::optional<double> step{};    ///< 1 if unset.
  std::optional<double> extent{};  ///< The whole side's length, in place of a step of extent / n.
};

/// The options of `grid_positions()`.
struct GridOptions {
  AxisCoordinates rows{};
  AxisCoordinates cols{};
  std::optional<Index> frames{};        ///< If set, a time axis comes first, with this many frames.
  AxisCoordinates time{};               ///< The coordinates of those frames.
  GridAxis first_axis = GridAxis::Row;  ///< Whether a position is (row, column) or the reverse.
  Index merge = 1;          ///< Lists the patches by blocks, as `PatchOptions::merge` does.
  Index tokens_before = 0;  ///< How many class, register or text tokens come before the patches.
  Index tokens_after = 0;
};

namespace detail {

/// In 64 bits, since the product of two legal sides need not fit an Index.
inline std::int64_t checked_patches(const char* call, Grid grid, Index merge = 1) {
  require_within(call, "a grid's rows", grid.rows, 1, max_width);
  require_within(call, "a grid's cols", grid.cols, 1, max_width);
  if (merge < 1 || grid.rows % merge != 0 || grid.cols % merge != 0)
    fail(call, {"merge must divide the grid of ", grid.rows, " x ", grid.cols, ", got ", merge});
  return std::int64_t{grid.rows} * grid.cols;
}

struct Patch {
  Index row;
  Index col;
};

/// The patch that is listed at an index. Qwen2-VL lists them block by block, so that the merge x
/// merge patches that will become one token lie together. With a merge of 2:
///
///     0 1 4 5
///     2 3 6 7
inline Patch patch_at(Grid grid, Index merge, Index index) {
  const Index block = index / (merge * merge);
  const Index within = index % (merge * merge);
  const Index blocks_across = grid.cols / merge;
  return {block / blocks_across * merge + within / merge,
          block % blocks_across * merge + within % merge};
}

/// The checked coordinates of `count` patches.
class Side {
 public:
  Side(const char* call, const AxisCoordinates& given, Index count) : origin_(given.origin) {
    require_finite(call, "origin", given.origin);
    require_enumerator(call, "origin_at must be FirstPatch, Middle or SecondHalf", given.origin_at,
                       OriginAt::SecondHalf);
    if (given.step && given.extent)
      fail(call, {"set step or extent, not both; got ", *given.step, " and ", *given.extent});
    if (given.step) require_finite(call, "step", *given.step);
    if (given.extent) require_finite(call, "extent", *given.extent);
    step_ = given.extent ? *given.extent / static_cast<double>(count) : given.step.value_or(1.0);
    const Index second_half = count - count / 2;
    if (given.origin_at == OriginAt::Middle) origin_index_ = static_cast<double>(count - 1) / 2.0;
    if (given.origin_at == OriginAt::SecondHalf) origin_index_ = static_cast<double>(second_half);
    checked_position(call, (*this)[0]);
    checked_position(call, (*this)[count - 1]);
    // Besides 0, a step may be so small that it is lost in the origin's rounding.
    for (Index i = 0; i < (std::max)(count - 1, Index{1}); ++i) {
      if ((*this)[i] == (*this)[i + 1])
        fail(call, {"a step of ", step_, " gives neighbours the same coordinate, ", (*this)[i],
                    "; without step and extent, the step is 1"});
    }
  }

  /// The product is rounded by itself, so that every compiler and flag gives the same coordinates.
  double operator[](Index index) const {
    return pinned(origin_ + product(static_cast<double>(index) - origin_index_, step_));
  }

 private:
  double origin_;
  double step_ = 1.0;
  double origin_index_ = 0.0;
};

/// The patches of all frames.
inline std::int64_t checked_video(const char* call, Grid grid, Index merge, Index frames) {
  require_within(call, "frames", frames, 1, max_width);
  return frames * checked_patches(call, grid, merge);
}

template <class T>
RowMatrix<T> grid_ids(const char* call, Grid grid, const GridOptions& options) {
  const Index frames = options.frames.value_or(1);
  const std::int64_t patches = checked_video(call, grid, options.merge, frames);
  const AxisCoordinates& times = options.time;
  if (!options.frames && (times.origin != 0.0 || times.origin_at != OriginAt::FirstPatch ||
                          times.step || times.extent))
    fail(call, {"time needs frames; set it to 1 for an image"});
  const Side time(call, times, frames);
  const Side rows(call, options.rows, grid.rows);
  const Side cols(call, options.cols, grid.cols);
  require_enumerator(call, "first_axis must be Row or Column", options.first_axis,
                     GridAxis::Column);
  require_within(call, "tokens_before", options.tokens_before, 0, INT32_MAX);
  require_within(call, "tokens_after", options.tokens_after, 0, INT32_MAX);
  const Index axes = options.frames ? 3 : 2;
  RowMatrix<T> ids = new_matrix<T>(call, "the tokens",
                                   options.tokens_before + patches + options.tokens_after, axes);
  ids.setZero();

  const bool row_first = options.first_axis == GridAxis::Row;
  T* id = ids.data() + options.tokens_before * axes;
  for (Index frame = 0; frame < frames; ++frame) {
    for (Index index = 0; index < grid.rows * grid.cols; ++index) {
      const auto [row, col] = patch_at(grid, options.merge, index);
      if (options.frames) *id++ = static_cast<T>(time[frame]);
      *id++ = static_cast<T>(row_first ? rows[row] : cols[col]);
      *id++ = static_cast<T>(row_first ? cols[col] : rows[row]);
    }
  }
  return ids;
}

}  // namespace detail

/// Makes the position ids of an image or a video, for `on_axes()`: tokens x 2, or tokens x 3 if
/// `frames` is set. Patches are listed frame by frame, and then row by row. The tokens before and
/// after them stand at 0 on every axis, where RoPE does not rotate them. The ids may take 1 GiB.
template <std::floating_point T = double>
RowMatrix<T> grid_positions(Grid grid, const GridOptions& options = {}) {
  return detail::grid_ids<T>("grid_positions", grid, options);
}

}  // namespace posenc
