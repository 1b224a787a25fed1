#pragma once

#include <utility>
#include <vector>

#include "posenc/detail/angles/angle_tables.hpp"
#include "posenc/detail/frequencies/rope_frequencies.hpp"
#include "posenc/detail/positions/reader.hpp"
#include "posenc/detail/rotary/head_shape.hpp"
#include "posenc/detail/target_check.hpp"

namespace posenc::detail {

/// What the copies of a `RoPE` share. It is made once and never changes.
template <class C>
struct RoPETables {
  POSENC_DETAIL_COLD RoPETables(Index width, Pairing layout, RoPEOptions given,
                                Frequencies computed)
      : options(std::move(given)),
        frequencies(std::move(computed)),
        axis_map(options.axes, frequencies.per_pair.size()),
        axes{axis_map.used, axis_map.declared},
        angles(frequencies.per_pair, axis_map.of_pair) {
    check_pairing("RoPE", layout);
    checked_target("RoPE");
    const Index pairs = angles.pairs();
    const Index group = pairs / options.pairing_groups;
    find_turning_pairs(all_pairs, pairs, group, [](Index) { return true; });
    find_turning_pairs(moving_pairs, pairs, group, [this](Index pair) {
      return frequencies.per_pair[static_cast<std::size_t>(pair)] != 0.0;
    });
    shifted = {width, pairs, layout, moving_pairs, group};
    shape = shifted;
    if (frequencies.attention_factor != 1.0) shape.turning = all_pairs;
  }

  RoPETables(const RoPETables&) = delete;  // it points into itself
  RoPETables& operator=(const RoPETables&) = delete;
  ~RoPETables() = default;

  RoPEOptions options;
  Frequencies frequencies;
  AxisMap axis_map;
  AxisCount axes;
  AngleTables<C> angles;
  std::vector<Range> all_pairs;
  std::vector<Range> moving_pairs;

  // A pair with no frequency is still, unless the rotation also scales, which a shift does not.
  HeadShape shape;
  HeadShape shifted;
};

}  // namespace posenc::detail
