// Prints what a Hugging Face config.json says about positions.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <numbers>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "posenc/hf_config.hpp"

namespace inspect {

inline constexpr const char* usage = R"(usage: examples/run inspect PATH [OPTION...]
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

inline bool is_count(const std::string& text) {
  return !text.empty() && text.size() < 19 &&
         text.find_first_not_of("0123456789") == std::string::npos;
}

inline void set_option(Request& request, const std::string& name, const std::string& value) {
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

inline Request parse_arguments(const std::vector<std::string>& arguments) {
  Request request;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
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

using posenc::detail::models::shown_name;

template <class... Values>
std::string formatted(const char* format, Values... values) {
  std::array<char, 1024> text{};
  std::snprintf(text.data(), text.size(), format, values...);
  return text.data();
}

inline void print_summary(std::ostream& out, const posenc::hf::RoPEConfig& config,
                          const posenc::RoPE<double>& rope) {
  const bool halves = rope.pairing() == posenc::Pairing::Halves;
  out << formatted("model type            %s\n", shown_name(config.model_type).c_str());
  out << formatted("pairing               %s: channel 0 turns with channel %td\n",
                   halves ? "halves" : "interleaved", halves ? rope.rotary_dim() / 2 : 1);
  out << formatted("head_dim              %td, of which %td rotate\n", rope.head_dim(),
                   rope.rotary_dim());
  out << formatted("position axes         %d\n", rope.axes());
  out << formatted("base                  %.10g\n", config.options.base);
  out << formatted("scaling               %s\n",
                   std::string(config.options.scaling.name()).c_str());
  if (const auto length = rope.max_length()) {
    out << formatted("settled for           %s tokens (see --length)\n",
                     std::to_string(*length).c_str());
  }
  out << formatted("attention factor      %.7g\n", rope.attention_factor());
  out << formatted("softmax scale factor  %.7g\n", rope.softmax_scale_factor());
}

inline void print_pairs(std::ostream& out, const posenc::hf::RoPEConfig& config,
                        const posenc::RoPE<double>& rope) {
  posenc::RoPEOptions options = config.options;
  options.scaling = {};
  const posenc::RoPE<double> unscaled(config.head_dim, config.pairing, options);
  out << "\npair  axis  radians a token  wavelength in tokens  slowed by\n";
  for (std::size_t pair = 0; pair < rope.frequencies().size(); ++pair) {
    const double frequency = rope.frequencies()[pair];
    out << formatted("%4zu  %4d  %15.6e", pair, rope.pair_axes()[pair], frequency);
    if (frequency == 0.0) {
      out << formatted("  %20s\n", "does not turn");
    } else {
      out << formatted("  %20.1f  %9.3f\n", 2 * std::numbers::pi / std::abs(frequency),
                       unscaled.frequencies()[pair] / std::abs(frequency));
    }
  }
}

inline void report(std::ostream& out, Request request) {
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
    if (layer_type != layer_types.front()) out << "\n";
    if (!layer_type.empty())
      out << formatted("layer type            %s\n", shown_name(layer_type).c_str());
    print_summary(out, config, rope);
    print_pairs(out, config, rope);
  }
}

/// The library's advice names the members of LoadOptions, which are flags here.
inline std::string with_our_flags(std::string message) {
  constexpr std::pair<std::string_view, std::string_view> flags[] = {
      {" .layer_type", " --layer-type"}, {" .pairing", " --pairing"},
      {" .handled_keys", " --handled"},  {" .sub_config", " --sub-config"},
      {" Pairing::Halves", " halves"},   {" Pairing::Interleaved", " interleaved"}};
  for (const auto& [member, flag] : flags) {
    const std::size_t at = message.rfind(member);
    if (at != std::string::npos) message.replace(at, member.size(), flag);
  }
  return message;
}

/// Returns the exit status.
inline int run(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& errors) {
  try {
    if (arguments.size() == 1 && (arguments[0] == "--help" || arguments[0] == "-h")) {
      out << usage;
    } else {
      report(out, parse_arguments(arguments));
    }
    return 0;
  } catch (const std::invalid_argument& error) {
    errors << error.what() << '\n' << usage;
    return 2;
  } catch (const std::exception& error) {
    errors << with_our_flags(error.what()) << '\n';
    return 1;
  }
}

}  // namespace inspect
