// From a config.json, or from JSON that is already parsed, to a tree of values, within limits.
#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "posenc/detail/models/hf/scope.hpp"

namespace posenc::detail::models::hf {

inline constexpr std::size_t max_file_bytes = std::size_t{16} << 20U;
inline constexpr std::size_t max_text_bytes = std::size_t{4} << 20U;
inline constexpr std::size_t max_nesting = 128;
/// A parsed value takes 140 bytes or more, however few it takes in the file.
inline constexpr std::size_t max_values = 500'000;

inline constexpr std::string_view is_diffusers =
    "this is a diffusers model, whose position code posenc does not know. Its text_encoder folder "
    "has a config.json that it may read";
inline constexpr std::string_view is_adapter =
    "this is a PEFT adapter; read the base model that its adapter_config.json names";
inline constexpr std::string_view is_params =
    "this is a params.json, in Mistral's or Meta's own format, whose keys and pairing differ from "
    "a config.json's; read the model's config.json or GGUF file";

/// Where a folder lacks a config.json, the error says what it holds instead.
POSENC_DETAIL_COLD inline std::filesystem::path config_file(std::string_view call,
                                                            const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return path;
  const auto has = [&](const char* name) { return std::filesystem::exists(path / name, error); };
  if (has("config.json")) return path / "config.json";
  const Origin folder{call, name_of(path)};
  if (has("adapter_config.json")) folder.fail({is_adapter});
  if (has("model_index.json")) folder.fail({is_diffusers});
  if (has("params.json")) folder.fail({is_params});
  if (const std::string name = gguf_file_in(path); !name.empty()) {
    folder.fail({"has no config.json; open ", in_quotes(name), " with posenc::gguf::read_model"});
  }
  return path / "config.json";
}

/// Names the usual things that turn up in place of a config, by how they start.
inline void refuse_other_formats(std::string_view start, const Origin& origin) {
  if (start.starts_with("GGUF")) origin.fail({"this is a GGUF file; use posenc::gguf::read_model"});
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    origin.fail({"the file is UTF-16 or UTF-32; save it as UTF-8"});
  }
  origin.refuse_stand_ins(start);
}

POSENC_DETAIL_COLD inline std::string read_file(const std::filesystem::path& file,
                                                const Origin& origin) {
  std::error_code error;
  const auto status = std::filesystem::status(file, error);
  if (error && origin.name.starts_with('{')) {
    detail::fail(origin.call, {"a string is taken as a path; parse JSON text with nlohmann::json"});
  }
  if (error) origin.fail({"cannot be opened: ", error.message()});

  std::ifstream stream;
  if (!std::filesystem::is_directory(status)) stream.open(file, std::ios::binary);
  std::string text;
  // The limit is checked on the way, because a pipe has no size.
  std::array<char, 4096> chunk{};
  while (stream.read(chunk.data(), std::ssize(chunk)).gcount() > 0) {
    const std::string_view piece(chunk.data(), static_cast<std::size_t>(stream.gcount()));
    if (text.empty()) refuse_other_formats(piece, origin);
    if (text.size() + piece.size() > max_file_bytes) {
      origin.fail({"the file is larger than the limit of 16 MiB"});
    }
    text += piece;
  }
  if (!stream.is_open() || stream.bad()) origin.fail({"cannot be read as a file"});
  return text;
}

/// Hands the parser a text token by token. Its error quotes all that it has read since the last
/// value, several times over, so it must see no long run of blanks or comments, and no long token.
class Tokens : public std::streambuf {
 public:
  Tokens(std::string_view text, const Origin& origin) : text_(text), origin_(origin) {
    // nlohmann/json would take a NUL for the end of the file.
    if (start_ != std::string_view::npos) fail({"a NUL byte, so this is not UTF-8 text"});
  }

  [[noreturn]] void fail(Message message) const {
    const std::string_view before = text_.substr(0, start_);
    const auto breaks = std::count(before.begin(), before.end(), '\n');
    origin_.fail({"line ", breaks + 1, ": ", joined(message)});
  }

 protected:
  int_type underflow() override {
    start_ = end_;
    if (start_ == text_.size()) return traits_type::eof();
    end_ = end_of_blanks(start_);
    token_ = end_ > start_ ? " " : next_token();
    // Python writes these words, which JSON lacks. As strings they are harmless in unrelated keys,
    // and wrong in ours.
    if (has_word("NaN Infinity -Infinity", token_)) token_ = in_quotes(token_);
    // Python also writes half a surrogate pair for each byte of a path that is not UTF-8.
    for (auto at = token_.find("\\ud"); at != std::string::npos; at = token_.find("\\ud", at)) {
      token_[at + 2] = 'f';
    }
    setg(token_.data(), token_.data(), token_.data() + token_.size());
    return traits_type::to_int_type(token_[0]);
  }

 private:
  [[nodiscard]] std::size_t end_of_blanks(std::size_t at) const {
    while ((at = text_.find_first_not_of(" \t\r\n", at)) != std::string_view::npos) {
      const bool is_line = text_.substr(at).starts_with("//");
      if (!is_line && !text_.substr(at).starts_with("/*")) return at;
      const std::size_t end = is_line ? text_.find_first_of("\r\n", at) : text_.find("*/", at + 2);
      if (!is_line && end == std::string_view::npos) fail({"not valid JSON: a comment has no end"});
      at = is_line ? end : end + 2;
    }
    return text_.size();
  }

