// The kernels on views of any strides. What is not contiguous passes through a small buffer that
// is, so every layout meets the same arithmetic.
#pragma once

#include <cstring>
#include <type_traits>

#include "posenc/core/aligned.hpp"
#include "posenc/core/view.hpp"
#include "posenc/kernels/dispatch.hpp"

namespace posenc::detail {

/// Uninitialised stack space for a row-major block.
template <class T, Index Size>
class Scratch {
 public:
  Scratch() {}  // NOLINT(modernize-use-equals-default): `Scratch{}` must not clear it either

  [[nodiscard]] T* data() { return values_; }
  [[nodiscard]] View<T> view(Index rows, Index cols) { return {values_, rows, cols, cols, 1}; }

 private:
  alignas(cache_line) T values_[static_cast<std::size_t>(Size)];
};

template <class T>
POSENC_DETAIL_NOINLINE void copy_elements(View<const T> from, View<T> to) {
  for (Index row = 0; row < to.rows; ++row) {
    for (Index col = 0; col < to.cols; ++col)
      std::memcpy(to.at(row, col), from.at(row, col), sizeof(T));
  }
}

/// Copies bit for bit between any two layouts.
template <class T>
POSENC_DETAIL_NOINLINE void rearrange(View<const T> from, View<T> to) {
  if (from.column_major()) {
    from = from.transposed();
    to = to.transposed();
  }
  Index rows = 0;
  Index cols = 0;
  if constexpr (std::is_floating_point_v<T>) {
    if (from.row_major() && to.column_major()) {
      rows = to.rows - to.rows % widest_vector;
      cols = to.cols - to.cols % widest_vector;
      dispatch([&](auto isa) { transpose(isa, from.block(0, 0, rows, cols), to.transposed()); });
    }
  }
  if (cols < to.cols) {
    copy_elements(from.block(0, cols, rows, to.cols - cols),
                  to.block(0, cols, rows, to.cols - cols));
  }
  if (rows < to.rows) {
    copy_elements(from.middle_rows(rows, to.rows - rows), to.middle_rows(rows, to.rows - rows));
  }
}

inline constexpr Index staged_side = 32;

template <Write W, class S, class D>
void transfer_rows(View<const S> from, View<D> to) {
  dispatch([&](auto isa) { transfer<W>(isa, from, to); });
}

template <Write W, class S, class D>
POSENC_DETAIL_NOINLINE void transfer_staged(View<const S> from, View<D> to) {
  Scratch<S, staged_side * staged_side> source_space;
  Scratch<D, staged_side * staged_side> destination_space;
  for (Index row = 0; row < to.rows; row += staged_side) {
    for (Index col = 0; col < to.cols; col += staged_side) {
      const Index rows = lesser(staged_side, to.rows - row);
      const Index cols = lesser(staged_side, to.cols - col);
      const View<D> block = to.block(row, col, rows, cols);
      const View<S> source = source_space.view(rows, cols);
      const View<D> destination = to.row_major() ? block : destination_space.view(rows, cols);
      rearrange(from.block(row, col, rows, cols), source);
      if (!to.row_major() && W == Write::Add) rearrange(block.read_only(), destination);
      transfer_rows<W>(source.read_only(), destination);
      if (!to.row_major()) rearrange(destination.read_only(), block);
    }
  }
}

/// to = from, or to += from, converting between formats with one rounding.
template <Write W, class S, class D>
void transfer_block(View<const S> from, View<D> to) {
  if (to.empty()) return;
  if (to.column_major()) {
    from = from.transposed();
    to = to.transposed();
  }
  if (from.row_major() && to.row_major()) {
    transfer_rows<W>(from, to);
  } else {
    transfer_staged<W>(from, to);
  }
}

}  // namespace posenc::detail
