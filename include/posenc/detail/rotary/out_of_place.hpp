// What `apply_to` adds to the driver: the channels that do not rotate have to be copied, and the
// two sides may differ in storage order.
#pragma once

#include <cstddef>
#include <span>

#include "posenc/detail/rotary/driver.hpp"
#include "posenc/detail/simd/transfer.hpp"

namespace posenc::detail {

/// Copies some channels of every head of a piece. That takes one matrix of tokens x channels per
/// head, or, where there are fewer tokens than heads, one of heads x channels per token.
template <class S, class D>
void copy_channels(const Operand<S, D>& x, const Piece& piece, Range channels) {
  if (channels.count == 0) return;
  const bool by_token = x.destination.channel_stride == 1 && piece.count < x.source.heads;
  for (Index i = 0; i < (by_token ? piece.count : x.source.heads); ++i) {
    const auto block = [&]<class T>(const BatchView<T>& view, Index first_row) {
      return View<T>{view.at(first_row, 0, channels.first) +
                         i * (by_token ? view.token_stride : view.head_stride),
                     by_token ? view.heads : piece.count, channels.count,
                     by_token ? view.head_stride : view.token_stride, view.channel_stride};
    };
    transfer_block<Write::Assign>(block(x.source, piece.source_row),
                                  block(x.destination, piece.destination_row));
  }
}

/// Copies the channels that the driver does not write. It visits the written ones in the order in
/// which they lie in a head, and copies each gap between them. Under Halves, that order is a
/// group's first channels, then its second channels, and then the next group.
template <class S, class D>
void copy_still_channels(const HeadShape& shape, const Operand<S, D>& x, const Piece& piece) {
  const int halves = shape.pairing == Pairing::Halves ? 2 : 1;
  Index done = 0;
  std::span<const Range> later = shape.rotating;
  for (Index group_end = shape.pairs_per_group; !later.empty();
       group_end += shape.pairs_per_group) {
    std::size_t in_group = 0;
    while (in_group < later.size() && later[in_group].first < group_end) ++in_group;
    for (int half = 0; half < halves; ++half) {
      for (const Range pairs : later.first(in_group)) {
        const Index first = x.offset + shape.channel_of(pairs.first) + half * shape.partner();
        copy_channels(x, piece, {done, first - done});
        done = first + pairs.count * shape.spacing();
      }
    }
    later = later.subspan(in_group);
  }
  copy_channels(x, piece, {done, x.source.channels - done});
}

/// Rotates some rows and copies their other channels. It takes a few tokens at a time, so that the
/// copy finds them in cache. Column-major data is taken whole, to keep its columns long.
template <class C, class AnyOperand>
void rotate_and_copy(const RotaryDriver<C>& driver, const AnyOperand& x, Range rows) {
  const HeadShape& shape = driver.shape;
  const bool all_rotate =
      shape.rotating.size() == 1 && 2 * shape.rotating[0].count == x.source.channels;
  if (x.in_place || all_rotate) return driver.walk(rows, x);
  const Index most =
      x.by_columns() ? rows.count
                     : (std::max)(tuning::tokens_per_copy, tuning::elements_per_copy / x.cols());
  for (Index row = rows.first; row < rows.end(); row += most) {
    const Range some{row, (std::min)(most, rows.end() - row)};
    driver.walk(some, x);
    x.for_each_piece(some, [&](const Piece& piece) { copy_still_channels(shape, x, piece); });
  }
}

/// If only one side is column-major, no walk finds both contiguous. So a few tokens of one head at
/// a time are copied to a row-major buffer, rotated into another, and copied out.
template <class C, class S, class D>
POSENC_DETAIL_NOINLINE void rotate_staged(const RotaryDriver<C>& driver, const Operand<S, D>& x,
                                          const Piece& piece) {
  constexpr Index capacity = tuning::staged_bytes / Index{sizeof(C)};
  Scratch<S, capacity> source_space;
  Scratch<D, capacity> destination_space;
  const Index channels = x.source.channels;
  AngleSource<C> angles = driver.angles;
  const RotaryDriver<C> from_here{driver.shape, angles, driver.direction};
  for (Index done = 0, count = 0; done < piece.count; done += count) {
    count = (std::min)(capacity / channels, piece.count - done);
    angles.first_row = piece.source_row + done;
    const View<S> from = source_space.view(count, channels);
    const View<D> to = destination_space.view(count, channels);
    const Operand<S, D> staged{BatchView<const S>::of(from.read_only(), 1, channels),
                               BatchView<D>::of(to, 1, channels),
                               1,
                               count,
                               x.offset,
                               false};
    for (Index head = 0; head < x.source.heads; ++head) {
      copy_block(x.source.head({piece.source_row + done, count}, head), from);
      rotate_and_copy(from_here, staged, {0, count});
      copy_block(to.read_only(), x.destination.head({piece.destination_row + done, count}, head));
    }
  }
}

/// `apply_to` starts here, in place of `RotaryDriver::run`.
template <class C, class AnyOperand>
void rotate_into(const RotaryDriver<C>& driver, ThreadsRef executor, const AnyOperand& x) {
  const bool staged = x.source.column_major() != x.destination.column_major() &&
                      x.source.tokens >= tuning::min_column_tokens &&
                      x.source.channels * Index{sizeof(C)} <= tuning::staged_bytes;
  split_rows(executor, x.rows(), x.cols(), [&](Range part) {
    if (staged) {
      x.for_each_piece(part, [&](const Piece& piece) { rotate_staged(driver, x, piece); });
    } else {
      rotate_and_copy(driver, x, part);
    }
  });
}

}  // namespace posenc::detail
