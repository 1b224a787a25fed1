// Model types, mostly multimodal, whose config nests the language model's config under a key.
#pragma once

#include <string_view>

namespace posenc::detail::models::hf {

/// Whether older configs have the language model's keys at the top level.
enum class Flat {
  Never,
  Maybe,
  IfSized,  ///< transformers does not read them there, so the config must show that it has them.
};

struct Wrapper {
  std::string_view type;
  std::string_view text_type;      ///< Assumed if the inner config names no type.
  std::string_view vision_type{};  ///< Likewise, for its vision_config.
  Flat flat = Flat::Never;
  std::string_view text_key = "text_config";
  std::string_view text_defaults{};  ///< JSON that replaces the inner type's own defaults.
  std::string_view encoder_key{};    ///< The encoder's key, if the language model is a decoder.
  std::string_view encoder_type{};

  [[nodiscard]] bool is_flat(bool has_sizes) const {
    return flat == Flat::Maybe || (flat == Flat::IfSized && has_sizes);
  }
};

constexpr Wrapper two_stacks(std::string_view type, std::string_view decoder_key,
                             std::string_view decoder_type, std::string_view encoder_key,
                             std::string_view encoder_type) {
  return {.type = type,
          .text_type = decoder_type,
          .text_key = decoder_key,
          .encoder_key = encoder_key,
          .encoder_type = encoder_type};
}

inline constexpr Wrapper wrappers[] = {
    {"apertus1p5", "apertus1p5_text"},
    {"aria", "aria_text"},
    {"audioflamingo3", "qwen2"},
    {"aya_vision", "cohere2"},
    {"blip", "blip_text_model"},
    {"clip", "clip_text_model", "clip_vision_model"},
    {"cohere2_vision", "cohere2"},
    {"cohere_compass", "cohere_compass_text", "cohere_compass_vision"},
    {"cosmos3_edge", "cosmos3_edge_text"},
    {"cosmos3_omni", "qwen3_vl_text", "qwen3_vl_vision"},
    {"deepseek_ocr2", "deepseek_ocr2_text"},
    {"deepseek_vl", "llama"},
    {"deepseek_vl_hybrid", "llama"},
    {"diffusion_gemma", "diffusion_gemma_text"},
    {"dots3_note", "dots3_note_text", "dots3_note_vision_encoder"},
    {"embedding_gemma2", "embedding_gemma2_text"},
    {"emu3", "emu3_text_model"},
    {"ernie4_5_vl_moe", "ernie4_5_vl_moe_text", "ernie4_5_vl_moe_vision", Flat::Maybe},
    {"exaone4_5", "exaone4", "exaone4_5_vision"},
    {"fast_vlm", "qwen2"},
    {"fun_asr_nano", "qwen3"},
    {"fuyu", "persimmon"},
    {"gemma3", "gemma3_text", "", Flat::IfSized},
    {"gemma3n", "gemma3n_text"},
    {"gemma4", "gemma4_text", "gemma4_vision"},
    {"gemma4_unified", "gemma4_unified_text"},
    {"glm46v", "glm4v_text", "glm4v_vision"},
    {"glm4v", "glm4v_text", "glm4v_vision", Flat::Maybe},
    {"glm4v_moe", "glm4v_moe_text", "glm4v_moe_vision", Flat::Maybe},
    {"glm5_next", "glm5_next_text", "glm5_next_vision"},
    {"glm_image", "glm_image_text", "", Flat::Maybe},
    {"glm_ocr", "glm_ocr_text", "glm_ocr_vision", Flat::Maybe},
    {"glmga", "glm4v_text", "glm4v_vision"},
    {"got_ocr2", "qwen2"},
    {"granite4_vision", "llama"},
    {"granite_docling", "granite_docling_text"},
    {"granite_speech", "granite"},
    {"granite_speech_plus", "granite"},
    {"hunyuan_vl", "hunyuan_vl_text", "", Flat::Maybe},
    {"hy_v4_vl", "hy_v4_vl_text"},
    {"hyperclovax_vision_v2", "hyperclovax", "qwen2_5_vl_vision"},
    {"idefics2", "mistral"},
    {"idefics3", "llama"},
    {"inkling2", "inkling2_text", "inkling2_vision"},
    {"internvl", "qwen2"},
    {"janus", "llama"},
    {"jev", "qwen3_5_text"},
    {"kimi_k25", "deepseek_v3", "kimi_k25_vision"},
    {"lfm2_vl", "lfm2"},
    {"lfm3_vl", "lfm3", "lfm3_vl_vision"},
    {"lighton_ocr", "qwen3", "pixtral"},
    {"llama4", "llama4_text", "llama4_vision_model"},
    {"llava", "llama", "", Flat::IfSized},
    {"llava_next", "llama"},
    {"llava_next_video", "llama"},
    {"llava_onevision", "qwen2"},
    {"llava_onevision1_5", "qwen3", "llava_onevision1_5_vision"},
    {"minicpm_ocr", "qwen3_5_text"},
    {"minicpmv4_6", "qwen3_5_text"},
    {"minicpmv4_7", "qwen3_5_text"},
    {"minimax_m3_vl", "minimax_m3_vl_text", "minimax_m3_vl_vision"},
    {"mistral3", "mistral", "pixtral"},
    {"mllama", "mllama_text_model"},
    {"modernvbert", "modernbert"},
    {"molmo2", "molmo2_text"},
    {"molmo3", "molmo3_text"},
    {"moss_transcribe_diarize", "qwen3"},
    {"muse_glimmer", "muse_glimmer_text", "muse_glimmer_vision"},
    {"muse_spark", "muse_spark_text", "muse_spark_vision"},
    {"musicflamingo", "qwen2"},
    {"omniasr", "llama"},
    {"ovis2", "qwen2"},
    {"ovis2_5", "qwen3", "ovis2_5_vision"},
    {"paddleocr_vl", "paddleocr_vl_text", "paddleocr_vl_vision", Flat::Maybe},
    {"paligemma", "gemma"},
    {"perception_lm", "llama"},
    {"pp_chart2table", "qwen2"},
    {"qianfan_ocr", "qwen3"},
    {"qwen2_5_omni_thinker", "qwen2_5_omni_text", "qwen2_5_omni_vision_encoder"},
    {"qwen2_5_vl", "qwen2_5_vl_text", "qwen2_5_vl_vision", Flat::Maybe},
    {"qwen2_audio", "qwen2"},
    {"qwen2_vl", "qwen2_vl_text", "qwen2_vl_vision", Flat::Maybe},
    {"qwen3_5", "qwen3_5_text", "qwen3_5_vision"},
    {"qwen3_5_moe", "qwen3_5_moe_text", "qwen3_5_moe_vision"},
    {"qwen3_asr", "qwen3"},
    {"qwen3_omni_moe_thinker", "qwen3_omni_moe_text", "qwen3_omni_moe_vision_encoder"},
    {"qwen3_vl", "qwen3_vl_text", "qwen3_vl_vision"},
    {"qwen3_vl_moe", "qwen3_vl_moe_text", "qwen3_vl_moe_vision"},
    {"qwen4", "qwen4_text", "qwen4_vision"},
    {"qwen4_exp", "qwen4_exp_text", "qwen4_exp_vision"},
    {"qwen4_moe", "qwen4_moe_text", "qwen4_moe_vision"},
    {"shieldgemma2", "gemma3_text"},
    {"siglip", "siglip_text_model", "siglip_vision_model"},
    {"smolvlm", "llama"},
    {"step3p7", "step3p5", "step3p5_vision"},
    {"t5gemma2_encoder", "t5gemma2_text"},
    {"ultravbert", "ultrabert"},
    {"unlimited_ocr", "unlimited_ocr_text"},
    {"vibevoice", "qwen2"},
    {"vibevoice_asr", "qwen2"},
    {"video_llama_3", "qwen2", "video_llama_3_vision"},
    {"video_llava", "llama"},
    {"vipllava", "llama"},

    // Under another key.
    {.type = "colmodernvbert", .text_type = "modernvbert", .text_key = "vlm_config"},
    {.type = "colpali", .text_type = "paligemma", .text_key = "vlm_config"},
    {.type = "colqwen2", .text_type = "qwen2_vl", .text_key = "vlm_config"},
    {.type = "lasr_ctc", .text_type = "lasr_encoder", .text_key = "encoder_config"},
    {.type = "pi0", .text_type = "paligemma", .text_key = "vlm_config"},
    {.type = "nemotron3_diarization",
     .text_type = "nemotron3_diarization_audio",
     .text_key = "audio_config"},
    {.type = "pi05", .text_type = "paligemma", .text_key = "vlm_config"},
    {.type = "qwen2_5_omni", .text_type = "qwen2_5_omni_thinker", .text_key = "thinker_config"},
    {.type = "qwen3_omni_moe", .text_type = "qwen3_omni_moe_thinker", .text_key = "thinker_config"},

    // A decoder and its encoder.
    two_stacks("cohere_asr_v2", "decoder_config", "cohere_asr_v2_decoder", "encoder_config",
               "cohere_asr_v2_encoder"),
    two_stacks("dia", "decoder_config", "dia_decoder", "encoder_config", "dia_encoder"),
    two_stacks("liquid_codec", "decoder_config", "liquid_codec_decoder", "encoder_config",
               "liquid_codec_encoder"),
    two_stacks("t5gemma", "decoder", "t5_gemma_module", "encoder", "t5_gemma_module"),
    two_stacks("t5gemma2", "decoder", "t5gemma2_decoder", "encoder", "t5gemma2_encoder"),

    // With defaults of their own.
    {.type = "glmasr",
     .text_type = "llama",
     .text_defaults =
         R"({"hidden_size": 2048, "num_attention_heads": 16, "num_hidden_layers": 28,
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

}  // namespace posenc::detail::models::hf
