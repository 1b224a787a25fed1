// Checks on single arguments. Each names the call, the rule and the value.
#pragma once

#include <cstdint>

#include "posenc/detail/base/finite.hpp"
#include "posenc/detail/base/index.hpp"
#include "posenc/detail/base/message.hpp"

namespace posenc::detail {

inline void require_finite(const char* call, const char* name, const double& value) {
  if (!is_finite(value)) fail(call, {name, " must be finite, got ", value});
}

POSENC_DETAIL_NOINLINE inline void require_above(const char* call, const char* name,
                                                 const double& value, double bound) {
  require_finite(call, name, value);
  if (value <= bound) fail(call, {name, " must be above ", bound, ", got ", value});
}

inline void require_positive(const char* call, const char* name, const double& value) {
  require_above(call, name, value, 0.0);
}

inline void require_at_least(const char* call, const char* name, std::int64_t value,
                             std::int64_t least) {
  if (value < least) fail(call, {name, " must be at least ", least, ", got ", value});
}

POSENC_DETAIL_NOINLINE inline void require_within(const char* call, const char* name,
                                                  std::int64_t value, std::int64_t least,
                                                  std::int64_t most) {
  if (value < least || value > most) {
    fail(call, {name, " must be from ", least, " to ", most, ", got ", value});
  }
}

/// A cast can put any number into an enum. Its enumerators count from 0 to `last`.
template <class Enum>
void require_enumerator(const char* call, const char* rule, Enum value, Enum last) {
  const auto number = static_cast<int>(value);
  if (number < 0 || number > static_cast<int>(last)) fail(call, {rule, ", got ", number});
}

/// A 64-bit size or stride from another library.
inline Index checked_index(const char* call, const char* name, std::int64_t value) {
  require_within(call, name, value, -PTRDIFF_MAX, PTRDIFF_MAX);
  return static_cast<Index>(value);
}

/// The rows of a table of T that is about to be allocated. Its bytes must fit an Index, which on a
/// 32-bit target is a real limit; the count comes in 64 bits so that it cannot have wrapped.
template <class T>
Index checked_rows(const char* call, const char* name, std::int64_t rows, Index cols) {
  require_within(call, name, rows, 0, PTRDIFF_MAX / Index{sizeof(T)} / cols);
  return static_cast<Index>(rows);
}

}  // namespace posenc::detail
