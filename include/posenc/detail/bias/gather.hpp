// Writing one row of scores from entries that are looked up.
#pragma once

#include <cstdint>
#include <type_traits>

#include "posenc/detail/simd/transfer.hpp"

namespace posenc::detail {

/// Writes or adds one value to `count` contiguous elements.
template <Write W, class D>
void write_same(Compute<D> value, D* to, Index count) {
  dispatch<Compute<D>>(count, [&](auto target) { write_constant<W>(target, value, to, count); });
}

/// The path for any format and strides. Single loads fill a strip, which is then written at once.
template <Write W, class S, class D>
POSENC_DETAIL_NOINLINE void gather_in_strips(const S* table, Index stride, const std::int32_t* at,
                                             View<D> to) {
  Scratch<Compute<D>, tuning::bias_strip> space;
  for (Index col = 0; col < to.cols; col += tuning::bias_strip) {
    const View<Compute<D>> values = space.view(1, (std::min)(tuning::bias_strip, to.cols - col));
    POSENC_DETAIL_UNROLL
    for (Index i = 0; i < values.cols; ++i) values.data[i] = load_one(table + at[col + i] * stride);
    transfer_by_rows<W>(values.read_only(), to.middle_cols(col, values.cols));
  }
}

/// Writes `table[at[i] * stride]` to element i of `to`, which is one row.
template <Write W, class S, class D>
void gather_row(const S* table, Index stride, const std::int32_t* at, View<D> to) {
  using C = Compute<D>;
  dispatch<C>(stride == 1 && to.row_major() ? to.cols : 1, [&]<class Target>(Target target) {
    if constexpr (VectorTarget<Target> && std::is_same_v<S, C>) {
      write_gathered<W>(target, table, at, to.data, to.cols);
    } else {
      gather_in_strips<W>(table, stride, at, to);
    }
  });
}

}  // namespace posenc::detail
