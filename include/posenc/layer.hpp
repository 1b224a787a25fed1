/// \file
/// The finished encoders that a model hands out: one for each layer, and one for the embeddings.
#pragma once

#include "posenc/rope.hpp"
// After the check for C++20.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "posenc/biases.hpp"
#include "posenc/detail/models/description.hpp"
#include "posenc/grid.hpp"
#include "posenc/learned.hpp"
#include "posenc/sinusoidal.hpp"

namespace posenc {
namespace detail {

enum class Role { Queries, Keys };

/// Latent attention rotates the end of each head, and engines hold its queries and keys in three
/// forms. In DeepSeek-V3 they are whole heads (192), the rotary parts alone (64), and the
/// compressed key or the query that is absorbed into its space (576).
///
/// A tensor states its form. A matrix has only a width, and 576 is also 3 x 192, so a form counts
/// only if the model could have that many heads of it.
POSENC_DETAIL_NOINLINE inline Heads latent_form(const char* call, const models::Layer& layer,
                                                Index rotary, Role role, Index width, bool matrix) {
  const Index whole = layer.heads.stride;
  const Index compressed = layer.latent_rank > 0 ? layer.latent_rank + rotary : whole;
  // Tensor parallelism gives each shard an equal share of the heads. A key that is not whole is one
  // for all heads, though engines may repeat its rotary part.
  const auto could_hold = [&](Index stride) {
    const Index heads = width / stride;
    if (!matrix || width % stride != 0) return width == stride;
    if (heads == 0) return stride == whole;
    if (role == Role::Queries || stride == whole) return layer.query_heads % heads == 0;
    return heads == 1 || (stride == rotary && heads == layer.query_heads);
  };
  const char* name = role == Role::Queries ? "queries" : "keys";
  Index found = 0;
  for (const Index stride : {whole, rotary, compressed}) {
    if (stride == found || !could_hold(stride)) continue;
    if (found != 0) {
      fail(call, {"the ", width, " columns of the ", name, " may be heads of ", found, " or of ",
                  stride, "; pass a tensor, which states its dim"});
    }
    found = stride;
  }
  if (found == 0) {
    fail(call, {"the ", name, " of this model's ", layer.query_heads, " heads are whole (", whole,
                " channels), rotary parts (", rotary, ") or compressed (", compressed, "), got ",
                width, matrix ? " columns; a tensor may have any number of heads" : ""});
  }
  return {.stride = found, .offset = found - rotary};
}

}  // namespace detail

class ModelPositions;

/// All that one layer of a model does with positions, from `ModelPositions::layer`.
///
/// After `encode_qk` and `bias_scores`, `q kᵀ` times the engine's ordinary scale gives the model's
/// logits. Whatever depends on a position or on the RoPE block is done here. The ordinary scale
/// (`1/sqrt(dim)`, `query_pre_attn_scalar`, `attention_multiplier`), norms, masks and sliding
/// windows are the engine's.
///
/// Every layer takes every call, and does nothing where the model does nothing. Queries and keys
/// are \ref matrices "matrices" of tokens x (heads * head_dim) or tensors, as for `RoPE`. In latent
/// attention (MLA) they may be whole heads, rotary parts or compressed. No call allocates. A layer
/// is immutable and cheap to copy, and may outlive its model.
template <class T>
class LayerPE {
 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::QueriesAndKeys | ActsOn::Scores;

