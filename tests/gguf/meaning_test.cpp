// What a file's keys mean, architecture by architecture.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "writer.hpp"

namespace gguf_test {
namespace {

using posenc::Pairing;
using testing::ElementsAre;

double frequency(const posenc::RoPE<double>& rope, std::size_t pair) {
  return rope.frequencies()[pair];
}

void expect_recorded(const posenc::RoPE<double>& rope, const nlohmann::json& expected) {
  EXPECT_EQ(rope.head_dim(), expected["head_dim"]);
  EXPECT_EQ(rope.pairing(),
            expected["pairing"] == "halves" ? Pairing::Halves : Pairing::Interleaved);
  EXPECT_NEAR(rope.attention_factor(), expected["attention_factor"], 2e-6);
  EXPECT_NEAR(rope.softmax_scale_factor(), expected["softmax_scale_factor"], 2e-6);
  const std::vector<double> frequencies = expected["frequencies"];
  ASSERT_EQ(rope.frequencies().size(), frequencies.size());
  for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
    EXPECT_NEAR(frequency(rope, pair), frequencies[pair], 2e-6 * frequencies[pair]) << pair;
  }
  EXPECT_EQ(pair_axes(rope), expected.value("pair_axes", std::vector<int>(frequencies.size())));
}

TEST(Recorded, FilesFromLlamaCppsConverterGiveTheirConfigsRopes) {
  const std::filesystem::path folder = POSENC_TEST_DATA "/gguf";
  std::ifstream lines(folder / "expected.jsonl");
  int cases = 0;
  for (std::string line; std::getline(lines, line); ++cases) {
    const auto expected = nlohmann::json::parse(line);
    SCOPED_TRACE(line.substr(0, 40));
    const auto rope = posenc::gguf::read_model(folder / expected["gguf"].get<std::string>())
                          .layer<double>(expected["layer"])
                          .rope();
    ASSERT_EQ(rope.has_value(), expected.value("rope", true));
    if (rope) expect_recorded(rope->for_length(expected.value("length", 1)), expected);
  }
  EXPECT_EQ(cases, 12);
}

TEST_F(Gguf, TakesItsPairingFromTheArchitecture) {
  for (const char* name :
       {"llama", "smollm3", "command-r", "llama4", "chatglm", "granite", "glm4"}) {
    EXPECT_EQ(rope(tiny(name)).pairing(), Pairing::Interleaved) << name;
  }
  for (const char* name : {"qwen2", "gemma3", "phi3", "gptneox", "glm4moe", "minicpm3"}) {
    EXPECT_EQ(rope(tiny(name)).pairing(), Pairing::Halves) << name;
  }
  EXPECT_TRUE(refused(tiny("novel"), R"(general.architecture "novel" is unknown)"));
  EXPECT_TRUE(
      refused(tiny("qwen2 qwen2moe"), R"(general.architecture "qwen2 qwen2moe" is unknown)"));
  EXPECT_TRUE(refused(tiny("clip"), R"(general.architecture "clip" is an image or audio tower)"));
  EXPECT_TRUE(refused(tiny("dflash-draft"), R"(general.architecture "dflash-draft" is a draft)"));
  EXPECT_TRUE(refused(tiny("persimmon"), R"(general.architecture "persimmon" has had a name)"));
  EXPECT_TRUE(refused(File{}, "general.architecture is missing"));
}

TEST_F(Gguf, SaysWhichLayersHaveWhichRope) {
  const auto layers = [&](const char* architecture, const Keys& keys = {}) {
    return ropes_of(read(tiny(architecture, keys)));
  };
  const Keys::value_type window{"attention.sliding_window", 512};
  const Keys::value_type base{"rope.freq_base", 1e6};
  EXPECT_EQ(layers("gemma3", {window, base}), "000001");
  EXPECT_EQ(layers("gemma3", {base}), "000000");
  EXPECT_EQ(layers("gemma3", {window, base, {"attention.sliding_window_pattern", 2}}), "010101");
  EXPECT_EQ(layers("modern-bert", {window, base}), "011011");
  EXPECT_EQ(layers("gemma2", {window, base}), "000000");
  EXPECT_EQ(layers("smollm3"), "000-00");
  EXPECT_EQ(layers("smollm3", {{"attention.rope_pattern", List{0, 1, 1, 1, 1, 0}}}), "-0000-");
  EXPECT_EQ(layers("smollm3", {window}), "000-00");
  EXPECT_EQ(layers("afmoe"), "000-00");
  EXPECT_EQ(layers("llama4"), "000-00");
  EXPECT_EQ(layers("llama4", {{"attention.sliding_window_pattern", 2}}), "000-00");
  EXPECT_EQ(layers("llama4", {{"attention.sliding_window", 0}}), "000000");
  EXPECT_EQ(layers("cohere2", {window}), "000-00");
  EXPECT_EQ(layers("cohere2", {window, {"attention.sliding_window_pattern", 0}}), "000000");
  EXPECT_EQ(layers("exaone4"), "000000");
  EXPECT_EQ(layers("qwen3next"), "---0--");
  EXPECT_EQ(layers("qwen3next", {{"attention.recurrent_layers", List{1, 0, 1, 1, 1, 0}}}),
            "-0---0");
  EXPECT_EQ(layers("lfm2", {{"attention.head_count_kv", List{0, 0, 2, 0, 2, 0}}}), "--0-0-");
  EXPECT_EQ(layers("granitehybrid", {{"rope.scaling.finetuned", false}}), "------");
  EXPECT_EQ(layers("glm4moe", {{"nextn_predict_layers", 1}}), "00000");
  EXPECT_EQ(layers("mamba", {{"attention.head_count", 0}}), "------");
  EXPECT_TRUE(refused(
      tiny("smollm3", {{"attention.rope_pattern", List{1}}}),
      "smollm3.attention.rope_pattern must be a list of 6, one for each layer, got a list of 1"));
}

TEST_F(Gguf, OfGemma4StopsMostPairsOfItsFullLayers) {
  const File gemma = tiny("gemma4",
                          {{"attention.sliding_window_pattern", List{1, 0, 1, 1, 1, 0}},
                           {"attention.key_length_swa", 4},
                           {"rope.dimension_count_swa", 4},
                           {"rope.freq_base", 1e6}},
                          {{"rope_freqs.weight", {1, 1e30F, 1e30F, 1e30F}}});
  const auto sliding = rope(gemma, 0);
  const auto full = rope(gemma, 1);
  EXPECT_THAT(sliding.frequencies(), ElementsAre(1, testing::DoubleEq(0.01)));
  EXPECT_THAT(full.frequencies(), ElementsAre(1, 0, 0, 0));
}

TEST_F(Gguf, PlacesASliceAtTheEndOfEachHead) {
  const auto v4 =
      read(tiny("deepseek4", yarn({{"attention.key_length", 512},
                                   {"rope.dimension_count", 64},
                                   {"attention.compress_ratios", List{0, 0, 4, 128, 4, 128}},
                                   {"attention.compress_rope_freq_base", 16e4}})));
  EXPECT_EQ(ropes_of(v4), "001111");
  EXPECT_EQ(layer_of(v4, 2).heads().offset, 448);
  EXPECT_EQ(rope_of(v4, 0).options().scaling.name(), "none");
  EXPECT_EQ(rope_of(v4, 2).options().base, 16e4);
  EXPECT_EQ(rope_of(v4, 2).attention_factor(), 1);
  const posenc::Heads v2 =
      layer_of(posenc::gguf::read_model(POSENC_TEST_DATA "/gguf/dsv2.gguf")).heads();
  EXPECT_EQ(v2.stride, 192);
  EXPECT_EQ(v2.offset, 128);
}

TEST_F(Gguf, TellsLatentQueriesFromCompressedKeysByItsSizes) {
  // A compressed key of 36 channels is also as wide as three whole heads, but the model has four.
  const auto layer = layer_of(read(tiny("deepseek2", {{"attention.key_length_mla", 12},
                                                      {"attention.kv_lora_rank", 32},
                                                      {"rope.dimension_count", 4}})));
  posenc::RowMatrix<double> q = posenc::RowMatrix<double>::Ones(1, 48);
  posenc::RowMatrix<double> k = posenc::RowMatrix<double>::Ones(1, 36);
  layer.encode_qk(q, k, posenc::starting_at(1));
  for (posenc::Index channel = 0; channel < 48; ++channel) {
    EXPECT_EQ(q(0, channel) != 1, channel % 12 >= 8) << channel;
  }
  EXPECT_TRUE(k.leftCols(32).isOnes());
  EXPECT_TRUE((k.rightCols(4).array() != 1).all());
}

TEST_F(Gguf, HasYarnsMagnitudeUnderSeveralKeys) {
  const auto magnitude = [&](const char* architecture, const Keys& keys) {
    return rope(tiny(architecture, yarn(keys))).attention_factor();
  };
  const double usual = 1 + 0.1 * std::log(4.0);
  EXPECT_NEAR(magnitude("qwen2", {}), usual, 1e-15);
  EXPECT_EQ(magnitude("olmo2", {{"rope.scaling.yarn_attn_factor", 1.5}}), 1.5);
  EXPECT_NEAR(magnitude("qwen2", {{"rope.scaling.yarn_attn_factor", usual}}), usual, 1e-7);
  for (const double unclear : {0.75, 1.0, 1.5}) {
    EXPECT_TRUE(refused(tiny("qwen2", yarn({{"rope.scaling.yarn_attn_factor", unclear}})),
                        "qwen2.rope.scaling.yarn_attn_factor is "));
  }
  EXPECT_NEAR(magnitude("qwen2", {{"rope.scaling.yarn_attn_factor", 1 / usual}}), 1, 1e-7);
  EXPECT_NEAR(magnitude("grok", {{"rope.scaling.yarn_attn_factor", 1.0},
                                 {"rope.scaling.yarn_ext_factor", 1.0}}),
              usual, 1e-15);
  EXPECT_NEAR(magnitude("qwen2", {{"rope.scaling.attn_factor", 2.0}}), 2 * usual, 1e-15);
  EXPECT_EQ(magnitude("mistral3", {{"rope.scaling.yarn_log_multiplier", 1.0}}), 1);
  EXPECT_EQ(magnitude("mistral-large4", {{"rope.scaling.yarn_log_multiplier", 1.0}}), 1);
  EXPECT_NEAR(magnitude("mistral3", {{"rope.scaling.yarn_log_multiplier", 0.0}}), usual, 1e-15);
  EXPECT_FALSE(
      rope(tiny("gpt-oss", yarn())).options().scaling.get<posenc::YarnScaling>().value().truncate);
}

TEST_F(Gguf, HasLinearScalingUnlessItsTypeIsNone) {
  EXPECT_EQ(frequency(rope(tiny("llama", {{"rope.scale_linear", 4.0}})), 0), 0.25);
  EXPECT_EQ(frequency(rope(tiny("llama", {{"rope.scaling.factor", 0.0}})), 0), 1);
  EXPECT_EQ(
      frequency(rope(tiny("llama", {{"rope.scaling.factor", 4.0}, {"rope.scaling.type", "none"}})),
                0),
      1);
  EXPECT_EQ(frequency(rope(tiny("llama", {{"rope.scaling.factor", 4.0}},
                                {{"rope_freqs.weight", {2, 1, 1, 1}}})),
                      0),
            0.125);
}

TEST_F(Gguf, ThatContradictsItselfIsRefused) {
  EXPECT_TRUE(refused(tiny("llama", {{"rope.scaling.type", "ntk"}}),
                      "llama.rope.scaling.type must be none, linear, yarn or longrope"));
  EXPECT_TRUE(refused(tiny("llama", {{"rope.dimension_count", 10}}),
                      "llama.rope.dimension_count leaves 10 of 8 channels"));
  EXPECT_TRUE(refused(tiny("llama", {{"embedding_length", 4}}),
                      "llama.embedding_length gives heads 1 channels wide"));
  EXPECT_TRUE(refused(tiny("llama", yarn({{"rope.scaling.yarn_ext_factor", 0.5}})),
                      "llama.rope.scaling.yarn_ext_factor must be 1"));
  EXPECT_TRUE(refused(tiny("llama", yarn({{"rope.scaling.yarn_beta_slow", 64.0}})),
                      "posenc::YarnScaling: beta_fast must be at least"));
  EXPECT_TRUE(refused(tiny("qwen2vl"),
                      "qwen2vl.rope.dimension_sections is missing, and its default adds up to 64"));
  EXPECT_TRUE(refused(tiny("qwen3vl", {{"rope.dimension_sections", List{1, 1, 1, 1}}}),
                      "qwen3vl.rope.dimension_sections must end in 0"));
  EXPECT_TRUE(refused(tiny("bloom", {{"attention.head_count", 0}}),
                      "bloom.attention.head_count must be above 0"));
  EXPECT_TRUE(refused(tiny("baichuan"), "baichuan.block_count is 6, which is neither"));
  EXPECT_TRUE(refused(
      tiny("deepseek2",
           yarn({{"rope.scaling.yarn_log_multiplier", 0.1}, {"rope.scaling.attn_factor", 2.0}})),
      "a scaling that depends on the length or scales the softmax cannot be combined"));
}

TEST_F(Gguf, WithSectionsHasSeveralAxes) {
  const Keys sections{{"rope.dimension_sections", List{2, 1, 1, 0}}};
  EXPECT_THAT(pair_axes(rope(tiny("qwen2vl", sections))), ElementsAre(0, 0, 1, 2));
  EXPECT_THAT(pair_axes(rope(tiny("qwen3vl", sections))), ElementsAre(0, 1, 2, 0));
  EXPECT_THAT(pair_axes(rope(tiny("glm4", sections))), ElementsAre(0, 0, 1, 2));
  EXPECT_EQ(rope(tiny("glm4", sections)).pairing(), Pairing::Halves);
}

TEST_F(Gguf, GivesQueryScales) {
  EXPECT_NEAR(layer_of(read(tiny("llama4")), 3).query_scale(8191), 1.0693147, 1e-7);
  EXPECT_EQ(layer_of(read(tiny("llama4")), 2).query_scale(8191), 1);
  const auto ministral = read(tiny("mistral3", yarn({{"attention.temperature_scale", 0.5}})));
  EXPECT_EQ(layer_of(ministral, 0).query_scale(1023), 1);
  EXPECT_NEAR(layer_of(ministral, 0).query_scale(1024), 1.3465736, 1e-7);
  EXPECT_EQ(layer_of(read(tiny("mistral3")), 0).query_scale(100'000), 1);
}

TEST_F(Gguf, GivesTablesAndBiases) {
  const Tensor table{"position_embd.weight", std::vector<float>(96), {32, 3}};
  EXPECT_EQ(read(tiny("gpt2")).learned_table().value().rows, 4096);
  EXPECT_EQ(read(tiny("bert", {}, {table})).learned_table().value().rows, 3);
  const auto bloom = read(tiny("bloom")).alibi<float>().value();
  EXPECT_THAT(bloom.slopes(), ElementsAre(0x1p-2, 0x1p-4, 0x1p-6, 0x1p-8));
  EXPECT_TRUE(read(tiny("baichuan", {{"block_count", 40}})).alibi<float>());
  const auto mpt = read(tiny("mpt", {{"attention.max_alibi_bias", 0.0}}, {table}));
  EXPECT_FALSE(mpt.alibi<float>());
  EXPECT_EQ(mpt.learned_table().value().dim, 32);

  const Keys buckets{{"attention.relative_buckets_count", 16}, {"decoder_block_count", 2}};
  const auto t5 = read(tiny("t5", buckets));
  EXPECT_EQ(t5.layers(), 2);
  EXPECT_EQ(t5.t5_table().value().direction, posenc::T5Direction::Causal);
  EXPECT_EQ(t5.encoder().value().layers(), 6);
  EXPECT_FALSE(t5.encoder().value().t5_table().value().per_layer);
  const auto umt5 = read(tiny("t5encoder", buckets, {{"enc.blk.1.attn_rel_b.weight", {1}}}));
  EXPECT_EQ(umt5.t5_table().value().direction, posenc::T5Direction::Bidirectional);
  EXPECT_TRUE(umt5.t5_table().value().per_layer);
}

TEST_F(Gguf, NamesWhatItDoesNotApply) {
  EXPECT_THAT(unapplied_in(read(tiny("qwen2", {{"attention.temperature_length", 1024}}))),
              ElementsAre("qwen2.attention.temperature_length"));
  EXPECT_THAT(unapplied_in(read(tiny("llama", {{"rope.novel", 2}}))),
              ElementsAre("llama.rope.novel"));
  EXPECT_THAT(unapplied_in(read(tiny("deepseek32"))), ElementsAre("indexer"));
  EXPECT_TRUE(fails_with("handling", [&] { return read(tiny("deepseek32")).layer<float>(0); }));
  const Keys reordered{{"rope.section_order", "zyxt"},
                       {"rope.dimension_sections", List{2, 1, 1, 0}}};
  EXPECT_THAT(unapplied_in(read(tiny("qwen35", reordered))), ElementsAre());
  EXPECT_THAT(unapplied_in(read(tiny("qwen2", yarn()))), ElementsAre());
}

TEST_F(Gguf, NamesAKeyOnPositionsInAnyCaseAndNoOther) {
  File file =
      tiny("llama", {{"ROPE.Freq_Base", 5e5}, {"properties", 1}, {"vision.rope.freq_base", 100.0}});
  file.keys["rope.freq_base"] = 5e5;
  EXPECT_THAT(unapplied_in(read(file)), ElementsAre("rope.freq_base", "llama.ROPE.Freq_Base"));
  for (int index = 0; index < 100; ++index) file.keys["llama.rope_" + std::to_string(index)] = 1;
  EXPECT_TRUE(
      fails_with("is one of more than 64 unknown keys on positions", [&] { return read(file); }));
}

TEST_F(Gguf, WithoutABaseHasOneOnlyWhereAllSuchModelsAgree) {
  const auto base = [&](const char* architecture, Keys keys = {}) {
    keys.insert(no_base);
    return rope(tiny(architecture, keys)).options().base;
  };
  for (const char* name : {"llama", "gemma", "gemma2", "gptneox", "phi2", "phi3", "stablelm"}) {
    EXPECT_EQ(base(name), 1e4) << name;
  }
  EXPECT_EQ(base("gemma3"), 1e6);
  EXPECT_EQ(base("nomic-bert"), 1e3);
  EXPECT_EQ(base("falcon", {{"embedding_length", 4544}}), 1e4);
  EXPECT_EQ(base("llama", {{"vocab_size", 32'000}}), 1e4);
  EXPECT_EQ(base("llama", {{"context_length", 16'384}}), 1e4);

  const std::pair<const char*, Keys> unknown[] = {
      {"qwen2", {}},
      {"falcon", {{"embedding_length", 4096}}},  // Falcon 2
      {"stablelm", {{"context_length", 16'384}}},
      {"llama", {{"expert_count", 8}}},
      {"llama", {{"vocab_size", 128'256}}},
      {"llama", {{"vocab_size", 32'000}, {"context_length", 32'768}}}};
  for (const auto& each : unknown) {
    EXPECT_TRUE(
        fails_with("rope.freq_base is missing, and models of this architecture differ in it; "
                   "state the config's rope_theta in gguf::LoadOptions::base",
                   [&] { return base(each.first, each.second); }))
        << each.first;
  }
}

TEST_F(Gguf, WithHalfAScalingIsRefusedUntilTheCallerStatesIt) {
  const posenc::YarnScaling stated{.factor = 4, .trained_length = 1024};
  const std::pair<Keys, const char*> cases[] = {
      {yarn({{"rope.scaling.original_context_length", {}}}), "original_context_length is missing"},
      {yarn({{"rope.scaling.type", {}}}), "type is missing, and the other keys suggest YaRN"},
      {yarn({{"rope.scaling.type", "dynamic"}}), "type must be none, linear, yarn or longrope"},
      {yarn({{"rope.scaling.yarn_attn_factor", 1.5}}), "yarn_attn_factor is 1.5"}};
  for (const auto& [keys, message] : cases) {
    const File file = tiny("qwen3", keys);
    EXPECT_TRUE(refused(file, std::string("qwen3.rope.scaling.") + message));
    EXPECT_TRUE(fails_with("gguf::LoadOptions::scaling", [&] { return read(file); }));
    const auto model = read(file, {.scaling = stated});
    EXPECT_THAT(unapplied_in(model), ElementsAre());
    EXPECT_NEAR(rope_of(model).attention_factor(), 1.1386294, 1e-7);
  }
}

TEST_F(Gguf, TakesTheCallersBaseAndScaling) {
  const posenc::gguf::LoadOptions both{.base = 256, .scaling = posenc::LinearScaling{.factor = 2}};
  const auto quarter = testing::DoubleEq(0.25);
  EXPECT_THAT(frequency(rope_of(read(tiny("qwen2", {no_base}), {.base = 256})), 1), quarter);
  const File llama3 = tiny("llama", {}, {{"rope_freqs.weight", {1, 2, 4, 8}}});
  EXPECT_DOUBLE_EQ(frequency(rope_of(read(llama3, {.base = 256})), 1), 0.125);
  EXPECT_DOUBLE_EQ(frequency(rope_of(read(llama3, both)), 2), 1.0 / 32);
  EXPECT_EQ(rope_of(read(llama3, {.scaling = posenc::Scaling()})).options().scaling.name(), "none");

  const Keys::value_type window{"attention.sliding_window", 512};
  EXPECT_EQ(ropes_of(read(tiny("gemma2", {window}), both)), "000000");
  const auto gemma3 = read(tiny("gemma3", {window}), both);
  EXPECT_DOUBLE_EQ(frequency(rope_of(gemma3, 0), 1), 0.1);
  EXPECT_DOUBLE_EQ(frequency(rope_of(gemma3, 5), 1), 0.125);
  EXPECT_THAT(frequencies_of(rope_of(read(tiny("gemma4"), both))), ElementsAre(0.5, 0, 0, 0));
  const posenc::DynamicNtkScaling dynamic{.factor = 2, .trained_length = 64};
  EXPECT_TRUE(fails_with("a scaling that depends on the length",
                         [&] { return read(tiny("gemma4"), {.scaling = dynamic}); }));

  EXPECT_TRUE(fails_with("the model has no RoPE", [&] { return read(tiny("bloom"), both); }));
  EXPECT_TRUE(fails_with("base must be", [&] { return read(llama3, {.base = -1}); }));
}

}  // namespace
}  // namespace gguf_test
