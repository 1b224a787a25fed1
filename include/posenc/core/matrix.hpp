#pragma once

#include "posenc/detail/base/platform.hpp"
// After the check for C++20.
#include <Eigen/Core>

#include "posenc/core/error.hpp"

namespace posenc {

/// \page matrices Matrices
///
/// In a matrix, rows are tokens and columns are channels, with the heads side by side. One token in
/// a column vector therefore needs `.transpose()`.
///
/// A call takes any Eigen expression with direct access to its memory: a `Matrix` of either storage
/// order, a `Map` with strides, a `Ref`, a block or a `transpose()`, temporaries included. Any
/// other expression fails to compile, and so does a `const` one where the call writes. Embeddings,
/// queries, keys and scores may also be a posenc::TensorView.
///
/// An encoder's scalar type `T` is `float`, `double`, `Eigen::half` or `Eigen::bfloat16`. It takes
/// data of that type, and a `float` encoder takes the two 16-bit types as well. 16-bit data is
/// computed in `float` and rounded once.
///
/// A call throws posenc::Error if the strides of what it writes give two elements one address. The
/// values in a matrix are not checked, so they may be NaN or infinite.

/// The row-major matrix that calls return, with one row per token. Calls take
/// \ref matrices "other matrices" too.
template <class T>
using RowMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

}  // namespace posenc
