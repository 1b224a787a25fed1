// One block for each family of models, with any code that its config needs. Both readers' tables
// refer to these, and no other code names a family.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

#include "posenc/detail/models/hf/scope.hpp"

namespace posenc::detail::models::families {

using hf::Block;
using hf::LayerPlan;
using hf::Scope;

inline constexpr Pairing Halves = Pairing::Halves;
inline constexpr Pairing Interleaved = Pairing::Interleaved;

inline std::string_view attends_if(bool holds) { return holds ? full_attention : linear_attention; }

/// A number of layers, which may be absent.
inline std::size_t layers_or(const Field& count, std::size_t fallback, std::size_t least = 1) {
  return count ? layer_count_in(count, least) : fallback;
}

/// The family of any model that does as Llama does.
inline constexpr Family plain{};

/// GPT-2's names for the sizes, after the usual ones.
inline constexpr SizeKeys gpt_keys{"num_hidden_layers n_layer", "hidden_size n_embd",
                                   "num_attention_heads n_head"};
inline constexpr SizeKeys mosaic_keys{"n_layers", "d_model", "n_heads"};

/// For a model type that the tables lack: every spelling that has only one meaning.
inline constexpr Family unlisted{
    .size_keys = {"num_hidden_layers n_layer num_layers", gpt_keys.hidden, gpt_keys.heads,
                  "max_position_embeddings n_positions"},
    .head_dim_keys = "qk_rope_head_dim head_dim",
    .base_keys = "rope_theta rotary_emb_base",
    .fraction_keys = "partial_rotary_factor rotary_pct",
    .reads_rotary_dim = true};

// A table that is added to the embeddings.

inline constexpr Table plain_table{.kind = Table::Kind::Learned};
inline constexpr Table bart_table{.kind = Table::Kind::Learned, .reserved_rows = 2};
inline constexpr Table marian_table{.kind = Table::Kind::Sinusoidal};

/// Positions count from the row after the config's pad_token_id.
constexpr Table after_padding(Table::Kind kind, Spacing spacing = Spacing::Paper) {
  return {kind, 0, 1, /*follows_pad_token=*/true, /*counts_from_padding=*/true, spacing};
}

constexpr Family with_table(Table table, SizeKeys keys = {}, const Family* encoder = nullptr) {
  return {.rotating = Rotating::None, .table = table, .encoder = encoder, .size_keys = keys};
}

constexpr Family with_patches(int patch_size, int class_rows, bool antialias = false) {
  return with_table({.kind = Table::Kind::Patches,
                     .reserved_rows = class_rows,
                     .patch_size = patch_size,
                     .antialias = antialias});
}

inline constexpr Table fairseq_table = after_padding(Table::Kind::Sinusoidal, Spacing::Inclusive);
inline constexpr SizeKeys encoder_keys{"encoder_layers", "d_model"};
inline constexpr SizeKeys decoder_keys{"decoder_layers", "d_model"};

inline constexpr Family bert = with_table(plain_table);
inline constexpr Family albert = with_table(plain_table, {.hidden = "embedding_size"});
inline constexpr Family roberta = with_table(after_padding(Table::Kind::Learned));
inline constexpr Family biogpt = with_table(bart_table);
inline constexpr Family opt =
    with_table({.kind = Table::Kind::Learned, .reserved_rows = 2, .padding_row = 1});
inline constexpr Family distilbert = with_table(plain_table, {"n_layers", "dim"});
inline constexpr Family gpt2 = with_table(
    plain_table, {gpt_keys.layers, gpt_keys.hidden, gpt_keys.heads, unlisted.size_keys.length});
inline constexpr Family gpt_neo = with_table(plain_table, {"num_layers"});
inline constexpr Family bart_encoder = with_table(bart_table, encoder_keys);
inline constexpr Family bart = with_table(bart_table, decoder_keys, &bart_encoder);
inline constexpr Family marian_encoder = with_table(marian_table, encoder_keys);
inline constexpr Family marian = with_table(marian_table, decoder_keys, &marian_encoder);
inline constexpr Family m2m_encoder = with_table(fairseq_table, encoder_keys);
inline constexpr Family m2m = with_table(fairseq_table, decoder_keys, &m2m_encoder);
inline constexpr Family whisper_encoder =
    with_table({.kind = Table::Kind::Sinusoidal, .spacing = Spacing::Inclusive}, encoder_keys);
inline constexpr Family whisper = with_table(
    plain_table, {"decoder_layers", "d_model", "", "max_target_positions"}, &whisper_encoder);
inline constexpr Family clip_vit = with_patches(32, 1);
inline constexpr Family deit = with_patches(16, 2);
inline constexpr Family dinov2 = with_patches(14, 1);
inline constexpr Family dinov2_registers = with_patches(16, 1, /*antialias=*/true);
inline constexpr Family siglip_vit = with_patches(16, 0);
inline constexpr Family vit = with_patches(16, 1);

// The formatter would put each field on a line of its own, and each lambda twice as far in.
// clang-format off

inline constexpr Family trocr{
  .rotating = Rotating::None, .table = bart_table, .size_keys = decoder_keys,
  .prepare = [](Scope& scope) {
    if (!scope.is_on("use_learned_position_embeddings")) scope.family.table = fairseq_table;
  }};

// A bias on the scores.

constexpr Family with_bias(Bias bias, SizeKeys keys = {}, const Family* encoder = nullptr,
                           bool per_layer = false) {
  return {.rotating = Rotating::None, .bias = bias, .bias_per_layer = per_layer,
          .encoder = encoder, .size_keys = keys};
}

inline constexpr SizeKeys falcon_keys{gpt_keys.layers, "n_embed hidden_size", gpt_keys.heads};
inline constexpr SizeKeys t5_encoder_keys{.layers = "num_layers", .heads = "num_heads"};
inline constexpr SizeKeys t5_keys{.layers = "num_decoder_layers num_layers", .heads = "num_heads"};

inline constexpr Family alibi = with_bias(Bias::Alibi);
inline constexpr Family bloom = with_bias(Bias::Alibi, gpt_keys);
inline constexpr Family falcon_alibi = with_bias(Bias::ScaledAlibi, falcon_keys);
inline constexpr Family t5_encoder = with_bias(Bias::T5Encoder, t5_encoder_keys);
inline constexpr Family t5 = with_bias(Bias::T5Decoder, t5_keys, &t5_encoder);
inline constexpr Family umt5_encoder = with_bias(Bias::T5Encoder, t5_encoder_keys, nullptr, true);
inline constexpr Family umt5 = with_bias(Bias::T5Decoder, t5_keys, &umt5_encoder, true);
inline constexpr Family mpnet{
  .rotating = Rotating::None,
  .table = {.kind = Table::Kind::Learned, .padding_row = 1, .counts_from_padding = true},
  .bias = Bias::T5Encoder};

/// MPT chooses its encoding in attn_config. Its learned table is only for a model with no other.
inline constexpr Family mpt{
  .rotating = Rotating::None, .bias = Bias::Alibi,
  .size_keys = {"n_layers", "d_model", "n_heads", "max_seq_len"},
  .prepare = [](Scope& scope) {
    const Field attention = scope["attn_config"];
    if (const Field rope = attention["rope"]; rope && rope.flag()) {
      rope.fail({"is true, and MPT's own spelling of a RoPE is not supported"});
    }
    if (!attention["alibi"] || attention["alibi"].flag()) return;
    scope.family.bias = Bias::None;
    if (!scope["learned_pos_emb"].is_false()) scope.family.table = plain_table;
  },
  .finish = [](const Scope& scope, Description& model) {
    const Field most = scope["attn_config"]["alibi_bias_max"];
    if (most && model.alibi) model.alibi->options.max_bias = most.positive();
  }};

/// Recurrent layers carry the order.
inline constexpr Family no_positions = with_bias(Bias::None, gpt_keys);

// Other names for the usual keys.

inline constexpr Family derived{.head_dim_keys = ""};
inline constexpr Family exaone3{.size_keys = {"num_hidden_layers num_layers"}};
inline constexpr Family gptj{
  .size_keys = {gpt_keys.layers, "n_embd hidden_size", "n_head num_attention_heads"},
  .head_dim_keys = "", .base_keys = "", .fraction_keys = "",
  .rotary_dim = 64, .has_block = false, .reads_rotary_dim = true};
inline constexpr Family gemma2{.pattern = {"sf"}};
inline constexpr Family jetmoe{.head_dim_keys = "head_dim kv_channels"};
inline constexpr Family jina3{.base_keys = unlisted.base_keys};
inline constexpr Family moonshine_encoder{
  .size_keys = {.layers = "encoder_num_hidden_layers",
                .heads = "encoder_num_attention_heads num_attention_heads"}};
inline constexpr Family moonshine{
  .encoder = &moonshine_encoder,
  .size_keys = {.layers = "num_hidden_layers decoder_num_hidden_layers",
                .heads = "decoder_num_attention_heads num_attention_heads"}};
inline constexpr Family neox{
  .head_dim_keys = "", .base_keys = "rotary_emb_base", .fraction_keys = "rotary_pct"};
inline constexpr Family openelm{
  .size_keys = {"num_transformer_layers"}, .base_keys = "rope_freq_constant", .has_block = false};
inline constexpr Family roformer{.head_dim_keys = "", .base_keys = "", .has_block = false};
inline constexpr Family stablelm1{.fraction_keys = "rope_pct", .has_block = false};
inline constexpr Family with_width{.reads_rotary_dim = true};

inline constexpr Family dbrx{
  .size_keys = {"num_hidden_layers n_layers", "d_model hidden_size", "n_heads num_attention_heads",
                "max_seq_len max_position_embeddings"},
  .rope = [](const Scope& scope, const LayerPlan&, const Block&, RoPEOptions& options) {
    // transformers passes over this key, and saves its own default beside it.
    if (options.base != scope.model->base) return;
    const Field base = scope.object.peek("attn_config")["rope_theta"];
    if (base) options.base = base.positive();
  }};

/// It passes through two stacks many times, and each pass has a KV cache and counts as a layer.
inline constexpr Family hrm{
  .prepare = [](Scope& scope) {
    const Field count = scope["num_hidden_layers"];
    if (!count || scope["num_layers_per_stack"]) return;
    const std::uint64_t passes = std::uint64_t{layer_count_in(count)} *
                                 layers_or(scope["H_cycles"], 2) *
                                 (layers_or(scope["L_cycles"], 3) + 1);
    if (passes > max_layers) count.reject({"few enough for ", max_layers, " passes in all"});
    scope.layers = static_cast<std::size_t>(passes);
  }};

// RoPE is optional.

inline constexpr Family esm{
  .rope_switch = {"position_embedding_type", "rotary", false, &roberta}, .has_block = false};
inline constexpr Family falcon{
  .size_keys = falcon_keys, .head_dim_keys = "",
  .rope_switch = {"alibi", "false", true, &falcon_alibi}};
inline constexpr Family granite4{
  .pattern = {"l"}, .rope_switch = {"position_embedding_type", "rope"}};
inline constexpr Family olmo_nope{.pattern = {"lllf"}, .null_base_is_no_rope = true};
inline constexpr Family zamba2{
  .pattern = {.cycle = "l", .first = "llllllflllllflllllflllllflllllflllllflllllfllllflllf"},
  .head_dim_keys = "attention_head_dim head_dim",
  .rope_switch = {"use_mem_rope", "true"}, .hidden_multiple = 2};

inline constexpr Family gte{
  .own_rope_type = "ntk", .rope_switch = {"position_embedding_type", "rope", true, &bert},
  .rope = [](const Scope& scope, const LayerPlan&, const Block& block, RoPEOptions& options) {
    if (!block.type().is_word("ntk") || scope.load().scaling) return;
    // (base * factor)^(-i / pairs) / factor^(1 / pairs): unlike NtkScaling, it slows pair 0 too.
    const double factor = block["factor"].positive();
    const auto width = static_cast<double>(options.rotary_dim.value_or(0));
    options.base *= factor;
    options.scaling = LinearScaling{.factor = std::pow(factor, 2.0 / width)};
  }};

inline constexpr Family molmoe{
  .size_keys = mosaic_keys, .head_dim_keys = "", .rope_switch = {"rope", "true"},
  .has_block = false,
  .layer = [](const Scope& scope, std::size_t /*layer*/, LayerPlan& plan) {
    const Field kind = scope["rope_impl"];
    kind.expect(!kind || kind.is_word("llama cockatoo"), R"("llama" or "cockatoo")");
    if (kind.is_word("llama")) plan.pairing = Halves;
  }};

// Some attention layers have no RoPE.

inline constexpr Family afmoe{Rotating::Local, {"sssf", "global_attn_every_n_layers"}};
inline constexpr Family cohere2{Rotating::LocalOrNone, {"sssf", "sliding_window_pattern"}};
inline constexpr Family ergo{Rotating::Local, {"sssf", "global_attention_every_n_layers"}};
inline constexpr Family exaone4{Rotating::LocalOrEvery, cohere2.pattern};
inline constexpr Family flint{
  Rotating::LocalOrNone, {.cycle = "sfss", .first = "ff", .ends_full = true}};
inline constexpr Family kolibri{Rotating::Local, {"ssssf"}};
inline constexpr Family kolibri_dsa{Rotating::Local, {"ssssi"}};
inline constexpr Family lara{Rotating::Local, {"lslfs"}};
inline constexpr Family own_bases{.rope_flags_key = "layer_rope_theta", .reads_layer_bases = true};
inline constexpr Family smollm3{
  .pattern = {"sssf", "no_rope_layer_interval"}, .rope_flags_key = "no_rope_layers"};
inline constexpr Family beam{
  .rotating = Rotating::Local, .pattern = {.cycle = "sssssf", .ends_full = true},
  .query_scale = {QueryScale::Kind::Power, 0.1, 2048, 1, /*skips_rope_layers=*/true},
  .default_block = R"({"sliding_attention": {"rope_theta": 1e4}, "full_attention": null})"};
inline constexpr Family muse{
  .rotating = Rotating::Local, .pattern = {.cycle = "fsss", .counts_from_end = true},
  .rope_flags_key = "layer_rope_theta"};
inline constexpr Family muse_spark{
  .rotating = muse.rotating, .pattern = muse.pattern, .rope_flags_key = muse.rope_flags_key,
  .default_block = R"({"rope_theta": 5e5})"};

/// It starts with dense layers, which have a cycle of their own.
inline constexpr Family cohere_moe{
  .rotating = Rotating::LocalOrNone, .pattern = cohere2.pattern,
  .prepare = [](Scope& scope) {
    const Field older = scope["rope_scaling"];
    if (!older.keys().empty()) older.refuse({"but this model's code reads only rope_parameters"});
  },
  .layer_type = [](const Scope& scope, std::size_t layer) {
    const std::size_t dense = layers_or(scope["first_k_dense_replace"], 0, 0);
    if (layer >= dense) return scope.patterned(layer - dense, scope.layers - dense);
    const Field period = scope["prefix_dense_sliding_window_pattern"];
    return scope.family.pattern.type_of(layer, dense, period ? hf::period_in(period) : 1);
  },
  .layer = [](const Scope& scope, std::size_t layer, LayerPlan& plan) {
    const Field kinds = scope["mlp_layer_types"];
    const Field period = scope["prefix_dense_sliding_window_pattern"];
    const bool is_dense = kinds ? scope.entry(kinds, layer).is_word("dense")
                                : layer < layers_or(scope["first_k_dense_replace"], 0, 0);
    if (is_dense && (!period || hf::period_in(period) == 1)) plan.rotates = true;
  }};

inline constexpr Family llama4{
  .rotating = Rotating::Local, .pattern = smollm3.pattern, .rope_flags_key = smollm3.rope_flags_key,
  .query_scale = {QueryScale::Kind::LogSteps, 0.1, 8192, 1, /*skips_rope_layers=*/true},
  .prepare = [](Scope& scope) {
    // Some configs have the usual interval under an older name.
    const char* older = "nope_layer_interval";
    if (scope.object.peek(older).is(4)) scope.object.pass_over(older);
    QueryScale& scale = scope.family.query_scale;
    if (const Field strength = scope["attn_scale"]) scale.strength = strength.not_negative();
    scale.length = scope["floor_scale"].count(scale.length);
    if (!scope.is_on("attn_temperature_tuning")) scale = {};
  }};

// Some layers have no self-attention.

inline constexpr Note decay{
  "linear attention",
  "The linear attention layers weigh each key by a decay with its distance, at a rate for each "
  "head and layer.", linear_attention};

inline constexpr Family qwen3_next{.pattern = {"lllf", "full_attention_interval"}};

inline constexpr Family bamba{
  .fraction_keys = "",
  .layer_type = [](const Scope& scope, std::size_t layer) {
    return attends_if(hf::lists(scope["attn_layer_indices"], layer));
  }};

inline constexpr Family lfm2{
  .layer_type = [](const Scope& scope, std::size_t layer) {
    return attends_if(!scope["full_attn_idxs"] || hf::lists(scope["full_attn_idxs"], layer));
  }};

inline constexpr Family minimax{
  .pattern = {"fl"}, .notes = {decay}, .reads_rotary_dim = true,
  .layer_type = [](const Scope& scope, std::size_t layer) {
    const Field kinds = scope["attn_type_list"];
    return kinds ? attends_if(scope.entry(kinds, layer).is_nonzero()) : "";
  }};

inline constexpr Family mllama{
  .layer_type = [](const Scope& scope, std::size_t layer) {
    const Field crossing = scope["cross_attention_layers"];
    return attends_if(crossing ? !hf::lists(crossing, layer) : layer >= 40 || layer % 5 != 3);
  }};

inline constexpr Family nemotron_nas{
  .layer_type = [](const Scope& scope, std::size_t layer) {
    const Field attention = scope.entry(scope["block_configs"], layer)["attention"];
    return attends_if(!attention["no_op"].is_true() && !attention["replace_with_linear"].is_true());
  }};

inline constexpr Family griffin{
  .pattern = {"lls"},
  .layer_type = [](const Scope& scope, std::size_t layer) -> std::string_view {
    const Field cycle = scope["block_types"];
    if (!cycle || cycle.size() == 0) return "";
    return attends_if(!cycle.item(layer % cycle.size()).is_word("recurrent"));
  }};

// Rotations and scalings of their own.

inline constexpr Family hunyuan{.reads_alpha = true};
inline constexpr Family nanochat{.turns_backwards = true};
inline constexpr Family phi3{.trained_length = 4096, .yarn_is_longrope = true};
inline constexpr Family phi3_small{
  .base_keys = "rope_embedding_base", .reads_length_mscales = true};
inline constexpr Family phimoe{.reads_length_mscales = true};

/// CogAgent is a GLM-4 whose original_rope is false.
inline constexpr Family chatglm{
  .size_keys = {"num_layers"}, .head_dim_keys = "kv_channels", .interleave_key = "original_rope",
  .has_block = false,
  .rope = [](const Scope& scope, const LayerPlan&, const Block&, RoPEOptions& options) {
    const Field ratio = scope["rope_ratio"];
    if (ratio && scope.type == "chatglm2") options.scaling = LinearScaling{ratio.positive()};
    if (ratio && scope.type != "chatglm2") options.base *= ratio.positive();
  }};

/// Grok-2 has YaRN's keys at the top level, and its rope_type "original" leaves them unused.
inline constexpr Family grok2{
  .has_block = false,
  .prepare = [](Scope& scope) {
    const Field type = scope["rope_type"];
    if (type && !type.is_word("original") && !scope.load().scaling) {
      type.refuse({"but only \"original\" is supported for this model"});
    }
    const Field half = scope["rope_rotate_half_dims"];
    if (half && half.flag()) half.refuse({"which is not supported"});
    const Field length = scope["attn_temperature_len"];
    if (length.number_or(0) <= 0) return;
    scope.family.query_scale = {.kind = QueryScale::Kind::LogN, .length = length.whole(2, 1 << 30)};
  }};

inline constexpr Family molmo2{
  .layer = [](const Scope& scope, std::size_t layer, LayerPlan& plan) {
    plan.scaled = !scope["rope_scaling_layers"] || hf::lists(scope["rope_scaling_layers"], layer);
  },
  .rope = [](const Scope&, const LayerPlan& plan, const Block&, RoPEOptions& options) {
    if (!plan.scaled) options.scaling = {};
  }};

inline constexpr Family nomic{
  .size_keys = gpt_keys, .base_keys = unlisted.base_keys,
  .interleave_key = "rotary_emb_interleaved",
  .rope = [](const Scope& scope, const LayerPlan& plan, const Block&, RoPEOptions& options) {
    const Field fraction = scope["rotary_emb_fraction"];
    if (fraction) options.rotary_dim = hf::fraction_of(plan.head_dim, fraction.fraction());
    const Field xpos = scope["rotary_emb_scale_base"];
    if (xpos) xpos.refuse({"which adds xPos's decay to the rotation"});
    const Field factor = scope["rotary_scaling_factor"];
    if (!factor) return;
    if (options.scaling.name() == "none") {
      options.scaling =
          DynamicNtkScaling{factor.positive(), scope["max_trained_positions"].count(2048)};
    }
    // A config that transformers has saved may state the same scaling in its RoPE block too.
    const auto dynamic = options.scaling.get<DynamicNtkScaling>();
    if (!dynamic || !factor.is(dynamic->factor)) {
      factor.refuse({"but the RoPE block states another scaling"});
    }
  }};

/// Its dynamic NTK and its query scale both take effect past seq_length.
inline constexpr Family qwen1{
  .size_keys = {gpt_keys.layers}, .head_dim_keys = "kv_channels", .base_keys = "rotary_emb_base",
  .fraction_keys = "rotary_pct", .has_block = false,
  .prepare = [](Scope& scope) {
    if (!scope.is_on("use_logn_attn")) return;
    const std::int64_t length = scope["seq_length"].whole(2, 1 << 30);
    scope.family.query_scale = {.kind = QueryScale::Kind::LogN, .length = length, .offset = 1};
  },
  .rope = [](const Scope& scope, const LayerPlan&, const Block&, RoPEOptions& options) {
    if (!scope.is_on("use_dynamic_ntk")) return;
    options.scaling = SteppedNtkScaling{.trained_length = scope["seq_length"].count()};
  }};

/// The code of XVERSE-13B-256K has a base and a scaling that its config does not state.
inline constexpr Family xverse{
  .rope = [](const Scope& scope, const LayerPlan&, const Block& block, RoPEOptions& options) {
    if (!scope["max_tokenizer_truncation"].is(262'144) || scope["num_experts"]) return;
    if (!block["rope_theta"] && !scope["rope_theta"]) options.base = 5e5;
    if (options.scaling.name() != "none") return;
    options.scaling = DynamicNtkScaling{.factor = 2, .trained_length = scope.max_length()};
  }};

// Sparse attention, or a rotary slice at the end of each head.

inline constexpr Note indexer{
  "indexer",
  "The sparse attention's indexer rotates its own queries and keys, and may pair and place the "
  "channels differently from the attention."};
inline constexpr Note halves_indexer{
  "indexer",
  "The sparse attention's indexer rotates its own queries and keys at the attention's "
  "frequencies, but pairs by halves, on the leading channels."};
inline constexpr Note layer_indexer{indexer.name, indexer.effect, indexed_attention};

inline constexpr Family minimax_m3{
  .notes = {layer_indexer}, .reads_rotary_dim = true,
  .layer_type = [](const Scope& scope, std::size_t layer) {
    const Field sparse = scope.object.peek("sparse_attention_config")["sparse_attention_freq"];
    return sparse && scope.entry(sparse, layer).is_nonzero() ? indexed_attention : "";
  }};

inline constexpr Words slice_key = "qk_rope_head_dim";

inline constexpr Family latent{.head_part = HeadPart::Latent, .head_dim_keys = slice_key};
inline constexpr Family latent_dsa{
  .head_part = HeadPart::Latent, .notes = {indexer}, .head_dim_keys = slice_key};
inline constexpr Family deepseek{
  .head_part = HeadPart::Latent, .head_dim_keys = slice_key, .interleave_key = "rope_interleave"};
inline constexpr Family deepseek32{
  .head_part = HeadPart::Latent, .notes = {halves_indexer}, .head_dim_keys = slice_key};
inline constexpr Family glm_lite{
  .head_part = HeadPart::Latent, .head_dim_keys = "head_dim qk_rope_head_dim",
  .interleave_key = "rope_interleave"};
inline constexpr Family mistral4{
  .head_part = HeadPart::Latent, .query_scale = {QueryScale::Kind::LogSteps},
  .head_dim_keys = slice_key, .query_scale_key = "llama_4_scaling_beta",
  .interleave_key = "rope_interleave", .default_block = R"({
    "rope_type": "yarn", "rope_theta": 1e4, "factor": 128, "mscale": 1, "mscale_all_dim": 1,
    "original_max_position_embeddings": 8192, "llama_4_scaling_beta": 0.1})"};

/// Ling 3. The layers after the last whole group have latent attention too. Its vision model has
/// three axes, whose sections may stand outside the block.
inline constexpr Family bailing3{
  .pattern = {"lllllf", "layer_group_size"}, .head_part = HeadPart::Latent,
  .size_keys = {.length = "max_position_embeddings model_max_length"}, .head_dim_keys = slice_key,
  .layer_type = [](const Scope& scope, std::size_t layer) {
    const std::size_t group = layers_or(scope["layer_group_size"], 6);
    return layer >= scope.layers / group * group ? full_attention : "";
  },
  .rope = [](const Scope& scope, const LayerPlan& plan, const Block& block, RoPEOptions& options) {
    const Field& wrapper = scope.outer.empty() ? scope.object : scope.outer.back();
    Field written = block["mrope_section"];
    if (!written) written = scope["mrope_section"];
    if (!written) written = wrapper["mrope_section"];
    if (!written && !wrapper["model_type"].is_word("bailing_moe_v3_vl")) return;
    options.axes = read_axes(AxisLayout::SpaceThenTime, written, {12, 10, 10}, plan.head_dim / 2);
  }};

/// Ling 2.5 and 2.6, whose linear attention rotates part of an ordinary head, by halves.
inline constexpr Family bailing25{
  .pattern = {"lf", "layer_group_size"}, .head_part = HeadPart::Latent, .notes = {decay},
  .head_dim_keys = slice_key, .reads_rotary_dim = true,
  .prepare = [](Scope& scope) {
    for (const Words keys : {"layer_group_size", "partial_rotary_factor rotary_dim"}) {
      scope.first_of(keys).expect(scope.first_of(keys).is_number(), "a number");
    }
  },
  .layer = [](const Scope& scope, std::size_t /*layer*/, LayerPlan& plan) {
    const bool rotates = scope.is_on("linear_rope");
    if (plan.type != linear_attention) return;
    plan = {.type = plan.type, .rotates = rotates, .head_dim = scope["head_dim"].width()};
  }};

inline constexpr Family deepseek4{
  .layer_rules = {{{"compressed_sparse_attention", "compress_rope_theta", 16e4, 0, "compress"},
                   {"heavily_compressed_attention", "compress_rope_theta", 16e4, 0, "compress"},
                   {sliding_attention, "rope_theta", 1e4, 0, "main"}}},
  .sliding_is_unscaled = true, .head_part = HeadPart::Tail, .yarn_keeps_magnitude = true,
  .notes = {{{"attention output",
              "Keys also serve as values, so each layer undoes the rotation on its output, at "
              "the query's position. RoPE::backward does that."},
             {"compressor",
              "Compressed keys and the indexer rotate by their layer's RoPE, a compressed key at "
              "the position of its first token.",
              "compressed_sparse_attention heavily_compressed_attention"}}},
  .head_dim_keys = slice_key,
  .layer_type = [](const Scope& scope, std::size_t layer) {
    const std::string_view sparse = scope.family.layer_rules[0].name;
    const std::string_view heavy = scope.family.layer_rules[1].name;
    const Field ratios = scope["compress_ratios"];
    const bool by_default = !ratios && !scope.model->ships_own_code();
    if (by_default) return layer >= 2 && layer % 2 == 1 ? sparse : heavy;
    const Field ratio = scope.entry(ratios, layer);
    if (!ratio.is_nonzero()) return sliding_attention;
    return ratio.is(4) ? sparse : heavy;
  }};

inline constexpr Family dots3{
  .pattern = {.cycle = "siss", .first = "ii"},
  .layer_rules = {{{indexed_attention, "rope_theta", 8e7}, {full_attention, "rope_theta", 8e7},
                   {sliding_attention, "swa_rope_theta", 5e4}}},
  .head_part = HeadPart::PlainLatent, .notes = {layer_indexer}, .head_dim_keys = slice_key,
  .layer_type = [](const Scope& scope, std::size_t /*layer*/) {
    return scope["use_sliding_window"].is_false() ? indexed_attention : "";
  },
  .layer = [](const Scope& scope, std::size_t /*layer*/, LayerPlan& plan) {
    if (plan.type != sliding_attention) {
      const Field sparse = scope["use_dsa"];
      if (sparse) plan.type = sparse.flag() ? indexed_attention : full_attention;
    } else if (!scope["per_layer_config"]) {
      plan.leading = scope["swa_qk_nope_head_dim"].width(192);
      const Field slice = scope["swa_qk_rope_head_dim"];
      plan.head_dim = slice ? slice.width() : scope["swa_head_dim"].width(256) - plan.leading;
      plan.query_heads = scope["swa_num_attention_heads"].width(64, 1);
      plan.latent_rank = scope["swa_kv_lora_rank"].width(1024, 1);
    }
  },
  .rope = [](const Scope& scope, const LayerPlan& plan, const Block&, RoPEOptions&) {
    if (plan.type != sliding_attention) return;
    for (const Field& block : {scope["rope_scaling"], scope["rope_parameters"]}) {
      // transformers would give the sliding layers the other layers' base.
      block.expect(!block || block[sliding_attention].holds(Kind::Object),
                   "keyed by layer type for this model");
    }
  }};

/// Each of its layers attends twice, and transformers may count those instead.
inline constexpr Family longcat{
  .head_part = HeadPart::Latent, .size_keys = {"num_layers"}, .head_dim_keys = slice_key,
  .prepare = [](Scope& scope) {
    const Field halves = scope["num_hidden_layers"];
    if (halves && !scope["num_layers"]) scope.layers = (layer_count_in(halves) + 1) / 2;
  }};

// A block that applies when the config has none.

inline constexpr Family apertus{.default_block = R"({
  "rope_type": "llama3", "rope_theta": 12e6, "factor": 8, "low_freq_factor": 1,
  "high_freq_factor": 4, "original_max_position_embeddings": 8192})"};
inline constexpr Family cwm{.default_block = R"({
  "rope_type": "llama3", "rope_theta": 1e6, "factor": 16, "low_freq_factor": 1,
  "high_freq_factor": 4, "original_max_position_embeddings": 8192})"};
