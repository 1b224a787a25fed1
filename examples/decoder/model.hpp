// The weights of a decoder-only Transformer, in a form that fits both GPT-2 and Llama.
// Rows are tokens and columns are channels.
#pragma once

#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "common.hpp"

namespace decoder {

struct Linear {
  Matrix weight;  ///< Outputs x inputs.
  Vector bias;

  Matrix operator()(const Matrix& x) const {
    Matrix y = x * weight.transpose();
    y.rowwise() += bias;
    return y;
  }
};

/// LayerNorm if it has a bias, and RMSNorm if not.
struct Norm {
  Vector gain;
  std::optional<Vector> bias;
  float epsilon = 0;

  Matrix operator()(Matrix x) const {
    for (auto row : x.rowwise()) {
      if (bias) row.array() -= row.mean();
      row = row.cwiseProduct(gain) / std::sqrt(row.array().square().mean() + epsilon);
      if (bias) row += *bias;
    }
    return x;
  }
};

/// SwiGLU if it has a gate, and GELU if not.
struct FeedForward {
  std::optional<Linear> gate;
  Linear up;
  Linear down;

  Matrix operator()(const Matrix& x) const {
    Matrix hidden = up(x);
    auto h = hidden.array();
    if (gate) {
      const Matrix g = (*gate)(x);
      h *= g.array() / (1.0f + (-g.array()).exp());
    } else {
      const float slope = std::sqrt(2.0f / std::numbers::pi_v<float>);
      h *= 0.5f * (1.0f + (slope * (h + 0.044715f * h.cube())).tanh());
    }
    return down(hidden);
  }
};

struct Layer {
  Norm attention_norm;
  Linear query;
  Linear key;
  Linear value;
  Linear output;
  Norm feed_forward_norm;
  FeedForward feed_forward;
};

struct Model {
  Index heads = 0;
  Index kv_heads = 0;
  Index head_dim = 0;
  Matrix embeddings;
  std::vector<Layer> layers;
  Norm final_norm;
  std::optional<Matrix> unembeddings;  ///< Unset if tied to the embeddings.

  Matrix logits(const Matrix& hidden) const {
    Matrix result = final_norm(hidden) * (unembeddings ? *unembeddings : embeddings).transpose();
    if (!result.allFinite()) fail("the logits are not finite, so the weights overflow fp32");
    return result;
  }
};

}  // namespace decoder
