// The families that the model table refers to.
#pragma once

#include "posenc/detail/models/family.hpp"

namespace posenc::detail::models::families {

inline constexpr Family plain{};

/// For a model type that the table lacks: every spelling that has only one meaning.
inline constexpr Family unlisted{.hidden_keys = {"hidden_size", "n_embd"},
                                 .heads_keys = {"num_attention_heads", "n_head"},
                                 .head_dim_keys = {"qk_rope_head_dim", "head_dim"},
                                 .max_positions_keys = {"max_position_embeddings", "n_positions"},
                                 .base_keys = {"rope_theta", "rotary_emb_base"},
                                 .fraction_keys = {"partial_rotary_factor", "rotary_pct"}};

// Other names for the usual keys.

inline constexpr Family bamba{.fraction_keys = {}};
inline constexpr Family dbrx{.hidden_keys = {"d_model", "hidden_size"},
                             .heads_keys = {"n_heads", "num_attention_heads"},
                             .max_positions_keys = {"max_seq_len", "max_position_embeddings"}};
inline constexpr Family derived{.head_dim_keys = {}};
inline constexpr Family gptj{.hidden_keys = {"n_embd", "hidden_size"},
                             .heads_keys = {"n_head", "num_attention_heads"},
                             .head_dim_keys = {},
                             .base_keys = {},
                             .fraction_keys = {},
                             .rotary_dim = 64,
                             .has_block = false};
inline constexpr Family jetmoe{.head_dim_keys = {"head_dim", "kv_channels"}};
inline constexpr Family moonshine{
    .heads_keys = {"decoder_num_attention_heads", "num_attention_heads"}};
inline constexpr Family neox{
    .head_dim_keys = {}, .base_keys = {"rotary_emb_base"}, .fraction_keys = {"rotary_pct"}};

// RoPE is optional, or is left out of some layers.

inline constexpr Family esm{.rope_switch = {"position_embedding_type", R"("rotary")"},
                            .has_block = false};
inline constexpr Family falcon{.hidden_keys = {"n_embed", "hidden_size"},
                               .head_dim_keys = {},
                               .rope_switch = {"alibi", "false", true}};
inline constexpr Family granite4{.rope_switch = {"position_embedding_type", R"("rope")"}};
inline constexpr Family own_bases{.reads_layer_bases = true};
inline constexpr Family local_only{.global_layers_skip = true};
inline constexpr Family exaone{.global_layers_skip = true, .windowless_rotates = true};
inline constexpr Family cohere_moe{.reads_rope_scaling = false, .global_layers_skip = true};
inline constexpr Family olmo_nope{.null_base_is_no_rope = true};
inline constexpr Family zamba2{.head_dim_keys = {"attention_head_dim", "head_dim"},
                               .rope_switch = {"use_mem_rope", "true"},
                               .hidden_multiple = 2};

// Rotations and scalings of their own.

inline constexpr Family hunyuan{.reads_alpha = true};
inline constexpr Family nanochat{.turns_backwards = true};
inline constexpr Family phi3{.trained_length = 4096, .yarn_is_longrope = true};
inline constexpr Family phimoe{.reads_length_mscales = true};
inline constexpr Family roformer{.head_dim_keys = {}, .base_keys = {}, .has_block = false};

// Latent attention.

inline constexpr Family latent{.head_dim_keys = {"qk_rope_head_dim"}, .latent = true};
inline constexpr Family deepseek{
    .head_dim_keys = {"qk_rope_head_dim"}, .latent = true, .reads_interleave = true};
inline constexpr Family glm_lite{
    .head_dim_keys = {"head_dim", "qk_rope_head_dim"}, .latent = true, .reads_interleave = true};
inline constexpr Family mistral4{.head_dim_keys = {"qk_rope_head_dim"},
                                 .default_block = R"({
    "rope_type": "yarn", "rope_theta": 1e4, "factor": 128, "mscale": 1, "mscale_all_dim": 1,
    "original_max_position_embeddings": 8192, "llama_4_scaling_beta": 0.1})",
                                 .latent = true,
                                 .reads_interleave = true};

// A block that applies when the config has none.

inline constexpr Family apertus{.default_block = R"({
    "rope_type": "llama3", "rope_theta": 12e6, "factor": 8, "low_freq_factor": 1,
    "high_freq_factor": 4, "original_max_position_embeddings": 8192})"};
inline constexpr Family cwm{.default_block = R"({
    "rope_type": "llama3", "rope_theta": 1e6, "factor": 16, "low_freq_factor": 1,
    "high_freq_factor": 4, "original_max_position_embeddings": 8192})"};
