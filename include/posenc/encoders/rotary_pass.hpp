// One pass of a rotation over a matrix, shared by RoPE and Rotation: the checks, and the lowering
// of each tile of angles to kernel jobs.
#pragma once

#include <cstring>

#include "posenc/angles/tiles.hpp"
#include "posenc/core/matrix.hpp"
#include "posenc/core/overlap.hpp"
#include "posenc/core/pairing.hpp"
#include "posenc/encoders/heads.hpp"
#include "posenc/executors/executor.hpp"
#include "posenc/kernels/blocks.hpp"

namespace posenc::detail {

/// Which channels of a head rotate.
struct HeadShape {
  Index head_dim = 0;
  Index pairs = 0;
  Index turning_pairs = 0;  // the rest stand still, and keep their bits
  Pairing pairing = Pairing::Halves;

  /// From one pair's first channel to the next one's, and to its own second.
  [[nodiscard]] Index spacing() const { return pairing == Pairing::Halves ? 1 : 2; }
  [[nodiscard]] Index partner() const { return pairing == Pairing::Halves ? pairs : 1; }
};

enum class Direction { Forward = 1, Backward = -1 };

/// A checked source and destination, which may be the same view.
template <class S, class D>
class RotaryTarget {
 public:
  using C = Compute<S>;

  RotaryTarget(const char* call, const HeadShape& shape, View<const S> source, View<D> destination,
               Heads heads, Direction direction)
      : shape_(shape),
        source_(source),
        destination_(destination),
        heads_(
            checked_heads(call, heads, shape.head_dim, source.cols, "columns", width_hint(source))),
        direction_(static_cast<C>(direction)),
        in_place_(same_view(source, destination)) {
    check_shape(call, "the destination", destination, source.rows, source.cols);
    if (in_place_) return;
    check_strides(call, source);
    check_apart(call, "source and destination must be the same view or apart", source, destination);
  }

  [[nodiscard]] const View<D>& destination() const { return destination_; }
  [[nodiscard]] Index turning_pairs() const { return shape_.turning_pairs; }

  /// Whether vectors run down the columns.
  [[nodiscard]] bool by_columns(TokenRange range) const {
    return source_.column_major() && destination_.column_major() && range.count >= widest_vector;
  }

  void run(const AngleSource<C>& angles, TokenRange range) const {
    for_each_tile<C>(angles, range, shape_.turning_pairs, by_columns(range), *this);
    if (shape_.turning_pairs == 0 && !in_place_) copy_still_channels(range);
  }

  void operator()(const AngleTile<C>& tile) const {
    if (heads_.count == 0) return;
    if (!tile.sin.row_major()) {
      rotate_columns(tile);
    } else if (source_.row_major() && destination_.row_major() && tile.sin.cols >= widest_vector) {
      rotate_rows(tile);
    } else {
      rotate_staged(tile);
    }
    if (!in_place_ && tile.first_pair == 0) copy_still_channels({tile.first_token, tile.sin.rows});
  }

 private:
  template <class T>
  [[nodiscard]] T* corner(const View<T>& view, const AngleTile<C>& tile, Index head = 0) const {
    return view.at(tile.first_token,
                   head * heads_.stride + heads_.offset + tile.first_pair * shape_.spacing());
  }

  void rotate_rows(const AngleTile<C>& tile) const {
    const auto layout = [&]<class T>(const View<T>& view) {
      return PairLayout<T>{corner(view, tile), view.row_stride, heads_.stride, shape_.partner()};
    };
    run_rotate<S, D>(shape_.pairing,
                     {layout(source_), layout(destination_), tile.sin.data, tile.cos.data,
                      tile.sin.row_stride, direction_, tile.sin.rows, heads_.count, tile.sin.cols});
  }

  /// A pair of channels is two columns, which the kernel sees as the halves of one long row.
  void rotate_columns(const AngleTile<C>& tile) const {
    for (Index head = 0; head < heads_.count; head += COLGROUP) {
      const auto layout = [&]<class T>(const View<T>& view) {
        return PairLayout<T>{corner(view, tile, head), shape_.spacing() * view.col_stride,
                             heads_.stride * view.col_stride, shape_.partner() * view.col_stride};
      };
      run_rotate<S, D>(
          Pairing::Halves,
          {layout(source_), layout(destination_), tile.sin.data, tile.cos.data, tile.sin.col_stride,
           direction_, tile.sin.cols, lesser<Index>(COLGROUP, heads_.count - head), tile.sin.rows});
    }
  }

