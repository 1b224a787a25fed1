#pragma once

#include "posenc/core/index.hpp"

namespace posenc {

/// Where in a model an encoder acts. Join several places with `|`.
enum class ActsOn : unsigned {
  Nothing = 0,         ///< Nowhere, as `NoPE`.
  Embeddings = 1,      ///< On the token embeddings, before the first layer.
  QueriesAndKeys = 2,  ///< On the queries and keys, before their dot products.
  Scores = 4           ///< On the attention scores, before the softmax.
};

/// Joins places, for an encoder that acts in more than one.
/// \param a,b The places to join.
constexpr ActsOn operator|(ActsOn a, ActsOn b) {
  return static_cast<ActsOn>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

/// Whether an encoder acts in some place.
/// \param places The encoder's `acts_on`.
/// \param place The place to look for. If it joins several, all of them must be there.
constexpr bool includes(ActsOn places, ActsOn place) { return (places | place) == places; }

}  // namespace posenc
