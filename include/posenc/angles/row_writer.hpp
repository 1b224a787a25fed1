#pragma once

#include "posenc/angles/anchors.hpp"
#include "posenc/angles/waves.hpp"
#include "posenc/core/view.hpp"
#include "posenc/kernels/dispatch.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc::detail {

/// Angles to compute from positions or, without `waves`, a table that holds them already.
template <class C>
struct AngleSource {
  const Waves<C>* waves = nullptr;
  const PositionReader* positions = nullptr;
  C magnitude = 1;
  View<const C> table{};  // a row is sines then cosines, each padded to widest_vector

  [[nodiscard]] Pairing layout() const {
    return waves != nullptr ? waves->layout : Pairing::Halves;
  }
};

/// Computes one row of sines and cosines a token for a range of pairs, and remembers its anchor.
template <class C>
class RowWriter {
 public:
  /// `first_pair` and `pairs` are multiples of widest_vector, and `pairs` is at most max_phases.
  RowWriter(const AngleSource<C>& source, Index first_pair, Index pairs)
      : source_(source), first_pair_(first_pair), pairs_(pairs) {}

  /// With Halves, a row's cosines start `partner` after its sines. Adding needs one axis.
  template <Write W = Write::Assign>
  POSENC_DETAIL_NOINLINE void write(TokenRange range, C* rows, Index row_stride, Index partner) {
    const Waves<C>& waves = *source_.waves;
    // Wide rows fall into the same few cache sets, so fewer of them share their angles.
    const Index group = pairs_ > 128 ? 4 : anchor_spacing;
    for (Index token = range.first, count = 0; token < range.end(); token += count) {
      const Position position = source_.positions->at(token);
      const Index step = step_of(position);
      count = source_.positions->run_length(token, position,
                                            lesser(range.end() - token, anchor_spacing - step));
      C* out = rows + (token - range.first) * row_stride;
      Run<C, C> run{waves.sine_at(step, first_pair_),
                    waves.partner(),
                    out,
                    partner,
                    angles_.sin,
                    angles_.cos,
                    pairs_};
      move_anchors(token);
      if (count == 0) {
        gather_steps(token, out, partner);
        run.source = out;
        run.source_partner = partner;
        count = 1;
      }
      // Backward, because a step holds (sin, cos) and not (cos, sin).
      run_rotate<W>(waves.layout, RotateJob<C, C>{.run = run,
                                                  .backward = true,
                                                  .heads = {count, waves.row_length(), row_stride},
                                                  .group = group});
    }
  }

 private:
  void move_anchors(Index token) {
    bool moved = !anchored_;
    for (Index axis = 0; axis < source_.positions->axes(); ++axis) {
      const Position anchor = anchor_of(source_.positions->at(token, axis));
      moved = moved || anchors_[axis] != anchor;
      anchors_[axis] = anchor;
    }
    anchored_ = true;
    if (!moved) return;

    const TurnRate* rates = source_.waves->rates.data() + first_pair_;
    const Index pairs = pairs_;
    if (source_.positions->axes() == 1 && anchors_[0].fraction == 0) {  // the usual case, kept lean
      const Position whole{anchors_[0].whole};
      for (Index pair = 0; pair < pairs; ++pair) angles_.set(pair, rates[pair].phase_at(whole));
    } else {
      for (Index pair = 0; pair < pairs; ++pair)
        angles_.set(pair, rates[pair].phase_at(anchors_[axis_of(pair)]));
    }
    angles_.evaluate(source_.magnitude, pairs);
  }

  [[nodiscard]] int axis_of(Index pair) const {
    if (source_.positions->axes() == 1) return 0;
    return source_.waves->pair_axes[static_cast<std::size_t>(first_pair_ + pair)];
  }

  /// For a token whose axes differ: each pair takes the step of its own axis. Halves only.
  void gather_steps(Index token, C* out, Index partner) const {
    const C* rows[max_axes] = {};
    for (Index axis = 0; axis < source_.positions->axes(); ++axis) {
      rows[axis] = source_.waves->sine_at(step_of(source_.positions->at(token, axis)), first_pair_);
    }
    const int* axes = source_.waves->pair_axes.data() + first_pair_;
    const Index stored_partner = source_.waves->partner();
    for (Index pair = 0; pair < pairs_; ++pair) {
      const C* row = rows[axes[pair]];
      out[pair] = row[pair];
      out[partner + pair] = row[stored_partner + pair];
    }
  }

  AnchorAngles<C> angles_;
  const AngleSource<C>& source_;
  Index first_pair_;
  Index pairs_;
  Position anchors_[max_axes];
  bool anchored_ = false;
};

/// Writes or adds angles straight into rows of the waves' own layout. `pairs` is a multiple of
/// widest_vector, and with Halves the cosines follow the sines.
template <Write W = Write::Assign, class C>
void write_angles(const AngleSource<C>& source, TokenRange range, Index pairs, C* rows,
                  Index row_stride) {
  for (Index pair = 0; pair < pairs; pair += max_phases) {
    RowWriter<C> writer(source, pair, lesser(max_phases, pairs - pair));
    writer.template write<W>(range, rows + pair * spacing_of(source.layout()), row_stride, pairs);
  }
}

}  // namespace posenc::detail
