// The trained tables that a model's weights hold, described so that an encoder can be built on
// them.
#pragma once

#include <optional>

#include "posenc/core/index.hpp"
#include "posenc/encoders/learned.hpp"
#include "posenc/encoders/t5_bias.hpp"
#include "posenc/positions/grid.hpp"

namespace posenc {

/// A table of position embeddings: `LearnedPE<T>::view(weights, table.options)`.
struct LearnedTable {
  Index rows = 0;              ///< Of the stored weights, reserved rows included.
  Index dim = 0;               ///< The width of the embeddings.
  LearnedOptions options{};    ///< Which rows are reserved.
  std::optional<Grid> grid{};  ///< The patches of the image size that it was trained on.
  Index class_rows = 0;        ///< The rows before those patches.
};

/// A table of buckets x heads: `T5Bias<T>::view(weights, table.direction, table.options)`.
struct T5Table {
  Index buckets = 0;  ///< The rows: `relative_attention_num_buckets`.
  Index heads = 0;    ///< The columns.
  T5Direction direction = T5Direction::Bidirectional;  ///< Causal in a decoder.
  T5Options options{};                                 ///< How far the buckets reach.
  bool per_layer = false;  ///< Each layer has its own weights, as in UMT5. Otherwise all share one.
};

}  // namespace posenc
