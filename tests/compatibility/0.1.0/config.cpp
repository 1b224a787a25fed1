// The config.json reader. It writes its files into the working directory.
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <posenc/hf_config.hpp>
#include <string>

#include "check.hpp"

namespace {

using namespace check;
using namespace posenc;
using namespace posenc::hf;
using nlohmann::json;
using Names = std::vector<std::string>;

constexpr const char* llama =
    R"({"model_type": "llama", "hidden_size": 32, "num_attention_heads": 4,
    "rope_theta": 500.0, "rope_scaling": {"rope_type": "linear", "factor": 2.0}})";

bool turns_at(const RoPE<float>& rope, const Numbers& frequencies) {
  return same_numbers(rope.frequencies(), frequencies);
}

void take_a_path_or_json() {
  const Numbers frequencies = plain_frequencies(8, 500, 2);
  std::filesystem::create_directories("llama");
  std::ofstream("llama/config.json") << llama;
  CHECK(turns_at(load_rope<float>("llama/config.json"), frequencies));
  CHECK(turns_at(load_rope<float>(std::string("llama")), frequencies));
  CHECK(turns_at(load_rope<float>(std::filesystem::path("llama")), frequencies));
  CHECK(turns_at(load_rope<float>(json::parse(llama)), frequencies));
  CHECK(turns_at(load_rope<float>(nlohmann::ordered_json::parse(llama)), frequencies));
  CHECK(rope_layer_types("llama").empty());
  CHECK(throws<Error>("absent.json", [] { return load_rope<float>("absent.json"); }));

  RoPEConfig config = read_rope_config("llama");
  CHECK(config.model_type == "llama" && config.head_dim == 8 && config.pairing == Pairing::Halves);
  CHECK(config.options.base == 500 && config.options.scaling.name() == "linear");
  config.options.base *= 2;
  for (const RoPEConfig& changed : {config, RoPEConfig{"llama", 8, Pairing::Halves, config.options},
                                    RoPEConfig{.model_type = "llama",
                                    .head_dim = 8,
                                    .pairing = Pairing::Halves,
                                    .options = config.options}}) {
    CHECK(turns_at(RoPE<float>(changed.head_dim, changed.pairing, changed.options),
                   plain_frequencies(8, 1000, 2)));
  }
}

void choose_a_layer_type() {
  const json gemma = json::parse(R"({"model_type": "gemma3", "text_config": {
      "model_type": "gemma3_text", "head_dim": 8, "rope_theta": 1e6, "rope_local_base_freq": 1e4}})");
  CHECK(rope_layer_types(gemma) == Names{"full_attention", "sliding_attention"});
  CHECK(turns_at(load_rope<float>(gemma, {.layer_type = "full_attention"}),
                 plain_frequencies(8, 1e6)));
  CHECK(turns_at(load_rope<float>(gemma, LoadOptions{"sliding_attention"}),
                 plain_frequencies(8, 1e4)));
  CHECK(throws<Error>("layer_type", [&] { return load_rope<float>(gemma); }));
}

void read_a_part_of_an_unknown_model() {
  const json unknown = json::parse(R"({"model_type": "in_house", "tower": {
      "model_type": "in_house_tower", "head_dim": 8,
      "rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "in_house_key": 3}}})");
  for (const LoadOptions& options :
       {LoadOptions{.pairing = Pairing::Interleaved,
       .handled_keys = {"in_house_key"},
       .sub_config = "tower"},
        LoadOptions{"", Pairing::Interleaved, {"in_house_key"}, "tower"}}) {
    const RoPE<float> rope = load_rope<float>(unknown, options);
    CHECK(rope.pairing() == Pairing::Interleaved && turns_at(rope, plain_frequencies(8, 100)));
    CHECK(read_rope_config(unknown, options).model_type == "in_house_tower");
    CHECK(rope_layer_types(unknown, options).empty());
  }
  CHECK(throws<Error>("in_house_key", [&] {
    return load_rope<float>(unknown, {.pairing = Pairing::Interleaved, .sub_config = "tower"});
  }));
}

}  // namespace

int main() {
  take_a_path_or_json();
  choose_a_layer_type();
  read_a_part_of_an_unknown_model();
  return exit_status();
}
