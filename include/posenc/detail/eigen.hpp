// Which Eigen types a call takes, and how they become views. Only this file knows how Eigen lays
// out its expressions.
#pragma once

#include <concepts>
#include <type_traits>

#include "posenc/core.hpp"
#include "posenc/detail/overlap.hpp"
#include "posenc/detail/views.hpp"

namespace posenc::detail {

template <class T>
concept SixteenBit = std::same_as<T, Eigen::half> || std::same_as<T, Eigen::bfloat16>;

template <class T>
concept Scalar = std::same_as<T, float> || std::same_as<T, double> || SixteenBit<T>;

template <class T>
constexpr bool check_scalar() {
  static_assert(Scalar<T>,
                "posenc: the scalar must be float, double, Eigen::half or Eigen::bfloat16");
  return true;
}

/// An Eigen scalar as the kernels see it.
template <class T>
using Stored = std::conditional_t<std::same_as<T, Eigen::half>, Half,
                                  std::conditional_t<SixteenBit<T>, BFloat16, T>>;

template <class X>
using ScalarOf = typename std::remove_cvref_t<X>::Scalar;

template <class Derived>
void is_dense(const Eigen::DenseBase<Derived>& /*expression*/);

template <class X>
concept Dense = requires(const std::remove_cvref_t<X>& x) {
  detail::is_dense(x);
};

template <class X>
inline constexpr bool has_direct_access = (X::Flags & Eigen::DirectAccessBit) != 0;

template <class X>
concept Direct = Dense<X> && has_direct_access<std::remove_cvref_t<X>> && requires(X& x) {
  x.data();
};

template <class X>
concept Writable = Direct<X> && requires(X& x) {
  { x.data() } -> std::same_as<ScalarOf<X>*>;
};

/// Whether an encoder of T takes data whose elements the kernels see as `Element`.
template <class T, class Element>
concept TakesStored = std::same_as<Stored<T>, Element> ||
    (std::same_as<T, float> && (std::same_as<Element, Half> || std::same_as<Element, BFloat16>));

/// Whether an encoder of T takes matrices of U.
template <class T, class U>
concept Takes = TakesStored<T, Stored<U>>;

template <class X>
inline constexpr bool may_own_elements = std::derived_from<X, Eigen::PlainObjectBase<X>>;

/// A Ref to const keeps a hidden copy of whatever does not match its layout.
template <class Plain, int Options, class Stride>
inline constexpr bool may_own_elements<Eigen::Ref<const Plain, Options, Stride>> = true;

template <class T, class X>
constexpr bool check_readable() {
  static_assert(Direct<X>,
                "posenc: pass an Eigen matrix with direct access: a Matrix, Map, Ref, block or "
                "transpose(). Store any other expression in a Matrix first");
  if constexpr (Direct<X>) {
    static_assert(Takes<T, ScalarOf<X>>,
                  "posenc: pass a matrix of the encoder's scalar type. A float encoder also takes "
                  "Eigen::half and Eigen::bfloat16");
    return Takes<T, ScalarOf<X>>;
  }
  return false;
}

template <class T, class X>
constexpr bool check_writable() {
  static_assert(!Direct<X> || Writable<X>,
                "posenc: this call writes in place, so pass a mutable matrix, not a const one");
  return check_readable<T, X>() && Writable<X>;
}

// Where the elements of an Eigen expression really are.
//
// A Matrix, Map or Ref knows its strides. Three kinds of view can misreport theirs, and so does
// every block, transpose or wrapper that is built on one of them:
//
//   Reshaped      Eigen 3.4.0 leaves the inner stride of the source out of the outer stride.
//   IndexedView   Eigen 5.0.1 takes the stride of m(1, seq(0, 7, 2)) from the wrong dimension.
//   Diagonal      Both assume that the source has an inner stride of 1.
//
// What they do report rightly is which element of the source each of their elements is. So their
// indices are followed down to an expression that can be trusted.

struct Coefficient {
  Eigen::Index row;
  Eigen::Index col;
};

// Each overload gives the element of `x.nestedExpression()` that is element `at` of x.

template <class Source, int Rows, int Cols, bool InnerPanel>
Coefficient source_element(const Eigen::Block<Source, Rows, Cols, InnerPanel>& x, Coefficient at) {
  return {x.startRow() + at.row, x.startCol() + at.col};
}

template <class Source>
Coefficient source_element(const Eigen::Transpose<Source>& /*x*/, Coefficient at) {
  return {at.col, at.row};
}

template <class Source>
Coefficient source_element(const Eigen::ArrayWrapper<Source>& /*x*/, Coefficient at) {
  return at;
}

template <class Source>
Coefficient source_element(const Eigen::MatrixWrapper<Source>& /*x*/, Coefficient at) {
  return at;
}

template <class Source>
Coefficient source_element(const Eigen::NestByValue<Source>& /*x*/, Coefficient at) {
  return at;
}

template <class Source, int Rows, int Cols, int Order>
Coefficient source_element(const Eigen::Reshaped<Source, Rows, Cols, Order>& x, Coefficient at) {
  const auto& source = x.nestedExpression();
  if constexpr (Order == Eigen::RowMajor) {
    const Eigen::Index flat = at.row * x.cols() + at.col;
    return {flat / source.cols(), flat % source.cols()};
  } else {
    const Eigen::Index flat = at.col * x.rows() + at.row;
    return {flat % source.rows(), flat / source.rows()};
  }
}

template <class Source, class RowIndices, class ColIndices>
Coefficient source_element(const Eigen::IndexedView<Source, RowIndices, ColIndices>& x,
                           Coefficient at) {
  return {x.rowIndices()[at.row], x.colIndices()[at.col]};
}

template <class Source, int Offset>
Coefficient source_element(const Eigen::Diagonal<Source, Offset>& x, Coefficient at) {
  return {at.row + (x.index() < 0 ? -x.index() : 0), at.row + (x.index() > 0 ? x.index() : 0)};
}

/// The real or the imaginary parts. Eigen 5 has one template parameter more than 3.4.
template <class... Parameters>
Coefficient source_element(const Eigen::CwiseUnaryView<Parameters...>& /*x*/, Coefficient at) {
  return at;
}

template <class X>
concept ViewOfAnother = requires(const X& x) {
  detail::source_element(x, Coefficient{});
};

template <class X>
inline constexpr bool misreports = false;

template <class Source, int Rows, int Cols, int Order>
inline constexpr bool misreports<Eigen::Reshaped<Source, Rows, Cols, Order>> = true;

template <class Source, class RowIndices, class ColIndices>
inline constexpr bool misreports<Eigen::IndexedView<Source, RowIndices, ColIndices>> = true;

template <class Source, int Offset>
inline constexpr bool misreports<Eigen::Diagonal<Source, Offset>> = true;

/// Whether `data()` and the strides of an X can be taken at their word.
template <class X>
constexpr bool knows_its_strides() {
  if constexpr (ViewOfAnother<X>) {
    using Source = std::remove_cvref_t<decltype(std::declval<const X&>().nestedExpression())>;
    return !misreports<X> && knows_its_strides<Source>();
  } else {
    return true;
  }
}

template <class X>
const typename X::Scalar* address_of(const X& x, Coefficient at) {
  if constexpr (knows_its_strides<X>()) {
    const Coefficient inner_first = X::IsRowMajor ? Coefficient{at.col, at.row} : at;
    return x.data() + Index{inner_first.row} * x.innerStride() +
           Index{inner_first.col} * x.outerStride();
  } else {
    const auto* element = detail::address_of(x.nestedExpression(), detail::source_element(x, at));
    if constexpr (requires { x.functor(); }) {
      return &x.functor()(*element);
    } else {
      return element;
    }
  }
}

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
POSENC_DETAIL_INLINE auto writable(const char* call, X& x) {
  if constexpr (check_writable<T, X>()) {
    const auto view = view_of<Stored<ScalarOf<X>>>(x);
    check_strides(call, as_batch(view));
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

/// x as a matrix expression that is safe to hand to Eigen. A view that misreports its strides
/// would be misread there too, so it is replaced by a map with the true ones.
template <class X>
decltype(auto) with_true_strides(const Eigen::DenseBase<X>& x) {
  if constexpr (Direct<X> && !knows_its_strides<X>()) {
    return map_of(view_of<const typename X::Scalar>(x.derived()));
  } else {
    return x.derived().matrix();
  }
}

/// An uninitialised matrix to return.
template <class T>
RowMatrix<T> new_matrix(const char* call, const char* name, std::int64_t rows, Index cols) {
  return RowMatrix<T>(eigen_index(checked_rows<T>(call, name, rows, cols)), eigen_index(cols));
}

}  // namespace posenc::detail
