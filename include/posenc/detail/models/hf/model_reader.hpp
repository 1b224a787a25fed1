// Reads the description of a whole model from its config: which model it is, and then its layers,
// or its tables and biases.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "posenc/detail/models/hf/model_types.hpp"
#include "posenc/detail/models/hf/position_keys.hpp"
#include "posenc/detail/models/hf/rope_reader.hpp"

namespace posenc::detail::models::hf {

// Which part of the config describes the model, and which row of the table it has.

/// The type of the config's class, such as "deepseek_v4" for DeepseekV4ForCausalLM, or else "".
inline std::string_view type_of_architecture(const Field& config) {
  constexpr std::string_view suffix = "ForCausalLM";
  std::string_view name = first_architecture(config);
  if (!name.ends_with(suffix) || name.size() > 256) return "";
  name.remove_suffix(suffix.size());
  for (const ModelType& row : families::model_types) {
    if (const auto type = find_spelling(row.names, name); !type.empty()) return type;
  }
  for (const Alias& alias : aliases) {
    if (!find_spelling(alias.names, name).empty()) return alias.means;
  }
  return "";
}

inline void refuse_if_unsupported(const Scope& scope, std::string_view type) {
  if (const Unsupported* refused = find_row(unsupported, type)) scope.fail({refused->reason});
}

/// The type that a wrapper gives to its part under `key`, where the part names none.
POSENC_DETAIL_COLD inline std::string assumed_type(std::string_view outer_type,
                                                   std::string_view key) {
  const Wrapper* wrapper = find_row(wrappers, outer_type);
  if (wrapper == nullptr) return "";
  std::string_view type = key == "vision_config" ? wrapper->vision_type : "";
  if (key == wrapper->text_key) type = wrapper->text_type;
  if (key == wrapper->encoder_key) type = wrapper->encoder_type;
  return joined({type.starts_with('_') ? outer_type : "", type});
}

/// Inner configs sometimes leave their type empty, or repeat the outer one in place of their own.
POSENC_DETAIL_COLD inline Scope descend(const Scope& outer, std::string_view key) {
  if (const Unsupported* refused = find_row(unsupported, outer.type);
      refused != nullptr && refused->with_its_parts) {
    outer.fail({refused->reason});
  }
  const Field object = outer.object[key];
  object.expect(object.holds(Kind::Object), "an object");
  const std::string assumed = assumed_type(outer.type, key);
  const std::string written = object["model_type"] ? object["model_type"].word() : "";
  const bool assume = written.empty() || (written == outer.type && !assumed.empty());
  return {outer.source, object, assume ? assumed : written};
}

/// The part that the caller has chosen, by a path such as "thinker_config.vision_config".
POSENC_DETAIL_COLD inline Scope chosen_part(Source& source, const Field& root) {
  root.expect(root.holds(Kind::Object), "an object");
  const Field type = root["model_type"];
  if (!type && root["_diffusers_version"]) source.fail({is_diffusers});
  if (!type && root["peft_type"]) source.fail({is_adapter});
  Scope scope{&source, root, type ? type.word() : ""};
  for (Words path = source.load.sub_config; !path.empty();)
    scope = descend(scope, take_word(path, '.'));
  return scope;
}

/// Where a config that is not laid out as `wrappers` says keeps its language model, if anywhere.
inline std::string_view language_model_key(const Scope& scope) {
  const Field& config = scope.object;
  if (config["text_config"]) return "text_config";
  if (config["num_attention_heads"]) return "";
  for (const char* key : {"llm_config", "language_config", "llm_cfg", "thinker_config"}) {
    if (config[key]) return key;
  }
  // A decoder that has an encoder is only half of the model, so the caller must choose it.
  if (find_row(families::model_types, scope.type) != nullptr || config["encoder_config"]) return "";
  for (const char* key : {"talker_config", "decoder_config", "transformer_layer_config"}) {
    if (config[key].holds(Kind::Object) && config[key]["model_type"]) return key;
  }
  return "";
}

/// Goes down through one wrapper, and says whether there was one.
POSENC_DETAIL_COLD inline bool unwrap(Scope& scope) {
  const Field config = scope.object;
  const Wrapper* wrapper = find_row(wrappers, scope.type);
  const bool is_flat =
      wrapper != nullptr && (wrapper->flat == Flat::Maybe ||
                             (wrapper->flat == Flat::IfSized && config["num_attention_heads"]));
  const Field listed = config[wrapper != nullptr ? wrapper->text_key : ""];
  const bool is_stub = listed && is_flat && wrapper->flat == Flat::IfSized && listed.keys().empty();
  const bool as_listed = listed && !is_stub;
  // Some models were published with a thinker_config, which transformers has since dropped.
  const bool is_listed_layout = as_listed || (wrapper != nullptr && !config["thinker_config"]);
  const std::string_view key = is_listed_layout ? wrapper->text_key : language_model_key(scope);
  if (key.empty()) return false;
  // A vision_config may have its wrapper's type, and then only its keys identify it.
  const bool is_tower = (config["patch_size"] || config["depth"]) && !config["vocab_size"];
  if (is_listed_layout && !as_listed && is_tower && !wrapper->vision_type.empty()) {
    scope.type = assumed_type(scope.type, "vision_config");
  } else if (is_listed_layout && !as_listed && is_flat) {
    scope.type = assumed_type(scope.type, key);
  } else {
    Scope inner = descend(scope, key);
    inner.outer = std::move(scope.outer);
    if (wrapper == nullptr || !wrapper->has_own_rope) inner.outer.push_back(config);
    if (is_listed_layout && !wrapper->text_defaults.empty()) {
      inner.defaults =
          parse_json(*scope.source, wrapper->text_defaults, joined({"the default ", key}));
    }
    scope = std::move(inner);
  }
  return true;
}

[[noreturn]] inline void fail_unlisted(const Scope& scope) {
  const bool states_base = scope.first_of(families::unlisted.base_keys) || scope["rope_parameters"];
  std::string parts;
  for (const std::string_view key : scope.object.keys(/*objects=*/true)) {
    const Field part = scope.object[key];
    if (parts.size() > 400 || !(part["model_type"] || part["num_attention_heads"])) continue;
    parts = joined({parts, parts.empty() ? "" : ", ", in_quotes(key)});
  }
  std::string rest = joined(
      {states_base ? "does not say how channels pair" : "states no RoPE base",
       ". If the model's code applies the config's RoPE keys as Llama's does, set .pairing to "
       "Pairing::Halves or Pairing::Interleaved, whichever that code uses",
       states_base ? "" : ", and .base to its base"});
  if (!parts.empty() && !states_base) rest = "has parts; set .sub_config to one of " + parts;
  if (scope.type.empty()) scope["model_type"].fail({"is missing, and the config ", rest});
  scope.fail({"is unknown, and the config ", rest});
}

/// The row for a config of the scope's type, which is usually the type's own.
inline const ModelType* find_model(const Scope& scope) {
  const Variant* variant = find_row(variants, scope.type);
  std::string_view name = variant != nullptr ? variant->row(scope.object) : "";
  if (name.empty()) name = scope.type;
  refuse_if_unsupported(scope, name);
  return find_row(families::model_types, name);
}

/// Unwraps a part of a config, and looks its type up, or `given_type` if that is not empty.
POSENC_DETAIL_COLD inline Scope identify(Scope scope, std::string_view given_type) {
  refuse_if_unsupported(scope, scope.type);
  while (unwrap(scope)) refuse_if_unsupported(scope, scope.type);
  if (!given_type.empty()) scope.type = as_word(given_type);
  if (const Alias* alias = find_row(aliases, scope.type)) scope.type = alias->means;
  const ModelType* model = find_model(scope);
  scope.has_known_code = model != nullptr && given_type.empty() && !model->ships_own_code();
  if (model == nullptr && !given_type.empty()) {
    scope.source->fail({"the given .model_type must be a known model that wraps no other, got ",
                        in_quotes(given_type)});
  }
  if (scope["dim"] && scope["n_layers"] && !scope["num_hidden_layers"] &&
      (model == nullptr || model->family.size_keys.hidden != "dim")) {
    scope.source->fail({is_params});
  }
  if (model == nullptr && !scope.load().pairing) {
    const std::string_view type = type_of_architecture(scope.object);
    if (type.empty()) fail_unlisted(scope);
    scope.type = type;
    model = find_model(scope);
  }
  scope.model = model != nullptr ? model : &families::unlisted_type;
  scope.family = scope.model->family;
  return scope;
}

// Its layers.

inline std::size_t read_layer_count(const Scope& scope) {
  const Field count = scope.first_of(scope.family.size_keys.layers);
  if (count) return layer_count_in(count);
  const Field types = scope.first_of(layer_types_keys);
  if (types && checked_length(types) > 0) return types.size();
  // A config that is read as a type that it is not may spell its sizes in another way.
  const Field other = scope.first_of("n_layer n_layers num_layers");
  if (other && !scope.has_known_code) other.refuse({"but this model's key is ", count.path()});
  if (scope.model->layers == 0) return layer_count_in(count);
  return static_cast<std::size_t>(scope.model->layers);
}

/// The width of a head where the hidden state is split evenly among the heads.
inline Index split_head_dim(const Scope& scope) {
  const Field hidden = scope.first_of(scope.family.size_keys.hidden);
  const std::int64_t total = scope.family.hidden_multiple * hidden.count(scope.model->hidden);
  const std::int64_t width = total / scope.heads();
  if (width < 2 || width > max_width) {
    hidden.fail({"/ ", scope.first_of(scope.family.size_keys.heads).path(), " gives head_dim ",
                 width, ", but it must be from 2 to ", max_width});
  }
  return static_cast<Index>(width);
}

inline Index read_head_dim(const Scope& scope, HeadPart part) {
  const ModelType& model = *scope.model;
  const Field written = scope.first_of(scope.family.head_dim_keys);
  if (written) return written.width();
  if (part == HeadPart::Tail) {
    const Field fraction = scope["partial_rotary_factor"];
    const int head = model.leading + model.head_dim;
    return fraction_of(scope["head_dim"].width(head),
                       fraction ? fraction.fraction() : static_cast<double>(model.head_dim) / head);
  }
  // transformers derives a head_dim that is written as null, even where it has a default.
  const bool derives =
      model.head_dim == split || (written.holds(Kind::Null) && part == HeadPart::Whole);
  if (!derives) return model.head_dim;
  const Index width = split_head_dim(scope);
  if (const Field unread = scope["head_dim"]; unread && !unread.is(static_cast<double>(width))) {
    unread.refuse({"but this model's code derives ", width});
  }
  return width;
}

inline Pairing read_pairing(const Scope& scope) {
  // MLX reads this key in most models.
  if (scope.object.peek("rope_traditional").is_true()) return Pairing::Interleaved;
  const Field interleave = scope[scope.family.interleave_key];
  // A null is refused: transformers takes it as false, but elsewhere it stands for the default,
  // which may be true.
  if (scope.load().pairing || (!interleave && !interleave.holds(Kind::Null)))
    return scope.model->pairing;
  return interleave.flag() ? Pairing::Interleaved : Pairing::Halves;
}

class LayerPlanner {
 public:
  explicit LayerPlanner(const Scope& scope) : scope_(scope), overrides_(scope.layers, scope[""]) {
    usual_.head_part = scope.family.head_part;
    if (!scope.is_listed() && scope["qk_rope_head_dim"]) usual_.head_part = HeadPart::Latent;
    usual_.pairing = read_pairing(scope);
    usual_.head_dim = read_head_dim(scope, usual_.head_part);
    read_overrides();
  }

