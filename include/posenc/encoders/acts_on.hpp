#pragma once

#include "posenc/core/index.hpp"

namespace posenc {

/// Where in attention an encoder acts. Join several with `|`.
enum class ActsOn : unsigned { Nothing = 0, Embeddings = 1, QueriesAndKeys = 2, Scores = 4 };

constexpr ActsOn operator|(ActsOn a, ActsOn b) {
  return static_cast<ActsOn>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

constexpr bool includes(ActsOn places, ActsOn place) { return (places | place) == places; }

}  // namespace posenc
