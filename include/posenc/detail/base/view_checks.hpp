// Checks on the shape and the memory of matrices.
#pragma once

#include <type_traits>

#include "posenc/detail/base/checks.hpp"
#include "posenc/detail/base/footprint.hpp"
#include "posenc/detail/base/view.hpp"

namespace posenc::detail {

/// Ends a message about a wrong width.
template <class T>
const char* width_hint(const View<T>& view) {
  return view.cols == 1 ? ". A column vector is tokens of one channel: pass .transpose()"
                        : ". Rows are tokens and columns are channels";
}

template <class T>
void check_width(const char* call, const View<T>& view, Index width) {
  if (view.cols != width) {
    fail(call, {"the matrix must have ", width, " columns, got ", view.cols, width_hint(view)});
  }
}

template <class T>
void check_shape(const char* call, const char* name, const View<T>& view, Index rows, Index cols) {
  if (view.rows != rows || view.cols != cols) {
    fail(call, {name, " must be ", rows, " x ", cols, ", got ", view.rows, " x ", view.cols});
  }
}

template <class T>
POSENC_DETAIL_COLD void check_unusual_strides(const char* call, View<T> view) {
  if (Footprint(view).overlaps_itself()) {
    fail(call, {"a matrix must not overlap itself, but this one is ", view.rows, " x ", view.cols,
                " with strides ", view.row_stride, " and ", view.col_stride});
  }
}

/// No two elements may have one address.
template <class T>
POSENC_DETAIL_INLINE void check_strides(const char* call, const View<T>& view) {
  const bool plain = (view.col_stride == 1 && view.row_stride >= view.cols) ||
                     (view.row_stride == 1 && view.col_stride >= view.rows);
  if (!plain) check_unusual_strides(call, view);
}

template <class A, class B>
void check_apart(const char* call, const char* rule, const View<A>& a, const View<B>& b) {
  if (Footprint(a).overlaps(b)) {
    fail(call, {rule, ", but the ", a.rows, " x ", a.cols, " and the ", b.rows, " x ", b.cols,
                " matrix overlap"});
  }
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

}  // namespace posenc::detail
