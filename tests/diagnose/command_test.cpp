// The command `posenc`, run on files that the test writes.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "posenc/hf_config.hpp"

namespace command_test {
namespace {

namespace fs = std::filesystem;
using posenc::Index;
using posenc::Layout;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Values = std::vector<float>;

const std::string llama31 = R"({"model_type": "llama", "head_dim": 128, "num_hidden_layers": 32,
    "rope_theta": 500000, "rope_scaling": {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1,
    "high_freq_factor": 4, "original_max_position_embeddings": 8192}})";
const std::string small =
    R"({"model_type": "llama", "head_dim": 8, "num_hidden_layers": 1, "rope_theta": 100})";
const std::string deepseek =
    R"({"model_type": "deepseek_v3", "num_hidden_layers": 1, "rope_scaling": {"type": "yarn",
    "factor": 40, "mscale": 1, "mscale_all_dim": 1, "original_max_position_embeddings": 4096}})";
const std::string llama4 = R"({"model_type": "llama4_text", "num_hidden_layers": 4})";

std::string with_keys(const std::string& config, const std::string& keys) {
  auto all = nlohmann::json::parse(config);
  all.merge_patch(nlohmann::json::parse("{" + keys + "}"));
  return all.dump();
}

/// They are exact in both 16-bit formats.
Values some_values(Index count) {
  Values values(static_cast<std::size_t>(count));
  std::mt19937 random(3);
  for (float& value : values) value = static_cast<float>(random() % 255) / 64.0F - 2.0F;
  return values;
}

template <class Stored, class T>
std::string bytes_of(const std::vector<T>& values) {
  std::string bytes;
  for (const T value : values) {
    const auto stored = static_cast<Stored>(value);
    bytes.append(reinterpret_cast<const char*>(&stored), sizeof stored);
  }
  return bytes;
}

std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                bool fortran = false) {
  std::string header = "{'descr': '" + type +
                       "', 'fortran_order': " + (fortran ? "True" : "False") + ", 'shape': (" +
                       shape + "), }";
  header.resize(181, ' ');
  return std::string("\x93NUMPY\x01\x00\xB6\x00", 10) + header + "\n" + data;
}

