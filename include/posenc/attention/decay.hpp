#pragma once

#include <cmath>
#include <span>

#include "posenc/detail/frequencies/frequencies.hpp"
#include "posenc/detail/math/phase.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc {

/// RoFormer's relative upper bound on the score of a query and a key at some distance, which the
/// paper calls long-term decay. It is the mean over j of
///
///     |sum of exp(i * distance * w) over the first j frequencies w|
///
/// It tends to fall with distance, but it is only a bound: for independent zero-mean Gaussian
/// queries and keys, the mean magnitude of a score is the same at every distance.
/// \param frequencies One per pair in radians per position, as `RoPE::frequencies` gives them.
/// \param distance How many positions lie between the two. It may be negative or fractional.
/// \throws Error if there are no frequencies, if one is not finite or exceeds 4,096 in magnitude,
///   or if `RoPE::shift` would refuse the distance.
template <detail::PositionNumber Number>
double roformer_bound(std::span<const double> frequencies, const Number& distance) {
  const char* call = "roformer_bound";
  const detail::Position position = detail::checked_distance(call, distance);
  detail::require_at_least(call, "the number of frequencies", std::ssize(frequencies), 1);
  detail::check_frequencies(call, frequencies);
  double real = 0.0;
  double imaginary = 0.0;
  double total = 0.0;
  for (const double& frequency : frequencies) {
    const double angle = detail::radians_of(detail::TurnRate(frequency).phase_at(position));
    real += std::cos(angle);
    imaginary += std::sin(angle);
    total += std::hypot(real, imaginary);
  }
  return total / static_cast<double>(frequencies.size());
}

}  // namespace posenc
