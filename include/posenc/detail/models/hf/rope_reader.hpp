// Reads one layer's RoPE from a config's blocks: its width, base, scaling and axes.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "posenc/detail/models/hf/json.hpp"

namespace posenc::detail::models::hf {

inline std::optional<double> optional_positive(const Field& field) {
  return field ? std::optional(field.positive()) : std::nullopt;
}

/// As in transformers, a zero stands for the default.
inline double nonzero_or(const Field& field, double fallback) {
  return field && field.not_negative() > 0.0 ? field.number() : fallback;
}

/// A RoPE's frequencies as a list that can be changed. `why` says what the model needs that for.
POSENC_DETAIL_COLD inline CustomFrequencies fixed_frequencies(const Origin& origin,
                                                              const Rotary& rotary,
                                                              std::string_view why) {
  Frequencies frequencies = checked_frequencies(origin, rotary);
  if (frequencies.max_length) {
    origin.fail({why, ", which posenc cannot join to a length-dependent scaling"});
  }
  return {std::move(frequencies.per_pair), frequencies.attention_factor};
}

/// Gives a RoPE the caller's scaling. Pairs that the model leaves still stay so, since that is no
/// scaling of the context.
POSENC_DETAIL_COLD inline void replace_scaling(const Origin& origin, Rotary& rotary,
                                               const Scaling& scaling) {
  const auto part = rotary.options.scaling.get<ProportionalScaling>();
  rotary.options.scaling = scaling;
  if (!part || scaling.get<ProportionalScaling>()) return;
  CustomFrequencies scaled = fixed_frequencies(origin, rotary, "only some of the pairs turn");
  const auto pairs = static_cast<double>(scaled.frequencies.size());
  const auto turning = static_cast<std::ptrdiff_t>(part->fraction * pairs);
  std::fill(scaled.frequencies.begin() + turning, scaled.frequencies.end(), 0.0);
  rotary.options.scaling = std::move(scaled);
}

/// All that a config holds under rope_scaling and rope_parameters, or the model's default block.
class Blocks {
 public:
  POSENC_DETAIL_COLD explicit Blocks(const Scope& scope)
      : scope_(scope),
        scaling_(within_limit(scope["rope_scaling"])),
        main_(within_limit(scope["rope_parameters"])) {
    const Family& family = scope.family;
    // Where each layer type has a rule, a flat rope_scaling adds to rope_parameters.
    if (!scaling_.keys().empty() && (!has_rules() || is_keyed(scaling_))) {
      replaced_ = std::exchange(main_, std::exchange(scaling_, Field()));
    }
    const bool has_keys = !main_.keys().empty();
    if (!family.has_block && has_keys) main_.refuse({"but this model's code reads no RoPE block"});
    bool must_be_keyed = has_rules() && has_keys;
    if (!family.default_block.empty()) {
      const Field stand_in =
          parse_json(*scope.source, family.default_block, "the default rope_parameters");
      must_be_keyed = is_keyed(stand_in);
      is_written_ = static_cast<bool>(main_);
      if (!main_) main_ = stand_in;
    }
    is_keyed_ = is_keyed(main_);
    main_.expect(is_keyed_ || !must_be_keyed, "keyed by layer type for this model");
    if (is_keyed_) check_layer_types();
  }

  /// False if the model's default block stands in for one that the config lacks.
  [[nodiscard]] bool is_written() const { return is_written_; }

  [[nodiscard]] bool differ_by_layer_type() const { return has_rules() || is_keyed_; }

  [[nodiscard]] Block block_for(const LayerPlan& layer) const {
    if (!differ_by_layer_type()) return {main_};
    const LayerRule* rule = scope_.family.rule_for(layer.type);
    const Field own = within_limit(
        main_[rule != nullptr && !rule->block_key.empty() ? rule->block_key : layer.type]);
    own.expect(rule != nullptr || own, "an object");
    return rule != nullptr && scaling_ && layer.scaled ? Block{scaling_, own} : Block{own};
  }

