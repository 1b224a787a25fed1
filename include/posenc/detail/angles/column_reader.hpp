// Angles for column-major data, which is walked pair by pair.
#pragma once

#include "posenc/detail/angles/anchors.hpp"
#include "posenc/detail/angles/angle_source.hpp"
#include "posenc/detail/angles/write_angles.hpp"
#include "posenc/detail/simd/transfer.hpp"

namespace posenc::detail {

/// Hands out tiles with one column of angles per pair. They are as tall as possible, since memory
/// is read fastest in long stretches. Call `start` for some rows, then `read` until their pairs are
/// done.
template <class C>
class AngleColumnReader {
 public:
  struct Tile {
    AngleColumns<C> angles;
    Index pairs;
  };

  explicit AngleColumnReader(const AngleSource<C>& source) : source_(source) {}

  /// Gives how many of these rows the next tiles cover.
  Index start(Range rows) {
    const auto [token, count] = source_.tokens_of(rows);
    const Index consecutive =
        source_.is_prepared() ? 0
                              : source_.positions->run_length(token, source_.positions->at(token),
                                                              (std::min)(count, tallest_direct));
    direct_ = consecutive >= tuning::min_direct_column_tokens;
    first_row_ = rows.first;
    tokens_ = {token, direct_ ? consecutive : (std::min)(count, tallest_transposed)};
    return tokens_.count;
  }

  /// The first of these pairs, and as many more as fit. It is valid until the next call.
  Tile read(Range pairs) { return direct_ ? direct(pairs) : transposed(pairs); }

 private:
  static constexpr Index capacity = tuning::column_tile_bytes / Index{sizeof(C)};
  // A direct tile holds at least one pair's cosines and sines, with up to an anchor's worth of rows
  // before the first token. A transposed tile holds both twice: as rows, and as columns.
  static constexpr Index tallest_direct = capacity / 2 - anchor_spacing;
  static constexpr Index tallest_transposed = capacity / 4 / tuning::min_transposed_pairs;
  static_assert(tallest_direct / anchor_spacing < Anchors<C>::capacity);

  /// For consecutive positions, each column is computed in place: the pair's 32 steps are added to
  /// one anchor after another. It starts at the first token's anchor, and the tile skips the rows
  /// before that token.
  POSENC_DETAIL_NOINLINE Tile direct(Range pairs) {
    const Position first = source_.positions->at(tokens_.first);
    const Index anchor_count = divide_up(step_of(first) + tokens_.count, anchor_spacing);
    const Index height = anchor_count * anchor_spacing;
    const Index width = (std::min)(pairs.count, capacity / (2 * height));
    Anchors<C> anchors;
    for (Index i = 0; i < width; ++i) {
      const TurnRate rate = source_.tables->rates()[pairs.first + i];
      anchors.compute(anchor_count, source_.magnitude, [&](Index anchor) {
        return rate.phase_at(anchor_of(first).plus(anchor * anchor_spacing));
      });
      C step_cos[anchor_spacing];
      C step_sin[anchor_spacing];
      for (Index step = 0; step < anchor_spacing; ++step) {
        step_cos[step] = *source_.tables->step(step, pairs.first + i).cos;
        step_sin[step] = *source_.tables->step(step, pairs.first + i).sin;
      }
      C* column = space_.data() + 2 * i * height;
      dispatch<C>(anchor_spacing, [&](auto target) {
        write_angle_column<C>(target, {step_cos, step_sin}, anchors.angles(), anchor_count,
                              {column, column + height});
      });
    }
    const C* cos = space_.data() + step_of(first);
    return {{cos, cos + height, 2 * height}, width};
  }

  /// For any other positions, and for prepared angles, rows of angles are transposed. Rows that
  /// have to be computed go into the second half of the space.
  POSENC_DETAIL_NOINLINE Tile transposed(Range pairs) {
    const Index height = tokens_.count;
    const Index fitting = tallest_transposed / height * tuning::min_transposed_pairs;
    const Index width = (std::min)(pairs.count, fitting);
    C* const computed = space_.data() + capacity / 2;
    Angle<const C*> rows{computed + width, computed};
    Index row_stride = 2 * width;
    if (source_.is_prepared()) {
      rows = source_.prepared_at(tokens_.first, pairs.first);
      row_stride = source_.prepared.row_stride;
    } else {
      write_angle_table(source_, {first_row_, height}, {pairs.first, width}, computed);
    }
    const View<C> columns = space_.view(2 * width, height);
    transpose_block<C>({rows.cos, height, width, row_stride}, columns.middle_rows(0, width));
    transpose_block<C>({rows.sin, height, width, row_stride}, columns.middle_rows(width, width));
    return {{columns.data, columns.at(width, 0), height}, width};
  }

  Scratch<C, capacity> space_;
  const AngleSource<C>& source_;
  Index first_row_ = 0;
  Range tokens_{};
  bool direct_ = false;
};

}  // namespace posenc::detail
