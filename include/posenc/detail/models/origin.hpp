// The call and the file that an error names, and text from that file made safe to show.
#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

#include "posenc/detail/checks.hpp"

namespace posenc::detail::models {

/// The first `longest` bytes. What is not printable ASCII, or is in `also`, is written as
/// <0x1B>. That form has no backslash, so it means the same in C++ source and in a shell's quotes.
inline std::string excerpt(std::string_view text, std::size_t longest = 80,
                           std::string_view also = "") {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string shown;
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= 0x20 && byte < 0x7F && also.find(c) == std::string_view::npos) {
      shown += c;
    } else {
      shown += {'<', '0', 'x', digits[byte / 16U], digits[byte % 16U], '>'};
    }
  }
  return text.size() > longest ? shown + "..." : shown;
}

/// A key as messages show it. The options accept this form as well as the name.
inline std::string shown_name(std::string_view name) { return excerpt(name, 80, "\"\\"); }

inline bool is_named(std::string_view name, std::string_view given) {
  const bool may_be_altered = given.ends_with("...") || given.find('<') != std::string_view::npos;
  return name == given || (may_be_altered && shown_name(name) == given);
}

inline std::string in_quotes(std::string_view text) {
  return joined({"\"", shown_name(text), "\""});
}

template <class Test>
bool any_word(std::string_view words, char separator, Test test) {
  while (!words.empty()) {
    const std::string_view next = words.substr(0, words.find(separator));
    if (test(next)) return true;
    words.remove_prefix(next.size() < words.size() ? next.size() + 1 : next.size());
  }
  return false;
}

inline bool has_word(std::string_view words, char separator, std::string_view word) {
  return any_word(words, separator, [&](std::string_view next) { return next == word; });
}

/// Unlike std::tolower, it does not depend on the locale.
inline char lower_case(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

/// A name in lower case, without the spaces around it.
inline std::string as_word(std::string_view name) {
  std::string word(name.substr(0, name.find_last_not_of(" \t") + 1));
  word.erase(0, word.find_first_not_of(" \t"));
  for (char& c : word) c = lower_case(c);
  return word;
}

/// Whether two names differ only in their case and their separators, as ropeTheta and rope_theta
/// do.
inline bool same_letters(std::string_view a, std::string_view b) {
  for (std::size_t i = 0, j = 0;; ++i, ++j) {
    i = a.find_first_not_of("_-. ", i);
    j = b.find_first_not_of("_-. ", j);
    if (i == std::string_view::npos || j == std::string_view::npos) return i == j;
    if (lower_case(a[i]) != lower_case(b[j])) return false;
  }
}

struct Origin {
  std::string_view call;
  std::string name;

  [[noreturn]] void fail(Message message) const {
    detail::fail(call, {excerpt(name, 4096), ": ", joined(message)});
  }

  /// Runs one of the core's checks, and adds the file's name to its error.
  template <class Check>
  auto checked(Check check) const {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
    try {
      return check();
    } catch (const Error& error) {
      fail({error.what()});
    }
#else
    return check();
#endif
  }

  /// A clone made without Git LFS holds a few lines of text in place of each large file.
  void refuse_lfs_pointer(std::string_view start) const {
    if (start.starts_with("version https://git-lfs")) {
      fail({"this is a Git LFS pointer, not the file; run git lfs pull"});
    }
  }
};

/// In UTF-8, because `string()` can throw on Windows.
inline std::string name_of(const std::filesystem::path& file) {
  const auto name = file.u8string();
  return {name.begin(), name.end()};
}

}  // namespace posenc::detail::models