  [[nodiscard]] LayerPlan plan(std::size_t layer) const {
    LayerPlan plan = usual_;
    plan.type = type(layer);
    plan.rotates = rotates(layer, plan.type);
    plan.scaled = scope_.family.scales(plan.type);
    if (scope_["per_layer_config"]) {
      plan.head_dim = overrides_[layer][width_key()].width(plan.head_dim);
    } else if (scope_.family.global_head_dim != 0 && plan.type == full_attention) {
      plan.head_dim = scope_["global_head_dim"].width(scope_.family.global_head_dim);
    }
    if (plan.head_part != HeadPart::Whole) add_slice_sizes(overrides_[layer], plan);
    for (const char* key : {"layer_rope_theta", "rope_theta", "partial_rotary_factors"}) {
      const Field list = scope_.object.peek(key);
      if (list.holds(Kind::List))
        plan.listed = joined({plan.listed, list.item(layer).shown(), " "});
    }
    if (scope_.family.layer != nullptr) scope_.family.layer(scope_, layer, plan);
    return plan;
  }

 private:
  /// The key for the width of the head, or of its slice if the RoPE has only that.
  [[nodiscard]] std::string_view width_key() const {
    return usual_.head_part == HeadPart::Whole ? "head_dim" : "qk_rope_head_dim";
  }

