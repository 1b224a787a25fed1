// Parses JSON as people and Python write it: with a BOM, comments, NaN and Infinity.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "posenc/config/field.hpp"

namespace posenc::detail::config {

inline constexpr int max_nesting = 128;

inline std::ptrdiff_t line_at(std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return 1 + std::count(before.begin(), before.end(), '\n');
}

/// The length of the string or comment that `rest` starts with, or 0.
inline std::size_t opaque_length(std::string_view rest) {
  std::size_t end = 0;
  if (rest.starts_with("//")) {
    end = rest.find_first_of("\r\n");
  } else if (rest.starts_with("/*")) {
    end = rest.find("*/", 2);
    if (end != std::string_view::npos) end += 2;
  } else if (rest.starts_with('"')) {
    for (end = 1; end < rest.size() && rest[end] != '"'; ++end) {
      if (rest[end] == '\\') ++end;
    }
    ++end;
  }
  return (std::min)(end, rest.size());
}

inline std::size_t non_finite_length(std::string_view rest) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (rest.starts_with(word)) return word.size();
  }
  return 0;
}

/// Bounds the nesting and quotes NaN and Infinity, which are then harmless in unrelated keys and
/// the wrong type in ours. Lines keep their numbers.
inline std::string standard_json(std::string_view text, const Source& source) {
  std::string standard;
  int depth = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    if (const std::size_t length = non_finite_length(rest); length > 0) {
      standard += in_quotes(rest.substr(0, length));
      at += length;
      continue;
    }
    if (rest[0] == ']' || rest[0] == '}') --depth;
    if ((rest[0] == '[' || rest[0] == '{') && ++depth > max_nesting) {
      source.fail({"line ", line_at(text, at), ": nesting is limited to ", max_nesting, " levels"});
    }
    const std::size_t length = (std::max)(opaque_length(rest), std::size_t{1});
    standard += rest.substr(0, length);
    at += length;
  }
  return standard;
}

/// Learns where a parse fails, which nlohmann/json otherwise tells only by throwing.
struct SyntaxCheck final : Json::json_sax_t {
  std::size_t offset = 0;
  std::string problem;

  bool parse_error(std::size_t bytes_read, const std::string& /*token*/,
                   const Json::exception& error) override {
    offset = bytes_read - 1;
    // Drops the library's prefix, which ends at " - " or else at "] ".
    const std::string_view what = error.what();
    const std::size_t dash = what.find(" - ");
    problem =
        excerpt(what.substr(dash != std::string_view::npos ? dash + 3 : what.find("] ") + 2), 160);
    return false;
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return true; }
  bool key(string_t& /*name*/) override { return true; }
  bool end_object() override { return true; }
  bool start_array(std::size_t /*size*/) override { return true; }
  bool end_array() override { return true; }
};

/// Names the usual things that turn up in place of a config.
inline void check_is_text(std::string_view text, const Source& source) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    source.fail({"the file is empty"});
  }
  if (text.starts_with("version https://git-lfs")) {
    source.fail({"this is a Git LFS pointer, not the file; run git lfs pull"});
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    source.fail({"the file is UTF-16 or UTF-32; save it as UTF-8"});
  }
  // nlohmann/json would take a NUL for the end of the file.
  if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos) {
    source.fail({"line ", line_at(text, nul), ": a NUL byte, so this is not UTF-8 text"});
  }
}

inline Json parse_json(std::string_view text, const Source& source) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  check_is_text(text, source);
  const std::string standard = standard_json(text, source);
  const bool allow_exceptions = false;
  const bool ignore_comments = true;
  Json parsed = Json::parse(standard, nullptr, allow_exceptions, ignore_comments);
  if (parsed.is_discarded()) {
    SyntaxCheck check;
    Json::sax_parse(standard, &check, Json::input_format_t::json, /*strict=*/true, ignore_comments);
    source.fail({"line ", line_at(standard, check.offset), ": not valid JSON: ", check.problem});
  }
  return parsed;
}

}  // namespace posenc::detail::config
