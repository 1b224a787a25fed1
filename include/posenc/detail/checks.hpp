// How an error is raised, and the checks on single arguments. Each names the call, the rule and the
// value.
#pragma once

#include <charconv>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "posenc/core.hpp"
#include "posenc/detail/platform.hpp"
#include "posenc/detail/views.hpp"

namespace posenc::detail {

/// A fragment of an error message: text that it borrows, or a number.
class MessagePiece {
 public:
  MessagePiece(const char* text) : text_(text) {}
  MessagePiece(std::string_view text) : text_(text) {}
  MessagePiece(const std::string& text) : text_(text) {}

  POSENC_DETAIL_COLD MessagePiece(const double& real) {
    const bool ordinary = std::abs(real) < 1e15 && (std::abs(real) >= 1e-4 || real == 0.0);
    const auto format = ordinary ? std::chars_format::fixed : std::chars_format::scientific;
    length_ = std::to_chars(digits_, digits_ + sizeof digits_, real, format).ptr - digits_;
  }

  // Only a 128-bit integer uses std::to_chars, which is compiled again for each type and base.
  template <std::integral Integer>
  POSENC_DETAIL_COLD MessagePiece(Integer integer) {
    if constexpr (sizeof(Integer) > sizeof(long long)) {
      length_ = std::to_chars(digits_, digits_ + sizeof digits_, integer).ptr - digits_;
    } else if constexpr (std::is_signed_v<Integer>) {
      length_ = std::snprintf(digits_, sizeof digits_, "%lld", static_cast<long long>(integer));
    } else {
      length_ =
          std::snprintf(digits_, sizeof digits_, "%llu", static_cast<unsigned long long>(integer));
    }
  }

  void append_to(std::string& message) const {
    message.append(text_).append(digits_, static_cast<std::size_t>(length_));
  }

 private:
  std::string_view text_;
  char digits_[40];  // a 128-bit integer's
  Index length_ = 0;
};

using Message = std::initializer_list<MessagePiece>;

POSENC_DETAIL_COLD inline std::string joined(Message pieces) {
  std::string text;
  for (const MessagePiece& piece : pieces) piece.append_to(text);
  return text;
}

/// Throws "posenc::CALL: PIECES". Without exceptions, it prints that and aborts.
[[noreturn]] POSENC_DETAIL_COLD inline void fail(std::string_view call, Message pieces) {
  const std::string message = joined({"posenc::", call, ": ", joined(pieces)});
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  throw Error(message);
#else
  std::fprintf(stderr, "%s\n", message.c_str());
  std::fflush(stderr);
  std::abort();
#endif
}

// Tests for NaN and infinity that survive -ffast-math, under which std::isfinite is always true.

/// Reads through a volatile pointer, because -ffast-math even folds a test on the bits of a double
/// whose origin it can see.
POSENC_DETAIL_NOINLINE inline std::uint64_t bits_of(const double& value) {
  const auto* bytes = reinterpret_cast<const volatile unsigned char*>(&value);
  std::uint64_t bits = 0;
  auto* copy = reinterpret_cast<unsigned char*>(&bits);
  for (std::size_t i = 0; i < sizeof bits; ++i) copy[i] = bytes[i];
  return bits;
}

inline constexpr std::uint64_t infinity_bits = 0x7FF0'0000'0000'0000;

inline bool is_finite(const double& value) {
  return (bits_of(value) & infinity_bits) != infinity_bits;
}

inline bool is_nan(const double& value) { return bits_of(value) << 1U > infinity_bits << 1U; }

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

/// The rows of a table of T that is about to be allocated. A mistaken size should be an error that
/// names it, and not a machine that runs out of memory. The count comes in 64 bits so that it
/// cannot have wrapped.
template <class T>
Index checked_rows(const char* call, const char* name, std::int64_t rows, Index cols) {
  const Index most = (Index{1} << 30) / Index{sizeof(T)} / cols;
  if (rows < 0 || rows > most)
    fail(call, {name, " must be from 0 to ", most, ", the most that fit in 1 GiB, got ", rows});
  return static_cast<Index>(rows);
}

/// The channels from one pair's first channel to the next pair's.
constexpr Index pair_spacing(Pairing pairing) { return pairing == Pairing::Halves ? 1 : 2; }

/// The channels from a pair's first channel to its second.
constexpr Index partner_distance(Pairing pairing, Index pairs) {
  return pairing == Pairing::Halves ? pairs : 1;
}

inline void check_pairing(const char* call, Pairing pairing) {
  require_enumerator(call, "pairing must be Halves or Interleaved", pairing, Pairing::Interleaved);
}

inline Index checked_pairs(const char* call, Index head_dim, std::optional<Index> rotary_dim) {
  require_within(call, "head_dim", head_dim, 2, max_width);
  const Index width = rotary_dim.value_or(head_dim);
  require_within(call, "rotary_dim", width, 2, head_dim);
  if (width % 2 != 0) {
    fail(call, {rotary_dim ? "rotary_dim" : "head_dim", " must be even, got ", width});
  }
  return width / 2;
}

}  // namespace posenc::detail