  /// per_layer_config maps a layer's index to the keys that differ there.
  void read_overrides() {
    const Field all = scope_["per_layer_config"];
    if (all.keys().size() > max_layers)
      all.reject({"an object of at most ", max_layers, " layers"});
    for (const std::string_view name : all.keys()) {
      const Field own = all[name];
      for (const std::string_view key : own.keys()) {
        if (key != width_key() && mentions(key, "rope rotary mrope alibi yarn") && own[key]) {
          own[key].refuse({"which differs by layer"});
        }
      }
      std::size_t layer = 0;
      const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), layer);
      if (error == std::errc() && end == name.data() + name.size() && layer < scope_.layers) {
        overrides_[layer] = own;
      } else if (own[width_key()] || own["qk_nope_head_dim"] || own["kv_lora_rank"]) {
        own.fail({"must be named by the index of a layer"});
      }
    }
  }

  [[nodiscard]] std::string type(std::size_t layer) const {
    if (const Field types = scope_.first_of(layer_types_keys)) {
      return scope_.entry(types, layer).word();
    }
    const auto hook = scope_.family.layer_type;
    const std::string_view own = hook != nullptr ? hook(scope_, layer) : "";
    return std::string(own.empty() ? scope_.patterned(layer, scope_.layers) : own);
  }

  [[nodiscard]] bool rotates(std::size_t layer, std::string_view type) const {
    const Family& family = scope_.family;
    if (family.rope_flags_key.empty()) return family.rotates(type, scope_.has_window());
    // Published configs write an empty list for the default.
    const Field flags = scope_[family.rope_flags_key];
    if (flags && flags.size() > 0) return scope_.entry(flags, layer).is_nonzero();
    return family.pattern.cycle.empty() || scope_.patterned(layer, scope_.layers) != full_attention;
  }

  void add_slice_sizes(const Field& overrides, LayerPlan& plan) const {
    const ModelType& model = *scope_.model;
    const auto own = [&](const char* key) { return overrides[key] ? overrides[key] : scope_[key]; };
    plan.query_heads = overrides["num_attention_heads"].width(scope_.heads(), 1);
    if (plan.head_part == HeadPart::Tail) {
      plan.leading = scope_["head_dim"].width(model.leading + model.head_dim) - plan.head_dim;
      scope_["qk_rope_head_dim"].expect(plan.leading >= 0, "at most head_dim");
      return;
    }
    plan.leading = own("qk_nope_head_dim").width(model.leading, 0);
    if (own("kv_lora_rank") || model.latent_rank != 0) {
      plan.latent_rank = own("kv_lora_rank").width(model.latent_rank, 0);
    }
  }

  const Scope& scope_;
  LayerPlan usual_;
  std::vector<Field> overrides_;
};

