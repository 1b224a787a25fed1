#pragma once

#include <Eigen/Core>
#include <cmath>
#include <random>

/// What NumPy's `RandomState(seed).randn(size)` gives, so that the tour's numbers can be checked
/// from Python: Marsaglia's polar method on 53-bit numbers from the Mersenne Twister.
inline Eigen::RowVectorXd numpy_normal(unsigned seed, Eigen::Index size) {
  std::mt19937 twister(seed);
  const auto signed_unit = [&] {
    const auto high = static_cast<double>(twister() >> 5U);
    const auto low = static_cast<double>(twister() >> 6U);
    return (high * 0x1p26 + low) * 0x1p-52 - 1.0;
  };
  Eigen::RowVectorXd values(size);
  for (Eigen::Index i = 0; i < size;) {
    const double x = signed_unit();
    const double y = signed_unit();
    const double square = x * x + y * y;
    if (square >= 1.0 || square == 0.0) continue;
    const double scale = std::sqrt(-2.0 * std::log(square) / square);
    values(i++) = scale * y;
    if (i < size) values(i++) = scale * x;
  }
  return values;
}
