// The forward pass. Its position code is the three posenc calls below, whatever the encoder.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include <posenc/posenc.hpp>

#include "common.hpp"
#include "model.hpp"

namespace decoder {

/// One sequence of up to `capacity` tokens, and its KV cache. It borrows the model.
template <posenc::PositionEncoder Encoder>
class Decoder {
 public:
  // NOLINTNEXTLINE(modernize-pass-by-value): moving a RoPE copies it.
  Decoder(const Model& model, const Encoder& encoder, Index capacity,
          std::int64_t first_position = 0)
      : model_(model), encoder_(encoder), capacity_(capacity), first_position_(first_position) {
    const Index width = model.kv_heads * model.head_dim;
    for (std::size_t layer = 0; layer < model.layers.size(); ++layer)
      caches_.push_back({Matrix(capacity, width), Matrix(capacity, width)});
  }

  /// Appends the tokens, and returns their hidden states for `Model::logits`.
  Matrix feed(std::span<const Token> tokens) {
    if (std::ssize(tokens) > capacity_ - length_)
      fail("the cache holds ", capacity_, " tokens, got ", length_ + std::ssize(tokens));
    Matrix x = embed(tokens);
    posenc::encode_embeddings(encoder_, x, new_positions());
    auto cache = caches_.begin();
    for (const Layer& layer : model_.layers) {
      x += attend(layer, *cache++, layer.attention_norm(x));
      x += layer.feed_forward(layer.feed_forward_norm(x));
    }
    length_ += x.rows();
    return x;
  }

 private:
  struct Cache {
    Matrix keys;
    Matrix values;
  };

  posenc::Positions all_positions() const { return posenc::starting_at(first_position_); }
  posenc::Positions new_positions() const { return posenc::starting_at(first_position_ + length_); }

  Matrix embed(std::span<const Token> tokens) const {
    const Index vocabulary = model_.embeddings.rows();
    Matrix x(std::ssize(tokens), model_.embeddings.cols());
    for (Index row = 0; const Token token : tokens) {
      if (token < 0 || token >= vocabulary)
        fail("token ", token, " is outside the vocabulary of ", vocabulary);
      x.row(row++) = model_.embeddings.row(token);
    }
    return x;
  }

  Matrix attend(const Layer& layer, Cache& cache, const Matrix& x) const {
    const Index dim = model_.head_dim;
    const Index seen = length_ + x.rows();
    Matrix queries = layer.query(x) / std::sqrt(static_cast<float>(dim));
    cache.keys.middleRows(length_, x.rows()) = layer.key(x);
    cache.values.middleRows(length_, x.rows()) = layer.value(x);
    posenc::encode_qk(encoder_, queries, cache.keys.middleRows(length_, x.rows()), new_positions());

    Matrix mixed(x.rows(), queries.cols());
    Matrix scores(x.rows(), seen);
    for (Index head = 0; head < model_.heads; ++head) {
      const Index kv_head = head / (model_.heads / model_.kv_heads);
      const auto keys = cache.keys.block(0, kv_head * dim, seen, dim);
      const auto values = cache.values.block(0, kv_head * dim, seen, dim);
      scores.noalias() = queries.middleCols(head * dim, dim) * keys.transpose();
      posenc::bias_scores(encoder_, scores, head, new_positions(), all_positions());
      causal_softmax(scores);
      mixed.middleCols(head * dim, dim).noalias() = scores * values;
    }
    return layer.output(mixed);
  }

  /// The queries are the last of the keys.
  static void causal_softmax(Matrix& scores) {
    for (Index query = 0; query < scores.rows(); ++query) {
      const Index ahead = scores.rows() - 1 - query;
      auto visible = scores.row(query).head(scores.cols() - ahead).array();
      visible = (visible - visible.maxCoeff()).exp();
      visible *= 1.0f / visible.sum();
      scores.row(query).tail(ahead).setZero();
    }
  }

  const Model& model_;
  Encoder encoder_;
  Index capacity_;
  std::int64_t first_position_;
  Index length_ = 0;
  std::vector<Cache> caches_;
};

}  // namespace decoder
