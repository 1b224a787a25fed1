// Files at the stated limits load, or are refused, in bounded memory.
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>
#include <string>

#include "files.hpp"

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define POSENC_TEST_SANITIZED
#endif
#endif
// A sanitizer reserves terabytes of address space.
#if defined(__linux__) && !defined(POSENC_TEST_SANITIZED) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)
#define POSENC_TEST_LIMITS_MEMORY
#include <sys/resource.h>
#endif

namespace config_test {
namespace {

std::string repeated(const std::string& piece, std::size_t count) {
  std::string text = piece;
  while (text.size() < piece.size() * count) text += text;
  text.resize(piece.size() * count);
  return text;
}

/// Nearly the largest file's worth.
std::string filling(const std::string& piece) {
  return repeated(piece, (size_limit - 200) / piece.size());
}

class Limits : public File {
 protected:
  /// Reads the saved file in a process of its own, with 128 MiB of address space in all.
  void expect_outcome(const std::string& pattern) const {
    const auto read = [&] {
#ifdef POSENC_TEST_LIMITS_MEMORY
      const rlimit limit{rlim_t{128} << 20U, rlim_t{128} << 20U};
      setrlimit(RLIMIT_AS, &limit);
#endif
      std::cerr << message_of([&] { return posenc::hf::read_model(file); });
      std::_Exit(0);
    };
    EXPECT_EXIT(read(), testing::ExitedWithCode(0), pattern);
  }
};

TEST_F(Limits, TooManyValuesAreRefused) {
  for (const char* value : {"{},", "0,", "[],", "NaN,", "\"\","}) {
    save(llama_with("\"a\": [" + filling(value) + "0]"));
    expect_outcome("a config is limited to 500000 values");
  }
}

TEST_F(Limits, TheCostliestValuesLoad) {
  save(llama_with("\"a\": [" + repeated(R"({"a key of some length, to be sure":{}},)", 166'660) +
                  "0]"));
  expect_outcome("no error");
  save(llama_with("\"a\": [" + repeated('"' + std::string(30, 's') + "\",", 499'990) + "0]"));
  expect_outcome("no error");
}

TEST_F(Limits, BlankLinesAndCommentsMayFillTheFile) {
  save(filling("\n") + "x");
  expect_outcome("line 16777017: not valid JSON");
  save("{" + filling("//\n") + "x");
  expect_outcome("line 5592339: not valid JSON");
  save("[" + filling(" \n") + "x");
  expect_outcome("line 8388509: not valid JSON");
  save(llama_with(filling("\t") + "\"a\": 1"));
  expect_outcome("no error");
}

TEST_F(Limits, OneValueHoldsUpTo4MiB) {
  const std::size_t most = std::size_t{4} << 20U;
  save(llama_with(repeated(R"("a": ")" + std::string(most - 2, 's') + "\",", 3) + "\"b\": 1"));
  expect_outcome("no error");
  save("\"" + std::string(most - 1, 's'));
  expect_outcome("not valid JSON");
  save(llama_with(R"("a": ")" + std::string(most + 1, 's') + '"'));
  expect_outcome("one value is limited to 4 MiB");
  for (const char* start : {"\"", "1", "x"}) {
    save(start + filling("0"));
    expect_outcome("line 1: one value is limited to 4 MiB");
  }
}

TEST_F(Limits, LongKeysAreReadOnceWhateverTheKindsOfLayer) {
  json kinds = config("mellum", R"("num_hidden_layers": 64)");
  for (int layer = 0; layer < 64; ++layer) {
    const std::string type = std::to_string(layer) + "_attention";
    kinds["layer_types"].push_back(type);
    kinds["rope_parameters"][type] = {{"rope_theta", 100 + layer}};
    kinds["per_layer_config"][std::to_string(layer)][repeated("a_", 120'000)] = 1;
  }
  EXPECT_EQ(read_model(kinds).rope_count(), 64);
}

TEST_F(Limits, UnappliedKeysAreListedUpToALimit) {
  for (const char* stem : {"rope_", "rope_cache_"}) {
    json many = config("llama");
    for (int key = 0; key < 5000; ++key) many[stem + std::to_string(key)] = 2;
    const auto names = unapplied_in(read_model(many));
    EXPECT_LE(names.size(), 33U);
    EXPECT_EQ(names.back(), "more keys");
  }
}

TEST_F(Limits, LayersAndTheirTypesAreCounted) {
  json many = config("mellum");
  many["layer_types"] = json(4097, "full_attention");
  EXPECT_TRUE(refused(many.dump(), "layer_types must be a list of at most 4096 layers"));
  many = config("gemma4_text");
  for (int layer = 0; layer < 4097; ++layer) many["per_layer_config"][std::to_string(layer)] = {};
  EXPECT_TRUE(fails_with("per_layer_config must be an object of at most 4096 layers",
                         [&] { return read_model(many); }));
  many = config("mellum");
  for (int type = 0; type < 65; ++type) {
    many["rope_parameters"][std::to_string(type) + "_attention"] = {{"rope_theta", 10}};
  }
  EXPECT_TRUE(refused(many.dump(), "rope_parameters must be keyed by at most 64 layer types"));
  many = config("llama");
  for (int key = 0; key < 257; ++key) many["rope_scaling"][std::to_string(key)] = nullptr;
  EXPECT_TRUE(refused(many.dump(), "rope_scaling must be an object of at most 256 keys"));
}

}  // namespace
}  // namespace config_test