  /// Encodes queries and keys in place.
  /// \throws Error as `RoPE::encode_qk` does, if a query that is scaled has a negative position, if
  ///   a vision tower is given one id per token, or if the form of latent attention is unclear.
  template <class Q, class K>
  void encode_qk(Q&& q, K&& k, Positions positions, ExecutorRef executor = {}) const {
    const char* call = "LayerPE::encode_qk";
    const auto q_view = detail::writable_data<T>(call, q);
    const auto k_view = detail::writable_data<T>(call, k);
    if (!rope_ && !scales_queries_) return;
    const Heads k_heads = heads_in(call, Role::Keys, k_view);
    // Keys that are whole heads go with queries that are too.
    const bool alike = latent_ && k_heads == heads() && q_view.channels == k_view.channels;
    const auto queries = operand(call, alike ? k_heads : whole_query_heads(call, q_view), q_view);
    const auto keys = operand(call, k_heads, k_view);
    detail::check_side_by_side(call, "q and k", queries, keys);
    const detail::PositionReader reader = checked_for(call, positions, queries);
    reader.require_apart_from(call, keys.destination);
    if (!scales_queries_) return rotate({&queries, &keys}, reader, executor);
    scale_queries(call, queries, multiplier(q_view), rope_, reader, executor);
    if (rope_) rotate({&keys}, reader, executor);
  }

  /// Encodes queries alone, in place.
  template <class Q>
  void encode_queries(Q&& q, Positions positions, ExecutorRef executor = {}) const {
    const char* call = "LayerPE::encode_queries";
    const auto view = detail::writable_data<T>(call, q);
    if (!rope_ && !scales_queries_) return;
    const auto queries = operand(call, whole_query_heads(call, view), view);
    scale_queries(call, queries, multiplier(view), rope_, checked_for(call, positions, queries),
                  executor);
  }

  /// Encodes queries whose heads are held in two parts, as engines do in latent attention. `q_nope`
  /// may have been absorbed into the compressed key's space.
  template <class Nope, class Pe>
  void encode_split_queries(Nope&& q_nope, Pe&& q_pe, Positions positions,
                            ExecutorRef executor = {}) const {
    const char* call = "LayerPE::encode_split_queries";
    const auto nope_view = detail::writable_data<T>(call, q_nope);
    const auto pe_view = detail::writable_data<T>(call, q_pe);
    if (!rope_ && !scales_queries_) return;
    const auto still = detail::in_place(call, width_of(nope_view), Heads{}, nope_view);
    const auto rotary = operand(call, Heads{}, pe_view);
    detail::check_side_by_side(call, "q_nope and q_pe", still, rotary);
    const detail::PositionReader reader = checked_for(call, positions, rotary);
    reader.require_apart_from(call, still.destination);
    scale_queries(call, rotary, multiplier(pe_view), rope_, reader, executor);
    scale_queries(call, still, multiplier(nope_view), std::nullopt, reader, executor);
  }

  /// Encodes keys alone, in place.
  template <class K>
  void encode_keys(K&& k, Positions positions, ExecutorRef executor = {}) const {
    const char* call = "LayerPE::encode_keys";
    const auto view = detail::writable_data<T>(call, k);
    if (!rope_) return;
    const auto keys = operand(call, heads_in(call, Role::Keys, view), view);
    rotate({&keys}, checked_for(call, positions, keys), executor);
  }

  /// Encodes keys into other memory, such as `at_slots()` of a paged cache, as `RoPE::apply_to`
  /// does. A layer without RoPE copies them.
  template <class K, class Destination>
  void encode_keys_to(const K& k, Destination&& destination, Positions positions,
                      ExecutorRef executor = {}) const {
    const char* call = "LayerPE::encode_keys_to";
    const auto from = detail::readable_data<T>(k);
    const auto to = detail::writable_destination<T>(call, destination);
    // A tensor on either side says how wide a head is.
    const auto stated = from.is_matrix ? to.view.template bytes<const std::byte>() : from.bytes();
    const auto keys = detail::out_of_place(call, rope_ ? rope_->head_dim() : width_of(stated),
                                           heads_in(call, Role::Keys, stated), from, to);
    if (!rope_) return detail::rotate_into<C>({{}, {}}, keys, executor);
    const detail::PositionReader reader = rope_->checked_for(call, positions, keys);
    detail::rotate_into<C>({rope_->shape(), rope_->angles_at(reader)}, keys, executor);
  }

