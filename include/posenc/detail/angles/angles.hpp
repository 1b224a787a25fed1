// Turns positions and frequencies into angles: in rows for data that is walked token by token, and
// in columns for column-major data.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "posenc/core.hpp"
#include "posenc/detail/angles/scheme.hpp"
#include "posenc/detail/positions.hpp"
#include "posenc/detail/simd/kernels.hpp"
#include "posenc/detail/tuning.hpp"
#include "posenc/detail/views.hpp"

namespace posenc::detail {

/// What is computed once for a set of frequencies: each pair's rate in turns, and its angles at the
/// 32 steps. See scheme.hpp.
template <class C>
class AngleTables {
 public:
  /// Borrows `axes`, which holds each pair's axis, or nothing if there is only one.
  POSENC_DETAIL_COLD explicit AngleTables(std::span<const double> frequencies,
                                          std::span<const int> axes = {})
      : rates_(frequencies.size()),
        rough_rates_(2 * frequencies.size()),
        axes_(axes),
        steps_(std::size_t{2 * anchor_spacing} * frequencies.size()) {
    for (std::size_t pair = 0; pair < rates_.size(); ++pair) {
      rates_[pair] = TurnRate(frequencies[pair]);
      rough_rates_[pair] = top_of<float>(rates_[pair].fraction());
      rough_rates_[rates_.size() + pair] = static_cast<std::uint32_t>(rates_[pair].fraction());
      C* cos = &steps_[pair];
      for (Index step = 0; step < anchor_spacing; ++step) {
        const Angle<C> angle = step_angle<C>(rates_[pair], step);
        cos[step * step_stride()] = angle.cos;
        cos[step * step_stride() + pairs()] = angle.sin;
      }
    }
  }

  [[nodiscard]] Index pairs() const { return std::ssize(rates_); }
  [[nodiscard]] const TurnRate* rates() const { return rates_.data(); }
  [[nodiscard]] std::span<const int> axes() const { return axes_; }

  [[nodiscard]] RoughRates rough_rates(Index first) const {
    return {rough_rates_.data() + first, rough_rates_.data() + pairs() + first};
  }

  /// The steps are a row each: every pair's cosine, then every pair's sine.
  [[nodiscard]] Index step_stride() const { return 2 * pairs(); }

  [[nodiscard]] Angle<const C*> step(Index step, Index pair) const {
    const C* cos = steps_.data() + step * step_stride() + pair;
    return {cos, cos + pairs()};
  }

 private:
  std::vector<TurnRate> rates_;
  AlignedVector<std::uint32_t> rough_rates_;  // the high halves, then the low ones
  std::span<const int> axes_;
  AlignedVector<C> steps_;
};

/// Where a call's angles come from: tables and positions, or the rows that a Rotation prepared.
template <class C>
struct AngleSource {
  const AngleTables<C>* tables = nullptr;
  const PositionReader* positions = nullptr;
  C magnitude = 1;
  View<const C> prepared{};  // a row is every pair's sine, then every pair's cosine

  [[nodiscard]] bool is_prepared() const { return tables == nullptr; }

  [[nodiscard]] Index tokens() const { return is_prepared() ? prepared.rows : positions->tokens(); }

  /// Whether every row has the same angles, as when a batch decodes at one position.
  [[nodiscard]] bool is_constant() const {
    return tokens() == 1 || (!is_prepared() && positions->is_constant());
  }

  /// Which positions or prepared angles these rows of the data use. If the sequences of a batch
  /// share them, they start again with each sequence, so the result stops at the end of one.
  [[nodiscard]] Range tokens_of(Range rows) const {
    const Index token = rows.first < tokens() ? rows.first : rows.first % tokens();
    return {token, (std::min)(rows.count, tokens() - token)};
  }

  [[nodiscard]] Angle<const C*> prepared_at(Index token, Index pair) const {
    const C* sin = prepared.at(token, pair);
    return {sin + prepared.cols / 2, sin};
  }
};

/// Hands out the angles of some pairs, for as many tokens at a time as share an anchor. It only
/// points at the steps and the anchor: the kernels add the two, so no angle is stored on the way.
template <class C>
class AngleRowReader {
 public:
  /// There are at most `tuning::pairs_per_pass` pairs.
  AngleRowReader(const AngleSource<C>& source, Range pairs) : source_(source), pairs_(pairs) {}

