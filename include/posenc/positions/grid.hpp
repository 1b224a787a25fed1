#pragma once

#include "posenc/core/error.hpp"

namespace posenc {

/// The patches of an image. Tables list them row by row.
struct Grid {
  Index rows = 0;
  Index cols = 0;
};

}  // namespace posenc