class Command : public testing::Test {
 protected:
  void SetUp() override { fs::create_directory(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  void save(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
  }

  void copy_gguf(const std::string& name, const std::string& as) const {
    fs::copy_file(POSENC_TEST_DATA "/gguf/" + name + ".gguf", folder_ / as);
  }

  /// All that it prints, to either stream.
  [[nodiscard]] std::string output(int status, const std::string& arguments) const {
    const std::string line =
        "cd '" + folder_.string() + "' && '" POSENC_COMMAND "' " + arguments + " 2>&1";
    FILE* pipe = popen(line.c_str(), "r");  // NOLINT(bugprone-command-processor): as a user runs it
    std::string printed;
    for (int c = 0; (c = std::fgetc(pipe)) != EOF;) printed += static_cast<char>(c);
    const int result = pclose(pipe);
    EXPECT_EQ(WIFEXITED(result) ? WEXITSTATUS(result) : -1, status) << arguments << '\n' << printed;
    return printed;
  }

  [[nodiscard]] std::string inspect(int status, const std::string& config,
                                    const std::string& flags = "") const {
    save("config.json", config);
    return output(status, "inspect config.json " + flags);
  }

  [[nodiscard]] std::string compare(int status, const std::string& config,
                                    const std::string& keys) const {
    save("a.json", config);
    save("b.json", with_keys(config, keys));
    return output(status, "compare a.json b.json");
  }

  [[nodiscard]] std::string check(int status, const std::string& flags = "") const {
    return output(status, "check config.json before.npy after.npy " + flags);
  }

  [[nodiscard]] posenc::LayerPE<float> layer(const std::string& config, Index index = 0) const {
    save("config.json", config);
    return posenc::hf::read_model(folder_).layer<float>(index);
  }

  /// Saves what `kernel` takes and gives, with `sizes` as the shape in the files.
  template <class Kernel>
  void dump(const posenc::Shape& shape, Layout layout, const std::string& sizes,
            const Kernel& kernel) const {
    Values values = some_values(shape.batch * shape.tokens * shape.heads * shape.dim);
    save("before.npy", npy("<f4", sizes, bytes_of<float>(values)));
    kernel(posenc::tensor(values.data(), shape, layout));
    save("after.npy", npy("<f4", sizes, bytes_of<float>(values)));
  }

 private:
  fs::path folder_ =
      fs::temp_directory_path() / ("posenc-command-" + std::to_string(std::random_device()()));
};

using View = posenc::TensorView<float>;

auto keys_of(const posenc::LayerPE<float>& layer, std::int64_t first = 0) {
  return [=](const View& x) { layer.encode_keys(x, posenc::starting_at(first)); };
}

auto queries_of(const posenc::LayerPE<float>& layer, std::int64_t first) {
  return [=](const View& x) { layer.encode_queries(x, posenc::starting_at(first)); };
}

TEST_F(Command, HasHelpAndRefusesBadArguments) {
  EXPECT_THAT(output(0, "--help"), HasSubstr("posenc check config.json before.npy after.npy"));
  EXPECT_THAT(output(2, ""), HasSubstr("--help"));
  EXPECT_THAT(output(2, "frob"), HasSubstr("start with inspect, compare or check"));
  EXPECT_THAT(output(2, "inspect missing.json"), HasSubstr("missing.json"));
  EXPECT_THAT(inspect(2, small, "--length 0"), HasSubstr("--length"));
}

TEST_F(Command, ShowsTerminalEscapesAsText) {
  const std::string config =
      R"({"model_type": "x\u001b[2j\"", "head_dim": 8, "num_hidden_layers": 1,
      "layer_types": ["\u001b[31m_attention"], "rope_parameters": {"\u001b[31m_attention": {"rope_theta": 10}}})";
  const std::string printed = inspect(0, config, "--pairing halves");
  EXPECT_THAT(printed, Not(HasSubstr("\x1B")));
  EXPECT_THAT(printed, HasSubstr("x<0x1B>[2j"));
  EXPECT_THAT(printed, HasSubstr("base                  10\n"));
  const auto json = nlohmann::json::parse(inspect(0, config, "--pairing halves --json"));
  EXPECT_THAT(json["model_type"].get<std::string>(), HasSubstr("x<0x1B>[2j"));
  save("config.json", small);
  save("before.npy", npy("\xC2\x9B"
                         "2J",
                         "1, 8", ""));
  EXPECT_THAT(check(2), HasSubstr("its type is <0xC2><0x9B>2J"));
}

TEST_F(Command, NamesItsOwnFlagsInErrors) {
  const std::string novel =
      with_keys(small, R"("model_type": "novel", "rope_scaling": {"a.pairing": 2})");
  EXPECT_THAT(inspect(2, novel), HasSubstr("set --pairing to halves or interleaved"));
  EXPECT_THAT(inspect(2, novel, "--pairing halves"), HasSubstr(R"(name "a.pairing" in --handled)"));
  EXPECT_THAT(inspect(0, novel, "--pairing halves --handled a.pairing"), HasSubstr("novel"));
  EXPECT_THAT(inspect(2, R"({"model_type": "blt"})"), HasSubstr("name one in --sub-config"));
  const std::string baichuan =
      R"({"model_type": "baichuan", "hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1})";
  EXPECT_THAT(inspect(2, baichuan), HasSubstr("set --model-type to"));
  EXPECT_THAT(inspect(0, baichuan, "--model-type baichuan_13b"), ContainsRegex("alibi +heads 2"));
}

TEST_F(Command, InspectsEachLayer) {
  const std::string printed = inspect(0, with_keys(llama4, R"("rope_ratio": 2)"), "--length 8192");
  EXPECT_THAT(printed, HasSubstr("not applied           rope_ratio: It is 2"));
  EXPECT_THAT(printed, HasSubstr("query scale at 8191\n"));
  EXPECT_THAT(
      printed,
      ContainsRegex(
          "\n    2     0  interleaved  0 to 127 of 128 +500000  none +1\n    3  none +1.069315\n"));
  // The factor is (1 + 0.1 ln 40)^2.
  EXPECT_THAT(inspect(0, deepseek), ContainsRegex("128 to 191 of 192 +10000  yarn +1.873854\n"));
  const auto json = nlohmann::json::parse(inspect(0, small, "--json --base 10000"));
  EXPECT_EQ(json["layers"][0]["rope"], 0);
  EXPECT_DOUBLE_EQ(json["ropes"][0]["frequencies"][2].get<double>(), 0.01);
}

