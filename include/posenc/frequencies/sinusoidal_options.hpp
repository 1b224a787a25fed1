#pragma once

#include <cstdint>
#include <optional>

#include "posenc/core/pairing.hpp"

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

}  // namespace posenc
