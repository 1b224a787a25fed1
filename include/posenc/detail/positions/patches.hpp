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

}  // namespace posenc::detail
