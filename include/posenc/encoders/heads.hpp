#pragma once

#include "posenc/core/matrix.hpp"

namespace posenc {

/// Where the heads lie in a row: head h starts at column `h * stride + offset`, and a row is a
/// whole number of strides. By default they are side by side.
///
///     Heads{.stride = 192, .offset = 128}, head_dim 64    |........rrrr|........rrrr|
struct Heads {
  Index stride = 0;  ///< 0 means head_dim.
  Index offset = 0;

  bool operator==(const Heads&) const = default;
};

}  // namespace posenc
