// Angles for data that is walked token by token.
#pragma once

#include "posenc/detail/angles/anchors.hpp"
#include "posenc/detail/angles/angle_source.hpp"
#include "posenc/detail/simd/operands.hpp"

namespace posenc::detail {

/// Hands out the angles of some pairs, for as many tokens at a time as share an anchor. It only
/// points at the steps and the anchor: the kernels add the two, so no angle is stored on the way.
template <class C>
class AngleRowReader {
 public:
  /// There are at most `tuning::pairs_per_pass` pairs.
  AngleRowReader(const AngleSource<C>& source, Range pairs) : source_(source), pairs_(pairs) {}

  /// The angles of the first of these rows, and of as many more as can go with it. They are valid
  /// until the next call.
  AngleRows<C> read(Range rows) {
    const Range tokens = source_.tokens_of(rows);
    AngleRows<C> angles = source_.is_prepared() ? prepared(tokens) : computed(tokens);
    if (source_.is_constant()) {
      angles.stride = 0;
      angles.tokens = rows.count;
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
  /// A token whose axes differ, such as an image patch, goes alone.
  POSENC_DETAIL_NOINLINE AngleRows<C> computed(Range tokens) {
    const PositionReader& positions = *source_.positions;
    Scratch<Position, max_axes> at;
    bool anchors_moved = !anchored_;
    bool axes_agree = true;
    for (Index axis = 0; axis < positions.axes(); ++axis) {
      at[axis] = positions.at(tokens.first, axis);
      anchors_moved = anchors_moved || anchor_of(at[axis]) != anchored_at_[axis];
      axes_agree = axes_agree && at[axis] == at[0];
      anchored_at_[axis] = anchor_of(at[axis]);
    }
    if (anchors_moved) compute_anchors(axes_agree);

    const Index step = step_of(at[0]);
    const Angle<const C*> steps =
        axes_agree ? source_.tables->step(step, pairs_.first) : gather_steps(at.data());
    const AnchorAngles<C>* anchor = &anchors_.angles();
    const Index before_next_anchor = (std::min)(tokens.count, anchor_spacing - step);
    const Index count =
        axes_agree ? positions.run_length(tokens.first, at[0], before_next_anchor) : 1;
    return {steps.cos, steps.sin, source_.tables->step_stride(), count, anchor};
  }

  void compute_anchors(bool axes_agree) {
    const TurnRate* rates = source_.tables->rates() + pairs_.first;
    anchored_ = true;
    const std::int64_t whole = anchored_at_[0].whole;
    // Both branches give the same bits. In the first, which is the usual one, the compiler can drop
    // the terms of `phase_at` for a fraction and a negative position.
    if (axes_agree && anchored_at_[0].fraction == 0 && whole >= 0) {
      anchors_.compute(pairs_.count, source_.magnitude,
                       [=](Index pair) { return rates[pair].phase_at({whole}); });
    } else {
      anchors_.compute(pairs_.count, source_.magnitude, [&](Index pair) {
        return rates[pair].phase_at(anchored_at_[axes_agree ? 0 : axis_of(pair)]);
      });
    }
  }

  /// For a token whose axes differ, each pair takes the step of its own axis.
  Angle<const C*> gather_steps(const Position* at) {
    Scratch<Angle<const C*>, max_axes> of_axis;
    for (Index axis = 0; axis < source_.positions->axes(); ++axis)
      of_axis[axis] = source_.tables->step(step_of(at[axis]), pairs_.first);
    for (Index pair = 0; pair < pairs_.count; ++pair) {
      gathered_cos_[pair] = of_axis[axis_of(pair)].cos[pair];
      gathered_sin_[pair] = of_axis[axis_of(pair)].sin[pair];
    }
    return {gathered_cos_.data(), gathered_sin_.data()};
  }

  [[nodiscard]] int axis_of(Index pair) const {
    return source_.tables->axes()[static_cast<std::size_t>(pairs_.first + pair)];
  }

  Anchors<C> anchors_;
  Scratch<C, tuning::pairs_per_pass> gathered_cos_;
  Scratch<C, tuning::pairs_per_pass> gathered_sin_;
  const AngleSource<C>& source_;
  Range pairs_;
  Scratch<Position, max_axes> anchored_at_;
  bool anchored_ = false;
};

/// A reader holds only `tuning::pairs_per_pass` pairs, so more are cut into passes. This gives the
/// pass after `pass`, which is empty once the pairs are done.
inline Range next_pass(Range pairs, Range pass) {
  return {pass.end(), (std::min)(pairs.end() - pass.end(), tuning::pairs_per_pass)};
}

inline Range first_pass(Range pairs) { return next_pass(pairs, {pairs.first, 0}); }

}  // namespace posenc::detail