  /// Whether the config says with a null that these layers have no RoPE.
  [[nodiscard]] bool switch_rope_off(std::string_view layer_type) const {
    if (is_keyed_ && !has_rules()) return main_[layer_type].holds(Kind::Null);
    if (!scope_.family.null_base_is_no_rope || main_["rope_theta"]) return false;
    return main_["rope_theta"].holds(Kind::Null) || scope_["rope_theta"].holds(Kind::Null);
  }

  /// The rope_parameters that a rope_scaling took the place of, if any.
  [[nodiscard]] Field replaced_for(std::string_view layer_type) const {
    return is_keyed(replaced_) ? replaced_[layer_type] : replaced_;
  }

 private:
  /// A block is scanned once for each kind of layer, so its size has a limit of its own.
  POSENC_DETAIL_COLD static Field within_limit(const Field& block) {
    block.expect(block.keys().size() <= 256, "an object of at most 256 keys");
    return block;
  }

  POSENC_DETAIL_COLD static bool is_keyed(const Field& block) {
    const auto keys = block.keys(/*objects=*/true);
    return std::any_of(keys.begin(), keys.end(), [](std::string_view key) {
      return key.ends_with("attention") || key.starts_with("hybrid") || key == "compress";
    });
  }

  [[nodiscard]] bool has_rules() const { return !scope_.family.layer_rules[0].name.empty(); }

  void check_layer_types() const {
    if (main_.keys().size() > max_layer_types) {
      main_.reject({"keyed by at most ", max_layer_types, " layer types"});
    }
    if (!scope_.is_listed() && main_.keys(/*objects=*/true).size() > 1) {
      const Field types = scope_.first_of(layer_types_keys);
      types.expect(types.holds(Kind::List), "a list, since each layer type has its own RoPE");
    }
    for (const std::string_view key : main_.keys()) {
      const Field block = main_[key];
      // Saved configs can have these beside the blocks, where no code reads them.
      if (key == "original_max_position_embeddings") continue;
      if (key == "rope_type" && block.is_word("default")) continue;
      if (block && !block.holds(Kind::Object))
        block.refuse({"outside the block of any layer type"});
    }
  }

  const Scope& scope_;
  Field scaling_;
  Field main_;
  Field replaced_ = scope_[""];
  bool is_written_ = true;
  bool is_keyed_ = false;
};

class RopeReader {
 public:
  RopeReader(const Scope& scope, const Blocks& blocks, const LayerPlan& plan, std::size_t layer)
      : scope_(scope),
        family_(scope.family),
        blocks_(blocks),
        plan_(plan),
        layer_(layer),
        rule_(family_.rule_for(plan.type)),
        block_(blocks.block_for(plan)),
        replaces_scaling_(scope.load().scaling && plan.scaled),
        scheme_(read_scheme()) {}

  [[nodiscard]] POSENC_DETAIL_COLD Rotary read() const {
    const LoadOptions& load = scope_.load();
    const Origin& origin = scope_.object.origin();
    const Field fraction = written_fraction();
    const double usual = default_fraction() == whole ? 1.0 : default_fraction();
    const double turning = fraction ? fraction.fraction() : usual;
    const bool base_given = load.base && family_.takes_given_base(plan_.type);

    Rotary rotary{.head_dim = plan_.head_dim, .pairing = load.pairing.value_or(plan_.pairing)};
    RoPEOptions& options = rotary.options;
    // "proportional" pairs the whole head, and the fraction says how many pairs turn.
    const Index width = scheme_ == "proportional" ? plan_.head_dim : read_rotary_dim(fraction);
    options.rotary_dim = width;
    const Field base = block_["rope_theta"];
    options.base = base_given ? load.base.value() : read_base(base);
    options.scaling = read_scaling(width / 2, turning);
    refuse_lost_settings(base_given ? std::nullopt : std::optional(options.base), turning);
    if (family_.rope != nullptr) family_.rope(scope_, plan_, block_, options);
    if (base_given) options.base = load.base.value();
    if (load.scaling && plan_.scaled) replace_scaling(origin, rotary, *load.scaling);

    add_axes(width / 2, options);
    for (const Field& part : {block_.first, block_.second}) refuse_unread_keys(part);
    if (family_.turns_backwards) {
      CustomFrequencies turned = fixed_frequencies(origin, rotary, "the model turns backwards");
      for (double& frequency : turned.frequencies) frequency = -frequency;
      options.scaling = std::move(turned);
    }
    return rotary;
  }

