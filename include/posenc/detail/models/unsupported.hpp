// Model types that are known and refused, whatever pairing the caller gives.
#pragma once

#include <span>
#include <string_view>

#include "posenc/detail/models/text.hpp"

namespace posenc::detail::models {

struct Unsupported {
  std::string_view types;  ///< Separated by spaces.
  std::string_view reason;
};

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
    {"mistral_large4 mistral_large4_text",
     "learns its frequencies, so the weights hold them and the config does not"},
    {"neucodec xcodec2", "rotates by the index of the head, not of the token"},
    {"deepseek_ocr2_encoder nemotron3_5_transcribe_word_timestamp pe_audio_video_encoder "
     "pe_video_encoder",
     "has not been checked against its own code"},
    {"qwen2_5_omni_dit", "rotates only its first head"},
    {"seamless_m4t wav2vec2-bert wav2vec2-conformer",
     "rotates, if at all, before the query and key projections"},
};

/// Empty for a type that is not refused.
inline std::string_view reason_in(std::span<const Unsupported> groups, std::string_view type) {
  for (const Unsupported& group : groups) {
    if (has_word(group.types, ' ', type)) return group.reason;
  }
  return "";
}

}  // namespace posenc::detail::models
