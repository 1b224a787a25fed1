#pragma once

#include <cstddef>

#include "posenc/detail/base/platform.hpp"

namespace posenc {

/// The type of sizes, strides and indices. It is the same as Eigen's default `Eigen::Index`.
using Index = std::ptrdiff_t;

}  // namespace posenc
