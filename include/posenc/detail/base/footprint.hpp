// Exact tests of whether views share memory. Comparing address ranges is not enough: two column
// slices of one fused buffer interleave without touching.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "posenc/detail/base/batch_view.hpp"
#include "posenc/detail/base/view.hpp"

namespace posenc::detail {

/// The bytes of a view, as one contiguous chunk that is repeated along up to four dimensions.
/// The dimensions are sorted by their stride, so "the first k dimensions" are the innermost ones.
class Footprint {
 public:
  struct Dimension {
    std::int64_t count;
    std::int64_t stride;
  };

  template <class T>
  Footprint(const View<T>& view)
      : Footprint(reinterpret_cast<std::uintptr_t>(view.data), sizeof(T), sizeof(T),
                  {{view.cols, view.col_stride}, {view.rows, view.row_stride}}) {}

  template <class T>
  Footprint(const BatchView<T>& view)
      : Footprint(reinterpret_cast<std::uintptr_t>(view.data), sizeof(T), sizeof(T),
                  {{view.channels, view.channel_stride},
                   {view.heads, view.head_stride},
                   {view.tokens, view.token_stride},
                   {view.batch, view.batch_stride}}) {}

  /// The strides count units of `stride_bytes`. The address is a number, because g++ assumes that a
  /// pointer to const is read, and would warn about an output that has not been written yet.
  POSENC_DETAIL_NOINLINE Footprint(std::uintptr_t address, std::int64_t element_bytes,
                                   std::int64_t stride_bytes,
                                   std::initializer_list<Dimension> dimensions)
      : begin_(static_cast<std::int64_t>(address)) {
    for (const Dimension& dimension : dimensions) {
      if (dimension.count == 0) empty_ = true;
      if (dimension.count <= 1) continue;
      insert(dimension.count, dimension.stride * stride_bytes);
    }
    // A dimension whose stride is the length of the chunk only makes the chunk longer.
    spans_[0] = element_bytes;
    const int sorted = rank_;
    rank_ = 0;
    for (int k = 0; k < sorted; ++k) {
      const Dimension dimension = dimensions_[k];
      if (rank_ == 0 && dimension.stride == spans_[0]) {
        spans_[0] *= dimension.count;
      } else {
        spans_[rank_ + 1] = spans_[rank_] + (dimension.count - 1) * dimension.stride;
        dimensions_[rank_++] = dimension;
      }
    }
  }

  [[nodiscard]] bool overlaps(const Footprint& other) const {
    return !empty_ && !other.empty_ && meets(rank_, begin_, other, other.rank_, other.begin_);
  }

  /// Whether two of its elements share a byte. Then some dimension is the outermost in which their
  /// indices differ, and along it the first slice meets a later one.
  [[nodiscard]] bool overlaps_itself() const {
    if (empty_) return false;
    for (int k = 0; k < rank_; ++k) {
      const auto [count, stride] = dimensions_[k];
      for (std::int64_t i = 1; i < count && i * stride < spans_[k]; ++i) {
        if (meets(k, 0, *this, k, i * stride)) return true;
      }
    }
    return repeats_;
  }

 private:
  /// Adds a dimension in its sorted place. A negative stride covers the same bytes as the positive
  /// one does from the other end.
  void insert(std::int64_t count, std::int64_t stride) {
    if (stride == 0) {
      repeats_ = true;
      return;
    }
    if (stride < 0) begin_ += (count - 1) * stride;
    int place = rank_++;
    for (; place > 0 && dimensions_[place - 1].stride > std::abs(stride); --place) {
      dimensions_[place] = dimensions_[place - 1];
    }
    dimensions_[place] = {count, std::abs(stride)};
  }

  /// Whether the first `rank` dimensions, laid at `begin`, share a byte with those of `other`.
  /// The side with the larger outer stride is cut into slices along that dimension, and only the
  /// slices within the other's span are tested in turn. The usual cases need one test a row at
  /// most.
  [[nodiscard]] POSENC_DETAIL_COLD bool meets(int rank, std::int64_t begin, const Footprint& other,
                                              int other_rank, std::int64_t other_begin) const {
    const std::int64_t other_end = other_begin + other.spans_[other_rank];
    if (other_end <= begin || begin + spans_[rank] <= other_begin) return false;
    if (rank == 0 && other_rank == 0) return true;
    if (outer_stride(rank) < other.outer_stride(other_rank)) {
      // NOLINTNEXTLINE(readability-suspicious-call-argument): the two sides change places
      return other.meets(other_rank, other_begin, *this, rank, begin);
    }
    const auto [count, stride] = dimensions_[rank - 1];
    const std::int64_t gap = other_begin - (begin + spans_[rank - 1]);
    for (std::int64_t i = gap < 0 ? 0 : gap / stride + 1;
         i < count && begin + i * stride < other_end; ++i) {
      if (meets(rank - 1, begin + i * stride, other, other_rank, other_begin)) return true;
    }
    return false;
  }

  [[nodiscard]] std::int64_t outer_stride(int rank) const {
    return rank == 0 ? 0 : dimensions_[rank - 1].stride;
  }

  std::int64_t begin_;  // the lowest address
  Dimension dimensions_[4];
  std::int64_t spans_[5];  // the bytes from first to last of the first k dimensions
  int rank_ = 0;
  bool empty_ = false;
  bool repeats_ = false;  // some dimension has a stride of 0
};

}  // namespace posenc::detail
