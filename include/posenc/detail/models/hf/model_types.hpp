// One row for each model type, and the types that name, share or wrap another's row.
// `tests/run transformers` checks the rows against the models' code.
#pragma once

#include <string_view>

#include "posenc/detail/models/families.hpp"

namespace posenc::detail::models::families {

constexpr ModelType without_rope(Words names, int layers, int hidden, int heads, int max_positions,
                                 const Family& family) {
  return {names, Halves, 0.0, layers, hidden, heads, split, max_positions, whole, family};
}

constexpr ModelType own_code(Words names, double base, const Family& family = plain,
                             double fraction = whole, Pairing pairing = Halves,
                             int head_dim = split) {
  return {names, pairing, base, 0, 0, 0, head_dim, 0, fraction, family};
}

inline constexpr ModelType unlisted_type{"",    Halves, no_default, 0,        0, 0,
                                         split, 0,      1.0,        unlisted, 0, 0};

// clang-format off
inline constexpr ModelType model_types[] = {
  //                                       layers    heads   head      max
  // model_types        pairing        base     hidden       _dim   length  share  family
  {"EvollaModel evolla", Halves,       5e5, 32, 4096,  32, split,    8192, whole, plain},
  {"afmoe",             Halves,        1e4, 32, 2048,  16,   128,   16384, whole, afmoe},
  {"apertus apertus1p5_text", Halves, 12e6, 32, 4096,  32, split,   65536, whole, apertus},
  {"arcee",             Halves,        1e4, 32, 2560,  32, split,    4096, whole, plain},
  {"aria_text granite granite4_vision_text granitemoe granitemoeshared hyperclovax idefics llama "
   "olmo olmo2",        Halves,        1e4, 32, 4096,  32, split,    2048, whole, plain},
  {"axk1",              Interleaved,   1e4, 61, 7168,  64,    64,   32768, whole, deepseek},
  {"axk2",              Interleaved,   1e4, 48, 2048,  32,    32,  131072, whole, latent_dsa,
                        64, 128},
  {"bailing_hybrid",    Interleaved,   6e6, 42, 2560,  32,    64,  262144, whole, bailing3},
  {"bamba",             Halves,        1e4, 32, 4096,  32, split,  262144,   0.5, bamba},
  {"beam",              Halves,     varies, 52, 5120,  48,   128,    8192, whole, beam},
  {"bitnet",            Halves,        5e5, 30, 2560,  20, split,    2048, whole, plain},
  {"blt_global_transformer", Interleaved, 5e5, 25, 2048, 16, split,  4096, whole, plain},
  {"blt_local_decoder", Interleaved,   5e5,  9, 1024,  16, split,   24576, whole, plain},
  {"blt_local_encoder", Interleaved,   5e5,  1, 1024,  16, split,   24576, whole, plain},
  {"blt_patcher",       Interleaved,   1e4, 14,  768,  12, split,    8192, whole, plain},
  {"chameleon",         Halves,        1e4, 32, 4096,  32, split,    4096, whole, plain},
  {"codegen gptj",      Interleaved,   1e4, 28, 4096,  16, split,    2048, whole, gptj},
  {"cohere",            Interleaved,   5e5, 40, 8192,  64, split,    8192, whole, plain},
  {"cohere2",           Interleaved,   1e4, 40, 8192,  64, split,    8192, whole, cohere2},
  {"cohere2_moe",       Interleaved,   1e4, 40, 8192,  64,   128,    8192, whole, cohere_moe},
  {"cohere_asr_v2_decoder", Halves,    1e4,  8, 1024,   8,   128,    4096, whole, plain},
  {"cohere_asr_v2_encoder", Halves,    1e4, 48, 1280,   8, split,    5000, whole, plain},
  {"cohere_compass_vision qwen3_5_moe_vision qwen3_5_vision qwen3_omni_moe_vision_encoder "
   "qwen3_vl_moe_vision qwen3_vl_vision qwen4_exp_vision qwen4_moe_vision qwen4_vision",
                        Halves,        1e4, 27, 1152,  16, split,       0, whole, vision_table},
  {"cosmos3_edge_text", Halves,        1e8, 28, 2048,  16,   128,  131072, whole, cosmos3},
  {"csm",               Halves,        5e5, 16, 2048,  32, split,    2048, whole, plain},
  {"csm_depth_decoder_model", Halves,  5e5,  4, 1024,   8, split,      33, whole, plain},
  {"cwm",               Halves,        1e6, 64, 6144,  48,   128,  131072, whole, cwm},
  {"dbrx",              Halves,        1e4, 24, 2048,  16, split,    2048, whole, dbrx},
  {"deepseek_ocr2_text", Halves,       1e4, 32, 4096,  32, split,    2048, whole, derived},
  {"deepseek_v2",       Interleaved,   1e4, 32, 4096,  32,    64,    2048, whole, latent},
  {"deepseek_v3",       Interleaved,   1e4, 61, 7168, 128,    64,    4096, whole, deepseek},
  {"deepseek_v32",      Interleaved,   1e4, 61, 7168, 128,    64,  163840, whole, deepseek32},
  {"deepseek_v4",       Interleaved, varies, 43, 4096, 64,    64, 1048576, whole, deepseek4, 448},
  {"dia_decoder",       Halves,        1e4, 18, 2048,  16,   128,    3072, whole, plain},
  {"dia_encoder",       Halves,        1e4, 12, 1024,  16,   128,    1024, whole, plain},
  {"diffllama",         Halves,        1e4, 16, 2048,  32, split,    2048, whole, plain},
  {"diffusion_gemma_text gemma4_text", Halves, varies, 30, 2304, 8, 256, 131072, whole, gemma4},
  {"dinov3_vit",        Halves,        1e2, 12,  384,   6, split,       0, whole, dinov3},
  {"doge",              Halves,        1e4, 32, 1024,   8, split,    2048, whole, plain},
  {"dory",              Halves,     varies, 36, 2560,  16,   256,    8192, whole, dory},
  {"dots1",             Halves,        1e4, 62, 4608,  32, split,    2048, whole, plain},
  {"dots3_note_audio_encoder", Halves, 1e4, 32, 1280,  20, split,    6000,   0.5, derived},
  {"dots3_note_text",   Interleaved, varies, 46, 5120, 128,   64,  524288, whole, dots3},
  {"dots3_note_vision_encoder", Halves, 1e4, 42, 1536, 24, split,       0, whole, vision},
  {"edgetam_video",     Interleaved,   1e4,  2,  256,   1, split,       0, whole, sam_memory},
  {"efficientloftr",    Interleaved,   1e4,  4,  256,   8,   256,       0, whole, loftr},
  {"embedding_gemma2_text", Halves, varies, 24,  512,   4,   256,  262144, whole, gemma_embed},
  {"emu3_text_model",   Halves,        1e6, 32, 4096,  32, split,    9216, whole, plain},
  {"eomt_dinov3",       Halves,        1e2, 24, 1024,  16, split,       0, whole, eomt},
  {"ergo",              Interleaved,   1e6, 64, 8192,  64, split,  524288, whole, ergo},
  {"ernie4_5",          Interleaved,   5e5, 18, 1024,  16,   128,  131072, whole, plain},
  {"ernie4_5_moe",      Interleaved,   5e5, 28, 2560,  20, split,  131072, whole, plain},
  {"ernie4_5_vl_moe_text", Interleaved, 5e5, 28, 2560, 20, split,  131072, whole, ernie_vl},
  {"ernie4_5_vl_moe_vision", Halves,   1e4, 32, 1280,  16, split,       0, whole, vision},
  {"esm",               Halves,        1e4, 12,  768,  12, split,    1026, whole, esm},
  {"esmc",              Halves,        1e4, 80, 2560,  40, split,    2048, whole, plain},
  {"eurobert",          Halves,        1e4, 12,  768,  12, split,    8192, whole, plain},
  {"exaone",            Halves,        5e5, 32, 4096,  32, split,    4096, whole, exaone3},
  {"exaone4 exaone_moe", Halves,       1e4, 32, 4096,  32, split,    2048, whole, exaone4},
  {"exaone4_5_vision qwen2_5_omni_vision_encoder qwen2_5_vl_vision",
                        Halves,        1e4, 32, 3584,  16, split,       0, whole, vision},
  {"falcon",            Halves,        1e4, 32, 4544,  71, split,    2048, whole, falcon},
  {"falcon_h1",         Halves,        1e4, 32, 4096,  32, split,    8192, whole, plain},
  {"flex_olmo",         Halves,        5e5, 32, 4096,  32, split,    4096, whole, plain},
  {"flint",             Halves,        1e4, 49, 2048,  32,   128,  262144, whole, flint},
  {"gemma",             Halves,        1e4, 28, 3072,  16,   256,    8192, whole, plain},
  {"gemma2",            Halves,        1e4, 26, 2304,   8,   256,    8192, whole, gemma2},
  {"gemma3_text t5gemma2_decoder t5gemma2_text",
                        Halves,     varies, 26, 2304,   8,   256,  131072, whole, gemma3},
  {"gemma3n_text",      Halves,     varies, 35, 2048,   8,   256,   32768, whole, gemma3n},
  {"gemma4_unified_text", Halves,   varies, 30, 2304,   8,   256,  262144, whole, gemma4},
  {"gemma4_vision",     Halves,        1e2, 16,  768,  12,    64,  131072, whole, gemma4_vit},
  {"glm glm4",          Interleaved,   1e4, 40, 4096,  32,   128,  131072,   0.5, plain},
  {"glm4_moe",          Halves,        1e4, 46, 4096,  96, split,  131072,   0.5, plain},
  {"glm4_moe_lite",     Interleaved,   1e4, 47, 2048,  20,    64,  202752, whole, glm_lite, 192},
  {"glm4v_moe_text",    Halves,        1e4, 46, 4096,  96, split,   65536,   0.5, glm4v},
  {"glm4v_moe_vision glm4v_vision", Halves, 1e4, 24, 1536, 12, split,   0, whole, vision_table},
  {"glm4v_text",        Interleaved,   1e4, 40, 4096,  32, split,   32768,   1.0, glm4v},
  {"glm5_next_vision glm_ocr_vision", Halves, 1e4, 24, 1024, 16, split, 0, whole, vision},
  {"glm_image_text",    Halves,        1e4, 40, 4096,  32, split,  131072,   1.0, glm4v},
  {"glm_moe_dsa",       Interleaved,   1e4, 78, 6144,  64,    64,  202752, whole, latent_dsa, 192},
  {"glm_ocr_text",      Interleaved,   1e4, 16, 1024,  16, split,  131072,   1.0, glm4v},
  {"glmasr_encoder",    Halves,        1e4, 32, 1280,  20, split,    1500,   0.5, plain},
  {"gpt_neox",          Halves,        1e4, 44, 6144,  64, split,    2048,  0.25, neox},
  {"gpt_neox_japanese", Halves,        1e4, 32, 2560,  32, split,    2048,   1.0, neox},
  {"gpt_oss",           Halves,       15e4, 36, 2880,  64,    64,  131072, whole, gpt_oss},
  {"gradium_phonon_tts", Interleaved,  1e4,  6,  768,  12, split,    8192, whole, plain},
  {"granite_docling_text", Halves,     1e4, 28, 1024,  16, split,   32768, whole, plain},
  {"granite_swa",       Halves,        1e4, 24, 2560,  20, split,    8192, whole, own_bases},
  {"granitemoe_swa",    Halves,        1e4, 32, 4096,  32, split,    2048, whole, own_bases},
  {"granitemoehybrid",  Halves,        1e4, 32, 4096,  32, split,    2048, whole, granite4},
  {"gte",               Halves,       16e4, 12,  768,  12, split,    8192, whole, gte},
  {"helium",            Interleaved,   1e5, 24, 2560,  20,   128,    4096, whole, plain},
  {"higgs_audio_v2",    Halves,        1e4, 28, 3072,  24,   128,    2048, whole, higgs},
  {"hrm_text",          Halves,        1e4, 128, 1536, 12,   128,    2048, whole, hrm},
  {"hunyuan_v1_dense hunyuan_v1_moe", Halves, 1e4, 32, 4096, 32, split, 2048, whole, hunyuan},
  {"hy_v3",             Halves,   11158840, 80, 4096,  64,   128,  131072, whole, plain},
  {"hy_v4",             Interleaved,   1e4, 34, 2816,  32,    64,  262144, whole, latent_dsa, 192},
  {"hy_v4_vl_text",     Interleaved,   1e4, 78, 6144,  64,    64,  262144, whole, hy_vl, 192},
  {"inkling2_vision",   Interleaved,   1e4, 23, 1024,  16, split,       0, whole, inkling_vit},
  {"internlm3",         Halves,        1e4, 48, 4096,  32,   128,   32768, whole, plain},
  {"iquestcoder",       Halves,        1e4, 80, 5120,  40,   128,  131072, whole, plain},
  {"jais2",             Halves,        1e4, 32, 3328,  26, split,    8192, whole, plain},
  {"jetmoe",            Halves,        1e4, 12, 2048,  32,   128,    4096, whole, jetmoe},
  {"jina_embeddings_v3", Halves,       2e4, 24, 1024,  16, split,    8194, whole, plain},
  {"kimi_k25_vision",   Interleaved,   1e4, 27, 1152,  16, split,       0, whole, kimi_vit},
  {"kolibri1",          Halves,        1e4, 50, 2560,  48,   128,  262144, whole, kolibri},
  {"kolibri1_1",        Halves,        1e4, 50, 2560,  48,   128,  262144, whole, kolibri_dsa},
  {"kyutai_speech_to_text", Halves,    1e4, 48, 2048,  32, split,     750, whole, plain},
  {"laguna",            Halves,     varies, 40, 2048,  48,   128,  131072,   1.0, laguna},
  {"lara_mini",         Halves,        1e4, 34, 1024,  16,   128,  131072, whole, lara},
  {"lasr_encoder",      Halves,        1e4, 17,  512,   8, split,   10000, whole, plain},
  {"lfm2",              Halves,        1e6, 32, 2560,  32, split,  128000, whole, lfm2},
  {"lfm2_moe",          Halves,        1e6, 32, 2048,  32, split,  128000, whole, lfm2},
  {"lfm3",              Halves,     varies, 24, 2048,  16,   128,  128000, whole, lfm3},
  {"lfm3_vl_vision",    Halves,        1e6, 14, 1024,  16, split,       0, whole, lfm3_vit},
  {"liquid_codec_decoder", Halves,  varies,  8,  512,   8,    64,  131072, whole, liquid_decoder},
  {"liquid_codec_encoder", Halves,  varies,  8,  512,   8,    64,  131072, whole, liquid_encoder},
  {"llama4_text",       Interleaved,   5e5, 48, 5120,  40,   128,  131072, whole, llama4},
  {"llama4_vision_model", Interleaved, 1e4, 34,  768,  16, split,       0, whole, llama4_vit},
  {"llava_onevision1_5_vision", Halves, 1e4, 24, 1024, 16, split,       0, whole, class_vit},
  {"longcat_flash",     Interleaved,   1e7, 28, 6144,  64,    64,  131072, whole, longcat},
  {"mellum",            Halves,     varies, 28, 2304,  32,   128,  131072, whole, mellum},
  {"mimi mimi_decoder mimi_encoder", Halves, 1e4, 8, 512, 8, split,  8000, whole, plain},
  {"mimo_v2_flash",     Halves,     varies, 48, 4096,  64,   192,  131072, 0.334, mimo},
  {"minicpm3",          Halves,        1e4, 62, 2560,  40,    32,   32768, whole, latent, 64, 256},
  {"minicpm5_moe",      Halves,        5e6, 28, 2048,  32,   128,  524288, whole, plain},
  {"minimax",           Halves,        1e6, 32, 4096,  32, split,  131072, whole, minimax},
  {"minimax_m2",        Halves,        5e6, 62, 3072,  48,   128,  196608,   1.0, with_width},
  {"minimax_m3_vl_text", Halves,       5e6, 60, 6144,  64,   128,  524288,   1.0, minimax_m3},
  {"minimax_m3_vl_vision", Halves,     1e4, 32, 1280,  16, split,       0, whole, video_vit},
  {"ministral mistral voxtral_realtime_text",
                        Halves,        1e4, 32, 4096,  32, split,  131072, whole, plain},
  {"ministral3",        Halves,        1e4, 34, 4096,  32,   128,  262144, whole, ministral3},
  {"mistral4",          Interleaved,   1e4, 36, 4096,  32,    64, 1048576, whole, mistral4,
                        64, 256},
  {"mixtral",           Halves,        1e6, 32, 4096,  32, split,  131072, whole, plain},
  {"mlcd mlcd_vision_model", Halves,   1e4, 48, 1664,  16, split,       0, whole, mlcd},
  {"mllama_text_model", Halves,        5e5, 40, 4096,  32, split,  131072, whole, mllama},
  {"modernbert modernbert-decoder", Halves, varies, 22, 768, 12, split, 8192, whole, modernbert},
  {"molmo2_text",       Halves,        1e4, 36, 4096,  32,   128,   36864, whole, molmo2},
  {"molmo3_text",       Halves,        5e6, 36, 2560,  32,   128,   16384, whole, plain},
  {"moonshine",         Interleaved,   1e4,  6,  288,   8, split,     512,   0.9, moonshine},
  {"moonshine_streaming", Interleaved, 1e4,  6,  320,   8, split,    4096,   1.0, streaming},
  {"moshi",             Halves,        1e4, 32, 4096,  32, split,    3000, whole, plain},
  {"muse_glimmer_assistant", Halves,   5e5,  5, 6656,  32,   128,  131072, whole, plain},
  {"muse_glimmer_text", Halves,        1e4, 52, 6656,  32,   128,  131072, whole, muse},
  {"muse_glimmer_vision muse_spark_vision",
                        Halves,        1e4, 50, 1536,  16, split,    1024, whole, muse_vit},
  {"muse_spark_text",   Halves,        1e4, 62, 8192, 128,    64, 1048576, whole, muse_spark},
  {"nanochat",          Halves,        1e4, 12,  768,   6, split,    2048, whole, nanochat},
  {"nemotron",          Halves,        1e4, 32, 6144,  48, split,    4096,   0.5, plain},
  {"nemotron3_5_transcribe_asr_audio", Halves, 1e4, 32, 1280, 10, split, 5000, 1.0, transcribe},
  {"nemotron3_diarization_audio", Halves, 1e4, 31, 512, 8, split,    5000,   1.0, plain},
  {"neomme",            Halves,     varies, 17, 1024,  16,    64,   16384,   1.0, neomme},
  {"nomic_bert",        Halves,        1e3, 12,  768,  12, split,    2048, whole, nomic},
  {"olmo3",             Halves,     varies, 32, 4096,  32, split,    2048, whole, olmo3},
  {"olmo_hybrid",       Halves,        1e4, 32, 3840,  30, split,   65536, whole, olmo_nope},
  {"olmoe",             Halves,        1e4, 16, 2048,  16, split,    4096, whole, plain},
  {"openai_privacy_filter", Interleaved, 15e4, 8, 640, 14,    64,  131072, whole, gpt_oss},
  {"ovis2_5_vision",    Halves,        1e4, 27, 1152,  16, split,    1024, whole, vision_table},
  {"paddleocr_vl_text", Halves,        5e5, 18, 1024,  16,   128,  131072, whole, qwen2_vl},
  {"paddleocr_vl_vision", Halves,      1e4, 27, 1152,  16, split,       0, whole, paddle_vit},
  {"param2moe",         Halves,        5e5, 21, 2048,  32,    64,   32768,   1.0, plain},
  {"pe_audio_encoder",  Interleaved,   2e4,  6, 1792,  14,   128,   10000, whole, plain},
  {"persimmon",         Halves,        1e4, 36, 4096,  64, split,   16384,   0.5, plain},
  {"phi",               Halves,        1e4, 24, 2048,  32, split,    2048,   0.5, plain},
  {"phi3",              Halves,        1e4, 32, 3072,  32, split,    4096,   1.0, phi3},
  {"phi4_multimodal",   Halves,        1e4, 32, 3072,  32, split,  131072,   1.0, phi3},
  {"phimoe",            Halves,        1e6, 32, 4096,  32, split,  131072, whole, phimoe},
  {"pixtral",           Halves,        1e4, 24, 1024,  16, split,       0, whole, pixtral},
  {"pocket_tts",        Halves,        1e4,  6, 1024,  16, split,    8192, whole, plain},
  {"pocket_tts_audio_tokenizer pocket_tts_audio_tokenizer_decoder "
   "pocket_tts_audio_tokenizer_encoder", Halves, 1e4, 2, 512, 8, split, 8000, whole, plain},
  {"qwen2",             Halves,        1e4, 32, 4096,  32, split,   32768, whole, plain},
  {"qwen2_5_omni_talker", Halves,      1e6, 28, 3584,  28,   128,   32768, whole, qwen2_vl},
  {"qwen2_5_omni_text", Halves,        1e6, 28, 3584,  28, split,   32768, whole, qwen2_vl},
  {"qwen2_5_vl_text qwen2_vl_text", Halves, 1e6, 80, 8192, 64, split, 32768, whole, qwen2_vl},
  {"qwen2_moe",         Halves,        1e4, 24, 2048,  16, split,   32768, whole, plain},
  {"qwen2_vl_vision",   Halves,        1e4, 32, 1280,  16, split,       0, whole, qwen2_vit},
  {"qwen3",             Halves,        1e4, 32, 4096,  32,   128,   32768, whole, plain},
  {"qwen3_5_moe_text",  Halves,        1e4, 40, 2048,  16,   256,   32768,  0.25, qwen3_5},
  {"qwen3_5_text",      Halves,        1e4, 32, 4096,  16,   256,   32768,  0.25, qwen3_5},
  {"qwen3_moe",         Halves,        1e4, 24, 2048,  32, split,   32768, whole, plain},
  {"qwen3_next",        Halves,        1e4, 48, 2048,  16,   256,   32768,  0.25, qwen3_next},
  {"qwen3_omni_moe_talker_code_predictor", Halves, 1e4, 5, 1024, 16, 128, 32768, whole, plain},
  {"qwen3_omni_moe_talker_text", Halves, 1e4, 20, 1024, 16, split,  32768, whole, qwen3_vl},
  {"qwen3_omni_moe_text", Halves,      1e6, 28, 2048,  28, split,   32768, whole, qwen3_vl},
  {"qwen3_vl_moe_text", Halves,        5e5, 24, 2048,  16, split,  128000, whole, qwen3_vl},
  {"qwen3_vl_text",     Halves,        5e5, 32, 4096,  32,   128,  128000, whole, qwen3_vl},
  {"qwen4_exp_text qwen4_moe_text qwen4_text", Halves, 1e4, 40, 2048, 16, 256, 32768, 1.0, qwen4},
  {"recurrent_gemma",   Halves,        1e4, 26, 2560,  10, split,       0,   0.5, griffin},
  {"roformer",          Interleaved,   1e4, 12,  768,  12, split,    1536, whole, roformer},
  {"sam2_video sam3_tracker_video", Interleaved, 1e4, 4, 256, 1, split, 0, whole, sam_memory},
  {"sam3_vit_model",    Interleaved,   1e4, 32, 1024,  16, split,       0, whole, sam3_vit},
  {"sapiens2",          Halves,        1e2, 24, 1024,  16, split,       0, whole, sapiens},
  {"sarvam_mla",        Interleaved,   1e4, 32, 4096,  64,    64,    4096, whole, deepseek},
  {"sarvam_moe",        Halves,        8e6, 19, 4096,  64,    64,  131072,   1.0, plain},
  {"seed_oss",          Halves,        1e4, 64, 4096,  80,   128,  524288, whole, plain},
  {"smollm3",           Halves,        2e6, 36, 2048,  16, split,   32768, whole, smollm3},
  {"solar_open",        Halves,        1e6, 48, 4096,  64,   128,  131072,   1.0, plain},
  {"stablelm",          Halves,        1e4, 32, 2560,  32, split,    4096,  0.25, plain},
  {"starcoder2",        Halves,        1e4, 30, 3072,  24, split,    4096, whole, plain},
  {"step3p5",           Halves,     varies, 45, 4096,  64,   128,  128000,   1.0, step3},
  {"step3p5_vision",    Interleaved,   1e4, 47, 1536,  16, split,    2704, whole, column_vit},
  {"t5_gemma_module vaultgemma", Halves, 1e4, 26, 2304, 8,   256,    8192, whole, plain},
  {"timesfm2_5",        Halves,        1e4, 20, 1280,  16,    80,   16384, whole, plain},
  {"ultrabert",         Halves,     varies, 32, 4096,  32, split,   32768, whole, ultrabert},
  {"unlimited_ocr_text", Halves,       1e4, 12, 1280,  10, split,   32768, whole, derived},
  {"video_llama_3_vision", Halves,     1e4, 12,  768,  12, split,       0, whole, video_llama_vit},
  {"voxtral_realtime_encoder", Halves, 1e4, 32, 1280,  32,    64,    1500, whole, plain},
  {"youtu",             Interleaved,   1e4, 32, 2048,  16,    64,  131072, whole, deepseek},
  {"zamba2",            Halves,        1e4, 54, 2560,  32, split,    4096, whole, zamba2},
  {"zaya",              Halves,     varies, 40, 2048,   8,   128,  131072,   1.0, zaya},

  // Models without RoPE.
  //                                                          hidden          max
  //           model_types                            layers       heads  length  family
  without_rope("albert",                                  12,  128,  64,   512, albert),
  without_rope("bart mbart",                              12, 1024,  16,  1024, bart),
  without_rope("bert ernie",                              12,  768,  12,   512, bert),
  without_rope("big_bird",                                12,  768,  12,  4096, bert),
  without_rope("biogpt",                                  24, 1024,  16,  1024, biogpt),
  without_rope("blip_text_model",                         12,  768,   8,   512, bert),
  without_rope("bloom",                                    2,   64,   8,     0, bloom),
  without_rope("camembert data2vec-text longformer roberta xlm-roberta", 12, 768, 12, 512, roberta),
  without_rope("clip_text_model",                         12,  512,   8,    77, bert),
  without_rope("clip_vision_model",                       12,  768,  12,     0, clip_vit),
  without_rope("deit",                                    12,  768,  12,     0, deit),
  without_rope("dinov2",                                  12,  768,  12,     0, dinov2),
  without_rope("dinov2_with_registers",                   12,  768,  12,     0, dinov2_registers),
  without_rope("distilbert",                               6,  768,  12,   512, distilbert),
  without_rope("electra",                                 12,  128,   4,   512, albert),
  without_rope("falcon_mamba jamba mamba rwkv",           32,    0,   0,     0, no_positions),
  without_rope("git",                                      6,  768,  12,  1024, bert),
  without_rope("glm5_next_text",                          45,    0,   0,     0, no_positions),
  without_rope("gpt2 gpt_bigcode",                        12,  768,  12,  1024, gpt2),
  without_rope("gpt_neo",                                 24, 2048,  16,  2048, gpt_neo),
  without_rope("kimi_linear",                             27,    0,   0,     0, no_positions),
  without_rope("m2m_100 nllb-moe",                        12, 1024,  16,  1024, m2m),
  without_rope("mamba2",                                  64,    0,   0,     0, no_positions),
  without_rope("marian pegasus",                          12, 1024,  16,  1024, marian),
  without_rope("mpnet",                                   12,  768,  12,   512, mpnet),
  without_rope("mpt",                                     24, 2048,  16,  2048, mpt),
  without_rope("mt5",                                      8,  512,   6,     0, t5),
  without_rope("nemotron_h",                               4,    0,   0,     0, no_positions),
  without_rope("openai-gpt",                              12,  768,  12,   512, gpt2),
  without_rope("opt",                                     12,  768,  12,  2048, opt),
  without_rope("siglip_text_model",                       12,  768,  12,    64, bert),
  without_rope("siglip_vision_model",                     12,  768,  12,     0, siglip_vit),
  without_rope("switch_transformers",                     12,  768,  12,     0, t5),
  without_rope("t5",                                       6,  512,   8,     0, t5),
  without_rope("trocr",                                   12, 1024,  16,   512, trocr),
  without_rope("umt5",                                     8,  512,   6,     0, umt5),
  without_rope("vit",                                     12,  768,  12,     0, vit),
  without_rope("whisper",                                  4,  384,   6,   448, whisper),
  without_rope("xlm-roberta-xl",                          36, 2560,  32,   514, roberta),

  // Models that ship their own code. tests/transformers/own_code.py names each row's source.
  own_code("PanguEmbedded minicpmo minicpmv molmo ouro", no_default),
  own_code("acestep",                                          1e6, plain, whole, Halves, 128),
  own_code("baichuan_13b jina_bert_v2",                 no_default, alibi),
  own_code("baichuan_7b deepseek internlm2 mimo minicpm orion", 1e4),
  own_code("bailing_moe",                                      1e4, with_width, 1.0),
  own_code("bailing_moe_v2",                            no_default, with_width, 0.5),
  own_code("bailing_moe_v2_5", no_default, bailing25, 1.0, Interleaved, 64),
  own_code("chatglm2 chatglm3",                                1e4, chatglm, 0.5, Interleaved),
  own_code("grok2",                                     no_default, grok2, whole, Halves, 128),
  own_code("jina_xlm_roberta",                          no_default, jina3),
  own_code("mimo_v2",                                       varies, mimo, 1.0),
  own_code("molmoe",                                           1e4, molmoe, whole, Interleaved),
  own_code("nanbeige",                                         5e4),
  own_code("nemotron-nas",                                     1e4, nemotron_nas),
  own_code("new",                                       no_default, gte),
  own_code("openelm",                                          1e4, openelm),
  own_code("phi3_v",                                           1e4, phi3),
  own_code("phi3small",                                        1e6, phi3_small),
  own_code("phi4mm",                                           1e4, phi3, 1.0),
  own_code("qwen",                                             1e4, qwen1, 1.0),
  own_code("qwen3_asr_text",                                   5e6, qwen3_vl, whole, Halves, 128),
  own_code("qwen3_tts_talker",                                 1e4, qwen3_vl),
  own_code("qwen3_tts_talker_code_predictor",                  1e4, plain, whole, Halves, 128),
  own_code("spark2_5",                                      varies, spark, 1.0),
  own_code("stablelm_epoch",                                   1e4, stablelm1, 0.25),
  own_code("xverse",                                           1e4, xverse),
  {"deepseek_v41_text", Interleaved, varies,  0,    0,   0,    64,       0, whole, deepseek4, 448},
};
// clang-format on

}  // namespace posenc::detail::models::families

