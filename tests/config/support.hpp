#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "posenc/core/error.hpp"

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

template <class Call>
std::string message_of(Call call) {
  try {
    static_cast<void>(call());
  } catch (const posenc::Error& error) {
    return error.what();
  }
  return "no error";
}

template <class Call>
testing::AssertionResult fails_with(std::string_view part, Call call) {
  const std::string message = message_of(call);
  if (message.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "wanted: " << part << "\n   got: " << message;
}

}  // namespace config_test
