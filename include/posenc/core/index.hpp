#pragma once

#include <cstddef>

namespace posenc {

/// Sizes, strides and indices. The same type as Eigen's default `Eigen::Index`.
using Index = std::ptrdiff_t;

namespace detail {

// Spelt out because platform headers may define `min` and `max` as macros.
template <class T>
constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T>
constexpr T absolute(T value) {
  return value < 0 ? -value : value;
}

constexpr Index divide_up(Index value, Index divisor) { return (value + divisor - 1) / divisor; }

constexpr Index round_up(Index value, Index step) { return divide_up(value, step) * step; }

struct TokenRange {
  Index first;
  Index count;

  [[nodiscard]] Index end() const { return first + count; }
};

/// The widest head or table. Constructors refuse more before they allocate.
inline constexpr Index max_width = 65'536;

inline constexpr int max_axes = 8;

}  // namespace detail
}  // namespace posenc
