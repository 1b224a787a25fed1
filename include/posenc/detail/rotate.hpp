// The driver behind every rotation. Its input has been checked, and nothing here can fail.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <utility>

#include "posenc/detail/angles/angles.hpp"
#include "posenc/detail/operand.hpp"
#include "posenc/detail/threads.hpp"

namespace posenc::detail {

/// Which pairs to rotate, and by what.
template <class C>
struct RotaryJob {
  const HeadShape& shape;
  const AngleSource<C>& angles;
  bool backward = false;
};

/// One operand, or queries and keys that share their angles.
template <class C>
using Operands = std::initializer_list<const Operand<C>*>;

/// Multiplies a block of bytes that stand for D, with one rounding.
template <class D>
void multiply_as(Compute<D> factor, View<std::byte> block) {
  View<D> x = block.as<D>();
  if (x.column_major()) x = x.transposed();
  const Index contiguous = x.row_major() ? x.cols : 1;
  for (Index row = 0; row < x.rows; ++row) {
    for (Index col = 0; col < x.cols; col += contiguous)
      write_constant<Write::Multiply>(factor, x.at(row, col), contiguous);
  }
}

template <class C>
using Multiply = void (*)(C, View<std::byte>);

/// Rotates in place.
template <class C>
void rotate(const RotaryJob<C>& job, Operands<C> operands, const ExecutorRef& executor);

/// Rotates into the operand's destination, and copies the channels that do not rotate.
template <class C>
void rotate_into(const RotaryJob<C>& job, const Operand<C>& x, ExecutorRef executor);

#ifdef POSENC_DETAIL_DEFINE_ENCODERS

/// Row-major data goes token by token, one evenly spaced piece of memory after another. It hands
/// the kernel as many tokens at a time as share an anchor.
template <class C>
POSENC_DETAIL_NOINLINE void walk_rows(const RotaryJob<C>& job, Operands<C> operands, Range rows,
                                      const Range& pairs) {
  struct Work {
    RowKernel<C> kernel;
    PairBlock block;
    Index heads_together;
  } works[2];
  Work* work = works;
  for (const Operand<C>* x : operands)
    work++->kernel =
        x->kernels->for_rows(job.shape.pairing, x->contiguous_channels() ? pairs.count : 1);

  AngleRowReader<C> reader(job.angles, pairs);
  for (Index first = rows.first, end = 0; first < rows.end(); first = end) {
    end = rows.end();
    work = works;
    for (const Operand<C>* x : operands) {
      const Piece piece = x->piece_at(first, end);
      end = first + piece.count;
      if (piece.is_skipped()) break;
      work->block.heads = 0;  // an empty matrix may have no data to point into
      if (x->source.heads > 0) work->block = x->block(job.shape, piece, pairs, job.backward);
      work++->heads_together = x->heads_together(piece);
    }
    for (Index row = first; row < end && work != works;) {
      const AngleRows<C> angles = reader.read({row, end - row});
      for (const Work* each = works; each != work; ++each) {
        for (Index head = 0; head < each->block.heads; head += each->heads_together) {
          const Index count = (std::min)(each->heads_together, each->block.heads - head);
          each->kernel(each->block, angles, row - first, {head, count});
        }
      }
      row += angles.count;
    }
  }
}

/// Column-major data goes pair by pair, with the angles of many tokens and a few pairs at a time.
template <class C>
POSENC_DETAIL_NOINLINE void walk_columns(const RotaryJob<C>& job, Operands<C> operands, Range rows,
                                         Range pairs) {
  const bool halves = job.shape.pairing == Pairing::Halves;
  AngleColumnReader<C> reader(job.angles);
  for (Index row = rows.first, height = 0; row < rows.end(); row += height) {
    height = rows.end() - row;
    for (const Operand<C>* x : operands) height = x->piece_at(row, row + height).count;
    height = reader.start({row, height});
    for (Index pair = pairs.first; pair < pairs.end();) {
      const auto [angles, width] = reader.read({pair, pairs.end() - pair});
      for (const Operand<C>* x : operands) {
        const Piece piece = x->piece_at(row, row + height);
        if (piece.is_skipped() || x->source.heads == 0) continue;
        PairBlock block = x->block(job.shape, piece, {pair, width}, job.backward);
        // If there are no gaps between the columns, they can be taken as one, which fills the
        // vectors better. Under Halves, that is a column for all the x and another for all the y.
        const bool packed = x->source.channel_stride == height &&
                            x->destination.channel_stride == height && angles.stride == height;
        if (packed && halves) block.tokens *= std::exchange(block.pairs, 1);
        const bool one_stretch = packed && !halves && x->repays_packed_angles();
        x->kernels->for_columns(block.tokens, one_stretch ? width : 0)(block, angles);
      }
      pair += width;
    }
  }
}

/// Follows the order in which the data lies in memory. Queries and keys share one walk, and so
/// their angles, unless only one of them is column-major.
template <class C>
void walk(const RotaryJob<C>& job, Operands<C> operands, Range rows) {
  std::size_t by_columns = 0;
  for (const Operand<C>* x : operands) by_columns += x->by_columns() ? 1U : 0U;
  if (by_columns == 0) {
    for (const Range pairs : job.shape.rotating) walk_rows(job, operands, rows, pairs);
  } else if (by_columns == operands.size()) {
    for (const Range pairs : job.shape.rotating) walk_columns(job, operands, rows, pairs);
  } else {
    for (const Operand<C>* x : operands) walk(job, {x}, rows);
  }
}

template <class C>
void rotate(const RotaryJob<C>& job, Operands<C> operands, const ExecutorRef& executor) {
  const Index rows = (*operands.begin())->rows();
  Index cols = 0;
  for (const Operand<C>* x : operands) cols += x->cols();
  if (rows == 0 || cols == 0) return;
  const Index parts = parts_for(executor, rows, cols);
  if (parts <= 1) return walk(job, operands, {0, rows});
  run_in_parts(executor, rows, parts, [&](Range part) { walk(job, operands, part); });
}

// The rest is for the calls that also touch the channels that do not rotate.

/// What to do with a block of such channels, given its source and its destination.
using StillWork = FunctionRef<View<const std::byte>, View<std::byte>>;

/// Some channels of every head of a piece are one block of tokens x channels per head, or, where
/// there are fewer tokens than heads, one of heads x channels per token.
template <class C>
void for_each_block(const Operand<C>& x, const Piece& piece, Range channels, StillWork work) {
  if (channels.count == 0) return;
  const bool by_token = x.destination.channel_stride == 1 && piece.count < x.source.heads;
  for (Index i = 0; i < (by_token ? piece.count : x.source.heads); ++i) {
    const auto block = [&]<class Byte>(const BatchView<Byte>& view, Index row) {
      return View<Byte>{view.at(by_token ? row + i : row, by_token ? 0 : i, channels.first),
                        by_token ? view.heads : piece.count, channels.count,
                        by_token ? view.head_stride : view.token_stride, view.channel_stride};
    };
    work(block(x.source, piece.source_row), block(x.destination, piece.destination_row));
  }
}

/// Visits the channels that rotate in the order in which they lie in a head, and hands `work` each
/// gap between them. Under Halves, that order is a group's first channels, then its second
/// channels, and then the next group.
template <class C>
void for_each_gap(const HeadShape& shape, const Operand<C>& x, const Piece& piece, StillWork work) {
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
        for_each_block(x, piece, {done, first - done}, work);
        done = first + pairs.count * shape.spacing();
      }
    }
    later = later.subspan(in_group);
  }
  for_each_block(x, piece, {done, x.source.channels - done}, work);
}

