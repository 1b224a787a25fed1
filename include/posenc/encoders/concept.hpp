#pragma once

#include "posenc/core/matrix.hpp"
#include "posenc/detail/hooks.hpp"
#include "posenc/encoders/acts_on.hpp"
#include "posenc/encoders/heads.hpp"
#include "posenc/executors/executor.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc {

/// A type with a `Scalar`, a constant `acts_on`, and a const member for each place named there:
///
///     Embeddings       encode_embeddings(x, positions)
///     QueriesAndKeys   encode_qk(q, k, positions)
///     Scores           bias_scores(scores, head, q_positions, k_positions)
///
/// Each may go on to take an `Executor`, and `encode_qk` may take `Heads` before it.
template <class Encoder>
concept PositionEncoder = detail::HasItsHooks<Encoder>;

/// No position encoding.
template <class T>
struct NoPE {
  static_assert(detail::check_scalar<T>());
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::Nothing;
};

// A model makes all three calls. Each compiles to nothing where its encoder does not act, and each
// also takes a std::variant of encoders.

template <class Encoder, class X>
void encode_embeddings(const Encoder& pe, X&& x, Positions positions) {
  detail::call_hook<ActsOn::Embeddings>(
      pe, [&](const auto& held) { held.encode_embeddings(x, positions); });
}

/// q and k have the same tokens, and may differ in head count.
template <class Encoder, class Q, class K>
void encode_qk(const Encoder& pe, Q&& q, K&& k, Positions positions) {
  detail::call_hook<ActsOn::QueriesAndKeys>(
      pe, [&](const auto& held) { held.encode_qk(q, k, positions); });
}

/// `scores` is queries x keys for one head, already scaled.
template <class Encoder, class X>
void bias_scores(const Encoder& pe, X&& scores, Index head, Positions q_positions,
                 Positions k_positions) {
  detail::call_hook<ActsOn::Scores>(
      pe, [&](const auto& held) { held.bias_scores(scores, head, q_positions, k_positions); });
}

/// With `Heads`, and then perhaps an executor. `Heads` other than the default are an error for an
/// encoder whose member cannot take them.
template <class Encoder, class Q, class K>
void encode_qk(const Encoder& pe, Q&& q, K&& k, Positions positions, Heads heads,
               detail::ThreadsRef executor = {}) {
  const Executor borrowed(executor);
  detail::call_hook<ActsOn::QueriesAndKeys>(pe, [&](const auto& held) {
    detail::call_encode_qk(held, q, k, positions, heads, borrowed);
  });
}

/// \name With an executor, which goes to the members that take one
/// \{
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

template <class Encoder, class Q, class K, detail::ExecutorLike E>
void encode_qk(const Encoder& pe, Q&& q, K&& k, Positions positions, const E& executor) {
  posenc::encode_qk(pe, q, k, positions, Heads{}, executor);
}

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
