// The order in which Qwen2-VL and its successors list an image's patches: block by block, so that
// the merge x merge patches that will become one token lie together. With a merge of 2:
//
//     0 1 4 5
//     2 3 6 7
#pragma once

#include "posenc/detail/base/checks.hpp"
#include "posenc/positions/grid.hpp"

namespace posenc::detail {

struct Patch {
  Index row;
  Index col;
};

inline void check_merge(const char* call, Grid grid, Index merge) {
  if (merge < 1 || grid.rows % merge != 0 || grid.cols % merge != 0)
    fail(call, {"merge must divide the grid of ", grid.rows, " x ", grid.cols, ", got ", merge});
}

/// The patch that is listed at `index`. Blocks go row by row, and so do the patches of a block.
inline Patch patch_in_merge_order(Grid grid, Index merge, Index index) {
  const Index block = index / (merge * merge);
  const Index within = index % (merge * merge);
  const Index blocks_per_row = grid.cols / merge;
  return {block / blocks_per_row * merge + within / merge,
          block % blocks_per_row * merge + within % merge};
}

}  // namespace posenc::detail
