// Exact tests of whether views share memory. Comparing address ranges is not enough: two column
// slices of one fused buffer interleave without touching.
#pragma once

#include <cstdint>
#include <type_traits>

#include "posenc/core/error.hpp"
#include "posenc/core/index.hpp"
#include "posenc/core/view.hpp"

namespace posenc::detail {

/// The bytes of a view: `lines` lines of `runs` runs, each run `run_bytes` long.
class Footprint {
 public:
  template <class T>
  explicit Footprint(View<T> view) {
    if (view.cols == 1 ||
        (view.rows > 1 && absolute(view.row_stride) < absolute(view.col_stride))) {
      view = view.transposed();
    }
    constexpr auto size = static_cast<std::int64_t>(sizeof(T));
    const T* lowest =
        view.at(view.row_stride < 0 ? view.rows - 1 : 0, view.col_stride < 0 ? view.cols - 1 : 0);
    const bool dense = absolute(view.col_stride) == 1;
    begin_ = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(lowest));
    lines_ = view.rows;
    line_step_ = greater<std::int64_t>(absolute(view.row_stride) * size, 1);
    runs_ = dense || view.col_stride == 0 ? 1 : view.cols;
    run_step_ = greater<std::int64_t>(absolute(view.col_stride) * size, 1);
    run_bytes_ = dense ? view.cols * size : size;
    if (view.row_stride == 0) lines_ = 1;
  }

  [[nodiscard]] bool overlaps(const Footprint& other) const {
    if (end() <= other.begin_ || other.end() <= begin_) return false;
    for (std::int64_t line = 0; line < lines_; ++line) {
      for (std::int64_t run = 0; run < runs_; ++run) {
        const std::int64_t low = begin_ + line * line_step_ + run * run_step_;
        if (other.touches(low, low + run_bytes_)) return true;
      }
    }
    return false;
  }

 private:
  [[nodiscard]] std::int64_t line_bytes() const { return (runs_ - 1) * run_step_ + run_bytes_; }

  [[nodiscard]] std::int64_t end() const {
    return begin_ + (lines_ - 1) * line_step_ + line_bytes();
  }

  /// The first of a row of pieces, `step` apart and `bytes` long, that ends after `offset`.
  static std::int64_t first_ending_after(std::int64_t offset, std::int64_t step,
                                         std::int64_t bytes) {
    return offset < bytes ? 0 : (offset - bytes) / step + 1;
  }

  [[nodiscard]] bool touches(std::int64_t low, std::int64_t high) const {
    for (std::int64_t line = first_ending_after(low - begin_, line_step_, line_bytes());
         line < lines_ && begin_ + line * line_step_ < high; ++line) {
      const std::int64_t start = begin_ + line * line_step_;
      const std::int64_t run = first_ending_after(low - start, run_step_, run_bytes_);
      if (run < runs_ && start + run * run_step_ < high) return true;
    }
    return false;
  }

  std::int64_t begin_, lines_, line_step_, runs_, run_step_, run_bytes_;
};

template <class A, class B>
bool overlap(const View<A>& a, const View<B>& b) {
  return !a.empty() && !b.empty() && Footprint(a).overlaps(Footprint(b));
}

/// Whether two views of one shape are the same elements in the same places.
template <class A, class B>
bool same_view(const View<A>& a, const View<B>& b) {
  if constexpr (std::is_same_v<const A, const B>) {
    return a.data == b.data && (a.rows == 1 || a.row_stride == b.row_stride) &&
           (a.cols == 1 || a.col_stride == b.col_stride);
  } else {
    return false;
  }
}

/// Whether two elements of a view have one address.
inline bool strides_collide(Index rows, Index cols, Index row_stride, Index col_stride) {
  if (rows == 0 || cols == 0) return false;
  const Index down = absolute(row_stride);
  const Index across = absolute(col_stride);
  if (down == 0 || across == 0) return (down == 0 && rows > 1) || (across == 0 && cols > 1);
  if (down > across * (cols - 1) || across > down * (rows - 1)) return false;
  Index divisor = down;
  for (Index rest = across; rest != 0;) {
    const Index next = divisor % rest;
    divisor = rest;
    rest = next;
  }
  return across / divisor < rows && down / divisor < cols;
}

template <class T>
void check_strides(const char* call, const View<T>& view) {
  if (strides_collide(view.rows, view.cols, view.row_stride, view.col_stride)) {
    fail(call, {"a matrix must not overlap itself, but this one is ", view.rows, " x ", view.cols,
                " with strides ", view.row_stride, " and ", view.col_stride});
  }
}

template <class A, class B>
void check_apart(const char* call, const char* rule, const View<A>& a, const View<B>& b) {
  if (overlap(a, b)) {
    fail(call, {rule, ", but the ", a.rows, " x ", a.cols, " and the ", b.rows, " x ", b.cols,
                " matrix overlap"});
  }
}

}  // namespace posenc::detail
