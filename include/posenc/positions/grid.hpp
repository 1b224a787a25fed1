#pragma once

#include "posenc/core/error.hpp"
#include "posenc/core/index.hpp"

namespace posenc {

/// The patches of an image. Tables list them row by row.
struct Grid {
  Index rows = 0;
  Index cols = 0;
};

namespace detail {

inline Index checked_patches(const char* call, Grid grid) {
  require_within(call, "a grid's rows", grid.rows, 1, max_width);
  require_within(call, "a grid's cols", grid.cols, 1, max_width);
  return grid.rows * grid.cols;
}

}  // namespace detail
}  // namespace posenc
