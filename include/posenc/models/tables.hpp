/// \file
/// Describes the trained tables in a model's weights, so that you can build an encoder on them.
#pragma once

#include <optional>

#include "posenc/core/index.hpp"
#include "posenc/encoders/learned.hpp"
#include "posenc/encoders/t5_bias.hpp"
#include "posenc/positions/grid.hpp"

namespace posenc {

/// Describes a model's trained table of position embeddings. Build its encoder with
/// `LearnedPE<T>::view(weights, table.options)`.
struct LearnedTable {
  Index rows = 0;              ///< The rows of the stored weights, reserved ones included.
  Index dim = 0;               ///< The width of the embeddings.
  LearnedOptions options{};    ///< Which rows are reserved.
  std::optional<Grid> grid{};  ///< In a vision model, the patches that it was trained on.
  Index class_rows = 0;        ///< How many rows come before those patches.
};

/// Describes a model's trained table of T5 biases. Build its encoder with
/// `T5Bias<T>::view(weights, table.direction, table.options)`.
struct T5Table {
  /// The rows of the table, a config's `relative_attention_num_buckets`.
  Index buckets = 0;
  /// The columns of the table, one per attention head.
  Index heads = 0;
  /// Which keys the buckets tell apart. It is `Causal` in a decoder.
  T5Direction direction = T5Direction::Bidirectional;
  /// How far the buckets reach.
  T5Options options{};
  /// Whether each layer has a table of its own, as in UMT5. Otherwise all layers share one.
  bool per_layer = false;
};

}  // namespace posenc
