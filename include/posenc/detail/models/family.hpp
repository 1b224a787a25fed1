// The ways in which a group of models departs from Llama.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "posenc/detail/models/description.hpp"
#include "posenc/detail/models/field.hpp"

namespace posenc::detail::models {

inline constexpr std::size_t max_layers = 4096;

inline std::size_t layer_count_in(const Field& count, std::size_t least = 1) {
  return static_cast<std::size_t>(count.whole(static_cast<std::int64_t>(least), max_layers));
}

/// The names that transformers gives to types of layer.
inline constexpr std::string_view full_attention = "full_attention";
inline constexpr std::string_view sliding_attention = "sliding_attention";
inline constexpr std::string_view indexed_attention = "indexed_attention";
/// Also stands for any other layer without softmax self-attention: recurrent, convolution or MLP.
inline constexpr std::string_view linear_attention = "linear_attention";

/// A cycle of types that repeats down the stack, each written as its first letter: "sssf" makes
/// every fourth layer full and the rest sliding.
struct LayerPattern {
  std::string_view cycle{};       ///< Empty if the layers are all alike.
  std::string_view period_key{};  ///< The config key that makes the cycle longer or shorter.
  std::string_view first{};       ///< Takes the place of the cycle in the first layers.
  bool ends_full = false;
  bool counts_from_end = false;

  [[nodiscard]] bool has(char letter) const { return cycle.find(letter) != std::string_view::npos; }

  /// A `period` other than 0 resizes the cycle. The one layer that differs from the others stays at
  /// the start of the cycle, or at its end.
  [[nodiscard]] POSENC_DETAIL_COLD std::string_view type_of(std::size_t layer, std::size_t layers,
                                                            std::size_t period = 0) const {
    if (cycle.empty() || (ends_full && layer + 1 == layers)) return full_attention;
    if (layer < first.size()) return named(first[layer]);
    const std::size_t step = counts_from_end ? layers - 1 - layer : layer;
    if (period == 0) return named(cycle[step % cycle.size()]);
    if (cycle.front() == 'f') return named(step % period == 0 ? cycle.front() : cycle.back());
    return named((step + 1) % period == 0 ? cycle.back() : cycle.front());
  }

 private:
  static std::string_view named(char letter) {
    if (letter == 's') return sliding_attention;
    if (letter == 'l') return linear_attention;
    return letter == 'i' ? indexed_attention : full_attention;
  }
};

/// Which position axis turns each pair.
enum class AxisLayout {
  OneAxis,
  Blocked,                      ///< t t h h w w
  Alternating,                  ///< t h w t h w
  SpaceThenTime,                ///< h w h w t t
  SpaceThenTimeAsListed,        ///< The same, from sections in the order h, w, t.
  RowColumn,                    ///< h w h w h w
  Axial,                        ///< h h h w w w, each axis over the whole range of frequencies
  AxialStaggered,               ///< The same, with Pixtral's frequencies.
  AxialColumnFirst,             ///< w w w h h h
  AxialWithTime,                ///< t t h h w w, in equal thirds of a head
  AxialAlternating,             ///< h w h w h w, with the frequencies of Axial
  AxialAlternatingColumnFirst,  ///< w h w h w h, likewise
};

/// The axial layouts, which vision towers have, must stay last in the enumeration.
inline bool is_axial_layout(AxisLayout layout) { return layout >= AxisLayout::Axial; }

/// Which channels of a head the RoPE is given.
enum class HeadPart {
  Whole,
  Latent,       ///< DeepSeek's attention: a slice at the end, and YaRN also scales the softmax.
  PlainLatent,  ///< The same slice, and the softmax is left alone.
  Tail,         ///< Likewise, but head_dim is the whole head, and there is no qk_nope_head_dim.
};

/// Which attention layers have a RoPE.
enum class Rotating {
  Every,
  None,
  Local,         ///< Those with a sliding or chunked window, by their type.
  LocalOrNone,   ///< The same, but none if the model has no window.
  LocalOrEvery,  ///< The same, but all if the model has no window.
};

/// What is added to the embeddings.
struct Table {
  enum class Kind { None, Learned, Patches, Sinusoidal };

