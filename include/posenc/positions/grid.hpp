#pragma once

#include <optional>

#include "posenc/core/error.hpp"

namespace posenc {

/// The size of an image in patches. Tables list the patches row by row.
struct Grid {
  Index rows = 0;  ///< The height, from 1 to 65,536.
  Index cols = 0;  ///< The width, from 1 to 65,536.
};

/// One of a patch's two coordinates.
enum class GridAxis {
  Row,    ///< How far down the patch is: y, or h.
  Column  ///< How far across it is: x, or w.
};

/// The place along a side of n patches that has the coordinate `AxisCoordinates::origin`.
enum class OriginAt {
  FirstPatch,  ///< Patch 0.
  Middle,      ///< (n - 1) / 2, which lies between two patches if n is even, as in DINOv3.
  SecondHalf   ///< Patch n / 2, rounded up, as in Qwen-Image and SD3.
};

/// The coordinates of the n patches or frames along one axis. By default they are 0 to n - 1.
///
///     coordinate of patch i = origin + (i - the place that origin_at names) * step
struct AxisCoordinates {
  double origin = 0.0;                        ///< The coordinate of the place `origin_at`.
  OriginAt origin_at = OriginAt::FirstPatch;  ///< Where the origin lies.
  std::optional<double> step{};               ///< The distance between patches; 1 if unset.
  /// The length of the whole side, whatever n is. Set it in place of `step`, which is then
  /// extent / n.
  std::optional<double> extent{};
};

}  // namespace posenc
