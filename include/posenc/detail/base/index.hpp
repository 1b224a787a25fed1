// Arithmetic on indices. The library writes (std::min) and (std::max) in parentheses, because
// <windows.h> may define both names as macros.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>

#include "posenc/core/index.hpp"

namespace posenc::detail {

constexpr Index divide_up(Index value, Index divisor) { return (value + divisor - 1) / divisor; }

constexpr Index round_up(Index value, Index unit) { return divide_up(value, unit) * unit; }

/// What to reserve in place of a vector that is too small for `needed` elements. `reserve` gives
/// only what it is asked for, so without doubling, growing token by token would always allocate.
template <class Vector>
std::size_t grown_capacity(const Vector& old, std::size_t needed) {
  return (std::max)(needed, (std::min)(2 * old.capacity(), old.max_size()));
}

/// Consecutive tokens, pairs or channels.
struct Range {
  Index first;
  Index count;

  [[nodiscard]] Index end() const { return first + count; }
};

/// The widest head or table. Constructors refuse more before they allocate.
inline constexpr Index max_width = 65'536;

inline constexpr int max_axes = 8;

}  // namespace posenc::detail
