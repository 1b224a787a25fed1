// Which channels of a row rotate.
#pragma once

#include <span>
#include <vector>

#include "posenc/detail/base/checks.hpp"
#include "posenc/detail/base/pairs.hpp"
#include "posenc/encoders/heads.hpp"

namespace posenc::detail {

struct HeadShape {
  Index head_dim = 0;
  Index pairs = 0;
  Pairing pairing = Pairing::Halves;

  /// The pairs that rotate, in rising order. The others are still, and are not touched: even a
  /// rotation by 0 would let an infinity spoil its partner. No range crosses from one group into
  /// the next, so within a range the channels are evenly spaced.
  std::span<const Range> rotating{};

  /// The pairing holds within each of `RoPEOptions::pairing_groups`. Most models have one group.
  /// Under Halves, four pairs in two groups lie as `x0 x1 y0 y1 x2 x3 y2 y3`.
  Index pairs_per_group = pairs;

  [[nodiscard]] Index spacing() const { return pair_spacing(pairing); }
  [[nodiscard]] Index partner() const { return partner_distance(pairing, pairs_per_group); }

  /// A pair's first channel. Under Halves, the second channels of earlier groups lie before it.
  [[nodiscard]] Index channel_of(Index pair) const {
    if (pair < pairs_per_group || pairing == Pairing::Interleaved) return pair * spacing();
    return pair + pair / pairs_per_group * pairs_per_group;
  }
};

/// Sets `ranges` to the stretches of pairs for which `rotates(pair)` holds, within each group.
template <class Rotates>
void find_rotating_pairs(std::vector<Range>& ranges, Index pairs, Index pairs_per_group,
                         const Rotates& rotates) {
  ranges.clear();
  for (Index pair = 0; pair < pairs; ++pair) {
    if (!rotates(pair)) continue;
    if (ranges.empty() || ranges.back().end() != pair || pair % pairs_per_group == 0)
      ranges.push_back({pair, 0});
    ++ranges.back().count;
  }
}

[[noreturn]] POSENC_DETAIL_COLD inline void refuse_heads(const char* call, Heads heads,
                                                         Index head_dim) {
  fail(call, {"a head of ", head_dim, " channels must fit its stride, got stride ", heads.stride,
              " and offset ", heads.offset});
}

[[noreturn]] POSENC_DETAIL_COLD inline void refuse_extent(const char* call, bool side_by_side,
                                                          Index stride, Index extent,
                                                          const char* noun, const char* hint) {
  fail(call, {"the number of ", noun, " must be a multiple of ",
              side_by_side ? "head_dim " : "the head stride ", stride, ", got ", extent, hint});
}

/// The stride of `heads`, with `head_dim` in place of the default of 0.
inline Index checked_stride(const char* call, Heads heads, Index head_dim) {
  const Index stride = heads.stride == 0 ? head_dim : heads.stride;
  if (heads.offset < 0 || stride < head_dim || heads.offset > stride - head_dim)
    refuse_heads(call, {stride, heads.offset}, head_dim);
  return stride;
}

/// How many heads a row has, and where they lie.
struct HeadLayout {
  Index count;
  Index stride;
  Index offset;
};

/// Divides `extent` rows or columns into heads. If that fails, the message calls them `noun`, and
/// ends with `hint`.
POSENC_DETAIL_INLINE HeadLayout checked_layout(const char* call, Heads heads, Index head_dim,
                                               Index extent, const char* noun, const char* hint) {
  const Index stride = checked_stride(call, heads, head_dim);
  if (extent % stride != 0) refuse_extent(call, heads.stride == 0, stride, extent, noun, hint);
  return {extent / stride, stride, heads.offset};
}

}  // namespace posenc::detail
