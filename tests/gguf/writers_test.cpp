// Headers as Ollama, ik_llama.cpp and older llama.cpp write them, and what converters lose.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "writer.hpp"

namespace gguf_test {
namespace {

using posenc::Pairing;
using testing::ElementsAre;
using testing::IsEmpty;

const Keys::value_type window{"attention.sliding_window", 1024};

Keys yarn_by(double factor, int trained_length, Keys more = {}) {
  more.insert(
      {{"rope.scaling.factor", factor}, {"rope.scaling.original_context_length", trained_length}});
  return yarn(more);
}

/// Reads a file in which everything is applied.
class Written : public Gguf {
 protected:
  [[nodiscard]] posenc::ModelPositions model(const char* architecture, const Keys& keys = {},
                                             std::vector<Tensor> tensors = {weights}) const {
    auto result = read(tiny(architecture, keys, std::move(tensors)));
    EXPECT_THAT(unapplied_in(result), IsEmpty()) << architecture;
    return result;
  }
};

using Ollama = Written;
using IkLlamaCpp = Written;
using LlamaCpp = Written;

TEST_F(Ollama, Gemma3HasNoRopeKeys) {
  const auto gemma = [&](int blocks, int length, Keys more = {}) {
    more.insert({no_base,
                 window,
                 {"block_count", blocks},
                 {"context_length", length},
                 {"attention.key_length", 256}});
    return model("gemma3", more);
  };
  const auto full_pair = [](const posenc::ModelPositions& sized) {
    return frequencies_of(rope_of(sized, 5))[1];
  };
  EXPECT_EQ(ropes_of(gemma(34, 131'072)), "0000010000010000010000010000010000");
  EXPECT_NEAR(frequencies_of(rope_of(gemma(34, 131'072), 0))[1], 0.930572, 1e-6);
  EXPECT_NEAR(full_pair(gemma(34, 131'072)), 0.112211, 1e-6);
  EXPECT_NEAR(full_pair(gemma(12, 131'072)), 0.112211, 1e-6);
  EXPECT_NEAR(full_pair(gemma(62, 8192)), 0.112211, 1e-6);
  EXPECT_NEAR(full_pair(gemma(48, 131'072, {{"rope.scaling.factor", 1.0}})), 0.112211, 1e-6);
  EXPECT_NEAR(full_pair(gemma(26, 32'768)), 0.897687, 1e-6);
  EXPECT_NEAR(full_pair(gemma(34, 131'072, {{"rope.scaling.type", "none"}})), 0.897687, 1e-6);
}

TEST_F(Ollama, SpellsTheTwoBasesInThreeWays) {
  const auto expect_bases = [](const posenc::ModelPositions& both, int full, int sliding) {
    EXPECT_EQ(rope_of(both, full).options().base, 2e6);
    EXPECT_EQ(rope_of(both, sliding).options().base, 3e4);
  };
  expect_bases(
      model("gemma3",
            {window, no_base, {"rope.global.freq_base", 2e6}, {"rope.local.freq_base", 3e4}}),
      5, 0);
  expect_bases(model("gemma3n", {window, {"rope.freq_base", 2e6}, {"rope.freq_base_local", 3e4}}),
               4, 0);
  expect_bases(model("laguna", {window, {"rope.freq_base", 2e6}, {"rope.swa.freq_base", 3e4}}), 0,
               1);
  EXPECT_THAT(unapplied_in(read(tiny("gemma3", {{"rope.global.freq_base", 2e6}}))),
              ElementsAre("gemma3.rope.global.freq_base"));
}

TEST_F(Ollama, Laguna) {
  Keys keys = yarn_by(64, 4096,
                      {window,
                       {"rope.scaling.beta_fast", 64.0},
                       {"rope.scaling.beta_slow", 1.0},
                       {"rope.scaling.attn_factor", 1.4158883},
                       {"rope.partial_rotary_factor", 0.5},
                       {"rope.dimension_count", 4},
                       {"rope.swa.freq_base", 1e4},
                       {"rope.swa.scaling.type", "default"},
                       {"rope.swa.scaling.factor", 1.0},
                       {"rope.swa.partial_rotary_factor", 1.0},
                       {"rope.swa.dimension_count", 8}});
  const auto laguna = model("laguna", keys);
  EXPECT_EQ(ropes_of(laguna), "011101");
  EXPECT_NEAR(rope_of(laguna).attention_factor(), 1.415888, 1e-6);
  EXPECT_EQ(rope_of(laguna).options().scaling.get<posenc::YarnScaling>().value().beta_fast, 64);
  EXPECT_EQ(frequencies_of(rope_of(laguna)).size(), 2);
  EXPECT_EQ(frequencies_of(rope_of(laguna, 1)).size(), 4);
  EXPECT_EQ(rope_of(laguna, 1).attention_factor(), 1);
  keys["rope.swa.scaling.factor"] = 2.0;
  EXPECT_TRUE(refused(tiny("laguna", keys), "laguna.rope.swa.scaling.factor must be 1"));
}

TEST_F(Ollama, Mistral3) {
  Keys keys = yarn_by(16, 16'384,
                      {{"rope.scaling.mscale", 1.0},
                       {"rope.scaling.mscale_all_dim", 1.0},
                       {"rope.scaling.beta_fast", 32.0},
                       {"rope.scaling.beta_slow", 1.0},
                       {"rope.scaling_beta", 0.1}});
  EXPECT_EQ(rope_of(model("mistral3", keys)).attention_factor(), 1);
  EXPECT_NEAR(layer_of(model("mistral3", keys)).query_scale(100'000), 1.194591, 1e-6);
  keys["rope.scaling.mscale_all_dim"] = 0.0;
  EXPECT_NEAR(rope_of(model("mistral3", keys)).attention_factor(), 1.277259, 1e-6);
}

TEST_F(Ollama, WritesBlanksForWhatTheConfigLacks) {
  for (const char* type : {"", "default"}) {
    const auto small = model("mistral3", {{"rope.scaling.type", type},
                                          {"rope.scaling.factor", 0.0},
                                          {"rope.scaling.beta_fast", 0.0},
                                          {"rope.scaling.yarn_beta_slow", 0.0},
                                          {"attention.key_length", 0}});
    EXPECT_EQ(rope_of(small).options().scaling.name(), "none");
  }
  EXPECT_EQ(rope_of(model("qwen2", {{"rope.mrope_section", List{}}})).axes(), 1);
  EXPECT_TRUE(refused(tiny("qwen3", {{"rope.freq_base", 0.0}}), "qwen3.rope.freq_base is missing"));
  const auto phi = model("phi3", {}, {{"rope_factors_long.weight"}, {"rope_factors_short.weight"}});
  EXPECT_EQ(rope_of(phi).options().scaling.name(), "none");
}

TEST_F(Ollama, OlmoStatesItsWholeAttentionFactor) {
  for (const char* name : {"olmo2", "olmo3"}) {
    const auto olmo =
        model(name, yarn_by(8, 8192, {window, {"rope.scaling.attn_factor", 1.2079442}}));
    EXPECT_EQ(ropes_of(olmo), "000100");
    EXPECT_NEAR(rope_of(olmo, 3).attention_factor(), 1.207944, 1e-6);
    EXPECT_EQ(rope_of(olmo, 0).attention_factor(), 1);
  }
}

TEST_F(Ollama, LeavesOutYarnsName) {
  const auto gpt = rope_of(model("gptoss", yarn_by(32, 4096, {{"rope.scaling.type", {}}})));
  EXPECT_NEAR(gpt.attention_factor(), 1.346574, 1e-6);
  EXPECT_FALSE(gpt.options().scaling.get<posenc::YarnScaling>().value().truncate);
  const auto deepseek = model("deepseek2", yarn({{"rope.scaling.type", ""}}));
  EXPECT_EQ(rope_of(deepseek).options().scaling.name(), "yarn");
}

TEST_F(Ollama, SpellsSectionsInTwoMoreWays) {
  const List three{2, 1, 1};
  for (const char* name : {"qwen25vl", "glmocr"}) {
    const auto blocked =
        rope_of(model(name, {{"rope.mrope_section", three}, {"rope.partial_rotary_factor", 1.0}}));
    EXPECT_THAT(pair_axes(blocked), ElementsAre(0, 0, 1, 2));
    EXPECT_EQ(blocked.pairing(), Pairing::Halves);
  }
  const auto qwen35 = model("qwen35", {{"mrope_sections", three},
                                       {"rope.mrope_section", three},
                                       {"rope.dimension_sections", List{2, 1, 1, 0}},
                                       {"rope.mrope_interleaved", true},
                                       {"vision.rope.freq_base", 1e4},
                                       {"attention.head_count_kv", List{0, 2, 0, 0, 0, 2}}});
  EXPECT_EQ(ropes_of(qwen35), "-0---0");
  EXPECT_THAT(pair_axes(rope_of(qwen35, 1)), ElementsAre(0, 1, 2, 0));
  const auto qwen3vl = rope_of(model("qwen3vl", {{"attention.key_length", 128}}));
  EXPECT_THAT(pair_axes(qwen3vl), testing::Contains(0).Times(24));
}

TEST_F(Ollama, HasArchitecturesOfItsOwn) {
  const auto mllama = model("mllama", {{"attention.cross_attention_layers", List{1, 4}}});
  EXPECT_EQ(ropes_of(mllama), "0-00-0");
  EXPECT_EQ(rope_of(mllama).pairing(), Pairing::Interleaved);
  EXPECT_EQ(rope_of(model("solar")).pairing(), Pairing::Interleaved);
  EXPECT_EQ(rope_of(model("deepseekocr", {no_base})).options().base, 1e4);
  EXPECT_EQ(rope_of(model("deepseekocr")).pairing(), Pairing::Halves);
  EXPECT_EQ(ropes_of(model("nemotron_h_omni", {{"rope.dimension_count", 8}})), "------");
  const auto glm = model("glm4moelite", {{"attention.key_length", 256},
                                         {"attention.key_length_mla", 576},
                                         {"attention.kv_lora_rank", 512},
                                         {"rope.dimension_count", 64}});
  EXPECT_EQ(layer_of(glm).heads().stride, 256);
  EXPECT_EQ(layer_of(glm).heads().offset, 192);
  EXPECT_EQ(rope_of(glm).pairing(), Pairing::Interleaved);
}

TEST_F(Ollama, TakesTheRotatedWidthForHiddenOverHeads) {
  for (const int head : {6, 12}) {
    const auto nemo = model("llama", {{"attention.key_length", head}, {"rope.dimension_count", 8}});
    EXPECT_EQ(frequencies_of(rope_of(nemo)).size(), head / 2);
  }
  const auto phi4 =
      model("phi3", {{"rope.dimension_count", 8}, {"rope.scaling.original_context_length", 1024}},
            {{"rope_factors_long.weight", {1, 2, 3}}, {"rope_factors_short.weight", {1, 1, 1}}});
  EXPECT_EQ(frequencies_of(rope_of(phi4)).size(), 3);
}

TEST_F(IkLlamaCpp, LagunaStatesItsWholeAttentionFactor) {
  for (const double mix : {1.0, 64.0}) {
    for (const double stated : {1.0, 1.4158883}) {
      const auto laguna = model("laguna", yarn_by(64, 4096,
                                                  {{"rope.scaling.yarn_ext_factor", mix},
                                                   {"rope.scaling.yarn_attn_factor", stated}}));
      EXPECT_NEAR(rope_of(laguna).attention_factor(), 1.415888, 1e-6);
    }
  }
}

TEST_F(IkLlamaCpp, HasArchitecturesOfItsOwn) {
  for (const char* name : {"bitnet-25", "bitnet-b1.58", "gemma4_mtp"}) {
    EXPECT_EQ(rope_of(model(name)).pairing(), Pairing::Halves) << name;
  }
  EXPECT_EQ(ropes_of(model("cohere2_moe",
                           {window,
                            {"leading_dense_block_count", 1},
                            {"attention.sliding_window_pattern", List{0, 1, 1, 0, 1, 1}}})),
            "000-00");
  const auto pangu =
      read(tiny("openpangu", {{"attention.key_length", 192}, {"rope.dimension_count", 64}}));
  EXPECT_THAT(unapplied_in(pangu), ElementsAre("indexer"));
  EXPECT_EQ(layer_of(pangu).heads().offset, 128);
  EXPECT_EQ(rope_of(pangu).pairing(), Pairing::Halves);
}

TEST_F(IkLlamaCpp, Step35ListsEachLayersRope) {
  Keys keys{no_base,
            {"attention.sliding_window_pattern", List{0, 1, 1, 1, 0, 1}},
            {"rope.scaling.apply_mask", 1},
            {"rope.freq_base_per_layer", List{500, 20, 20, 20, 500, 20}},
            {"rope.dimension_count_per_layer", List{2, 8, 8, 8, 2, 8}}};
  const auto step = model("step35", keys);
  EXPECT_EQ(ropes_of(step), "011101");
  EXPECT_EQ(rope_of(step, 0).options().base, 500);
  EXPECT_EQ(frequencies_of(rope_of(step, 0)).size(), 1);
  EXPECT_EQ(rope_of(step, 1).options().base, 20);
  keys["rope.freq_base_per_layer"] = List{500, 20, 20, 30, 500, 20};
  EXPECT_TRUE(refused(tiny("step35", keys), "step35.rope.freq_base_per_layer must agree"));
}

TEST_F(LlamaCpp, WritesAMultiplierThatLlamaDoesNotRead) {
  const auto devstral =
      model("llama", yarn_by(64, 4096, {{"rope.scaling.yarn_log_multiplier", 1.0}}));
  EXPECT_NEAR(rope_of(devstral).attention_factor(), 1.415888, 1e-6);
}

TEST_F(LlamaCpp, LeavesLingsVisionModelInterleaved) {
  const auto ling =
      rope_of(model("bailingmoe3", {{"attention.key_length_mla", 192},
                                    {"rope.dimension_count", 64},
                                    {"rope.dimension_sections", List{8, 12, 12, 0}}}));
  List axes(32, 0);
  for (std::size_t pair = 0; pair < 24; ++pair) axes[pair] = pair % 2 == 0 ? 1 : 2;
  EXPECT_EQ(pair_axes(ling), axes);
  EXPECT_EQ(ling.pairing(), Pairing::Interleaved);
}

TEST_F(LlamaCpp, LosesWhatTheArchitectureGivesAway) {
  EXPECT_EQ(rope_of(model("qwen", {no_base, {"block_count", 80}})).options().base, 1e6);
  EXPECT_THAT(frequencies_of(rope_of(model("gemma4", {{"rope.dimension_count", 2}}))),
              ElementsAre(1, 0, 0, 0));
  EXPECT_EQ(frequencies_of(rope_of(model("glm4"))).size(), 2);
  EXPECT_NEAR(layer_of(model("mistral4", yarn_by(128, 8192))).query_scale(8192), 1.0693147, 1e-7);
  EXPECT_FALSE(model("mpt").alibi<float>());

  const auto chatglm = [&](double base) {
    return rope_of(model("chatglm", {{"block_count", 28}, {"rope.freq_base", base}}));
  };
  EXPECT_DOUBLE_EQ(frequencies_of(chatglm(16e4))[1], 0.1 / 16);
  EXPECT_EQ(chatglm(50e4).options().base, 50e4);

  const auto grok = model("grok", yarn_by(16, 8192,
                                          {{"rope.freq_base", 208'533'496.0},
                                           {"rope.scaling.yarn_ext_factor", 1.0},
                                           {"rope.scaling.yarn_attn_factor", 1.0},
                                           {"attention.temperature_length", 1024}}));
  EXPECT_EQ(rope_of(grok).options().scaling.name(), "none");
  EXPECT_EQ(layer_of(grok).query_scale(1024), 1);
  EXPECT_NEAR(layer_of(grok).query_scale(4096), 1.2, 1e-15);

  const Tensor table{"position_embd.weight", std::vector<float>(514), {1, 514}};
  File camembert = tiny("bert", {}, {table});
  EXPECT_EQ(read(camembert).learned_table().value().options.row_offset, 0);
  camembert.keys["tokenizer.ggml.tokens"] =
      Value::raw(u32(9) + u32(8) + u64(32'005) + std::string(std::size_t{8} * 32'005, '\0'));
  EXPECT_EQ(read(camembert).learned_table().value().options.row_offset, 2);
}

TEST_F(LlamaCpp, LosesPartsOfLongRope) {
  const std::vector<Tensor> longrope{{"rope_factors_long.weight", {1, 2, 3, 4}},
                                     {"rope_factors_short.weight", {1, 1, 1, 1}}};
  Keys keys{{"context_length", 131'072},
            {"rope.scaling.original_context_length", 4096},
            {"rope.scaling.attn_factor", 1.190238}};
  EXPECT_NEAR(rope_of(model("phimoe", keys, longrope)).attention_factor(), 1.243163, 1e-6);
  keys["context_length"] = 65'536;
  EXPECT_THAT(unapplied_in(read(tiny("phimoe", keys, longrope))), ElementsAre("long_mscale"));
  for (const char* name : {"minicpm", "minicpm3"}) {
    const auto scaling = rope_of(model(name, {}, longrope)).options().scaling;
    EXPECT_EQ(scaling.get<posenc::LongRopeScaling>().value().trained_length, 4096);
  }
  const Keys minicpm4{no_base, {"context_length", 32'768}};
  EXPECT_EQ(rope(tiny("minicpm", minicpm4, longrope)).options().base, 1e4);
  EXPECT_TRUE(refused(tiny("minicpm", minicpm4), "minicpm.rope.freq_base is missing"));
  EXPECT_TRUE(
      refused(tiny("phi3", {}, longrope), "phi3.rope.scaling.original_context_length is missing"));
}

TEST_F(LlamaCpp, LosesWhatCanOnlyBeReported) {
  const File qwen = tiny("qwen", {no_base});
  EXPECT_THAT(unapplied_in(read(qwen)), ElementsAre("use_dynamic_ntk", "use_logn_attn"));
  const posenc::SteppedNtkScaling stepped{.trained_length = 8192};
  EXPECT_THAT(unapplied_in(read(qwen, {.scaling = stepped})), ElementsAre("use_logn_attn"));
  EXPECT_THAT(unapplied_in(read(tiny("mistral4"))), ElementsAre("llama_4_scaling_beta"));
  EXPECT_THAT(unapplied_in(read(tiny("phi3", {no_base, {"context_length", 131'072}}, {weights}))),
              ElementsAre("rope_factors_long.weight"));
  Keys llama31{{"vocab_size", 128'256}, {"context_length", 131'072}, {"rope.freq_base", 5e5}};
  for (const char* name : {"llama", "deci"}) {
    EXPECT_THAT(unapplied_in(read(tiny(name, llama31, {weights}))),
                ElementsAre("rope_freqs.weight"));
  }
  EXPECT_EQ(ropes_of(model("llama", llama31, {{"rope_freqs.weight", {1, 2, 4, 8}}})), "000000");
  llama31["context_length"] = 8192;
  EXPECT_EQ(ropes_of(model("llama", llama31)), "000000");
}

}  // namespace
}  // namespace gguf_test
