// From RoPE's options to numbers: how fast each pair turns, and along which axis.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "posenc/detail/checks.hpp"
#include "posenc/rope_options.hpp"

namespace posenc::detail {

struct Frequencies {
  std::vector<double> per_pair{};  // in radians per position
  double attention_factor = 1.0;
  double softmax_scale_factor = 1.0;
  std::optional<std::int64_t> max_length{};  // set by scalings that depend on the length
  std::vector<int> pair_axes{};
  int axes = 1;         // what positions must have, unless they have one
  int listed_axes = 1;  // what they may have: `axes`, and any empty sections at the end

  bool operator==(const Frequencies&) const = default;
};

/// Checks RoPE's options, and turns them into numbers. `length` is that of `RoPE::for_length`.
POSENC_DETAIL_COMPILED Frequencies compute_frequencies(Index head_dim, const RoPEOptions& options,
                                                       std::optional<std::int64_t> length = {});

#ifdef POSENC_DETAIL_DEFINE_ENCODERS

/// Whether each axis has the frequencies of a whole RoPE.
inline bool has_range_per_axis(const Axes& axes) {
  return axes.kind() == Axes::Kind::Axial || axes.kind() == Axes::Kind::AxialSections ||
         axes.kind() == Axes::Kind::AxialAlternating;
}

/// How many pairs each axis has, for every kind but `of_pairs`.
POSENC_DETAIL_COLD inline std::vector<int> checked_sections(const Axes& axes, Index pairs) {
  using Kind = Axes::Kind;
  const Kind kind = axes.kind();
  if (kind == Kind::Single) return {static_cast<int>(pairs)};
  if (kind == Kind::Axial || kind == Kind::AxialStaggered || kind == Kind::AxialAlternating) {
    if (pairs % 2 != 0)
      fail("Axes", {"axial RoPE needs a rotary_dim divisible by 4, got ", 2 * pairs});
    return std::vector<int>(2, static_cast<int>(pairs / 2));
  }
  std::vector<int> sections = axes.sections();
  require_within("Axes", "the number of sections", std::ssize(sections), 1, max_axes);
  std::int64_t total = 0;
  for (const int section : sections) {
    require_at_least("Axes", "a section", section, 0);
    total += section;
  }
  if (total != pairs) {
    fail("Axes", {"sections must add up to the ", pairs, " pairs, got ", total,
                  total == 2 * pairs ? "; they count pairs, not channels" : ""});
  }
  return sections;
}

/// Fills in the axes of the result, and leaves its frequencies at 0.
POSENC_DETAIL_COLD inline Frequencies deal_out_pairs(const Axes& axes, Index pairs) {
  Frequencies head{.per_pair = std::vector<double>(static_cast<std::size_t>(pairs)),
                   .pair_axes = axes.pair_axes()};
  if (axes.kind() == Axes::Kind::OfPairs) {
    if (std::ssize(head.pair_axes) != pairs)
      fail("Axes", {"each of the ", pairs, " pairs needs an axis, got ", head.pair_axes.size()});
    for (const int axis : head.pair_axes) {
      require_within("Axes", "an axis", axis, 0, max_axes - 1);
      head.axes = head.listed_axes = (std::max)(head.axes, axis + 1);
    }
    return head;
  }
  std::vector<int> sections = checked_sections(axes, pairs);
  head.listed_axes = static_cast<int>(sections.size());
  while (sections.back() == 0) sections.pop_back();
  head.axes = static_cast<int>(sections.size());
  head.pair_axes = std::vector<int>(static_cast<std::size_t>(pairs));
  const bool take_turns =
      axes.kind() == Axes::Kind::Alternating || axes.kind() == Axes::Kind::AxialAlternating;
  for (std::size_t axis = 0, pair = 0; axis < sections.size(); ++axis) {
    for (std::size_t turn = 0; std::cmp_less(turn, sections[axis]); ++turn, ++pair) {
      const std::size_t at = take_turns ? turn * sections.size() + axis : pair;
      if (at < head.pair_axes.size()) head.pair_axes[at] = static_cast<int>(axis);
    }
  }
  return head;
}

/// Refuses the options that contradict each other.
POSENC_DETAIL_COLD inline void check_rope_options(const RoPEOptions& options, Index head_dim,
                                                  Index pairs, int axes) {
  require_positive("RoPE", "base", options.base);
  if (options.pairing_groups < 1 || pairs % options.pairing_groups != 0) {
    fail("RoPE",
         {"pairing_groups must divide the ", pairs, " pairs, got ", options.pairing_groups});
  }
  const Scaling& scaling = options.scaling;
  bool proportional = scaling.name() == ProportionalScaling::name;
  for (const Scaling& one : options.axis_scalings)
    proportional = proportional || one.name() == ProportionalScaling::name;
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
  if (std::ssize(options.axis_scalings) != axes)
    fail("RoPE",
         {"each of the ", axes, " axes needs a scaling, got ", options.axis_scalings.size()});
}

/// Fills in the frequencies of one axis's pairs, which under axial RoPE are a RoPE of their own, or
/// else of all the pairs.
POSENC_DETAIL_COLD inline void add_range(Frequencies& head, const RoPEOptions& options,
                                         std::optional<int> axis,
                                         std::optional<std::int64_t> length) {
  const bool shared = options.axis_scalings.empty();
  const std::size_t total = head.per_pair.size();
  std::vector<int> places(total);
  std::vector<double> frequencies(total);
  const auto is_member = [&](std::size_t pair) { return !axis || head.pair_axes[pair] == *axis; };
  std::size_t count = 0;
  for (std::size_t pair = 0; pair < total; ++pair) {
    places[count] = static_cast<int>(shared ? pair : count);
    if (is_member(pair)) ++count;
  }
  if (count == 0) return;
  Spectrum range{options.base,
                 length,
                 {frequencies.data(), count},
                 places,
                 static_cast<Index>(shared ? total : count)};
  fill_geometric(range.frequencies, range.base, range.count());
  (shared ? options.scaling : options.axis_scalings[static_cast<std::size_t>(axis.value_or(0))])
      .apply_to(range);

  // A RoPE has one attention factor and one softmax factor, so the axes must agree on them.
  if (!is_member(0) && (range.attention_factor != head.attention_factor ||
                        range.softmax_scale_factor != head.softmax_scale_factor)) {
    fail("RoPE", {"every axis must have the same attention and softmax factors, got ",
                  head.attention_factor, " and ", head.softmax_scale_factor, ", but ",
                  range.attention_factor, " and ", range.softmax_scale_factor, " on axis ",
                  axis.value_or(0), "; set the scaling's attention_factor"});
  }
  head.attention_factor = range.attention_factor;
  head.softmax_scale_factor = range.softmax_scale_factor;
  if (range.max_length && (!head.max_length || *range.max_length < *head.max_length))
    head.max_length = range.max_length;
  // In Pixtral, the first axis takes an ordinary RoPE's even frequencies, and the second its odd
  // ones.
  const bool staggered = options.axes.kind() == Axes::Kind::AxialStaggered;
  for (std::size_t pair = 0, taken = 0; pair < total; ++pair) {
    if (is_member(pair))
      head.per_pair[staggered ? pair / 2 + pair % 2 * (total / 2) : pair] = frequencies[taken++];
  }
}

POSENC_DETAIL_COMPILED Frequencies compute_frequencies(Index head_dim, const RoPEOptions& options,
                                                       std::optional<std::int64_t> length) {
  const Index pairs = checked_pairs("RoPE", head_dim, options.rotary_dim);
  Frequencies result = deal_out_pairs(options.axes, pairs);
  check_rope_options(options, head_dim, pairs, result.listed_axes);
  if (has_range_per_axis(options.axes)) {
    for (int axis = 0; axis < result.axes; ++axis) add_range(result, options, axis, length);
  } else {
    add_range(result, options, std::nullopt, length);
  }
  check_frequencies("RoPE", result.per_pair);
  if (!is_finite(result.attention_factor) || result.attention_factor > 1e30) {
    fail("RoPE", {"the attention factor must be at most 1e30, got ", result.attention_factor});
  }
  require_finite("RoPE", "the softmax scale factor", result.softmax_scale_factor);
  return result;
}

#endif  // POSENC_DETAIL_DEFINE_ENCODERS

}  // namespace posenc::detail
