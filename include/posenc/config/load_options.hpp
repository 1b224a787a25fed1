#pragma once

#include <optional>
#include <string>
#include <vector>

#include "posenc/core/index.hpp"
#include "posenc/core/pairing.hpp"
#include "posenc/frequencies/rope_options.hpp"

namespace posenc::hf {

struct LoadOptions {
  /// Such as "sliding_attention". `load_rope` needs it where layer types differ in their RoPE.
  std::string layer_type{};
  /// For weights that were permuted, or a model type that posenc does not know.
  std::optional<Pairing> pairing{};
  /// Keys that the caller deals with, which are then read as absent.
  std::vector<std::string> handled_keys{};
  /// A part other than the language model, such as "vision_config". Dots go deeper.
  std::string sub_config{};
  /// Reads the model as this type, whatever its config says. It is for configs that cannot tell two
  /// models apart, and for an unknown type that has the position code of a known one.
  std::string model_type{};
};

/// What a config says about RoPE: the arguments of `RoPE`'s constructor.
struct RoPEConfig {
  std::string model_type{};  ///< Of the part that was read, such as "gemma3_text".
  Index head_dim = 0;        ///< For latent attention, the rotary slice at the end of each head.
  Pairing pairing = Pairing::Halves;
  RoPEOptions options{};
};

}  // namespace posenc::hf