inline constexpr Family gpt_oss{.pattern = {"sf"}, .default_block = R"({
  "rope_type": "yarn", "factor": 32, "truncate": false,
  "original_max_position_embeddings": 4096})"};
inline constexpr Family higgs{.default_block = R"({
  "rope_type": "llama3", "rope_theta": 5e5, "factor": 32, "low_freq_factor": 0.125,
  "high_freq_factor": 0.5, "original_max_position_embeddings": 1024})"};
inline constexpr Family ministral3{
  .query_scale = mistral4.query_scale, .query_scale_key = mistral4.query_scale_key,
  .default_block = R"({
    "rope_type": "yarn", "rope_theta": 1e6, "factor": 16, "mscale": 1, "mscale_all_dim": 1,
    "original_max_position_embeddings": 16384, "llama_4_scaling_beta": 0.1})"};
inline constexpr Family streaming{
  .notes = {{{"position_embedding", "The decoder adds a learned table to the encoder's output."}}},
  .default_block = R"({"rope_theta": 1e4, "partial_rotary_factor": 0.8})"};
inline constexpr Family transcribe{
  .default_block = R"({"rope_theta": 1e4, "partial_rotary_factor": 0.5})"};

// A RoPE for each layer type.

constexpr std::array<LayerRule, 3> full_and_sliding(double full, std::string_view sliding_key,
                                                    double sliding) {
  return {{{full_attention, "rope_theta", full}, {sliding_attention, sliding_key, sliding}}};
}

