#pragma once

#include <optional>

#include "posenc/core/pairing.hpp"
#include "posenc/frequencies/axes.hpp"
#include "posenc/frequencies/scaling.hpp"

namespace posenc {

struct RoPEOptions {
  double base = 10000.0;
  std::optional<Index> rotary_dim{};  ///< How many leading channels of a head rotate; all if unset.
  Scaling scaling{};
  Axes axes{};
};

}  // namespace posenc
