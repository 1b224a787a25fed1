// Puts the parts together: one config and one layer type give one RoPEConfig.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "posenc/config/load_options.hpp"
#include "posenc/detail/frequencies/rope_frequencies.hpp"
#include "posenc/detail/hf/block.hpp"
#include "posenc/detail/hf/field.hpp"
#include "posenc/detail/hf/layers.hpp"
#include "posenc/detail/hf/position_axes.hpp"
#include "posenc/detail/hf/scheme.hpp"
#include "posenc/detail/hf/scope.hpp"
#include "posenc/detail/hf/sizes.hpp"

namespace posenc::detail::models::hf {

/// A top-level setting. Where layer types differ, it may list a value for each layer.
inline Field top_level(const Layers& layers, const Keys& keys, const LayerRule* rule) {
  const Field value = layers.scope.first_of(keys);
  return rule != nullptr && value.is_list() ? layers.shared_entry(value) : value;
}

/// Refuses the spellings that the model's code passes over, if they would give another base.
inline void refuse_unread_bases(const Scope& scope, double base) {
  for (const Field& unread :
       {scope["rope_theta"], scope["rotary_emb_base"], scope["attn_config"]["rope_theta"]}) {
    if (unread && unread.positive() != base) {
      unread.refuse({"but this model's code passes over it and uses ", base,
                     " (to apply it, write rope_theta in rope_parameters)"});
    }
  }
}

inline double read_base(const Layers& layers, const Blocks& blocks, Block& block) {
  const Scope& scope = layers.scope;
  const Family& family = scope.family();
  const LayerRule* rule = blocks.rule_for(layers.type);
  const Field in_block = block.take("rope_theta");
  if (family.reads_layer_bases && scope["layer_rope_theta"]) {
    return layers.shared_entry(scope["layer_rope_theta"]).positive();
  }
  if (in_block) {
    if (!blocks.is_written()) refuse_unread_bases(scope, in_block.positive());
    return in_block.positive();
  }
  const Keys keys = rule != nullptr ? Keys{rule->base_key} : family.base_keys;
  const Field outside = top_level(layers, keys, rule);
  if (family.null_base_is_no_rope && (in_block.is_null() || outside.is_null())) {
    scope.fail({"has no RoPE when rope_theta is null"});
  }
  // ModernBERT's null once meant "as the global layers", so it cannot stand for the default.
  if (outside || (outside.is_null() && keys[0] == "local_rope_theta")) return outside.positive();

  const double base = rule != nullptr ? rule->base : scope.model->base;
  in_block.expect(base != by_layer, "a number");
  // Gemma 3's rope_theta belongs to the other layer type.
  if (keys[0] != "rope_local_base_freq") refuse_unread_bases(scope, base);
  return base;
}

inline Pairing read_pairing(const Scope& scope) {
  if (!scope.family().reads_interleave) return scope.model->pairing;
  const Field interleave = scope["rope_interleave"];
  // A null means false to transformers, and the default, true, anywhere else in a config.
  if (!interleave && !interleave.is_null()) return scope.model->pairing;
  return interleave.flag() ? Pairing::Interleaved : Pairing::Halves;
}

/// Nothing is known of an unlisted model's code, so any RoPE key that went unread may matter.
inline void refuse_unknown_keys(const Scope& scope) {
  for (const std::string_view key : scope.object.keys()) {
    const bool bears_on_position =
        mentions_rope(key) ||
        has_word("alibi position_embedding_type use_dynamic_ntk use_logn_attn", ' ', key);
    const Field value = scope[key];
    if (!bears_on_position || !value || value.is(false) || value.is("rope") || value.is("rotary"))
      continue;
    if (!has_word("partial_rotary_factor qk_rope_head_dim rope_interleave rope_interleaved "
                  "rope_parameters rope_scaling rope_theta rotary rotary_dim rotary_emb_base "
                  "rotary_pct",
                  ' ', key)) {
      value.refuse({"and its meaning for this model type is unknown"});
    }
  }
}

/// Runs RoPE's own checks now, while the file's name is at hand.
inline Frequencies checked_schedule(const Source& source, const RoPEConfig& config) {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  try {
    return compute_frequencies(config.head_dim, config.options, std::nullopt);
  } catch (const Error& error) {
    source.fail({error.what()});
  }
#else
  static_cast<void>(source);
  return compute_frequencies(config.head_dim, config.options, std::nullopt);
#endif
}

inline Scaling turned_backwards(const Scope& scope, Frequencies schedule) {
  if (schedule.max_length) {
    scope.fail({"turns backwards, which posenc cannot join to a length-dependent scaling"});
  }
  for (double& frequency : schedule.per_pair) frequency = -frequency;
  return CustomFrequencies{.frequencies = std::move(schedule.per_pair),
                           .attention_factor = schedule.attention_factor};
}

/// Adding a model card's rope_scaling to a newer config would otherwise lose its base unnoticed.
inline void refuse_lost_settings(const Field& replaced, Block& block, double base,
                                 double fraction) {
  const auto require_kept = [](const Field& setting, bool kept) {
    if (!setting || kept) return;
    setting.fail(
        {"is ", setting.shown(), ", but rope_scaling replaces that whole block; merge the two"});
  };
  require_kept(replaced["rope_theta"], replaced["rope_theta"].is(base));
  require_kept(replaced["partial_rotary_factor"], replaced["partial_rotary_factor"].is(fraction));
  require_kept(replaced["mrope_section"], static_cast<bool>(block.take("mrope_section")));
}

/// A scaling added at the top of a multimodal config does not reach its language model.
inline void refuse_stranded_scaling(const Field& root, const Scope& scope, const Scaling& used) {
  const Field outer = root["rope_scaling"];
  if (scope.object.path().empty() || used.name() != "none" || !outer.is_object()) return;
  if (outer["factor"] && !outer["factor"].is(1)) {
    outer.fail({"does not reach ", scope.object.path(), ", which is unscaled; move it there"});
  }
}

inline RoPEOptions read_options(const Layers& layers, const Blocks& blocks, Index head_dim) {
  const Scope& scope = layers.scope;
  const LayerRule* rule = blocks.rule_for(layers.type);
  Block block = blocks.block_for(layers.type);
  SchemeReader scheme(scope, block, !blocks.layer_types().empty());

  Field fraction = block.take("partial_rotary_factor");
  if (!fraction) fraction = top_level(layers, scope.family().fraction_keys, rule);
  const double default_fraction =
      rule != nullptr && rule->fraction != 0.0 ? rule->fraction : scope.model->fraction;
  // "proportional" pairs the whole head, and the fraction says how many pairs turn.
  const bool proportional = scheme.name() == "proportional";
  const Index rotary_dim =
      proportional ? head_dim : read_rotary_dim(scope, head_dim, fraction, default_fraction);
  double turning = default_fraction == whole ? 1.0 : default_fraction;
  if (fraction) turning = fraction_in(fraction);

  RoPEOptions options{.base = read_base(layers, blocks, block),
                      .rotary_dim = rotary_dim,
                      .scaling = scheme.read(rotary_dim / 2, turning),
                      .axes = read_axes(scope, block, rotary_dim / 2)};
  block.refuse_leftovers(scheme.name());
  refuse_lost_settings(blocks.replaced_for(layers.type), block, options.base, turning);
  return options;
}

inline RoPEConfig read_config(const Field& root, const LoadOptions& load) {
  const Scope scope = find_scope(root, load.sub_config, load.pairing.has_value());
  const Blocks blocks(scope);
  const Layers layers{scope, blocks.choose(load.layer_type)};
  require_rope(layers);
  if (!scope.is_listed()) refuse_unknown_keys(scope);
  if (const Field values = scope["rotary_value"]; values && values.flag()) {
    values.refuse({"so values rotate as well as queries and keys"});
  }

  RoPEConfig config{.model_type = scope.type,
                    .head_dim = read_head_dim(layers),
                    .pairing = load.pairing ? *load.pairing : read_pairing(scope)};
  config.options = read_options(layers, blocks, config.head_dim);
  if (load.sub_config.empty() && layers.type.empty())
    refuse_stranded_scaling(root, scope, config.options.scaling);
  Frequencies schedule = checked_schedule(root.source(), config);
  if (scope.family().turns_backwards) {
    config.options.scaling = turned_backwards(scope, std::move(schedule));
  }
  return config;
}

inline Names read_layer_types(const Field& root, const LoadOptions& load) {
  const Scope scope = find_scope(root, load.sub_config, load.pairing.has_value());
  return Blocks(scope).layer_types();
}

}  // namespace posenc::detail::models::hf
