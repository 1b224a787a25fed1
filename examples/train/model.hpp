// Two residual layers of causal attention, forward and backward, written once for every encoder.
#pragma once

#include <array>
#include <cmath>
#include <concepts>

#include <posenc/posenc.hpp>

#include "parameters.hpp"
#include "task.hpp"

namespace train {

/// Softmax over the first `count` entries of a row, and zero for the rest.
inline void softmax(Matrix::RowXpr row, Index count) {
  // The floor keeps subnormal numbers, which are slow, out of the products that follow.
  row.array() = (row.array() - row.head(count).maxCoeff()).max(-30.0f).exp();
  row.tail(row.size() - count).setZero();
  row /= row.sum();
}

/// One sequence's forward pass, which keeps what its backward pass needs. It borrows its inputs.
template <posenc::PositionEncoder Encoder>
class Pass {
 public:
  Pass(Parameters& parameters, const Encoder& encoder, const Tokens& tokens)
      : parameters_(parameters), encoder_(encoder), tokens_(tokens) {
    hidden_.resize(tokens.size(), width);
    for (Index t = 0; t < tokens.size(); ++t)
      hidden_.row(t) = parameters.embeddings.value.row(tokens[t]);
    posenc::encode_embeddings(encoder_, hidden_, positions_);
    for (std::size_t i = 0; i < depth; ++i) hidden_ += attend(parameters.layers[i], saved_[i]);
    predictions_ = hidden_ * parameters.readout.value;
    for (Index t = 0; t < tokens.size(); ++t) softmax(predictions_.row(t), vocabulary);
  }

  /// The share of answers that are right. The first `lag` positions have none to give.
  double accuracy() const {
    double right = 0;
    for (Index t = lag; t < tokens_.size(); ++t) {
      Index guess = 0;
      predictions_.row(t).maxCoeff(&guess);
      if (guess == tokens_[t - lag]) ++right;
    }
    return right / static_cast<double>(tokens_.size() - lag);
  }

  /// Adds the gradient of the summed cross-entropy to the parameters'.
  void backward() {
    Matrix d_logits = predictions_;
    d_logits.topRows(lag).setZero();
    for (Index t = lag; t < tokens_.size(); ++t) d_logits(t, tokens_[t - lag]) -= 1.0f;

    Matrix d_hidden = back_through(parameters_.readout, hidden_, d_logits);
    for (std::size_t i = depth; i-- > 0;)
      d_hidden += attend_backward(parameters_.layers[i], saved_[i], d_hidden);
    for (Index t = 0; t < tokens_.size(); ++t)
      parameters_.embeddings.gradient.row(tokens_[t]) += d_hidden.row(t);
    if constexpr (learns_a_table)
      encoder_.accumulate_gradient(parameters_.position_table.gradient, d_hidden, positions_);
  }

 private:
  static constexpr bool learns_a_table = std::same_as<Encoder, posenc::LearnedPE<float>>;

  struct Saved {
    Matrix input;
    Matrix qkv;  ///< With q and k encoded.
    std::array<Matrix, heads> attention;
    Matrix mixed;
  };

  static float score_scale() { return 1.0f / std::sqrt(static_cast<float>(head_dim)); }
  static auto q(auto& qkv, Index head) { return qkv.middleCols(head * head_dim, head_dim); }
  static auto k(auto& qkv, Index head) { return q(qkv, heads + head); }
  static auto v(auto& qkv, Index head) { return q(qkv, 2 * heads + head); }

  /// For y = x * weights: adds to the weights' gradient, and returns that of x.
  static Matrix back_through(Parameter& weights, const Matrix& x, const Matrix& d_y) {
    weights.gradient.noalias() += x.transpose() * d_y;
    return d_y * weights.value.transpose();
  }

  Matrix attend(const Layer& layer, Saved& saved) const {
    saved.input = hidden_;
    Matrix& qkv = saved.qkv = hidden_ * layer.qkv.value;
    posenc::encode_qk(encoder_, qkv.leftCols(width), qkv.middleCols(width, width), positions_);

    saved.mixed.resize(qkv.rows(), width);
    for (Index head = 0; Matrix & scores : saved.attention) {
      scores.noalias() = score_scale() * q(qkv, head) * k(qkv, head).transpose();
      posenc::bias_scores(encoder_, scores, head, positions_, positions_);
      for (Index t = 0; t < scores.rows(); ++t) softmax(scores.row(t), t + 1);
      saved.mixed.middleCols(head * head_dim, head_dim).noalias() = scores * v(qkv, head);
      ++head;
    }
    return saved.mixed * layer.output.value;
  }

  Matrix attend_backward(Layer& layer, const Saved& saved, const Matrix& d_output) const {
    const Matrix d_mixed = back_through(layer.output, saved.mixed, d_output);
    Matrix d_qkv(d_output.rows(), 3 * width);
    for (Index head = 0; const Matrix& attention : saved.attention) {
      const auto d_head = d_mixed.middleCols(head * head_dim, head_dim);
      Matrix d_scores = d_head * v(saved.qkv, head).transpose();
      for (Index t = 0; t < d_scores.rows(); ++t) {
        const float mean = d_scores.row(t).dot(attention.row(t));
        d_scores.row(t).array() = attention.row(t).array() * (d_scores.row(t).array() - mean);
      }
      q(d_qkv, head).noalias() = score_scale() * d_scores * k(saved.qkv, head);
      k(d_qkv, head).noalias() = score_scale() * d_scores.transpose() * q(saved.qkv, head);
      v(d_qkv, head).noalias() = attention.transpose() * d_head;
      ++head;
    }
    // Adding a fixed table or bias leaves a gradient as it is; a rotation must be undone.
    if constexpr (posenc::includes(Encoder::acts_on, posenc::ActsOn::QueriesAndKeys))
      encoder_.backward(d_qkv.leftCols(2 * width), positions_);
    return back_through(layer.qkv, saved.input, d_qkv);
  }

  Parameters& parameters_;
  const Encoder& encoder_;
  const Tokens& tokens_;
  posenc::Positions positions_ = posenc::starting_at(0);
  std::array<Saved, depth> saved_;
  Matrix hidden_;
  Matrix predictions_;
};

}  // namespace train
