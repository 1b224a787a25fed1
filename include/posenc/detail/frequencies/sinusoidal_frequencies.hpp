#pragma once

#include <vector>

#include "posenc/detail/base/pairs.hpp"
#include "posenc/detail/frequencies/frequencies.hpp"
#include "posenc/frequencies/sinusoidal_options.hpp"

namespace posenc::detail {

inline std::vector<double> sinusoidal_frequencies(Index dim, const SinusoidalOptions& options) {
  const char* call = "SinusoidalPE";
  const bool paper = options.spacing == Spacing::Paper;
  require_enumerator(call, "spacing must be Paper or Inclusive", options.spacing,
                     Spacing::Inclusive);
  require_within(call, "dim", dim, paper ? 1 : 4, max_width);
  require_positive(call, "base", options.base);
  check_pairing(call, options.layout);
  const Index pairs = paper ? (dim + 1) / 2 : dim / 2;
  const double divisor = paper ? static_cast<double>(dim) / 2.0 : static_cast<double>(pairs - 1);
  std::vector<double> frequencies = geometric_frequencies(options.base, pairs, divisor);
  check_frequencies(call, frequencies);
  return frequencies;
}

}  // namespace posenc::detail