  Kind kind = Kind::None;
  int reserved_rows = 0;  ///< Stored before the first position: BART's 2, or a ViT's class row.
  int padding_row = -1;   ///< It is -1 if there is none.
  bool follows_pad_token = false;  ///< The config's pad_token_id replaces padding_row.
  /// As in fairseq, position 0 is the row after the padding row.
  bool counts_from_padding = false;
  Spacing spacing = Spacing::Paper;
  int patch_size = 0;      ///< The default. The default image is 224 pixels wide.
  bool antialias = false;  ///< In the bicubic filter that fits the patches to another image.
};

/// What is added to the scores.
enum class Bias {
  None,
  Alibi,
  ScaledAlibi,  ///< Falcon adds it before the softmax scale.
  T5Encoder,
  T5Decoder,
};

/// Something that the model does with positions and that posenc does not apply.
struct Note {
  std::string_view name{};
  std::string_view effect{};
  Words layer_types{};  ///< If any are named, it is only about layers of these types.
};

/// One layer type of a model whose older configs keep each type's base at the top level.
struct LayerRule {
  std::string_view name{};
  std::string_view base_key{};
  double base = 0.0;
  double fraction = 0.0;         ///< Replaces the model's default, unless 0.
  std::string_view block_key{};  ///< In rope_parameters, if it is not the name.
};

struct Family;

namespace hf {
struct Scope;
struct LayerPlan;
struct Block;
}  // namespace hf

/// A config key that decides whether the model uses RoPE at all.
struct Switch {
  std::string_view key{};
  std::string_view on{};  ///< The value that selects RoPE.
  bool on_by_default = false;
  const Family* otherwise = nullptr;  ///< Null if it then has no position encoding.
};

/// The spellings of a stack's sizes. Here and in `Family`, the first that a config has wins.
struct SizeKeys {
  Words layers = "num_hidden_layers";
  Words hidden = "hidden_size";
  Words heads = "num_attention_heads";
  Words length = "max_position_embeddings";
};

struct Family {
  // What the model does. Both readers use this part.

  Rotating rotating = Rotating::Every;
  LayerPattern pattern{};
  /// A config key with a number for each layer, 0 where there is no RoPE. Where a file has no such
  /// list, the pattern's full layers have none, whatever types the file gives them.
  std::string_view rope_flags_key{};
  std::array<LayerRule, 3> layer_rules{};
  bool sliding_is_unscaled = false;  ///< The scaling is not for sliding layers.
  HeadPart head_part = HeadPart::Whole;
  AxisLayout layout = AxisLayout::OneAxis;
  std::array<int, 3> sections{};  ///< The default mrope_section.
  GridOptions grid{};  ///< A vision tower's. A merge above 1 is the default of spatial_merge_size.
  std::optional<int> registers{};  ///< The default of num_register_tokens, which come before it.
  int pairing_groups = 1;
  int first_position = 0;
  bool turns_backwards = false;
  bool yarn_keeps_magnitude = false;  ///< Its attention factor is 1.
  QueryScale query_scale{};
  Table table{};
  Bias bias = Bias::None;
  bool bias_per_layer = false;
  const Family* encoder = nullptr;  ///< Of an encoder-decoder model with one flat config.
  std::array<Note, 2> notes{};

  // How its config.json is spelt.

  SizeKeys size_keys{};
  Words head_dim_keys = "head_dim";
  Words base_keys = "rope_theta";
  Words fraction_keys = "partial_rotary_factor";
  std::string_view query_scale_key{};  ///< In the RoPE block: the query scale's strength.
  std::string_view interleave_key{};   ///< A flag that chooses the pairing.
  std::string_view default_block{};    ///< JSON that stands in for an absent RoPE block.
  std::string_view own_rope_type{};    ///< A rope_type that the family's hook applies.
  Switch rope_switch{};

