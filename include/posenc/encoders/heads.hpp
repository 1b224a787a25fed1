#pragma once

#include "posenc/core/matrix.hpp"

namespace posenc {

/// Where the heads that RoPE rotates lie in a row. By default they are side by side.
///
/// Head h starts at column `h * stride + offset`. That lets RoPE rotate a slice of wider heads, as
/// in DeepSeek's latent attention (MLA), where `r` marks a `head_dim` of 64:
///
///     Heads{.stride = 192, .offset = 128}    |........rrrr|........rrrr|
///
/// A call that is given the default uses its encoder's own, which `RoPE::with_heads` sets. A call
/// throws `Error` unless `head_dim` channels from `offset` fit within the stride, and the data fits
/// too: a matrix must be a whole number of strides wide, and a tensor's `dim` must equal the
/// stride.
struct Heads {
  Index stride = 0;  ///< The columns from one head to the next. 0 means `head_dim`.
  Index offset = 0;  ///< The columns of each stride that come before the head.

  /// Compares the members as they are written, so a stride of 0 differs from one of `head_dim`.
  bool operator==(const Heads&) const = default;
};

}  // namespace posenc
