#pragma once

#include <optional>
#include <vector>

#include "posenc/core/pairing.hpp"
#include "posenc/frequencies/axes.hpp"
#include "posenc/frequencies/scaling.hpp"

namespace posenc {

/// The options of a `RoPE`. Its constructor checks them.
struct RoPEOptions {
  /// The base of the frequencies, a config's `rope_theta`. Without a scaling, pair i has the
  /// frequency base^(-2i/rotary_dim).
  double base = 10000.0;

  /// How many leading channels of a head rotate. All do if it is unset.
  std::optional<Index> rotary_dim{};

  /// How the context is extended, a config's `rope_scaling`. Under axial RoPE, each axis is scaled
  /// as if it were a RoPE of its own, but a list of factors or frequencies still has one entry per
  /// pair of the head.
  Scaling scaling{};

  /// Which position axis turns each pair.
  Axes axes{};

  /// For axial RoPE, one scaling per axis, in place of `scaling`. Here a list has one entry per
  /// pair of its axis. The scalings must all give the same attention factor, and the same softmax
  /// scale factor.
  std::vector<Scaling> axis_scalings{};

  /// The rotating channels are cut into this many equal groups, and the pairing holds within each.
  /// The number of pairs must be a multiple of it. Gemma 4's vision tower has 2, which under
  /// `Pairing::Halves` pairs channels `a b a b c d c d`.
  Index pairing_groups = 1;
};

}  // namespace posenc
