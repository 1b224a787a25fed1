// Which Eigen types a call takes. Only this folder knows how Eigen lays out its expressions.
#pragma once

#include <concepts>
#include <type_traits>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/base/view.hpp"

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

}  // namespace posenc::detail
