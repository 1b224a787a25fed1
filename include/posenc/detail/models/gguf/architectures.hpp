// The architectures of llama.cpp, Ollama and ik_llama.cpp, each with the family that it stores,
// and the other writers' spellings. `tests/run llama-cpp` checks llama.cpp's own against it.
//
// A new architecture is a row. If its keys do not mean what they usually do, or its writers lose
// something, the row names a fix that mends the file before it is read.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "posenc/detail/models/families.hpp"
#include "posenc/detail/models/gguf/format.hpp"

namespace posenc::detail::models::gguf {

/// Ollama's names for keys, each with the name that is read.
inline constexpr std::pair<const char*, const char*> spellings[] = {
    {"mrope_sections", "rope.dimension_sections"},
    {"rope.freq_base_local", "rope.freq_base_swa"},
    {"rope.global.freq_base", "rope.freq_base"},
    {"rope.local.freq_base", "rope.freq_base_swa"},
    {"rope.mrope_section", "rope.dimension_sections"},
    {"rope.scaling.beta_fast", "rope.scaling.yarn_beta_fast"},
    {"rope.scaling.beta_slow", "rope.scaling.yarn_beta_slow"},
    {"rope.scaling.extrapolation_factor", "rope.scaling.yarn_ext_factor"},
    {"rope.scaling_beta", "attention.temperature_scale"},
    {"rope.swa.dimension_count", "rope.dimension_count_swa"},
    {"rope.swa.freq_base", "rope.freq_base_swa"},
    {"rope.swa.partial_rotary_factor", "rope.partial_rotary_factor_swa"},
};

/// Where a config lacks one of these, Ollama writes 0, an empty string or an empty list.
inline constexpr Words blank_when_unknown =
    "attention.key_length rope.dimension_sections rope.freq_base rope.freq_base_swa "
    "rope.scaling.factor rope.scaling.original_context_length rope.scaling.type "
    "rope.scaling.yarn_beta_fast rope.scaling.yarn_beta_slow";

/// Gemma 4's converter gives this factor to each pair that does not rotate.
inline constexpr double stopping_factor = 1e30;

/// A model's file as llama.cpp's converter would write it if it lost nothing. The keys are those
/// that start with the architecture's name. An architecture's fix may change all of it.
struct ModelFile : Metadata {
  Tensors tensors{};
  Family family{};
  Pairing pairing = Pairing::Halves;
  std::optional<double> base{};      ///< The caller's, which replaces the file's.
  std::optional<Scaling> scaling{};  ///< Likewise.
  bool factors_are_scaling = true;   ///< Otherwise rope_freqs stays under the caller's scaling.
  double vocabulary = 0;             ///< How many tokens it lists.
  Description model{};               ///< To which a fix may report what the file lacks.

  POSENC_DETAIL_COLD void remove(std::string_view name) {
    if (const auto found = values.find(name); found != values.end()) values.erase(found);
  }

  /// An absent value removes the key.
  POSENC_DETAIL_COLD void set(std::string_view name, const Field& other) {
    remove(name);
    if (other) values[std::string(name)] = other.value();
  }

  POSENC_DETAIL_COLD Value& set(std::string_view name, Kind kind, double number = 0) {
    Value& value = root->add(joined({prefix, ".", name}));
    value.kind = kind;
    value.number = number;
    value.was_read = true;
    set(name, {origin, value});
    return value;
  }

  void set(std::string_view name, double number) { set(name, Kind::Number, number); }
  void set(std::string_view name, const char* text) { set(name, Kind::Text).text = text; }

  POSENC_DETAIL_COLD void set(std::string_view name, const std::vector<int>& numbers) {
    Value& list = set(name, Kind::List);
    for (const int number : numbers) {
      Value& item = list.add();
      item.kind = Kind::Number;
      item.number = number;
    }
  }

  /// Like `set`, but the file's own value wins.
  template <class... Given>
  void supply(std::string_view name, const Given&... given) {
    if (!has(name)) set(name, given...);
  }

  [[nodiscard]] std::size_t blocks() const { return layer_count_in((*this)["block_count"]); }

