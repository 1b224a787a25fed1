// A model's file, of either kind, as a tree of values. Typed access to them has errors that name
// the file, the key and the value.
//
// The readers look up hundreds of keys. A `Field` owns nothing and its functions are not inlined,
// so that each lookup compiles to one call.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "posenc/detail/checks.hpp"

namespace posenc::detail::models {

/// The first `longest` bytes. What is not printable ASCII, or is in `also`, is written as
/// <0x1B>. That form has no backslash, so it means the same in C++ source and in a shell's quotes.
POSENC_DETAIL_COLD inline std::string excerpt(std::string_view text, std::size_t longest = 80,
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
  return text.size() > longest ? joined({shown, "..."}) : shown;
}

/// A key as messages show it. The options accept this form as well as the name.
inline std::string shown_name(std::string_view name) { return excerpt(name, 80, "\"\\"); }

POSENC_DETAIL_COLD inline std::string in_quotes(std::string_view text) {
  return joined({"\"", shown_name(text), "\""});
}

/// The tables write a list of names as one string, with spaces between them.
using Words = std::string_view;

/// Removes the first word, and returns it.
POSENC_DETAIL_NOINLINE inline std::string_view take_word(Words& words, char separator = ' ') {
  const std::string_view first = words.substr(0, words.find(separator));
  words.remove_prefix((std::min)(first.size() + 1, words.size()));
  return first;
}

POSENC_DETAIL_NOINLINE inline bool has_word(Words words, std::string_view word) {
  while (!words.empty()) {
    if (take_word(words) == word) return true;
  }
  return false;
}

/// The row of a table that has this name among its `names`.
template <class Row, std::size_t Rows>
const Row* find_row(const Row (&rows)[Rows], std::string_view name) {
  for (const Row& row : rows) {
    if (has_word(row.names, name)) return &row;
  }
  return nullptr;
}

/// Unlike std::tolower, it does not depend on the locale.
inline char lower_case(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

/// A name in lower case, without the spaces around it.
POSENC_DETAIL_COLD inline std::string as_word(std::string_view name) {
  std::string word(name.substr(0, name.find_last_not_of(" \t") + 1));
  word.erase(0, word.find_first_not_of(" \t"));
  for (char& c : word) c = lower_case(c);
  return word;
}

/// In UTF-8, because `string()` can throw on Windows.
POSENC_DETAIL_COLD inline std::string name_of(const std::filesystem::path& file) {
  const auto name = file.u8string();
  return {reinterpret_cast<const char*>(name.data()), name.size()};
}

/// The name of the folder's first GGUF file that is not an image tower, or else "".
POSENC_DETAIL_COLD inline std::string gguf_file_in(const std::filesystem::path& folder) {
  std::error_code error;
  std::string first;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = name_of(entry->path().filename());
    const bool is_model = name.ends_with(".gguf") && name.find("mmproj") == std::string::npos;
    if (is_model && (first.empty() || name < first)) first = name;
  }
  return first;
}

/// The call and the file that an error names.
struct Origin {
  std::string_view call;
  std::string name;

  [[noreturn]] POSENC_DETAIL_COLD void fail(Message message) const {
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

  /// Names what turns up in place of either kind of file, by how it starts.
  void refuse_stand_ins(std::string_view start) const {
    // A clone made without Git LFS holds a few lines of text in place of each large file.
    if (start.starts_with("version https://git-lfs")) {
      fail({"this is a Git LFS pointer, not the file; run git lfs pull"});
    }
    // Its JSON header follows a 64-bit length.
    if (start.size() > 8 && start[8] == '{' && start[7] == '\0' && start[6] == '\0') {
      fail(
          {"this is a safetensors file; give the config.json beside it to posenc::hf::read_model"});
    }
  }
};

/// A wrong value is an error only once it is used.
enum class Kind {
  Null,
  Flag,
  Number,
  Real,  ///< A number of one of GGUF's floating-point types, which never counts as whole.
  NotFinite,
  Text,
  List,
  Object,
  Skipped,   ///< A GGUF list of which only the length is kept.
  Repeated,  ///< Its key is written more than once.
};

/// A node of the tree. Its children point back to it, so it stays in place once it has any.
struct Value {
  Kind kind = Kind::Null;
  bool is_hidden = false;  ///< It reads as absent.
  mutable bool was_read = false;
  double number = 0.0;  ///< Also a flag's 0 or 1, and a skipped list's length.
  std::string text{};
  std::string key{};
  Value* parent = nullptr;
  std::vector<std::unique_ptr<Value>> children{};  ///< A JSON object's are sorted by key.

