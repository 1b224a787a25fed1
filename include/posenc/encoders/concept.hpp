#pragma once

#include <concepts>
#include <type_traits>
#include <variant>

#include "posenc/core/index.hpp"
#include "posenc/core/matrix.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc {

/// Where in attention an encoder acts. Join several with `|`.
enum class ActsOn : unsigned { Nothing = 0, Embeddings = 1, QueriesAndKeys = 2, Scores = 4 };

constexpr ActsOn operator|(ActsOn a, ActsOn b) {
  return static_cast<ActsOn>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

constexpr bool includes(ActsOn places, ActsOn place) { return (places | place) == places; }

namespace detail {

template <class Encoder>
concept DeclaresItself = Scalar<typename Encoder::Scalar> && requires {
  typename std::integral_constant<ActsOn, Encoder::acts_on>;
};

template <class Encoder, ActsOn Place>
concept Acts = includes(Encoder::acts_on, Place);

template <class Encoder>
using MatrixFor = RowMatrix<typename Encoder::Scalar>;

template <class Encoder>
concept CoversEmbeddings = !Acts<Encoder, ActsOn::Embeddings> ||
                           requires(const Encoder& pe, MatrixFor<Encoder>& x, Positions at) {
  pe.encode_embeddings(x, at);
};

template <class Encoder>
concept CoversQueriesAndKeys = !Acts<Encoder, ActsOn::QueriesAndKeys> ||
                               requires(const Encoder& pe, MatrixFor<Encoder>& x, Positions at) {
  pe.encode_qk(x, x, at);
};

template <class Encoder>
concept CoversScores = !Acts<Encoder, ActsOn::Scores> ||
                       requires(const Encoder& pe, MatrixFor<Encoder>& x, Positions at) {
  pe.bias_scores(x, Index{}, at, at);
};

}  // namespace detail

/// A type with a `Scalar`, a constant `acts_on`, and a const member for each place named there:
///
///     Embeddings       encode_embeddings(x, positions)
///     QueriesAndKeys   encode_qk(q, k, positions)
///     Scores           bias_scores(scores, head, q_positions, k_positions)
template <class Encoder>
concept PositionEncoder = detail::DeclaresItself<Encoder> && detail::CoversEmbeddings<Encoder> &&
    detail::CoversQueriesAndKeys<Encoder> && detail::CoversScores<Encoder>;

/// No position encoding.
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

}  // namespace detail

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

}  // namespace posenc
