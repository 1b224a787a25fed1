// The container: versions, parts, sizes, and files that are cut short, corrupt or something else.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

#include "writer.hpp"

namespace gguf_test {
namespace {

using posenc::gguf::read_model;

const Tensor factors{"rope_freqs.weight", {1, 2, 4, 8}};
constexpr std::uint64_t absurd = std::uint64_t{1} << 62U;

bool has_factors(const posenc::ModelPositions& model) {
  const auto rope = model.rope<double>(0).value();
  return std::abs(rope.frequencies()[3] - 0.001 / 8) < 1e-18;
}

TEST_F(Gguf, IsGivenAsAnyKindOfPath) {
  const std::filesystem::path path = save(tiny("llama").bytes());
  const std::string name = path.string();
  EXPECT_EQ(read_model(path).layers(), 6);
  EXPECT_EQ(read_model(name).layers(), 6);
  EXPECT_EQ(read_model(name.c_str()).model_type(), "llama");
}

TEST_F(Gguf, HasVersion2Or3AndAnyAlignment) {
  File file = tiny("llama", {}, {{"first", {1}}, factors});
  file.version = 2;
  EXPECT_TRUE(has_factors(read(file)));
  file.alignment = 256;
  file.keys["general.alignment"] = 256;
  EXPECT_TRUE(has_factors(read(file)));
  for (const std::uint32_t version : {1U, 4U}) {
    file.version = version;
    EXPECT_TRUE(refused(file, "the GGUF version must be 2 or 3"));
  }
  file.version = 3U << 24U;
  EXPECT_TRUE(refused(file, "the file is big-endian"));
}

TEST_F(Gguf, MayHoldANumberInAnyWidth) {
  const std::pair<std::uint32_t, std::size_t> integers[] = {{0, 1}, {1, 1},  {2, 2}, {3, 2},
                                                            {5, 4}, {10, 8}, {11, 8}};
  for (const auto& [type, bytes] : integers) {
    EXPECT_EQ(
        read(tiny("llama", {{"block_count", Value::raw(u32(type) + little_endian(9, bytes))}}))
            .layers(),
        9);
  }
  const Value wide = Value::raw(u32(12) + u64(std::bit_cast<std::uint64_t>(12345.678)));
  EXPECT_EQ(rope(tiny("llama", {{"rope.freq_base", wide}})).options().base, 12345.678);
  EXPECT_EQ(rope(tiny("llama", {{"rope.freq_base", 500}})).options().base, 500);
  EXPECT_TRUE(
      refused(tiny("llama", {{"block_count", Value::raw(u32(3) + little_endian(0xFFFE, 2))}}),
              "llama.block_count must be a whole number from 1 to 4096, got -2"));
}

TEST_F(Gguf, PassesOverAVocabularyAndLongStrings) {
  File file = tiny("llama", {}, {factors});
  std::string tokens = u32(9) + u32(8) + u64(3000);
  for (std::size_t token = 0; token < 3000; ++token)
    tokens += counted(std::string(token % 300, 't'));
  file.keys["a.tokens"] = Value::raw(tokens);
  file.keys[std::string(1000, 'k')] = std::string(100'000, 'x').c_str();
  EXPECT_TRUE(has_factors(read(file)));
}

TEST_F(Gguf, PassesOverWhatItNeverNeeds) {
  const std::string words = u32(8) + u64(2) + counted("a") + counted("bc");
  const std::string deeper = u32(9) + u64(2) + words + u32(5) + u64(1) + u32(7);
  const File file =
      tiny("llama",
           {{"a.nested", Value::raw(u32(9) + u32(9) + u64(3) + words + deeper + words)},
            {"a.nan", Value::raw(u32(6) + u32(0x7FC0'0000))}},
           {{"v.patch_embd.weight", {1, 2}, {1, 1, 2, 1, 1}}, factors});
  EXPECT_TRUE(has_factors(read(file)));
}

TEST_F(Gguf, WhoseDownloadHasNotFilledItIsRefused) {
  File file = tiny("llama", {}, {factors});
  file.keys["tokenizer.ggml.tokens"] =
      Value::raw(u32(9) + u32(8) + u64(2) + counted("one") + counted("two"));
  const std::string whole = file.bytes();
  for (const std::size_t fetched :
       {whole.find("llama.rope") - 8, whole.find("one"), whole.size() - 8}) {
    std::string preallocated = whole.substr(0, fetched);
    preallocated.resize(whole.size());
    EXPECT_TRUE(fails_with("download", [&] { return read_model(save(preallocated)); })) << fetched;
  }
}

TEST_F(Gguf, WithoutTensorsSaysWhatItCannotKnow) {
  File vocabulary = tiny("llama");
  vocabulary.keys["tokenizer.ggml.tokens"] = Value::raw(u32(9) + u32(8) + u64(1) + counted("a"));
  const std::vector<std::string> unknown{"rope_freqs.weight"};
  EXPECT_EQ(unapplied_in(read(vocabulary)), unknown);
  EXPECT_EQ(unapplied_in(read(tiny("llama", {{"context_length", 131'072}}))), unknown);
  EXPECT_TRUE(unapplied_in(read(vocabulary, {.scaling = posenc::Scaling()})).empty());
  EXPECT_TRUE(unapplied_in(read(tiny("qwen3", {{"context_length", 131'072}}))).empty());
  vocabulary.tensors = {weights};
  EXPECT_TRUE(unapplied_in(read(vocabulary)).empty());
}

#ifdef __linux__  // Where a file with a hole in it takes no space.
TEST_F(Gguf, OfAHundredGigabytesIsNotReadThrough) {
  const std::uint64_t size = 100'000'000'000;
  const std::string header =
      tiny("llama", {}, {factors, {"token_embd.weight", {}, {size / 4}}}).bytes();
  const std::filesystem::path path = save(header);
  std::filesystem::resize_file(path, header.size() + size);
  EXPECT_TRUE(has_factors(read_model(path)));
  std::filesystem::resize_file(path, header.size() + size - 1);
  EXPECT_TRUE(fails_with("the file is truncated", [&] { return read_model(path); }));
}

TEST_F(Gguf, HasALimitOnItsMetadata) {
  File file;
  file.keys["tokens"] = Value::raw(u32(9) + u32(8) + u64(std::uint64_t{1} << 30U));
  const std::filesystem::path path = save(file.bytes());
  std::filesystem::resize_file(path, std::uint64_t{1} << 34U);
  EXPECT_TRUE(
      fails_with("tokens runs past the limit of 256 MiB", [&] { return read_model(path); }));
}

TEST_F(Gguf, HasItsLimitsOnAllPartsTogether) {
  const std::uint64_t padding = std::uint64_t{150} << 20U;
  std::filesystem::path path;
  for (const int number : {1, 0}) {
    const File part{
        {{"split.count", 2}, {"split.no", number}, {"z", Value::raw(u32(8) + u64(padding))}}};
    path = save(part.bytes(), "m-0000" + std::to_string(number + 1) + "-of-00002.gguf");
    std::filesystem::resize_file(path, part.bytes().size() + padding);
  }
  EXPECT_TRUE(fails_with("m-00002-of-00002.gguf: z runs past the limit of 256 MiB",
                         [&] { return read_model(path); }));

  File lists;
  for (int key = 0; key < 257; ++key) {
    lists.keys["k" + std::to_string(key)] =
        Value::raw(u32(9) + u32(0) + u64(4096) + std::string(4096, '\0'));
  }
  EXPECT_TRUE(fails_with("past the limit of 1048576 numbers", [&] { return read(lists); }));
}

TEST_F(Gguf, InPartsOpensThroughLinks) {
  namespace fs = std::filesystem;
  // As in Hugging Face's cache, each part's name is a link to a blob.
  fs::create_directory(folder / "snapshot");
  File parts[] = {tiny("llama"), {.tensors = {factors}}};
  for (int number = 0; number < 2; ++number) {
    parts[number].keys.insert({{"split.count", 2}, {"split.no", number}});
    const std::string digit = std::to_string(number + 1);
    fs::create_symlink(save(parts[number].bytes(), "blob" + digit),
                       folder / "snapshot" / ("m-0000" + digit + "-of-00002.gguf"));
  }
  for (const char* name : {"current.gguf", "alone-00001-of-00002.gguf"}) {
    fs::create_symlink("snapshot/m-00001-of-00002.gguf", folder / name);
    EXPECT_TRUE(has_factors(read_model(folder / name))) << name;
  }
  fs::remove(folder / "snapshot/m-00002-of-00002.gguf");
  EXPECT_TRUE(fails_with("snapshot/m-00002-of-00002.gguf: cannot be opened",
                         [&] { return read_model(folder / "current.gguf"); }));
}
#endif

TEST_F(Gguf, CutShortAnywhereIsRefused) {
  // Type 2 packs 32 values into 18 bytes.
  const Tensor quantized{"last", std::vector<float>(9), {64}, 2};
  const std::string whole = tiny("llama", {{"words", List{1, 2}}}, {factors, quantized}).bytes();
  EXPECT_TRUE(has_factors(read_model(save(whole))));
  for (std::size_t length = 1; length < whole.size(); ++length) {
    EXPECT_TRUE(fails_with("truncated", [&] { return read_model(save(whole.substr(0, length))); }))
        << length;
  }
  EXPECT_TRUE(refused(whole.substr(0, whole.find("llama.block_count") + 22),
                      "llama.block_count runs past the end"));
}

TEST_F(Gguf, ThatIsSomethingElseIsNamedForWhatItIs) {
  EXPECT_TRUE(refused("", "the file is empty"));
  EXPECT_TRUE(refused("version https://git-lfs.github.com/spec/v1\n", "this is a Git LFS pointer"));
  EXPECT_TRUE(refused("\xEF\xBB\xBF\n{}",
                      "this is JSON, not GGUF; for a config.json use posenc::hf::read_model"));
  EXPECT_TRUE(refused("tjgg\x03", R"(this is not a GGUF file: it starts with "tjgg")"));
  EXPECT_TRUE(refused(counted(R"({"__metadata__": {}})"), "this is a safetensors file"));
  EXPECT_TRUE(refused(counted("{" + std::string('{' - 1, ' ')), "this is a safetensors file"));
  File adapter = tiny("llama", {{"block_count", {}}});
  adapter.keys["general.type"] = "adapter";
  EXPECT_TRUE(refused(adapter, "this is a LoRA adapter"));
  EXPECT_TRUE(refused(File{{{"general.type", "imatrix"}}}, "this is an importance matrix"));
  static_cast<void>(save("", "mmproj.gguf"));
  EXPECT_TRUE(fails_with(R"(this is a folder; name a GGUF file in it, such as "model.gguf")",
                         [&] { return read_model(folder); }));
  std::filesystem::remove(folder / "model.gguf");
  EXPECT_TRUE(
      fails_with("this is a folder with no GGUF model", [&] { return read_model(folder); }));
  EXPECT_TRUE(
      fails_with("none.gguf: cannot be opened", [&] { return read_model(folder / "none.gguf"); }));
}

TEST_F(Gguf, WithAnAbsurdCountIsRefused) {
  const std::string start = "GGUF" + u32(3);
  EXPECT_TRUE(
      refused(start + u64(0) + u64(absurd), "the header runs past the limit of 65536 keys"));
  EXPECT_TRUE(
      refused(start + u64(absurd) + u64(0), "the header runs past the limit of 1048576 tensors"));
  EXPECT_TRUE(
      refused(start + u64(0) + u64(1) + u64(absurd), "the name of key 0 runs past the end"));
  for (const std::string& value : {u32(8) + u64(absurd), u32(9) + u32(8) + u64(absurd),
                                   u32(9) + u32(10) + u64(absurd), u32(9) + u32(9) + u64(absurd)}) {
    EXPECT_TRUE(
        refused(tiny("llama", {{"big", Value::raw(value)}}), "llama.big runs past the end"));
  }
  EXPECT_TRUE(refused(tiny("llama", {}, {{"t", {}, {absurd, absurd}}}),
                      "the tensor t claims more than 2^56 values"));
  EXPECT_TRUE(refused(start + u64(1) + u64(0) + counted("t") + u32(1U << 30U),
                      "the tensor t runs past the end"));
  EXPECT_TRUE(refused(start + u64(1) + u64(0) + counted("t") + u32(0) + u32(0) + u64(absurd),
                      "the tensor t claims an offset past 2^56"));
}

TEST_F(Gguf, WithAWrongTypeOrValueNamesTheKey) {
  const auto with = [](const std::string& key, const Value& value) {
    return tiny("llama", {{key, value}});
  };
  EXPECT_TRUE(refused(with("block_count", "6"), R"(llama.block_count must be a number, got "6")"));
  EXPECT_TRUE(refused(with("block_count", 6.0),
                      "llama.block_count must be an integer, got the floating-point 6"));
  EXPECT_TRUE(refused(with("block_count", {}), "llama.block_count is missing"));
  EXPECT_TRUE(refused(with("rope.freq_base", List{1}),
                      "llama.rope.freq_base must be a number, got a list of 1"));
  EXPECT_TRUE(refused(with("rope.freq_base", -1.0), "llama.rope.freq_base must be above 0"));
  EXPECT_TRUE(refused(with("rope.freq_base", Value::raw(u32(6) + u32(0x7FC0'0000))),
                      "llama.rope.freq_base must be finite"));
  EXPECT_TRUE(refused(with("rope.scaling.type", 1), "llama.rope.scaling.type must be a string"));
  EXPECT_TRUE(refused(with("odd", Value::raw(u32(13))), "llama.odd has the unknown type 13"));
  EXPECT_TRUE(refused(with("block_count", Value::raw(u32(9) + u32(9) + u64(0))),
                      "llama.block_count must be a number, got a list of 0"));

  std::string twice = with("block_counT", 7).bytes();
  twice[twice.find("counT") + 4] = 't';
  EXPECT_TRUE(refused(twice, "llama.block_count is written more than once"));
}

TEST_F(Gguf, WithBadFactorsNamesTheTensor) {
  const auto with = [](const Tensor& tensor) { return tiny("llama", {}, {tensor}); };
  const std::string named = "the tensor rope_freqs.weight ";
  EXPECT_TRUE(refused(with({factors.name, {1, 2}}),
                      named + "must hold a factor for each of the 4 pairs, got 2"));
  EXPECT_TRUE(refused(with({factors.name, {1, 0, 1, 1}}), named + "must hold factors above 0"));
  EXPECT_TRUE(refused(with({factors.name, {1, 2}, {4}, 1}), named + "must have type F32"));
  EXPECT_TRUE(refused(with({factors.name, std::vector<float>(32'769)}),
                      named + "must hold at most 32768 factors"));
  EXPECT_TRUE(refused(tiny("llama", {}, {factors, factors}), named + "is listed more than once"));
  EXPECT_TRUE(refused(with({"rope_factors_long.weight", {1, 1, 1, 1}}),
                      "LongRoPE needs the tensor rope_factors_short.weight"));
}

TEST_F(Gguf, InPartsOpensFromAnyOfThem) {
  const auto part = [&](File file, int number, const std::string& name) {
    file.keys.insert({{"split.count", 3}, {"split.no", number}});
    return save(file.bytes(), name);
  };
  const auto first = part(tiny("llama"), 0, "m-00001-of-00003.gguf");
  const auto second = part({.tensors = {factors}}, 1, "m-00002-of-00003.gguf");
  EXPECT_TRUE(
      fails_with("m-00003-of-00003.gguf: cannot be opened", [&] { return read_model(first); }));
  auto third = part({}, 1, "m-00003-of-00003.gguf");
  EXPECT_TRUE(fails_with("m-00003-of-00003.gguf: split.no and split.count do not agree",
                         [&] { return read_model(first); }));
  third = part({}, 2, "m-00003-of-00003.gguf");
  for (const auto& path : {first, second, third}) EXPECT_TRUE(has_factors(read_model(path)));

  const auto renamed = part(tiny("llama"), 0, "renamed.gguf");
  EXPECT_TRUE(fails_with("the file's name must end in -00001-of-00003.gguf",
                         [&] { return read_model(renamed); }));
  // Merging parts leaves a count of 0.
  File merged = tiny("llama");
  merged.keys["split.count"] = 0;
  EXPECT_EQ(read(merged).layers(), 6);
}

}  // namespace
}  // namespace gguf_test
