// What the kernels are handed: pointers, sizes and strides, all counted in elements. S and D are
// the stored types of the source and the destination, and C is the type that arithmetic is done in.
#pragma once

#include <cstdint>
#include <cstring>

#include "posenc/detail/base/aligned.hpp"
#include "posenc/detail/base/view.hpp"
#include "posenc/detail/tuning.hpp"

namespace posenc::detail {

enum class Write { Assign, Add };

/// Pairs of channels in memory. Pair p of head h of token t has its first channel at
/// `data + t * token_stride + h * head_stride + p * pair_stride`, and its second `partner` later.
template <class T>
struct PairView {
  T* data;
  Index token_stride;
  Index head_stride;
  Index pair_stride;
  Index partner;

  [[nodiscard]] POSENC_DETAIL_INLINE T* at(Index token, Index head, Index pair) const {
    return data + token * token_stride + head * head_stride + pair * pair_stride;
  }

  [[nodiscard]] POSENC_DETAIL_INLINE PairView from(Index token, Index pair) const {
    return {at(token, 0, pair), token_stride, head_stride, pair_stride, partner};
  }
};

/// tokens x heads x pairs to rotate. Source and destination are the same memory, or apart.
template <class S, class D>
struct PairBlock {
  PairView<const S> source;
  PairView<D> destination;
  Index tokens;
  Index heads;
  Index pairs;
  bool backward;  // by the negated angles
};

/// The angles of some anchors. One pointer finds them all, which spares the kernels a register.
template <class C>
struct AnchorAngles {
  static constexpr Index capacity = tuning::pairs_per_pass;

  alignas(cache_line) C cos_then_sin[2 * capacity];

  POSENC_DETAIL_INLINE C* cos() { return cos_then_sin; }
  POSENC_DETAIL_INLINE C* sin() { return cos_then_sin + capacity; }
  [[nodiscard]] POSENC_DETAIL_INLINE const C* cos() const { return cos_then_sin; }
  [[nodiscard]] POSENC_DETAIL_INLINE const C* sin() const { return cos_then_sin + capacity; }
};

/// The angles of some tokens, one row per token: pair p of token t is at `t * stride + p`.
/// With an anchor, the rows are steps, and the kernel adds the anchor's angle of each pair to them
/// in registers. Without one, they are the finished angles.
template <class C>
struct AngleRows {
  const C* cos;
  const C* sin;
  Index stride;
  Index tokens;
  const AnchorAngles<C>* anchor = nullptr;
};

/// Finished angles, one column per pair: pair p of token t is at `p * stride + t`.
template <class C>
struct AngleColumns {
  const C* cos;
  const C* sin;
  Index stride;
};

/// The keys of one row of ALiBi's bias, which is `slope * |key - query|`. Key i is `list[i]`, or
/// `i` itself where there is no list. Every key minus the query is exact in a double.
struct LinearBiasRow {
  const std::int32_t* list;
  double query;
  double slope;
};

/// The keys of one row of a bias that is looked up: `table[clamp(list[i] - query, -reach, reach)]`.
template <class C>
struct LookedUpBiasRow {
  const std::int32_t* list;
  std::int32_t query;
  const C* table;  // points at the middle entry
  std::int32_t reach;

  [[nodiscard]] POSENC_DETAIL_INLINE std::int32_t entry(Index i) const {
    const std::int32_t distance = list[i] - query;
    const std::int32_t from_below = distance < -reach ? -reach : distance;
    return from_below > reach ? reach : from_below;
  }
};

/// Listed keys reach the kernels as offsets from a base, in [-max_key_offset, max_key_offset). A
/// query that is up to twice as far from the base can then be subtracted from them in 32 bits.
inline constexpr std::int32_t max_key_offset = 1 << 29;

/// Sets `offset` to `*id - base`, for an unsigned Id. Returns 0 if that is within
/// `max_key_offset`: adding the bound then leaves no bit set at or above twice the bound.
template <class Id>
POSENC_DETAIL_INLINE Id key_offset(const Id* id, Id base, std::int32_t& offset) {
  Id value = 0;
  std::memcpy(&value, id, sizeof value);  // the caller's type may be another of the same size
  offset = static_cast<std::int32_t>(value - base);
  return (value - base + Id{max_key_offset}) & ~(2 * Id{max_key_offset} - 1);
}

}  // namespace posenc::detail
