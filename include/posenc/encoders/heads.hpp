#pragma once

#include "posenc/core/error.hpp"
#include "posenc/core/index.hpp"
#include "posenc/core/matrix.hpp"

namespace posenc {

/// Where the heads lie in a row: head h starts at column `h * stride + offset`, and a row is a
/// whole number of strides. By default they are side by side.
///
///     Heads{.stride = 192, .offset = 128}, head_dim 64    |........rrrr|........rrrr|
struct Heads {
  Index stride = 0;  ///< 0 means head_dim.
  Index offset = 0;
};

namespace detail {

struct HeadLayout {
  Index count;
  Index stride;
  Index offset;
};

/// `noun` says what runs along `extent`, and `hint` ends the message if that does not divide.
inline HeadLayout checked_heads(const char* call, Heads heads, Index head_dim, Index extent,
                                const char* noun, const char* hint) {
  const Index stride = heads.stride == 0 ? head_dim : heads.stride;
  if (heads.offset < 0 || stride < head_dim || heads.offset > stride - head_dim) {
    fail(call, {"a head of ", head_dim, " channels must fit its stride, got stride ", stride,
                " and offset ", heads.offset});
  }
  if (extent % stride != 0) {
    fail(call,
         {"the number of ", noun, " must be a multiple of ",
          heads.stride == 0 ? "head_dim " : "the head stride ", stride, ", got ", extent, hint});
  }
  return {extent / stride, stride, heads.offset};
}

}  // namespace detail
}  // namespace posenc
