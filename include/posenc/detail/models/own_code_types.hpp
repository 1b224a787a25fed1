// Model types that transformers lacks, whose checkpoints ship with their own code.
#pragma once

#include "posenc/detail/models/families.hpp"
#include "posenc/detail/models/rotary_types.hpp"

namespace posenc::detail::models::families {

constexpr Family chatglm(Dialect dialect) {
  return {.dialect = dialect,
          .layers_keys = {"num_layers"},
          .head_dim_keys = {"kv_channels"},
          .has_block = false};
}

inline constexpr Family chatglm2 = chatglm(Dialect::ChatGlm2);
inline constexpr Family chatglm3 = chatglm(Dialect::ChatGlm3);
inline constexpr Family deci{.dialect = Dialect::NemotronNas};
inline constexpr Family jina3{.base_keys = {"rope_theta", "rotary_emb_base"}};
inline constexpr Family openelm{.layers_keys = {"num_transformer_layers"},
                                .base_keys = {"rope_freq_constant"},
                                .has_block = false};
inline constexpr Family phi3_small{.dialect = Dialect::Phi3Small,
                                   .base_keys = {"rope_embedding_base"},
                                   .reads_length_mscales = true};
inline constexpr Family qwen1{.query_scale = {.kind = QueryScale::Kind::LogN, .offset = 1},
                              .dialect = Dialect::Qwen1,
                              .layers_keys = {"num_hidden_layers", "n_layer"},
                              .head_dim_keys = {"kv_channels"},
                              .base_keys = {"rotary_emb_base"},
                              .fraction_keys = {"rotary_pct"},
                              .has_block = false};
inline constexpr Family stablelm1{.fraction_keys = {"rope_pct"}};

/// Their sizes have no defaults here, since no test can check them against the model's code.
constexpr ModelType own_code(std::string_view type, const Family& family = plain,
                             double fraction = whole, Pairing pairing = Halves) {
  return {type, pairing, 10'000, 0, 0, 0, split, 0, fraction, family};
}

inline constexpr ModelType own_code_types[] = {
    own_code("PanguEmbedded"),
    own_code("baichuan_13b", alibi),
    own_code("baichuan_7b"),
    own_code("bailing_moe", with_width, 1.0),
    own_code("chatglm2", chatglm2, 0.5, Interleaved),
    own_code("chatglm3", chatglm3, 0.5, Interleaved),
    own_code("deepseek"),
    own_code("internlm2"),
    own_code("jina_bert_v2", alibi),
    own_code("jina_xlm_roberta", jina3),
    own_code("mimo"),
    own_code("minicpm"),
    own_code("minicpmo"),
    own_code("minicpmv"),
    own_code("molmo"),
    own_code("nemotron-nas", deci),
    own_code("new", gte),
    own_code("openelm", openelm),
    own_code("orion"),
    own_code("phi3_v", phi3),
    own_code("phi3small", phi3_small),
    own_code("phi4mm", phi3, 1.0),
    own_code("qwen", qwen1, 1.0),
    own_code("qwen3_asr_text", qwen3_vl),
    own_code("stablelm_epoch", stablelm1, 0.25),
    own_code("xverse"),
};

}  // namespace posenc::detail::models::families