/// Rotates some rows, and hands their other channels to `work`. It takes a few tokens at a time, so
/// that `work` finds them in cache. Column-major data is taken whole, to keep its columns long.
template <class C>
void walk_with_gaps(const RotaryJob<C>& job, const Operand<C>& x, Range rows, StillWork work) {
  Index rotating = 0;
  for (const Range pairs : job.shape.rotating) rotating += 2 * pairs.count;
  if (rotating == x.source.channels) return walk(job, {&x}, rows);
  const Index most =
      x.by_columns() ? rows.count
                     : (std::max)(tuning::tokens_per_copy, tuning::elements_per_copy / x.cols());
  for (Index row = rows.first; row < rows.end();) {
    const Index end = (std::min)(row + most, rows.end());
    walk(job, {&x}, {row, end - row});
    while (row < end) {
      const Piece piece = x.piece_at(row, end);
      if (!piece.is_skipped()) for_each_gap(job.shape, x, piece, work);
      row += piece.count;
    }
  }
}

/// If only one side is column-major, no walk finds both contiguous. So that side goes through a
/// row-major buffer, a few tokens of one head at a time. Their angles are made once for all heads.
template <class C>
POSENC_DETAIL_NOINLINE void rotate_staged(const RotaryJob<C>& job, const Operand<C>& x,
                                          const Piece& piece) {
  Scratch<std::byte, tuning::staged_bytes> space;
  Scratch<C, tuning::staged_bytes / Index{sizeof(C)}> table;
  const Range rows{piece.source_row, piece.count};
  write_angle_table(job.angles, rows, {0, job.shape.pairs}, table.data());
  const AngleSource<C> angles{.prepared = table.view(rows.count, 2 * job.shape.pairs).read_only()};
  const View<std::byte> buffer = space.view(rows.count, x.source.channels);
  const bool from_columns = x.source.column_major();
  for (Index head = 0; head < x.source.heads; ++head) {
    const View<const std::byte> from = x.source.head(rows, head);
    const View<std::byte> to = x.destination.head({piece.destination_row, rows.count}, head);
    Operand<C> staged{as_batch(from_columns ? buffer.read_only() : from),
                      as_batch(from_columns ? to : buffer),
                      {1, rows.count},
                      x.offset,
                      x.kernels};
    staged.source.unit = x.source.unit;
    staged.destination.unit = x.destination.unit;
    if (from_columns) x.copiers->within_source(from, buffer);
    walk_with_gaps<C>({job.shape, angles}, staged, {0, rows.count},
                      x.copiers->source_to_destination);
    if (!from_columns) x.copiers->within_destination(buffer.read_only(), to);
  }
}

