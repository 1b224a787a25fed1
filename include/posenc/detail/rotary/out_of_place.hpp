// What `apply_to` adds to the driver: the channels that do not rotate have to be copied, and the
// two sides may differ in storage order.
#pragma once

#include "posenc/detail/rotary/driver.hpp"
#include "posenc/detail/simd/transfer.hpp"

namespace posenc::detail {

/// Some channels of every head, for evenly spaced rows, in as few blocks as can be.
template <class S, class D>
void copy_channels(const Operand<S, D>& x, Range rows, Range channels) {
  if (channels.count == 0) return;
  const bool by_token = x.destination.channel_stride == 1 && rows.count < x.source.heads;
  for (Index i = 0; i < (by_token ? rows.count : x.source.heads); ++i) {
    const auto block = [&]<class T>(const TensorView<T>& view) {
      return View<T>{view.at(rows.first, 0, channels.first) +
                         i * (by_token ? view.token_stride : view.head_stride),
                     by_token ? view.heads : rows.count, channels.count,
                     by_token ? view.head_stride : view.token_stride, view.channel_stride};
    };
    transfer_block<Write::Assign>(block(x.source), block(x.destination));
  }
}

/// Copies the gaps between the channels that the driver writes.
template <class S, class D>
void copy_still_channels(const HeadShape& shape, const Operand<S, D>& x, Range rows) {
  Index done = 0;
  const int sides = shape.pairing == Pairing::Halves ? 2 : 1;
  for (int side = 0; side < sides; ++side) {
    for (const Range pairs : shape.turning) {
      const Index first = x.offset + side * shape.pairs + pairs.first * shape.spacing();
      copy_channels(x, rows, {done, first - done});
      done = first + pairs.count * shape.spacing();
    }
  }
  copy_channels(x, rows, {done, x.source.channels - done});
}

template <class S, class D, class C>
void rotate_and_copy(const RotaryDriver<C>& driver, const Operand<S, D>& x, Range rows) {
  const HeadShape& shape = driver.shape;
  const bool all_turn =
      shape.turning.size() == 1 && 2 * shape.turning[0].count == x.source.channels;
  if (x.in_place || all_turn) return driver.walk(rows, x);
  const Index most =
      x.by_columns() ? rows.count
                     : (std::max)(tuning::tokens_per_copy, tuning::elements_per_copy / x.cols());
  for (Index row = rows.first; row < rows.end();) {
    const Range some = x.evenly_spaced({row, (std::min)(most, rows.end() - row)});
    driver.walk(some, x);
    copy_still_channels(shape, x, some);
    row = some.end();
  }
}

/// Between storage orders, one side would be read against its grain. So a few tokens of one head
/// at a time are transposed through row-major buffers.
template <class S, class D, class C>
POSENC_DETAIL_NOINLINE void rotate_staged(const RotaryDriver<C>& driver, const Operand<S, D>& x,
                                          Range rows) {
  constexpr Index capacity = tuning::staged_bytes / Index{sizeof(C)};
  Scratch<S, capacity> source_space;
  Scratch<D, capacity> destination_space;
  const Index channels = x.source.channels;
  for (Index row = rows.first; row < rows.end();) {
    const Range some = x.evenly_spaced({row, (std::min)(capacity / channels, rows.end() - row)});
    const View<S> from = source_space.view(some.count, channels);
    const View<D> to = destination_space.view(some.count, channels);
    const Operand<S, D> staged{TensorView<const S>::of(from.read_only(), 1, channels),
                               TensorView<D>::of(to, 1, channels), x.offset, false};
    AngleSource<C> angles = driver.angles;
    angles.first_token = driver.angles.token_of(some.first);
    const RotaryDriver<C> from_here{driver.shape, angles, driver.direction};
    for (Index head = 0; head < x.source.heads; ++head) {
      copy_block(x.source.head(some, head), from);
      from_here.walk({0, some.count}, staged);
      copy_still_channels(driver.shape, staged, {0, some.count});
      copy_block(to.read_only(), x.destination.head(some, head));
    }
    row = some.end();
  }
}

template <class S, class D, class C>
void rotate_into(const RotaryDriver<C>& driver, const Executor& executor, const Operand<S, D>& x) {
  const bool staged = x.source.column_major() != x.destination.column_major() &&
                      x.source.tokens >= tuning::min_column_tokens &&
                      x.source.channels * Index{sizeof(C)} <= tuning::staged_bytes;
  split_rows(executor, x.rows(), x.cols(), [&](Range rows) {
    if (staged) {
      rotate_staged(driver, x, rows);
    } else {
      rotate_and_copy(driver, x, rows);
    }
  });
}

}  // namespace posenc::detail