  std::string_view next_token() {
    if (text_[end_] == '"') {
      for (++end_; end_ < text_.size() && text_[end_] != '"' && text_[end_] != '\n'; ++end_) {
        if (text_[end_] == '\\') ++end_;
      }
      ++end_;
    } else {
      end_ = (std::max)(end_ + 1, text_.find_first_of(" \t\r\n,:[]{}\"/", end_));
    }
    end_ = (std::min)(end_, text_.size());
    const std::string_view token = text_.substr(start_, end_ - start_);
    if (token.size() > max_text_bytes + 2) fail({"one value is limited to 4 MiB"});
    return token;
  }

  std::string_view text_;
  const Origin& origin_;
  std::size_t start_ = text_.find('\0');  ///< Of the token, or the fault, that an error is about.
  std::size_t end_ = 0;
  std::string token_;
};

/// Takes the parser's events. nlohmann/json's own tree hides a repeated key, and is slow to
/// compile.
struct TreeBuilder {
  Source& source;
  const Tokens* tokens;  ///< Null if the JSON is already parsed.
  std::string next_key;
  Value* open = &source.documents;
  std::size_t depth = 0;
  std::size_t values = 0;

  bool null() { return add(Kind::Null); }
  bool boolean(bool value) { return add(Kind::Flag, value ? 1 : 0); }
  bool number_integer(std::int64_t value) { return add(Kind::Number, static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) {
    return add(Kind::Number, static_cast<double>(value));
  }
  bool binary(nlohmann::json::binary_t& /*value*/) { return add(Kind::Null); }
  bool string(std::string_view value) { return add(Kind::Text, 0, value); }
  bool start_object(std::size_t /*size*/) { return add(Kind::Object); }
  bool start_array(std::size_t /*size*/) { return add(Kind::List); }

  /// By reference, so that -ffast-math never holds the value before it is known to be finite.
  bool number_float(const double& value, std::string_view /*spelling*/) {
    return is_finite(value) ? add(Kind::Number, value) : add(Kind::NotFinite);
  }

  bool key(std::string_view name) {
    ++values;
    next_key = name;
    return true;
  }

  bool end_array() {
    open = open->parent;
    --depth;
    return true;
  }

  /// Sorts the members. Of a repeated key, a null says nothing, so a later value takes its place.
  POSENC_DETAIL_COLD bool end_object() {
    std::map<std::string_view, std::unique_ptr<Value>> by_key;
    for (std::unique_ptr<Value>& member : open->children) {
      if (const auto kept = by_key.find(member->key); kept != by_key.end()) {
        if (kept->second->kind == Kind::Null) by_key.erase(kept);
      }
      const auto [kept, is_new] = by_key.try_emplace(member->key, std::move(member));
      if (!is_new && !kept->second->equals(*member)) kept->second->kind = Kind::Repeated;
    }
    open->children.clear();
    for (auto& [name, member] : by_key) open->children.emplace_back(std::move(member));
    return end_array();
  }

  bool parse_error(std::size_t /*bytes*/, std::string_view /*token*/,
                   const std::exception& error) const {
    // Drops the library's prefix, which ends at " - " or else at "] ".
    const std::string_view what = error.what();
    const std::size_t dash = what.find(" - ");
    const std::size_t start = dash != std::string_view::npos ? dash + 3 : what.find("] ") + 2;
    tokens->fail({"not valid JSON: ", excerpt(what.substr(start), 160)});
  }

  POSENC_DETAIL_COLD bool add(Kind kind, double number = 0, std::string_view text = "") {
    if (++values > max_values && tokens != nullptr) {
      source.fail({"a config is limited to ", max_values, " values and keys"});
    }
    Value& value = open->add(next_key);
    value.kind = kind;
    value.number = number;
    value.text = text;
    // The reader asks for the empty key where a family has no key for something.
    value.is_hidden = next_key.empty() || source.handles(next_key);
    next_key.clear();
    if (kind != Kind::Object && kind != Kind::List) return true;
    if (++depth > max_nesting) source.fail({"nesting is limited to ", max_nesting, " levels"});
    open = &value;
    return true;
  }

  /// Gives itself the events that parsing this JSON once gave.
  void replay(const nlohmann::json& json) {
    using Json = nlohmann::json;
    if (const auto* members = json.get_ptr<const Json::object_t*>()) {
      add(Kind::Object);
      for (const auto& [name, member] : *members) {
        key(name);
        replay(member);
      }
      end_object();
    } else if (const auto* items = json.get_ptr<const Json::array_t*>()) {
      add(Kind::List);
      for (const Json& item : *items) replay(item);
      end_array();
    } else if (const auto* real = json.get_ptr<const double*>()) {
      number_float(*real, "");
    } else if (json.is_number()) {
      add(Kind::Number, json.get<double>());
    } else if (json.is_string()) {
      string(*json.get_ptr<const std::string*>());
    } else if (json.is_boolean()) {
      boolean(*json.get_ptr<const bool*>());
    } else {
      null();
    }
  }
};

/// JSON from the tables has a `name`, which starts the paths of its keys.
POSENC_DETAIL_NOINLINE inline Field parse_json(Source& source, std::string_view text,
                                               std::string name = "") {
  if (text.find_first_not_of(" \t\r\n\xEF\xBB\xBF") == std::string_view::npos) {
    source.fail({"the file is empty"});
  }
  Tokens tokens(text, source);
  std::istream stream(&tokens);
  TreeBuilder builder{source, &tokens, std::move(name)};
  nlohmann::json::sax_parse(stream, &builder);
  return {source, *source.documents.children.back()};
}

inline Field copy_json(Source& source, const nlohmann::json& json) {
  TreeBuilder{source, nullptr, ""}.replay(json);
  return {source, *source.documents.children.back()};
}

}  // namespace posenc::detail::models::hf
