// Sines and cosines of position * frequency, for RoPE and the sinusoidal table alike.
//
// A position splits into an anchor, at a multiple of 32, and a step of 0 to 31. The anchor's angles
// come from the polynomial, and rotate the stored row of the step. The split depends on the
// position alone, so a token gets the same bits in any company.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "posenc/angles/phase.hpp"
#include "posenc/core/aligned.hpp"
#include "posenc/core/pairing.hpp"
#include "posenc/frequencies/axes.hpp"
#include "posenc/kernels/dispatch.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc::detail {

inline constexpr Index anchor_spacing = 32;

/// The most pairs that are worked on at once. It bounds the stack.
inline constexpr Index max_tile_pairs = 256;

/// Everything about a set of frequencies that does not depend on the position.
template <class C>
struct Waves {
  Waves(const std::vector<double>& frequencies, Pairing row_layout, std::vector<int> axes = {})
      : layout(row_layout),
        padded_pairs(round_up(static_cast<Index>(frequencies.size()), widest_vector)),
        rates(static_cast<std::size_t>(padded_pairs)),
        pair_axes(std::move(axes)),
        steps(static_cast<std::size_t>(anchor_spacing * 2 * padded_pairs)) {
    pair_axes.resize(rates.size());
    for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
      rates[pair] = TurnRate(frequencies[pair]);
    }
    for (Index step = 0; step < anchor_spacing; ++step) {
      C* sin = steps.data() + step * 2 * padded_pairs;
      for (const TurnRate& rate : rates) {
        const double angle = radians_of(rate.phase_at({step}));
        sin[0] = static_cast<C>(std::sin(angle));
        sin[layout == Pairing::Halves ? padded_pairs : 1] = static_cast<C>(std::cos(angle));
        sin += spacing();
      }
    }
  }

  /// From one pair's sine to the next one's.
  [[nodiscard]] Index spacing() const { return layout == Pairing::Halves ? 1 : 2; }

  Pairing layout;  // of a row: sines then cosines, or sine and cosine by turns
  Index padded_pairs;
  std::vector<TurnRate> rates;
  std::vector<int> pair_axes;
  AlignedVector<C> steps;  // anchor_spacing rows of 2 * padded_pairs
};

/// Writes rows of sines and cosines for one range of pairs, and remembers its last anchor.
template <class C>
class WaveWriter {
 public:
  /// `first_pair` is a multiple of widest_vector; `pairs` is from that to max_tile_pairs.
  WaveWriter(const Waves<C>& waves, const PositionReader& positions, C magnitude, Index first_pair,
             Index pairs)
      : waves_(waves),
        positions_(positions),
        first_pair_(first_pair),
        pairs_(pairs),
        quarter_sines_{0, magnitude, 0, -magnitude, 0} {}

  /// With Halves, a row's cosines start `partner` after its sines.
  POSENC_DETAIL_NOINLINE void write(Index first_token, Index tokens, C* rows, Index row_stride,
                                    Index partner) {
    for (Index done = 0; done < tokens;) {
      const Index token = first_token + done;
      const Position position = positions_.at(token);
      const Index step = step_of(position);
      const Index run =
          positions_.run_length(token, position, lesser(tokens - done, anchor_spacing - step));
      const PairLayout<C> out{rows + done * row_stride, 0, row_stride, partner};
      move_anchors(token);
      if (run > 0) {
        rotate_steps({step_row(step), 0, 2 * waves_.padded_pairs, waves_.padded_pairs}, out, run);
      } else {
        gather_steps(token, out);
        rotate_steps({out.data, 0, 0, partner}, out, 1);
      }
      done += greater<Index>(run, 1);
    }
  }

 private:
  static Index step_of(Position position) {
    return static_cast<Index>(position.whole & (anchor_spacing - 1));
  }

  [[nodiscard]] const C* step_row(Index step) const {
    return waves_.steps.data() + step * 2 * waves_.padded_pairs + first_pair_ * waves_.spacing();
  }

  [[nodiscard]] std::size_t axis_of(std::size_t pair) const {
    return static_cast<std::size_t>(waves_.pair_axes[static_cast<std::size_t>(first_pair_) + pair]);
  }

  void move_anchors(Index token) {
    bool moved = !anchored_;
    for (Index axis = 0; axis < positions_.axes(); ++axis) {
      Position anchor = positions_.at(token, axis);
      anchor.whole -= step_of(anchor);
      Position& kept = anchors_[static_cast<std::size_t>(axis)];
      moved = moved || kept != anchor;
      kept = anchor;
    }
    anchored_ = true;
    if (moved) compute_anchors();
  }

  void compute_anchors() {
    const Index count = round_up(pairs_, widest_vector);
    const TurnRate* rates = waves_.rates.data() + first_pair_;
    const bool one_axis = positions_.axes() == 1;
    Lanes angles;
    for (std::size_t pair = 0; pair < static_cast<std::size_t>(count); ++pair) {
      const std::uint64_t phase = rates[pair].phase_at(anchors_[one_axis ? 0 : axis_of(pair)]);
      const auto quarter = static_cast<std::size_t>(nearest_quarter(phase));
      angles[pair] = static_cast<C>(radians_past_quarter(phase));
      sin_[pair] = quarter_sines_[quarter];
      cos_[pair] = quarter_sines_[quarter + 1];
    }
    dispatch([&](auto isa) { advance(isa, angles.data(), sin_.data(), cos_.data(), count); });
  }

  /// For a token whose axes differ: each pair takes the step of its own axis. Halves only.
  void gather_steps(Index token, const PairLayout<C>& out) const {
    std::array<const C*, max_axes> rows{};
    for (Index axis = 0; axis < positions_.axes(); ++axis) {
      rows[static_cast<std::size_t>(axis)] = step_row(step_of(positions_.at(token, axis)));
    }
    for (Index pair = 0; pair < pairs_; ++pair) {
      const C* row = rows[axis_of(static_cast<std::size_t>(pair))];
      out.data[pair] = row[pair];
      out.data[out.partner + pair] = row[waves_.padded_pairs + pair];
    }
  }

  /// The steps stand in for heads, as they share one angle. The direction is reversed because
  /// they hold (sin, cos) and not (cos, sin).
  void rotate_steps(const PairLayout<const C>& steps, const PairLayout<C>& out, Index count) const {
    run_rotate<C, C>(waves_.layout,
                     {steps, out, sin_.data(), cos_.data(), 0, -1, 1, count, pairs_});
  }

  using Lanes = std::array<C, max_tile_pairs>;

  alignas(cache_line) Lanes sin_;
  alignas(cache_line) Lanes cos_;
  const Waves<C>& waves_;
  const PositionReader& positions_;
  Index first_pair_;
  Index pairs_;
  std::array<C, 5> quarter_sines_;  // one further on is the cosine
  std::array<Position, max_axes> anchors_{};
  bool anchored_ = false;
};

}  // namespace posenc::detail
