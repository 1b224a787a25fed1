// A matrix that is to be rotated: its checks, and the lowering of each tile of angles to kernel
// jobs.
#pragma once

#include <cstring>
#include <type_traits>

#include "posenc/angles/row_tiles.hpp"
#include "posenc/core/matrix.hpp"
#include "posenc/core/overlap.hpp"
#include "posenc/core/pairing.hpp"
#include "posenc/encoders/heads.hpp"
#include "posenc/kernels/blocks.hpp"

namespace posenc::detail {

/// Which channels of a head rotate.
struct HeadShape {
  Index head_dim = 0;
  Index pairs = 0;
  Index turning_pairs = 0;  // the rest stand still, and keep their bits
  Pairing pairing = Pairing::Halves;

  [[nodiscard]] Index spacing() const { return spacing_of(pairing); }

  /// From a pair's first channel to its second.
  [[nodiscard]] Index partner() const { return pairing == Pairing::Halves ? pairs : 1; }
};

/// The order in which rows are visited. It changes the speed and nothing else.
struct Walk {
  Index group;    // heads that share each load of the angles
  Index streams;  // ranges of tokens walked at once
};

/// In cache, the fewest instructions win. From main memory, it is several plain sequential streams,
/// which hardware prefetches best; only bfloat16's rounding still outweighs that.
template <class S>
constexpr Walk walk_for(Index elements) {
  const Index bytes = elements * Index{sizeof(S)};
  if (bytes <= Index{512} * 1024) return {32, 1};
  if (bytes <= Index{16} * 1024 * 1024) return {4, 2};
  return {std::is_same_v<S, BFloat16> ? 2 : 1, 4};
}

enum class Direction { Forward, Backward };

template <class S, class D>
class RotaryTarget {
 public:
  using C = Compute<S>;

  /// In place.
  RotaryTarget(const char* call, const HeadShape& shape, View<D> x, Heads heads,
               Direction direction = Direction::Forward)
      : shape_(shape),
        source_(x.read_only()),
        destination_(x),
        heads_(checked_heads(call, heads, shape.head_dim, x.cols, "columns", width_hint(x))),
        backward_(direction == Direction::Backward) {}

  /// From one view into the same one, or into one that is apart.
  RotaryTarget(const char* call, const HeadShape& shape, View<const S> source, View<D> destination,
               Heads heads)
      : shape_(shape),
        source_(source),
        destination_(destination),
        heads_(checked_heads(call, heads, shape.head_dim, source.cols, "columns",
                             width_hint(source))) {
    check_shape(call, "the destination", destination, source.rows, source.cols);
    if (same_view(source, destination)) return;
    check_strides(call, source);
    check_apart(call, "source and destination must be the same view or apart", source, destination);
    if (2 * shape.turning_pairs < heads_.stride) copy_rest_ = &RotaryTarget::copy_still_channels;
  }

  [[nodiscard]] const View<D>& destination() const { return destination_; }
  [[nodiscard]] Index turning_pairs() const { return shape_.turning_pairs; }

  /// Whether vectors run down the columns.
  [[nodiscard]] bool by_columns(TokenRange range) const {
    return source_.column_major() && destination_.column_major() && range.count >= widest_vector;
  }

  /// Copies the channels that do not rotate, if the destination lacks them.
  void copy_rest(TokenRange range) const {
    if (copy_rest_ != nullptr) (this->*copy_rest_)(range);
  }

  POSENC_DETAIL_NOINLINE void operator()(const AngleTile<C>& tile) const {
    if (heads_.count == 0) return;
    const bool by_rows = tile.sin.row_major();
    const bool staged = by_rows && !(source_.row_major() && destination_.row_major() &&
                                     tile.sin.cols >= widest_vector);
    // A whole tile can be too tall to stage, or to stay in cache until its rest is copied.
    const Index tokens = tile.sin.rows;
    const Index height = by_rows && (staged || copy_rest_ != nullptr)
                             ? part_size / (2 * round_up(tile.sin.cols, widest_vector))
                             : tokens;
    for (Index row = 0; row < tokens; row += height) {
      const AngleTile<C> part = tile.middle_rows(row, lesser(height, tokens - row));
      if (staged) {
        rotate_staged(part);
      } else {
        run_rotate(by_rows ? shape_.pairing : Pairing::Halves, job_for(part));
      }
      if (tile.first_pair == 0) copy_rest({part.first_token, part.sin.rows});
    }
  }

