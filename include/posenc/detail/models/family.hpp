// The ways in which a group of models departs from Llama's config.
#pragma once

#include <array>
#include <string_view>

namespace posenc::detail::models {

/// The spellings of one quantity. The first that a config has wins.
using Keys = std::array<std::string_view, 2>;

/// Which position axis turns each pair.
enum class AxisLayout {
  OneAxis,
  Blocked,         ///< t t h h w w
  Alternating,     ///< t h w t h w
  SpaceThenTime,   ///< h w h w t t, from sections in the order h, w, t
  RowColumn,       ///< h w h w h w
  Axial,           ///< h h h w w w
  AxialStaggered,  ///< The same, with Pixtral's frequencies.
};

/// One layer type of a model whose older configs keep each type's base at the top level.
struct LayerRule {
  std::string_view name{};
  std::string_view base_key{};
  double base = 0.0;
  bool takes_rope_scaling = false;
  double fraction = 0.0;  ///< Replaces the model's default, unless 0.
};

/// A key that decides whether the model uses RoPE at all.
struct Switch {
  std::string_view key{};
  std::string_view on{};  ///< The value that selects RoPE, as JSON.
  bool on_by_default = false;
};

struct Family {
  Keys hidden_keys{"hidden_size"};
  Keys heads_keys{"num_attention_heads"};
  Keys head_dim_keys{"head_dim"};
  Keys max_positions_keys{"max_position_embeddings"};
  Keys base_keys{"rope_theta"};
  Keys fraction_keys{"partial_rotary_factor"};

  std::string_view default_block{};  ///< JSON that stands in for an absent RoPE block.
  std::array<LayerRule, 2> layer_rules{};
  Switch rope_switch{};
  AxisLayout layout = AxisLayout::OneAxis;
  std::array<int, 3> sections{};  ///< The default mrope_section.

  int hidden_multiple = 1;  ///< Attention is this many times as wide as the hidden state.
  int rotary_dim = 0;       ///< Default of the key rotary_dim, which is read unless this is 0.
  int global_head_dim = 0;  ///< Likewise: the head width of full_attention layers.
  int trained_length = 0;   ///< Default of the top-level original_max_position_embeddings.

  bool has_block = true;           ///< The model's code reads a RoPE block.
  bool reads_rope_scaling = true;  ///< Its older name too.
  bool latent = false;             ///< DeepSeek's attention: a rotary slice, and a softmax factor.
  bool reads_interleave = false;   ///< rope_interleave chooses the pairing.
  bool reads_layer_bases = false;  ///< layer_rope_theta gives each layer's base.
  bool reads_alpha = false;        ///< "dynamic" with an alpha is static NTK scaling.
  bool reads_length_mscales = false;  ///< short_mscale and long_mscale are attention factors.
  bool yarn_is_longrope = false;
  bool global_layers_skip = false;  ///< Beside local layers, full_attention ones have no RoPE.
  bool windowless_rotates = false;  ///< Unless sliding_window is null.
  bool null_base_is_no_rope = false;
  bool turns_backwards = false;
};

}  // namespace posenc::detail::models
