// The weights of a decoder-only Transformer, in a form that fits GPT-2, Llama and Gemma 3.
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

/// LayerNorm if it has a bias, RMSNorm if not, and nothing if it has no gain either.
/// A gain that is narrower than a row acts on each head.
struct Norm {
  Vector gain{};
  std::optional<Vector> bias{};
  float epsilon = 0;

  Matrix operator()(Matrix x) const {
    if (gain.size() == 0) return x;
    Eigen::Map<Matrix> parts(x.data(), x.size() / gain.size(), gain.size());
    for (auto row : parts.rowwise()) {
      if (bias) row.array() -= row.mean();
      row = row.cwiseProduct(gain) / std::sqrt(row.array().square().mean() + epsilon);
      if (bias) row += *bias;
    }
    return x;
  }
};

enum class Activation { Gelu, Silu };

inline Matrix activate(Activation activation, const Matrix& x) {
  const auto h = x.array();
  if (activation == Activation::Silu) return h / (1.0f + (-h).exp());
  const float slope = std::sqrt(2.0f / std::numbers::pi_v<float>);
  return 0.5f * h * (1.0f + (slope * (h + 0.044715f * h.cube())).tanh());
}

struct FeedForward {
  Activation activation;
  std::optional<Linear> gate;
  Linear up;
  Linear down;

  Matrix operator()(const Matrix& x) const {
    if (!gate) return down(activate(activation, up(x)));
    return down(activate(activation, (*gate)(x)).cwiseProduct(up(x)));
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

  // Only Gemma 3 has the rest.
  Norm query_norm{};
  Norm key_norm{};
  Norm after_attention{};
  Norm after_feed_forward{};
  std::optional<Index> window{};
};

struct Model {
  Index heads = 0;
  Index kv_heads = 0;
  Index head_dim = 0;
  float softmax_scale = 1;
  float embedding_scale = 1;
  Matrix embeddings;
  Matrix position_table;  ///< Empty unless the model has a learned one.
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