  POSENC_DETAIL_COLD Value& add(std::string_view name = "") {
    Value& child = *children.emplace_back(std::make_unique<Value>());
    child.key = name;
    child.parent = this;
    return child;
  }

  [[nodiscard]] bool equals(const Value& other) const {
    return kind == other.kind && number == other.number && text == other.text &&
           std::equal(
               children.begin(), children.end(), other.children.begin(), other.children.end(),
               [](const auto& a, const auto& b) { return a->key == b->key && a->equals(*b); });
  }

  /// As in "text_config.layer_types[3]".
  [[nodiscard]] POSENC_DETAIL_COLD std::string path() const {
    const std::string outer = parent != nullptr ? parent->path() : "";
    if (parent == nullptr || parent->kind != Kind::List) {
      return joined({outer, outer.empty() ? "" : ".", shown_name(key)});
    }
    std::size_t index = 0;
    while (parent->children[index].get() != this) ++index;
    return joined({outer, "[", index, "]"});
  }
};

/// A place in a file, which may be empty. A null counts as empty.
class Field {
 public:
  Field() = default;
  Field(const Origin& origin, const Value& value) : origin_(&origin), value_(&value) {}

  /// The place of a key that this one lacks. It borrows the key.
  [[nodiscard]] Field absent(std::string_view key) const {
    Field place;
    place.origin_ = origin_;
    place.within_ = value_ != nullptr ? value_ : within_;
    place.outer_key_ = key_;
    place.key_ = key;
    return place;
  }

  explicit operator bool() const { return value_ != nullptr && value_->kind != Kind::Null; }
  [[nodiscard]] bool holds(Kind kind) const { return value_ != nullptr && value_->kind == kind; }
  [[nodiscard]] bool is_number() const { return holds(Kind::Number) || holds(Kind::Real); }
  [[nodiscard]] bool is(double number) const { return is_number() && value_->number == number; }
  [[nodiscard]] bool is_true() const { return holds(Kind::Flag) && value_->number != 0; }
  [[nodiscard]] bool is_false() const { return holds(Kind::Flag) && value_->number == 0; }
  [[nodiscard]] const Origin& origin() const { return *origin_; }
  [[nodiscard]] const Value* value() const { return value_; }
  [[nodiscard]] std::string_view key() const { return value_ != nullptr ? value_->key : key_; }

  /// Whether this is a string whose `word` is one of these.
  [[nodiscard]] POSENC_DETAIL_COLD bool is_word(Words words) const {
    return holds(Kind::Text) && has_word(words, word());
  }

  /// Looks a key up without counting it as read.
  [[nodiscard]] POSENC_DETAIL_COLD Field peek(std::string_view key) const {
    if (!*this) return absent(key);
    const auto found = std::partition_point(members().begin(), members().end(),
                                            [&](const auto& member) { return member->key < key; });
    if (found == members().end() || (*found)->key != key || (*found)->is_hidden) return absent(key);
    const Field member(*origin_, **found);
    if (member.holds(Kind::Repeated))
      member.fail({"is written more than once, with different values"});
    return member;
  }

  POSENC_DETAIL_COLD Field operator[](std::string_view key) const {
    const Field member = peek(key);
    if (member) member.value_->was_read = true;
    return member;
  }

  /// Counts these keys as read, since they have no effect.
  void pass_over(Words keys) const {
    while (!keys.empty()) (*this)[take_word(keys)];
  }

  /// All the keys, or only those that hold an object.
  [[nodiscard]] POSENC_DETAIL_COLD std::vector<std::string_view> keys(bool objects = false) const {
    std::vector<std::string_view> names;
    if (!*this) return names;
    for (const auto& member : members()) {
      if (!objects || member->kind == Kind::Object) names.emplace_back(member->key);
    }
    return names;
  }

  [[nodiscard]] POSENC_DETAIL_COLD std::size_t size() const {
    expect(holds(Kind::List), "a list");
    return value_->children.size();
  }

  [[nodiscard]] POSENC_DETAIL_COLD Field item(std::size_t index) const {
    return index < size() ? Field(*origin_, *value_->children[index]) : absent("");
  }

  [[nodiscard]] std::string_view text() const {
    expect(holds(Kind::Text), "a string");
    return value_->text;
  }

  /// A name, such as a type's, which people type in any case and with stray spaces.
  [[nodiscard]] POSENC_DETAIL_COLD std::string word() const {
    expect(text().size() <= 256, "a name of at most 256 bytes");
    return as_word(text());
  }

