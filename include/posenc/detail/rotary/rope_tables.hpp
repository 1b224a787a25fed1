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
  POSENC_DETAIL_COLD RoPETables(Index width, Pairing layout, const RoPEOptions& given,
                                Frequencies computed)
      : head_dim(width),
        pairing(layout),
        options(given),
        frequencies(std::move(computed)),
        axis_map(options.axes, frequencies.per_pair.size()),
        axes{axis_map.used, axis_map.declared},
        angles(frequencies.per_pair, axis_map.of_pair),
        all_pairs{0, angles.pairs()} {
    check_pairing("RoPE", pairing);
    checked_target("RoPE");
    find_turning_pairs(moving_pairs, angles.pairs(), [this](Index pair) {
      return frequencies.per_pair[static_cast<std::size_t>(pair)] != 0.0;
    });
  }

  /// A pair with no frequency is still, unless the rotation also scales.
  [[nodiscard]] HeadShape shape(Heads heads, double magnitude) const {
    const std::span<const Range> all(&all_pairs, 1);
    return {head_dim, all_pairs.count, pairing, magnitude == 1.0 ? moving_pairs : all, heads};
  }

  Index head_dim;
  Pairing pairing;
  RoPEOptions options;
  Frequencies frequencies;
  AxisMap axis_map;
  AxisCount axes;
  AngleTables<C> angles;
  Range all_pairs;
  std::vector<Range> moving_pairs;
};

}  // namespace posenc::detail
