// Opening a model from C, and building the parts of it that need its weights.
#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "posenc/detail/c/arguments.hpp"
#include "posenc/detail/c/handles.hpp"
#include "posenc/gguf.hpp"

#if !defined(POSENC_C_WITHOUT_JSON) && __has_include(<nlohmann/json.hpp>)
#define POSENC_DETAIL_C_READS_JSON
#include "posenc/hf_config.hpp"
#endif

namespace posenc::detail::c {

/// The extension decides first, so that a damaged file gets the GGUF reader's error. Otherwise the
/// first bytes do, because some tools store a model under its hash.
inline bool is_gguf(const std::filesystem::path& path) {
  if (path.extension() == ".gguf") return true;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  char magic[4]{};
  std::ifstream(path, std::ios::binary).read(magic, sizeof magic);
  return std::string_view(magic, sizeof magic) == "GGUF";
}

inline ModelPositions open_model(std::string_view name) {
  const std::filesystem::path path(std::u8string(name.begin(), name.end()));
  if (is_gguf(path)) return gguf::read_model(path);
#ifdef POSENC_DETAIL_C_READS_JSON
  return hf::read_model(path);
#else
  throw NotBuiltIn(std::string(name) +
                   " is not a GGUF file, and this build cannot read a config.json; "
                   "build posenc's C interface again with nlohmann/json installed");
#endif
}

/// The caller's weights, which must have the shape that the model's file gives them.
inline RowMatrix<float> table_of(const posenc_tensor* weights, Index rows, Index cols) {
  if (weights == nullptr) fail(call, {"this model needs its trained table of ", rows, " x ", cols});
  RowMatrix<float> table = table_of(weights);
  check_shape(call, "the table", view_of<float>(table), rows, cols);
  return table;
}

inline void refuse_weights(const posenc_tensor* weights) {
  if (weights != nullptr) fail(call, {"this model has no such trained table, so pass NULL"});
}

inline std::optional<Embedding> embedding_of(const ModelPositions& model,
                                             const posenc_tensor* weights) {
  if (const auto table = model.learned_table()) {
    return LearnedPE<float>(table_of(weights, table->rows, table->dim), table->options);
  }
  refuse_weights(weights);
  return model.sinusoidal<float>();
}

inline std::optional<Bias> bias_of(const ModelPositions& model, const posenc_tensor* weights) {
  if (const auto table = model.t5_table()) {
    return T5Bias<float>(table_of(weights, table->buckets, table->heads), table->direction,
                         table->options);
  }
  refuse_weights(weights);
  return model.alibi<float>();
}

}  // namespace posenc::detail::c