  /// Moves keys that are already encoded to other positions, as `RoPE::shift` does.
  template <class K, class Distance>
  void shift_keys(K&& k, const Distance& distance, ExecutorRef executor = {}) const {
    const char* call = "LayerPE::shift_keys";
    const auto view = detail::writable_data<T>(call, k);
    const Positions distances = RoPE<T>::distances_of(call, distance);
    if (!rope_) return;
    rope_->shift_by(call, operand(call, heads_in(call, Role::Keys, view), view), distances,
                    executor);
  }

  /// Adds ALiBi's or T5's bias to one head's scores, after the engine has scaled them.
  template <class X>
  void bias_scores(X&& scores, Index head, Positions q_positions, Positions k_positions,
                   ExecutorRef executor = {}) const {
    if (alibi_) alibi_->apply(scores, head, q_positions, k_positions, executor);
    if (t5_) t5_->apply(scores, head, q_positions, k_positions, executor);
  }

  /// The same for a tensor of all the heads.
  template <class U>
  void bias_scores(const TensorView<U>& scores, Positions q_positions, Positions k_positions,
                   ExecutorRef executor = {}) const {
    if (alibi_) alibi_->apply(scores, q_positions, k_positions, executor);
    if (t5_) t5_->apply(scores, q_positions, k_positions, executor);
  }

  /// The layer for a sequence that has now reached `length` tokens, cached ones included. It
  /// differs from this one only under dynamic NTK and LongRoPE. See `RoPE::for_length`.
  [[nodiscard]] LayerPE for_length(std::int64_t length) const {
    detail::require_at_least("LayerPE::for_length", "length", length, 1);
    LayerPE result = *this;
    if (rope_) result.rope_ = rope_->for_length(length);
    return result;
  }

  /// Whether the keys that this layer encoded no longer match the queries of `for_length(length)`.
  [[nodiscard]] bool keys_stale_at(std::int64_t length) const {
    detail::require_at_least("LayerPE::keys_stale_at", "length", length, 1);
    return rope_ && rope_->keys_stale_at(length);
  }

  /// What positions must stay below until `for_length` is called, if anything.
  [[nodiscard]] std::optional<std::int64_t> max_length() const {
    return rope_ ? rope_->max_length() : std::nullopt;
  }

  /// In a vision tower, the position ids of an image or a video of this many patches, for
  /// `on_axes()`. They cover any class and register tokens, in the order that the tower has them.
  /// \throws Error if the layer is not a tower's or has no RoPE, or as `grid_positions()` does.
  [[nodiscard]] RowMatrix<double> grid_positions(Grid grid, Index frames = 1) const {
    const char* call = "LayerPE::grid_positions";
    if (!layer_.grid) {
      detail::fail(call, {"only a vision tower's layers with a RoPE have a grid; for a prompt with "
                          "images, use PositionBuilder"});
    }
    GridOptions options = *layer_.grid;
    if (options.frames) options.frames = std::exchange(frames, 1);
    detail::require_within(call, "frames", frames, 1, detail::max_width);
    // A tower without a time axis gives every frame the same ids.
    const RowMatrix<double> once = posenc::grid_positions(grid, options);
    auto ids = detail::new_matrix<double>(call, "the tokens", std::int64_t{frames} * once.rows(),
                                          once.cols());
    for (Index frame = 0; frame < frames; ++frame)
      std::copy_n(once.data(), once.size(), ids.data() + frame * once.size());
    return ids;
  }

  // The parts, for an engine with kernels of its own.

  /// The rotation, on the rotating slice of a head alone.
  [[nodiscard]] std::optional<RoPE<T>> rope() const { return rope_; }

  /// Where that slice lies in a whole head. It is `Heads{}` if the layer has no RoPE.
  [[nodiscard]] Heads heads() const { return layer_.heads; }

  /// All that `encode_qk` multiplies a whole query at this position by, beside the rotation.
  [[nodiscard]] double query_scale(std::int64_t position) const {
    detail::require_at_least("LayerPE::query_scale", "position", position, 0);
    return scale_at(static_cast<double>(position));
  }