  /// The angles of the first of these rows, and of as many more as can go with it. They are valid
  /// until the next call.
  POSENC_DETAIL_INLINE AngleRows<C> read(Range rows) {
    const Range tokens = source_.tokens_of(rows);
    AngleRows<C> angles = source_.is_prepared() ? prepared(tokens) : computed(tokens);
    if (source_.is_constant()) {
      angles.stride = 0;
      angles.count = rows.count;
    }
    return angles;
  }

 private:
  [[nodiscard]] AngleRows<C> prepared(Range tokens) const {
    const Angle<const C*> first = source_.prepared_at(tokens.first, pairs_.first);
    return {first.cos, first.sin, source_.prepared.row_stride, tokens.count};
  }

  /// Consecutive positions have consecutive rows in the table of steps, so a run is handed out at
  /// once, up to the next anchor. The anchor's angles are kept for as long as it stays the same.
  POSENC_DETAIL_NOINLINE AngleRows<C> computed(Range tokens) {
    const PositionReader& positions = *source_.positions;
    const Position at = positions.at(tokens.first);
    const Index step = step_of(at);
    const Index count =
        positions.run_length(tokens.first, at, (std::min)(tokens.count, anchor_spacing - step));
    if (count == 0) return of_patch(tokens.first);
    if (anchored_axes_ != 1 || anchor_of(at) != anchored_at_[0]) {
      anchored_axes_ = 1;
      anchored_at_[0] = anchor_of(at);
      compute_anchors();
    }
    const Angle<const C*> steps = source_.tables->step(step, pairs_.first);
    return {steps.cos, steps.sin, source_.tables->step_stride(), count, &anchors_};
  }

  /// A token whose axes differ, such as an image patch, goes alone. Each pair takes the anchor and
  /// the step of its own axis.
  POSENC_DETAIL_NOINLINE AngleRows<C> of_patch(Index token) {
    const Index axes = source_.positions->axes();
    Scratch<Angle<const C*>, max_axes> steps;
    bool moved = std::exchange(anchored_axes_, axes) != axes;
    for (Index axis = 0; axis < axes; ++axis) {
      const Position at = source_.positions->at(token, axis);
      moved = moved || anchor_of(at) != anchored_at_[axis];
      anchored_at_[axis] = anchor_of(at);
      steps[axis] = source_.tables->step(step_of(at), pairs_.first);
    }
    if (moved) compute_anchors();
    const int* axis_of = source_.tables->axes().data() + pairs_.first;
    for (Index pair = 0; pair < pairs_.count; ++pair) {
      gathered_.cos()[pair] = steps[axis_of[pair]].cos[pair];
      gathered_.sin()[pair] = steps[axis_of[pair]].sin[pair];
    }
    return {gathered_.cos(), gathered_.sin(), 0, 1, &anchors_};
  }

  POSENC_DETAIL_INLINE void compute_anchors() {
    if (!write_phases_quickly()) write_phases();
    write_anchors<C>(phases_.data(), pairs_.count, source_.magnitude, anchors_);
  }

  POSENC_DETAIL_NOINLINE void write_phases() {
    const AngleTables<C>& tables = *source_.tables;
    for (Index pair = pairs_.first; pair < pairs_.end(); ++pair) {
      const Position at = anchored_at_[anchored_axes_ == 1 ? 0 : tables.axes().data()[pair]];
      phases_[pair - pairs_.first] = top_of<C>(tables.rates()[pair].phase_at(at));
    }
  }

  /// The same bits in about half the time. It returns false where it cannot promise them.
  POSENC_DETAIL_INLINE bool write_phases_quickly() {
    if constexpr (std::is_same_v<C, float>) {
      const auto whole = static_cast<std::uint32_t>(anchored_at_[0].whole);
      return anchored_axes_ == 1 && anchored_at_[0] == Position{whole} &&
             write_rough_phases(source_.tables->rough_rates(pairs_.first), whole, pairs_.count,
                                phases_.data());
    }
    return false;
  }