inline constexpr Family gemma3{
  .pattern = {"sssssf", "sliding_window_pattern"},
  .layer_rules = full_and_sliding(1e6, "rope_local_base_freq", 1e4), .sliding_is_unscaled = true};
inline constexpr Family gemma3n{
  .pattern = {"ssssf"}, .layer_rules = gemma3.layer_rules, .sliding_is_unscaled = true};
inline constexpr Family olmo3{
  .pattern = {"sssf"},
  .layer_rules = full_and_sliding(5e5, "rope_theta", 5e5), .sliding_is_unscaled = true};
inline constexpr Family neomme{
  .pattern = {.cycle = "sssssf", .ends_full = true},
  .layer_rules = {{{full_attention, "rope_theta", 1e6, 0.25},
                   {sliding_attention, "rope_theta", 1e4, 1.0}}},
  .layout = AxisLayout::RowColumn, .fraction_keys = ""};

inline constexpr Family mimo{
  .pattern = {.cycle = "sssssf", .first = "f"},
  .layer_rules = full_and_sliding(5e6, "swa_rope_theta", 1e4), .sliding_is_unscaled = true,
  .prepare = [](Scope& scope) {
    if (!scope.model->ships_own_code()) return;
    for (LayerRule& rule : scope.family.layer_rules) rule.base = no_default;
  },
  .layer_type = [](const Scope& scope, std::size_t layer) -> std::string_view {
    const Field slides = scope["hybrid_layer_pattern"];
    if (!slides && !scope.model->ships_own_code()) return "";
    return scope.entry(slides, layer).is_nonzero() ? sliding_attention : full_attention;
  },
  .layer = [](const Scope& scope, std::size_t /*layer*/, LayerPlan& plan) {
    if (plan.type != sliding_attention || scope["per_layer_config"]) return;
    plan.head_dim = scope["swa_head_dim"].width(plan.head_dim);
  }};

