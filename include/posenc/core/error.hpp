#pragma once

#include <concepts>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

#include "posenc/core/index.hpp"
#include "posenc/core/platform.hpp"

namespace posenc {

/// Bad input. The message names the call, the rule and the value, and nothing has been written.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// Reads through a volatile pointer: -ffast-math folds tests on a double that it can see.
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

/// A fragment of an error message. It borrows, and is formatted only once the error has happened.
class MessagePiece {
 public:
  MessagePiece(const char* text) : MessagePiece(text, append_literal) {}
  MessagePiece(const std::string_view& text) : MessagePiece(&text, append_text<std::string_view>) {}
  MessagePiece(const std::string& text) : MessagePiece(&text, append_text<std::string>) {}
  MessagePiece(const double& real) : MessagePiece(&real, append_real) {}

  template <std::integral Integer>
  MessagePiece(Integer integer)
      : value_{.integer = static_cast<unsigned long long>(integer)},
        append_(std::signed_integral<Integer> ? append_signed : append_unsigned) {}

  void append_to(std::string& message) const { append_(message, value_); }

 private:
  union Value {
    const void* address;
    unsigned long long integer;
  };

  using Append = void (*)(std::string&, Value);

  MessagePiece(const void* address, Append append) : value_{address}, append_(append) {}

  static void append_literal(std::string& message, Value value) {
    message += static_cast<const char*>(value.address);
  }

  template <class Text>
  static void append_text(std::string& message, Value value) {
    message += *static_cast<const Text*>(value.address);
  }

  static void append_real(std::string& message, Value value) {
    char digits[32];
    std::snprintf(digits, sizeof digits, "%.15g", *static_cast<const double*>(value.address));
    message += digits;
  }

  POSENC_DETAIL_COLD static void append_unsigned(std::string& message, Value value) {
    char digits[32];
    std::snprintf(digits, sizeof digits, "%llu", value.integer);
    message += digits;
  }

  static void append_signed(std::string& message, Value value) {
    const bool negative = static_cast<long long>(value.integer) < 0;
    if (negative) message += "-";
    append_unsigned(message, {.integer = negative ? 0 - value.integer : value.integer});
  }

  Value value_;
  Append append_;
};

[[noreturn]] POSENC_DETAIL_COLD inline void fail(std::string_view call,
                                                 std::initializer_list<MessagePiece> pieces) {
  std::string message = "posenc::";
  message.append(call).append(": ");
  for (const MessagePiece& piece : pieces) piece.append_to(message);
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  throw Error(message);
#else
  std::fprintf(stderr, "%s\n", message.c_str());
  std::fflush(stderr);
  std::abort();
#endif
}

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

/// For a table that is about to be allocated: its size in bytes must not overflow.
inline void check_row_count(const char* call, const char* name, Index rows) {
  require_within(call, name, rows, 0, PTRDIFF_MAX / (16 * max_width));
}

}  // namespace detail
}  // namespace posenc
