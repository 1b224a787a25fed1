#pragma once

#include <cstdint>

#include "posenc/detail/base/aligned.hpp"
#include "posenc/detail/math/scheme.hpp"
#include "posenc/detail/simd/targets.hpp"
#include "posenc/detail/tuning.hpp"

namespace posenc::detail {

/// Computes angles on the stack: of many pairs at one anchor, or of one pair at many anchors.
template <class C>
class Anchors {
 public:
  static constexpr Index capacity = tuning::pairs_per_pass;

  /// `phase_of(i)` gives the 64-bit phase of each.
  template <class PhaseOf>
  void compute(Index count, C magnitude, const PhaseOf& phase_of) {
    POSENC_DETAIL_UNROLL_BY_4
    for (Index i = 0; i < count; ++i) phases_[i] = top_of<C>(phase_of(i));
    evaluate(count, magnitude);
  }

  [[nodiscard]] const AnchorAngles<C>& angles() const { return angles_; }

 private:
  POSENC_DETAIL_NOINLINE void evaluate(Index count, C magnitude) {
    dispatch<C>(count, [&](auto target) {
      write_anchors<C>(target, phases_.data(), count, magnitude, angles_);
    });
  }

  Scratch<Phase<C>, capacity> phases_;
  AnchorAngles<C> angles_;
};

}  // namespace posenc::detail
