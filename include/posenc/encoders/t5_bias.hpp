#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/bias/bucket_bias.hpp"
#include "posenc/detail/bias/driver.hpp"
#include "posenc/detail/eigen/weights.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/kernels/instruction_set.hpp"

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

  /// Adds one head's bias to scores, of queries x keys.
  template <class X>
  void apply(X&& scores, Index head, Positions q_positions, Positions k_positions,
             const Executor& executor = {}) const {
    const char* call = "T5Bias::apply";
    const auto target = detail::writable<T>(call, scores);
    const auto table = weights_.view();
    detail::require_within(call, "head", head, 0, heads() - 1);
    detail::check_apart(call, "scores and the weights must be apart", target, table);
    detail::add_bias(
        call, target, whole(call, q_positions, target.rows), whole(call, k_positions, target.cols),
        executor,
        detail::BucketBias<detail::Stored<T>>{*state_.buckets, table.middle_cols(head, 1)});
  }

  template <class X>
  void bias_scores(X&& scores, Index head, Positions q_positions, Positions k_positions,
                   const Executor& executor = {}) const {
    apply(scores, head, q_positions, k_positions, executor);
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
    detail::add_bucket_gradient(*state_.buckets, gradient, whole(call, q_positions, gradient.rows),
                                whole(call, k_positions, gradient.cols), sums.middle_cols(head, 1));
  }

  [[nodiscard]] Index bucket(std::int64_t key_minus_query) const {
    return state_.buckets->of(key_minus_query);
  }

  [[nodiscard]] Index buckets() const { return weights_.rows(); }
  [[nodiscard]] Index heads() const { return weights_.cols(); }
  [[nodiscard]] T5Direction direction() const { return state_.direction; }
  [[nodiscard]] T5Options options() const { return state_.options; }

  /// A read-only Eigen map of the table.
  [[nodiscard]] auto weights() const& { return weights_.map(); }
  void weights() const&& = delete;  // the map would outlive this temporary

  /// A writable one, if the encoder owns its weights.
  [[nodiscard]] Eigen::Map<RowMatrix<T>> mutable_weights() & {
    return weights_.mutable_map("T5Bias::mutable_weights");
  }

 private:
  using Weights = detail::Weights<T>;

  /// A move copies it, so that the source keeps its buckets as it keeps its weights.
  struct State {
    State(Index count, T5Direction given_direction, const T5Options& given)
        : direction(given_direction), options(given) {
      detail::require_enumerator("T5Bias", "direction must be Bidirectional or Causal", direction,
                                 T5Direction::Causal);
      buckets = std::make_shared<const detail::Buckets>(
          "T5Bias", count, direction == T5Direction::Causal, options.max_distance);
    }
    State(const State&) = default;
    State& operator=(const State&) = default;
    ~State() = default;

    T5Direction direction;
    T5Options options;
    std::shared_ptr<const detail::Buckets> buckets;
  };

  T5Bias(Weights weights, T5Direction direction, const T5Options& options)
      : weights_(std::move(weights)), state_(weights_.rows(), direction, options) {}

  static detail::PositionReader whole(const char* call, const Positions& positions, Index tokens) {
    const detail::PositionReader reader(call, positions, tokens);
    reader.require_whole(call);
    return reader;
  }

  Weights weights_;
  State state_;
};

}  // namespace posenc
