#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "posenc/core/error.hpp"
#include "posenc/core/index.hpp"
#include "posenc/core/pairing.hpp"
#include "posenc/frequencies/axes.hpp"
#include "posenc/frequencies/scaling.hpp"
#include "posenc/frequencies/schedule.hpp"

namespace posenc {

struct RoPEOptions {
  double base = 10000.0;
  std::optional<Index> rotary_dim{};  ///< How many leading channels of a head rotate; all if unset.
  Scaling scaling{};
  Axes axes{};
};

namespace detail {

inline Index checked_pairs(const char* call, Index head_dim, std::optional<Index> rotary_dim) {
  require_within(call, "head_dim", head_dim, 2, max_width);
  const Index width = rotary_dim.value_or(head_dim);
  require_within(call, "rotary_dim", width, 2, head_dim);
  if (width % 2 != 0) {
    fail(call, {rotary_dim ? "rotary_dim" : "head_dim", " must be even, got ", width});
  }
  return width / 2;
}

/// Turns RoPE's options into numbers, and refuses those that contradict each other.
struct Scheduler {
  POSENC_DETAIL_COLD static Schedule schedule(Index head_dim, const RoPEOptions& options,
                                              std::optional<std::int64_t> length) {
    const Index pairs = checked_pairs("RoPE", head_dim, options.rotary_dim);
    require_positive("RoPE", "base", options.base);
    options.axes.check(pairs);
    const Scaling& scaling = options.scaling;
    if (scaling.name() == "proportional" && 2 * pairs != head_dim) {
      fail("RoPE", {"ProportionalScaling pairs the whole head of ", head_dim,
                    ", so set its fraction instead of rotary_dim ", 2 * pairs});
    }
    if (scaling.schedule_ && options.axes.is_axial()) {
      fail("RoPE", {"axial RoPE takes no scaling, got ", scaling.name(),
                    "; use Axes::of_pairs with CustomFrequencies"});
    }

    const ScheduleRequest request{.base = options.base, .pairs = pairs, .length = length};
    const Schedule one_axis = scaling.schedule_ ? scaling.schedule_(request) : request.plain();
    check_frequencies("RoPE", one_axis.frequencies);
    if (!is_finite(one_axis.attention_factor) || one_axis.attention_factor > 1e30) {
      fail("RoPE", {"the attention factor must be at most 1e30, got ", one_axis.attention_factor});
    }
    require_finite("RoPE", "the softmax scale factor", one_axis.softmax_scale_factor);

    Schedule result = one_axis;
    const std::size_t count = result.frequencies.size();
    for (std::size_t pair = 0; pair < count; ++pair) {
      result.frequencies[pair] = one_axis.frequencies[options.axes.frequency_of(pair, count)];
    }
    return result;
  }

  static int axis_count(const Axes& axes) { return axes.count(); }

  POSENC_DETAIL_COLD static std::vector<int> pair_axes(const Axes& axes, std::size_t pairs) {
    std::vector<int> result(pairs);
    for (std::size_t pair = 0; pair < pairs; ++pair) result[pair] = axes.axis_of(pair, pairs);
    return result;
  }
};

}  // namespace detail
}  // namespace posenc
