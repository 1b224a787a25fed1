// The sines and cosines that the other contenders are handed.
#include <cmath>

#include "work.hpp"

namespace bench {

Tables tables_for(const Work& work) {
  Tables tables;
  for (std::ptrdiff_t token = 0; token < work.tokens; ++token) {
    for (std::ptrdiff_t channel = 0; channel < work.head_dim; channel += 2) {
      const double exponent = -static_cast<double>(channel) / static_cast<double>(work.head_dim);
      const double angle =
          static_cast<double>(work.first_position + token) * std::pow(base, exponent);
      tables.cos.push_back(static_cast<float>(std::cos(angle)));
      tables.sin.push_back(static_cast<float>(std::sin(angle)));
    }
  }
  return tables;
}

}  // namespace bench
