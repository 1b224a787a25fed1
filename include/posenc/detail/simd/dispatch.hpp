// Hands each call of kernels.hpp to a target. A target is one instruction set's kernels, in a
// namespace of its own.
#pragma once

#include <cstring>
#include <type_traits>

#include "posenc/detail/simd/avx2.hpp"
#include "posenc/detail/simd/avx512.hpp"
#include "posenc/detail/simd/neon.hpp"
#include "posenc/detail/simd/scalar.hpp"
#include "posenc/detail/simd/sse2.hpp"
#include "posenc/instruction_set.hpp"

namespace posenc::detail {

/// Gives `kernel(target)` for the target in use, or for a narrower one that rounds as it does if
/// `length` contiguous elements would not fill its vectors. Scattered data has a length of 1.
template <class C, class Kernel>
POSENC_DETAIL_INLINE auto dispatch(Index length, const Kernel& kernel) {
  [[maybe_unused]] const int target = checked_target("instruction_set");
  [[maybe_unused]] const Index bytes = length * Index{sizeof(C)};
#if POSENC_DETAIL_AVX
  if (target == Avx512 && bytes >= 64) return kernel(avx512::Target{});
  if (target <= Avx2)
    return bytes >= 32 ? kernel(avx2::Target{}) : kernel(avx2::one_lane::Target{});
#endif
#if POSENC_DETAIL_NEON
  if (target == Neon)
    return bytes >= 16 ? kernel(neon::Target{}) : kernel(neon::one_lane::Target{});
#endif
#if POSENC_DETAIL_SSE2
  if (target == Sse2 && bytes >= 16) return kernel(sse2::Target{});
#endif
  return kernel(scalar::Target{});
}

template <class S, class D>
RowKernel<Compute<S>> row_kernel(Pairing pairing, Index pairs) {
  return dispatch<Compute<S>>(
      pairs, [&](auto target) { return row_kernel_of<S, D>(target, pairing, pairs); });
}

template <class S, class D>
ColumnKernel<Compute<S>> column_kernel(Index tokens, Index packed_pairs) {
  return dispatch<Compute<S>>(tokens + packed_pairs, [&](auto target) {
    return column_kernel_of<S, D>(target, tokens, packed_pairs);
  });
}

POSENC_DETAIL_COMPILED bool write_rough_phases(RoughRates rates, std::uint32_t position,
                                               Index count, std::uint32_t* phases) {
  return dispatch<float>(count, [&](auto target) {
    return write_rough_phases(target, rates, position, count, phases);
  });
}

template <class C>
void write_anchors(const Phase<C>* phases, Index count, C magnitude, AnchorAngles<C>& anchors) {
  dispatch<C>(count,
              [&](auto target) { write_anchors<C>(target, phases, count, magnitude, anchors); });
}

template <class C>
void write_angle_column(Angle<const C*> steps, const AnchorAngles<C>& anchors, Index anchor_count,
                        Angle<C*> column) {
  dispatch<C>(anchor_spacing, [&](auto target) {
    write_angle_column<C>(target, steps, anchors, anchor_count, column);
  });
}

template <Write W, Pairing P, class D>
void write_angle_rows(const AngleRows<Compute<D>>& angles, Index pairs, const PairView<D>& to,
                      bool contiguous) {
  dispatch<Compute<D>>(contiguous ? pairs : 1,
                       [&](auto target) { write_angle_rows<W, P>(target, angles, pairs, to); });
}

template <Write W, class D>
void write_linear_bias(LinearBiasRow row, D* to, Index count) {
  dispatch<Compute<D>>(count, [&](auto target) { write_linear_bias<W>(target, row, to, count); });
}

template <Write W, class D>
void write_constant(Compute<D> value, D* to, Index count) {
  dispatch<Compute<D>>(count, [&](auto target) { write_constant<W>(target, value, to, count); });
}

template <Write W, class D>
void write_gathered(const Compute<D>* table, const std::int32_t* at, D* to, Index count) {
  dispatch<Compute<D>>(count,
                       [&](auto target) { write_gathered<W>(target, table, at, to, count); });
}

template <class D>
void add_looked_up_bias(LookedUpBiasRow<Compute<D>> row, D* to, Index count) {
  dispatch<Compute<D>>(count, [&](auto target) { add_looked_up_bias(target, row, to, count); });
}

template <class Id>
Index count_run(const Id* ids, Id first, Index count) {
  return dispatch<float>(count, [&](auto target) { return count_run(target, ids, first, count); });
}

template <class Id>
bool write_key_offsets(const Id* ids, Id base, std::int32_t* offsets, Index count) {
  return dispatch<float>(
      count, [&](auto target) { return write_key_offsets(target, ids, base, offsets, count); });
}

template <class T>
void transpose_block(View<const T> from, View<T> to) {
  if constexpr (std::is_floating_point_v<T>) {
    const Index side = (std::min)(from.rows, from.cols);
#if POSENC_DETAIL_SSE2
    // Nothing is rounded here, so SSE2 can stand in where AVX2's vectors are too long.
    if (side >= sse2::Simd<T>::lanes && side < 2 * sse2::Simd<T>::lanes &&
        checked_target("instruction_set") <= Avx2)
      return transpose(sse2::Target{}, from, to);
#endif
    dispatch<T>(side, [&](auto target) { transpose(target, from, to); });
  } else {
    copy_elements(from.transposed(), to);
  }
}

template <Write W, class S, class D>
void transfer_by_rows(View<const S> from, View<D> to) {
  dispatch<Compute<S>>(from.row_major() && to.row_major() ? to.cols : 1,
                       [&](auto target) { transfer_rows<W>(target, from, to); });
}

/// to = from within one format, bit for bit: a trip through float would quieten a NaN.
template <class T>
POSENC_DETAIL_NOINLINE void copy_block(View<const T> from, View<T> to) {
  if (to.column_major()) {
    from = from.transposed();
    to = to.transposed();
  }
  if (to.row_major() && from.row_major()) {
    const std::size_t bytes = static_cast<std::size_t>(to.cols) * sizeof(T);
    for (Index row = 0; row < to.rows; ++row) std::memcpy(to.at(row, 0), from.at(row, 0), bytes);
  } else if (to.row_major() && from.column_major()) {
    transpose_block(from.transposed(), to);
  } else {
    copy_elements(from, to);
  }
}

/// From columns into rows, a square at a time, so that each side is used in its storage order.
template <Write W, class S, class D>
POSENC_DETAIL_NOINLINE void transfer_transposing(View<const S> from, View<D> to) {
  constexpr Index side = tuning::transposed_side;
  Scratch<S, side * side> space;
  for (Index row = 0; row < to.rows; row += side) {
    for (Index col = 0; col < to.cols; col += side) {
      const View<S> square =
          space.view((std::min)(side, to.rows - row), (std::min)(side, to.cols - col));
      copy_block(from.block(row, col, square.rows, square.cols), square);
      transfer_by_rows<W>(square.read_only(), to.block(row, col, square.rows, square.cols));
    }
  }
}

template <Write W, class S, class D>
void transfer_block(View<const S> from, View<D> to) {
  if (to.empty()) return;
  if constexpr (W == Write::Assign && std::is_same_v<S, D>) {
    copy_block(from, to);
  } else {
    if (to.column_major()) {
      from = from.transposed();
      to = to.transposed();
    }
    if (to.row_major() && from.column_major()) {
      transfer_transposing<W>(from, to);
    } else {
      transfer_by_rows<W>(from, to);
    }
  }
}

}  // namespace posenc::detail