  /// Any other layout, and rows narrower than a vector: head by head through a padded buffer.
  POSENC_DETAIL_NOINLINE void rotate_staged(const AngleTile<C>& tile) const {
    const Index tokens = tile.sin.rows;
    const Index pairs = tile.sin.cols;
    const Index padded = round_up(pairs, widest_vector);
    Scratch<S, AngleRows<C>::capacity> source_space;
    Scratch<D, AngleRows<C>::capacity> destination_space;
    const View<S> from = source_space.view(tokens, 2 * padded);
    const View<D> to = destination_space.view(tokens, 2 * padded);
    std::memset(from.data, 0, static_cast<std::size_t>(tokens * from.cols) * sizeof(S));
    for (Index head = 0; head < heads_.count; ++head) {
      const auto side = [&]<class T>(const View<T>& view, Index which) {
        return View<T>{corner(view, tile, head) + which * shape_.partner() * view.col_stride,
                       tokens, pairs, view.row_stride, shape_.spacing() * view.col_stride};
      };
      for (const Index which : {0, 1})
        rearrange(side(source_, which), from.middle_cols(which * padded, pairs));
      run_rotate<S, D>(Pairing::Halves, {{from.data, from.cols, 0, padded},
                                         {to.data, to.cols, 0, padded},
                                         tile.sin.data,
                                         tile.cos.data,
                                         tile.sin.row_stride,
                                         direction_,
                                         tokens,
                                         1,
                                         padded});
      for (const Index which : {0, 1})
        rearrange(to.read_only().middle_cols(which * padded, pairs), side(destination_, which));
    }
  }

  void copy_still_channels(TokenRange range) const {
    const Index turning = shape_.turning_pairs;
    copy_channels(range, 0, heads_.offset);
    if (shape_.pairing == Pairing::Halves) {
      copy_channels(range, heads_.offset + turning, heads_.offset + shape_.pairs);
      copy_channels(range, heads_.offset + shape_.pairs + turning, heads_.stride);
    } else {
      copy_channels(range, heads_.offset + 2 * turning, heads_.stride);
    }
  }

  /// Channels `begin` to `end` of every head, in as few blocks as can be.
  void copy_channels(TokenRange range, Index begin, Index end) const {
    if (begin == end) return;
    const bool by_token = destination_.row_major() && range.count < heads_.count;
    for (Index i = 0; i < (by_token ? range.count : heads_.count); ++i) {
      const auto part = [&]<class T>(const View<T>& view) {
        if (!by_token)
          return view.block(range.first, i * heads_.stride + begin, range.count, end - begin);
        return View<T>{view.at(range.first + i, begin), heads_.count, end - begin,
                       heads_.stride * view.col_stride, view.col_stride};
      };
      transfer_block<Write::Assign>(part(source_), part(destination_));
    }
  }

  HeadShape shape_;
  View<const S> source_;
  View<D> destination_;
  HeadLayout heads_;
  C direction_;
  bool in_place_;
};

template <class D>
RotaryTarget<D, D> in_place(const char* call, const HeadShape& shape, View<D> x, Heads heads,
                            Direction direction = Direction::Forward) {
  return {call, shape, x.read_only(), x, heads, direction};
}

template <class S, class D>
void rotate_matrix(const RotaryTarget<S, D>& target, const AngleSource<Compute<S>>& angles,
                   const Executor& executor) {
  TokenSplitter::run(executor, target.destination().rows, target.destination().cols,
                     [&](TokenRange range) { target.run(angles, range); });
}

template <class Q, class K>
void check_queries_and_keys(const char* call, const View<Q>& q, const View<K>& k) {
  if (q.rows != k.rows)
    fail(call, {"q and k must have the same rows, got ", q.rows, " and ", k.rows});
  check_apart(call, "q and k must be apart", q, k);
}

/// Rotates two matrices in place. If they have one storage order, each tile serves both.
template <class Q, class K>
void rotate_both(const RotaryTarget<Q, Q>& q, const RotaryTarget<K, K>& k,
                 const AngleSource<Compute<Q>>& angles, const Executor& executor) {
  const auto rotate_range = [&](TokenRange range) {
    if (q.by_columns(range) != k.by_columns(range)) {
      q.run(angles, range);
      k.run(angles, range);
      return;
    }
    for_each_tile<Compute<Q>>(angles, range, q.turning_pairs(), q.by_columns(range),
                              [&](const AngleTile<Compute<Q>>& tile) {
                                q(tile);
                                k(tile);
                              });
  };
  TokenSplitter::run(executor, q.destination().rows, q.destination().cols + k.destination().cols,
                     rotate_range);
}

}  // namespace posenc::detail
