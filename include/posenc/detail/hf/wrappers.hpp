// ModelType types whose config holds the language model's config under a key.
#pragma once

#include <string_view>

namespace posenc::detail::models::hf {

struct Wrapper {
  std::string_view type;
  std::string_view text_type;      ///< Assumed if the inner config names no type.
  std::string_view vision_type{};  ///< Likewise, for a vision_config with RoPE.
  bool may_be_flat = false;        ///< Older configs have the text keys at the top level.
  std::string_view text_key = "text_config";
  std::string_view text_defaults{};  ///< JSON that replaces the inner type's own defaults.
};

inline constexpr bool or_flat = true;

inline constexpr Wrapper wrappers[] = {
    {"aria", "aria_text"},
    {"audioflamingo3", "qwen2"},
    {"aya_vision", "cohere2"},
    {"cohere2_vision", "cohere2"},
    {"cohere_compass", "cohere_compass_text", "cohere_compass_vision"},
    {"cosmos3_edge", "cosmos3_edge_text"},
    {"cosmos3_omni", "qwen3_vl_text", "qwen3_vl_vision"},
    {"deepseek_ocr2", "deepseek_ocr2_text"},
    {"deepseek_vl", "llama"},
    {"deepseek_vl_hybrid", "llama"},
    {"diffusion_gemma", "diffusion_gemma_text"},
    {"emu3", "emu3_text_model"},
    {"ernie4_5_vl_moe", "ernie4_5_vl_moe_text", "ernie4_5_vl_moe_vision", or_flat},
    {"exaone4_5", "exaone4", "exaone4_5_vision"},
    {"fast_vlm", "qwen2"},
    {"fun_asr_nano", "qwen3"},
    {"fuyu", "persimmon"},
    {"gemma3", "gemma3_text"},
    {"gemma3n", "gemma3n_text"},
    {"gemma4", "gemma4_text", "gemma4_vision"},
    {"gemma4_unified", "gemma4_unified_text"},
    {"glm46v", "glm4v_text", "glm4v_vision"},
    {"glm4v", "glm4v_text", "glm4v_vision", or_flat},
    {"glm4v_moe", "glm4v_moe_text", "glm4v_moe_vision", or_flat},
    {"glm5_next", "glm5_next_text", "glm5_next_vision"},
    {"glm_image", "glm_image_text", "", or_flat},
    {"glm_ocr", "glm_ocr_text", "glm_ocr_vision", or_flat},
    {"glmga", "glm4v_text", "glm4v_vision"},
    {"got_ocr2", "qwen2"},
    {"granite4_vision", "llama"},
    {"granite_speech", "granite"},
    {"granite_speech_plus", "granite"},
    {"hunyuan_vl", "hunyuan_vl_text", "", or_flat},
    {"idefics2", "mistral"},
    {"idefics3", "llama"},
    {"internvl", "qwen2"},
    {"janus", "llama"},
    {"kimi_k25", "deepseek_v3", "kimi_k25_vision"},
    {"lfm2_vl", "lfm2"},
    {"lighton_ocr", "qwen3", "pixtral"},
    {"llama4", "llama4_text", "llama4_vision_model"},
    {"llava", "llama"},
    {"llava_next", "llama"},
    {"llava_next_video", "llama"},
    {"llava_onevision", "qwen2"},
    {"minicpmv4_6", "qwen3_5_text"},
    {"minimax_m3_vl", "minimax_m3_vl_text", "minimax_m3_vl_vision"},
    {"mistral3", "mistral", "pixtral"},
    {"mllama", "mllama_text_model"},
    {"modernvbert", "modernbert"},
    {"muse_glimmer", "muse_glimmer_text", "muse_glimmer_vision"},
    {"musicflamingo", "qwen2"},
    {"ovis2", "qwen2"},
    {"paddleocr_vl", "paddleocr_vl_text", "paddleocr_vl_vision", or_flat},
    {"paligemma", "gemma"},
    {"perception_lm", "llama"},
    {"pp_chart2table", "qwen2"},
    {"qianfan_ocr", "qwen3"},
    {"qwen2_5_omni_thinker", "qwen2_5_omni_text", "qwen2_5_omni_vision_encoder"},
    {"qwen2_5_vl", "qwen2_5_vl_text", "qwen2_5_vl_vision", or_flat},
    {"qwen2_audio", "qwen2"},
    {"qwen2_vl", "qwen2_vl_text", "qwen2_vl_vision", or_flat},
    {"qwen3_5", "qwen3_5_text", "qwen3_5_vision"},
    {"qwen3_5_moe", "qwen3_5_moe_text", "qwen3_5_moe_vision"},
    {"qwen3_asr", "qwen3"},
    {"qwen3_omni_moe_thinker", "qwen3_omni_moe_text", "qwen3_omni_moe_vision_encoder"},
    {"qwen3_vl", "qwen3_vl_text", "qwen3_vl_vision"},
    {"qwen3_vl_moe", "qwen3_vl_moe_text", "qwen3_vl_moe_vision"},
    {"qwen4_exp", "qwen4_exp_text", "qwen4_exp_vision"},
    {"shieldgemma2", "gemma3_text"},
    {"smolvlm", "llama"},
    {"step3p7", "step3p5", "step3p5_vision"},
    {"t5gemma2_encoder", "t5gemma2_text"},
    {"vibevoice", "qwen2"},
    {"vibevoice_asr", "qwen2"},
    {"video_llama_3", "qwen2", "video_llama_3_vision"},
    {"video_llava", "llama"},
    {"vipllava", "llama"},

    // Under another key.
    {.type = "colmodernvbert", .text_type = "modernvbert", .text_key = "vlm_config"},
    {.type = "colpali", .text_type = "paligemma", .text_key = "vlm_config"},
    {.type = "colqwen2", .text_type = "qwen2_vl", .text_key = "vlm_config"},
    {.type = "dia", .text_type = "dia_decoder", .text_key = "decoder_config"},
    {.type = "lasr_ctc", .text_type = "lasr_encoder", .text_key = "encoder_config"},
    {.type = "pi0", .text_type = "paligemma", .text_key = "vlm_config"},
    {.type = "qwen2_5_omni", .text_type = "qwen2_5_omni_thinker", .text_key = "thinker_config"},
    {.type = "qwen3_omni_moe", .text_type = "qwen3_omni_moe_thinker", .text_key = "thinker_config"},
    {.type = "t5gemma", .text_type = "t5_gemma_module", .text_key = "decoder"},
    {.type = "t5gemma2", .text_type = "t5gemma2_decoder", .text_key = "decoder"},

    // With defaults of their own.
    {.type = "glmasr",
     .text_type = "llama",
     .text_defaults =
         R"({"hidden_size": 2048, "num_attention_heads": 16,
         "max_position_embeddings": 8192, "rope_parameters": {"rope_theta": 1e4}})"},
    {.type = "pe_audio",
     .text_type = "modernbert",
     .text_defaults = R"({"hidden_size": 1024, "num_attention_heads": 16})"},
    {.type = "voxtral",
     .text_type = "llama",
     .text_defaults = R"({"head_dim": 128, "max_position_embeddings": 131072, "rope_theta": 1e8})"},
    {.type = "voxtral_realtime",
     .text_type = "voxtral_realtime_text",
     .text_defaults = R"({"head_dim": 128, "max_position_embeddings": 131072, "rope_theta": 1e6})"},
};

/// Names that published configs give to a model type in the table.
struct Alias {
  std::string_view type;
  std::string_view means;
};

inline constexpr Alias aliases[] = {{"exaone4_5_text", "exaone4"}, {"kimi_k2", "deepseek_v3"}};

}  // namespace posenc::detail::models::hf
