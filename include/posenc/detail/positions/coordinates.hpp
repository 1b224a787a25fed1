// What an `AxisCoordinates` means for a side of so many patches.
#pragma once

#include <cstdint>
#include <optional>

#include "posenc/detail/base/checks.hpp"
#include "posenc/detail/math/scheme.hpp"
#include "posenc/detail/positions/numbers.hpp"
#include "posenc/detail/positions/patches.hpp"
#include "posenc/positions/grid.hpp"

namespace posenc::detail {

/// The coordinates of `count` patches, each of which is a legal position.
class Side {
 public:
  Side(const char* call, const AxisCoordinates& given, Index count)
      : count_(count), origin_(given.origin) {
    require_finite(call, "origin", given.origin);
    require_enumerator(call, "origin_at must be FirstPatch, Middle or SecondHalf", given.origin_at,
                       OriginAt::SecondHalf);
    if (given.step && given.extent) {
      fail(call, {"set step or extent, not both; got ", *given.step, " and ", *given.extent});
    }
    if (given.step) require_finite(call, "step", *given.step);
    if (given.extent) require_finite(call, "extent", *given.extent);
    step_ = given.extent ? *given.extent / static_cast<double>(count) : given.step.value_or(1.0);
    const Index second_half = count - count / 2;
    if (given.origin_at == OriginAt::Middle) origin_index_ = static_cast<double>(count - 1) / 2.0;
    if (given.origin_at == OriginAt::SecondHalf) origin_index_ = static_cast<double>(second_half);
    checked_position(call, (*this)[0]);
    checked_position(call, (*this)[count - 1]);
  }

  [[nodiscard]] Index count() const { return count_; }

  /// The product is rounded by itself, so that every compiler and flag gives the same coordinates.
  double operator[](Index index) const {
    return origin_ + product(static_cast<double>(index) - origin_index_, step_);
  }

 private:
  Index count_;
  double origin_;
  double step_ = 1.0;
  double origin_index_ = 0.0;
};

/// The checked axes of a grid, from the members that GridOptions and SinusoidalGridOptions share.
struct GridSides {
  template <class Options>
  GridSides(const char* call, Grid grid, const Options& options)
      : patches(checked_patches(call, grid)),
        frames(checked_frames(call, options.frames, options.time)),
        time(call, options.time, frames),
        rows(call, options.rows, grid.rows),
        cols(call, options.cols, grid.cols) {
    require_enumerator(call, "first_axis must be Row or Column", options.first_axis,
                       GridAxis::Column);
  }

  [[nodiscard]] std::int64_t tokens() const { return frames * patches; }

  std::int64_t patches;  // of one frame
  Index frames;
  Side time;
  Side rows;
  Side cols;

 private:
  static Index checked_frames(const char* call, std::optional<Index> given,
                              const AxisCoordinates& times) {
    require_finite(call, "origin", times.origin);
    const bool times_set = times.origin != 0.0 || times.origin_at != OriginAt::FirstPatch ||
                           times.step || times.extent;
    if (times_set && !given) fail(call, {"time needs frames; set it to 1 for an image"});
    require_within(call, "frames", given.value_or(1), 1, max_width);
    return given.value_or(1);
  }
};

}  // namespace posenc::detail
