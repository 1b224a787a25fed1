// From a file's keys and factor tensors to the description of its model. It names no architecture.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "posenc/detail/models/gguf/architectures.hpp"

namespace posenc::detail::models::gguf {

inline constexpr const char* state_the_scaling =
    "; state the scaling in gguf::LoadOptions::scaling";

/// The length before any scaling. llama.cpp takes context_length for it, which is often longer.
inline std::int64_t trained_length(ModelFile& file) {
  const Field written = file["rope.scaling.original_context_length"];
  if (!written) written.fail({"is missing", state_the_scaling});
  return written.count();
}

/// Empty if the file lacks the tensor. It may be padded to the width of a whole head.
POSENC_DETAIL_COLD inline std::vector<double> factors_of(ModelFile& file, const Factors& tensor,
                                                         Index pairs) {
  if (!tensor) return {};
  const std::vector<double>& stored = tensor.divisors;
  if (std::ssize(stored) != pairs &&
      std::ssize(stored) != (std::max<Index>)(pairs, file.head_dim() / 2)) {
    file.origin.fail({"the tensor ", tensor.name, " must hold a factor for each of the ", pairs,
                      " pairs, got ", stored.size()});
  }
  return {stored.begin(), stored.begin() + pairs};
}

inline LongRopeScaling read_longrope(ModelFile& file, Index pairs) {
  for (const Factors* tensor : {&file.tensors.short_factors, &file.tensors.long_factors}) {
    if (*tensor) continue;
    file.origin.fail(
        {"LongRoPE needs the tensor ", tensor->name, ", which is missing", state_the_scaling});
  }
  const std::int64_t trained = trained_length(file);
  LongRopeScaling rope{.short_factors = factors_of(file, file.tensors.short_factors, pairs),
                       .long_factors = factors_of(file, file.tensors.long_factors, pairs),
                       .trained_length = trained,
                       .factor = file["context_length"].positive() / static_cast<double>(trained)};
  if (const Field magnitude = file["rope.scaling.attn_factor"]) {
    rope.attention_factor = magnitude.positive();
  }
  return rope;
}

/// llama.cpp's converter stores two config keys under this name: attention_factor, which replaces
/// YaRN's magnitude, and attn_factor, which multiplies it. Only three cases tell them apart.
inline double yarn_attention_factor(ModelFile& file, double usual) {
  const Field written = file["rope.scaling.yarn_attn_factor"];
  const double value = written.positive();
  const auto is = [&](double other) { return std::abs(value - other) < 1e-4; };
  if (is(usual)) return value;  // The config spells the usual magnitude out.
  // attn_factor comes with extrapolation_factor in the YaRN authors' code, or cancels the
  // magnitude.
  if (file["rope.scaling.yarn_ext_factor"] || is(1 / usual)) return value * usual;
  written.fail({"is ", value, ", which may replace YaRN's attention factor of ", usual,
                " or multiply it", state_the_scaling});
}

inline YarnScaling read_yarn(ModelFile& file, double factor) {
  const Field truncate = file["rope.scaling.yarn_truncate"];
  YarnScaling yarn{.factor = factor,
                   .trained_length = trained_length(file),
                   .beta_fast = file["rope.scaling.yarn_beta_fast"].number_or(32),
                   .beta_slow = file["rope.scaling.yarn_beta_slow"].number_or(1),
                   .truncate = !truncate || truncate.flag()};
  expect_if_present(file["rope.scaling.yarn_ext_factor"], 1);
  const double mscale = file.stated("rope.scaling.mscale");
  const double all_dim = file.stated("rope.scaling.mscale_all_dim");
  if (file.family.head_part == HeadPart::Latent) {
    // The file holds a tenth of mscale_all_dim, which mscale equals in the published models.
    yarn.mscale = yarn.mscale_all_dim = 10 * file.stated("rope.scaling.yarn_log_multiplier");
  } else if (mscale > 0 && all_dim > 0) {
    yarn.attention_factor = yarn_magnitude(factor, mscale) / yarn_magnitude(factor, all_dim);
  }
  if (file.family.yarn_keeps_magnitude) yarn.attention_factor = 1.0;
  if (const Field stated = file["rope.scaling.attention_factor"]) {
    yarn.attention_factor = stated.positive();
  } else if (file["rope.scaling.yarn_attn_factor"]) {
    yarn.attention_factor =
        yarn_attention_factor(file, yarn.attention_factor.value_or(default_attention_factor(yarn)));
  }
  return yarn;
}

/// The scaling that the keys and LongRoPE's tensors give.
inline Scaling read_scaling(ModelFile& file, Index pairs) {
  const Field written = file["rope.scaling.type"];
  const std::string_view type = written ? written.text() : "linear";
  if (!has_word("default none linear yarn longrope", type)) {
    written.fail(
        {"must be none, linear, yarn or longrope, got ", in_quotes(type), state_the_scaling});
  }
  if (type == "longrope" || file.tensors.short_factors || file.tensors.long_factors) {
    return read_longrope(file, pairs);
  }
  const Field stretch = file["rope.scaling.factor"];
  const double old_stretch = file.stated("rope.scale_linear");
  const double factor = stretch.number_or(old_stretch == 0 ? 1 : old_stretch);
  if (type == "yarn") return read_yarn(file, factor);
  if (type != "linear" || factor == 1) return {};
  if (!written && stretch && file["rope.scaling.original_context_length"]) {
    written.fail({"is missing, and the other keys suggest YaRN", state_the_scaling});
  }
  return LinearScaling{.factor = factor};
}

/// ggml divides any scaling's frequencies by the factors, and multiplies its magnitude.
inline void add_factors(ModelFile& file, Rotary& rotary, std::vector<double> divisors,
                        double magnitude) {
  if (divisors.empty() && magnitude == 1) return;
  const auto is_stop = [](double divisor) { return divisor > stopping_factor / 2; };
  Frequencies frequencies = checked_frequencies(file.origin, rotary);
  divisors.resize(frequencies.per_pair.size(), 1.0);
  if (rotary.options.scaling.name() == "none" &&
      std::none_of(divisors.begin(), divisors.end(), is_stop)) {
    rotary.options.scaling = FrequencyFactors{std::move(divisors), magnitude};
    return;
  }
  if (frequencies.softmax_scale_factor != 1 || frequencies.max_length) {
    file.origin.fail(
        {"a scaling that depends on the length or scales the softmax cannot be "
         "combined with rope_freqs.weight or rope.scaling.attn_factor"});
  }
  for (std::size_t pair = 0; pair < divisors.size(); ++pair) {
    double& frequency = frequencies.per_pair[pair];
    frequency = is_stop(divisors[pair]) ? 0.0 : frequency / divisors[pair];
  }
  rotary.options.scaling =
      CustomFrequencies{std::move(frequencies.per_pair), frequencies.attention_factor * magnitude};
}

inline void add_scaling(ModelFile& file, Rotary& rotary, Index pairs) {
  rotary.options.scaling = file.scaling ? *file.scaling : read_scaling(file, pairs);
  if (file.scaling ? file.factors_are_scaling : rotary.options.scaling.name() == "longrope") return;
  const Field magnitude = file["rope.scaling.attn_factor"];
  add_factors(file, rotary, factors_of(file, file.tensors.rope_freqs, pairs),
              magnitude && !file.scaling ? magnitude.positive() : 1.0);
}

inline Axes read_file_axes(ModelFile& file, Index pairs) {
  AxisLayout layout = file.family.layout;
  if (layout == AxisLayout::Alternating) {
    const Field takes_turns = file["rope.mrope_interleaved"];
    if (takes_turns && !takes_turns.flag()) layout = AxisLayout::Blocked;
  }
  return read_axes(layout, file["rope.dimension_sections"], file.family.sections, pairs,
                   /*may_have_four=*/true);
}

inline double read_base(ModelFile& file, bool slides) {
  const Field written = file.own("rope.freq_base", slides);
  const bool is_own =
      slides && written && (file["rope.freq_base_swa"] || !file.family.scales(sliding_attention));
  if (file.base && !is_own) return *file.base;
  if (written) return written.positive();
  written.fail(
      {"is missing, and models of this architecture differ in it; state the config's "
       "rope_theta in gguf::LoadOptions::base"});
}

/// A full or a sliding layer, whose RoPE joins the model's.
inline Layer read_rotating_layer(ModelFile& file, bool slides, Description& model) {
  const Index head = file.head_dim(slides);
  const Field width = file.own("rope.dimension_count", slides);
  const Field share = file.own("rope.partial_rotary_factor", slides);
  const Index rotated = width ? width.width()
                              : static_cast<Index>(std::clamp(share.number_or(1), 0.0, 2.0) *
                                                   static_cast<double>(head));
  check_rotary_dim(width || !share ? width : share, rotated, head);
  const HeadPart part = file.family.head_part;
  const Index leading = part == HeadPart::Whole ? 0 : head - rotated;
  Rotary rotary{.head_dim = head - leading,
                .pairing = file.pairing,
                .options = {.base = read_base(file, slides), .rotary_dim = rotated}};
  if (!slides || file.family.scales(sliding_attention)) add_scaling(file, rotary, rotated / 2);
  if (file.family.layout != AxisLayout::OneAxis)
    rotary.options.axes = read_file_axes(file, rotated / 2);
  Layer layer = rotating_layer(model, file.origin, std::move(rotary), leading);
  const Field rank = file.own("attention.kv_lora_rank", slides);
  if (rank && part != HeadPart::Whole && part != HeadPart::Tail)
    layer.latent_rank = rank.width(0, 0);
  return layer;
}

inline void add_rotating_layers(ModelFile& file, Description& model) {
  const Field kv_heads = file["attention.head_count_kv"];
  if (file.family.pattern.has('l') && !kv_heads.holds(Kind::List)) {
    file.supply("attention.recurrent_layers",
                file.layers_of(linear_attention, file["full_attention_interval"]));
  }
  const std::vector<int> heads = file.for_each_layer("attention.head_count");
  const std::vector<int> key_heads = file.for_each_layer("attention.head_count_kv", 1);
  const std::vector<int> recurrent = file.for_each_layer("attention.recurrent_layers", 0);
  const std::vector<int> listed = file.for_each_layer("attention.rope_pattern", -1);
  const std::vector<int> sliding = file.sliding_layers();
  const bool has_window = file.has_window();
  std::optional<Layer> full_layer;
  std::optional<Layer> sliding_layer;
  for (std::size_t index = 0; index < heads.size(); ++index) {
    const bool slides = sliding[index] != 0;
    const bool usually =
        file.family.rotates(slides ? sliding_attention : full_attention, has_window);
    const bool attends = heads[index] > 0 && key_heads[index] > 0 && recurrent[index] == 0;
    if (!attends || !(listed[index] < 0 ? usually : listed[index] > 0)) continue;
    std::optional<Layer>& layer = slides ? sliding_layer : full_layer;
    if (!layer) layer = read_rotating_layer(file, slides, model);
    model.layers[index] = *layer;
    model.layers[index].query_heads = heads[index];
  }
}

inline QueryScale read_query_scale(ModelFile& file) {
  QueryScale scale = file.family.query_scale;
  if (scale.kind == QueryScale::Kind::None) return {};
  const Field strength = file["attention.temperature_scale"];
  const Field length = file["attention.temperature_length"];
  if (strength) scale.strength = strength.not_negative();
  if (scale.strength == 0 && scale.kind != QueryScale::Kind::LogN) return {};
  if (length) {
    scale.length = length.count();
  } else if (scale.length == 1) {  // The family has no length of its own.
    scale.length = file["rope.scaling.original_context_length"].count();
  }
  return scale;
}

inline void add_tables(ModelFile& file, const Family& family, Description& model) {
  if (family.bias == Bias::Alibi) {
    const Field written = file["attention.max_alibi_bias"];
    const double max_bias = written ? written.not_negative() : 8.0;
    if (max_bias > 0) model.alibi = {.heads = file.heads(), .options = {.max_bias = max_bias}};
  } else if (family.bias != Bias::None) {
    // The file does not hold T5's maximum distance, which is 128 in every published model.
    add_t5_table(model, file.origin, family.bias,
                 {.buckets = file["attention.relative_buckets_count"].width(0, 1),
                  .heads = file.heads(),
                  .per_layer = file.tensors.has_bias_per_layer});
  }
  const std::uint64_t rows = file.tensors.table_rows;
  if (family.table.kind != Table::Kind::Learned && rows == 0) return;
  if (rows > max_table_rows) {
    file.origin.fail(
        {"the tensor position_embd.weight has ", rows, " rows, but the limit is ", max_table_rows});
  }
  model.learned = {
      .rows = rows > 0 ? static_cast<Index>(rows)
                       : static_cast<Index>(file["context_length"].whole(1, max_table_rows)),
      .dim = file["embedding_length"].width(0, 1),
      .options = {.row_offset = family.table.reserved_rows}};
}

/// Whether a key that nothing has read bears on the positions of the text model.
inline bool bears_on_positions(const ModelFile& file, std::string name) {
  // These go unread only where the model has no RoPE, no such scaling or no sliding layers.
  if (has_word("rope.dimension_count rope.dimension_count_swa rope.freq_base rope.freq_base_swa "
               "rope.partial_rotary_factor rope.partial_rotary_factor_swa rope.scaling.factor "
               "rope.scaling.finetuned rope.scaling.original_context_length rope.scaling.type "
               "rope.scaling.yarn_beta_fast rope.scaling.yarn_beta_slow "
               "rope.scaling.yarn_ext_factor rope.scaling.yarn_log_multiplier",
               name) ||
      (file.scaling && (name.starts_with("rope.scaling.") || name == "rope.scale_linear"))) {
    return false;
  }
  for (char& letter : name) {
    letter = lower_case(letter);
    if (letter < 'a' || letter > 'z') letter = ' ';
  }
  const auto has = [&](const char* word) { return has_word(name, word); };
  // Ollama keeps a model's towers in the same file.
  if (has("vision") || has("audio")) return false;
  return has("rope") || has("mrope") || has("rotary") || has("yarn") || has("alibi") ||
         name.starts_with("attention temperature");
}

inline void add_unread_keys(ModelFile& file, Description& model) {
  // This only says where llama.cpp's own batches keep each axis.
  file.remove("rope.section_order");
  constexpr int most = 64;
  int count = 0;
  for (const auto& [name, value] : file.values) {
    if (value->was_read || !bears_on_positions(file, name)) continue;
    if (++count > most)
      file[name].fail({"is one of more than ", most, " unknown keys on positions"});
    report(model, value->path(), {"posenc does not apply it for this architecture."});
  }
}

inline const Architecture& find_architecture(const Metadata& keys) {
  const Field type = keys["general.type"];
  if (type.is_word("adapter") || keys["adapter.type"]) {
    keys.origin.fail({"this is a LoRA adapter, which leaves positions alone; open its base model"});
  }
  if (type.is_word("imatrix")) keys.origin.fail({"this is an importance matrix, not a model"});
  const Field written = keys["general.architecture"];
  if (const Architecture* row = find_row(architectures, written.text())) return *row;
  const Unsupported* refused = find_row(refused_architectures, written.text());
  written.fail({written.shown(), " ",
                refused != nullptr ? refused->reason
                                   : "is unknown, and a GGUF file does not say how channels pair"});
}

/// Whether two values hold the same numbers. Sections may end in a 0.
inline bool agree(const Value& a, const Value& b) {
  const auto at = [](const Value& list, std::size_t i) {
    return i < list.children.size() ? list.children[i]->number : 0.0;
  };
  for (std::size_t i = 0; i < (std::max)(a.children.size(), b.children.size()); ++i) {
    if (at(a, i) != at(b, i)) return false;
  }
  return a.number == b.number;
}

/// Keeps the architecture's keys, under the names that are read.
POSENC_DETAIL_COLD inline void take_keys(ModelFile& file) {
  const std::string start = joined({file.prefix, "."});
  for (const auto& [key, value] : std::exchange(file.values, {})) {
    // A key that lacks the prefix is never read, but may have to be reported.
    if (key.starts_with("rope")) file.set(joined({" ", key}), {file.origin, *value});
    if (key.starts_with(start))
      file.set(std::string_view(key).substr(start.size()), {file.origin, *value});
  }
  for (const auto& [spelling, name] : spellings) {
    if (!file.has(spelling)) continue;
    const Value& other = *file.values[spelling];
    file.supply(name, Field(file.origin, other));
    // If the two names disagree, the other spelling stays unread.
    if (agree(other, *file.values[name])) file.remove(spelling);
  }
  for (Words names = blank_when_unknown; !names.empty();) {
    const auto found = file.values.find(take_word(names));
    if (found == file.values.end()) continue;
    const Value& value = *found->second;
    const bool is_faulty = value.kind == Kind::NotFinite || value.kind == Kind::Repeated;
    if (!is_faulty && value.number == 0 && value.text.empty() && value.children.empty())
      file.values.erase(found);
  }
}

/// Fills in what the architecture gives away.
inline void apply_row(ModelFile& file, const Architecture& row) {
  const Traits& traits = row.traits;
  file.family = row.family;
  file.pairing = row.pairing;
  if (!traits.pattern.empty()) file.family.pattern = {traits.pattern};
  if (traits.fix != nullptr) traits.fix(file);

  // In these families the pattern says which layers rotate, even where none slides.
  const Family& family = file.family;
  const bool slides = file.has_window() || file.has("attention.sliding_window_pattern");
  const bool by_pattern =
      family.rotating == Rotating::Local ? !slides : !family.rope_flags_key.empty();
  if (by_pattern && family.pattern.has('s'))
    file.supply("attention.rope_pattern", file.layers_of(sliding_attention));

  const double length = file.stated("context_length");
  if (traits.base > 0 && (traits.base_holds_to == 0 || length <= traits.base_holds_to)) {
    file.supply("rope.freq_base", traits.base);
  }
  if (traits.sliding_base > 0) file.supply("rope.freq_base_swa", traits.sliding_base);
  // A scaling in tensors stretches a context of 4,096 or more, and a vocabulary marks a real model.
  if (traits.has_factors && file.tensors.is_empty && (file.vocabulary > 0 || length > 4096)) {
    file.lacks_scaling(
        file.tensors.rope_freqs.name,
        "The file has no tensors, which would hold any Llama 3 or LongRoPE scaling.");
  }
}

POSENC_DETAIL_COLD inline Description read_description(ModelFile& file) {
  const Architecture& architecture = find_architecture(file);
  const bool is_overridden = file.base || file.scaling;
  if (const Field tokens = file["tokenizer.ggml.tokens"]) file.vocabulary = tokens.value()->number;
  file.prefix = std::string(file["general.architecture"].text());
  take_keys(file);
  Description& model = file.model;
  add_notes(model, architecture.family);
  apply_row(file, architecture);

  model.type = file.prefix;
  model.layers = std::vector<Layer>(file.layers());
  if (file.family.rotating != Rotating::None) {
    add_rotating_layers(file, model);
    scale_queries(model, read_query_scale(file));
  } else {
    if (file.family.encoder != nullptr) {
      Description encoder{.type = model.type, .layers = std::vector<Layer>(file.layers())};
      add_tables(file, *file.family.encoder, encoder);
      model.encoder = std::make_shared<const Description>(std::move(encoder));
      if (const Field own = file["decoder_block_count"]) {
        model.layers = std::vector<Layer>(layer_count_in(own));
      }
    }
    add_tables(file, file.family, model);
  }
  if (is_overridden && model.ropes.empty()) {
    file.origin.fail({"the model has no RoPE, so it takes no .base or .scaling"});
  }
  add_unread_keys(file, model);
  return std::move(model);
}

}  // namespace posenc::detail::models::gguf
