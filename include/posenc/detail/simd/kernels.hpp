// The kernels, as the drivers call them. Each runs on the instruction set in use.
#pragma once

#include <cstdint>

#include "posenc/detail/simd/operands.hpp"
#include "posenc/instruction_set.hpp"

namespace posenc::detail {

/// The kernel for heads of so many contiguous pairs. Pairs that are not contiguous count as 1.
template <class S, class D>
RowKernel<Compute<S>> row_kernel(Pairing pairing, Index pairs);

/// The kernel for columns of so many tokens. `packed_pairs` is the number of pairs if they are
/// interleaved, their columns have no gaps and they are best taken as one stretch, and otherwise 0.
template <class S, class D>
ColumnKernel<Compute<S>> column_kernel(Index tokens, Index packed_pairs);

/// Each pair's `Phase<float>` at a small position, from `TurnRate::fraction` alone. What that
/// leaves out of the 64-bit phase is less than the position, and so seldom carries into its top
/// half. Returns false if it might have.
POSENC_DETAIL_COMPILED bool write_rough_phases(RoughRates rates, std::uint32_t position,
                                               Index count, std::uint32_t* phases);

/// `anchor_angle` of each phase.
template <class C>
void write_anchors(const Phase<C>* phases, Index count, C magnitude, AnchorAngles<C>& anchors);

/// One pair's angles at consecutive positions: its 32 steps added to each anchor in turn.
template <class C>
void write_angle_column(Angle<const C*> steps, const AnchorAngles<C>& anchors, Index anchor_count,
                        Angle<C*> column);

/// Writes or adds each pair's sine to its first channel, and its cosine to its second. `contiguous`
/// promises that they are laid out as P says, with no gaps. Otherwise any strides will do.
template <Write W, Pairing P, class D>
void write_angle_rows(const AngleRows<Compute<D>>& angles, Index pairs, const PairView<D>& to,
                      bool contiguous);

/// One row of ALiBi's bias.
template <Write W, class D>
void write_linear_bias(LinearBiasRow row, D* to, Index count);

/// Writes, adds or multiplies by one value.
template <Write W, class D>
void write_constant(Compute<D> value, D* to, Index count);

/// Writes or adds `table[at[i]]` to `to[i]`.
template <Write W, class D>
void write_gathered(const Compute<D>* table, const std::int32_t* at, D* to, Index count);

/// One row of T5's bias, for listed keys.
template <class D>
void add_looked_up_bias(LookedUpBiasRow<Compute<D>> row, D* to, Index count);

/// How many of these unsigned ids count upwards from `first`.
template <class Id>
Index count_run(const Id* ids, Id first, Index count);

/// `ids[i] - base` as 32-bit integers. Returns whether all of them are within `max_key_offset`.
template <class Id>
bool write_key_offsets(const Id* ids, Id base, std::int32_t* offsets, Index count);

/// to = transpose of from, for two row-major views.
template <class T>
void transpose_block(View<const T> from, View<T> to);

/// `transfer_block`, always row by row. It uses vectors if both views are row-major.
template <Write W, class S, class D>
void transfer_by_rows(View<const S> from, View<D> to);

/// to = from, or to += from, at any strides, converting between formats with one rounding.
template <Write W, class S, class D>
void transfer_block(View<const S> from, View<D> to);

}  // namespace posenc::detail

#ifdef POSENC_DETAIL_DEFINE_ENCODERS
#include "posenc/detail/simd/dispatch.hpp"
#endif