  /// The blocks at the end for multi-token prediction do not count, as they do not in a
  /// config.json. A file that holds only such blocks is described whole.
  [[nodiscard]] POSENC_DETAIL_COLD std::size_t layers() const {
    const Field extra = (*this)["nextn_predict_layers"];
    const auto last =
        extra ? static_cast<std::size_t>(extra.whole(0, static_cast<int>(blocks()))) : 0;
    return last < blocks() ? blocks() - last : blocks();
  }

  /// A key that holds one number for all layers, or a list of numbers or flags with one for each.
  [[nodiscard]] POSENC_DETAIL_COLD std::vector<int> for_each_layer(
      std::string_view name, std::optional<int> fallback = {}) const {
    const Field value = (*this)[name];
    std::vector<int> all(layers(), fallback.value_or(0));
    const bool is_list = value.holds(Kind::List);
    if (is_list && value.size() < all.size())
      value.reject({"a list of ", all.size(), ", one for each layer"});
    for (std::size_t layer = 0; layer < all.size() && (value || !fallback); ++layer) {
      const Field own = is_list ? value.item(layer) : value;
      all[layer] =
          is_list && own.holds(Kind::Flag) ? int{own.flag()} : static_cast<int>(own.width(0, 0));
    }
    return all;
  }

  /// The number of heads in the first layer that has any.
  [[nodiscard]] POSENC_DETAIL_COLD Index heads() const {
    for (const int count : for_each_layer("attention.head_count")) {
      if (count > 0) return count;
    }
    (*this)["attention.head_count"].fail({"must be above 0"});
  }

  [[nodiscard]] POSENC_DETAIL_COLD Index head_dim(bool slides = false) const {
    for (const char* name : {"attention.key_length_mla", "attention.key_length"}) {
      if (const Field width = own(name, slides)) return width.width();
    }
    const Field hidden = (*this)["embedding_length"];
    const std::int64_t width = hidden.count() / heads();
    if (width < 2 || width > max_width) {
      hidden.fail(
          {"gives heads ", width, " channels wide, but they must be from 2 to ", max_width});
    }
    return static_cast<Index>(width);
  }

  /// Sliding layers may have their own value of a key, under that name with _swa added.
  [[nodiscard]] POSENC_DETAIL_COLD Field own(std::string_view name, bool slides) const {
    const Field usual = (*this)[name];
    const std::string sliding = joined({name, "_swa"});
    return slides && has(sliding) ? (*this)[sliding] : usual;
  }

  /// A number, or 0 if the file lacks it.
  [[nodiscard]] POSENC_DETAIL_COLD double stated(std::string_view name) const {
    return (*this)[name].number_or(0);
  }

  /// Reports that the file lacks a scaling, unless the caller has stated one.
  void lacks_scaling(const char* name, std::string_view effect) {
    if (!scaling) report(model, name, {effect, " State it in .scaling."});
  }

  [[nodiscard]] bool has_window() const { return stated("attention.sliding_window") > 0; }

  /// Which layers have this type in the family's pattern, with its cycle resized by `period`.
  [[nodiscard]] POSENC_DETAIL_COLD std::vector<int> layers_of(std::string_view type,
                                                              const Field& period = {}) const {
    const std::size_t length = period ? layer_count_in(period, 0) : 0;
    std::vector<int> flags(layers(), 1);
    // To llama.cpp, a cycle of length 0 never reaches its full layer.
    if (period && length == 0) return flags;
    for (std::size_t layer = 0; layer < flags.size(); ++layer) {
      flags[layer] = family.pattern.type_of(layer, flags.size(), length) == type ? 1 : 0;
    }
    return flags;
  }

