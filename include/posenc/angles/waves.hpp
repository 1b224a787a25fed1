// Sines and cosines of position * frequency, for RoPE and the sinusoidal table alike.
//
// A position splits into an anchor, at a multiple of 32, and a step of 0 to 31. The anchor's angles
// come from the polynomial, and rotate the stored row of the step. The split depends on the
// position alone, so a token gets the same bits in any company.
#pragma once

#include <cmath>
#include <vector>

#include "posenc/angles/phase.hpp"
#include "posenc/core/aligned.hpp"
#include "posenc/core/pairing.hpp"
#include "posenc/kernels/jobs.hpp"
#include "posenc/positions/position.hpp"

namespace posenc::detail {

inline constexpr Index anchor_spacing = 32;

inline Index step_of(Position position) {
  return static_cast<Index>(position.whole & (anchor_spacing - 1));
}

inline Position anchor_of(Position position) {
  return {position.whole - step_of(position), position.fraction};
}

/// Everything about a set of frequencies that does not depend on the position.
template <class C>
struct Waves {
  /// `axes` holds each pair's axis, or nothing if there is one.
  POSENC_DETAIL_COLD Waves(const std::vector<double>& frequencies, Pairing row_layout,
                           const std::vector<int>& axes = {})
      : layout(row_layout),
        padded_pairs(round_up(static_cast<Index>(frequencies.size()), widest_vector)),
        rates(static_cast<std::size_t>(padded_pairs)),
        pair_axes(rates.size()),
        steps(static_cast<std::size_t>(anchor_spacing * 2 * padded_pairs)) {
    for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
      rates[pair] = TurnRate(frequencies[pair]);
      if (!axes.empty()) pair_axes[pair] = axes[pair];
    }
    for (Index step = 0; step < anchor_spacing; ++step) {
      C* sin = steps.data() + step * row_length();
      for (const TurnRate& rate : rates) {
        const double angle = radians_of(rate.phase_at({step}));
        sin[0] = static_cast<C>(std::sin(angle));
        sin[partner()] = static_cast<C>(std::cos(angle));
        sin += spacing_of(layout);
      }
    }
  }

  [[nodiscard]] Index row_length() const { return 2 * padded_pairs; }

  /// From a sine to its cosine.
  [[nodiscard]] Index partner() const { return layout == Pairing::Halves ? padded_pairs : 1; }

  [[nodiscard]] const C* sine_at(Index step, Index pair) const {
    return steps.data() + step * row_length() + pair * spacing_of(layout);
  }

  Pairing layout;  // of a row: sines then cosines, or sine and cosine by turns
  Index padded_pairs;
  std::vector<TurnRate> rates;
  std::vector<int> pair_axes;
  AlignedVector<C> steps;
};

}  // namespace posenc::detail
