// One position or distance, in whichever type the caller gives it.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "posenc/detail/base/checks.hpp"
#include "posenc/detail/math/position.hpp"

namespace posenc::detail {

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

template <class T>
concept PositionNumber = Integer<T> || std::same_as<T, double> || std::same_as<T, float>;

/// Converts through a volatile pointer, because -ffast-math may drop a NaN that the optimiser sees.
POSENC_DETAIL_NOINLINE inline double widened(const float& value) {
  return static_cast<double>(*static_cast<const volatile float*>(&value));
}

template <PositionNumber Number>
Position checked_position(const char* call, const Number& value) {
  if constexpr (std::is_same_v<Number, float>) {
    return checked_position(call, widened(value));
  } else {
    if constexpr (std::is_same_v<Number, double>) {
      if (is_finite(value) && std::abs(value) < 0x1p62) return Position::from_real(value);
    } else if constexpr (sizeof(Number) < sizeof(std::int64_t)) {
      return {static_cast<std::int64_t>(value)};
    } else {
      // Compared in the caller's type, which may be wider than 64 bits.
      const auto limit = static_cast<Number>(position_limit);
      if (value < limit && (std::is_unsigned_v<Number> || value > 0 - limit))
        return {static_cast<std::int64_t>(value)};
    }
    fail(call, {"a position must be finite and within +-2^62, got ", value});
  }
}

template <class Number>
concept Unsigned32 = Integer<Number> && std::is_unsigned_v<Number> && sizeof(Number) == 4;

/// `old - new` in unsigned arithmetic gives a huge distance where a negative one was meant. In 64
/// bits that is past the limit for positions. In 32 bits it takes this check.
inline void refuse_negated_unsigned(const char* call, std::int64_t distance) {
  if (distance > INT32_MAX) {
    fail(call, {"pass a signed distance: ", distance, " looks like a negated unsigned"});
  }
}

template <PositionNumber Number>
Position checked_distance(const char* call, const Number& value) {
  const Position distance = checked_position(call, value);
  if constexpr (Unsigned32<Number>) refuse_negated_unsigned(call, distance.whole);
  return distance;
}

}  // namespace posenc::detail
