/// \file
/// Reads a model's position encoding from its Hugging Face config.json.
#pragma once

#include "posenc/detail/platform.hpp"

#ifdef POSENC_DETAIL_DEFINE_READERS
#include <nlohmann/json.hpp>
#else
#include <nlohmann/json_fwd.hpp>
#endif

// The rest is left out after this error, which it would bury under others.
#if defined(NLOHMANN_JSON_VERSION_MAJOR) && \
    NLOHMANN_JSON_VERSION_MAJOR * 100 + NLOHMANN_JSON_VERSION_MINOR < 309
#error "posenc needs nlohmann/json 3.9 or later to read a config.json"
#else

#include <concepts>
#include <filesystem>

#include "posenc/hf_options.hpp"
#include "posenc/model.hpp"

namespace posenc::detail::models::hf {

POSENC_DETAIL_COMPILED ModelPositions read_parsed(const nlohmann::json& config,
                                                  const posenc::hf::LoadOptions& options);

}  // namespace posenc::detail::models::hf

/// The reader of Hugging Face's config.json, from `<posenc/hf_config.hpp>`. It needs nlohmann/json
/// 3.9 or later, which the CMake target `posenc::hf_config` links.
namespace posenc::hf {

/// Reads everything that a model does with positions, from a config.json or a folder that holds
/// one. A string is always a path.
/// \throws Error if the file is missing, too large or not JSON, if posenc does not know the model
///   type, or if a key about positions is wrong. The message names the file, and the key or line.
[[nodiscard]] POSENC_DETAIL_COMPILED ModelPositions read_model(const std::filesystem::path& config,
                                                               const LoadOptions& options = {});

/// The same, from parsed JSON. It is a template because a string converts to JSON too.
template <class Json>
requires std::same_as<Json, nlohmann::json> || std::same_as<Json, nlohmann::ordered_json>
[[nodiscard]] ModelPositions read_model(const Json& config, const LoadOptions& options = {}) {
  return detail::models::hf::read_parsed(config, options);
}

}  // namespace posenc::hf

#ifdef POSENC_DETAIL_DEFINE_READERS

#include "posenc/detail/models/hf/model_reader.hpp"

namespace posenc {

POSENC_DETAIL_COMPILED ModelPositions detail::models::hf::read_parsed(const nlohmann::json& config,
                                                                      const LoadOptions& options) {
  Source source{{"hf::read_model", "parsed JSON"}, options};
  return ModelPositions(read_description(source, copy_json(source, config)));
}

POSENC_DETAIL_COMPILED ModelPositions hf::read_model(const std::filesystem::path& config,
                                                     const LoadOptions& options) {
  namespace reader = detail::models::hf;
  const std::filesystem::path file = reader::config_file("hf::read_model", config);
  reader::Source source{{"hf::read_model", detail::models::name_of(file)}, options};
  const auto root = reader::parse_json(source, reader::read_file(file, source));
  return ModelPositions(reader::read_description(source, root));
}

}  // namespace posenc

#endif
#endif
