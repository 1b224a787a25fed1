// The task: at each position, name the token that stood `lag` places back.
#pragma once

#include <random>

#include <Eigen/Core>

namespace train {

using Index = Eigen::Index;
using Tokens = Eigen::VectorXi;
using Random = std::mt19937;

inline constexpr Index vocabulary = 16;
inline constexpr Index lag = 3;
inline constexpr Index trained_length = 32;

inline Tokens random_tokens(Index length, Random& random) {
  Tokens tokens(length);
  for (int& token : tokens) token = static_cast<int>(random() % vocabulary);
  return tokens;
}

}  // namespace train
