#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/bias/bucket_bias.hpp"
#include "posenc/detail/bias/driver.hpp"
#include "posenc/detail/eigen/weights.hpp"
#include "posenc/detail/tensors/lowering.hpp"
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
             detail::ThreadsRef executor = {}) const {
    const auto view = detail::writable_data<T>(apply_call, scores);
    add(detail::one_head(apply_call, view, head, heads(), q_positions, k_positions), head,
        executor);
  }

  /// Adds every head's bias to a batch of scores, as `ALiBi::apply` does.
  template <class U>
  void apply(const TensorView<U>& scores, Positions q_positions, Positions k_positions,
             detail::ThreadsRef executor = {}) const {
    const auto view = detail::writable_data<T>(apply_call, scores);
    add(detail::all_heads(apply_call, view, heads(), q_positions, k_positions), 0, executor);
  }

  template <class X>
  void bias_scores(X&& scores, Index head, Positions q_positions, Positions k_positions,
                   detail::ThreadsRef executor = {}) const {
    apply(scores, head, q_positions, k_positions, executor);
  }

  /// Adds each of one head's d_scores to its bucket in d_weights, which has the weights' shape.
  template <class DWeights, class DScores>
  void accumulate_gradient(DWeights&& d_weights, const DScores& d_scores, Index head,
                           Positions q_positions, Positions k_positions) const {
    const auto view = detail::readable_data<C>(d_scores);
    accumulate(detail::writable<C>(gradient_call, d_weights),
               detail::one_head(gradient_call, view, head, heads(), q_positions, k_positions),
               head);
  }

  /// The same for every head of a batch.
  template <class DWeights, class U>
  void accumulate_gradient(DWeights&& d_weights, const TensorView<U>& d_scores,
                           Positions q_positions, Positions k_positions) const {
    const auto view = detail::readable_data<C>(d_scores);
    accumulate(detail::writable<C>(gradient_call, d_weights),
               detail::all_heads(gradient_call, view, heads(), q_positions, k_positions), 0);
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
  using C = detail::Compute<T>;
  using Weights = detail::Weights<T>;

  static constexpr const char* apply_call = "T5Bias::apply";
  static constexpr const char* gradient_call = "T5Bias::accumulate_gradient";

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

  template <class D>
  void add(const detail::Scores<D>& scores, Index first_head, detail::ThreadsRef executor) const {
    const auto table = weights_.view();
    detail::check_apart(apply_call, "scores and the weights must be apart", scores.view, table);
    scores.require_whole(apply_call);
    detail::add_bias(apply_call, scores, executor, [&](Index head) {
      return detail::BucketBias<detail::Stored<T>>{*state_.buckets,
                                                   table.middle_cols(first_head + head, 1)};
    });
  }

  template <class D, class S>
  void accumulate(detail::View<D> sums, const detail::Scores<const S>& gradient,
                  Index first_head) const {
    detail::check_shape(gradient_call, "d_weights", sums, buckets(), heads());
    detail::check_apart(gradient_call, "d_weights and d_scores must be apart", sums, gradient.view);
    gradient.require_whole(gradient_call);
    for (Index head = 0; head < gradient.view.heads; ++head)
      detail::add_bucket_gradient(*state_.buckets, gradient, head,
                                  sums.middle_cols(first_head + head, 1));
  }

  Weights weights_;
  State state_;
};

}  // namespace posenc