/// The position ids that a vision tower gives to its tokens. The axes are always (row, column) or
/// (time, row, column). Where a tower's own code has another order, its RoPE's `pair_axes` say so.
inline GridOptions read_grid_options(const Scope& scope) {
  const Family& family = scope.family;
  GridOptions options = family.grid;
  options.rows.origin = options.cols.origin = family.first_position;
  if (options.merge > 1) options.merge = scope["spatial_merge_size"].width(options.merge, 1);
  if (family.registers) {
    const Field written = scope["num_register_tokens"];
    options.tokens_before += written ? written.width(0, 0) : *family.registers;
  }
  return options;
}

inline QueryScale read_query_scale(const Scope& scope, const Blocks& blocks) {
  QueryScale scale = scope.family.query_scale;
  if (scope.family.query_scale_key.empty()) return scale;
  const LayerPlan full{.type = std::string(full_attention)};
  const Block block = blocks.block_for(full);
  const Field strength = block[scope.family.query_scale_key];
  if (!strength) return {};
  const char* length = "original_max_position_embeddings";
  scale.strength = strength.not_negative();
  scale.length = (scope[length] ? scope[length] : block[length]).count();
  return scale;
}

/// Also takes from the scope's family the notes that are about no layer of this model.
POSENC_DETAIL_COLD inline void add_rotating_layers(Scope& scope, Description& model) {
  const Blocks blocks(scope);
  const QueryScale query_scale = read_query_scale(scope, blocks);
  const LayerPlanner planner(scope);
  std::vector<LayerPlan> plans;     // The different ones.
  std::vector<std::size_t> firsts;  // The first layer with each.
  bool takes_overrides = false;
  for (std::size_t index = 0; index < scope.layers; ++index) {
    const LayerPlan plan = planner.plan(index);
    Layer& layer = model.layers[index];
    std::size_t kind = 0;
    while (kind < plans.size() && plans[kind] != plan) ++kind;
    if (kind < plans.size()) {
      layer = model.layers[firsts[kind]];
      continue;
    }
    if (kind == max_layer_types) scope.fail({"has more kinds of layer than the limit of ", kind});
    plans.push_back(plan);
    firsts.push_back(index);
    if (!plan.rotates || blocks.switch_rope_off(plan.type)) continue;
    layer = rotating_layer(model, *scope.source, RopeReader(scope, blocks, plan, index).read(),
                           plan.leading);
    layer.query_heads = plan.query_heads;
    layer.latent_rank = plan.latent_rank;
    if (is_axial_layout(scope.family.layout)) layer.grid = read_grid_options(scope);
    takes_overrides |= (!scope.load().base || scope.family.takes_given_base(plan.type)) &&
                       (!scope.load().scaling || plan.scaled);
  }
  if (!model.ropes.empty() && !takes_overrides) {
    scope.fail({"has only layers that keep their own RoPE, so .base and .scaling have no effect"});
  }
  for (Note& note : scope.family.notes) {
    const auto is_its_layer = [&](const LayerPlan& plan) {
      return has_word(note.layer_types, plan.type);
    };
    if (!note.layer_types.empty() && std::none_of(plans.begin(), plans.end(), is_its_layer))
      note = {};
  }
  scale_queries(model, query_scale);
  model.first_position = scope.family.first_position;
}