inline constexpr Family modernbert{
  .pattern = {"fss", "global_attn_every_n_layers"},
  .layer_rules = {{{full_attention, "global_rope_theta", 16e4},
                   {sliding_attention, "local_rope_theta", 1e4}}},
  .prepare = [](Scope& scope) {
    // A null once meant "as the global layers", so it cannot stand for the default.
    LayerRule& local = scope.family.layer_rules[1];
    if (scope.object.peek(local.base_key).holds(Kind::Null)) local.base = no_default;
  }};

inline constexpr Family step3{
  .rope_flags_key = "use_rope_layers", .layer_rules = full_and_sliding(1e4, "rope_theta", 1e4),
  .sliding_is_unscaled = true, .fraction_keys = "partial_rotary_factors",
  .layer = [](const Scope& scope, std::size_t /*layer*/, LayerPlan& plan) {
    const Field types = scope["yarn_only_types"];
    if (!types || types.size() == 0) return;
    types.expect(types.size() <= hf::max_layer_types, "a short list of layer types");
    plan.scaled = false;
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (types.item(i).word() == plan.type) plan.scaled = true;
    }
  }};

/// The config must key its block by layer type, or have none.
constexpr Family keyed(LayerPattern pattern, int global_head_dim, std::string_view default_block) {
  return {.pattern = pattern, .sliding_is_unscaled = true, .fraction_keys = "",
          .default_block = default_block, .global_head_dim = global_head_dim};
}

