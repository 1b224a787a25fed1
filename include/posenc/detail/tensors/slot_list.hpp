// The slots of a paged cache that a call writes to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "posenc/detail/base/aligned.hpp"
#include "posenc/detail/base/checks.hpp"
#include "posenc/detail/base/footprint.hpp"
#include "posenc/detail/tuning.hpp"

namespace posenc::detail {

/// The caller's list of signed 32- or 64-bit integers, one for each row of the source.
class SlotList {
 public:
  static constexpr std::int64_t skipped = -1;

  template <class Id>
  explicit SlotList(const View<const Id>& ids)
      : bytes_(reinterpret_cast<const std::byte*>(ids.data)),
        size_(ids.rows),
        stride_bytes_(ids.row_stride * Index{sizeof(Id)}),
        wide_(sizeof(Id) == 8) {}

  [[nodiscard]] std::int64_t operator[](Index row) const {
    return wide_ ? read<std::int64_t>(row) : read<std::int32_t>(row);
  }

  [[nodiscard]] Footprint footprint() const {
    return {reinterpret_cast<std::uintptr_t>(bytes_), wide_ ? 8 : 4, 1, {{size_, stride_bytes_}}};
  }

  /// Each of the rows has a slot of its own within the cache, or is skipped.
  POSENC_DETAIL_NOINLINE void check(const char* call, Index rows, Index cache_slots) const {
    if (size_ != rows) {
      fail(call, {"there must be one slot for each of the ", rows, " tokens, got ", size_});
    }
    bool rising = true;
    std::int64_t highest = skipped;
    for (Index row = 0; row < rows; ++row) {
      const std::int64_t slot = (*this)[row];
      if (slot < skipped || slot >= cache_slots) {
        fail(call, {"slot ", slot, " of token ", row, " is outside the cache's ", cache_slots,
                    " slots; -1 skips a token"});
      }
      rising = rising && (slot > highest || slot == skipped);
      highest = (std::max)(highest, slot);
    }
    if (!rising) check_distinct(call, highest);
  }

 private:
  template <class Id>
  [[nodiscard]] Id read(Index row) const {
    Id id = 0;
    std::memcpy(&id, bytes_ + row * stride_bytes_, sizeof id);
    return id;
  }

  /// Finds a repeated slot with a bitmap on the stack, since the call must not allocate. Each pass
  /// covers `per_pass` slots from `first` on, and the next starts at the lowest slot beyond those.
  /// A pass reads the list twice: to clear only the words that its slots fall in, and to set their
  /// bits.
  void check_distinct(const char* call, std::int64_t highest) const {
    constexpr std::uint64_t per_pass = tuning::slots_per_pass;
    Scratch<std::uint64_t, per_pass / 64> taken;
    for (std::int64_t first = 0, next = 0; first <= highest; first = next) {
      next = highest + 1;
      for (Index row = 0; row < size_; ++row) {
        const std::int64_t slot = (*this)[row];
        if (slot - first >= std::int64_t{per_pass}) {
          next = (std::min)(next, slot);
        } else if (slot >= first) {
          taken[static_cast<Index>(slot - first) / 64] = 0;
        }
      }
      for (Index row = 0; row < size_; ++row) {
        const std::int64_t slot = (*this)[row];
        const auto place = static_cast<std::uint64_t>(slot - first);
        if (place >= per_pass) continue;  // lower and skipped slots wrap round to here too
        std::uint64_t& word = taken[static_cast<Index>(place / 64)];
        const std::uint64_t bit = std::uint64_t{1} << place % 64;
        if ((word & bit) != 0) fail(call, {"slot ", slot, " is named twice, again by token ", row});
        word |= bit;
      }
    }
  }

  const std::byte* bytes_;
  Index size_;
  Index stride_bytes_;
  bool wide_;
};

/// A cache, as a View or a BatchView, and the slots of it that are to be written.
template <class Cache>
struct SlottedView {
  Cache cache;
  SlotList slots;
};

}  // namespace posenc::detail