// Its tables and biases.

inline LearnedTable read_patch_table(const Scope& scope, const Table& table, Index dim) {
  // Each is one number, or a height and a width.
  const auto side = [&](std::string_view key, Index fallback, std::size_t axis) {
    const Field size = scope[key];
    size.expect(!size.holds(Kind::List) || size.size() == 2, "a number or a list of 2");
    if (!size) return fallback;
    return static_cast<Index>((size.holds(Kind::List) ? size.item(axis) : size).whole(1, 1 << 15));
  };
  const auto patches = [&](std::size_t axis) {
    const Index count = side("image_size", 224, axis) / side("patch_size", table.patch_size, axis);
    scope["patch_size"].expect(count > 0, "at most image_size");
    return count;
  };
  const Grid grid{.rows = patches(0), .cols = patches(1)};
  return {
      .rows = table.reserved_rows + grid.rows * grid.cols,
      .dim = dim,
      .grid = grid,
      .class_rows = table.reserved_rows,
      .resize = GridResizeOptions{.class_rows = table.reserved_rows, .antialias = table.antialias}};
}

inline void add_table(const Scope& scope, Description& model) {
  const Table& table = scope.family.table;
  const Index dim = scope.first_of(scope.family.size_keys.hidden)
                        .width(scope.model->hidden, table.spacing == Spacing::Inclusive ? 4 : 1);
  std::optional<Index> padding_row;
  if (table.padding_row >= 0) {
    const Field token = scope[table.follows_pad_token ? "pad_token_id" : ""];
    padding_row = token ? static_cast<Index>(token.whole(0, max_table_rows)) : table.padding_row;
  }
  const Index offset =
      table.counts_from_padding ? padding_row.value_or(-1) + 1 : table.reserved_rows;
  if (table.kind == Table::Kind::Patches) {
    model.learned = read_patch_table(scope, table, dim);
  } else if (table.kind == Table::Kind::Sinusoidal) {
    model.sinusoidal = SinusoidalTable{
        dim, {.layout = Pairing::Halves, .spacing = table.spacing, .padding_row = padding_row}};
    model.first_position = offset;
  } else {
    // Older encoders chose Shaw's relative positions with this key, and then had no table.
    const Field kind = scope["position_embedding_type"];
    kind.expect(!kind || kind.is_word("absolute"),
                "\"absolute\", the only kind that is supported for this model");
    // The length counts the rows up to a padding row, but no other reserved ones.
    const Field length = scope.first_of(scope.family.size_keys.length);
    const auto rows =
        table.reserved_rows +
        static_cast<Index>(length ? length.whole(1, max_table_rows) : scope.max_length());
    if (rows <= offset) length.reject({"above the ", offset, " rows that padding takes"});
    model.learned = LearnedTable{
        .rows = rows, .dim = dim, .options = {.row_offset = offset, .padding_row = padding_row}};
  }
}