inline constexpr Family gemma4 = keyed({.cycle = "sssssf", .ends_full = true}, 512, R"({
  "full_attention": {"rope_type": "proportional", "rope_theta": 1e6, "partial_rotary_factor": 0.25},
  "sliding_attention": {"rope_theta": 1e4}})");
inline constexpr Family gemma_embed =
  keyed({.cycle = "sssssf", .period_key = "sliding_window_pattern", .ends_full = true}, 512, R"({
  "full_attention": {"rope_theta": 1e6}, "sliding_attention": {"rope_theta": 1e4}})");
inline constexpr Family dory = keyed({"sssf"}, 0, R"({
  "full_attention": {"rope_theta": 1e7}, "sliding_attention": {"rope_theta": 1e4}})");
inline constexpr Family laguna = keyed({}, 0, R"({
  "full_attention": {"rope_theta": 5e5, "partial_rotary_factor": 0.5},
  "sliding_attention": {"rope_theta": 1e4, "partial_rotary_factor": 1}})");
inline constexpr Family lfm3 = keyed({.cycle = "slfl", .first = "l"}, 0, R"({
  "full_attention": {"rope_type": "proportional", "rope_theta": 1e6, "partial_rotary_factor": 0.5},
  "sliding_attention": {"rope_theta": 1e4}})");
