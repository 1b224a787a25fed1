#pragma once

#include "posenc/detail/base/view.hpp"

namespace posenc::detail {

/// batch x tokens x heads x channels, lowered to a pointer and strides that count elements. A
/// matrix is a batch of one. The tokens of all sequences, one sequence after another, are its rows.
template <class T>
struct BatchView {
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
  static BatchView of(const View<T>& matrix, Index heads, Index channels) {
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

  /// One head of one sequence, as a matrix.
  [[nodiscard]] View<T> matrix(Index sequence, Index head = 0) const {
    return {data + sequence * batch_stride + head * head_stride, tokens, channels, token_stride,
            channel_stride};
  }

  /// One head of some rows of one sequence, as a matrix.
  [[nodiscard]] View<T> head(Range rows, Index head) const {
    return {at(rows.first, head, 0), rows.count, channels, token_stride, channel_stride};
  }

  /// How many rows from this one on belong to its sequence, and so lie `token_stride` apart.
  [[nodiscard]] Index rows_left_in_sequence(Index row) const {
    return tokens - (row < tokens ? row : row % tokens);
  }

  /// The same rows as one long sequence, if they are evenly spaced. Kernels then take them at once.
  [[nodiscard]] POSENC_DETAIL_INLINE BatchView folded() const {
    const bool even = batch > 1 && (tokens == 1 || batch_stride == tokens * token_stride);
    return {data,
            even ? 1 : batch,
            even ? rows() : tokens,
            heads,
            channels,
            even ? 0 : batch_stride,
            even && tokens == 1 ? batch_stride : token_stride,
            head_stride,
            channel_stride};
  }

  /// Copies member by member. A plain copy uses wide loads, which stall the CPU if the members have
  /// just been stored one by one, and that would be most of the cost of a small call.
  template <class U = T>
  [[nodiscard]] POSENC_DETAIL_INLINE BatchView<U> copy() const {
    return {data,         batch,        tokens,      heads,         channels,
            batch_stride, token_stride, head_stride, channel_stride};
  }

  [[nodiscard]] POSENC_DETAIL_INLINE BatchView<const T> read_only() const {
    return copy<const T>();
  }
};

/// How many sequences there are, and how many tokens each has.
struct Sequences {
  Index batch;
  Index tokens;

  bool operator==(const Sequences&) const = default;
};

template <class T>
Sequences sequences_in(const View<T>& matrix) {
  return {1, matrix.rows};
}

template <class T>
Sequences sequences_in(const BatchView<T>& tensor) {
  return {tensor.batch, tensor.tokens};
}

}  // namespace posenc::detail