namespace posenc::detail::models::hf {

/// Tells apart models that share a type. It gives the other's row, or "" for the type's own.
struct Variant {
  Words names;
  std::string_view (*row)(const Field& config);
};

// clang-format off
inline constexpr Variant variants[] = {
  {"baichuan", [](const Field& config) -> std::string_view {
    const Field width = config["hidden_size"];
    if (width.is(4096)) return "baichuan_7b";
    if (width.is(5120)) return "baichuan_13b";
    width.fail({"is ", width.shown(),
                ", which is neither Baichuan 7B's, with RoPE, nor 13B's, with ALiBi. Nothing else "
                "tells them apart, so set .model_type to \"baichuan_7b\" or \"baichuan_13b\""});
  }},

  {"bailing_moe", [](const Field& config) -> std::string_view {
    return first_architecture(config).starts_with("BailingMoeV2") ? "bailing_moe_v2" : "";
  }},

  // jina-embeddings v2 and MosaicBERT. The second keeps BERT's position_embedding_type.
  {"bert", [](const Field& config) -> std::string_view {
    const bool says_so = config["position_embedding_type"].is_word("alibi");
    return config["alibi_starting_size"] || says_so ? "jina_bert_v2" : "";
  }},

  {"xlm-roberta", [](const Field& config) -> std::string_view {
    return config["position_embedding_type"].is_word("rotary") ? "jina_xlm_roberta" : "";
  }},

  // DeepSeek-VL2-Tiny and DeepSeek-OCR switch latent attention off, and then run Llama's.
  {"deepseek_v2", [](const Field& config) -> std::string_view {
    return config["qk_rope_head_dim"].is(0) || config["use_mla"].is_false() ? "deepseek" : "";
  }},

  {"git", [](const Field& config) -> std::string_view {
    const bool is_grok = first_architecture(config).starts_with("Grok") ||
                         (config.peek("rope_theta") && config["num_local_experts"]);
    return is_grok ? "grok2" : "";
  }},

  {"molmo", [](const Field& config) -> std::string_view {
    return config["d_model"] && !config["hidden_size"] ? "molmoe" : "";
  }},

  {"chatglm", [](const Field& config) -> std::string_view {
    if (config["position_encoding_2d"] || config["inner_hidden_size"]) return "chatglm_6b";
    const Field ratio = config["rope_ratio"];
    // Only GLM-4 has a vocabulary larger than ChatGLM2's and ChatGLM3's.
    if (!ratio || ratio.is(1) || config["padded_vocab_size"].count(1) > 65'024) return "chatglm3";
    ratio.fail({"is ", ratio.shown(),
                ", which divides the positions in ChatGLM2 and multiplies the base in ChatGLM3. "
                "Their configs are alike, so set .model_type to \"chatglm2\" or \"chatglm3\""});
  }},

  // Ling 2.5 shares the type of Ling 3.
  {"bailing_hybrid", [](const Field& config) -> std::string_view {
    const std::string_view name = first_architecture(config);
    const bool has_older_keys = config["linear_silu"] && !config["short_conv_kernel_size"];
    const bool is_older = name.starts_with("BailingMoeV") ? name.starts_with("BailingMoeV2")
                                                          : has_older_keys;
    return is_older ? "bailing_moe_v2_5" : "";
  }},
};
// clang-format on

/// Names that configs give to a model type in the table, in lower case.
struct Alias {
  Words names;
  std::string_view means;
};

inline constexpr Alias aliases[] = {
    {"evollamodel", "EvollaModel"},
    {"exaone4_5_text", "exaone4"},
    {"gpt_neox_reward_model", "gpt_neox"},
    {"kimi_k2", "deepseek_v3"},
    {"llava_llama", "llama"},
    {"llava_mistral", "mistral"},
    {"llava_qwen2", "qwen2"},
    {"longcat_flash_ngram", "longcat_flash"},
    {"minimax_m1 minimax_text_01", "minimax"},
    {"minimax_m3", "minimax_m3_vl_text"},
    {"panguembedded", "PanguEmbedded"},
    {"refinedweb refinedwebmodel", "falcon"},
};

/// These are refused, whatever pairing the caller gives.
inline constexpr Unsupported unsupported[] = {
    {"fsmt speech_to_text vit_mae xglm",
     "has no RoPE: it adds a table of positions (see SinusoidalPE), in a way that is not "
     "described"},
    {"deberta deberta-v2 gemma3n_audio inkling2_loop_text inkling2_text longt5 xlnet",
     "has no RoPE: it learns relative positions, in a way that is not described"},
    {"apertus1p5_vision_tokenizer granite_docling_vision",
     "has no RoPE, and its positions are not described"},

    {"blt deepseek_ocr2_vision esmfold2 nemotron3_5_transcribe_audio pe_audio_video pe_video "
     "qwen2_5_omni_token2wav sam3_vision_model",
     "has parts with configs of their own; name one in .sub_config"},
    {"chatglm_6b",
     "is ChatGLM-6B, which pairs channels within each of two axes' halves of the head"},
    {"clvp_encoder", "rotates values as well as queries and keys"},
    {"cohere_compass_text", "reorders its frequencies by position axis"},
    {"falcon_perception",
     "rotates part of each head by image coordinates, in directions that its weights hold"},
    {"hunyuan_vl_text vjepa2", "can turn the two channels of a pair by different angles"},
    {"lightglue", "learns its angles from keypoint coordinates"},
    // Its Pixtral tower is stored interleaved, unlike any other, so the tower's type would mislead.
    {"mistral_large4 mistral_large4_text",
     "learns its frequencies, so the weights hold them and the config does not", true},
    {"neucodec xcodec2", "rotates by the index of the head, not of the token"},
    {"deepseek_ocr2_encoder nemotron3_5_transcribe_word_timestamp pe_audio_video_encoder "
     "pe_video_encoder",
     "has not been checked against its own code"},
    {"qwen2_5_omni_dit", "rotates only its first head"},
    {"seamless_m4t wav2vec2-bert wav2vec2-conformer",
     "rotates, if at all, before the query and key projections"},
};

/// Whether older configs have the language model's keys at the top level.
enum class Flat {
  Never,
  Maybe,
  IfSized,  ///< transformers does not read them there, so the config must show that it has them.
};

/// Model types, mostly multimodal, whose config nests the language model's config under a key.
struct Wrapper {
  Words names;
  /// Assumed if the inner config names no type. One that starts with _ follows the wrapper's own.
  std::string_view text_type;
  std::string_view vision_type{};  ///< Likewise, for its vision_config.
  Flat flat = Flat::Never;
  std::string_view text_key = "text_config";
  std::string_view encoder_key{};  ///< The encoder's key, if the language model is a decoder.
  std::string_view encoder_type{};
  std::string_view text_defaults{};  ///< JSON that replaces the inner type's own defaults.
  bool has_own_rope = false;  ///< The RoPE keys at its top level are not the language model's.
};

inline constexpr Wrapper wrappers[] = {
    {"apertus1p5 aria cosmos3_edge deepseek_ocr2 deepseek_v41 diffusion_gemma embedding_gemma2 "
     "gemma3n gemma4_unified granite_docling hy_v4_vl molmo2 unlimited_ocr",
     "_text"},
    {"blip emu3 mllama", "_text_model"},
    {"clip siglip", "_text_model", "_vision_model"},
    {"cohere_compass gemma4 glm5_next inkling2 minimax_m3_vl muse_glimmer muse_spark qwen3_5 "
     "qwen3_5_moe qwen3_vl qwen3_vl_moe qwen4 qwen4_exp qwen4_moe",
     "_text", "_vision"},
    {"dots3_note", "_text", "_vision_encoder"},
    {"ernie4_5_vl_moe glm4v glm4v_moe glm_ocr paddleocr_vl qwen2_5_vl qwen2_vl", "_text", "_vision",
     Flat::Maybe},
    {"gemma3", "_text", "", Flat::IfSized},
    {"glm_image hunyuan_vl", "_text", "", Flat::Maybe},
    {"llama4", "_text", "_vision_model"},
    {"audioflamingo3 fast_vlm got_ocr2 internvl llava_onevision ovis2 pp_chart2table qwen2_audio "
     "vibevoice vibevoice_asr",
     "qwen2"},
    {"aya_vision cohere2_vision", "cohere2"},
    {"bailing_moe_v3_vl", "bailing_hybrid"},
    {"cosmos3_omni", "qwen3_vl_text", "qwen3_vl_vision"},
    {"deepseek_vl deepseek_vl_hybrid granite4_vision idefics3 janus llava_next llava_next_video "
     "omniasr perception_lm smolvlm video_llava vipllava",
     "llama"},
    {"exaone4_5", "exaone4", "_vision"},
    {"fun_asr_nano moss_transcribe_diarize qianfan_ocr qwen3_asr", "qwen3"},
    {"glm46v glmga", "glm4v_text", "glm4v_vision"},
    {"granite_speech granite_speech_plus", "granite"},
    {"hyperclovax_vision_v2", "hyperclovax", "qwen2_5_vl_vision"},
    {"idefics2", "mistral"},
    {"jev minicpm_ocr minicpmv4_6 minicpmv4_7", "qwen3_5_text"},
    {"kimi_k25", "deepseek_v3", "_vision"},
    {"lfm2_vl", "lfm2"},
    {"lfm3_vl", "lfm3", "_vision"},
    {"lighton_ocr", "qwen3", "pixtral"},
    {"llava", "llama", "", Flat::IfSized},
    {"llava_onevision1_5 ovis2_5", "qwen3", "_vision"},
    {"mistral3", "mistral", "pixtral"},
    {"modernvbert", "modernbert"},
    {"paligemma", "gemma"},
    {"qwen2_5_omni_thinker", "qwen2_5_omni_text", "qwen2_5_omni_vision_encoder"},
    {"qwen3_omni_moe_thinker", "qwen3_omni_moe_text", "qwen3_omni_moe_vision_encoder"},
    {"shieldgemma2", "gemma3_text"},
    {"step3p7", "step3p5", "step3p5_vision"},
    {"t5gemma2_encoder", "t5gemma2_text"},
    {"ultravbert", "ultrabert"},
    {"video_llama_3", "qwen2", "_vision"},
    {"fuyu", "persimmon"},
    {.names = "molmo3", .text_type = "_text", .has_own_rope = true},
    {.names = "musicflamingo", .text_type = "qwen2", .has_own_rope = true},

    // Under another key.
    {"colmodernvbert", "modernvbert", "", Flat::Never, "vlm_config"},
    {"colpali pi0 pi05", "paligemma", "", Flat::Never, "vlm_config"},
    {"colqwen2", "qwen2_vl", "", Flat::Never, "vlm_config"},
    {"lasr_ctc", "lasr_encoder", "", Flat::Never, "encoder_config"},
    {"nemotron3_diarization", "_audio", "", Flat::Never, "audio_config"},
    {"qwen2_5_omni qwen3_omni_moe", "_thinker", "", Flat::Never, "thinker_config"},
    {"qwen3_tts", "_talker", "", Flat::Never, "talker_config"},

    // A decoder and its encoder.
    {"cohere_asr_v2 dia liquid_codec", "_decoder", "", Flat::Never, "decoder_config",
     "encoder_config", "_encoder"},
    {"encoder-decoder vision-encoder-decoder", "", "", Flat::Never, "decoder", "encoder"},
    {"t5gemma", "t5_gemma_module", "", Flat::Never, "decoder", "encoder", "t5_gemma_module"},
    {"t5gemma2", "_decoder", "", Flat::Never, "decoder", "encoder", "_encoder"},

    // With defaults of their own.
    {.names = "deepseek_vl_v2 deepseek_ocr deepseek-ocr",
     .text_type = "deepseek_v2",
     .flat = Flat::IfSized,
     .text_key = "language_config",
     .text_defaults = R"({"num_hidden_layers": 30})"},
    {.names = "glmasr",
     .text_type = "llama",
     .text_defaults =
         R"({"hidden_size": 2048, "num_attention_heads": 16, "num_hidden_layers": 28,
         "max_position_embeddings": 8192, "rope_parameters": {"rope_theta": 1e4}})"},
    {.names = "pe_audio",
     .text_type = "modernbert",
     .text_defaults = R"({"hidden_size": 1024, "num_attention_heads": 16})"},
    {.names = "voxtral",
     .text_type = "llama",
     .text_defaults = R"({"head_dim": 128, "max_position_embeddings": 131072, "rope_theta": 1e8})"},
    {.names = "voxtral_realtime",
     .text_type = "voxtral_realtime_text",
     .text_defaults = R"({"head_dim": 128, "max_position_embeddings": 131072, "rope_theta": 1e6})"},
};

}  // namespace posenc::detail::models::hf
