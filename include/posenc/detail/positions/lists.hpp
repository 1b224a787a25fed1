// The containers that positions, masks and offsets may come in.
#pragma once

#include <concepts>
#include <iterator>
#include <span>
#include <type_traits>
#include <utility>

#include "posenc/detail/eigen/views.hpp"
#include "posenc/detail/positions/numbers.hpp"

namespace posenc::detail {

/// What a list of positions may hold.
template <class T>
concept PositionId = PositionNumber<T> && sizeof(T) % 4 == 0 && sizeof(T) <= 8;

template <class List>
using ElementOf = std::remove_cvref_t<decltype(*std::data(std::declval<const List&>()))>;

template <class List>
concept ContiguousList = !Dense<List> && requires(const List& list) {
  std::data(list);
  std::size(list);
};

template <class List>
concept EigenList = Direct<List> && List::IsVectorAtCompileTime != 0;

template <class List>
concept AnyList = ContiguousList<List> || EigenList<List>;

template <class List>
concept IdList = AnyList<List> && PositionId<ElementOf<List>>;

template <class List>
concept IntegerList = IdList<List> && Integer<ElementOf<List>>;

template <class List>
inline constexpr bool is_span = false;

template <class T, std::size_t Extent>
inline constexpr bool is_span<std::span<T, Extent>> = true;

/// A list whose elements outlive it.
template <class List>
concept BorrowedList = is_span<List> ||(Direct<List> && !may_own_elements<List>);

/// Anything that can be indexed, so a `std::vector<bool>` or an Eigen expression too.
template <class List>
concept MaskList = requires(const List& list) {
  static_cast<double>(list[std::size(list)]);
};

/// A vector, span, array or Eigen vector as one column.
template <class List>
View<const ElementOf<List>> column_of(const List& list) {
  if constexpr (EigenList<List>) {
    const auto view = view_of<const ElementOf<List>>(list);
    return {view.data, list.size(), 1, view.cols == 1 ? view.row_stride : view.col_stride, 1};
  } else {
    return {std::data(list), static_cast<Index>(std::size(list)), 1, 1, 1};
  }
}

/// An Eigen matrix of tokens x axes.
template <class Matrix>
auto axes_of(const Matrix& ids) {
  static_assert(Direct<Matrix> && PositionId<ScalarOf<Matrix>>,
                "posenc: pass on_axes an Eigen matrix with direct access, tokens x axes, of 32- or "
                "64-bit integers, floats or doubles");
  return view_of<const ScalarOf<Matrix>>(ids);
}

template <MaskList Mask>
double mask_at(const Mask& mask, Index token) {
  if constexpr (EigenList<Mask>) {
    return static_cast<double>(*column_of(mask).at(token, 0));
  } else {
    return static_cast<double>(mask[static_cast<decltype(std::size(mask))>(token)]);
  }
}

}  // namespace posenc::detail
