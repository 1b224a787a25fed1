// What a `Positions` holds.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "posenc/detail/base/view.hpp"
#include "posenc/detail/positions/numbers.hpp"

namespace posenc::detail {

/// A run of consecutive positions, one position for every token, or the caller's own list. It has
/// not been checked against a matrix.
struct PositionList {
  enum class Kind : std::uint8_t { Run, Constant, Int32, UInt32, Int64, UInt64, Float, Double };

  Kind kind;
  bool unsigned_32 = false;  // whether the caller's type was a 32-bit unsigned integer
  Position start{};          // for a checked list, any fractional position that it has
  double as_given = 0.0;     // `start` as the caller wrote it, for a message
  View<const std::byte> ids{nullptr, 0, 1, 0, 1};  // tokens x axes, with strides in bytes

  template <PositionNumber Number>
  static PositionList of_number(const char* call, Kind kind, const Number& value) {
    return {kind, Unsigned32<Number>, checked_position(call, value), static_cast<double>(value)};
  }

  template <class Id>
  static PositionList of_ids(const View<const Id>& view) {
    constexpr Index size = sizeof(Id);
    constexpr Kind with_sign = size == 4 ? Kind::Int32 : Kind::Int64;
    constexpr Kind without_sign = size == 4 ? Kind::UInt32 : Kind::UInt64;
    constexpr Kind integer = std::is_signed_v<Id> ? with_sign : without_sign;
    constexpr Kind real = size == 4 ? Kind::Float : Kind::Double;
    return {.kind = Integer<Id> ? integer : real,
            .unsigned_32 = Unsigned32<Id>,
            .ids = {reinterpret_cast<const std::byte*>(view.data), view.rows, view.cols,
                    view.row_stride * size, view.col_stride * size}};
  }

  [[nodiscard]] bool listed() const { return kind != Kind::Run && kind != Kind::Constant; }
  [[nodiscard]] bool real() const { return kind == Kind::Float || kind == Kind::Double; }

  [[nodiscard]] Index id_bytes() const {
    return kind == Kind::Int32 || kind == Kind::UInt32 || kind == Kind::Float ? 4 : 8;
  }

  /// Whether it is one axis of integers that lie side by side.
  [[nodiscard]] bool dense_integers() const {
    return listed() && !real() && ids.cols == 1 && ids.row_stride == id_bytes();
  }

  /// Gives `use(id)` for one entry of a list, in the list's own type.
  template <class Use>
  [[nodiscard]] auto with_id(Index token, Index axis, Use use) const {
    const auto as = [&](auto id) {
      std::memcpy(&id, ids.at(token, axis), sizeof id);
      return use(id);
    };
    switch (kind) {
      case Kind::Int32:
        return as(std::int32_t{});
      case Kind::UInt32:
        return as(std::uint32_t{});
      case Kind::Int64:
        return as(std::int64_t{});
      case Kind::UInt64:
        return as(std::uint64_t{});
      case Kind::Float:
        return as(float{});
      default:
        return as(double{});
    }
  }

  [[nodiscard]] POSENC_DETAIL_NOINLINE Position checked_id(const char* call, Index token,
                                                           Index axis) const {
    return with_id(token, axis, [call](const auto& id) { return checked_position(call, id); });
  }

  /// For an entry that has been checked.
  [[nodiscard]] POSENC_DETAIL_NOINLINE Position id(Index token, Index axis) const {
    return with_id(token, axis, []<class Id>(const Id& id) {
      if constexpr (Integer<Id>) {
        return Position{static_cast<std::int64_t>(id)};
      } else {
        return Position::from_real(static_cast<double>(id));
      }
    });
  }
};

}  // namespace posenc::detail
