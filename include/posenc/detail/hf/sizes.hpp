// The width of a head, and how much of it rotates.
#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "posenc/detail/base/index.hpp"
#include "posenc/detail/hf/field.hpp"
#include "posenc/detail/hf/layers.hpp"
#include "posenc/detail/hf/scope.hpp"

namespace posenc::detail::models::hf {

inline Index width_in(const Field& field) { return static_cast<Index>(field.whole(2, max_width)); }

inline std::int64_t count_or(const Field& field, int fallback) {
  return field || fallback == 0 ? field.count() : fallback;
}

inline Index split_head_dim(const Scope& scope) {
  const Family& family = scope.family();
  const Field hidden = scope.first_of(family.hidden_keys);
  const Field heads = scope.first_of(family.heads_keys);
  const std::int64_t total = family.hidden_multiple * count_or(hidden, scope.model->hidden);
  const std::int64_t width = total / count_or(heads, scope.model->heads);
  if (width < 2 || width > max_width) {
    hidden.fail(
        {"/ ", heads.path(), " gives head_dim ", width, ", but it must be from 2 to ", max_width});
  }
  return static_cast<Index>(width);
}

inline bool is_latent(const Scope& scope) {
  return scope.is_listed() ? scope.family().latent : static_cast<bool>(scope["qk_rope_head_dim"]);
}

inline Index model_head_dim(const Scope& scope) {
  const Field written = scope.first_of(scope.family().head_dim_keys);
  if (written) return width_in(written);
  // transformers derives a head_dim that is written as null, even where it has a default.
  const bool derived = scope.model->head_dim == split || (written.is_null() && !is_latent(scope));
  if (!derived) return scope.model->head_dim;
  const Index width = split_head_dim(scope);
  if (const Field unread = scope["head_dim"]; unread && !unread.is(width)) {
    unread.refuse({"but this model's code derives ", width});
  }
  return width;
}

/// Applies per_layer_config, which maps a layer's index to the keys that differ there.
inline Index overridden_head_dim(const Layers& layers, const Field& overrides, Index usual) {
  const Field types = layers.scope["layer_types"];
  std::vector<Index> widths(types ? layers_in(types) : 0, usual);
  overrides.expect(overrides.keys().size() <= max_layers,
                   joined({"an object of at most ", max_layers, " layers"}));
  for (const std::string_view name : overrides.keys()) {
    const Field layer = overrides[name];
    for (const std::string_view key : layer.keys()) {
      if (mentions_rope(key) && layer[key]) layer[key].refuse({"which differs by layer"});
    }
    if (!layer["head_dim"]) continue;
    std::size_t index = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), index);
    if (error != std::errc() || end != name.data() + name.size() || index >= widths.size()) {
      layer.fail({"must be named by an index into ", types.path()});
    }
    widths[index] = width_in(layer["head_dim"]);
  }
  Index shared = 0;
  for (std::size_t index = 0; index < widths.size(); ++index) {
    if (!layers.may_include(index)) continue;
    if (shared != 0 && shared != widths[index]) {
      overrides.fail({"gives these layers both head_dim ", shared, " and ", widths[index]});
    }
    shared = widths[index];
  }
  if (shared == 0 && !widths.empty()) types.fail({"has no ", in_quotes(layers.type), " layer"});
  return shared != 0 ? shared : usual;
}

inline Index read_head_dim(const Layers& layers) {
  const Scope& scope = layers.scope;
  const Index usual = model_head_dim(scope);
  if (const Field overrides = scope["per_layer_config"]) {
    return overridden_head_dim(layers, overrides, usual);
  }
  if (scope.family().global_head_dim == 0 || layers.type != "full_attention") return usual;
  const Field global = scope["global_head_dim"];
  return global ? width_in(global) : scope.family().global_head_dim;
}

inline double fraction_in(const Field& field) {
  field.expect(field.positive() <= 1.0, "at most 1");
  return field.number();
}

inline Index share_of(Index head_dim, double fraction) {
  return static_cast<Index>(static_cast<double>(head_dim) * fraction);
}

/// Refuses the spellings that the model's code passes over, if they would give another width.
inline void refuse_unread_widths(const Scope& scope, Index head_dim, Index rotary_dim) {
  for (const char* key : {"partial_rotary_factor", "rotary_pct", "rope_pct", "rotary_dim"}) {
    const Field unread = scope[key];
    if (!unread) continue;
    const bool is_width = std::string_view(key) == "rotary_dim";
    if ((is_width ? width_in(unread) : share_of(head_dim, fraction_in(unread))) != rotary_dim) {
      unread.refuse({"but this model's code passes over it and rotates ", rotary_dim,
                     " channels (to apply it, write partial_rotary_factor in rope_parameters)"});
    }
  }
}

/// A latent head's rotary slice turns whole. Mistral 4 also states it as a share of the head.
inline void check_latent_fraction(const Scope& scope, const Field& fraction, Index slice) {
  if (!fraction || fraction.is(1)) return;
  const Field rest = scope["qk_nope_head_dim"];
  if (!rest || share_of(slice + width_in(rest), fraction_in(fraction)) != slice) {
    fraction.refuse({"but latent attention rotates all ", slice, " channels of its slice"});
  }
}

/// `fraction` is the written one, if any.
inline Index read_rotary_dim(const Scope& scope, Index head_dim, const Field& fraction,
                             double default_fraction) {
  const Field width = scope["rotary_dim"];
  Field cause = fraction;
  Index rotary_dim = head_dim;
  if (is_latent(scope)) {
    check_latent_fraction(scope, fraction, head_dim);
  } else if (scope.family().rotary_dim != 0 || (width && !fraction && !scope.is_listed())) {
    cause = width;
    rotary_dim = width ? width_in(width) : scope.family().rotary_dim;
  } else if (fraction) {
    rotary_dim = share_of(head_dim, fraction_in(fraction));
    if (default_fraction == whole && rotary_dim != head_dim) {
      fraction.refuse({"but this model's code rotates whole heads"});
    }
  } else if (default_fraction != whole) {
    rotary_dim = share_of(head_dim, default_fraction);
  }
  if (!cause && !is_latent(scope)) refuse_unread_widths(scope, head_dim, rotary_dim);
  if (rotary_dim < 2 || rotary_dim > head_dim || rotary_dim % 2 != 0) {
    (cause ? cause : scope["head_dim"])
        .fail({"leaves ", rotary_dim, " of ", head_dim,
               " channels to rotate, but that must be an even number from 2 to head_dim"});
  }
  return rotary_dim;
}

}  // namespace posenc::detail::models::hf
