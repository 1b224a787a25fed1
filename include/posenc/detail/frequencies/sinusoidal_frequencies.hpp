#pragma once

#include <vector>

#include "posenc/detail/base/pairs.hpp"
#include "posenc/detail/frequencies/frequencies.hpp"
#include "posenc/frequencies/sinusoidal_options.hpp"

namespace posenc::detail {

/// base^(-2i/dim). At an odd width, the last frequency has a sine only.
inline std::vector<double> paper_frequencies(const char* call, Index dim,
                                             const SinusoidalOptions& options) {
  require_within(call, "dim", dim, 1, max_width);
  // No model defines this table, and a guess would silently differ from diffusers' padded one.
  if (options.cosine_first && dim % 2 != 0) {
    fail(call, {"cosine_first needs an even dim, or a frequency_shift (0 for most timestep "
                "embeddings) so that an odd one ends on a zero; got ",
                dim});
  }
  return geometric_frequencies(options.base, (dim + 1) / 2, static_cast<double>(dim) / 2.0);
}

/// base^(-i / (pairs - shift)), for whole pairs only. Inclusive spacing is a shift of 1.
inline std::vector<double> shifted_frequencies(const char* call, Index dim,
                                               const SinusoidalOptions& options) {
  const bool inclusive = options.spacing == Spacing::Inclusive;
  require_within(call, "dim", dim, inclusive ? 4 : 2, max_width);
  if (options.frequency_shift) require_finite(call, "frequency_shift", *options.frequency_shift);
  const double shift = options.frequency_shift.value_or(1.0);
  if (inclusive && shift != 1.0)
    fail(call, {"Spacing::Inclusive means a frequency_shift of 1, got ", shift});
  const Index pairs = dim / 2;
  if (shift >= static_cast<double>(pairs))
    fail(call, {"frequency_shift must be below dim / 2, which is ", pairs, ", got ", shift});
  return geometric_frequencies(options.base, pairs, static_cast<double>(pairs) - shift);
}

/// Checks the options. The scale goes into the frequencies, so that positions are never rounded.
inline std::vector<double> sinusoidal_frequencies(Index dim, const SinusoidalOptions& options) {
  const char* call = "SinusoidalPE";
  require_enumerator(call, "spacing must be Paper or Inclusive", options.spacing,
                     Spacing::Inclusive);
  require_positive(call, "base", options.base);
  check_pairing(call, options.layout);
  require_positive(call, "scale", options.scale);
  if (options.scale > max_frequency)
    fail(call, {"scale must be at most ", max_frequency, ", got ", options.scale});
  const bool shifted = options.frequency_shift || options.spacing == Spacing::Inclusive;
  std::vector<double> frequencies =
      shifted ? shifted_frequencies(call, dim, options) : paper_frequencies(call, dim, options);
  for (double& frequency : frequencies) frequency *= options.scale;
  check_frequencies(call, frequencies);
  return frequencies;
}

}  // namespace posenc::detail