TEST_F(Command, InspectsTablesOfBothStacks) {
  EXPECT_THAT(inspect(0, R"({"model_type": "m2m_100"})"),
              ContainsRegex("padding_row 1, frequencies 1 to 0.0001\nfirst_position +2"));
  EXPECT_THAT(
      inspect(0, R"({"model_type": "t5"})"),
      ContainsRegex("heads 8, direction causal.*Its encoder follows.*direction bidirectional"));
  EXPECT_THAT(inspect(0, R"({"model_type": "vit"})"),
              HasSubstr("rows 197, dim 768, row_offset 0, class_rows 1, grid 14 and 14"));
}

TEST_F(Command, KnowsAGgufFileByItsContents) {
  copy_gguf("gemma3", "blob");
  EXPECT_THAT(output(0, "inspect blob"),
              HasSubstr("    5     1  halves       0 to 255 of 256        1000000  linear"));
  EXPECT_THAT(output(2, "inspect blob --pairing halves"), HasSubstr("for a config.json"));
}

TEST_F(Command, ComparesAConversionWithItsConfig) {
  copy_gguf("llama31", "model.gguf");
  save("config.json", llama31);
  EXPECT_THAT(output(0, "compare config.json model.gguf"),
              ContainsRegex("alike.*converter permuted"));
  save("config.json", with_keys(llama31, R"("rope_scaling": null)"));
  EXPECT_THAT(output(1, "compare model.gguf config.json"),
              HasSubstr("layers 0 to 31: the frequencies differ in pairs 29 to 63"));
}

TEST_F(Command, ComparesEverythingAboutPositions) {
  EXPECT_THAT(compare(0, small, R"("rope_scaling": {"type": "linear", "factor": 1})"),
              HasSubstr("alike"));
  EXPECT_THAT(compare(1, small, R"("model_type": "cohere")"),
              HasSubstr("halves against interleaved"));
  EXPECT_THAT(compare(1, small, R"("num_hidden_layers": 2)"), HasSubstr("1 layers against 2"));
  EXPECT_THAT(compare(1, small, R"("rope_ratio": 2)"), HasSubstr("only the second has rope_ratio"));
  EXPECT_THAT(
      compare(
          1, small,
          R"("max_position_embeddings": 100, "rope_scaling": {"type": "dynamic", "factor": 2})"),
      HasSubstr("at a length of 101"));
  EXPECT_THAT(compare(1, llama4, R"("no_rope_layers": [1, 1, 1, 1])"),
              HasSubstr("layer 3: only the second has a RoPE"));
  EXPECT_THAT(compare(1, llama4, R"("floor_scale": 8191)"),
              HasSubstr("layer 3: queries at position 8190"));
  EXPECT_THAT(compare(1, deepseek, R"("rope_scaling": {"mscale": 2, "mscale_all_dim": 2})"),
              HasSubstr("scaled by 1.873854 against"));
  EXPECT_THAT(compare(1, deepseek, R"("rope_scaling": {"mscale": 2})"),
              HasSubstr("attention factor is 1 against"));
  EXPECT_THAT(compare(1, deepseek, R"("qk_nope_head_dim": 64)"),
              HasSubstr("channel 128 of 192 against"));
  EXPECT_THAT(compare(1, R"({"model_type": "bloom"})", R"("n_head": 4)"),
              HasSubstr("alibi.slopes"));
  EXPECT_THAT(compare(1, R"({"model_type": "t5"})", R"("relative_attention_max_distance": 64)"),
              HasSubstr("in the encoder, t5_bias.max_distance is 128 against 64"));
  EXPECT_THAT(compare(1, R"({"model_type": "bert"})", R"("max_position_embeddings": 64)"),
              HasSubstr("learned_table.rows is 512 against 64"));
}

