#pragma once

#include "posenc/detail/base/platform.hpp"
// After the check for C++20.
#include <Eigen/Core>

#include "posenc/core/error.hpp"

namespace posenc {

/// The matrix type that calls return, with one row per token.
template <class T>
using RowMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

}  // namespace posenc