  int hidden_multiple = 1;  ///< Attention is this many times as wide as the hidden state.
  int rotary_dim = 0;       ///< The default of the key rotary_dim, or 0 if it has none.
  int global_head_dim = 0;  ///< The default head width of full_attention layers, or 0.
  int trained_length = 0;   ///< Default of the top-level original_max_position_embeddings.

  bool has_block = true;              ///< The model's code reads a RoPE block.
  bool reads_rope_scaling = true;     ///< It also reads the block's older name, rope_scaling.
  bool reads_fraction = true;         ///< partial_rotary_factor has its usual meaning.
  bool reads_rotary_dim = false;      ///< The key rotary_dim gives the rotated width.
  bool reads_layer_bases = false;     ///< layer_rope_theta gives each layer's base.
  bool reads_alpha = false;           ///< "dynamic" with an alpha is static NTK scaling.
  bool reads_length_mscales = false;  ///< short_mscale and long_mscale are attention factors.
  bool yarn_is_longrope = false;
  bool null_base_is_no_rope = false;

  // Code for a config that the fields above cannot describe. The hooks run in this order.

  void (*prepare)(hf::Scope&) = nullptr;  ///< May change the scope's family, or count its layers.
  /// For a config that lists no layer types. An empty name leaves the layer to the pattern.
  std::string_view (*layer_type)(const hf::Scope&, std::size_t layer) = nullptr;
  void (*layer)(const hf::Scope&, std::size_t layer, hf::LayerPlan&) = nullptr;
  void (*rope)(const hf::Scope&, const hf::LayerPlan&, const hf::Block&, RoPEOptions&) = nullptr;
  void (*finish)(const hf::Scope&, Description&) = nullptr;

  /// Whether a layer of this type has a RoPE, in a model that has one.
  [[nodiscard]] bool rotates(std::string_view type, bool has_window) const {
    if (has_word("linear_attention mamba conv recurrent mlp", type)) return false;
    if (rotating == Rotating::Every || rotating == Rotating::None)
      return rotating == Rotating::Every;
    if (!has_window && rotating != Rotating::Local) return rotating == Rotating::LocalOrEvery;
    return type != full_attention && type != indexed_attention;
  }

  [[nodiscard]] POSENC_DETAIL_COLD const LayerRule* rule_for(std::string_view type) const {
    for (const LayerRule& rule : layer_rules) {
      if (!rule.name.empty() && rule.name == type) return &rule;
    }
    return nullptr;
  }

  [[nodiscard]] bool scales(std::string_view type) const {
    return !sliding_is_unscaled || type != sliding_attention;
  }

  /// As in llama.cpp, a base that the caller gives is not for sliding layers with their own RoPE.
  [[nodiscard]] bool takes_given_base(std::string_view type) const {
    const bool has_own_rope = sliding_is_unscaled || rule_for(sliding_attention) != nullptr;
    return !has_own_rope || type != sliding_attention;
  }
};

/// A row of the tables of model types: what its code does, and what its configs leave unwritten.
/// A size of 0 has no default.
struct ModelType {
  Words names;
  Pairing pairing;
  double base;
  int layers;
  int hidden;
  int heads;
  int head_dim;  ///< Where the RoPE has a slice of the head, the width of that slice.
  int max_positions;
  double fraction;  ///< The share of a head that rotates.
  const Family& family;
  int leading = 128;      ///< The channels before such a slice.
  int latent_rank = 512;  ///< kv_lora_rank, where there is a slice.

  /// Such a model is not in transformers, and its sizes have no defaults here.
  [[nodiscard]] bool ships_own_code() const { return layers == 0; }
};

/// Model types or GGUF architectures that are known and refused.
struct Unsupported {
  Words names;
  std::string_view reason;
  bool with_its_parts = false;
};

inline constexpr double no_default = 0.0;     ///< The config must state the base.
inline constexpr double varies = no_default;  ///< The base depends on the layer type.
inline constexpr int split = 0;               ///< head_dim is hidden / heads.
inline constexpr double whole = 0.0;          ///< The model's code cannot rotate part of a head.

}  // namespace posenc::detail::models
