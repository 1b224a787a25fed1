// Model types without RoPE: those with a table, a bias on the scores, or no position encoding.
// `tests/run transformers` checks every row against the model's code.
#pragma once

#include <string_view>

#include "posenc/detail/models/family.hpp"

namespace posenc::detail::models::families {

inline constexpr Table plain_table{.kind = Table::Kind::Learned};
inline constexpr Table roberta_table{.kind = Table::Kind::Learned,
                                     .padding_row = 1,
                                     .follows_pad_token = true,
                                     .counts_from_padding = true};
inline constexpr Table bart_table{.kind = Table::Kind::Learned, .reserved_rows = 2};
inline constexpr Table marian_table{.kind = Table::Kind::Sinusoidal};
inline constexpr Table fairseq_table{.kind = Table::Kind::Sinusoidal,
                                     .padding_row = 1,
                                     .follows_pad_token = true,
                                     .counts_from_padding = true,
                                     .spacing = Spacing::Inclusive};

constexpr Family with_table(Table table, Keys hidden_keys = {"hidden_size"}) {
  return {.rotating = Rotating::None, .table = table, .hidden_keys = hidden_keys};
}

constexpr Family with_patches(int patch_size, int class_rows) {
  return with_table(
      {.kind = Table::Kind::Patches, .reserved_rows = class_rows, .patch_size = patch_size});
}

// Decoders have functions of their own, because under UBSan g++ cannot compare a constant's address
// with null at compile time.

/// The encoder of a model with BART's config.
constexpr Family bart_style_encoder(Table table) {
  return {.rotating = Rotating::None,
          .table = table,
          .layers_keys = {"encoder_layers"},
          .hidden_keys = {"d_model"},
          .max_positions_keys = {"max_position_embeddings"}};
}

constexpr Family bart_style_decoder(Table table, const Family* encoder,
                                    std::string_view positions_key = "max_position_embeddings") {
  Family decoder = bart_style_encoder(table);
  decoder.encoder = encoder;
  decoder.layers_keys = Keys{"decoder_layers"};
  decoder.max_positions_keys = Keys{positions_key};
  return decoder;
}

/// The encoder of a model with T5's config.
constexpr Family t5_style_encoder(bool bias_per_layer) {
  return {.rotating = Rotating::None,
          .bias = Bias::T5Encoder,
          .bias_per_layer = bias_per_layer,
          .layers_keys = {"num_layers"},
          .heads_keys = {"num_heads"}};
}

constexpr Family t5_style_decoder(bool bias_per_layer, const Family* encoder) {
  Family decoder = t5_style_encoder(bias_per_layer);
  decoder.bias = Bias::T5Decoder;
  decoder.encoder = encoder;
  decoder.layers_keys = Keys{"num_decoder_layers", "num_layers"};
  return decoder;
}

// A learned table.

inline constexpr Family bert = with_table(plain_table);
inline constexpr Family albert = with_table(plain_table, {"embedding_size"});
inline constexpr Family roberta = with_table(roberta_table);
inline constexpr Family biogpt = with_table(bart_table);
inline constexpr Family opt =
    with_table({.kind = Table::Kind::Learned, .reserved_rows = 2, .padding_row = 1});
inline constexpr Family distilbert{.rotating = Rotating::None,
                                   .table = plain_table,
                                   .layers_keys = {"n_layers"},
                                   .hidden_keys = {"dim"}};
inline constexpr Family gpt2{.rotating = Rotating::None,
                             .table = plain_table,
                             .layers_keys = {"num_hidden_layers", "n_layer"},
                             .hidden_keys = {"hidden_size", "n_embd"},
                             .max_positions_keys = {"max_position_embeddings", "n_positions"}};
inline constexpr Family gpt_neo{
    .rotating = Rotating::None, .table = plain_table, .layers_keys = {"num_layers"}};
inline constexpr Family mpnet{
    .rotating = Rotating::None,
    .table = {.kind = Table::Kind::Learned, .padding_row = 1, .counts_from_padding = true},
    .bias = Bias::T5Encoder};
inline constexpr Family bart_encoder = bart_style_encoder(bart_table);
inline constexpr Family bart = bart_style_decoder(bart_table, &bart_encoder);
inline constexpr Family clip_vit = with_patches(32, 1);
inline constexpr Family deit = with_patches(16, 2);
inline constexpr Family dinov2 = with_patches(14, 1);
inline constexpr Family siglip_vit = with_patches(16, 0);
inline constexpr Family vit = with_patches(16, 1);

// A sinusoidal table.

inline constexpr Family marian_encoder = bart_style_encoder(marian_table);
inline constexpr Family marian = bart_style_decoder(marian_table, &marian_encoder);
inline constexpr Family m2m_encoder = bart_style_encoder(fairseq_table);
inline constexpr Family m2m = bart_style_decoder(fairseq_table, &m2m_encoder);
inline constexpr Family whisper_encoder =
    bart_style_encoder({.kind = Table::Kind::Sinusoidal, .spacing = Spacing::Inclusive});
inline constexpr Family whisper =
    bart_style_decoder(plain_table, &whisper_encoder, "max_target_positions");

// A bias on the scores.

inline constexpr Family alibi{.rotating = Rotating::None, .bias = Bias::Alibi};
inline constexpr Family bloom{.rotating = Rotating::None,
                              .bias = Bias::Alibi,
                              .layers_keys = {"num_hidden_layers", "n_layer"},
                              .heads_keys = {"num_attention_heads", "n_head"}};
inline constexpr Family falcon_alibi{.rotating = Rotating::None,
                                     .bias = Bias::ScaledAlibi,
                                     .layers_keys = {"num_hidden_layers", "n_layer"},
                                     .hidden_keys = {"n_embed", "hidden_size"},
                                     .heads_keys = {"num_attention_heads", "n_head"}};
inline constexpr Family mpt{.rotating = Rotating::None,
                            .bias = Bias::Alibi,
                            .dialect = Dialect::Mpt,
                            .layers_keys = {"n_layers"},
                            .hidden_keys = {"d_model"},
                            .heads_keys = {"n_heads"},
                            .max_positions_keys = {"max_seq_len"}};
inline constexpr Family t5_encoder = t5_style_encoder(false);
inline constexpr Family t5 = t5_style_decoder(false, &t5_encoder);
inline constexpr Family umt5_encoder = t5_style_encoder(true);
inline constexpr Family umt5 = t5_style_decoder(true, &umt5_encoder);

/// Recurrent layers carry the order.
inline constexpr Family no_positions{.rotating = Rotating::None,
                                     .layers_keys = {"num_hidden_layers", "n_layer"}};

constexpr ModelType without_rope(std::string_view type, int layers, int hidden, int heads,
                                 int max_positions, const Family& family) {
  return {type, Pairing::Halves, 0.0, layers, hidden, heads, split, max_positions, whole, family};
}

// clang-format off
inline constexpr ModelType table_types[] = {
  //                                      hidden      max
  //           model_type          layers      heads  length  family
  without_rope("albert",               12,  128,  64,   512, albert),
  without_rope("bart",                 12, 1024,  16,  1024, bart),
  without_rope("bert",                 12,  768,  12,   512, bert),
  without_rope("big_bird",             12,  768,  12,  4096, bert),
  without_rope("biogpt",               24, 1024,  16,  1024, biogpt),
  without_rope("blip_text_model",      12,  768,   8,   512, bert),
  without_rope("bloom",                 2,   64,   8,     0, bloom),
  without_rope("camembert",            12,  768,  12,   512, roberta),
  without_rope("clip_text_model",      12,  512,   8,    77, bert),
  without_rope("clip_vision_model",    12,  768,  12,     0, clip_vit),
  without_rope("data2vec-text",        12,  768,  12,   512, roberta),
  without_rope("deit",                 12,  768,  12,     0, deit),
  without_rope("dinov2",               12,  768,  12,     0, dinov2),
  without_rope("distilbert",            6,  768,  12,   512, distilbert),
  without_rope("electra",              12,  128,   4,   512, albert),
  without_rope("ernie",                12,  768,  12,   512, bert),
  without_rope("falcon_mamba",         32,    0,   0,     0, no_positions),
  without_rope("git",                   6,  768,  12,  1024, bert),
  without_rope("glm5_next_text",       45,    0,   0,     0, no_positions),
  without_rope("gpt2",                 12,  768,  12,  1024, gpt2),
  without_rope("gpt_bigcode",          12,  768,  12,  1024, gpt2),
  without_rope("gpt_neo",              24, 2048,  16,  2048, gpt_neo),
  without_rope("jamba",                32,    0,   0,     0, no_positions),
  without_rope("kimi_linear",          27,    0,   0,     0, no_positions),
  without_rope("longformer",           12,  768,  12,   512, roberta),
  without_rope("m2m_100",              12, 1024,  16,  1024, m2m),
  without_rope("mamba",                32,    0,   0,     0, no_positions),
  without_rope("mamba2",               64,    0,   0,     0, no_positions),
  without_rope("marian",               12, 1024,  16,  1024, marian),
  without_rope("mbart",                12, 1024,  16,  1024, bart),
  without_rope("mpnet",                12,  768,  12,   512, mpnet),
  without_rope("mpt",                  24, 2048,  16,  2048, mpt),
  without_rope("mt5",                   8,  512,   6,     0, t5),
  without_rope("nemotron_h",            4,    0,   0,     0, no_positions),
  without_rope("nllb-moe",             12, 1024,  16,  1024, m2m),
  without_rope("openai-gpt",           12,  768,  12,   512, gpt2),
  without_rope("opt",                  12,  768,  12,  2048, opt),
  without_rope("pegasus",              12, 1024,  16,  1024, marian),
  without_rope("roberta",              12,  768,  12,   512, roberta),
  without_rope("rwkv",                 32,    0,   0,     0, no_positions),
  without_rope("siglip_text_model",    12,  768,  12,    64, bert),
  without_rope("siglip_vision_model",  12,  768,  12,     0, siglip_vit),
  without_rope("t5",                    6,  512,   8,     0, t5),
  without_rope("umt5",                  8,  512,   6,     0, umt5),
  without_rope("vit",                  12,  768,  12,     0, vit),
  without_rope("whisper",               4,  384,   6,   448, whisper),
  without_rope("xlm-roberta",          12,  768,  12,   512, roberta),
  without_rope("xlm-roberta-xl",       36, 2560,  32,   514, roberta),
};
// clang-format on

}  // namespace posenc::detail::models::families