  [[nodiscard]] POSENC_DETAIL_COLD std::vector<int> sliding_layers() const {
    const Field written = (*this)["attention.sliding_window_pattern"];
    if (written.holds(Kind::List) || written.holds(Kind::Skipped))
      return for_each_layer("attention.sliding_window_pattern");
    if (has_window() && family.pattern.has('s')) return layers_of(sliding_attention, written);
    return std::vector<int>(layers(), 0);
  }
};

/// For a key whose other values posenc cannot follow.
inline void expect_if_present(const Field& written, double only) {
  if (written.number_or(only) != only) written.reject({only});
}

namespace fixes {

/// 13B has ALiBi where 7B has RoPE, and only their sizes tell them apart.
inline void baichuan(ModelFile& file) {
  const std::int64_t width = file["embedding_length"].count();
  if (file.blocks() == 40 || width == 5120) {
    file.family = families::alibi;
  } else if (file.blocks() != 32 && width != 4096) {
    file["block_count"].fail(
        {"is ", file.blocks(),
         ", which is neither Baichuan 7B's, with RoPE, nor 13B's, with ALiBi"});
  }
}

/// Ling 3's vision model keeps its interleaved weights, although ggml then pairs them by halves.
inline void bailing3(ModelFile& file) {
  file.supply("attention.recurrent_layers", 0);
  if (file["rope.dimension_sections"]) file.family.layout = AxisLayout::SpaceThenTime;
}

/// The converter cuts off RoBERTa's two reserved rows, but not CamemBERT's.
inline void bert(ModelFile& file) {
  if (file.tensors.table_rows == 514 && file.vocabulary == 32'005)
    file.family.table.reserved_rows = 2;
}

/// The converter multiplies the base by rope_ratio, which is right for ChatGLM3's 50 and more.
/// ChatGLM2-32K has a smaller ratio, and divides its positions by it.
inline void chatglm(ModelFile& file) {
  const double ratio = file.stated("rope.freq_base") / 1e4;
  if (file.blocks() != 28 || ratio <= 1 || ratio >= 50) return;
  file.set("rope.freq_base", 1e4);
  file.supply("rope.scaling.factor", ratio);
}

/// The dense layers at the start rotate, whatever their type.
inline void cohere_moe(ModelFile& file) {
  std::vector<int> rotates = file.sliding_layers();
  const Field dense = file["leading_dense_block_count"];
  if (dense)
    std::fill_n(rotates.begin(), (std::min<std::ptrdiff_t>)(dense.width(0, 0), std::ssize(rotates)),
                1);
  file.supply("attention.rope_pattern", rotates);
}

/// Ollama may leave the type of scaling out, where the architecture only ever has YaRN.
inline void only_yarn(ModelFile& file) {
  if (file["rope.scaling.factor"]) file.supply("rope.scaling.type", "yarn");
}

/// The layers that compress their keys have a base of their own, and the others slide.
inline void deepseek4(ModelFile& file) {
  std::vector<int> slides = file.for_each_layer("attention.compress_ratios");
  for (int& flag : slides) flag = flag == 0 ? 1 : 0;
  file.set("attention.sliding_window_pattern", slides);
  file.supply("rope.freq_base_swa", file["rope.freq_base"].positive());
  file.set("rope.freq_base", file["attention.compress_rope_freq_base"].positive());
}

/// No file states a base. Falcon 7B, 40B and 180B have the usual one, but Falcon 2 does not.
inline void falcon(ModelFile& file) {
  const std::int64_t width = file["embedding_length"].count();
  if (width == 4544 || width == 8192 || width == 14'848) file.supply("rope.freq_base", 1e4);
}

/// The three largest sizes stretch their full layers 8 times. Ollama's files leave that out, with
/// the base, and some quantized ones state a factor of 1.
inline void gemma3(ModelFile& file) {
  const std::size_t blocks = file.blocks();
  const bool is_large = blocks == 34 || blocks == 48 || blocks == 62;
  const Field base = file["rope.freq_base"];
  const bool is_ollamas = !base || base.key().ends_with("global.freq_base");
  if (file["rope.scaling.factor"].number_or(1) == 1 &&
      (is_large || (is_ollamas && file.stated("context_length") >= 131'072))) {
    file.supply("rope.scaling.type", "linear");
    file.set("rope.scaling.factor", 8.0);
  }
}

/// In every Gemma 4, a quarter of the pairs turn in the full layers.
inline void gemma4(ModelFile& file) {
  file.factors_are_scaling = false;
  if (file.tensors.rope_freqs) return;
  const Index width = file.head_dim();
  file.supply("rope.dimension_count_swa", static_cast<double>(file.head_dim(/*slides=*/true)));
  file.set("rope.dimension_count", static_cast<double>(width));
  std::vector<double>& factors = file.tensors.rope_freqs.divisors;
  factors.assign(static_cast<std::size_t>(width / 8), 1.0);
  factors.resize(static_cast<std::size_t>(width / 2), stopping_factor);
}

/// With sections it is the text half of a vision model. ggml has several axes only with halves, so
/// the converter permutes the weights to that pairing. The first files do not state the width.
inline void glm4(ModelFile& file) {
  const Field written = file["rope.dimension_sections"];
  if (!written) file.supply("rope.partial_rotary_factor", 0.5);
  if (!written || (written.size() >= 3 && (written.item(0).is(0) || written.item(1).is(0)))) return;
  file.family.layout = AxisLayout::Blocked;
  file.pairing = Pairing::Halves;
}

/// Ollama put the width of a compressed key where that of a head belongs.
inline void glm_lite(ModelFile& file) { file.remove("attention.key_length_mla"); }

/// Files from before yarn_truncate was written were trained without truncation too.
inline void gpt_oss(ModelFile& file) {
  only_yarn(file);
  file.supply("rope.scaling.yarn_truncate", Kind::Flag, 0);
}

/// Granite 4 has no RoPE, and its converter says so with this key.
inline void granite(ModelFile& file) {
  const Field used = file["rope.scaling.finetuned"];
  if (used && !used.flag()) file.set("attention.rope_pattern", 0.0);
}

/// The converter writes Grok-2's "original" frequencies as YaRN, but its code leaves them unscaled.
inline void grok(ModelFile& file) {
  file.supply("rope.scaling.yarn_beta_fast", 8.0);
  const auto base = static_cast<float>(file.stated("rope.freq_base"));
  if (!file.scaling && base == 208'533'496.0F) file.scaling = Scaling();
  if (file.stated("attention.temperature_length") > 1) {
    file.family.query_scale = {QueryScale::Kind::LogN};
  }
}

/// The config's attention_factor goes under two names, each of which can also mean a multiplier.
inline void states_attention_factor(ModelFile& file) {
  for (const char* name : {"rope.scaling.yarn_attn_factor", "rope.scaling.attn_factor"}) {
    file.supply("rope.scaling.attention_factor", file[name]);
    file.remove(name);
  }
}

inline void laguna(ModelFile& file) {
  states_attention_factor(file);
  // The first configs had 1 here, which Poolside has since corrected to YaRN's usual magnitude.
  if (file.stated("rope.scaling.attention_factor") == 1) {
    file.remove("rope.scaling.attention_factor");
  }
  // ik_llama.cpp's first converter repeated the factor in this key.
  if (file["rope.scaling.yarn_ext_factor"].number_or(1) ==
      file["rope.scaling.factor"].number_or(1)) {
    file.remove("rope.scaling.yarn_ext_factor");
  }
  // Ollama says this much of the sliding layers, which are unscaled.
  expect_if_present(file["rope.swa.scaling.factor"], 1);
  file.remove("rope.swa.scaling.type");
}

inline void lfm3(ModelFile& file) {
  file.factors_are_scaling = false;
  file.supply("attention.recurrent_layers", 0);
}

/// For a while, llama.cpp's and ik_llama.cpp's converters left Llama 3.1's factors out.
inline void llama3(ModelFile& file) {
  if (file.stated("vocab_size") == 128'256 && file.stated("context_length") == 131'072 &&
      file.stated("rope.freq_base") == 5e5 && !file["rope.scaling.factor"] &&
      !file.tensors.is_empty && !file.tensors.rope_freqs && !file.tensors.short_factors &&
      !file.tensors.long_factors) {
    file.lacks_scaling(file.tensors.rope_freqs.name,
                       "These are Llama 3.1's sizes, but the file lacks its scaling.");
  }
}

inline void llama(ModelFile& file) {
  llama3(file);
  // A Llama rotates whole heads, but Ollama takes their width for hidden / heads.
  if (file["attention.key_length"] &&
      file.stated("rope.dimension_count") * static_cast<double>(file.heads()) ==
          file["embedding_length"].number_or(-1)) {
    file.remove("rope.dimension_count");
  }
  // The configs of Llama 1 and 2 state no base. Mixtral's was dropped at first, and newer writers,
  // which also state the vocabulary's size, have missed it in transformers' rope_parameters.
  const double tokens = file.stated("vocab_size");
  const bool is_long = file.stated("context_length") > 4096 && !file["rope.scaling.factor"];
  if (file.stated("expert_count") == 0 && (tokens == 0 || (tokens < 64'000 && !is_long))) {
    file.supply("rope.freq_base", 1e4);
  }
}

/// It has chunks unless the window is 0, and without them every layer rotates.
inline void llama4(ModelFile& file) {
  file.supply("attention.sliding_window", 8192);
  if (!file.has_window()) file.supply("attention.rope_pattern", 1);
  file.supply("attention.rope_pattern", file.layers_of(sliding_attention));
}

/// The converter drops LongRoPE's original length, which in these models is the whole context.
/// MiniCPM4's config may leave its base to the default, and then the file states none.
inline void minicpm(ModelFile& file) {
  if (!file.tensors.long_factors) return;
  file.supply("rope.freq_base", 1e4);
  file.supply("rope.scaling.original_context_length", file["context_length"]);
}

/// The multiplier is mscale_all_dim, beside an mscale of 1. Ollama's older files state both.
inline void mistral3(ModelFile& file) {
  file.supply("rope.scaling.mscale_all_dim", file["rope.scaling.yarn_log_multiplier"]);
  file.supply("rope.scaling.mscale", 1.0);
}

/// Its weights hold its frequencies, as rope_freqs.
inline void mistral_large4(ModelFile& file) {
  mistral3(file);
  file.factors_are_scaling = false;
  file.family.head_part = HeadPart::PlainLatent;
  report(file.model, "query scale",
         {"Each head multiplies its queries by s ln(position + 1) + b, with s "
          "and b from the weights."});
}

/// Converted from a config.json, it loses its query scale. That of Mistral Small 4 is known.
inline void mistral4(ModelFile& file) {
  only_yarn(file);
  if (file.stated("rope.scaling.factor") == 128 &&
      file.stated("rope.scaling.original_context_length") == 8192) {
    file.supply("attention.temperature_scale", 0.1);
  }
  if (file["attention.temperature_scale"]) return;
  report(file.model, "llama_4_scaling_beta",
         {"The model scales its queries by position, and the file lacks the strength."});
}

/// The layers that attend to the image have no RoPE.
inline void mllama(ModelFile& file) {
  llama(file);
  std::vector<int> rotates(file.layers(), 1);
  const Field crossing = file["attention.cross_attention_layers"];
  for (std::size_t i = 0; i < crossing.size(); ++i) {
    const auto layer = static_cast<std::size_t>(crossing.item(i).width(0, 0));
    if (layer < rotates.size()) rotates[layer] = 0;
  }
  file.set("attention.rope_pattern", rotates);
}

/// Its ALiBi is optional, and llama.cpp takes it to be off unless the file says otherwise.
inline void mpt(ModelFile& file) { file.supply("attention.max_alibi_bias", 0.0); }

/// Unlike DeepSeek's, its softmax scale is never changed.
inline void pangu(ModelFile& file) { file.family.head_part = HeadPart::PlainLatent; }

inline void phi3(ModelFile& file) {
  const Factors& factors = file.tensors.long_factors;
  if (factors) {
    // Ollama states the width of a whole head, although Phi-4-mini rotates three quarters of it.
    const int width = 2 * static_cast<int>(factors.divisors.size());
    if (Index{4} * width == 3 * file.head_dim()) file.set("rope.dimension_count", width);
  } else if (!file.tensors.is_empty && !file["rope.scaling.factor"] &&
             file.stated("context_length") >= 131'072) {
    file.lacks_scaling(factors.name,
                       "At this length the model has LongRoPE, but the file lacks it.");
  }
}

/// The converter writes Phi-3's attention factor in place of the config's two.
inline void phimoe(ModelFile& file) {
  if (!file.tensors.long_factors) return;
  if (file.stated("context_length") == 131'072 &&
      file.stated("rope.scaling.original_context_length") == 4096) {
    file.set("rope.scaling.attn_factor", 1.243163121016122);  // Phi-3.5-MoE's.
  } else {
    file.lacks_scaling("long_mscale", "The file lacks this model's own LongRoPE attention factor.");
  }
}

/// The converter keeps neither the base nor seq_length. Only Qwen-72B has another base, and only it
/// changes nothing past that length.
inline void qwen1(ModelFile& file) {
  const bool is_72b = file.blocks() == 80;
  file.supply("rope.freq_base", is_72b ? 1e6 : 1e4);
  if (is_72b) return;
  const char* lost = " past the config's seq_length, 2048 or more, which the file lacks.";
  file.lacks_scaling("use_dynamic_ntk", joined({"The base grows", lost}));
  report(file.model, "use_logn_attn", {"The queries are scaled", lost});
}

inline void step35(ModelFile& file) {
  // The width is that of the sliding layers, and the full ones rotate half of it.
  const Field width = file["rope.dimension_count"];
  const auto sliding_width = static_cast<int>(width ? width.width() : file.head_dim());
  const int full_width = sliding_width / 2;
  file.supply("rope.dimension_count_swa", sliding_width);
  file.set("rope.dimension_count", full_width);
  // The first files, which ik_llama.cpp reads, list these for each layer.
  const std::vector<int> slides = file.sliding_layers();
  for (const char* name : {"rope.freq_base", "rope.dimension_count"}) {
    const std::string list_name = joined({name, "_per_layer"});
    const Field list = file[list_name];
    std::array<Field, 2> by_type;
    for (std::size_t layer = 0; list && layer < slides.size(); ++layer) {
      if (list.size() <= layer) list.fail({"must have a number for each layer"});
      Field& first = by_type[slides[layer] != 0 ? 1 : 0];
      if (!first) first = list.item(layer);
      if (first.number() != list.item(layer).number())
        list.fail({"must agree among the layers of each type"});
    }
    if (by_type[0]) file.set(name, by_type[0]);
    if (by_type[1]) file.set(joined({name, "_swa"}), by_type[1]);
  }
  // This mask says that only the full layers are scaled, as always.
  expect_if_present(file["rope.scaling.apply_mask"], 1);
}

}  // namespace fixes

/// A family without its hooks, so that a program that reads no config does not compile them.
struct FamilyData : Family {
  constexpr FamilyData(const Family& family) : Family(family) {
    prepare = nullptr;
    layer_type = nullptr;
    layer = nullptr;
    rope = nullptr;
    finish = nullptr;
  }
};

/// What an architecture gives away, beyond its family.
struct Traits {
  std::string_view pattern{};  ///< The cycle of layer types, if it is not the family's.
  double base = 0;           ///< Of a file that states none. It is 0 unless all such models agree.
  int base_holds_to = 0;     ///< If not 0, models with a longer context have other bases.
  double sliding_base = 0;   ///< Likewise for sliding layers. With 0 they share the others' base.
  bool has_factors = false;  ///< Some of its models keep their scaling in tensors.
  void (*fix)(ModelFile&) = nullptr;
};

struct Architecture {
  Words names;
  FamilyData family;
  /// Of the weights in the file, which the converter may have permuted from the checkpoint's.
  Pairing pairing = Pairing::Halves;
  Traits traits{};
};

using namespace families;

// clang-format off
inline constexpr Architecture architectures[] = {
  // The same RoPE in every attention layer, or in those that the file lists.
  {"bailingmoe2 bitnet-25 bitnet-b1.58 codeshell cogvlm dbrx domynedge dots1 dream eurobert "
   "falcon-h1 grovemoe hrm_text hunyuan-dense hunyuan-moe hy_v3 jais2 jina-bert-v3 k2-horizon lfm2 "
   "lfm2moe llada-moe minimax-m2 nemotron nomic-bert-moe olmoe openelm orion pangu-embedded plamo2 "
   "qwen2 qwen2moe qwen3 qwen3moe rnd1 seed_oss spark2_5 starcoder2 talkie vllm-decision2 zaya1",
   plain, Halves},
  {"arcee arctic bailingmoe chameleon command-r deepseek ernie4_5 ernie4_5-moe granite_swa "
   "granitemoe internlm2 llada maincoder moshi nanbeige neo-bert pockettts solar tiny-voca",
   plain, Interleaved},
  {"apertus exaone", plain, Halves, {.has_factors = true}},
  {"baichuan", plain, Interleaved, {.base = 1e4, .fix = fixes::baichuan}},
  {"bitnet deepseek2-ocr deepseekocr gemma gptneox phi2 plamo", plain, Halves, {.base = 1e4}},
  {"chatglm", plain, Interleaved, {.fix = fixes::chatglm}},
  {"deci llama-embed", plain, Interleaved, {.has_factors = true, .fix = fixes::llama3}},
  {"falcon", plain, Halves, {.fix = fixes::falcon}},
  {"gemma2", gemma2, Halves, {.base = 1e4}},
  {"gpt-oss gptoss", gpt_oss, Halves, {.fix = fixes::gpt_oss}},
  {"granite granitehybrid", plain, Interleaved, {.fix = fixes::granite}},
  {"grok", plain, Halves, {.fix = fixes::grok}},
  {"llama", plain, Interleaved, {.has_factors = true, .fix = fixes::llama}},
  {"minicpm", plain, Interleaved,
   {.base = 1e4, .base_holds_to = 4096, .has_factors = true, .fix = fixes::minicpm}},
  {"minimax-m3", minimax_m3, Halves},
  {"mistral3", ministral3, Interleaved, {.fix = fixes::mistral3}},
  {"nomic-bert", plain, Halves, {.base = 1e3}},
  {"olmo xverse", plain, Interleaved, {.base = 1e4, .base_holds_to = 16'384}},
  {"phi3", plain, Halves, {.base = 1e4, .has_factors = true, .fix = fixes::phi3}},
  {"phimoe", plain, Halves, {.has_factors = true, .fix = fixes::phimoe}},
  {"qwen", plain, Halves, {.fix = fixes::qwen1}},
  {"stablelm", plain, Halves, {.base = 1e4, .base_holds_to = 4096}},

  // Some layers have no attention.
  {"clover_moe qwen3next", qwen3_next, Halves},
  {"minimax-01", minimax, Halves, {.pattern = "lllllllf"}},
  {"zonos3", qwen3_next, Interleaved},

  // Some attention layers have no RoPE.
  {"afmoe maion-coder maple", afmoe, Halves},
  {"beam", beam, Halves},
  {"cohere2", cohere2, Interleaved},
  {"cohere2_moe cohere2moe", cohere_moe, Interleaved, {.fix = fixes::cohere_moe}},
  {"exaone-moe", exaone4, Halves},
  {"exaone4", exaone4, Halves, {.has_factors = true}},
  {"flint", flint, Halves},
  {"kolibri1 ricursive", kolibri, Halves},
  {"limite", afmoe, Interleaved},
  {"llama4", llama4, Interleaved, {.has_factors = true, .fix = fixes::llama4}},
  {"mllama", plain, Interleaved, {.has_factors = true, .fix = fixes::mllama}},
  {"muse-glimmer muse-spark", muse, Interleaved},
  {"smallthinker", exaone4, Halves, {.pattern = "fsss"}},
  {"smollm3", smollm3, Interleaved},

  // Sliding layers have a RoPE of their own.
  {"gemma-embedding", gemma3, Halves, {.base = 1e6, .sliding_base = 1e4}},
  {"gemma-embedding2", gemma_embed, Halves, {.sliding_base = 1e4}},
  {"gemma3", gemma3, Halves, {.base = 1e6, .sliding_base = 1e4, .fix = fixes::gemma3}},
  {"gemma3n", gemma3n, Halves, {.base = 1e6, .sliding_base = 1e4}},
  {"gemma4 gemma4-assistant gemma4_mtp", gemma4, Halves,
   {.base = 1e6, .sliding_base = 1e4, .fix = fixes::gemma4}},
  {"laguna", olmo3, Halves, {.pattern = "fsss", .fix = fixes::laguna}},
  {"lfm3", lfm3, Halves, {.has_factors = true, .fix = fixes::lfm3}},
  {"mellum olmo2 olmo3", olmo3, Halves, {.fix = fixes::states_attention_factor}},
  {"mimo2", mimo, Halves, {.sliding_base = 1e4}},
  {"modern-bert", modernbert, Halves, {.sliding_base = 1e4}},
  {"plamo3", gemma3, Halves, {.pattern = "sssssssf", .sliding_base = 1e4}},
  {"step35", step3, Halves, {.sliding_base = 1e4, .has_factors = true, .fix = fixes::step35}},

  // A rotary slice at the end of each head.
  {"bailingmoe3", latent, Interleaved, {.fix = fixes::bailing3}},
  // Mistral Large 3 is stored under DeepSeek's architecture, with a query scale.
  {"deepseek2", mistral4, Interleaved, {.fix = fixes::only_yarn}},
  {"deepseek32", deepseek32, Interleaved},
  {"deepseek4 deepseek41", deepseek4, Interleaved, {.fix = fixes::deepseek4}},
  {"dots3note", dots3, Interleaved, {.sliding_base = 5e4}},
  {"glm-dsa hy_v4", latent_dsa, Interleaved},
  {"glm4moelite", latent, Interleaved, {.fix = fixes::glm_lite}},
  {"minicpm3", latent, Halves, {.base = 1e4, .has_factors = true, .fix = fixes::minicpm}},
  {"mistral-large4", latent_dsa, Interleaved,
   {.has_factors = true, .fix = fixes::mistral_large4}},
  {"mistral4", mistral4, Interleaved, {.fix = fixes::mistral4}},
  {"openpangu", deepseek32, Halves, {.fix = fixes::pangu}},
  {"plm xing4_0", latent, Interleaved},

  // Several position axes.
  {"clef qwen35 qwen35moe", qwen3_5, Halves},
  {"glm4", plain, Interleaved, {.fix = fixes::glm4}},
  {"glm4moe", plain, Halves, {.fix = fixes::glm4}},
  {"glmocr paddleocr qwen25vl qwen2vl", qwen2_vl, Halves},
  {"qwen3tts qwen3vl qwen3vlmoe", qwen3_vl, Halves},
  {"qwen4exp", qwen4, Halves},

  // No RoPE.
  {.names = "bert", .family = bert, .traits = {.fix = fixes::bert}},
  {"bloom jais jina-bert-v2 refact", alibi},
  {"gpt2 starcoder", bert},
  {.names = "mpt", .family = alibi, .traits = {.fix = fixes::mpt}},
  {"t5", t5},
  {"t5encoder", t5_encoder},
  {"arwkv7 glm5-next jamba kimi-k3 kimi-k31 kimi-linear mamba mamba2 metis16 nemotron_h "
   "nemotron_h_moe nemotron_h_omni rwkv6 rwkv6qwen2 rwkv7", no_positions},
};
// clang-format on

inline constexpr Unsupported refused_architectures[] = {
    {"clip", "is an image or audio tower (an mmproj file); open the language model's file"},
    {"controlvector", "is a control vector; open the file of the model that it steers"},
    {"dflash dflash-draft eagle3",
     "is a draft model, whose position code follows the model that it drafts for"},
    {"gptj persimmon", "has had a name in llama.cpp, but nothing there writes or runs it"},
    {"graniteswitch", "puts a router among its layers, which the file does not count"},
    {"hunyuan_vl", "can turn the two channels of a pair by different angles"},
    {"inkling2 inkling2_loop",
     "has no RoPE: it learns relative positions, in a way that is not described"},
    {"kokoro wavtokenizer-dec", "is a speech synthesiser or codec, not a stack of text layers"},
    {"sensenova_u1", "pairs channels within each axis's part of the head"},
};

}  // namespace posenc::detail::models::gguf