inline constexpr Family liquid_encoder = keyed({.cycle = "fl", .first = "l"}, 0, R"({
  "full_attention": {"rope_theta": 1e6}})");
inline constexpr Family liquid_decoder = keyed({.cycle = "sl", .first = "l"}, 0, R"({
  "sliding_attention": {"rope_theta": 1e6}})");
inline constexpr Family mellum = keyed({}, 0, R"({
  "full_attention": {"rope_theta": 5e5}, "sliding_attention": {"rope_theta": 1e4}})");
inline constexpr Family spark = keyed({"sssf"}, 0, R"({
  "full_attention": {"rope_theta": 5e6, "partial_rotary_factor": 0.25},
  "sliding_attention": {"rope_theta": 1e4}})");
inline constexpr Family ultrabert = keyed({"ssf"}, 0, R"({
  "full_attention": {"rope_theta": 256e4}, "sliding_attention": {"rope_theta": 1e4}})");
inline constexpr Family zaya = keyed({}, 0, R"({
  "hybrid": {"rope_theta": 5e6, "partial_rotary_factor": 0.5},
  "hybrid_sliding": {"rope_theta": 1e4, "partial_rotary_factor": 0.5}})");

// Several position axes.

inline constexpr Family qwen2_vl{.layout = AxisLayout::Blocked, .sections = {16, 24, 24}};
inline constexpr Family glm4v{.layout = AxisLayout::Blocked, .sections = {8, 12, 12}};
inline constexpr Family qwen3_vl{.layout = AxisLayout::Alternating, .sections = {24, 20, 20}};
inline constexpr Family ernie_vl{
  .layout = AxisLayout::SpaceThenTimeAsListed, .sections = {22, 22, 20}};
