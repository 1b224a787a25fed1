// ModelType types that are known and refused, whatever pairing the caller gives.
#pragma once

#include <string_view>

namespace posenc::detail::models {

struct Unsupported {
  std::string_view types;  ///< Separated by spaces.
  std::string_view reason;
};

inline constexpr Unsupported unsupported[] = {
    {"albert bart bert big_bird biogpt blip_text_model camembert clip_text_model clip_vision_model "
     "deit dinov2 distilbert electra gpt2 gpt_bigcode gpt_neo longformer mbart openai-gpt opt "
     "roberta siglip_text_model siglip_vision_model vit xlm-roberta",
     "has no RoPE: it adds a table of positions (see LearnedPE)"},
    {"fsmt m2m_100 marian pegasus speech_to_text vit_mae whisper xglm",
     "has no RoPE: it adds a table of positions (see SinusoidalPE)"},
    {"bloom mpt", "has no RoPE: it biases the scores (see ALiBi)"},
    {"deberta deberta-v2 gemma3n_audio longt5 mpnet mt5 t5 umt5 xlnet",
     "has no RoPE: it learns relative positions"},
    {"falcon_mamba glm5_next_text jamba kimi_linear mamba mamba2 nemotron_h rwkv",
     "has no RoPE: its recurrent layers carry the order"},

    {"blt deepseek_ocr2_vision esmfold2 pe_audio_video pe_video qwen2_5_omni_token2wav "
     "sam3_vision_model",
     "has parts with configs of their own; name one in .sub_config"},
    {"clvp_encoder deepseek_v4", "rotates values as well as queries and keys"},
    {"cohere_compass_text", "reorders its frequencies by position axis"},
    {"dinov3_vit eomt_dinov3 sapiens2", "rotates by patch coordinates scaled to the image"},
    {"edgetam_video efficientloftr llama4_vision_model sam2_video sam3_tracker_video "
     "sam3_vit_model",
     "rotates by a feature grid that its own code lays out"},
    {"gemma4_vision", "pairs channels within each axis's half of the head"},
    {"hunyuan_vl_text vjepa2", "can turn the two channels of a pair by different angles"},
    {"kimi_k25_vision", "alternates column and row, on weights that are permuted when loaded"},
    {"lightglue", "learns its angles from keypoint coordinates"},
    {"neucodec xcodec2", "rotates by the index of the head, not of the token"},
    {"deepseek_ocr2_encoder pe_audio_video_encoder pe_video_encoder",
     "has not been checked against its own code"},
    {"qwen2_5_omni_dit", "rotates only its first head"},
    {"seamless_m4t wav2vec2-bert wav2vec2-conformer",
     "rotates, if at all, before the query and key projections"},
};

}  // namespace posenc::detail::models
