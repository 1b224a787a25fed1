// Succeeds if the config reader derives a head size.
#include <cstdlib>
#include <fstream>
#include <posenc/hf_config.hpp>

int main() {
  std::ofstream("config.json")
      << R"({"model_type": "llama", "hidden_size": 512, "num_attention_heads": 8})";
  return posenc::hf::load_rope<float>("config.json").head_dim() == 64 ? EXIT_SUCCESS : EXIT_FAILURE;
}
