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
#pragma once

#include <type_traits>

#include "posenc/detail/eigen/types.hpp"

namespace posenc::detail {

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

}  // namespace posenc::detail
