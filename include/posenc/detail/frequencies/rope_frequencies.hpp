#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "posenc/detail/base/pairs.hpp"
#include "posenc/detail/frequencies/axis_map.hpp"
#include "posenc/detail/frequencies/frequencies.hpp"
#include "posenc/frequencies/rope_options.hpp"

namespace posenc::detail {

/// Refuses the options that contradict each other.
POSENC_DETAIL_COLD inline void check_rope_options(const RoPEOptions& options, Index head_dim,
                                                  Index pairs) {
  require_positive("RoPE", "base", options.base);
  check_axes(options.axes, pairs);
  if (options.pairing_groups < 1 || pairs % options.pairing_groups != 0) {
    fail("RoPE",
         {"pairing_groups must divide the ", pairs, " pairs, got ", options.pairing_groups});
  }
  const Scaling& scaling = options.scaling;
  const auto is_proportional = [](const Scaling& one) {
    return one.get<ProportionalScaling>().has_value();
  };
  const bool proportional =
      is_proportional(scaling) ||
      std::any_of(options.axis_scalings.begin(), options.axis_scalings.end(), is_proportional);
  if (proportional && 2 * pairs != head_dim) {
    fail("RoPE", {"ProportionalScaling pairs the whole head of ", head_dim,
                  ", so set its fraction instead of rotary_dim ", 2 * pairs});
  }
  if (scaling.name() != "none" && options.axes.kind() == Axes::Kind::AxialStaggered) {
    fail("RoPE", {"staggered axial RoPE takes no scaling, got ", scaling.name(),
                  "; use Axes::of_pairs with CustomFrequencies"});
  }
  if (options.axis_scalings.empty()) return;
  if (scaling.name() != "none") {
    fail("RoPE", {"set scaling or axis_scalings, not both; got the scaling ", scaling.name()});
  }
  if (!has_range_per_axis(options.axes)) {
    fail("RoPE", {"axis_scalings need Axes::axial or Axes::axial_alternating"});
  }
}

/// Axial RoPE: each axis is a RoPE of its own, on the pairs that it turns.
POSENC_DETAIL_COLD inline Frequencies axial_frequencies(const RoPEOptions& options,
                                                        const Unscaled& head) {
  const AxisMap map(options.axes, static_cast<std::size_t>(head.pairs));
  const bool shared = options.axis_scalings.empty();
  if (!shared && std::ssize(options.axis_scalings) != map.declared) {
    fail("RoPE", {"each of the ", map.declared, " axes needs a scaling, got ",
                  options.axis_scalings.size()});
  }
  Frequencies result{.per_pair = std::vector<double>(map.of_pair.size())};
  bool first = true;
  for (int axis = 0; axis < map.used; ++axis) {
    Unscaled own = head;
    own.pairs = std::count(map.of_pair.begin(), map.of_pair.end(), axis);
    if (own.pairs == 0) continue;
    if (shared) own.part = {map.of_pair, axis};
    const Frequencies scaled = frequencies_under(
        shared ? options.scaling : options.axis_scalings[static_cast<std::size_t>(axis)], own);
    // A RoPE has one attention factor and one softmax factor, so the axes must agree on them.
    if (!first && (scaled.attention_factor != result.attention_factor ||
                   scaled.softmax_scale_factor != result.softmax_scale_factor)) {
      fail("RoPE", {"every axis must have the same attention and softmax factors, got ",
                    result.attention_factor, " and ", result.softmax_scale_factor, ", but ",
                    scaled.attention_factor, " and ", scaled.softmax_scale_factor, " on axis ",
                    axis, "; set the scaling's attention_factor"});
    }
    first = false;
    result.attention_factor = scaled.attention_factor;
    result.softmax_scale_factor = scaled.softmax_scale_factor;
    if (scaled.max_length && (!result.max_length || *scaled.max_length < *result.max_length))
      result.max_length = scaled.max_length;
    const double* frequency = scaled.per_pair.data();
    for (std::size_t pair = 0; pair < map.of_pair.size(); ++pair) {
      if (map.of_pair[pair] == axis) result.per_pair[pair] = *frequency++;
    }
  }
  return result;
}

/// In Pixtral, the first axis takes an ordinary RoPE's even frequencies, and the second its odd
/// ones.
POSENC_DETAIL_COLD inline Frequencies staggered_frequencies(const Unscaled& head) {
  const Frequencies one_axis = head.plain();
  Frequencies result = one_axis;
  const std::size_t count = result.per_pair.size();
  for (std::size_t pair = 0; pair < count; ++pair)
    result.per_pair[pair / 2 + pair % 2 * (count / 2)] = one_axis.per_pair[pair];
  return result;
}

POSENC_DETAIL_COLD inline Frequencies frequencies_for_axes(const RoPEOptions& options,
                                                           const Unscaled& head) {
  if (has_range_per_axis(options.axes)) return axial_frequencies(options, head);
  if (options.axes.kind() == Axes::Kind::AxialStaggered) return staggered_frequencies(head);
  return frequencies_under(options.scaling, head);
}

/// Checks RoPE's options, and turns them into numbers.
POSENC_DETAIL_COLD inline Frequencies compute_frequencies(Index head_dim,
                                                          const RoPEOptions& options,
                                                          std::optional<std::int64_t> length = {}) {
  const Unscaled head{options.base, checked_pairs("RoPE", head_dim, options.rotary_dim), length};
  check_rope_options(options, head_dim, head.pairs);
  Frequencies result = frequencies_for_axes(options, head);
  check_frequencies("RoPE", result.per_pair);
  if (!is_finite(result.attention_factor) || result.attention_factor > 1e30) {
    fail("RoPE", {"the attention factor must be at most 1e30, got ", result.attention_factor});
  }
  require_finite("RoPE", "the softmax scale factor", result.softmax_scale_factor);
  return result;
}

}  // namespace posenc::detail
