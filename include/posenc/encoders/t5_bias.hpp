#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "posenc/core/matrix.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/encoders/score_bias.hpp"
#include "posenc/encoders/weights.hpp"

namespace posenc {

/// T5's encoder tells keys ahead from keys behind; its decoder puts all keys ahead in bucket 0.
enum class T5Direction { Bidirectional, Causal };

struct T5Options {
  std::int64_t max_distance = 128;
};

/// T5's relative bias (Raffel et al., 2020), from a trained table of buckets x heads:
///
///     scores(q, k) += weights(bucket(position of k - position of q), head)
///
/// Half of each direction's buckets hold one distance each; the rest widen geometrically.
template <class T>
class T5Bias {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::Scores;

  /// Copies the weights.
  template <class Matrix>
  T5Bias(const Eigen::DenseBase<Matrix>& weights, T5Direction direction,
         const T5Options& options = {})
      : T5Bias(Weights::copy("T5Bias", weights), direction, options) {}

  /// Borrows the weights, which must outlive the encoder. It sees changes to them.
  template <class Matrix>
  [[nodiscard]] static T5Bias view(Matrix&& weights, T5Direction direction,
                                   const T5Options& options = {}) {
    return T5Bias(Weights::borrow("T5Bias::view", std::forward<Matrix>(weights)), direction,
                  options);
  }

  // A move copies, so that no encoder is ever left empty.
  T5Bias(const T5Bias&) = default;
  T5Bias& operator=(const T5Bias&) = default;
  ~T5Bias() = default;

  /// Adds one head's bias to scores, of queries x keys.
  template <class X>
  void apply(X&& scores, Index head, Positions q_positions, Positions k_positions,
             Executor executor = {}) const {
    const char* call = "T5Bias::apply";
    const auto target = detail::writable<T>(call, scores);
    const auto table = weights_.view();
    detail::require_within(call, "head", head, 0, heads() - 1);
    detail::check_apart(call, "scores and the weights must be apart", target, table);
    detail::add_bias(target, whole(call, q_positions, target.rows),
                     whole(call, k_positions, target.cols), executor,
                     [&](detail::Position query, detail::Position key) {
                       return detail::load_one(table.at(bucket(key.whole - query.whole), head));
                     });
  }

  template <class X>
  void bias_scores(X&& scores, Index head, Positions q_positions, Positions k_positions) const {
    apply(scores, head, q_positions, k_positions);
  }

  /// Adds each of one head's d_scores to its bucket in d_weights, which has the weights' shape.
  template <class DWeights, class DScores>
  void accumulate_gradient(DWeights&& d_weights, const DScores& d_scores, Index head,
                           Positions q_positions, Positions k_positions) const {
    const char* call = "T5Bias::accumulate_gradient";
    using C = detail::Compute<T>;
    const auto sums = detail::writable<C>(call, d_weights);
    const auto gradient = detail::readable<C>(d_scores);
    detail::check_shape(call, "d_weights", sums, buckets(), heads());
    detail::require_within(call, "head", head, 0, heads() - 1);
    detail::check_apart(call, "d_weights and d_scores must be apart", sums, gradient);
    const detail::PositionReader queries = whole(call, q_positions, gradient.rows);
    const detail::PositionReader keys = whole(call, k_positions, gradient.cols);

    // The far buckets collect most of the matrix, which would swamp a narrow running sum.
    std::array<double, max_buckets> totals{};
    for (Index row = 0; row < gradient.rows; ++row) {
      const std::int64_t query = queries.at(row).whole;
      for (Index col = 0; col < gradient.cols; ++col) {
        totals[static_cast<std::size_t>(bucket(keys.at(col).whole - query))] +=
            static_cast<double>(detail::load_one(gradient.at(row, col)));
      }
    }
    for (Index row = 0; row < buckets(); ++row) {
      auto* sum = sums.at(row, head);
      detail::store_one(
          sum, detail::load_one(sum) + static_cast<C>(totals[static_cast<std::size_t>(row)]));
    }
  }

  [[nodiscard]] Index bucket(std::int64_t key_minus_query) const {
    const bool ahead = key_minus_query > 0;
    if (ahead && direction_ == T5Direction::Causal) return 0;
    const auto bits = static_cast<std::uint64_t>(key_minus_query);
    const std::uint64_t distance = ahead ? bits : 0 - bits;
    const Index side = std::ssize(first_distances_);
    const auto after =
        distance >= first_distances_.back()
            ? first_distances_.end()
            : std::upper_bound(first_distances_.begin(), first_distances_.end(), distance);
    return (ahead ? side : 0) + (after - first_distances_.begin()) - 1;
  }

  [[nodiscard]] Index buckets() const { return weights_.rows(); }
  [[nodiscard]] Index heads() const { return weights_.cols(); }
  [[nodiscard]] T5Direction direction() const { return direction_; }
  [[nodiscard]] T5Options options() const { return options_; }

  /// A read-only Eigen map of the table.
  [[nodiscard]] auto weights() const& { return weights_.map(); }
  void weights() const&& = delete;  // the map would outlive this temporary

  /// A writable one, if the encoder owns its weights.
  [[nodiscard]] Eigen::Map<RowMatrix<T>> mutable_weights() & {
    return weights_.mutable_map("T5Bias::mutable_weights");
  }

 private:
  using Weights = detail::Weights<T>;

  static constexpr Index max_buckets = 2048;

  T5Bias(Weights weights, T5Direction direction, const T5Options& options)
      : weights_(std::move(weights)), direction_(direction), options_(options) {
    const Index sides = direction == T5Direction::Causal ? 1 : 2;
    detail::require_within("T5Bias", "the number of buckets", buckets(), 2 * sides, max_buckets);
    const Index side = buckets() / sides;
    const Index exact = side / 2;
    detail::require_within("T5Bias", "max_distance", options.max_distance, exact + 1,
                           std::int64_t{1} << 32);
    const double span = static_cast<double>(options.max_distance) / static_cast<double>(exact);
    for (Index index = 0; index < side; ++index) {
      const double share = static_cast<double>(index - exact) / static_cast<double>(side - exact);
      // An edge that is a whole number belongs to the bucket that it opens, however pow rounds.
      const double edge = static_cast<double>(exact) * std::pow(span, share) * (1.0 - 1e-13);
      first_distances_.push_back(index <= exact ? static_cast<std::uint64_t>(index)
                                                : static_cast<std::uint64_t>(std::ceil(edge)));
    }
  }

  static detail::PositionReader whole(const char* call, const Positions& positions, Index tokens) {
    const detail::PositionReader reader(call, positions, tokens);
    reader.require_whole(call);
    return reader;
  }

  Weights weights_;
  T5Direction direction_;
  T5Options options_;
  std::vector<std::uint64_t> first_distances_;  // of each bucket of one direction
};

}  // namespace posenc
