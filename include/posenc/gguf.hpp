/// \file
/// Reads a model's position encoding from a GGUF file. It needs only Eigen.
#pragma once

#include <filesystem>
#include <optional>

#include "posenc/model.hpp"

/// The reader of GGUF files, the format of llama.cpp, from `<posenc/gguf.hpp>`.
namespace posenc::gguf {

/// Values that replace the file's, or stand in for those that it lacks. They act on the
/// full-attention layers. Sliding layers that have a base of their own keep it, and those that the
/// model leaves unscaled stay so.
struct LoadOptions {
  /// RoPE's base, as llama.cpp's `--rope-freq-base`.
  std::optional<double> base{};
  /// As llama.cpp's `--rope-scaling`. It also replaces Llama 3's and LongRoPE's factor tensors, and
  /// `Scaling{}` switches scaling off.
  std::optional<Scaling> scaling{};
};

/// Reads everything that a model does with positions, layer by layer, from its GGUF file or any one
/// part of it.
///
/// The result suits the weights as this file stores them, so a Llama is interleaved (GPT-J style)
/// here, though it is in halves (NeoX style) in its safetensors. Only the metadata and RoPE's
/// factor tensors are read.
/// \throws Error if a file is missing, damaged or too large in its metadata, if posenc does not
///   know the architecture, or if a value is wrong or cannot be known. The message names the file,
///   and the key or tensor.
[[nodiscard]] POSENC_DETAIL_COMPILED ModelPositions read_model(const std::filesystem::path& file,
                                                               const LoadOptions& options = {});

}  // namespace posenc::gguf

#ifdef POSENC_DETAIL_DEFINE_READERS
#include "posenc/detail/models/gguf/reader.hpp"

POSENC_DETAIL_COMPILED posenc::ModelPositions posenc::gguf::read_model(
    const std::filesystem::path& file, const LoadOptions& options) {
  namespace reader = detail::models::gguf;
  reader::Tensors tensors;
  reader::ModelFile model{reader::read_files("gguf::read_model", file, tensors)};
  model.tensors = std::move(tensors);
  model.base = options.base;
  model.scaling = options.scaling;
  return ModelPositions(reader::read_description(model));
}
#endif
