// Reads a model's position encoding from its Hugging Face config.json. Needs nlohmann/json 3.9 or
// later.
//
// Each call takes the path of the file or of the model's folder, or parsed JSON. The result is
// what the model was trained with, or a posenc::Error that names the file and the key or line.
#pragma once

#include "posenc/detail/hf/json.hpp"

// Too old a release has been reported above, and would bury that under other errors.
#ifdef POSENC_DETAIL_HAS_JSON

#include <string>
#include <vector>

#include "posenc/config/load_options.hpp"
#include "posenc/detail/hf/input.hpp"
#include "posenc/detail/hf/model_reader.hpp"
#include "posenc/detail/hf/rope_reader.hpp"
#include "posenc/encoders/rope.hpp"
#include "posenc/models/model_positions.hpp"

namespace posenc::hf {

/// Everything that the model does with positions, layer by layer.
template <detail::models::hf::PathOrJson Config>
[[nodiscard]] ModelPositions read_model(const Config& config, const LoadOptions& options = {}) {
  return ModelPositions(detail::models::hf::with_root("hf::read_model", config, options,
                                                      detail::models::hf::read_description));
}

/// One RoPE of the model. It does not say which layers use it, or what else the model does.
template <class T, detail::models::hf::PathOrJson Config>
[[nodiscard]] RoPE<T> load_rope(const Config& config, const LoadOptions& options = {}) {
  const RoPEConfig rope = detail::models::hf::with_root("hf::load_rope", config, options,
                                                        detail::models::hf::read_config);
  return RoPE<T>(rope.head_dim, rope.pairing, rope.options);
}

/// What `load_rope` would build, to look at or to change first.
template <detail::models::hf::PathOrJson Config>
[[nodiscard]] RoPEConfig read_rope_config(const Config& config, const LoadOptions& options = {}) {
  return detail::models::hf::with_root("hf::read_rope_config", config, options,
                                       detail::models::hf::read_config);
}

/// The layer types that each have a RoPE of their own; empty if one RoPE serves the whole model.
template <detail::models::hf::PathOrJson Config>
[[nodiscard]] std::vector<std::string> rope_layer_types(const Config& config,
                                                        const LoadOptions& options = {}) {
  return detail::models::hf::with_root("hf::rope_layer_types", config, options,
                                       detail::models::hf::read_layer_types);
}

}  // namespace posenc::hf

#endif
