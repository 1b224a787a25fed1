// Reads a model's position encoding from a GGUF file, the format of llama.cpp. Needs only Eigen.
#pragma once

#include <filesystem>

#include "posenc/detail/gguf/files.hpp"
#include "posenc/detail/gguf/model_reader.hpp"
#include "posenc/models/model_positions.hpp"

namespace posenc::gguf {

/// Everything that the model does with positions, layer by layer, for the weights as this file
/// stores them. It reads the metadata and RoPE's factor tensors, and no other weights. Any part of
/// a split model will do. A bad file gives a posenc::Error that names the file and the key.
[[nodiscard]] inline ModelPositions read_model(const std::filesystem::path& file) {
  detail::models::gguf::ModelFiles files("gguf::read_model", file);
  return ModelPositions(detail::models::gguf::read_description(files.metadata(), files.tensors()));
}

}  // namespace posenc::gguf