  Scratch<Phase<C>, tuning::pairs_per_pass> phases_;
  AnchorAngles<C> anchors_;
  AnchorAngles<C> gathered_;
  Scratch<Position, max_axes> anchored_at_;
  const AngleSource<C>& source_;
  Range pairs_;
  Index anchored_axes_ = 0;  // how many of `anchored_at_` the anchors were computed from
};

/// Writes or adds each pair's sine to its first channel, and its cosine to its second.
/// `destination` starts at the first of these rows and pairs. `contiguous` promises that it is laid
/// out as P says, with no gaps, so that vectors can be used. Otherwise any strides will do.
template <Write W, Pairing P, class D, class C = Compute<D>>
POSENC_DETAIL_NOINLINE void write_angles(const AngleSource<C>& source, Range rows, Range pairs,
                                         PairView<D> destination, bool contiguous = true) {
  for (Index pair = pairs.first; pair < pairs.end(); pair += tuning::pairs_per_pass) {
    const Range pass{pair, (std::min)(pairs.end() - pair, tuning::pairs_per_pass)};
    AngleRowReader<C> reader(source, pass);
    for (Index row = rows.first; row < rows.end();) {
      const AngleRows<C> angles = reader.read({row, rows.end() - row});
      const PairView<D> part = destination.from(row - rows.first, 0, pass.first - pairs.first);
      write_angle_rows<W, P>(angles, pass.count, part, contiguous);
      row += angles.count;
    }
  }
}

/// Writes a row-major table whose rows hold every pair's sine, then every pair's cosine.
template <class C>
void write_angle_table(const AngleSource<C>& source, Range rows, Range pairs, C* table) {
  write_angles<Write::Assign, Pairing::Halves, C>(source, rows, pairs,
                                                  {table, 2 * pairs.count, 0, 1, pairs.count});
}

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
  static_assert(tallest_direct / anchor_spacing < AnchorAngles<C>::capacity);

  /// For consecutive positions, each column is computed in place: the pair's 32 steps are added to
  /// one anchor after another. It starts at the first token's anchor, and the tile skips the rows
  /// before that token.
  POSENC_DETAIL_NOINLINE Tile direct(Range pairs) {
    const Position first = source_.positions->at(tokens_.first);
    const Index anchor_count = divide_up(step_of(first) + tokens_.count, anchor_spacing);
    const Index height = anchor_count * anchor_spacing;
    // Half the space if that will do, which leaves room for the data in the nearest cache.
    const Index width = std::clamp(capacity / 2 / (2 * height), Index{1}, pairs.count);
    Scratch<Phase<C>, AnchorAngles<C>::capacity> phases;
    AnchorAngles<C> anchors;
    for (Index i = 0; i < width; ++i) {
      const TurnRate rate = source_.tables->rates()[pairs.first + i];
      for (Index anchor = 0; anchor < anchor_count; ++anchor)
        phases[anchor] = top_of<C>(rate.phase_at(anchor_of(first).plus(anchor * anchor_spacing)));
      write_anchors<C>(phases.data(), anchor_count, source_.magnitude, anchors);
      C step_cos[anchor_spacing];
      C step_sin[anchor_spacing];
      for (Index step = 0; step < anchor_spacing; ++step) {
        step_cos[step] = *source_.tables->step(step, pairs.first + i).cos;
        step_sin[step] = *source_.tables->step(step, pairs.first + i).sin;
      }
      C* column = space_.data() + 2 * i * height;
      write_angle_column<C>({step_cos, step_sin}, anchors, anchor_count, {column, column + height});
    }
    const C* cos = space_.data() + step_of(first);
    return {{cos, cos + height, 2 * height}, width};
  }

  /// For any other positions, and for prepared angles, rows of angles are transposed. Rows that
  /// have to be computed go into the second half of the space.
  POSENC_DETAIL_NOINLINE Tile transposed(Range pairs) {
    const Index height = tokens_.count;
    // A power of two, so that a head is cut evenly and into whole vectors.
    const auto fitting =
        static_cast<Index>(std::bit_floor(static_cast<std::size_t>(capacity / 4 / height)));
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

  Scratch<C, capacity + Index{cache_line}> space_;  // a vector may run on past the last column
  const AngleSource<C>& source_;
  Index first_row_ = 0;
  Range tokens_{};
  bool direct_ = false;
};

}  // namespace posenc::detail