TEST_F(Command, ChecksDumpsOfEveryShape) {
  const auto kernel = keys_of(layer(small));
  const posenc::Shape one{.tokens = 5, .heads = 3, .dim = 8};
  const posenc::Shape two{.batch = 2, .tokens = 5, .heads = 3, .dim = 8};
  dump(one, Layout::TokensFirst, "5, 24", kernel);
  EXPECT_THAT(check(0), HasSubstr("read as td: batch 1, tokens 5, heads 3, dim 8.\nOK"));
  dump(one, Layout::TokensFirst, "5, 3, 8", kernel);
  EXPECT_THAT(check(0), HasSubstr("read as thd"));
  dump(one, Layout::HeadsFirst, "3, 5, 8", kernel);
  EXPECT_THAT(check(0), HasSubstr("read as htd"));
  dump(two, Layout::TokensFirst, "2, 5, 24", kernel);
  EXPECT_THAT(check(0), HasSubstr("read as btd"));
  dump(two, Layout::HeadsFirst, "2, 3, 5, 8", kernel);
  EXPECT_THAT(check(0), HasSubstr("read as bhtd"));
  dump(two, Layout::TokensFirst, "2, 5, 3, 8", kernel);
  EXPECT_THAT(check(0), HasSubstr("read as bthd"));
  EXPECT_THAT(check(1, "--layout bhtd"), HasSubstr("heads do not turn alike"));
  EXPECT_THAT(check(1, "--start 7"),
              ContainsRegex("bthd.*PositionOffset: every position is off by -7"));
  dump({.heads = 3, .dim = 8}, Layout::HeadsFirst, "1, 3, 1, 8", kernel);
  EXPECT_THAT(check(1), HasSubstr("cannot tell"));
}

TEST_F(Command, ChecksDumpsOfEveryTypeAndOrder) {
  const Values before = some_values(96);
  Values after = before;
  keys_of(layer(small))(
      posenc::tensor(after.data(), {.tokens = 6, .heads = 2, .dim = 8}, Layout::TokensFirst));
  save("before.npy", npy("<f8", "6, 16", bytes_of<double>(before)));
  const auto passes = [&](const std::string& file, const char* rounding) {
    save("after.npy", file);
    EXPECT_THAT(check(0), HasSubstr(rounding));
  };
  passes(npy("<f2", "6, 16", bytes_of<Eigen::half>(after)), "fp16");
  for (const char* type : {"<V2", "|V2", "<i2", "<u2"})
    passes(npy(type, "6, 16", bytes_of<Eigen::bfloat16>(after)), "bf16");
  Values by_columns(after.size());
  for (std::size_t i = 0; i < after.size(); ++i) by_columns[i % 16 * 6 + i / 16] = after[i];
  passes(npy("<f4", "6, 16", bytes_of<float>(by_columns), true), "fp32");
  std::string big_endian = bytes_of<float>(Values(after.rbegin(), after.rend()));
  std::reverse(big_endian.begin(), big_endian.end());
  passes(npy(">f4", "6, 16", big_endian), "fp32");
}

TEST_F(Command, ReadsPositionIds) {
  const std::vector<std::int64_t> ids{9, 4, 700, 3, 80, 1};
  const auto text = layer(small);
  dump({.batch = 2, .tokens = 3, .dim = 8}, Layout::HeadsFirst, "2, 1, 3, 8",
       [&](const View& x) { text.encode_keys(x, ids); });
  save("ids.npy", npy("<i4", "2, 3", bytes_of<std::int32_t>(ids)));
  EXPECT_THAT(check(0, "--positions ids.npy"), HasSubstr("up to 700"));
  save("ids.npy", npy("<i8", "5,", bytes_of<std::int64_t>(Values(5))));
  EXPECT_THAT(check(2, "--positions ids.npy"), HasSubstr("shape (5) do not fit 2 x 3 tokens"));

  const auto qwen = layer(
      R"({"model_type": "qwen2_vl_text", "hidden_size": 32, "num_attention_heads": 2, "rope_theta": 100,
      "num_hidden_layers": 1, "rope_scaling": {"type": "mrope", "mrope_section": [2, 3, 3]}})");
  dump({.tokens = 2, .dim = 16}, Layout::HeadsFirst, "2, 16", [&](const View& x) {
    qwen.encode_keys(
        x, posenc::on_axes(Eigen::Map<const Eigen::Matrix<std::int64_t, 2, 3>>(ids.data())));
  });
  save("ids.npy", npy("<i8", "3, 1, 2", bytes_of<std::int64_t>(ids)));
  EXPECT_THAT(check(0, "--positions ids.npy"), HasSubstr("OK"));
  save("ids.npy", npy("<i8", "2, 3", bytes_of<std::int64_t>(ids), true));
  EXPECT_THAT(check(0, "--positions ids.npy"), HasSubstr("OK"));
}

