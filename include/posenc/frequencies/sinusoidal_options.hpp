#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "posenc/core/error.hpp"
#include "posenc/core/pairing.hpp"
#include "posenc/frequencies/schedule.hpp"

namespace posenc {

/// How the frequencies of a sinusoidal table of width d fall off, with h = floor(d/2).
enum class Spacing {
  Paper,     ///< base^(-2i/d). An odd width has one more sine than cosines.
  Inclusive  ///< base^(-i/(h-1)), as in Whisper and fairseq. An odd width ends on a zero.
};

struct SinusoidalOptions {
  double base = 10000.0;
  Pairing layout = Pairing::Interleaved;  ///< sin, cos, sin, ... or sines then cosines.
  Spacing spacing = Spacing::Paper;
  std::optional<std::int64_t> padding_row{};  ///< The position whose row is all zeros.
};

namespace detail {

inline std::vector<double> sinusoidal_frequencies(Index dim, const SinusoidalOptions& options) {
  const char* call = "SinusoidalPE";
  const bool paper = options.spacing == Spacing::Paper;
  if (!paper && options.spacing != Spacing::Inclusive) {
    fail(call, {"spacing must be Paper or Inclusive, got ", static_cast<int>(options.spacing)});
  }
  require_within(call, "dim", dim, paper ? 1 : 4, max_width);
  require_positive(call, "base", options.base);
  check_pairing(call, options.layout);
  const Index pairs = paper ? (dim + 1) / 2 : dim / 2;
  const double divisor = paper ? static_cast<double>(dim) / 2.0 : static_cast<double>(pairs - 1);
  std::vector<double> frequencies = geometric_frequencies(options.base, pairs, divisor);
  check_frequencies(call, frequencies);
  return frequencies;
}

}  // namespace detail
}  // namespace posenc
