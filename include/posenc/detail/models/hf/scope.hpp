// What the config reader and a family's hooks work on: one stack's keys, its layers and its RoPE
// block.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "posenc/detail/models/assembly.hpp"
#include "posenc/hf_options.hpp"

namespace posenc::detail::models::hf {

using posenc::hf::LoadOptions;

inline constexpr std::size_t max_layer_types = 64;
inline constexpr Words layer_types_keys = "layer_types layers_block_type";

/// Where a config came from, and how the caller wants it read.
struct Source : Origin {
  const LoadOptions& load;
  Value documents{};  ///< Holds the config, and any JSON from the tables that stands in for a key.

  [[nodiscard]] POSENC_DETAIL_COLD bool handles(std::string_view key) const {
    return std::any_of(load.handled_keys.begin(), load.handled_keys.end(), [&](const auto& given) {
      const bool may_be_altered = given.ends_with("...") || given.find('<') != std::string::npos;
      return key == given || (may_be_altered && shown_name(key) == given);
    });
  }
};

/// The length of a list with an entry for each layer, which must be within the limit on layers.
inline std::size_t checked_length(const Field& list) {
  if (list.size() > max_layers) list.fail({"must be a list of at most ", max_layers, " layers"});
  return list.size();
}

/// Whether a list of layer numbers, which may be absent, has this one.
POSENC_DETAIL_COLD inline bool lists(const Field& numbers, std::size_t layer) {
  bool found = false;
  for (std::size_t i = 0; numbers && i < checked_length(numbers); ++i) {
    if (layer_count_in(numbers.item(i), 0) == layer) found = true;
  }
  return found;
}

inline std::size_t period_in(const Field& period) {
  // A cycle may be spelt out, as "LLLG".
  if (period.holds(Kind::Text) && period.text().ends_with('G')) return period.text().size();
  return layer_count_in(period);
}

inline Index fraction_of(Index head_dim, double fraction) {
  return static_cast<Index>(static_cast<double>(head_dim) * fraction);
}

/// The first of the model's classes, which is what vLLM goes by.
inline std::string_view first_architecture(const Field& config) {
  const Field classes = config["architectures"];
  if (!classes.holds(Kind::List) || !classes.item(0).holds(Kind::Text)) return "";
  return classes.item(0).text();
}

/// All that can differ between two layers of a stack. Layers with equal plans are read once.
struct LayerPlan {
  std::string type{};
  bool rotates = true;
  bool scaled = true;  ///< A scaling for the whole model reaches it.
  HeadPart head_part = HeadPart::Whole;
  Pairing pairing = Pairing::Halves;
  Index head_dim = 0;  ///< Where the RoPE has a slice of the head, the width of that slice.
  Index leading = 0;   ///< The channels before such a slice.
  Index query_heads = 0;
  Index latent_rank = 0;
  std::string listed{};  ///< Its entries in the lists of bases and fractions.

  bool operator==(const LayerPlan&) const = default;
};

/// The object that holds the keys of one stack of layers, and what is known of its model.
struct Scope {
  Source* source;
  Field object;
  std::string type;
  std::vector<Field> outer{};  ///< The configs that wrap it, whose keys may be meant for it.
  Field defaults{};            ///< The wrapper's values for keys that are absent.
  const ModelType* model = nullptr;
  Family family{};
  /// Whether the model runs the code in transformers, so that an unread key has no effect there.
  bool has_known_code = false;
  std::size_t layers = 0;

  [[nodiscard]] const LoadOptions& load() const { return source->load; }
  [[nodiscard]] bool is_listed() const { return !model->names.empty(); }

  POSENC_DETAIL_COLD Field operator[](std::string_view key) const {
    const Field own = object[key];
    return own || !defaults ? own : defaults[key];
  }

  [[nodiscard]] POSENC_DETAIL_COLD Field first_of(Words keys) const {
    for (Words rest = keys; !rest.empty();) {
      if (const Field value = (*this)[take_word(rest)]) return value;
    }
    return (*this)[take_word(keys)];
  }

  /// A flag that is on unless the config, or the caller, says otherwise.
  [[nodiscard]] POSENC_DETAIL_COLD bool is_on(std::string_view key) const {
    const Field flag = (*this)[key];
    return flag ? flag.is_nonzero() : !source->handles(key);
  }

  /// Models with local layers have a window by default.
  [[nodiscard]] bool has_window() const { return !(*this)["sliding_window"].holds(Kind::Null); }

  /// A list may go on past the last layer, for those that predict further tokens.
  [[nodiscard]] POSENC_DETAIL_COLD Field entry(const Field& list, std::size_t layer) const {
    if (checked_length(list) < layers) list.reject({"a list of ", layers, ", one for each layer"});
    return list.item(layer);
  }

  /// The type that the family's pattern gives to one of `count` layers.
  [[nodiscard]] std::string_view patterned(std::size_t layer, std::size_t count) const {
    if (family.rotating == Rotating::LocalOrEvery && !has_window()) return full_attention;
    const Field period = (*this)[family.pattern.period_key];
    return family.pattern.type_of(layer, count, period ? period_in(period) : 0);
  }

  [[nodiscard]] Index heads() const {
    return first_of(family.size_keys.heads).width(model->heads, 1);
  }

  [[nodiscard]] std::int64_t max_length() const {
    return first_of(family.size_keys.length).count(model->max_positions);
  }

  [[noreturn]] POSENC_DETAIL_COLD void fail(Message message) const {
    object["model_type"].fail({in_quotes(type), " ", joined(message)});
  }
};

/// One layer type's RoPE parameters. In older configs they are spread over two objects.
struct Block {
  Field first;
  Field second = first;  ///< Where both have a key, the first wins.

  POSENC_DETAIL_COLD Field operator[](std::string_view key) const {
    const Field own = first[key];
    const Field other = second[key];
    return own || !other ? own : other;
  }

  void pass_over(Words keys) const {
    while (!keys.empty()) (*this)[take_word(keys)];
  }

  /// Where a flat rope_scaling has only `type`, it still wins over the other part's `rope_type`.
  [[nodiscard]] const Field& typed_part() const {
    pass_over("rope_type type");
    return first["rope_type"] || first["type"] ? first : second;
  }

  [[nodiscard]] Field type() const {
    return typed_part()[typed_part()["rope_type"] ? "rope_type" : "type"];
  }
};

}  // namespace posenc::detail::models::hf