  [[nodiscard]] std::optional<ALiBi<T>> alibi() const { return alibi_; }

 private:
  friend class ModelPositions;
  using C = detail::Compute<T>;
  using Role = detail::Role;

  LayerPE(const detail::models::Layer& layer, const detail::models::QueryScale& query_scale,
          const std::optional<RoPE<T>>& rope, const std::optional<ALiBi<T>>& alibi,
          const detail::Shared<T5Bias<T>>& t5)
      : layer_(layer),
        query_scale_(query_scale),
        rope_(rope),
        alibi_(alibi),
        t5_(t5),
        latent_(rope && (heads().offset > 0 || layer_.latent_rank > 0)),
        scales_queries_(varies() || (rope && rope->softmax_scale_factor() != 1.0)) {
    if (rope_) rope_->axes_.is_grid = layer_.grid.has_value();
  }

  [[nodiscard]] bool varies() const {
    return query_scale_.kind != detail::models::QueryScale::Kind::None;
  }

  /// Out of line, so that a token's factor has the same bits in every loop.
  [[nodiscard]] POSENC_DETAIL_NOINLINE double scale_at(double position) const {
    return query_scale_.at(position) * (rope_ ? rope_->softmax_scale_factor() : 1.0);
  }

  template <class D>
  static detail::Multiply<C> multiplier(const detail::BatchView<D>& /*x*/) {
    return detail::multiply_as<D>;
  }

  /// Without a RoPE, all channels fare alike, so a matrix may as well be one head.
  template <class D>
  static Index width_of(const detail::BatchView<D>& x) {
    return (std::max)(x.channels, Index{1});
  }

  template <class D>
  POSENC_DETAIL_INLINE auto operand(const char* call, Heads heads,
                                    const detail::BatchView<D>& x) const {
    return detail::in_place(call, rope_ ? rope_->head_dim() : width_of(x), heads, x);
  }

  template <class D>
  POSENC_DETAIL_INLINE Heads heads_in(const char* call, Role role,
                                      const detail::BatchView<D>& x) const {
    if (!latent_ || !rope_) return {};
    return detail::latent_form(call, layer_, rope_->head_dim(), role, x.channels, x.is_matrix);
  }

  /// A scale covers the whole query, so the rotary part alone will do only if there is none.
  template <class D>
  POSENC_DETAIL_INLINE Heads whole_query_heads(const char* call,
                                               const detail::BatchView<D>& q) const {
    const Heads found = heads_in(call, Role::Queries, q);
    if (scales_queries_ && found.offset == 0 && heads().offset > 0) {
      detail::fail(call, {"this layer scales whole queries, but these are only their rotary parts; "
                          "pass both parts to encode_split_queries"});
    }
    return found;
  }

  [[nodiscard]] detail::PositionReader checked_for(const char* call, const Positions& positions,
                                                   const detail::Operand<C>& x) const {
    return rope_ ? rope_->checked_for(call, positions, x)
                 : detail::positions_for(call, positions, x, {});
  }

  void rotate(detail::Operands<C> operands, const detail::PositionReader& reader,
              ExecutorRef executor) const {
    if (rope_) detail::rotate<C>({rope_->shape(), rope_->angles_at(reader)}, operands, executor);
  }

  /// Scales queries, and rotates them by `rope` if there is one.
  void scale_queries(const char* call, const detail::Operand<C>& q, detail::Multiply<C> multiply,
                     const std::optional<RoPE<T>>& rope, const detail::PositionReader& reader,
                     ExecutorRef executor) const;

