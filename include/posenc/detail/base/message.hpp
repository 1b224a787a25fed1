// How an error is worded and raised.
#pragma once

#include <concepts>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "posenc/core/error.hpp"

namespace posenc::detail {

/// A fragment of an error message. It borrows, and is formatted only once the error has happened.
class MessagePiece {
 public:
  MessagePiece(const char* text) : MessagePiece(text, append_literal) {}
  MessagePiece(const std::string_view& text) : MessagePiece(&text, append_text<std::string_view>) {}
  MessagePiece(const std::string& text) : MessagePiece(&text, append_text<std::string>) {}
  MessagePiece(const double& real) : MessagePiece(&real, append_real) {}

  template <std::integral Integer>
  MessagePiece(const Integer& integer) : MessagePiece(&integer, append_integer<Integer>) {}

  void append_to(std::string& message) const { append_(message, value_); }

 private:
  using Append = void (*)(std::string&, const void*);

  MessagePiece(const void* value, Append append) : value_(value), append_(append) {}

  static void append_literal(std::string& message, const void* value) {
    message += static_cast<const char*>(value);
  }

  template <class Text>
  static void append_text(std::string& message, const void* value) {
    message += *static_cast<const Text*>(value);
  }

  /// With the fewest digits, from 15 on, that read back as the same double.
  POSENC_DETAIL_COLD static void append_real(std::string& message, const void* value) {
    const double& real = *static_cast<const double*>(value);
    char digits[32];
    for (int precision = 15; precision <= 17; ++precision) {
      std::snprintf(digits, sizeof digits, "%.*g", precision, real);
      if (std::strtod(digits, nullptr) == real) break;
    }
    message += digits;
  }

  /// Digit by digit, because no standard function takes a 128-bit integer.
  template <class Integer>
  POSENC_DETAIL_COLD static void append_integer(std::string& message, const void* value) {
    auto rest = +*static_cast<const Integer*>(value);
    char digits[48]{};
    char* first = digits + sizeof digits - 1;
    bool negative = false;
    if constexpr (std::is_signed_v<Integer>) negative = rest < 0;
    do {
      *--first = static_cast<char>('0' + std::abs(static_cast<int>(rest % 10)));
      rest /= 10;
    } while (rest != 0);
    if (negative) *--first = '-';
    message += first;
  }

  const void* value_;
  Append append_;
};

/// Throws "posenc::CALL: PIECES". Without exceptions, it prints that and aborts.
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

}  // namespace posenc::detail
