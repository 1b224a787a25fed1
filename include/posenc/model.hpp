/// \file
/// A model as its file describes it, which hands out the encoders.
#pragma once

#include "posenc/layer.hpp"
// After the check for C++20.
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace posenc {
namespace detail {

struct ModelState;

}  // namespace detail

/// Everything that a model does with positions, from `hf::read_model` or `gguf::read_model`.
///
/// It describes one stack of layers: the language model of a multimodal model, or the decoder where
/// there is also an `encoder()`. It is immutable, copies share their state, and any thread may use
/// it. Layers count from 0.
///
/// Every call that hands out an encoder throws `Error` while `unapplied()` has an entry that
/// `handling()` has not claimed.
class ModelPositions {
 public:
  /// \private
  explicit POSENC_DETAIL_COMPILED ModelPositions(detail::models::Description description);

  // A move copies, so that no description is ever left empty.
  ModelPositions(const ModelPositions&) = default;
  ModelPositions& operator=(const ModelPositions&) = default;
  ~ModelPositions() = default;

  /// All that a layer does with positions. Layers with the same RoPE share its tables.
  /// \throws Error if the model needs a `t5_table()`.
  template <class T>
  [[nodiscard]] LayerPE<T> layer(Index index) const {
    const char* call = "ModelPositions::layer";
    LayerPE<T> result = make_layer<T>(call, index, {});
    if (const auto& table = stack().t5) {
      detail::fail(call, {"the model has a trained bias table of ", table->buckets, " x ",
                          table->heads, "; pass its weights, as in layer<T>(i, table)"});
    }
    return result;
  }

  /// The same with a trained table of biases, of buckets x heads, which it copies. An empty table
  /// counts as none.
  /// \throws Error unless the table has the shape that `t5_table()` gives.
  template <class T, class Matrix>
  [[nodiscard]] LayerPE<T> layer(Index index, const Eigen::DenseBase<Matrix>& table) const {
    if (table.size() == 0) return layer<T>(index);
    const T5Table wanted = stack().t5.value_or(T5Table{});
    check_table("ModelPositions::layer", table.rows(), table.cols(), wanted.buckets, wanted.heads);
    return make_layer<T>("ModelPositions::layer", index,
                         detail::Shared<T5Bias<T>>::make(table, wanted.direction, wanted.options));
  }

  /// What the model adds to its embeddings.
  /// \throws Error if the model needs a `learned_table()`.
  template <class T>
  [[nodiscard]] EmbeddingPE<T> embeddings() const {
    const char* call = "ModelPositions::embeddings";
    require_all_claimed(call);
    if (const auto& table = stack().learned) {
      detail::fail(call, {"the model has a learned table of ", table->rows, " x ", table->dim,
                          "; pass its weights, as in embeddings<T>(table)"});
    }
    EmbeddingPE<T> result;
    if (const auto& table = stack().sinusoidal)
      result.sinusoidal_.emplace(table->dim, table->options);
    result.first_position_ = first_position();
    return result;
  }

  /// The same with a learned table as the checkpoint stores it, which it copies. An empty table
  /// counts as none.
  /// \throws Error unless the table has the shape that `learned_table()` gives.
  template <class T, class Matrix>
  [[nodiscard]] EmbeddingPE<T> embeddings(const Eigen::DenseBase<Matrix>& table) const {
    const char* call = "ModelPositions::embeddings";
    if (table.size() == 0) return embeddings<T>();
    require_all_claimed(call);
    EmbeddingPE<T> result;
    result.table_ = stack().learned.value_or(LearnedTable{});
    check_table(call, table.rows(), table.cols(), result.table_.rows, result.table_.dim);
    result.trained_ = detail::Shared<LearnedPE<T>>::make(table, result.table_.options);
    result.learned_ = result.trained_;
    return result;
  }

  /// What the file asks for and posenc does not apply, claimed or not.
  [[nodiscard]] std::vector<Unapplied> unapplied() const { return stack().unapplied; }

  /// This model, for an engine that itself applies the entries of `unapplied()` with these names.
  /// Other names are ignored, so an engine can pass the same list for every model.
  [[nodiscard]] POSENC_DETAIL_COMPILED ModelPositions
  handling(std::vector<std::string> names) const;

  /// The encoder stack of an encoder-decoder model. It is empty for any other model.
  [[nodiscard]] POSENC_DETAIL_COMPILED std::optional<ModelPositions> encoder() const;

  /// The config's `model_type` or the GGUF file's architecture.
  [[nodiscard]] std::string model_type() const { return stack().type; }

  /// How many layers the stack has, with or without attention.
  [[nodiscard]] Index layers() const { return std::ssize(stack().layers); }

  /// The trained table that `embeddings()` needs, as in BERT, GPT-2 and ViT, if there is one.
  [[nodiscard]] std::optional<LearnedTable> learned_table() const { return stack().learned; }

  /// The trained table that `layer()` needs, as in T5, if there is one.
  [[nodiscard]] std::optional<T5Table> t5_table() const { return stack().t5; }

  // The parts, for an engine with kernels of its own.

  /// The RoPE of a layer that only rotates whole heads, or nothing if its queries and keys are left
  /// alone.
  /// \throws Error if the layer has a query scale, a softmax factor or latent attention.
  template <class T>
  [[nodiscard]] std::optional<RoPE<T>> rope(Index index) const {
    const char* call = "ModelPositions::rope";
    const LayerPE<T> whole = make_layer<T>(call, index, {});
    if (whole.latent_ || whole.scales_queries_) {
      detail::fail(call,
                   {"layer ", index,
                    whole.latent_ ? " rotates only a slice of each head" : " scales its queries",
                    ", which a RoPE alone would leave out; call layer<T>(", index, ")"});
    }
    return whole.rope();
  }

  /// How many different RoPEs the layers have, and so how many `Rotation`s a forward pass needs.
  [[nodiscard]] Index rope_count() const { return std::ssize(stack().ropes); }

  /// Which of those a layer has, counted from 0 in order of first use, if any.
  [[nodiscard]] std::optional<Index> rope_index(Index index) const {
    return at("ModelPositions::rope_index", index).rope;
  }

  /// The options with which `LayerPE::grid_positions` makes a tower's ids, if it can.
  [[nodiscard]] std::optional<GridOptions> grid_options(Index index) const {
    return at("ModelPositions::grid_options", index).grid;
  }

  /// The ALiBi that every layer adds to its scores, as in BLOOM and MPT, if there is one.
  template <class T>
  [[nodiscard]] std::optional<ALiBi<T>> alibi() const {
    require_all_claimed("ModelPositions::alibi");
    const auto& bias = stack().alibi;
    if (!bias) return std::nullopt;
    return ALiBi<T>(bias->heads, bias->options);
  }

  /// The fixed table that is added to the embeddings, as in Marian, if there is one.
  /// \throws Error if the model's first token does not take the table's first row.
  template <class T>
  [[nodiscard]] std::optional<SinusoidalPE<T>> sinusoidal() const {
    const char* call = "ModelPositions::sinusoidal";
    require_all_claimed(call);
    if (!stack().sinusoidal) return std::nullopt;
    if (first_position() != 0) {
      detail::fail(call, {"the model's first token takes row ", first_position(),
                          ", which the table alone would leave out; call embeddings<T>()"});
    }
    return embeddings<T>().sinusoidal();
  }

  /// The position that the model's own code gives the first token. It is 0 except in fairseq's
  /// sinusoidal models and a few vision towers. `embeddings()` and a tower's ids include it.
  [[nodiscard]] std::int64_t first_position() const { return stack().first_position; }

 private:
  [[nodiscard]] POSENC_DETAIL_COMPILED const detail::models::Description& stack() const;

  [[nodiscard]] const detail::models::Layer& at(const char* call, Index index) const {
    detail::require_within(call, "layer", index, 0, layers() - 1);
    return stack().layers[static_cast<std::size_t>(index)];
  }

  POSENC_DETAIL_COMPILED void require_all_claimed(const char* call) const;

  static void check_table(const char* call, Index rows, Index cols, Index wanted_rows,
                          Index wanted_cols) {
    if (wanted_rows == 0) detail::fail(call, {"the model has no such table; pass none"});
    detail::check_shape(call, "the table", detail::View<int>{nullptr, rows, cols}, wanted_rows,
                        wanted_cols);
  }

  template <class T>
  LayerPE<T> make_layer(const char* call, Index index, const detail::Shared<T5Bias<T>>& t5) const;

  std::shared_ptr<const detail::ModelState> state_;
  std::shared_ptr<const std::vector<std::string>> claimed_;
};

#ifdef POSENC_DETAIL_DEFINE_ENCODERS

namespace detail {

/// Builds one of a model's RoPEs when it is first asked for. It takes no lock, since some targets
/// have no std::mutex. Threads that ask at once may each build the encoder, and then all use the
/// one that was stored first.
template <class T>
class RopeSlot {
 public:
  RopeSlot() = default;
  RopeSlot(const RopeSlot&) = delete;
  RopeSlot& operator=(const RopeSlot&) = delete;
  ~RopeSlot() { delete stored_.load(); }

  const RoPE<T>& get(const models::Rotary& rotary) const {
    const RoPE<T>* first = stored_.load();
    if (first != nullptr) return *first;
    auto built = std::make_unique<const RoPE<T>>(rotary.head_dim, rotary.pairing, rotary.options);
    return stored_.compare_exchange_strong(first, built.get()) ? *built.release() : *first;
  }

 private:
  mutable std::atomic<const RoPE<T>*> stored_{nullptr};
};

/// What the copies of a `ModelPositions` share.
struct ModelState {
  using RopeSlots = std::tuple<RopeSlot<float>, RopeSlot<double>, RopeSlot<Eigen::half>,
                               RopeSlot<Eigen::bfloat16>>;

  POSENC_DETAIL_COLD explicit ModelState(std::shared_ptr<const models::Description> given)
      : stack(std::move(given)), ropes(stack->ropes.size()) {
    if (stack->encoder) encoder = std::make_shared<const ModelState>(stack->encoder);
  }

  std::shared_ptr<const models::Description> stack;
  std::shared_ptr<const ModelState> encoder;
  std::vector<RopeSlots> ropes;
};

}  // namespace detail

POSENC_DETAIL_COMPILED ModelPositions::ModelPositions(detail::models::Description description)
    : state_(std::make_shared<const detail::ModelState>(
          std::make_shared<const detail::models::Description>(std::move(description)))) {}

POSENC_DETAIL_COMPILED const detail::models::Description& ModelPositions::stack() const {
  return *state_->stack;
}

POSENC_DETAIL_COMPILED ModelPositions
ModelPositions::handling(std::vector<std::string> names) const {
  if (claimed_) names.insert(names.end(), claimed_->begin(), claimed_->end());
  ModelPositions result = *this;
  result.claimed_ = std::make_shared<const std::vector<std::string>>(std::move(names));
  return result;
}

POSENC_DETAIL_COMPILED std::optional<ModelPositions> ModelPositions::encoder() const {
  if (!state_->encoder) return std::nullopt;
  ModelPositions result = *this;
  result.state_ = state_->encoder;
  return result;
}

POSENC_DETAIL_COMPILED void ModelPositions::require_all_claimed(const char* call) const {
  std::string names;
  std::string first_effect;
  for (const Unapplied& entry : stack().unapplied) {
    if (claimed_ && std::find(claimed_->begin(), claimed_->end(), entry.name) != claimed_->end())
      continue;
    if (names.empty()) first_effect = detail::joined({entry.name, ": ", entry.effect});
    names = detail::joined({names, names.empty() ? "\"" : ", \"", entry.name, "\""});
  }
  if (names.empty()) return;
  detail::fail(call, {"the model needs something that posenc does not apply. ", first_effect,
                      " If your engine applies it, say so with model.handling({", names, "})"});
}

template <class T>
POSENC_DETAIL_COLD LayerPE<T> ModelPositions::make_layer(
    const char* call, Index index, const detail::Shared<T5Bias<T>>& t5) const {
  require_all_claimed(call);
  const detail::models::Layer& layer = at(call, index);
  std::optional<RoPE<T>> rotation;
  if (layer.rope) {
    const auto which = static_cast<std::size_t>(*layer.rope);
    rotation = std::get<detail::RopeSlot<T>>(state_->ropes[which]).get(stack().ropes[which]);
  }
  return {layer, layer.scales_queries ? stack().query_scale : detail::models::QueryScale{},
          rotation, alibi<T>(), t5};
}

#endif

}  // namespace posenc
