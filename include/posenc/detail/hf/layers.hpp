// The layers of one type, and the settings that a config lists layer by layer.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "posenc/detail/hf/field.hpp"
#include "posenc/detail/hf/scope.hpp"

namespace posenc::detail::models::hf {

inline constexpr std::size_t max_layers = 4096;
inline constexpr std::size_t max_layer_types = 64;

using Names = std::vector<std::string>;

inline bool contains(const Names& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

inline std::string listed(const Names& names) {
  std::string list;
  for (const std::string& name : names) {
    if (list.size() > 400) return list + ", ...";
    list += (list.empty() ? "" : ", ") + in_quotes(name);
  }
  return list;
}

/// The length of a list with an entry for each layer.
inline std::size_t layers_in(const Field& list) {
  list.expect(list.size() <= max_layers, joined({"a list of at most ", max_layers, " layers"}));
  return list.size();
}

/// The distinct entries of layer_types, sorted.
inline Names written_layer_types(const Scope& scope) {
  const Field list = scope["layer_types"];
  Names names;
  for (std::size_t i = 0; list && i < layers_in(list); ++i) names.push_back(list.item(i).text());
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

/// The layers that one RoPE is asked for: those of `type`, or all if that is empty.
struct Layers {
  const Scope& scope;
  std::string type;

  /// True as well if the config does not say.
  [[nodiscard]] bool may_include(std::size_t index) const {
    const Field types = scope["layer_types"];
    return type.empty() || !types || types.item(index).is_text(type);
  }

  /// The entry of a per-layer list that these layers share. Zeros mark layers without RoPE.
  [[nodiscard]] Field shared_entry(const Field& list) const {
    Field shared(list.source(), nullptr);
    for (std::size_t i = 0; i < layers_in(list); ++i) {
      const Field entry = list.item(i);
      if (!may_include(i) || entry.number() == 0.0) continue;
      if (!shared) shared = entry;
      if (shared.number() != entry.number()) {
        entry.fail({"is ", entry.shown(), " but ", shared.path(), " is ", shared.shown(),
                    "; set .layer_type to a type whose layers agree"});
      }
    }
    if (!shared) list.fail({"gives these layers no RoPE"});
    return shared;
  }
};

/// Refuses a model, or a type of layer, that does not rotate.
inline void require_rope(const Layers& layers) {
  const Scope& scope = layers.scope;
  const Family& family = scope.family();
  if (const Switch& choice = family.rope_switch; !choice.key.empty()) {
    const Field written = scope[choice.key];
    if (written ? !written.is(Json::parse(choice.on)) : !choice.on_by_default) {
      scope.fail({"has no RoPE unless ", written.path(), " is ", choice.on});
    }
  }
  const bool skips_global = family.global_layers_skip &&
                            !(family.windowless_rotates && scope["sliding_window"].is_null());
  if (layers.type == "linear_attention" || (layers.type == "full_attention" && skips_global)) {
    scope.fail({"has no RoPE in its ", layers.type, " layers"});
  }
}

}  // namespace posenc::detail::models::hf