TEST_F(Command, ChecksLatentAttentionAndQueryScales) {
  const auto latent = layer(deepseek);
  dump({.tokens = 4, .heads = 2, .dim = 192}, Layout::TokensFirst, "4, 2, 192",
       queries_of(latent, 5000));
  EXPECT_THAT(check(0, "--start 5000 --of queries"), HasSubstr("by up to 1.873854"));
  EXPECT_THAT(check(1, "--start 5000 --of keys"), HasSubstr("the gain is 1.874, not 1"));
  EXPECT_THAT(check(2, "--start 5000"), HasSubstr("--of queries"));
  dump({.tokens = 4, .dim = 576}, Layout::TokensFirst, "4, 576", keys_of(latent, 5000));
  EXPECT_THAT(check(2, "--start 5000 --of keys"), HasSubstr("--head-dim"));
  EXPECT_THAT(check(2, "--start 5000 --of keys --head-dim 96"),
              HasSubstr("compressed (576), got 96"));
  EXPECT_THAT(check(0, "--start 5000 --of keys --head-dim 576"), HasSubstr("OK"));
  EXPECT_THAT(check(1, "--start 5000 --of queries --head-dim 576"), HasSubstr("AttentionFactor"));
}

TEST_F(Command, ChecksALayerWithoutRope) {
  const posenc::Shape shape{.tokens = 4, .dim = 128};
  dump(shape, Layout::TokensFirst, "4, 128", keys_of(layer(llama4, 0)));
  EXPECT_THAT(check(1, "--layer 3"), HasSubstr("no RoPE, but token 1"));
  EXPECT_THAT(check(2, "--layer 4"), HasSubstr("from 0 to 3"));
  dump(shape, Layout::TokensFirst, "4, 128", queries_of(layer(llama4, 3), 8190));
  EXPECT_THAT(check(0, "--layer 3 --start 8190 --of queries"), HasSubstr("OK"));
  EXPECT_THAT(check(1, "--layer 3 --start 8190 --of keys"), HasSubstr("no RoPE, but token 1"));
  save("config.json", with_keys(llama4, R"("rope_ratio": 2)"));
  EXPECT_THAT(check(2), HasSubstr(R"(--handling "rope_ratio")"));
  EXPECT_THAT(check(1, "--handling rope_ratio"), HasSubstr("Layer 0"));
}

TEST_F(Command, TakesTheLengthFromThePositions) {
  const auto dynamic = layer(with_keys(
      small, R"("max_position_embeddings": 16, "rope_scaling": {"type": "dynamic", "factor": 2})"));
  dump({.tokens = 4, .dim = 8}, Layout::TokensFirst, "4, 8", keys_of(dynamic.for_length(104), 100));
  EXPECT_THAT(check(0, "--start 100"), HasSubstr("only 104 was tested"));
  EXPECT_THAT(check(1, "--start 100 --length 500"), HasSubstr("Base"));
  EXPECT_THAT(check(2, "--start 100 --length 103"), HasSubstr("highest position, 103"));
}

TEST_F(Command, NamesWhatIsWrongWithADump) {
  dump({.tokens = 2, .dim = 8}, Layout::TokensFirst, "2, 8", keys_of(layer(small)));
  EXPECT_THAT(check(2, "--layout tt"), HasSubstr("--layout needs"));
  const std::string data(64, '\0');
  const std::pair<std::string, const char*> files[]{
      {"", "not a .npy file"},
      {"PK\x03\x04 and so on", "torch.save"},
      {npy("<f4", "2, 8", data).substr(0, 40), "header is damaged"},
      {npy("<f4", "-2, 8", data), "header is damaged"},
      {std::string("\x93NUMPY\x02\x00\xFF\xFF\xFF\xFF", 12), "the limit is 10000"},
      {npy("<f4", "2, 8", data.substr(1)), "cut short"},
      {npy("<f4", "2, 8", data + data), "one array in each file"},
      {npy("<f4", "4294967296, 4294967296", data), "past the limit"},
      {npy("<f4", "0, 8", ""), "is empty"},
      {npy("<i4", "2, 8", data), "its type is <i4"},
      {npy("<f4", "16,", data), "one shape, got (2, 8) and (16)"}};
  for (const auto& [file, message] : files) {
    save("after.npy", file);
    EXPECT_THAT(check(2), HasSubstr(message));
  }
  dump({.tokens = 2, .dim = 8}, Layout::TokensFirst, "1, 2, 2, 4", keys_of(layer(small)));
  EXPECT_THAT(check(2), HasSubstr("heads have 8 channels, not 4"));
}

}  // namespace
}  // namespace command_test