template <class C>
void rotate_into(const RotaryJob<C>& job, const Operand<C>& x, ExecutorRef executor) {
  if (x.copiers == nullptr) return rotate(job, {&x}, executor);
  const bool mixed = x.source.column_major() != x.destination.column_major() &&
                     x.source.tokens >= tuning::min_column_tokens;
  const Index most_staged = mixed ? tuning::staged_bytes / Index{sizeof(C)} / x.source.channels : 0;
  split_rows(executor, x.rows(), x.cols(), [&](Range rows) {
    if (most_staged == 0) return walk_with_gaps(job, x, rows, x.copiers->source_to_destination);
    for (Index row = rows.first; row < rows.end();) {
      const Piece piece = x.piece_at(row, (std::min)(row + most_staged, rows.end()));
      if (!piece.is_skipped()) rotate_staged(job, x, piece);
      row += piece.count;
    }
  });
}

/// Rotates some rows in place, and multiplies all their channels by a factor. For the channels that
/// rotate, the factor joins the angles, so that 16-bit data is still rounded once.
template <class C>
void rotate_and_multiply(const RotaryJob<C>& job, const Operand<C>& x, Range rows, double factor,
                         Multiply<C> multiply) {
  if (factor == 1.0) return walk(job, {&x}, rows);
  AngleSource<C> angles = job.angles;
  angles.magnitude = static_cast<C>(static_cast<double>(angles.magnitude) * factor);
  walk_with_gaps<C>({job.shape, angles}, x, rows, [&](View<const std::byte>, View<std::byte> to) {
    multiply(static_cast<C>(factor), to);
  });
}

#endif

}  // namespace posenc::detail
