// What `PositionEncoder` asks of a type, and how the free hooks call it.
#pragma once

#include <concepts>
#include <type_traits>
#include <variant>

#include "posenc/detail/eigen/types.hpp"
#include "posenc/detail/threads/split.hpp"
#include "posenc/encoders/acts_on.hpp"
#include "posenc/encoders/heads.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc::detail {

template <class Encoder>
concept HasScalarAndActsOn = Scalar<typename Encoder::Scalar> && requires {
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

template <class Encoder>
concept HasItsHooks = HasScalarAndActsOn<Encoder> && CoversEmbeddings<Encoder> &&
    CoversQueriesAndKeys<Encoder> && CoversScores<Encoder>;

template <class T>
inline constexpr bool is_variant = false;

template <class... Encoders>
inline constexpr bool is_variant<std::variant<Encoders...>> = true;

/// Calls `hook` with the encoder, or with the one that a variant holds, if it acts on `Place`.
template <ActsOn Place, class Encoder, class Hook>
void call_hook([[maybe_unused]] const Encoder& pe, [[maybe_unused]] const Hook& hook) {
  if constexpr (is_variant<Encoder>) {
    std::visit([&](const auto& held) { call_hook<Place>(held, hook); }, pe);
  } else if constexpr (!HasItsHooks<Encoder>) {
    static_assert(HasItsHooks<Encoder>,
                  "posenc: an encoder needs a Scalar, a constant acts_on, and a const member for "
                  "each place named there: encode_embeddings, encode_qk or bias_scores");
  } else if constexpr (Acts<Encoder, Place>) {
    hook(pe);
  }
}

/// Calls an encoder's `encode_qk`, which need not take heads or an executor. An executor that it
/// does not take is dropped, since threads change no result, but heads that it does not take are an
/// error. Default heads are never passed, so that the member's own default argument applies.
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

}  // namespace posenc::detail
