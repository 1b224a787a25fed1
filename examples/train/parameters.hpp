// The model's weights, and Adam to train them.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include <posenc/posenc.hpp>

#include "task.hpp"

namespace train {

using Matrix = posenc::RowMatrix<float>;

inline constexpr Index heads = 4;
inline constexpr Index head_dim = 8;
inline constexpr Index width = heads * head_dim;
inline constexpr std::size_t depth = 2;

class Parameter {
 public:
  /// Uniform with mean 0. The standard's distributions would differ between C++ libraries.
  Parameter(Index rows, Index cols, float stddev, Random& random)
      : value(rows, cols), gradient(Matrix::Zero(rows, cols)), mean_(gradient), square_(gradient) {
    for (float& weight : value.reshaped())
      weight =
          std::numbers::sqrt3_v<float> * stddev * (static_cast<float>(random()) * 0x1p-31f - 1.0f);
  }

  /// Steps count from 1.
  void adam_step(float rate, int step) {
    const auto unbias = [&](double decay) { return static_cast<float>(1 - std::pow(decay, step)); };
    mean_ = 0.9f * mean_ + 0.1f * gradient;
    square_ = 0.99f * square_ + 0.01f * gradient.cwiseAbs2();
    value.array() -=
        rate / unbias(0.9) * mean_.array() / ((square_.array() / unbias(0.99)).sqrt() + 1e-8f);
    gradient.setZero();
  }

  Matrix value;
  Matrix gradient;

 private:
  Matrix mean_;
  Matrix square_;
};

struct Layer {
  explicit Layer(Random& random)
      : qkv(width, 3 * width, 0.1f, random), output(width, width, 0.1f, random) {}

  Parameter qkv;
  Parameter output;
};

struct Parameters {
  explicit Parameters(Random& random)
      : embeddings(vocabulary, width, 0.7f, random),
        position_table(trained_length, width, 0.7f, random),
        layers{Layer(random), Layer(random)},
        readout(width, vocabulary, 0.1f, random) {}

  void adam_step(float rate, int step) {
    for (Parameter* parameter : {&embeddings, &position_table, &readout})
      parameter->adam_step(rate, step);
    for (Layer& layer : layers) {
      layer.qkv.adam_step(rate, step);
      layer.output.adam_step(rate, step);
    }
  }

  Parameter embeddings;      ///< As large as a sinusoidal table's entries, so neither drowns.
  Parameter position_table;  ///< Only LearnedPE reads it.
  std::array<Layer, depth> layers;
  Parameter readout;
};

}  // namespace train
