#pragma once

#include "posenc/core/index.hpp"

namespace posenc {

/// The sizes of a tensor. Embeddings have one head. For attention scores, the tokens are the
/// queries and `dim` is the number of keys.
struct Shape {
  Index batch = 1;
  Index tokens = 1;
  Index heads = 1;
  Index dim = 0;  ///< The channels of one head.

  bool operator==(const Shape&) const = default;
};

/// The order of a tensor's indices.
enum class Layout {
  TokensFirst,  ///< [batch, tokens, heads, dim], as in ggml, vLLM and FlashAttention.
  HeadsFirst    ///< [batch, heads, tokens, dim], as in transformers and ONNX.
};

/// How many elements lie between neighbours along each index. They may be negative, and one whose
/// size is 1 is not used.
struct Strides {
  Index batch = 0;
  Index token = 0;
  Index head = 0;
  Index channel = 1;

  bool operator==(const Strides&) const = default;
};

}  // namespace posenc