 private:
  /// A top-level setting. Where layer types differ, it may list a value for each layer.
  [[nodiscard]] Field top_level(Words keys) const {
    const Field value = scope_.first_of(keys);
    return rule_ != nullptr && value.holds(Kind::List) ? scope_.entry(value, layer_) : value;
  }

  void refuse_unread_keys(const Field& part) const {
    for (const std::string_view key : part.keys()) {
      const Field value = part.peek(key);
      const bool changes_nothing =
          has_word("finetuned max_position_embeddings original_max_position_embeddings", key) ||
          (value.is(0) && key == "llama_4_scaling_beta") ||
          (value.is(1) &&
           has_word("attention_factor attn_factor extrapolation_factor factor", key));
      if (!value || value.value()->was_read || changes_nothing) continue;
      value.refuse({"which posenc does not apply under rope_type ", in_quotes(scheme_)});
    }
  }

  // The width.

  [[nodiscard]] Field written_fraction() const {
    if (!family_.reads_fraction) return scope_[""];
    const Field in_block = block_["partial_rotary_factor"];
    return in_block ? in_block : top_level(family_.fraction_keys);
  }

  [[nodiscard]] double default_fraction() const {
    return rule_ != nullptr && rule_->fraction != 0.0 ? rule_->fraction : scope_.model->fraction;
  }

  /// All of a slice rotates, so a written fraction must be 1 or the slice's part of the whole head.
  void check_slice_fraction(const Field& fraction) const {
    if (!fraction || fraction.is(1)) return;
    const Index slice = plan_.head_dim;
    for (const Index head : {slice + plan_.leading, scope_["head_dim"].width(slice)}) {
      if (fraction_of(head, fraction.fraction()) == slice) return;
    }
    fraction.refuse({"but latent attention rotates all ", slice, " channels of its slice"});
  }

  /// Refuses the keys that the model's code ignores, if they would give another width.
  void refuse_unread_widths(Index rotary_dim) const {
    for (const char* key : {"partial_rotary_factor", "rotary_pct", "rope_pct", "rotary_dim"}) {
      const Field unread = scope_[key];
      if (!unread) continue;
      const bool is_width = unread.key() == "rotary_dim";
      if (rotary_dim != (is_width ? unread.width() : share_of_head(unread))) {
        unread.refuse({"but this model's code passes over it and rotates ", rotary_dim,
                       " channels (to apply it, write partial_rotary_factor in rope_parameters)"});
      }
    }
  }

  [[nodiscard]] Index share_of_head(const Field& fraction) const {
    return fraction_of(plan_.head_dim, fraction.fraction());
  }

  [[nodiscard]] Index read_rotary_dim(const Field& fraction) const {
    const Index head_dim = plan_.head_dim;
    const bool is_sliced = plan_.head_part != HeadPart::Whole;
    const Field width = scope_[family_.reads_rotary_dim && !is_sliced ? "rotary_dim" : ""];
    if (width && fraction && width.width() != share_of_head(fraction)) {
      width.fail({"is ", width.shown(), " of ", head_dim, " channels, but ", fraction.path(),
                  " is ", fraction.shown(),
                  "; remove the one that the weights were not trained with"});
    }
    Index rotary_dim = head_dim;
    if (is_sliced) {
      check_slice_fraction(fraction);
    } else if (width || family_.rotary_dim != 0) {
      rotary_dim = width.width(family_.rotary_dim);
    } else if (fraction) {
      rotary_dim = share_of_head(fraction);
      if (default_fraction() == whole && rotary_dim != head_dim) {
        fraction.refuse({"but this model's code rotates whole heads"});
      }
    } else if (default_fraction() != whole) {
      rotary_dim = fraction_of(head_dim, default_fraction());
    }
    const Field& cause = width ? width : fraction;
    if (!cause && !is_sliced && family_.reads_fraction) refuse_unread_widths(rotary_dim);
    check_rotary_dim(cause ? cause : scope_.object.absent("head_dim"), rotary_dim, head_dim);
    return rotary_dim;
  }

