#pragma once

#include "posenc/detail/base/view.hpp"

namespace posenc::detail {

/// batch x tokens x heads x channels, lowered to a pointer and strides that count elements. A
/// matrix is a batch of one. The tokens of all sequences, one sequence after another, are its rows.
template <class T>
struct TensorView {
  T* data = nullptr;
  Index batch = 1;
  Index tokens = 0;
  Index heads = 0;
  Index channels = 0;
  Index batch_stride = 0;
  Index token_stride = 0;
  Index head_stride = 0;
  Index channel_stride = 1;

  /// A matrix whose columns are `heads` heads of `channels` each.
  static TensorView of(const View<T>& matrix, Index heads, Index channels) {
    return {.data = matrix.data,
            .tokens = matrix.rows,
            .heads = heads,
            .channels = channels,
            .token_stride = matrix.row_stride,
            .head_stride = channels * matrix.col_stride,
            .channel_stride = matrix.col_stride};
  }

  [[nodiscard]] Index rows() const { return batch * tokens; }
  [[nodiscard]] Index cols() const { return heads * channels; }
  [[nodiscard]] bool empty() const { return rows() == 0 || cols() == 0; }

  /// Whether neighbours in memory are neighbouring tokens, as in a column-major matrix.
  [[nodiscard]] bool column_major() const {
    return channel_stride != 1 && token_stride == 1 && tokens > 1;
  }

  [[nodiscard]] T* at(Index row, Index head, Index channel) const {
    // The test spares a matrix the division.
    const Index sequence = row < tokens ? 0 : row / tokens;
    return data + sequence * batch_stride + (row - sequence * tokens) * token_stride +
           head * head_stride + channel * channel_stride;
  }

  /// One head of some rows of one sequence, as a matrix.
  [[nodiscard]] View<T> head(Range rows, Index head) const {
    return {at(rows.first, head, 0), rows.count, channels, token_stride, channel_stride};
  }

  /// How many rows from this one on belong to its sequence, and so lie `token_stride` apart.
  [[nodiscard]] Index rows_left_in_sequence(Index row) const {
    return tokens - (row < tokens ? row : row % tokens);
  }
};

}  // namespace posenc::detail
