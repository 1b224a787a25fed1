// Where a pairing puts the channels of a pair.
#pragma once

#include <optional>

#include "posenc/core/pairing.hpp"
#include "posenc/detail/base/checks.hpp"

namespace posenc::detail {

/// The channels from one pair's first channel to the next pair's.
constexpr Index pair_spacing(Pairing pairing) { return pairing == Pairing::Halves ? 1 : 2; }

/// The channels from a pair's first channel to its second.
constexpr Index partner_distance(Pairing pairing, Index pairs) {
  return pairing == Pairing::Halves ? pairs : 1;
}

inline void check_pairing(const char* call, Pairing pairing) {
  require_enumerator(call, "pairing must be Halves or Interleaved", pairing, Pairing::Interleaved);
}

inline Index checked_pairs(const char* call, Index head_dim, std::optional<Index> rotary_dim) {
  require_within(call, "head_dim", head_dim, 2, max_width);
  const Index width = rotary_dim.value_or(head_dim);
  require_within(call, "rotary_dim", width, 2, head_dim);
  if (width % 2 != 0) {
    fail(call, {rotary_dim ? "rotary_dim" : "head_dim", " must be even, got ", width});
  }
  return width / 2;
}

}  // namespace posenc::detail
