#include "reference.hpp"

#include <array>
#include <cmath>

namespace test {
namespace {

/// Three pieces of at most 24 bits, so that the product of any two is an exact double.
std::array<double, 3> pieces(double value) {
  std::array<double, 3> result{};
  for (double& piece : result) {
    int exponent = 0;
    const double mantissa = std::frexp(value, &exponent);
    piece = std::ldexp(std::trunc(mantissa * 0x1p24), exponent - 24);
    value -= piece;
  }
  return result;
}

/// fmod is exact, and the second term makes up for 2π not being a double.
long double reduced(double angle) {
  constexpr double tau = 0x1.921fb54442d18p+2;
  constexpr long double rest_of_tau = 2.4492935982947063545e-16L;
  const double remainder = std::fmod(angle, tau);
  return remainder - std::round((angle - remainder) / tau) * rest_of_tau;
}

}  // namespace

Pair turned(Pair pair, double position, double frequency) {
  long double angle = 0;
  for (const double p : pieces(position)) {
    for (const double w : pieces(frequency)) angle += p == 0 ? 0 : reduced(p * w);
  }
  const long double cos = std::cos(angle);
  const long double sin = std::sin(angle);
  return {pair.x * cos - pair.y * sin, pair.y * cos + pair.x * sin};
}

}  // namespace test
