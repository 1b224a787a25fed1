// A matrix with chosen strides inside a larger buffer that can tell whether anything else changed.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "matrices.hpp"

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace test {

#if __has_include(<sys/mman.h>)

/// Bytes that touch an inaccessible page at one end, so that even a stray read crashes.
class GuardedBytes {
 public:
  GuardedBytes(std::size_t size, bool against_end) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t usable = (size / page + 1) * page;
    mapped_ = usable + 2 * page;
    start_ = static_cast<unsigned char*>(
        mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    EXPECT_EQ(mprotect(start_ + page, usable, PROT_READ | PROT_WRITE), 0);
    data_ = start_ + page + (against_end ? usable - size : 0);
  }

  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
  ~GuardedBytes() { munmap(start_, mapped_); }

  unsigned char* data() { return data_; }

 private:
  std::size_t mapped_;
  unsigned char* start_;
  unsigned char* data_;
};

#else

struct GuardedBytes : std::vector<unsigned char> {
  GuardedBytes(std::size_t size, bool /*against_end*/) : vector(size) {}
};

#endif

enum class Layout { Rows, Columns, Scattered, Backwards };

template <class T>
class Placed {
 public:
  Placed(const RowMatrix<T>& values, Layout layout, Index gap, bool against_end)
      : rows_(values.rows()), cols_(values.cols()), down_(cols_ + gap) {
    if (layout == Layout::Columns) {
      down_ = 1;
      across_ = rows_ + gap;
    } else if (layout == Layout::Scattered) {
      across_ = 2;
      down_ = 2 * cols_ + gap;
    } else if (layout == Layout::Backwards) {
      down_ = -down_;
    }
    size_ = static_cast<std::size_t>((rows_ - 1) * std::abs(down_) + (cols_ - 1) * across_ + 1) *
            sizeof(T);
    bytes_ = std::make_unique<GuardedBytes>(size_, against_end);
    std::memset(bytes_->data(), sentinel, size_);
    view() = values;
  }

  Strided<T> view() {
    T* first = reinterpret_cast<T*>(bytes_->data()) + (down_ < 0 ? (1 - rows_) * down_ : 0);
    return {first, rows_, cols_, {down_, across_}};
  }

  /// The values, after checking that every byte between them is as it was.
  RowMatrix<T> take() {
    RowMatrix<T> values = view();
    for (Index i = 0; i < values.size(); ++i) {
      std::memset(static_cast<void*>(&view()(i / cols_, i % cols_)), sentinel, sizeof(T));
    }
    EXPECT_EQ(std::count(bytes_->data(), bytes_->data() + size_, sentinel),
              static_cast<Index>(size_))
        << "a write outside the view";
    return values;
  }

 private:
  static constexpr unsigned char sentinel = 0x3C;

  Index rows_;
  Index cols_;
  Index down_;
  Index across_ = 1;
  std::size_t size_;
  std::unique_ptr<GuardedBytes> bytes_;
};

}  // namespace test
