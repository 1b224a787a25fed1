/// \file
/// Relative positions whose term depends on a token's content: Shaw, Transformer-XL and DeBERTa.
#pragma once

#include "posenc/core.hpp"
// After the check for C++20.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "posenc/detail/additive/bias.hpp"

namespace posenc {
namespace detail {

/// DeBERTa's bucket of a distance: itself up to `exact` either way, and then logarithmic, so that
/// `max_distance - 1` has bucket `2 exact - 1`.
///
/// Every step is rounded to float, as in the model's own code. That decides a distance close to an
/// edge, such as 1643 under 512 buckets up to 4096, and the weights were trained on that decision.
inline std::int64_t log_bucket(std::int64_t distance, std::int64_t exact,
                               std::int64_t max_distance) {
  if (std::abs(distance) <= exact) return distance;
  const auto rounded = [](double value) -> double { return pinned(static_cast<float>(value)); };
  const auto log_over_exact = [&](std::int64_t size) {
    return rounded(std::log(rounded(static_cast<double>(size) / static_cast<double>(exact))));
  };
  const double share =
      rounded(log_over_exact(std::abs(distance)) / log_over_exact(max_distance - 1));
  const double steps = std::ceil(rounded(share * static_cast<double>(exact - 1)));
  return (exact + static_cast<std::int64_t>(steps)) * (distance < 0 ? -1 : 1);
}

}  // namespace detail

/// Which tokens the rows of a matrix of relative logits belong to.
enum class LogitsOf {
  Queries,  ///< Shaw, Transformer-XL, Conformer, and DeBERTa's content-to-position term (c2p).
  Keys,     ///< DeBERTa's position-to-content term (p2c).
};

/// Which difference of positions grows from one column of the logits to the next.
enum class DistanceOrder {
  KeyMinusQuery,  ///< Column 0 is the furthest key behind the query: Shaw, Transformer-XL.
  QueryMinusKey,  ///< Column 0 is the furthest key ahead of the query: DeBERTa, SAM.
};

/// Adds each token's own logit for a relative distance to the attention scores:
///
///     scores(q, k) += logits(q, column(position of k - position of q))    LogitsOf::Queries
///     scores(q, k) += logits(k, column(position of k - position of q))    LogitsOf::Keys
///
/// The logits are the product of the queries or keys with a model's table of distance embeddings,
/// so no tensor of queries x keys x channels is built. This serves Shaw et al. (2018), the relative
/// shift of Transformer-XL (Dai et al., 2019) and Conformer, and DeBERTa (He et al., 2021).
///
/// It holds only the map from distances to columns, which never changes and which copies share. It
/// is not a `PositionEncoder`, because its bias depends on the tokens' content.
class RelativeLogits {
 public:
  /// Gives a column to each distance from `behind` positions before the query to `ahead` after it.
  /// Both are from 0 to 2^20. Keys further off share the first or the last column.
  [[nodiscard]] static RelativeLogits clipped(std::int64_t behind, std::int64_t ahead,
                                              DistanceOrder order = DistanceOrder::KeyMinusQuery) {
    const char* call = "RelativeLogits::clipped";
    detail::require_within(call, "behind", behind, 0, max_reach);
    detail::require_within(call, "ahead", ahead, 0, max_reach);
    detail::require_enumerator(call, "order must be KeyMinusQuery or QueryMinusKey", order,
                               DistanceOrder::QueryMinusKey);
    return RelativeLogits(call, behind + 1 + ahead, -behind, ahead, [&](std::int64_t distance) {
      return order == DistanceOrder::KeyMinusQuery ? behind + distance : ahead - distance;
    });
  }

  /// Makes the logarithmic buckets of DeBERTa-v2 and v3. With `n` = query - key and `E` =
  /// `buckets / 2`, the column is `buckets + b`, kept within the `2 * buckets` columns, where
  ///
  ///     b = n                                                                 if |n| <= E
  ///     b = sign(n) (E + ceil((E - 1) ln(|n| / E) / ln((max_distance - 1) / E)))   otherwise
  ///
  /// Each step is rounded to `float`, as in the model's own code.
  /// \param buckets The config's `position_buckets`, which is even and from 4 to 65,536.
  /// \param max_distance Its `max_relative_positions`, or `max_position_embeddings` if that is -1.
  ///   It is from `buckets / 2 + 2` to 2^20.
  [[nodiscard]] static RelativeLogits log_buckets(Index buckets, std::int64_t max_distance) {
    const char* call = "RelativeLogits::log_buckets";
    detail::require_within(call, "buckets", buckets, 4, detail::max_width);
    if (buckets % 2 != 0) detail::fail(call, {"buckets must be even, got ", buckets});
    detail::require_within(call, "max_distance", max_distance, buckets / 2 + 2, max_reach);
    return RelativeLogits(
        call, 2 * buckets, -max_distance, max_distance, [&](std::int64_t distance) {
          const std::int64_t bucket = detail::log_bucket(-distance, buckets / 2, max_distance);
          return std::clamp<std::int64_t>(buckets + bucket, 0, 2 * buckets - 1);
        });
  }

