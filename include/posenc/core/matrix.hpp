// Where Eigen expressions are checked at compile time and lowered to views.
#pragma once

#include <Eigen/Core>
#include <concepts>
#include <type_traits>

#include "posenc/core/error.hpp"
#include "posenc/core/overlap.hpp"
#include "posenc/core/view.hpp"

namespace posenc {

/// The matrix type that calls return: one row a token.
template <class T>
using RowMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

namespace detail {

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

template <class U, class T>
concept NarrowFormOf = SixteenBit<U> && std::same_as<T, float>;

/// Whether an encoder of T takes matrices of U.
template <class T, class U>
concept Takes = std::same_as<T, U> || NarrowFormOf<U, T>;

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

template <class X>
inline constexpr bool is_reshaped = false;

template <class Nested, int Rows, int Cols, int Order>
inline constexpr bool is_reshaped<Eigen::Reshaped<Nested, Rows, Cols, Order>> = true;

template <class Element, class X>
View<Element> view_of(X& x) {
  const Index inner = x.innerStride();
  // Eigen 3.4.0 leaves the inner stride out of a reshaped vector's outer one.
  const Index outer = is_reshaped<std::remove_const_t<X>> ? x.innerSize() * inner : x.outerStride();
  const Index across = X::IsRowMajor ? inner : outer;
  return {reinterpret_cast<Element*>(x.data()), x.rows(), x.cols(), X::IsRowMajor ? outer : inner,
          x.cols() == 1 ? 1 : across};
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

}  // namespace detail
}  // namespace posenc