 private:
  static constexpr Index part_size = row_tile_size<C> / 2;

  template <class T>
  [[nodiscard]] T* corner(const View<T>& view, const AngleTile<C>& tile) const {
    return view.at(tile.first_token, heads_.offset + tile.first_pair * shape_.spacing());
  }

  [[nodiscard]] RotateJob<S, D> job_for(const AngleTile<C>& tile) const {
    const Loop channel{1, source_.col_stride, destination_.col_stride, 0};
    RotateJob<S, D> job{.run = {corner(source_, tile), shape_.partner() * channel.source,
                                corner(destination_, tile), shape_.partner() * channel.destination,
                                tile.sin.data, tile.cos.data, tile.sin.cols},
                        .backward = backward_,
                        .heads = channel.spaced(heads_.count, heads_.stride)};
    if (!tile.sin.row_major()) {
      // A pair of channels is two columns, which the kernel sees as the halves of one long run.
      // Heads tend to lie a multiple of 4 KiB apart, so more of them would evict each other.
      job.run.pairs = tile.sin.rows;
      job.inner = channel.spaced(tile.sin.cols, shape_.spacing());
      job.inner.angles = tile.sin.col_stride;
      job.group = 2;
      return job;
    }
    const Loop tokens{tile.sin.rows, source_.row_stride, destination_.row_stride,
                      tile.sin.row_stride};
    const Walk walk = walk_for<S>(source_.rows * source_.cols);
    job.group = walk.group;
    if (heads_.count > 1 && walk.streams > 1 && tokens.count % walk.streams == 0) {
      job.outer = tokens.spaced(tokens.count / walk.streams, 1);
      job.inner = tokens.spaced(walk.streams, job.outer.count);
    } else {
      (heads_.count > job.group ? job.outer : job.inner) = tokens;
    }
    return job;
  }

  /// Any other layout, and rows narrower than a vector: head by head through a padded buffer.
  POSENC_DETAIL_NOINLINE void rotate_staged(const AngleTile<C>& tile) const {
    const Index tokens = tile.sin.rows;
    const Index pairs = tile.sin.cols;
    const Index padded = round_up(pairs, widest_vector);
    Scratch<S, part_size> source_space;
    Scratch<D, part_size> destination_space;
    const View<S> from = source_space.view(tokens, 2 * padded);
    const View<D> to = destination_space.view(tokens, 2 * padded);
    std::memset(from.data, 0, static_cast<std::size_t>(tokens * from.cols) * sizeof(S));
    const RotateJob<S, D> job{
        .run = {from.data, padded, to.data, padded, tile.sin.data, tile.cos.data, padded},
        .backward = backward_,
        .inner = {tokens, from.cols, to.cols, tile.sin.row_stride}};
    for (Index head = 0; head < heads_.count; ++head) {
      const auto side = [&]<class T>(const View<T>& view, Index which) {
        const Index channel = head * heads_.stride + which * shape_.partner();
        return View<T>{corner(view, tile) + channel * view.col_stride, tokens, pairs,
                       view.row_stride, shape_.spacing() * view.col_stride};
      };
      for (Index which = 0; which < 2; ++which)
        rearrange(side(source_, which), from.middle_cols(which * padded, pairs));
      run_rotate(Pairing::Halves, job);
      for (Index which = 0; which < 2; ++which)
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
  bool backward_ = false;
  // A pointer, so that a program that only works in place does not compile the copying.
  void (RotaryTarget::*copy_rest_)(TokenRange) const = nullptr;
};

template <class D>
RotaryTarget(const char*, const HeadShape&, View<D>, Heads, Direction = Direction::Forward)
    -> RotaryTarget<D, D>;

}  // namespace posenc::detail
