// Models through the C interface, from both kinds of file.
#include <filesystem>
#include <fstream>

#include "support.hpp"

namespace test {
namespace {

class CModels : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  posenc_status open(const char* config) {
    std::ofstream(folder / "config.json") << config;
    const posenc_status status = posenc_model_open(folder.string().c_str(), model.out());
    return status == POSENC_OK ? posenc_model_describe(model, &info) : status;
  }

  const std::filesystem::path folder = std::filesystem::temp_directory_path() /
                                       ("posenc-c-" + std::to_string(std::random_device()()));
  CModel model;
  posenc_model_info info{};
};

TEST_F(CModels, AGgufFileUnderAnyName) {
  std::filesystem::copy_file(POSENC_TEST_DATA "/gguf/smollm3.gguf", folder / "sha256-1f");
  ASSERT_OK(posenc_model_open((folder / "sha256-1f").string().c_str(), model.out()));
  CRope first;
  CRope fourth;
  ASSERT_OK(posenc_model_rope(model, 0, first.out()));
  ASSERT_OK(posenc_model_rope(model, 3, fourth.out()));
  EXPECT_EQ(fourth.handle, nullptr) << "every fourth layer has none";
  EXPECT_BAD_INPUT("layer must be from 0", posenc_model_rope(model, 999, fourth.out()));

  ASSERT_OK(posenc_model_free(std::exchange(model.handle, nullptr)));
  posenc_rope_info rope{};
  ASSERT_OK(posenc_rope_describe(first, &rope));
  EXPECT_EQ(rope.pairing, POSENC_INTERLEAVED);
}

TEST_F(CModels, WhereARoPESits) {
  ASSERT_OK(open(R"({"model_type": "deepseek_v3", "num_hidden_layers": 2, "qk_nope_head_dim": 128,
                     "qk_rope_head_dim": 64})"));
  posenc_layer_info layer{};
  double scale = 0;
  ASSERT_OK(posenc_model_describe_layer(model, 1, &layer));
  ASSERT_OK(posenc_model_query_scale(model, 1, 99, &scale));
  EXPECT_EQ(info.layers, 2);
  EXPECT_EQ(info.rope_count, 1);
  EXPECT_EQ(layer.rope_index, 0);
  EXPECT_EQ(layer.head_offset, 128);
  EXPECT_EQ(scale, 1);
}

TEST_F(CModels, WhatIsNotApplied) {
  ASSERT_OK(open(R"({"model_type": "qwen2", "dual_chunk_attention_config": {"chunk_size": 8}})"));
  ASSERT_EQ(info.unapplied_count, 1);
  const char* name = nullptr;
  const char* effect = nullptr;
  ASSERT_OK(posenc_model_unapplied(model, 0, &name, &effect));
  EXPECT_STREQ(name, "dual_chunk_attention_config");
  EXPECT_BAD_INPUT("index must be from 0 to 0", posenc_model_unapplied(model, 1, &name, &effect));
}

TEST_F(CModels, ALearnedDecoderAndASinusoidalEncoder) {
  ASSERT_OK(open(R"({"model_type": "whisper", "d_model": 8, "max_target_positions": 5})"));
  EXPECT_EQ(info.learned_rows, 5);
  Floats weights = uniform(5, 8);
  Floats x = Floats::Zero(1, 8);
  const std::array tensors{c_tensor(weights), c_tensor(x)};
  const std::int64_t position = 3;
  CEmbedding learned;
  EXPECT_BAD_INPUT("needs its trained table of 5 x 8",
                   posenc_model_embedding(model, nullptr, learned.out()));
  EXPECT_BAD_INPUT("must be 5 x 8, got 1 x 8",
                   posenc_model_embedding(model, &tensors[1], learned.out()));
  ASSERT_OK(posenc_model_embedding(model, tensors.data(), learned.out()));
  ASSERT_OK(posenc_embedding_add(learned, &tensors[1], &position, 1));
  EXPECT_TRUE(same_bits(x, weights.row(3)));

  CModel encoder;
  CEmbedding sinusoidal;
  x.setZero();
  ASSERT_OK(posenc_model_encoder(model, encoder.out()));
  EXPECT_BAD_INPUT("pass NULL", posenc_model_embedding(encoder, tensors.data(), sinusoidal.out()));
  ASSERT_OK(posenc_model_embedding(encoder, nullptr, sinusoidal.out()));
  ASSERT_OK(posenc_embedding_add(sinusoidal, &tensors[1], &position, 1));
  EXPECT_NEAR(x(4), std::cos(3.0), 5e-7);
}

float bias_at_distance_two(const posenc_model* model, const posenc_tensor* weights) {
  CBias bias;
  Floats scores = Floats::Zero(1, 2);
  const posenc_tensor view = c_tensor(scores, 2);
  const Ids ids{2, 0};
  EXPECT_EQ(posenc_model_bias(model, weights, bias.out()), POSENC_OK);
  EXPECT_EQ(posenc_bias_add(bias, &view, ids.data(), 1, &ids[1], 1), POSENC_OK);
  return scores(0);
}

TEST_F(CModels, ALiBi) {
  ASSERT_OK(open(R"({"model_type": "bloom", "n_head": 2})"));
  EXPECT_EQ(bias_at_distance_two(model, nullptr), -0.125F);
}

TEST_F(CModels, T5) {
  ASSERT_OK(open(R"({"model_type": "t5", "num_heads": 2})"));
  Floats weights = uniform(info.t5_buckets, 2);
  const posenc_tensor table = c_tensor(weights);
  EXPECT_EQ(bias_at_distance_two(model, &table), weights(2, 0));
  EXPECT_EQ(info.t5_per_layer, 0);
}

TEST_F(CModels, WithATablePerLayer) {
  ASSERT_OK(open(R"({"model_type": "umt5"})"));
  EXPECT_EQ(info.t5_per_layer, 1);
}

TEST_F(CModels, BadFilesAreNamed) {
  EXPECT_BAD_INPUT("config.json", open("{"));
  EXPECT_BAD_INPUT("absent.gguf", posenc_model_open("absent.gguf", model.out()));
  EXPECT_BAD_INPUT("path must not be null", posenc_model_open(nullptr, model.out()));
  EXPECT_EQ(model.handle, nullptr);
}

}  // namespace
}  // namespace test
