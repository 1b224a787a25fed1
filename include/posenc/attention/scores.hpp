// Scores under any encoder, for tests and study. They allocate, and are no attention kernel.
#pragma once

#include <cmath>
#include <variant>

#include "posenc/core/matrix.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc {

struct ScoreOptions {
  Index head = 0;      ///< Which head q and k are, for encoders that bias each differently.
  double scale = 1.0;  ///< Multiplies the dot products, before any bias.
};

/// The queries x keys scores of one head, from copies of q and k: the embedding step, the
/// query/key step, scaled dot products, then the bias.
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

  RowMatrix<T> queries = detail::trustworthy(q).template cast<T>();
  RowMatrix<T> keys = detail::trustworthy(k).template cast<T>();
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

struct OffsetInvariance {
  double max_drift = 0.0;  ///< The largest change in a score; NaN if any change is.
  Index query = 0;         ///< Where it is.
  Index key = 0;
};

/// How far the scores move when the rows of q and k start at `offset` and not at 0. Under a
/// relative encoding that is only rounding error.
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

}  // namespace posenc