  // The base.

  /// Refuses the keys that the model's code ignores, if they would give another base.
  [[nodiscard]] double default_base(double base) const {
    // Where each layer type has a rule, rope_theta may belong to another of them.
    const bool is_taken =
        std::any_of(family_.layer_rules.begin(), family_.layer_rules.end(),
                    [](const LayerRule& other) { return other.base_key == "rope_theta"; });
    for (const char* key : {"rope_theta", "rotary_emb_base"}) {
      if (const Field unread = scope_[is_taken ? "" : key]; unread && unread.positive() != base) {
        unread.refuse(
            {"but this model's code passes over it and uses ", base, " (to apply it, set .base)"});
      }
    }
    return base;
  }

  [[nodiscard]] double read_base(const Field& in_block) const {
    if (const Field list = scope_[family_.reads_layer_bases ? "layer_rope_theta" : ""]) {
      scope_.object.pass_over("rope_theta");  // It is only the default of the list's entries.
      return scope_.entry(list, layer_).positive();
    }
    if (in_block) {
      return blocks_.is_written() ? in_block.positive() : default_base(in_block.positive());
    }
    const Field outside = top_level(rule_ != nullptr ? rule_->base_key : family_.base_keys);
    if (outside) return outside.positive();
    const double base = rule_ != nullptr ? rule_->base : scope_.model->base;
    if (base == no_default) {
      outside.fail({"is missing, and this model has no known default. Write it in the config",
                    family_.takes_given_base(plan_.type) ? ", or set .base" : ""});
    }
    return default_base(base);
  }

  /// Adding a model card's rope_scaling to a newer config would otherwise lose its base unnoticed.
  void refuse_lost_settings(std::optional<double> base, double fraction) const {
    const Field replaced = blocks_.replaced_for(plan_.type);
    const auto require_kept = [&](const char* key, bool kept) {
      if (!replaced[key] || kept) return;
      replaced[key].fail({"is ", replaced[key].shown(),
                          ", but rope_scaling replaces that whole block; merge the two"});
    };
    require_kept("rope_theta", !base || replaced["rope_theta"].is(*base));
    require_kept("partial_rotary_factor", replaced["partial_rotary_factor"].is(fraction));
    require_kept("mrope_section", !replaced["mrope_section"] || block_["mrope_section"]);
  }

  // The scaling.

  [[nodiscard]] std::string usual_name(const Field& type) const {
    std::string name = type ? type.word() : "default";
    if (name == "su" || (name == "yarn" && family_.yarn_is_longrope)) return "longrope";
    if (name == "deepseek_yarn" && plan_.head_part == HeadPart::Latent) return "yarn";
    const bool has_axes = family_.layout != AxisLayout::OneAxis || !scope_.is_listed();
    const bool names_axes =
        (name == "axial" && is_axial_layout(family_.layout)) || (name == "mrope" && has_axes);
    return names_axes || has_word(family_.own_rope_type, name) ? "default" : name;
  }

  /// The name decides what the other keys mean, so a misspelt one is refused before they are read.
  [[nodiscard]] std::string read_scheme() const {
    const Field type = block_.type();
    const Field older_type = block_.typed_part()["type"];
    std::string name = usual_name(type);
    if (replaces_scaling_) return name;
    type.expect(has_word("default linear dynamic yarn llama3 longrope proportional", name),
                "default, linear, dynamic, yarn, llama3, longrope or proportional");
    if (const std::string older = usual_name(older_type); older != name && older != "default") {
      older_type.refuse({"but ", type.path(), " is ", type.shown()});
    }
    return name;
  }

