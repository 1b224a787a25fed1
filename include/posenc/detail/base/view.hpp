#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "posenc/detail/base/index.hpp"

namespace posenc::detail {

// The two 16-bit formats, as the layers that know nothing of Eigen see them.
enum class Half : std::uint16_t {};
enum class BFloat16 : std::uint16_t {};

/// The type that arithmetic on stored values of type T is done in.
template <class T>
using Compute = std::conditional_t<std::is_same_v<std::remove_const_t<T>, double>, double, float>;

/// A matrix as a pointer and strides. Strides count elements and may be negative.
template <class T>
struct View {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 1;

  [[nodiscard]] T* at(Index row, Index col) const {
    return data + row * row_stride + col * col_stride;
  }

  [[nodiscard]] View block(Index row, Index col, Index row_count, Index col_count) const {
    return {at(row, col), row_count, col_count, row_stride, col_stride};
  }

  [[nodiscard]] View middle_rows(Index row, Index count) const {
    return block(row, 0, count, cols);
  }
  [[nodiscard]] View middle_cols(Index col, Index count) const {
    return block(0, col, rows, count);
  }
  [[nodiscard]] View transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  [[nodiscard]] View<const T> read_only() const {
    return {data, rows, cols, row_stride, col_stride};
  }

  [[nodiscard]] bool empty() const { return rows == 0 || cols == 0; }
  [[nodiscard]] bool row_major() const { return col_stride == 1; }
  [[nodiscard]] bool column_major() const { return !row_major() && row_stride == 1 && rows > 1; }
};

/// Copies bit for bit between two views of one shape, an element at a time.
template <class T>
POSENC_DETAIL_NOINLINE void copy_elements(View<const T> from, View<T> to) {
  for (Index row = 0; row < to.rows; ++row) {
    for (Index col = 0; col < to.cols; ++col)
      std::memcpy(to.at(row, col), from.at(row, col), sizeof(T));
  }
}

}  // namespace posenc::detail
