// Prints what a Hugging Face config.json says about positions.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <numbers>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "posenc/hf_config.hpp"

namespace {

constexpr const char* usage = R"(usage: examples/run inspect PATH [OPTION...]
PATH is a config.json or a model's folder.
  --layer-type NAME   only this type of layer (default: each that has its own RoPE)
  --pairing WHICH     halves or interleaved, in place of the model type's
  --handled KEY       read this key as absent; may be repeated
  --sub-config KEY    a part other than the language model, such as vision_config
  --length TOKENS     the sequence length, for dynamic NTK and LongRoPE
)";

struct Request {
  std::string path;
  posenc::hf::LoadOptions options;
  std::optional<std::int64_t> length;
};

bool is_count(const std::string& text) {
  return !text.empty() && text.size() < 19 &&
         text.find_first_not_of("0123456789") == std::string::npos;
}

void set_option(Request& request, const std::string& name, const std::string& value) {
  if (name == "--layer-type") {
    request.options.layer_type = value;
  } else if (name == "--pairing" && value == "halves") {
    request.options.pairing = posenc::Pairing::Halves;
  } else if (name == "--pairing" && value == "interleaved") {
    request.options.pairing = posenc::Pairing::Interleaved;
  } else if (name == "--handled") {
    request.options.handled_keys.push_back(value);
  } else if (name == "--sub-config") {
    request.options.sub_config = value;
  } else if (name == "--length" && is_count(value)) {
    request.length = std::stoll(value);
  } else {
    throw std::invalid_argument("cannot use " + name + " " + value);
  }
}

Request parse_arguments(std::span<char*> arguments) {
  Request request;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string argument = arguments[i];
    if (argument.starts_with("--")) {
      if (++i == arguments.size()) throw std::invalid_argument(argument + " needs a value");
      set_option(request, argument, arguments[i]);
    } else if (request.path.empty()) {
      request.path = argument;
    } else {
      throw std::invalid_argument("one PATH at a time, got a second: " + argument);
    }
  }
  if (request.path.empty()) throw std::invalid_argument("PATH is missing");
  return request;
}

void print_summary(const posenc::hf::RoPEConfig& config, const posenc::RoPE<double>& rope) {
  const bool halves = rope.pairing() == posenc::Pairing::Halves;
  std::printf("model type            %s\n", config.model_type.c_str());
  std::printf("pairing               %s: channel 0 turns with channel %td\n",
              halves ? "halves" : "interleaved", halves ? rope.rotary_dim() / 2 : 1);
  std::printf("head_dim              %td, of which %td rotate\n", rope.head_dim(),
              rope.rotary_dim());
  std::printf("position axes         %d\n", rope.axes());
  std::printf("base                  %.10g\n", config.options.base);
  std::printf("scaling               %s\n", std::string(config.options.scaling.name()).c_str());
  if (const auto length = rope.max_length()) {
    std::printf("settled for           %s tokens (see --length)\n",
                std::to_string(*length).c_str());
  }
  std::printf("attention factor      %.7g\n", rope.attention_factor());
  std::printf("softmax scale factor  %.7g\n", rope.softmax_scale_factor());
}

void print_pairs(const posenc::hf::RoPEConfig& config, const posenc::RoPE<double>& rope) {
  posenc::RoPEOptions options = config.options;
  options.scaling = {};
  const posenc::RoPE<double> unscaled(config.head_dim, config.pairing, options);
  std::printf("\npair  axis  radians a token  wavelength in tokens  slowed by\n");
  for (std::size_t pair = 0; pair < rope.frequencies().size(); ++pair) {
    const double frequency = rope.frequencies()[pair];
    std::printf("%4zu  %4d  %15.6e", pair, rope.pair_axes()[pair], frequency);
    if (frequency == 0.0) {
      std::printf("  %20s\n", "does not turn");
    } else {
      std::printf("  %20.1f  %9.3f\n", 2 * std::numbers::pi / std::abs(frequency),
                  unscaled.frequencies()[pair] / std::abs(frequency));
    }
  }
}

void inspect(Request request) {
  std::vector<std::string> layer_types{request.options.layer_type};
  if (request.options.layer_type.empty()) {
    layer_types = posenc::hf::rope_layer_types(request.path, request.options);
    if (layer_types.empty()) layer_types.emplace_back();
  }
  for (const std::string& layer_type : layer_types) {
    request.options.layer_type = layer_type;
    const auto config = posenc::hf::read_rope_config(request.path, request.options);
    posenc::RoPE<double> rope(config.head_dim, config.pairing, config.options);
    if (request.length) rope = rope.for_length(*request.length);
    if (layer_type != layer_types.front()) std::printf("\n");
    if (!layer_type.empty()) std::printf("layer type            %s\n", layer_type.c_str());
    print_summary(config, rope);
    print_pairs(config, rope);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 2 && (std::string(argv[1]) == "--help" || std::string(argv[1]) == "-h")) {
    std::printf("%s", usage);
    return 0;
  }
  inspect(parse_arguments({argv + 1, argv + argc}));
} catch (const std::invalid_argument& error) {
  std::fprintf(stderr, "%s\n%s", error.what(), usage);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
