#pragma once

#include "posenc/core/matrix.hpp"
#include "posenc/detail/hooks.hpp"
#include "posenc/encoders/acts_on.hpp"
#include "posenc/encoders/heads.hpp"
#include "posenc/executors/executor.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc {

/// What a type needs to serve as a position encoding in `encode_embeddings()`, `encode_qk()` and
/// `bias_scores()`. A model that makes all three calls runs with any encoder, yours included.
///
/// The type declares its `Scalar` and a constant `acts_on`. For each place that `acts_on` names, it
/// has a const or static member that takes at least a `RowMatrix<Scalar>`:
///
///     ActsOn::Embeddings       encode_embeddings(x, positions)
///     ActsOn::QueriesAndKeys   encode_qk(q, k, positions)
///     ActsOn::Scores           bias_scores(scores, head, q_positions, k_positions)
///
/// Each member may take an `Executor` as a last argument, and `encode_qk` may take `Heads` before
/// that.
template <class Encoder>
concept PositionEncoder = detail::HasItsHooks<Encoder>;

/// The `PositionEncoder` that does nothing, for a model or a layer with no position encoding.
template <class T>
struct NoPE {
  static_assert(detail::check_scalar<T>());
  using Scalar = T;                                   ///< The type of the model's data.
  static constexpr ActsOn acts_on = ActsOn::Nothing;  ///< It acts nowhere.
};

/// Encodes token embeddings in place if the encoder acts on them, and otherwise compiles to
/// nothing.
/// \param pe Any `PositionEncoder`, or a `std::variant` of them.
/// \param x A \ref matrices "matrix" of tokens x dim, or a `TensorView` with one head.
/// \param positions The position of each token.
/// \throws Error if the encoder's own `encode_embeddings` does.
template <class Encoder, class X>
void encode_embeddings(const Encoder& pe, X&& x, Positions positions) {
  detail::call_hook<ActsOn::Embeddings>(
      pe, [&](const auto& held) { held.encode_embeddings(x, positions); });
}

/// Encodes queries and keys in place if the encoder acts on them, and otherwise compiles to
/// nothing.
/// \param pe Any `PositionEncoder`, or a `std::variant` of them.
/// \param q,k \ref matrices "Matrices" of tokens x (heads * head_dim), or tensors. They have the
///   same tokens, and may differ in their number of heads.
/// \param positions The position of each token.
/// \throws Error if the encoder's own `encode_qk` does.
template <class Encoder, class Q, class K>
void encode_qk(const Encoder& pe, Q&& q, K&& k, Positions positions) {
  detail::call_hook<ActsOn::QueriesAndKeys>(
      pe, [&](const auto& held) { held.encode_qk(q, k, positions); });
}

/// Adds a bias to attention scores if the encoder has one, and otherwise compiles to nothing.
/// \param pe Any `PositionEncoder`, or a `std::variant` of them.
/// \param scores One head's scaled dot products: a \ref matrices "matrix" of queries x keys, or a
///   `TensorView` with one head.
/// \param head Which head that is, counted from 0.
/// \param q_positions,k_positions The position of each query, and of each key.
/// \throws Error if the encoder's own `bias_scores` does.
template <class Encoder, class X>
void bias_scores(const Encoder& pe, X&& scores, Index head, Positions q_positions,
                 Positions k_positions) {
  detail::call_hook<ActsOn::Scores>(
      pe, [&](const auto& held) { held.bias_scores(scores, head, q_positions, k_positions); });
}

/// Encodes queries and keys in which only a slice of each head rotates.
/// \param pe,q,k,positions As for the call without `Heads`.
/// \param heads,executor See `Heads` and `Executor`.
/// \throws Error as that call does, or if `heads` is not the default and the encoder's `encode_qk`
///   takes no `Heads`.
template <class Encoder, class Q, class K>
void encode_qk(const Encoder& pe, Q&& q, K&& k, Positions positions, Heads heads,
               detail::ThreadsRef executor = {}) {
  const Executor borrowed(executor);
  detail::call_hook<ActsOn::QueriesAndKeys>(pe, [&](const auto& held) {
    detail::call_encode_qk(held, q, k, positions, heads, borrowed);
  });
}

/// \name With an executor, which is passed on if the encoder takes one
/// \{

/// \overload
template <class Encoder, class X>
void encode_embeddings(const Encoder& pe, X&& x, Positions positions, detail::ThreadsRef executor) {
  const Executor borrowed(executor);
  detail::call_hook<ActsOn::Embeddings>(pe, [&](const auto& held) {
    if constexpr (requires { held.encode_embeddings(x, positions, borrowed); }) {
      held.encode_embeddings(x, positions, borrowed);
    } else {
      held.encode_embeddings(x, positions);
    }
  });
}

/// \overload
template <class Encoder, class Q, class K, detail::ExecutorLike E>
void encode_qk(const Encoder& pe, Q&& q, K&& k, Positions positions, const E& executor) {
  posenc::encode_qk(pe, q, k, positions, Heads{}, executor);
}

/// \overload
template <class Encoder, class X>
void bias_scores(const Encoder& pe, X&& scores, Index head, Positions q_positions,
                 Positions k_positions, detail::ThreadsRef executor) {
  const Executor borrowed(executor);
  detail::call_hook<ActsOn::Scores>(pe, [&](const auto& held) {
    if constexpr (requires {
                    held.bias_scores(scores, head, q_positions, k_positions, borrowed);
                  }) {
      held.bias_scores(scores, head, q_positions, k_positions, borrowed);
    } else {
      held.bias_scores(scores, head, q_positions, k_positions);
    }
  });
}
/// \}

}  // namespace posenc