inline constexpr Family qwen3_5{
  .pattern = qwen3_next.pattern, .layout = AxisLayout::Alternating, .sections = {11, 11, 10}};
inline constexpr Family qwen4{
  .pattern = {"llli", "full_attention_interval"},
  .layout = AxisLayout::Alternating, .sections = {11, 11, 10}, .notes = {indexer}};
inline constexpr Family cosmos3{
  .layout = AxisLayout::Alternating, .sections = {24, 20, 20},
  .default_block = R"({"rope_theta": 1e8})"};
inline constexpr Family hy_vl{
  .head_part = HeadPart::Latent, .layout = AxisLayout::Alternating, .sections = {24, 20, 20},
  .notes = {indexer}, .head_dim_keys = slice_key,
  .default_block = R"({"mrope_section": [12, 10, 10]})"};

// Vision towers.

inline constexpr Note resized_table{
  "position_embedding", "The tower also adds a learned table, which it fits to each image."};
inline constexpr Note class_angles{
  "class_pos_emb", "The class token turns by angles that are learned."};

inline constexpr GridOptions merged{.merge = 2};
inline constexpr GridOptions merged_after_class{.merge = 2, .tokens_before = 1};
inline constexpr SizeKeys tower_keys{.layers = "depth num_hidden_layers",
                                     .heads = "num_heads num_attention_heads"};

constexpr Family tower(AxisLayout layout, GridOptions grid, Note note = {}, int first_position = 0,
                       LayerPattern pattern = {}) {
  return {.pattern = pattern, .layout = layout, .grid = grid, .first_position = first_position,
          .notes = {note}, .size_keys = tower_keys, .head_dim_keys = ""};
}

inline constexpr Family vision = tower(AxisLayout::Axial, merged);
inline constexpr Family vision_table = tower(AxisLayout::Axial, merged, resized_table);
inline constexpr Family paddle_vit = tower(AxisLayout::Axial, {}, resized_table);
inline constexpr Family video_llama_vit = tower(AxisLayout::Axial, {}, {
  "merge_sizes", "The processor chooses each image's merge size; set GridOptions::merge to it."});