  /// Adds to each score the logit for the distance between its query and its key. Scores and
  /// positions are given as to an `AttentionBias`, and positions are whole numbers.
  /// \param logits A matrix with a row per `owner` and `columns()` columns, or a tensor of such
  ///   rows with the scores' batch and heads. They are added as they are, so they carry the scores'
  ///   scale. Both arguments are `double`, or each is `float`, `Eigen::half` or `Eigen::bfloat16`.
  template <class X, class Logits>
  void apply(X&& scores, const Logits& logits, LogitsOf owner, Positions q_positions,
             Positions k_positions, ExecutorRef executor = {}) const {
    const char* call = "RelativeLogits::apply";
    using C = detail::Compute<detail::ScalarOf<X>>;
    const auto from = detail::readable_data<C>(logits);
    const auto to = detail::writable_data<C>(call, scores);
    detail::add_bias(oriented(call, to, from, to, owner, q_positions, k_positions),
                     bias(owner, from), executor);
  }

  /// Adds the gradient of each score to that of the logit it was given, which is the adjoint of
  /// `apply()`. Each logit's sum is formed in `double`.
  template <class DLogits, class DScores>
  void accumulate_gradient(DLogits&& d_logits, const DScores& d_scores, LogitsOf owner,
                           Positions q_positions, Positions k_positions,
                           ExecutorRef executor = {}) const {
    const char* call = "RelativeLogits::accumulate_gradient";
    using C = detail::Compute<detail::ScalarOf<DLogits>>;
    const auto to = detail::writable_data<C>(call, d_logits);
    const auto gradient = detail::readable_data<C>(d_scores);
    const auto from = oriented(call, gradient, to, to, owner, q_positions, k_positions);
    const auto entries = bias(owner, gradient);
    detail::for_each_matrix(
        from.view, from.queries, executor,
        [&]<class S>(Index sequence, Index head, detail::View<S> x, const detail::Tokens& rows) {
          const detail::ScoreBlock<S> block{x, rows,
                                            detail::Tokens::of(from.keys, sequence, x.cols)};
          for (Index row = 0; row < x.rows; ++row) {
            detail::add_gradient(
                to.matrix(sequence, head).middle_rows(rows.first + row, 1).transposed(), entries, 1,
                [&](Index) { return block.part(row, 0, 1, x.cols); });
          }
        });
  }

  /// The column of the logits that holds a distance, whatever the `DistanceOrder`.
  [[nodiscard]] Index column(std::int64_t key_minus_query) const {
    return state_->key_minus_query.of(key_minus_query);
  }

  /// How many columns the logits have, which is the number of the model's distance embeddings.
  [[nodiscard]] Index columns() const { return state_->columns; }

 private:
  static constexpr std::int64_t max_reach = std::int64_t{1} << 20;

  /// The map is kept both ways round, so that a row of either owner reads it forwards.
  struct State {
    Index columns;
    detail::DistanceColumns key_minus_query;
    detail::DistanceColumns query_minus_key;
  };

  template <class ColumnOf>
  RelativeLogits(const char* call, std::int64_t columns, std::int64_t lowest, std::int64_t highest,
                 const ColumnOf& column_of) {
    detail::checked_target(call);
    const auto map = [&](std::int64_t first, std::int64_t sign) {
      detail::DistanceColumns made{first, first + highest - lowest};
      for (std::int64_t i = 0; i <= highest - lowest; ++i) {
        made.columns.push_back(static_cast<std::int32_t>(column_of(sign * (first + i))));
        made.consecutive = made.consecutive && made.columns.back() == i;
      }
      return made;
    };
    state_ = detail::Shared<State>::make(
        State{static_cast<Index>(columns), map(lowest, 1), map(-highest, -1)});
  }

  template <class S>
  [[nodiscard]] detail::LogitBias<S> bias(LogitsOf owner,
                                          const detail::BatchView<const S>& logits) const {
    return {owner == LogitsOf::Queries ? state_->key_minus_query : state_->query_minus_key, logits};
  }

  /// Checks scores against their logits. If those belong to the keys, it transposes the scores, and
  /// the result's `queries` are then the keys' positions.
  template <class D, class L, class Written>
  detail::Scores<D> oriented(const char* call, const detail::BatchView<D>& given,
                             const detail::BatchView<L>& logits, const Written& written,
                             LogitsOf owner, const Positions& queries,
                             const Positions& keys) const {
    detail::require_enumerator(call, "owner must be Queries or Keys", owner, LogitsOf::Keys);
    const bool per_key = owner == LogitsOf::Keys;
    detail::Scores<D> scores(call, given, queries, keys, written);
    scores.require_whole(call);
    detail::BatchView<D>& view = scores.view;
    if (per_key) {
      std::swap(view.tokens, view.channels);
      std::swap(view.token_stride, view.channel_stride);
      std::swap(scores.queries, scores.keys);
    }
    detail::check_shape(call, "the logits' batch x heads",
                        detail::View<L>{nullptr, logits.batch, logits.heads}, view.batch,
                        view.heads);
    detail::check_shape(call, per_key ? "the keys' logits" : "the queries' logits",
                        logits.matrix(0), view.tokens, columns());
    detail::check_apart(call, "the scores and the logits must be apart", view, logits);
    return scores;
  }

  detail::Shared<State> state_;
};

}  // namespace posenc
