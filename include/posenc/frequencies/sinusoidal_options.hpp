#pragma once

#include <cstdint>
#include <optional>

#include "posenc/core/pairing.hpp"

namespace posenc {

/// How the frequencies of a sinusoidal table of width d fall off, with h = floor(d/2).
enum class Spacing {
  Paper,     ///< Pair i has base^(-2i/d). An odd width has one more sine than cosines.
  Inclusive  ///< Pair i has base^(-i/(h-1)), as in Whisper. An odd width ends on a zero.
};

/// The frequencies and the channel order of a `SinusoidalPE`. The defaults are those of "Attention
/// Is All You Need".
struct SinusoidalOptions {
  /// The frequencies fall from 1 towards 1 / base radians per position. It must be positive.
  /// diffusers calls it `max_period`.
  double base = 10000.0;

  /// `Interleaved` is sin, cos, sin, cos, ..., and `Halves` is all sines and then all cosines.
  Pairing layout = Pairing::Interleaved;

  /// How the frequencies fall off, unless `frequency_shift` is set. Whisper and fairseq have
  /// `Spacing::Inclusive`.
  Spacing spacing = Spacing::Paper;

  /// The position whose row is all zeros, which is fairseq's `padding_idx`.
  std::optional<std::int64_t> padding_row{};

  /// Puts each cosine where its sine would be, and the reverse, as `flip_sin_to_cos` does in
  /// diffusers. An odd width then needs `frequency_shift` or `Spacing::Inclusive`.
  bool cosine_first = false;

  /// Makes the frequencies base^(-i / (h - frequency_shift)) for each i below h = floor(dim / 2),
  /// and ends an odd width on a zero. It is `downscale_freq_shift` in diffusers, and must be below
  /// h. A shift of 0 is `Spacing::Paper` at an even width. A shift of 1 is `Spacing::Inclusive`,
  /// and with that spacing any other shift is an error.
  std::optional<double> frequency_shift{};

  /// Multiplies every angle, so that position p gets the row of `scale * p`. It is above 0 and at
  /// most 4,096. Models whose time runs from 0 to 1, such as FLUX, use 1000.
  double scale = 1.0;
};

}  // namespace posenc
