#pragma once

#include <cstddef>

#include "posenc/detail/base/platform.hpp"

namespace posenc {

/// Sizes, strides and indices. The same type as Eigen's default `Eigen::Index`.
using Index = std::ptrdiff_t;

}  // namespace posenc