  [[nodiscard]] Scaling read_scaling(Index pairs, double fraction) const {
    if (scheme_ == "proportional") {
      return ProportionalScaling{.fraction = fraction,
                                 .factor = optional_positive(block_["factor"]).value_or(1.0)};
    }
    if (replaces_scaling_) {
      block_.pass_over(
          "alpha attention_factor attn_factor beta_fast beta_slow factor high_freq_factor "
          "long_factor long_mscale low_freq_factor mscale mscale_all_dim short_factor short_mscale "
          "truncate");
      return {};
    }
    if (scheme_ == "linear") return LinearScaling{.factor = factor()};
    if (scheme_ == "dynamic") return dynamic();
    if (scheme_ == "yarn") return yarn();
    if (scheme_ == "longrope") return longrope(pairs);
    if (scheme_ == "default") return {};
    return Llama3Scaling{.factor = factor(),
                         .trained_length = trained_length(),
                         .low_freq_factor = block_["low_freq_factor"].positive(),
                         .high_freq_factor = block_["high_freq_factor"].positive()};
  }

  [[nodiscard]] double factor() const { return block_["factor"].positive(); }

  [[nodiscard]] std::int64_t trained_length() const {
    const char* key = "original_max_position_embeddings";
    if (!blocks_.differ_by_layer_type() && scope_[key]) return scope_[key].count();
    if (family_.trained_length != 0) return family_.trained_length;
    return block_[key] ? block_[key].count() : scope_.max_length();
  }

  [[nodiscard]] double stretch() const {
    return static_cast<double>(scope_.max_length()) / static_cast<double>(trained_length());
  }

  [[nodiscard]] Scaling dynamic() const {
    if (const double alpha = nonzero_or(block_[family_.reads_alpha ? "alpha" : ""], 0); alpha > 0) {
      // Such configs carry these too, and the model's code reads none of them beside an alpha.
      block_.pass_over("factor beta_fast beta_slow mscale mscale_all_dim");
      return NtkScaling{.alpha = alpha};
    }
    return DynamicNtkScaling{.factor = factor(), .trained_length = scope_.max_length()};
  }

  [[nodiscard]] YarnScaling yarn() const {
    YarnScaling yarn{.factor = block_["factor"].holds(Kind::Null) ? stretch() : factor(),
                     .trained_length = trained_length(),
                     .beta_fast = nonzero_or(block_["beta_fast"], 32.0),
                     .beta_slow = nonzero_or(block_["beta_slow"], 1.0),
                     .truncate = !block_["truncate"] || block_["truncate"].flag(),
                     .mscale = nonzero_or(block_["mscale"], 0.0),
                     .mscale_all_dim = nonzero_or(block_["mscale_all_dim"], 0.0),
                     .attention_factor = optional_positive(block_["attention_factor"])};
    if (!yarn.attention_factor && family_.yarn_keeps_magnitude) yarn.attention_factor = 1.0;
    const bool has_mscales = yarn.mscale > 0.0 && yarn.mscale_all_dim > 0.0;
    const double magnitude = default_attention_factor(yarn);
    // SGLang multiplies the magnitude by this key. transformers and vLLM drop it, but the value
    // that DeepSeek publishes is the magnitude's reciprocal, so it is meant as a multiplier.
    if (!yarn.attention_factor && block_["attn_factor"]) {
      yarn.attention_factor = block_["attn_factor"].positive() * magnitude;
    }
    if (plan_.head_part == HeadPart::Latent) return yarn;

    // Other attention layers leave the softmax alone, so the mscales only set the magnitude.
    if (!yarn.attention_factor && has_mscales) yarn.attention_factor = magnitude;
    yarn.mscale = yarn.mscale_all_dim = 0.0;
    return yarn;
  }

  [[nodiscard]] std::vector<double> factor_list(std::string_view key, Index pairs) const {
    const Field list = block_[key];
    if (list.size() != static_cast<std::size_t>(pairs)) {
      list.reject({"a list of ", pairs, ", one for each pair"});
    }
    std::vector<double> factors(list.size());
    for (std::size_t i = 0; i < factors.size(); ++i) factors[i] = list.item(i).positive();
    return factors;
  }

