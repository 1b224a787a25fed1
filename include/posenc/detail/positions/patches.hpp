#pragma once

#include <cstdint>

#include "posenc/detail/base/checks.hpp"
#include "posenc/positions/grid.hpp"

namespace posenc::detail {

/// In 64 bits, since the product of two legal sides need not fit an Index.
inline std::int64_t checked_patches(const char* call, Grid grid) {
  require_within(call, "a grid's rows", grid.rows, 1, max_width);
  require_within(call, "a grid's cols", grid.cols, 1, max_width);
  return std::int64_t{grid.rows} * grid.cols;
}

inline void check_merge(const char* call, Grid grid, Index merge) {
  if (merge < 1 || grid.rows % merge != 0 || grid.cols % merge != 0)
    fail(call, {"merge must divide the grid of ", grid.rows, " x ", grid.cols, ", got ", merge});
}

struct Patch {
  Index row;
  Index col;
};

/// Blocks of merge x merge patches are listed row by row, and so are the patches within each.
inline Patch patch_at(Grid grid, Index merge, Index index) {
  const Index block = index / (merge * merge);
  const Index within = index % (merge * merge);
  const Index blocks_across = grid.cols / merge;
  return {block / blocks_across * merge + within / merge,
          block % blocks_across * merge + within % merge};
}

}  // namespace posenc::detail
