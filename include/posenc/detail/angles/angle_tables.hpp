#pragma once

#include <span>
#include <vector>

#include "posenc/detail/base/aligned.hpp"
#include "posenc/detail/math/scheme.hpp"

namespace posenc::detail {

/// What is computed once for a set of frequencies: each pair's rate in turns, and its angles at the
/// 32 steps. See math/scheme.hpp.
template <class C>
class AngleTables {
 public:
  /// Borrows `axes`, which holds each pair's axis, or nothing if there is only one.
  POSENC_DETAIL_COLD explicit AngleTables(std::span<const double> frequencies,
                                          std::span<const int> axes = {})
      : rates_(frequencies.size()),
        axes_(axes),
        steps_(std::size_t{2 * anchor_spacing} * frequencies.size()) {
    for (std::size_t pair = 0; pair < rates_.size(); ++pair) {
      rates_[pair] = TurnRate(frequencies[pair]);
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

  /// The steps are a row each: every pair's cosine, then every pair's sine.
  [[nodiscard]] Index step_stride() const { return 2 * pairs(); }

  [[nodiscard]] Angle<const C*> step(Index step, Index pair) const {
    const C* cos = steps_.data() + step * step_stride() + pair;
    return {cos, cos + pairs()};
  }

 private:
  std::vector<TurnRate> rates_;
  std::span<const int> axes_;
  AlignedVector<C> steps_;
};

}  // namespace posenc::detail
