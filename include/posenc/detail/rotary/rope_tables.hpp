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
  POSENC_DETAIL_COLD RoPETables(Index head_dim, Pairing pairing, RoPEOptions given,
                                Frequencies computed)
      : options(std::move(given)),
        frequencies(std::move(computed)),
        axis_map(options.axes, frequencies.per_pair.size()),
        axes{axis_map.used, axis_map.declared},
        angles(frequencies.per_pair, axis_map.of_pair) {
    check_pairing("RoPE", pairing);
    checked_target("RoPE");
    const Index pairs = angles.pairs();
    const Index pairs_per_group = pairs / options.pairing_groups;
    find_rotating_pairs(all_pairs, pairs, pairs_per_group, [](Index) { return true; });
    find_rotating_pairs(pairs_with_frequency, pairs, pairs_per_group, [this](Index pair) {
      return frequencies.per_pair[static_cast<std::size_t>(pair)] != 0.0;
    });
    shift_shape = {head_dim, pairs, pairing, pairs_with_frequency, pairs_per_group};
    shape = shift_shape;
    if (frequencies.attention_factor != 1.0) shape.rotating = all_pairs;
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
  std::vector<Range> pairs_with_frequency;

  // A pair with a frequency of 0 is still, unless an attention factor has to scale it. `shift` does
  // not apply that factor, so it has a shape of its own.
  HeadShape shape;
  HeadShape shift_shape;
};

}  // namespace posenc::detail
