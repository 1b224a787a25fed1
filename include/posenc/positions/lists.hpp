// The containers that positions, masks and offsets may come in.
#pragma once

#include <concepts>
#include <iterator>
#include <type_traits>
#include <utility>

#include "posenc/core/matrix.hpp"
#include "posenc/core/view.hpp"

namespace posenc::detail {

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// One position or distance. Not `float`, which cannot hold long positions.
template <class T>
concept PositionNumber = Integer<T> || std::same_as<T, double>;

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

/// A vector, span, array or Eigen vector as one column.
template <class List>
View<const ElementOf<List>> column_of(const List& list) {
  if constexpr (EigenList<List>) {
    return {list.data(), list.size(), 1, list.innerStride(), 1};
  } else {
    return {std::data(list), static_cast<Index>(std::size(list)), 1, 1, 1};
  }
}

}  // namespace posenc::detail