inline constexpr Family mlcd = tower(AxisLayout::Axial, {.tokens_before = 1}, class_angles);
inline constexpr Family class_vit = tower(AxisLayout::Axial, merged_after_class, class_angles);
inline constexpr Family column_vit = tower(AxisLayout::AxialColumnFirst, {}, resized_table);
inline constexpr Family inkling_vit =
  tower(AxisLayout::AxialColumnFirst, merged_after_class, resized_table, 1);
inline constexpr Family muse_vit = tower(AxisLayout::AxialColumnFirst, {}, resized_table, 1);
inline constexpr Family lfm3_vit =
  tower(AxisLayout::Axial, merged, {}, 0, {.cycle = "fl", .first = "l"});
inline constexpr Family video_vit = tower(AxisLayout::AxialWithTime, {.frames = 1, .merge = 2});
inline constexpr Family pixtral{.layout = AxisLayout::AxialStaggered};
inline constexpr Family qwen2_vit{
  .layout = AxisLayout::Axial, .grid = merged,
  .size_keys = {tower_keys.layers, "embed_dim", tower_keys.heads}};
inline constexpr Family llama4_vit{
  .layout = AxisLayout::AxialColumnFirst, .grid = {.tokens_after = 1}, .first_position = 1,
  .notes = {{{"position_embedding", "The tower also adds a learned table, with one row per patch "
                                    "and then the class token's."}}},
  .head_dim_keys = ""};
inline constexpr Family gemma4_vit{
  .layout = AxisLayout::AxialColumnFirst, .pairing_groups = 2,
  .notes = {{{"position_embedding", "The tower also adds two learned tables, the first by column "
                                    "and the second by row."}}}};
inline constexpr Family kimi_vit{
  .layout = AxisLayout::AxialAlternatingColumnFirst, .notes = {resized_table},
  .size_keys = {"num_hidden_layers vt_num_hidden_layers", "hidden_size vt_hidden_size",
                "num_attention_heads vt_num_attention_heads"}};

/// The centres of the patches on a side run from -1 to 1, and are multiplied by 2 pi.
inline constexpr AxisCoordinates centred{.origin_at = OriginAt::Middle,
                                         .extent = 4.0 * std::numbers::pi};

inline constexpr Family dinov3{
  .layout = AxisLayout::Axial, .grid = {.rows = centred, .cols = centred, .tokens_before = 1},
  .registers = 0, .head_dim_keys = "", .has_block = false};
inline constexpr Family sapiens{
  .layout = dinov3.layout, .grid = dinov3.grid, .registers = 8, .head_dim_keys = "",
  .has_block = false};

/// It puts its query tokens before the others in its last num_blocks layers.
inline constexpr Family eomt{
  .layout = dinov3.layout, .grid = dinov3.grid, .registers = 4, .head_dim_keys = "",
  .finish = [](const Scope& scope, Description& model) {
    const std::size_t last_few = layers_or(scope["num_blocks"], 4, 0);
    for (std::size_t i = 0; last_few <= scope.layers && i < last_few; ++i) {
      auto& grid = model.layers[scope.layers - 1 - i].grid;
      if (grid) grid->tokens_before += scope["num_queries"].width(200, 1);
    }
  }};

/// It rotates all its heads as one wide head. Its partial_rotary_factor is the width of one axis,
/// counted in heads, and so must be half their number.
inline constexpr Family loftr{
  .layout = AxisLayout::AxialAlternating, .first_position = 1,
  .size_keys = {"num_attention_layers"}, .head_dim_keys = "hidden_size", .reads_fraction = false,
  .rope = [](const Scope& scope, const LayerPlan&, const Block& block, RoPEOptions&) {
    const Field outside = scope["partial_rotary_factor"];
    const Field share = block["partial_rotary_factor"] ? block["partial_rotary_factor"] : outside;
    if (share.number_or(4) == static_cast<double>(scope.heads()) / 2.0) return;
    share.fail({"must be half of the ", scope.heads(), " heads, or the model's code cannot run"});
  }};

inline constexpr Family sam_memory{
  .layout = AxisLayout::AxialColumnFirst,
  .notes = {{{"memory", "In cross-attention, each remembered frame has the ids of its own grid, "
                        "and the object pointers do not rotate."}}},
  .size_keys = {"memory_attention_num_layers", "memory_attention_hidden_size",
                "memory_attention_num_attention_heads"},
  .head_dim_keys = "", .base_keys = "memory_attention_rope_theta rope_theta",
  .layer = [](const Scope& scope, std::size_t /*layer*/, LayerPlan& plan) {
    // These are the sizes of the grids, which the caller gives.
    scope.object.pass_over("memory_attention_rope_feat_sizes memory_attention_rope_k_sizes");
    plan.head_dim /= scope["memory_attention_downsample_rate"].width(1, 1);
  }};

/// Its global layers squeeze the whole image into the coordinates of one window.
inline constexpr Family sam3_vit{
  .layout = AxisLayout::AxialColumnFirst,
  .notes = {{{"position_embedding",
              "The tower also adds a learned table, which it tiles over the image."}}},
  .head_dim_keys = "",
  .finish = [](const Scope& scope, Description& model) {
    const Field listed = scope["global_attn_indexes"];
    const Index patches = scope["image_size"].width(1008, 1) / scope["patch_size"].width(14, 1);
    scope["patch_size"].expect(patches > 0, "at most image_size");
    const double step =
        static_cast<double>(scope["window_size"].width(24, 1)) / static_cast<double>(patches);
    for (std::size_t layer = 0; layer < scope.layers; ++layer) {
      const bool is_global = listed ? hf::lists(listed, layer) : layer < 32 && layer % 8 == 7;
      auto& grid = model.layers[layer].grid;
      if (grid) grid->rows.step = grid->cols.step = is_global ? step : 1.0;
    }
  }};
// clang-format on

}  // namespace posenc::detail::models::families