  [[nodiscard]] POSENC_DETAIL_COLD bool flag() const {
    expect(holds(Kind::Flag), "true or false");
    return is_true();
  }

  [[nodiscard]] POSENC_DETAIL_COLD double number() const {
    expect(is_number(), holds(Kind::NotFinite) ? "finite" : "a number");
    return value_->number;
  }

  [[nodiscard]] double number_or(double fallback) const { return *this ? number() : fallback; }

  /// For a flag that some files write as a number.
  [[nodiscard]] bool is_nonzero() const { return holds(Kind::Flag) ? flag() : number() != 0.0; }

  [[nodiscard]] POSENC_DETAIL_COLD double positive() const {
    expect(number() > 0.0, "above 0");
    return number();
  }

  [[nodiscard]] POSENC_DETAIL_COLD double not_negative() const {
    expect(number() >= 0.0, "at least 0");
    return number();
  }

  [[nodiscard]] double fraction() const {
    expect(positive() <= 1.0, "at most 1");
    return number();
  }

  /// In JSON, 4096, 4096.0 and 4.096e3 are all whole.
  [[nodiscard]] POSENC_DETAIL_COLD std::int64_t whole(std::int64_t least, std::int64_t most) const {
    const double value = number();
    if (holds(Kind::Real)) fail({"must be an integer, got the floating-point ", value});
    if (value != std::floor(value) || value < static_cast<double>(least) ||
        value > static_cast<double>(most)) {
      reject({"a whole number from ", least, " to ", most});
    }
    return static_cast<std::int64_t>(value);
  }

  /// A `fallback` of 0 means that there is no default, so the key is required.
  [[nodiscard]] std::int64_t count(std::int64_t fallback = 0) const {
    return *this || fallback == 0 ? whole(1, std::int64_t{1} << 53) : fallback;
  }

  /// As `count`, within the limit on widths.
  [[nodiscard]] POSENC_DETAIL_COLD Index width(Index fallback = 0, Index least = 2) const {
    return *this || fallback == 0 ? static_cast<Index>(whole(least, max_width)) : fallback;
  }

  POSENC_DETAIL_COLD void expect(bool is_kept, std::string_view rule) const {
    if (!is_kept) reject({rule});
  }

  /// Fails with what the value must be.
  [[noreturn]] POSENC_DETAIL_COLD void reject(Message rule) const {
    if (holds(Kind::Repeated)) fail({"is written more than once"});
    if (value_ == nullptr) fail({"is missing; it must be ", joined(rule)});
    fail({"must be ", joined(rule), ", got ", shown()});
  }

  /// For a key of a config that would change the result, and that posenc does not apply.
  [[noreturn]] POSENC_DETAIL_COLD void refuse(Message why) const {
    fail({"is ", shown(), ", ", joined(why),
          ". If your own code applies it, or the weights were trained without it, name ",
          in_quotes(key()), " in .handled_keys"});
  }

  [[noreturn]] POSENC_DETAIL_COLD void fail(Message message) const {
    const std::string place = path();
    origin_->fail({place.empty() ? "the top level" : place.c_str(), " ", joined(message)});
  }

  [[nodiscard]] POSENC_DETAIL_COLD std::string path() const {
    std::string place = (value_ != nullptr ? value_ : within_)->path();
    for (const std::string_view key : {outer_key_, key_}) {
      if (!key.empty()) place = joined({place, place.empty() ? "" : ".", shown_name(key)});
    }
    return place;
  }

  [[nodiscard]] POSENC_DETAIL_COLD std::string shown() const {
    if (is_number()) return joined({number()});
    if (holds(Kind::Text)) return in_quotes(text());
    if (holds(Kind::List)) return joined({"a list of ", size()});
    const char* words = "null";
    if (holds(Kind::Flag)) words = flag() ? "true" : "false";
    if (holds(Kind::Object)) words = "an object";
    if (holds(Kind::NotFinite)) words = "NaN or infinity";
    if (holds(Kind::Skipped)) words = "a list that is too long or not of numbers";
    return words;
  }

 private:
  [[nodiscard]] const std::vector<std::unique_ptr<Value>>& members() const {
    expect(holds(Kind::Object), "an object");
    return value_->children;
  }

  const Origin* origin_ = nullptr;
  const Value* value_ = nullptr;
  // An absent place is named by the nearest value around it, and the last two keys from there.
  const Value* within_ = nullptr;
  std::string_view outer_key_;
  std::string_view key_;
};

}  // namespace posenc::detail::models
