#pragma once

#include "posenc/core/error.hpp"

namespace posenc {

/// Which two channels form pair i, in a head whose first r channels rotate. A checkpoint is
/// trained with one of them, and the other gives wrong scores at every position but 0.
///
///     channel       0  1  2  3  4  5  6  7
///     Halves        a  b  c  d  a  b  c  d
///     Interleaved   a  a  b  b  c  c  d  d
enum class Pairing {
  Halves,      ///< (i, i + r/2): NeoX style, or `rotate_half`, as in Llama, Qwen and GPT-NeoX.
  Interleaved  ///< (2i, 2i + 1): GPT-J style, as in RoFormer, GPT-J, Command R and FLUX.
};

}  // namespace posenc
