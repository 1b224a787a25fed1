// What a config asks for and posenc does not apply: all of it is listed, and nothing else.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "posenc/hf_config.hpp"
#include "support.hpp"

namespace config_test {
namespace {

using testing::ElementsAre;

TEST(Unapplied, LeavesOutKeysThatAListOrABlockHasReplaced) {
  const char* list =
      R"("num_hidden_layers": 1, "no_rope_layers": [1], "no_rope_layer_interval": 4)";
  EXPECT_THAT(unapplied_in(model("smollm3", list)), ElementsAre());
  EXPECT_THAT(unapplied_in(model("gemma3_text", R"("rope_local_base_freq": 1e4,
      "rope_parameters": {"sliding_attention": {"rope_theta": 1e4}})")),
              ElementsAre());
}

TEST(Unapplied, NamesWhatTheConfigAsksForBesideTheRope) {
  EXPECT_THAT(unapplied_in(model("qwen2", R"("dual_chunk_attention_config": {"chunk_size": 8})")),
              ElementsAre("dual_chunk_attention_config"));
  EXPECT_THAT(unapplied_in(model("deepseek_v32")), ElementsAre("indexer"));
  EXPECT_THAT(unapplied_in(model("roformer", R"("rotary_value": true)")),
              ElementsAre("rotary_value"));
  EXPECT_THAT(unapplied_in(model("llava", R"("text_config": {"rope_ratio": 2})")),
              ElementsAre("text_config.rope_ratio"));
  EXPECT_THAT(unapplied_in(model("nemotron_h", R"("rope_theta": 1e4)")), ElementsAre());
  EXPECT_THAT(unapplied_in(model("llama", R"("rope_interleaved": true)")),
              ElementsAre("rope_interleaved"));
  EXPECT_THAT(unapplied_in(model(
                  "cohere2",
                  R"("position_embedding_type": "rope_gptj", "rotary_pct": 1, "use_ntk": false)")),
              ElementsAre());
  EXPECT_THAT(unapplied_in(model("llama", R"("rope_ratio": 2)", {.handled_keys = {"rope_ratio"}})),
              ElementsAre());
}

TEST(Unapplied, ListsAKeyAtAnyLevelInAnySpellingWithAnyValue) {
  struct Case {
    const char* type;
    const char* keys;
    const char* name;
  };
  for (
      const Case& c : std::vector<Case>{
          {"llama", R"("ROPE_THETA": 5e5)", "ROPE_THETA"},
          {"llama", R"("ropeTheta": 5e5)", "ropeTheta"},
          {"llama", R"("useRoPE": false)", "useRoPE"},
          {"llama", R"("Head_Dim": 64)", "Head_Dim"},
          {"llama", R"("rope-scaling": {"type": "linear", "factor": 2})", "rope-scaling"},
          {"llama", R"("yarn": {"factor": 2})", "yarn"},
          {"llama", R"("use_rope": 0)", "use_rope"},
          {"llama", R"("rope_is_neox_style": false)", "rope_is_neox_style"},
          {"llama", R"("qk_rope_head_dim": 64)", "qk_rope_head_dim"},
          {"llama", R"("attn_config": {"rope_theta": 5e5})", "attn_config.rope_theta"},
          {"llama", R"("extra": {"more": {"alibi": true}})", "extra.more.alibi"},
          {"llama", R"("rope_theta": 5e5, "rope_parameters": {"rope_theta": 1e4})", "rope_theta"},
          {"llama", R"("rope_theta": 1e4, "rope_parameters": {"rope_theta": 5e5})", "rope_theta"},
          {"phi",
           R"("partial_rotary_factor": 0.25, "rope_parameters": {"partial_rotary_factor": 1})",
           "partial_rotary_factor"},
          {"gemma3_text",
           R"("rope_local_base_freq": 7, "rope_parameters": {"sliding_attention": {"rope_theta": 9}})",
           "rope_local_base_freq"},
          {"glm4", R"("rope_interleave": false)", "rope_interleave"},
          {"qwen2", R"("mrope_section": [16, 24, 24])", "mrope_section"},
          {"qwen2_vl", R"("text_config": {}, "mrope_section": [32, 16, 16])", "mrope_section"},
          {"llava", R"("text_config": {}, "rope_theta": 5e5)", "rope_theta"},
          {"llava", R"("text_config": {}, "rope_parameters": {"rope_theta": 5e5})",
           "rope_parameters"},
          {"llava", R"("text_config": {"rope_scaling": {"type": "linear", "factor": 2}},
                        "rope_scaling": {"type": "linear", "factor": 4})",
           "rope_scaling"},
          {"llama4_text", R"("nope_layer_interval": 2)", "nope_layer_interval"},
          {"bailing_hybrid", R"("use_mla_nope": true)", "use_mla_nope"},
          {"bloom", R"("alibi": false)", "alibi"},
          {"bert", R"("rope_theta": 1e4)", "rope_theta"},
          {"llama", R"("architectures": ["CohereForCausalLM"])", "architectures"},
          {"longcat_flash", R"("architectures": ["CohereForCausalLM"])", "architectures"},
          {"trocr", R"("rope_theta": 1e4)", "rope_theta"},
          {"minimax", "", "linear attention"}}) {
    const posenc::ModelPositions described = model(c.type, c.keys);
    EXPECT_THAT(unapplied_in(described), ElementsAre(c.name)) << c.keys;
    EXPECT_TRUE(fails_with(c.name, [&] { return described.layer<float>(0); }));
  }
}

TEST(Unapplied, LeavesOutWhatAgreesWithTheModelOrIsAboutAnotherPart) {
  const char* yarn = R"({"type": "yarn", "factor": 4})";
  for (const json& parsed :
       {config("hunyuan_v1_dense", R"("use_rotary_pos_emb": true, "qk_rope_head_dim": null)"),
        config("llama", R"("rope_interleaved": false, "rope_traditional": false, "alibi": false)"),
        config("llama", R"("ROPE_THETA": 1e4, "properties": 3, "europe": 1, "lognormal": 2)"),
        config("llama", R"("rope_theta": 5e5, "rope_parameters": {"rope_theta": 5e5})"),
        config("llama", R"("label2id": {"rope": 3}, "tower": {"depth": 2, "rope_theta": 7})"),
        config("llama", R"("architectures": ["RewardModelWithValueHead"])"),
        config("mistral", R"("architectures": ["LlamaForCausalLM"])"),
        config("qwen2", R"("use_mrope": false, "vision_rope_theta": 7, "apply_rope_fusion": true)"),
        config("qwen2_vl", R"("text_config": {"rope_scaling": {"mrope_section": [32, 16, 16]}},
               "rope_theta": 1e6, "rope_scaling": {"type": "mrope", "mrope_section": [32, 16, 16]})"),
        config("llava", std::string(R"("text_config": {"rope_parameters": )") + yarn +
                            R"(}, "rope_scaling": )" + yarn),
        config("llama4_text", R"("nope_layer_interval": 4)"),
        config("grounding-dino",
               R"("position_embedding_type": "sine", "text_config": {"model_type": "bert"})"),
        config("kimi_linear", R"("mla_use_nope": true, "qk_rope_head_dim": 64)"),
        config("roformer", R"("rotary_value": false)"),
        config("gte", R"("logn_attention_scale": false)"),
        config("mpt", R"("attn_config": {"rope": false, "rope_theta": 1e4, "rope_impl": "dail"})"),
        config("minimax", R"("num_hidden_layers": 1, "attn_type_list": [1])"),
        config("minimax_m3_vl_text"), config("dots3_note_text", R"("use_dsa": false)")}) {
    EXPECT_THAT(unapplied_in(posenc::hf::read_model(parsed)), ElementsAre()) << parsed;
  }
  EXPECT_THAT(unapplied_in(model("sam2_video", R"("memory_attention_rope_feat_sizes": [64, 64])")),
              ElementsAre("memory"));
  EXPECT_THAT(unapplied_in(model("glm_moe_dsa", R"("indexer_rope_interleave": true)")),
              ElementsAre("indexer"));
}

TEST(Unapplied, TwoBasesAreSettledByTheCallersOwn) {
  const char* both = R"("rope_theta": 5e5, "rope_parameters": {"rope_theta": 1e4})";
  EXPECT_THAT(model("llama", both).unapplied().at(0).effect,
              testing::HasSubstr("The base is 10000 unless you set .base"));
  EXPECT_EQ(model("llama", both, {.base = 5e5}).rope<float>(0).value().options().base, 5e5);
}

}  // namespace
}  // namespace config_test