inline void add_bias(const Scope& scope, Description& model) {
  const Bias bias = scope.family.bias;
  if (bias == Bias::Alibi || bias == Bias::ScaledAlibi) {
    const Index width = bias == Bias::ScaledAlibi ? split_head_dim(scope) : 1;
    model.alibi = AlibiBias{scope.heads(), {.scale = 1.0 / std::sqrt(static_cast<double>(width))}};
    return;
  }
  add_t5_table(model, *scope.source, bias,
               {.buckets = scope["relative_attention_num_buckets"].width(32, 1),
                .heads = scope.heads(),
                .options = {.max_distance = scope["relative_attention_max_distance"].count(128)},
                .per_layer = scope.family.bias_per_layer});
}

/// Whether the model's own switch, if it has one, selects RoPE.
inline bool rope_is_on(const Scope& scope) {
  const Switch& choice = scope.family.rope_switch;
  const Field written = scope[choice.key];
  if (!written) return choice.key.empty() || choice.on_by_default;
  if (choice.on == "true" || choice.on == "false") {
    return written.is_nonzero() == (choice.on == "true");
  }
  return written.word() == choice.on;
}

/// A fine-tune's class has any name, but the class of another known model says that the type is
/// wrong. Models that only differ in their defaults are often given each other's.
inline void report_other_architecture(const Scope& scope, Description& model) {
  const std::string_view type = type_of_architecture(scope.object);
  const ModelType* other = find_row(families::model_types, type);
  if (other == nullptr || !scope.has_known_code || type == scope.type) return;
  const Family& theirs = other->family;
  const Family& ours = scope.model->family;
  if (other->pairing == scope.model->pairing && theirs.rotating == ours.rotating &&
      theirs.head_part == ours.head_part && theirs.bias == ours.bias) {
    return;
  }
  report(model, scope["architectures"].path(),
         {"It names the class of ", type, ", which encodes positions unlike ", scope.type,
          ". Set .model_type to the one that the weights were trained as."});
}

POSENC_DETAIL_COLD inline Description describe_stack(Scope scope) {
  if (scope.family.prepare != nullptr) scope.family.prepare(scope);
  if (scope.layers == 0) scope.layers = read_layer_count(scope);
  if (!rope_is_on(scope)) {
    const Family* otherwise = scope.family.rope_switch.otherwise;
    scope.family = otherwise != nullptr ? *otherwise : families::no_positions;
  }
  Description model{.type = shown_name(scope.type), .layers = std::vector<Layer>(scope.layers)};
  if (scope.family.rotating != Rotating::None) add_rotating_layers(scope, model);
  if (scope.family.table.kind != Table::Kind::None) add_table(scope, model);
  if (scope.family.bias != Bias::None) add_bias(scope, model);
  add_notes(model, scope.family);
  if (scope.family.finish != nullptr) scope.family.finish(scope, model);
  report_other_architecture(scope, model);
  PositionKeys(scope, model).report_all();
  return model;
}

/// The encoder of the model whose decoder is given, if it has one.
inline std::optional<Scope> find_encoder(const Scope& part, Scope decoder) {
  if (const Family* encoder = decoder.family.encoder) {
    decoder.family = *encoder;
    return decoder;
  }
  const Wrapper* wrapper = find_row(wrappers, part.type);
  if (wrapper == nullptr || !part.object[wrapper->encoder_key]) return std::nullopt;
  return identify(descend(part, wrapper->encoder_key), "");
}

POSENC_DETAIL_COLD inline Description read_description(Source& source, const Field& root) {
  const LoadOptions& load = source.load;
  const Scope part = chosen_part(source, root);
  const Scope scope = identify(part, load.model_type);
  const std::optional<Scope> encoder = find_encoder(part, scope);
  // The text encoders of diffusion models are half of a model, saved with its whole config.
  const bool is_half = encoder && first_architecture(scope.object).ends_with("EncoderModel");
  Description model = describe_stack(encoder && is_half ? *encoder : scope);
  if (encoder && !is_half)
    model.encoder = std::make_shared<const Description>(describe_stack(*encoder));
  if ((load.base || load.scaling) && model.ropes.empty()) {
    scope.fail({"has no RoPE, so .base and .scaling have no effect"});
  }
  return model;
}

}  // namespace posenc::detail::models::hf