  [[nodiscard]] LongRopeScaling longrope(Index pairs) const {
    LongRopeScaling rope{.short_factors = factor_list("short_factor", pairs),
                         .long_factors = factor_list("long_factor", pairs),
                         .trained_length = trained_length(),
                         .factor = block_["factor"] ? factor() : stretch(),
                         .attention_factor = optional_positive(block_["attention_factor"])};
    if (family_.reads_length_mscales) {
      rope.attention_factor = block_["short_mscale"].positive();
      rope.long_attention_factor = block_["long_mscale"].positive();
    }
    return rope;
  }

  // The axes.

  /// A listed model's code fixes the layout; for the rest, the block's keys are all there is.
  [[nodiscard]] AxisLayout read_layout() const {
    const AxisLayout fixed = family_.layout;
    if (scope_.is_listed() ? family_.sections[0] == 0 : !block_["mrope_section"]) return fixed;
    const Field older = block_["interleaved"];
    const Field written = block_["mrope_interleaved"] ? block_["mrope_interleaved"] : older;
    const bool alternates = written && written.flag();
    if (!scope_.is_listed()) return alternates ? AxisLayout::Alternating : AxisLayout::Blocked;
    if (written && alternates == (fixed == AxisLayout::Blocked)) {
      written.refuse({"but this model's code does the opposite"});
    }
    return fixed;
  }

  /// Call it once the base and the scaling are set, since an axial layout may need the frequencies.
  void add_axes(Index pairs, RoPEOptions& options) const {
    const AxisLayout layout = read_layout();
    if (layout == AxisLayout::OneAxis) return;
    if (is_axial_layout(layout)) {
      lay_out_axial(layout, pairs, options);
    } else if (layout == AxisLayout::RowColumn) {
      options.axes = alternating_rows_and_columns(pairs, pairs, 0);
    } else {
      options.axes = read_axes(layout, block_["mrope_section"], family_.sections, pairs);
    }
  }

  void lay_out_axial(AxisLayout layout, Index pairs, RoPEOptions& options) const {
    const Index axes = layout == AxisLayout::AxialWithTime ? 3 : 2;
    if (pairs < axes || options.scaling.name() != "none") {
      scope_.fail({"needs a pair for each of its ", axes, " axes, and takes no scaling"});
    }
    const bool take_turns =
        layout == AxisLayout::AxialAlternating || layout == AxisLayout::AxialAlternatingColumnFirst;
    options.pairing_groups = family_.pairing_groups;
    options.axes = take_turns ? Axes::axial_alternating() : Axes::axial();
    if (layout == AxisLayout::AxialStaggered) options.axes = Axes::axial_staggered();
    if (axes == 3) {
      options.rotary_dim = pairs / 3 * 6;  // The channels that are left over do not rotate.
      options.axes = Axes::axial(std::vector<int>(3, static_cast<int>(pairs / 3)));
    }
    if (layout != AxisLayout::AxialColumnFirst && layout != AxisLayout::AxialAlternatingColumnFirst)
      return;

    // Callers give every tower (row, column), so the two axes change places here instead. No axial
    // kind of Axes has the columns first, so each pair is given its axis and its frequency.
    Frequencies frequencies =
        checked_frequencies(scope_.object.origin(), {.head_dim = 2 * pairs, .options = options});
    for (int& axis : frequencies.pair_axes) axis = 1 - axis;
    options.scaling = CustomFrequencies{frequencies.per_pair};
    options.axes = Axes::of_pairs(frequencies.pair_axes);
  }

  const Scope& scope_;
  const Family& family_;
  const Blocks& blocks_;
  const LayerPlan& plan_;
  std::size_t layer_;
  const LayerRule* rule_;
  Block block_;
  bool replaces_scaling_;
  std::string scheme_;
};

}  // namespace posenc::detail::models::hf
