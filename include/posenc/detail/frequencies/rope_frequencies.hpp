#pragma once

#include <cstdint>
#include <optional>

#include "posenc/detail/base/pairs.hpp"
#include "posenc/detail/frequencies/axis_map.hpp"
#include "posenc/detail/frequencies/frequencies.hpp"
#include "posenc/frequencies/rope_options.hpp"

namespace posenc::detail {

/// Turns RoPE's options into numbers, and refuses those that contradict each other.
POSENC_DETAIL_COLD inline Frequencies compute_frequencies(Index head_dim,
                                                          const RoPEOptions& options,
                                                          std::optional<std::int64_t> length = {}) {
  const Index pairs = checked_pairs("RoPE", head_dim, options.rotary_dim);
  require_positive("RoPE", "base", options.base);
  check_axes(options.axes, pairs);
  const Scaling& scaling = options.scaling;
  if (scaling.get<ProportionalScaling>() != nullptr && 2 * pairs != head_dim) {
    fail("RoPE", {"ProportionalScaling pairs the whole head of ", head_dim,
                  ", so set its fraction instead of rotary_dim ", 2 * pairs});
  }
  if (scaling.name() != "none" && is_axial(options.axes)) {
    fail("RoPE", {"axial RoPE takes no scaling, got ", scaling.name(),
                  "; use Axes::of_pairs with CustomFrequencies"});
  }

  const Frequencies one_axis = frequencies_under(scaling, {options.base, pairs, length});
  check_frequencies("RoPE", one_axis.per_pair);
  if (!is_finite(one_axis.attention_factor) || one_axis.attention_factor > 1e30) {
    fail("RoPE", {"the attention factor must be at most 1e30, got ", one_axis.attention_factor});
  }
  require_finite("RoPE", "the softmax scale factor", one_axis.softmax_scale_factor);

  Frequencies result = one_axis;
  const std::size_t count = result.per_pair.size();
  for (std::size_t pair = 0; pair < count; ++pair) {
    result.per_pair[pair] = one_axis.per_pair[frequency_of(options.axes, pair, count)];
  }
  return result;
}

}  // namespace posenc::detail
