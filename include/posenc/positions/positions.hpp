#pragma once

#include <type_traits>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/positions/lists.hpp"
#include "posenc/detail/positions/position_list.hpp"

namespace posenc {
namespace detail {

class PositionReader;

}  // namespace detail

/// The position of each row of a matrix. It borrows, like `std::string_view`.
///
/// Make one with `starting_at` or `on_axes`, or pass a vector, span, array or Eigen vector of 32-
/// or 64-bit integers, floats or doubles. Positions may be negative or fractional.
class Positions {
 public:
  template <detail::IdList List>
  requires(!detail::BorrowedList<List>) Positions(const List& ids POSENC_DETAIL_LIFETIMEBOUND)
      : list_(detail::PositionList::of_ids(detail::column_of(ids))) {}

  /// A span or an Eigen map borrows too, so it need not outlive this.
  template <detail::IdList List>
  requires detail::BorrowedList<List> Positions(const List& ids)
      : list_(detail::PositionList::of_ids(detail::column_of(ids))) {}

  // Compilers quote the line of a deleted function, so the advice stands on it.
  // clang-format off
  template <class Number> requires std::is_arithmetic_v<Number>
  Positions(Number) = delete;  // pass posenc::starting_at(n), or a vector of ids
  template <detail::Dense Matrix> requires(!detail::IdList<Matrix>)
  Positions(const Matrix&) = delete;  // pass posenc::on_axes(m), or a stored vector of ints or doubles
  // clang-format on

  /// \private
  explicit Positions(const detail::PositionList& list) : list_(list) {}

  [[nodiscard]] int axes() const { return static_cast<int>(list_.ids.cols); }

  /// One token's position, for an encoder of your own. A single axis stands for all.
  [[nodiscard]] double at(Index token, Index axis = 0) const {
    const char* call = "Positions::at";
    const std::int64_t last = list_.listed() ? list_.ids.rows - 1 : detail::position_limit;
    detail::require_within(call, "token", token, 0, last);
    if (!list_.listed()) {
      detail::checked_position(call, list_.start.whole + token);
      return list_.start.plus(token).real();
    }
    if (axes() != 1) detail::require_within(call, "axis", axis, 0, axes() - 1);
    return list_.checked_id(call, token, axes() == 1 ? 0 : axis).real();
  }

 private:
  friend class detail::PositionReader;

  detail::PositionList list_;
};

/// Row t stands at `first + t`.
template <detail::PositionNumber Number>
Positions starting_at(const Number& first) {
  using List = detail::PositionList;
  return Positions(List::of_number("starting_at", List::Kind::Run, first));
}

/// Row t stands at `ids(t, j)` on axis j. Borrows `ids`.
template <class Matrix>
requires(!detail::BorrowedList<Matrix>) Positions
    on_axes(const Matrix& ids POSENC_DETAIL_LIFETIMEBOUND) {
  return Positions(detail::PositionList::of_ids(detail::axes_of(ids)));
}

/// The same for a map or a block, which borrows too, and so need not outlive the result.
template <detail::BorrowedList Matrix>
Positions on_axes(const Matrix& ids) {
  return Positions(detail::PositionList::of_ids(detail::axes_of(ids)));
}

}  // namespace posenc
