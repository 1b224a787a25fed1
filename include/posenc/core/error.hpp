#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

#include "posenc/core/index.hpp"

namespace posenc {

/// Bad input. The message names the call, the rule and the value, and nothing has been written.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// Reads through a volatile pointer: -ffast-math folds tests on a double that it can see.
inline std::uint64_t bits_of(const double& value) {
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

/// A fragment of an error message. It is formatted only once the error has happened.
class MessagePiece {
 public:
  MessagePiece(const char* text) : text_(text) {}
  MessagePiece(std::string_view text) : text_(text) {}
  MessagePiece(const std::string& text) : text_(text) {}
  MessagePiece(const double& real) : real_(&real) {}

  template <std::integral Integer>
  MessagePiece(Integer integer)
      : integer_(static_cast<unsigned long long>(integer)),
        integer_format_(std::signed_integral<Integer> ? "%lld" : "%llu") {}

  void append_to(std::string& message) const {
    std::array<char, 32> digits{};
    if (real_ != nullptr) std::snprintf(digits.data(), digits.size(), "%.15g", *real_);
    if (integer_format_ != nullptr) {
      std::snprintf(digits.data(), digits.size(), integer_format_, integer_);
    }
    message.append(text_).append(digits.data());
  }

 private:
  std::string_view text_ = "";  // NOLINT(readability-redundant-string-init): never a null pointer
  const double* real_ = nullptr;
  unsigned long long integer_ = 0;
  const char* integer_format_ = nullptr;
};

[[noreturn]] inline void fail(std::string_view call, std::initializer_list<MessagePiece> pieces) {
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

inline void require_above(const char* call, const char* name, const double& value, double bound) {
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

inline void require_within(const char* call, const char* name, std::int64_t value,
                           std::int64_t least, std::int64_t most) {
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
