// What the kernels are handed: pointers, sizes and strides, all counted in elements. S and D are
// the stored types of the source and the destination, and C is the type that arithmetic is done in.
//
// A target includes this before it opens its region, so that none of it is compiled with that
// target's CPU features.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "posenc/core.hpp"
#include "posenc/detail/angles/scheme.hpp"
#include "posenc/detail/simd/float16.hpp"
#include "posenc/detail/tuning.hpp"
#include "posenc/detail/views.hpp"

namespace posenc::detail {

enum class Write { Assign, Add, Multiply };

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

  [[nodiscard]] POSENC_DETAIL_INLINE PairView from(Index token, Index head, Index pair) const {
    return {at(token, head, pair), token_stride, head_stride, pair_stride, partner};
  }

  /// With `swap`, each pair's second channel counts as its first.
  template <class Element>
  [[nodiscard]] POSENC_DETAIL_INLINE PairView<Element> as(bool swap = false) const {
    return {static_cast<Element*>(data) + (swap ? partner : 0), token_stride, head_stride,
            pair_stride, swap ? -partner : partner};
  }
};

/// tokens x heads x pairs to rotate. Source and destination are the same memory, or apart. Only the
/// kernel knows their types, so that one driver serves them all.
struct PairBlock {
  PairView<const void> source;
  PairView<void> destination;
  Index tokens;
  Index heads;
  Index pairs;
  bool backward;  // by the negated angles
};

/// `TurnRate::fraction` of some pairs, in halves, since vectors multiply those much faster.
struct RoughRates {
  const std::uint32_t* high;
  const std::uint32_t* low;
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
  Index count;
  const AnchorAngles<C>* anchor = nullptr;
};

/// Finished angles, one column per pair: pair p of token t is at `p * stride + t`. Two vectors may
/// be read past the end of any column.
template <class C>
struct AngleColumns {
  const C* cos;
  const C* sin;
  Index stride;
};

/// For data whose channels are contiguous, or that has any strides if the kernel has one lane. It
/// rotates some heads of as many of the block's tokens as there are rows of angles.
template <class C>
using RowKernel = void (*)(const PairBlock&, const AngleRows<C>&, Index first_token, Range heads);

/// For data whose tokens are contiguous. A pair is two columns, and vectors run down them.
template <class C>
using ColumnKernel = void (*)(const PairBlock&, const AngleColumns<C>&);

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

template <class Id>
POSENC_DETAIL_INLINE Id load_id(const Id* id) {
  Id value = 0;
  std::memcpy(&value, id, sizeof value);  // the caller's type may be another of the same size
  return value;
}

/// Sets `offset` to `*id - base`, for an unsigned Id. Returns 0 if that is within
/// `max_key_offset`: adding the bound then leaves no bit set at or above twice the bound.
template <class Id>
POSENC_DETAIL_INLINE Id key_offset(const Id* id, Id base, std::int32_t& offset) {
  const Id value = load_id(id);
  offset = static_cast<std::int32_t>(value - base);
  return (value - base + Id{max_key_offset}) & ~(2 * Id{max_key_offset} - 1);
}

/// Short rows that are far apart are a pattern that hardware prefetchers do not follow. For such
/// rows, this asks for as many further on. Those may lie past the end, which is harmless.
template <class T>
POSENC_DETAIL_INLINE void prefetch_later_rows(const T* first, Index rows, Index cols,
                                              Index stride) {
  constexpr Index size = sizeof(T);
  if (stride * size < tuning::min_prefetch_stride || cols * size > tuning::max_prefetch_bytes)
    return;
  for (Index row = 0; row < rows; ++row) {
    const std::uintptr_t start =
        reinterpret_cast<std::uintptr_t>(first) +
        static_cast<std::uintptr_t>((row + tuning::prefetch_rows) * stride * size);
    for (std::uintptr_t line = start & ~(cache_line - 1);
         line < start + static_cast<std::uintptr_t>(cols * size); line += cache_line)
      POSENC_DETAIL_PREFETCH(line);  // NOLINT(performance-no-int-to-ptr): it is never read through
  }
}

/// How a one-lane target moves an element, unless it has an instruction for that type.
struct PlainElements {
  template <class T>
  POSENC_DETAIL_INLINE static Compute<T> load(const T* from) {
    return load_one(from);
  }

  template <class T>
  POSENC_DETAIL_INLINE static void store(T* to, Compute<T> value) {
    store_one(to, value);
  }
};

template <class Target>
concept VectorTarget = requires {
  typename Target::Narrower;
};

/// Where some pairs are: their first channels from `x` on, and their second ones from `y` on.
template <class T>
struct PairPointer {
  T* x;
  T* y;

  POSENC_DETAIL_INLINE static PairPointer to(T* first, Index partner) {
    T* second = first + partner;
    POSENC_DETAIL_KEEP_AS_BASE(second);
    return {first, second};
  }

  POSENC_DETAIL_INLINE PairPointer operator+(Index channels) const {
    return {x + channels, y + channels};
  }
};

}  // namespace posenc::detail
