// From Eigen expressions to the views that the rest of the library works on, and back.
#pragma once

#include <type_traits>

#include "posenc/detail/base/view.hpp"
#include "posenc/detail/base/view_checks.hpp"
#include "posenc/detail/eigen/addresses.hpp"
#include "posenc/detail/eigen/types.hpp"

namespace posenc::detail {

template <class T, class X>
View<T> view_of(X& x) {
  using Plain = std::remove_const_t<X>;
  const Index rows = x.rows();
  const Index cols = x.cols();
  if constexpr (knows_its_strides<Plain>()) {
    const Index down = X::IsRowMajor ? x.outerStride() : x.innerStride();
    const Index across = X::IsRowMajor ? x.innerStride() : x.outerStride();
    return {reinterpret_cast<T*>(x.data()), rows, cols, down, cols == 1 ? 1 : across};
  } else {
    if (rows == 0 || cols == 0) return {nullptr, rows, cols, cols, 1};
    const auto* first = detail::address_of(x, {0, 0});
    return {reinterpret_cast<T*>(const_cast<typename Plain::Scalar*>(first)), rows, cols,
            rows == 1 ? cols : detail::address_of(x, {1, 0}) - first,
            cols == 1 ? 1 : detail::address_of(x, {0, 1}) - first};
  }
}

// After a failed assertion these return an empty view, so that the assertion is the only error.

/// Lowers a matrix that an encoder of T will read.
template <class T, class X>
auto readable(const X& x) {
  if constexpr (check_readable<T, X>()) {
    return view_of<const Stored<ScalarOf<X>>>(x);
  } else {
    return View<const Stored<T>>{};
  }
}

/// Lowers a matrix that an encoder of T will write.
template <class T, class X>
auto writable(const char* call, X& x) {
  if constexpr (check_writable<T, X>()) {
    const auto view = view_of<Stored<ScalarOf<X>>>(x);
    check_strides(call, view);
    return view;
  } else {
    return View<Stored<T>>{};
  }
}

/// A size for Eigen, whose index type the user may have narrowed.
inline Eigen::Index eigen_index(Index index) { return static_cast<Eigen::Index>(index); }

template <class T>
using StridedMap =
    Eigen::Map<const RowMatrix<T>, Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

template <class T>
StridedMap<T> map_of(const View<const T>& view) {
  return {view.data,
          eigen_index(view.rows),
          eigen_index(view.cols),
          {eigen_index(view.row_stride), eigen_index(view.col_stride)}};
}

/// x as a matrix expression that is safe to hand to Eigen. A view that misreports its strides (see
/// addresses.hpp) would be misread there too, so it is replaced by a map with the true ones.
template <class X>
decltype(auto) with_true_strides(const Eigen::DenseBase<X>& x) {
  if constexpr (Direct<X> && !knows_its_strides<X>()) {
    return map_of(view_of<const typename X::Scalar>(x.derived()));
  } else {
    return x.derived().matrix();
  }
}

/// The rows of a table that must also fit Eigen's index type.
template <class T>
Index checked_eigen_rows(const char* call, const char* name, std::int64_t rows, Index cols) {
  const Index count = checked_rows<T>(call, name, rows, cols);
  require_within(call, name, count, 0, Eigen::NumTraits<Eigen::Index>::highest() / cols);
  return count;
}

/// An uninitialised matrix to return.
template <class T>
RowMatrix<T> new_matrix(const char* call, const char* name, std::int64_t rows, Index cols) {
  return RowMatrix<T>(eigen_index(checked_eigen_rows<T>(call, name, rows, cols)),
                      eigen_index(cols));
}

}  // namespace posenc::detail
