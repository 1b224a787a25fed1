// What an `Axes` means for a head of so many pairs.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "posenc/detail/base/checks.hpp"
#include "posenc/frequencies/axes.hpp"

namespace posenc::detail {

/// Whether two axes have half of the pairs each, without sections that say so.
inline bool splits_in_two(const Axes& axes) {
  return axes.kind() == Axes::Kind::Axial || axes.kind() == Axes::Kind::AxialStaggered ||
         axes.kind() == Axes::Kind::AxialAlternating;
}

/// Whether each axis has the frequencies of a whole RoPE.
inline bool has_range_per_axis(const Axes& axes) {
  return axes.kind() == Axes::Kind::Axial || axes.kind() == Axes::Kind::AxialSections ||
         axes.kind() == Axes::Kind::AxialAlternating;
}

POSENC_DETAIL_COLD inline void check_axes(const Axes& axes, Index pairs) {
  if (splits_in_two(axes) && pairs % 2 != 0) {
    fail("Axes", {"axial RoPE needs a rotary_dim divisible by 4, got ", 2 * pairs});
  }
  if (axes.kind() == Axes::Kind::OfPairs) {
    const std::vector<int> listed = axes.pair_axes();
    if (std::ssize(listed) != pairs) {
      fail("Axes", {"each of the ", pairs, " pairs needs an axis, got ", listed.size()});
    }
    for (const int axis : listed) require_within("Axes", "an axis", axis, 0, max_axes - 1);
  }
  if (axes.kind() == Axes::Kind::Blocked || axes.kind() == Axes::Kind::Alternating ||
      axes.kind() == Axes::Kind::AxialSections) {
    const std::vector<int> sections = axes.sections();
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
  }
}

/// The axis of each pair, and how many axes there are. The axes must have passed `check_axes`.
struct AxisMap {
  POSENC_DETAIL_COLD AxisMap(const Axes& axes, std::size_t pairs) : of_pair(axes.pair_axes()) {
    std::vector<int> sections =
        splits_in_two(axes) ? std::vector<int>(2, static_cast<int>(pairs / 2)) : axes.sections();
    const int with_empty_ones = static_cast<int>(sections.size());
    while (!sections.empty() && sections.back() == 0) sections.pop_back();
    of_pair.resize(pairs);
    const bool take_turns =
        axes.kind() == Axes::Kind::Alternating || axes.kind() == Axes::Kind::AxialAlternating;
    std::size_t pair = 0;
    for (std::size_t axis = 0; axis < sections.size(); ++axis) {
      for (std::size_t turn = 0; std::cmp_less(turn, sections[axis]); ++turn, ++pair) {
        const std::size_t at = take_turns ? turn * sections.size() + axis : pair;
        if (at < pairs) of_pair[at] = static_cast<int>(axis);
      }
    }
    used = (std::max)(static_cast<int>(sections.size()), 1);
    for (const int axis : of_pair) used = (std::max)(used, axis + 1);
    declared = (std::max)(used, with_empty_ones);
    // Programs size their positions by `RoPE::axes`, so for compatibility it counts the empty
    // sections of every kind but `alternating`.
    reported = axes.kind() == Axes::Kind::Alternating ? used : declared;
  }

  std::vector<int> of_pair;
  int used;      // the number of axes, without the empty sections at the end
  int declared;  // with them
  int reported;  // by `RoPE::axes`
};

}  // namespace posenc::detail
