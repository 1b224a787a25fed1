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

/// The patch that is listed at `index`. Qwen2-VL lists them block by block, so that the merge x
/// merge patches that will become one token lie together. With a merge of 2, the indices are:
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

}  // namespace posenc::detail
