/// \file
/// The concept that all encoders share, and the calls that work with any of them.
#pragma once

#include "posenc/core.hpp"
// After the check for C++20.
#include <cmath>
#include <concepts>
#include <span>
#include <type_traits>
#include <variant>

#include "posenc/executor.hpp"
#include "posenc/positions.hpp"
#include "posenc/scaling.hpp"

namespace posenc {

/// Where in a model an encoder acts. Join several places with `|`.
enum class ActsOn : unsigned {
  Nothing = 0,
  Embeddings = 1,      ///< On the token embeddings, before the first layer.
  QueriesAndKeys = 2,  ///< On the queries and keys, before their dot products.
  Scores = 4           ///< On the attention scores, before the softmax.
};

constexpr ActsOn operator|(ActsOn a, ActsOn b) {
  return static_cast<ActsOn>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

/// Whether `places` has all of `place`.
constexpr bool includes(ActsOn places, ActsOn place) { return (places | place) == places; }

/// The argument after a call's positions, where it may be `Heads` or an executor. After `Heads`
/// there may be an executor too.
template <class T>
concept HeadsOrExecutor = std::same_as<T, Heads> || ExecutorLike<T>;

namespace detail {

/// What the last two arguments of a call come to, where `own` are the encoder's heads.
struct CallOptions {
  template <class H>
  CallOptions(Heads own, const H& first, ExecutorRef second) : heads(own), executor(second) {
    if constexpr (ExecutorLike<H>) {
      executor = first;
    } else if (first != Heads{}) {
      heads = first;
    }
  }

  Heads heads;
  ExecutorRef executor;
};

template <class Encoder, ActsOn Place>
concept Acts = includes(Encoder::acts_on, Place);

template <class Encoder>
using MatrixFor = RowMatrix<typename Encoder::Scalar>;

}  // namespace detail

/// What a type needs to serve as a position encoding in `encode_embeddings()`, `encode_qk()` and
/// `bias_scores()`. A model that makes all three calls runs with any encoder, yours included.
///
/// The type declares its `Scalar` and a constant `acts_on`. For each place that `acts_on` names, it
/// has the const or static member below, which takes at least a `RowMatrix<Scalar>`. Each member
/// may take an executor as a last argument, and `encode_qk` may take `Heads` before that. It is an
/// error to pass `Heads` to an encoder that does not take them.
// clang-format off
template <class Encoder>
concept PositionEncoder =
    detail::Scalar<typename Encoder::Scalar> &&
    requires { typename std::integral_constant<ActsOn, Encoder::acts_on>; } &&
    (!detail::Acts<Encoder, ActsOn::Embeddings> ||
     requires(const Encoder& pe, detail::MatrixFor<Encoder>& x, Positions positions) {
       pe.encode_embeddings(x, positions);
     }) &&
    (!detail::Acts<Encoder, ActsOn::QueriesAndKeys> ||
     requires(const Encoder& pe, detail::MatrixFor<Encoder>& q_and_k, Positions positions) {
       pe.encode_qk(q_and_k, q_and_k, positions);
     }) &&
    (!detail::Acts<Encoder, ActsOn::Scores> ||
     requires(const Encoder& pe, detail::MatrixFor<Encoder>& scores, Index head, Positions at) {
       pe.bias_scores(scores, head, at, at);
     });
// clang-format on

/// The `PositionEncoder` that does nothing, for a model or a layer with no position encoding.
template <class T>
struct NoPE {
  static_assert(detail::check_scalar<T>());
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::Nothing;
};

namespace detail {

template <class T>
inline constexpr bool is_variant = false;

template <class... Encoders>
inline constexpr bool is_variant<std::variant<Encoders...>> = true;

/// Calls `hook` with the encoder, or with the one that a variant holds, if it acts on `Place`.
template <ActsOn Place, class Encoder, class Hook>
void call_hook([[maybe_unused]] const Encoder& pe, [[maybe_unused]] const Hook& hook) {
  if constexpr (is_variant<Encoder>) {
    std::visit([&](const auto& held) { call_hook<Place>(held, hook); }, pe);
  } else if constexpr (!PositionEncoder<Encoder>) {
    static_assert(PositionEncoder<Encoder>,
                  "posenc: an encoder needs a Scalar, a constant acts_on, and a const member for "
                  "each place named there: encode_embeddings, encode_qk or bias_scores");
  } else if constexpr (Acts<Encoder, Place>) {
    hook(pe);
  }
}

/// Default heads are never passed on, so that the member's own default argument applies. Other
/// heads that it does not take are an error.
template <class Encoder, class Q, class K>
void call_encode_qk(const Encoder& pe, Q& q, K& k, const Positions& positions, const Heads& heads,
                    [[maybe_unused]] const Executor& executor) {
  if (heads == Heads{}) {
    if constexpr (requires { pe.encode_qk(q, k, positions, executor); }) {
      pe.encode_qk(q, k, positions, executor);
    } else {
      pe.encode_qk(q, k, positions);
    }
  } else if constexpr (requires { pe.encode_qk(q, k, positions, heads, executor); }) {
    pe.encode_qk(q, k, positions, heads, executor);
  } else if constexpr (requires { pe.encode_qk(q, k, positions, heads); }) {
    pe.encode_qk(q, k, positions, heads);
  } else {
    fail("encode_qk", {"this encoder's encode_qk takes no Heads, got stride ", heads.stride,
                       " and offset ", heads.offset});
  }
}

}  // namespace detail

// Each call takes any `PositionEncoder` or a `std::variant` of them, and compiles to nothing if the
// encoder does not act there.

/// Encodes token embeddings in place: a \ref matrices "matrix" of tokens x dim, or a `TensorView`
/// with one head.
template <class Encoder, class X>
void encode_embeddings(const Encoder& pe, X&& x, Positions positions) {
  detail::call_hook<ActsOn::Embeddings>(
      pe, [&](const auto& held) { held.encode_embeddings(x, positions); });
}

/// Encodes queries and keys in place: \ref matrices "matrices" of tokens x (heads * head_dim), or
/// tensors. They have the same tokens, and may differ in their number of heads.
template <class Encoder, class Q, class K>
void encode_qk(const Encoder& pe, Q&& q, K&& k, Positions positions) {
  detail::call_hook<ActsOn::QueriesAndKeys>(
      pe, [&](const auto& held) { held.encode_qk(q, k, positions); });
}

/// Adds a bias to one head's scaled dot products: a \ref matrices "matrix" of queries x keys, or a
/// `TensorView` with one head.
template <class Encoder, class X>
void bias_scores(const Encoder& pe, X&& scores, Index head, Positions q_positions,
                 Positions k_positions) {
  detail::call_hook<ActsOn::Scores>(
      pe, [&](const auto& held) { held.bias_scores(scores, head, q_positions, k_positions); });
}

// The same with an executor. It is passed on if the encoder takes one, and otherwise dropped, since
// threads change no result.

template <class Encoder, class X>
void encode_embeddings(const Encoder& pe, X&& x, Positions positions, ExecutorRef executor) {
  const Executor borrowed(executor);
  detail::call_hook<ActsOn::Embeddings>(pe, [&](const auto& held) {
    if constexpr (requires { held.encode_embeddings(x, positions, borrowed); }) {
      held.encode_embeddings(x, positions, borrowed);
    } else {
      held.encode_embeddings(x, positions);
    }
  });
}

template <class Encoder, class Q, class K, HeadsOrExecutor H = Heads>
void encode_qk(const Encoder& pe, Q&& q, K&& k, Positions positions, const H& heads,
               ExecutorRef executor = {}) {
  const detail::CallOptions options({}, heads, executor);
  detail::call_hook<ActsOn::QueriesAndKeys>(pe, [&](const auto& held) {
    detail::call_encode_qk(held, q, k, positions, options.heads, options.executor);
  });
}

template <class Encoder, class X>
void bias_scores(const Encoder& pe, X&& scores, Index head, Positions q_positions,
                 Positions k_positions, ExecutorRef executor) {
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

// The rest allocates, and is meant for tests and study.

/// The options of `attention_scores()` and `check_offset_invariance()`.
struct ScoreOptions {
  Index head = 0;      ///< Which head q and k belong to, for a bias that differs by head.
  double scale = 1.0;  ///< Multiplies the dot products, before any bias is added.
};

/// Computes one head's attention scores, before the softmax, for tests and study.
///
/// It works on copies of `q` and `k`. It encodes them as embeddings and then as queries and keys,
/// takes their scaled dot products, and adds the bias. An encoder skips the steps where it does not
/// act.
/// \param q,k Matrices of queries x head_dim and keys x head_dim.
/// \return A matrix of queries x keys.
/// \throws Error if `q` and `k` differ in width, if the scale is not finite, or if the encoder
///   refuses the shapes, the positions or the head.
template <PositionEncoder Encoder, class Q, class K>
RowMatrix<typename Encoder::Scalar> attention_scores(const Encoder& pe,
                                                     const Eigen::DenseBase<Q>& q,
                                                     const Eigen::DenseBase<K>& k,
                                                     Positions q_positions, Positions k_positions,
                                                     const ScoreOptions& options = {}) {
  using T = typename Encoder::Scalar;
  using C = detail::Compute<T>;
  static_assert(detail::Takes<T, detail::ScalarOf<Q>> && detail::Takes<T, detail::ScalarOf<K>>,
                "posenc: pass q and k of the encoder's scalar type");
  const char* call = "attention_scores";
  const Index q_cols = q.cols();
  const Index k_cols = k.cols();
  if (q_cols != k_cols)
    detail::fail(call, {"q and k must have the same columns, got ", q_cols, " and ", k_cols});
  detail::require_finite(call, "scale", options.scale);

  RowMatrix<T> queries = detail::with_true_strides(q).template cast<T>();
  RowMatrix<T> keys = detail::with_true_strides(k).template cast<T>();
  encode_embeddings(pe, queries, q_positions);
  encode_embeddings(pe, keys, k_positions);
  if constexpr (detail::Acts<Encoder, ActsOn::QueriesAndKeys>) {
    // The hook takes both at the same positions, so each goes with a copy that is then dropped.
    encode_qk(pe, queries, RowMatrix<T>(queries), q_positions);
    encode_qk(pe, RowMatrix<T>(keys), keys, k_positions);
  }
  const RowMatrix<C> products = queries.template cast<C>() * keys.template cast<C>().transpose();
  RowMatrix<T> scores = (products * static_cast<C>(options.scale)).template cast<T>();
  bias_scores(pe, scores, options.head, q_positions, k_positions);
  return scores;
}

/// Computes the scores under the encoder that a `std::variant` holds.
template <PositionEncoder... Encoders, class Q, class K>
auto attention_scores(const std::variant<Encoders...>& pe, const Eigen::DenseBase<Q>& q,
                      const Eigen::DenseBase<K>& k, Positions q_positions, Positions k_positions,
                      const ScoreOptions& options = {}) {
  return std::visit(
      [&](const auto& held) {
        return attention_scores(held, q, k, q_positions, k_positions, options);
      },
      pe);
}

/// The result of `check_offset_invariance()`.
struct OffsetInvariance {
  double max_drift = 0.0;  ///< The largest change in a score, or NaN if any change is NaN.
  Index query = 0;         ///< The row of that score.
  Index key = 0;           ///< The column of that score.
};

/// Measures how far the scores move when the positions start at `offset` and not at 0. Under a
/// relative encoding, such as RoPE, they move only by rounding error.
/// \param offset The position of the first query and of the first key.
/// \throws Error as `attention_scores()` does at either start.
template <class Encoder, class Q, class K, detail::PositionNumber Number>
OffsetInvariance check_offset_invariance(const Encoder& pe, const Eigen::DenseBase<Q>& q,
                                         const Eigen::DenseBase<K>& k, const Number& offset,
                                         const ScoreOptions& options = {}) {
  const auto home = attention_scores(pe, q, k, starting_at(0), starting_at(0), options);
  const auto away = attention_scores(pe, q, k, starting_at(offset), starting_at(offset), options);
  OffsetInvariance worst;
  for (Eigen::Index query = 0; query < home.rows(); ++query) {
    for (Eigen::Index key = 0; key < home.cols(); ++key) {
      const double drift =
          std::abs(static_cast<double>(away(query, key)) - static_cast<double>(home(query, key)));
      if (detail::is_nan(drift)) return {drift, query, key};
      if (drift > worst.max_drift) worst = {drift, query, key};
    }
  }
  return worst;
}

/// RoFormer's relative upper bound on the score of a query and a key at some distance, which the
/// paper calls long-term decay. It is the mean over j of
///
///     |sum of exp(i * distance * w) over the first j frequencies w|
///
/// It tends to fall with distance, but it is only a bound: for independent zero-mean Gaussian
/// queries and keys, the mean magnitude of a score is the same at every distance.
/// \param frequencies One per pair in radians per position, as `RoPE::frequencies` gives them.
/// \param distance How many positions lie between the two. It may be negative or fractional.
/// \throws Error if there are no frequencies, if one is not finite or exceeds 65,536 in magnitude,
///   or if `RoPE::shift` would refuse the distance.
template <detail::PositionNumber Number>
double roformer_bound(std::span<const double> frequencies, const Number& distance) {
  const char* call = "roformer_bound";
  const detail::Position position = detail::checked_distance(call, distance);
  detail::require_at_least(call, "the number of frequencies", std::ssize(frequencies), 1);
  detail::check_frequencies(call, frequencies);
  double real = 0.0;
  double imaginary = 0.0;
  double total = 0.0;
  for (const double& frequency : frequencies) {
    const double angle = detail::radians_of(detail::TurnRate(frequency).phase_at(position));
    real += std::cos(angle);
    imaginary += std::sin(angle);
    total += std::hypot(real, imaginary);
  }
  return total / static_cast<double>(frequencies.size());
}

}  // namespace posenc
