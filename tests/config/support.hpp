#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "outcomes.hpp"
#include "posenc/hf_config.hpp"

namespace config_test {

using nlohmann::json;

/// A config of this type, with `keys` as the rest of its JSON object.
inline json config(const std::string& model_type, const std::string& keys = "") {
  json object = json::parse("{" + keys + "}");
  object["model_type"] = model_type;
  return object;
}

/// The recorded run of a model's own rotary code.
inline json reference(const std::string& name) {
  return json::parse(std::ifstream(std::filesystem::path(POSENC_TEST_DATA) / (name + ".json")));
}

inline posenc::ModelPositions model(const std::string& model_type, const std::string& keys = "",
                                    const posenc::hf::LoadOptions& options = {}) {
  return posenc::hf::read_model(config(model_type, keys), options);
}

}  // namespace config_test
