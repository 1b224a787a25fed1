#pragma once

#include "posenc/core/index.hpp"

namespace posenc {

/// The sizes of a tensor, whatever the order of its indices in memory. Embeddings have one head.
/// For attention scores, the tokens are the queries and `dim` is the number of keys.
struct Shape {
  Index batch = 1;   ///< The number of sequences.
  Index tokens = 1;  ///< The tokens of one sequence.
  Index heads = 1;   ///< The heads of one token.
  Index dim = 0;     ///< The channels of one head.

  /// Compares all four sizes.
  bool operator==(const Shape&) const = default;
};

/// The order of a tensor's indices.
enum class Layout {
  TokensFirst,  ///< [batch, tokens, heads, dim], as in ggml, vLLM and FlashAttention.
  HeadsFirst    ///< [batch, heads, tokens, dim], as in transformers and ONNX.
};

/// How far apart neighbours lie along each index of a tensor, in elements and not in bytes. A
/// stride may be negative, and that of an index of size 1 is not used. A stride of 0 repeats the
/// same elements, which is an error where a call writes.
struct Strides {
  Index batch = 0;    ///< From one sequence to the next.
  Index token = 0;    ///< From one token to the next.
  Index head = 0;     ///< From one head to the next.
  Index channel = 1;  ///< From one channel to the next.

  /// Compares all four strides.
  bool operator==(const Strides&) const = default;
};

}  // namespace posenc
