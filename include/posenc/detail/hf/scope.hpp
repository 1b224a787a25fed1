// Finds the part of a config that describes the model, and that model's row of the table.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>

#include "posenc/detail/hf/field.hpp"
#include "posenc/detail/hf/json_text.hpp"
#include "posenc/detail/hf/wrappers.hpp"
#include "posenc/detail/models/rotary_types.hpp"
#include "posenc/detail/models/unsupported.hpp"

namespace posenc::detail::models::hf {

inline constexpr ModelType unlisted_model{"",  Pairing::Halves,   10'000, 0, 0, split, 0,
                                          1.0, families::unlisted};

template <class Row, std::size_t Rows>
const Row* find_type(const Row (&table)[Rows], std::string_view type) {
  const Row* row = std::find_if(table, table + Rows, [&](const Row& r) { return r.type == type; });
  return row != table + Rows ? row : nullptr;
}

inline bool has_word(std::string_view words, char separator, std::string_view word) {
  const auto enclosed = [&](std::string_view text) {
    return separator + std::string(text) + separator;
  };
  return enclosed(words).find(enclosed(word)) != std::string::npos;
}

inline bool mentions_rope(std::string_view key) {
  return has_word(key, '_', "rope") || has_word(key, '_', "rotary");
}

/// The object that holds one model's keys.
struct Scope {
  Field object;
  std::string type;
  const ModelType* model = &unlisted_model;
  std::shared_ptr<const Json> defaults{};  ///< From a wrapper.

  [[nodiscard]] const Family& family() const { return model->family; }
  [[nodiscard]] bool is_listed() const { return model != &unlisted_model; }

  Field operator[](std::string_view key) const {
    const Field own = object[key];
    return own || !defaults ? own : Field(object.source(), defaults.get(), object.path())[key];
  }

  [[nodiscard]] Field first_of(const Keys& keys) const {
    return !(*this)[keys[0]] && (*this)[keys[1]] ? (*this)[keys[1]] : (*this)[keys[0]];
  }

  [[noreturn]] void fail(Message message) const {
    object.source().fail({object["model_type"].path(), " ", in_quotes(type), " ", joined(message)});
  }
};

/// Inner configs sometimes repeat the outer type in place of their own.
inline Scope descend(const Scope& outer, std::string_view key, std::string_view assumed_type) {
  const Field object = outer.object[key];
  object.expect(object.is_object(), "an object");
  const Field written = object["model_type"];
  const bool assume = !written || (written.text() == outer.type && !assumed_type.empty());
  return {object, assume ? std::string(assumed_type) : written.text()};
}

/// Follows a path such as "thinker_config.vision_config".
inline Scope descend_path(Scope scope, std::string_view path) {
  while (!path.empty()) {
    const std::string_view key = path.substr(0, path.find('.'));
    path.remove_prefix((std::min)(key.size() + 1, path.size()));
    std::string_view assumed_type;
    if (const Wrapper* wrapper = find_type(wrappers, scope.type)) {
      if (key == wrapper->text_key) assumed_type = wrapper->text_type;
      if (key == "vision_config") assumed_type = wrapper->vision_type;
    }
    scope = descend(scope, key, assumed_type);
  }
  return scope;
}

/// A vision_config on its own, which carries its wrapper's type in published Qwen-VL configs.
inline bool is_vision_tower(const Field& object) {
  return (object["patch_size"] || object["depth"]) && !object["vocab_size"];
}

inline void refuse_if_unsupported(const Scope& scope) {
  for (const Unsupported& group : unsupported) {
    if (has_word(group.types, ' ', scope.type)) scope.fail({group.reason});
  }
}

inline Scope unwrap(Scope scope) {
  for (int depth = 0; depth < max_nesting; ++depth) {
    const Wrapper* wrapper = find_type(wrappers, scope.type);
    refuse_if_unsupported(scope);
    if (wrapper == nullptr) {
      if (!scope.object["text_config"]) return scope;
      scope = descend(scope, "text_config", "");
    } else if (!scope.object[wrapper->text_key] && is_vision_tower(scope.object) &&
               !wrapper->vision_type.empty()) {
      scope.type = wrapper->vision_type;
    } else if (!scope.object[wrapper->text_key] && wrapper->may_be_flat) {
      scope.type = wrapper->text_type;
    } else {
      scope = descend(scope, wrapper->text_key, wrapper->text_type);
      if (!wrapper->text_defaults.empty()) {
        scope.defaults = std::make_shared<Json>(Json::parse(wrapper->text_defaults));
      }
    }
  }
  scope.object.source().fail({"nesting is limited to ", max_nesting, " levels"});
}

[[noreturn]] inline void fail_unlisted(const Scope& scope) {
  const char* remedy = "set .pairing to Pairing::Halves or Pairing::Interleaved";
  if (scope.type.empty())
    scope["model_type"].fail({"is missing; if this is a model's config, ", remedy});
  const auto keys = scope.object.keys();
  if (std::any_of(keys.begin(), keys.end(), mentions_rope)) {
    scope.fail({"is unknown, and a config does not say how channels pair; ", remedy});
  }
  scope.fail({"is unknown, and the config has no RoPE keys; if the model has RoPE, ", remedy});
}

inline Scope find_scope(const Field& root, std::string_view sub_config, bool pairing_given) {
  root.expect(root.is_object(), "an object");
  const Field type = root["model_type"];
  Scope scope = unwrap(descend_path({root, type ? type.text() : ""}, sub_config));
  if (const Alias* alias = find_type(aliases, scope.type)) scope.type = alias->means;

  if (const ModelType* model = find_type(families::models, scope.type)) scope.model = model;
  if (!scope.is_listed() && !pairing_given) fail_unlisted(scope);
  return scope;
}

}  // namespace posenc::detail::models::hf