inline constexpr Family gpt_oss{.default_block = R"({
    "rope_type": "yarn", "factor": 32, "truncate": false,
    "original_max_position_embeddings": 4096})"};
inline constexpr Family higgs{.default_block = R"({
    "rope_type": "llama3", "rope_theta": 5e5, "factor": 32, "low_freq_factor": 0.125,
    "high_freq_factor": 0.5, "original_max_position_embeddings": 1024})"};
inline constexpr Family ministral3{.default_block = R"({
    "rope_type": "yarn", "rope_theta": 1e6, "factor": 16, "mscale": 1, "mscale_all_dim": 1,
    "original_max_position_embeddings": 16384, "llama_4_scaling_beta": 0.1})"};
inline constexpr Family streaming{.default_block =
                                      R"({"rope_theta": 1e4, "partial_rotary_factor": 0.8})"};
inline constexpr Family pe_audio{.default_block = R"({"rope_theta": 2e4})"};

// A RoPE for each layer type.

inline constexpr Family gemma3{
    .layer_rules = {{{"full_attention", "rope_theta", 1e6, true},
                     {"sliding_attention", "rope_local_base_freq", 1e4, false}}}};
inline constexpr Family modernbert{
    .layer_rules = {{{"full_attention", "global_rope_theta", 16e4, true},
                     {"sliding_attention", "local_rope_theta", 1e4, true}}}};
inline constexpr Family olmo3{.layer_rules = {{{"full_attention", "rope_theta", 5e5, true},
                                               {"sliding_attention", "", 5e5, false}}}};
inline constexpr Family step3{.fraction_keys = {"partial_rotary_factors"},
                              .layer_rules = {{{"full_attention", "rope_theta", 1e4, true},
                                               {"sliding_attention", "rope_theta", 1e4, false}}}};
inline constexpr Family neomme{
    .fraction_keys = {},
    .layer_rules = {{{"full_attention", "rope_theta", 1e6, false, 0.25},
                     {"sliding_attention", "rope_theta", 1e4, false, 1.0}}},
    .layout = AxisLayout::RowColumn};
inline constexpr Family gemma4{.fraction_keys = {},
                               .default_block = R"({
    "full_attention": {"rope_type": "proportional", "rope_theta": 1e6,
                       "partial_rotary_factor": 0.25},
    "sliding_attention": {"rope_theta": 1e4}})",
                               .global_head_dim = 512};
inline constexpr Family laguna{.fraction_keys = {}, .default_block = R"({
    "full_attention": {"rope_theta": 5e5, "partial_rotary_factor": 0.5},
    "sliding_attention": {"rope_theta": 1e4, "partial_rotary_factor": 1}})"};
inline constexpr Family mellum{.fraction_keys = {}, .default_block = R"({
    "full_attention": {"rope_theta": 5e5}, "sliding_attention": {"rope_theta": 1e4}})"};
inline constexpr Family mimo{.fraction_keys = {}, .default_block = R"({
    "full_attention": {"rope_theta": 5e6}, "sliding_attention": {"rope_theta": 1e4}})"};
inline constexpr Family zaya{.fraction_keys = {}, .default_block = R"({
    "hybrid": {"rope_theta": 5e6, "partial_rotary_factor": 0.5},
    "hybrid_sliding": {"rope_theta": 1e4, "partial_rotary_factor": 0.5}})"};

// Several position axes.

inline constexpr Family qwen2_vl{.layout = AxisLayout::Blocked, .sections = {16, 24, 24}};
inline constexpr Family glm4v{.layout = AxisLayout::Blocked, .sections = {8, 12, 12}};
inline constexpr Family qwen3_vl{.layout = AxisLayout::Alternating, .sections = {24, 20, 20}};
inline constexpr Family qwen3_5{.layout = AxisLayout::Alternating, .sections = {11, 11, 10}};
inline constexpr Family cosmos3{.default_block = R"({"rope_theta": 1e8})",
                                .layout = AxisLayout::Alternating,
                                .sections = {24, 20, 20}};
inline constexpr Family ernie_vl{.layout = AxisLayout::SpaceThenTime, .sections = {22, 22, 20}};
inline constexpr Family vision{.heads_keys = {"num_heads", "num_attention_heads"},
                               .head_dim_keys = {},
                               .layout = AxisLayout::Axial};
inline constexpr Family qwen2_vit{.hidden_keys = {"embed_dim"},
                                  .heads_keys = {"num_heads", "num_attention_heads"},
                                  .layout = AxisLayout::Axial};
inline constexpr Family pixtral{.layout = AxisLayout::AxialStaggered};

}  // namespace posenc::detail::models::families