  detail::models::Layer layer_;
  detail::models::QueryScale query_scale_;
  std::optional<RoPE<T>> rope_;
  std::optional<ALiBi<T>> alibi_;
  detail::Shared<T5Bias<T>> t5_;
  bool latent_;
  bool scales_queries_;
};

#ifdef POSENC_DETAIL_DEFINE_ENCODERS

template <class T>
void LayerPE<T>::scale_queries(const char* call, const detail::Operand<C>& q,
                               detail::Multiply<C> multiply, const std::optional<RoPE<T>>& rope,
                               const detail::PositionReader& reader, ExecutorRef executor) const {
  if (varies()) detail::require_at_least(call, "a position", reader.bounds().lowest, 0);
  const detail::HeadShape shape = rope ? rope->shape() : detail::HeadShape{};
  const detail::AngleSource<C> angles = rope ? rope->angles_at(reader) : detail::AngleSource<C>{};
  const auto factor_of = [&](Index row) {
    return scale_at(reader.at(row % reader.tokens()).real());
  };
  detail::split_rows(executor, q.rows(), q.cols(), [&](detail::Range rows) {
    // Tokens with the same factor go together, which in most models is all of them.
    for (Index row = rows.first, end = 0; row < rows.end(); row = end) {
      const double factor = factor_of(row);
      end = varies() ? row + 1 : rows.end();
      while (end < rows.end() && factor_of(end) == factor) ++end;
      detail::rotate_and_multiply<C>({shape, angles}, q, {row, end - row}, factor, multiply);
    }
  });
}

#endif

/// What a model adds to its embeddings, from `ModelPositions::embeddings`: a sinusoidal table, a
/// learned one, or nothing. The first token is at position 0 in every model, and a padding token at
/// `padding_position`. It is immutable and cheap to copy, and may outlive its model.
template <class T>
class EmbeddingPE {
 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::Embeddings;

  /// Adds the table to a \ref matrices "matrix" of tokens x dim, or a tensor with one head.
  /// \throws Error as the table's own `apply` does, or if it is an image's and `x` has another
  ///   number of tokens.
  template <class X>
  void encode_embeddings(X&& x, Positions positions, ExecutorRef executor = {}) const {
    const char* call = "EmbeddingPE::encode_embeddings";
    if (sinusoidal_) {
      detail::PositionList from_first = positions;
      from_first.origin = first_position_;
      sinusoidal_->apply(x, Positions(from_first), executor);
    }
    if (!learned_) return;
    const Index tokens = detail::writable_data<T>(call, x).tokens;
    if (table_.grid && tokens != learned_->max_positions()) {
      detail::fail(call,
                   {"the table is for an image of ", learned_->max_positions(), " tokens, got ",
                    tokens, "; call resized with the image's size in patches"});
    }
    learned_->apply(x, positions, executor);
  }

  /// The encoder for an image of this many patches. The trained table is resampled as the model
  /// does it. A model without an image table gives this encoder again.
  /// \throws Error if the model takes only images of the size that it was trained on.
  [[nodiscard]] EmbeddingPE resized(Grid grid) const {
    EmbeddingPE result = *this;
    if (!table_.grid) return result;
    const Grid trained = *table_.grid;
    if (grid.rows == trained.rows && grid.cols == trained.cols) {
      result.learned_ = trained_;
    } else if (table_.resize) {
      result.learned_ =
          detail::Shared<LearnedPE<T>>::make(trained_->resized_grid(trained, grid, *table_.resize));
    } else {
      detail::fail("EmbeddingPE::resized",
                   {"the model takes only images of ", trained.rows, " x ", trained.cols,
                    " patches, got ", grid.rows, " x ", grid.cols,
                    "; LearnedPE::resized_grid resizes by a method that you choose"});
    }
    return result;
  }

  /// The sinusoidal table, if there is one. Its row for the first token is
  /// `ModelPositions::first_position()`.
  [[nodiscard]] std::optional<SinusoidalPE<T>> sinusoidal() const { return sinusoidal_; }

 private:
  friend class ModelPositions;

  EmbeddingPE() = default;

  std::optional<SinusoidalPE<T>> sinusoidal_;
  std::int64_t first_position_ = 0;
  LearnedTable table_;
  detail::Shared<LearnedPE<T>> trained_;
  detail::Shared<LearnedPE<T>> learned_;  // the trained table, or a resized one
};

}  // namespace posenc
