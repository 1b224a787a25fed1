#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/bias/bucket_bias.hpp"
#include "posenc/detail/bias/driver.hpp"
#include "posenc/detail/bias/totals.hpp"
#include "posenc/detail/eigen/weights.hpp"
#include "posenc/detail/tensors/lowering.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/kernels/instruction_set.hpp"

namespace posenc {

/// Which keys T5's buckets tell apart.
enum class T5Direction {
  Bidirectional,  ///< Half of the buckets are for keys ahead of the query: T5's encoder, MPNet.
  Causal,         ///< All keys ahead of the query share bucket 0: T5's decoder.
};

/// The options of `T5Bias`. The default is that of T5 and MPNet.
struct T5Options {
  /// The distance that the buckets widen up to, a config's `relative_attention_max_distance`. Keys
  /// that are further off share the last bucket of their direction.
  std::int64_t max_distance = 128;
};

/// T5's relative bias (Raffel et al., 2020), from a trained table of buckets x heads:
///
///     scores(q, k) += weights(bucket(position of k - position of q), head)
///
/// Half of each direction's buckets hold one distance each; the rest widen geometrically.
/// \tparam T `float`, `double`, `Eigen::half` or `Eigen::bfloat16`. A `float` encoder also takes
///   16-bit scores.
template <class T>
class T5Bias {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;                                  ///< The type of the weights.
  static constexpr ActsOn acts_on = ActsOn::Scores;  ///< See `PositionEncoder`.

  /// Makes an encoder with its own copy of the weights.
  /// \param weights A checkpoint's `relative_attention_bias.weight`, of buckets x heads.
  /// \param direction Whether keys ahead of the query have buckets of their own.
  /// \param options The distance that the buckets reach.
  /// \throws Error if there are fewer than 2 buckets per direction or more than 2,048 in all, if
  ///   the heads are not from 1 to 65,536, if `direction` is not one of its enumerators, or if
  ///   `max_distance` is not above half of one direction's buckets, or is above 2^32.
  template <class Matrix>
  T5Bias(const Eigen::DenseBase<Matrix>& weights, T5Direction direction,
         const T5Options& options = {})
      : T5Bias(Weights::copy("T5Bias", weights), direction, options) {}

  /// Makes an encoder that borrows the weights, and so sees changes to them.
  /// \param weights A matrix, map or block of buckets x heads, whose memory must outlive the
  ///   encoder.
  /// \param direction,options As for the constructor.
  /// \throws Error as the constructor does.
  template <class Matrix>
  [[nodiscard]] static T5Bias view(Matrix&& weights, T5Direction direction,
                                   const T5Options& options = {}) {
    return T5Bias(Weights::borrow("T5Bias::view", std::forward<Matrix>(weights)), direction,
                  options);
  }

  /// Adds one head's bias to its scores.
  /// \param scores A \ref matrices "matrix" of queries x keys, or a tensor with one head.
  /// \param head Which head that is, from 0 to `heads() - 1`.
  /// \param q_positions The position of each query. When decoding, it is `starting_at(n)` with n
  ///   tokens in the KV cache.
  /// \param k_positions The position of each key.
  /// \param executor See `Executor`.
  /// \throws Error if `head` is out of range, if `scores` overlaps the weights or is a tensor with
  ///   several heads, or if the positions are fractional or break the rules of `Positions`.
  template <class X>
  void apply(X&& scores, Index head, Positions q_positions, Positions k_positions,
             detail::ThreadsRef executor = {}) const {
    const auto view = detail::writable_data<T>(apply_call, scores);
    add(detail::one_head(apply_call, view, head, heads(), q_positions, k_positions), head,
        executor);
  }

  /// Adds every head's bias to a batch of scores.
  /// \param scores A tensor with `heads()` heads, whose `tokens` are the queries and whose `dim` is
  ///   the keys.
  /// \param q_positions One position per query, which all sequences share, or batch x queries of
  ///   them.
  /// \param k_positions The position of each key, given in the same way.
  /// \param executor See `Executor`.
  /// \throws Error as the call for one head does, or if the tensor has another number of heads.
  template <class U>
  void apply(const TensorView<U>& scores, Positions q_positions, Positions k_positions,
             detail::ThreadsRef executor = {}) const {
    const auto view = detail::writable_data<T>(apply_call, scores);
    add(detail::all_heads(apply_call, view, heads(), q_positions, k_positions), 0, executor);
  }

  /// Does what `apply()` does for one head, under the name that `PositionEncoder` asks for.
  /// \param scores,head,q_positions,k_positions,executor As for `apply()`.
  /// \throws Error as `apply()` does.
  template <class X>
  void bias_scores(X&& scores, Index head, Positions q_positions, Positions k_positions,
                   detail::ThreadsRef executor = {}) const {
    apply(scores, head, q_positions, k_positions, executor);
  }

  /// Adds one head's gradient to that of the weights. Each bucket's sum is formed in `double`.
  /// \param d_weights A matrix of buckets x heads. Only column `head` changes.
  /// \param d_scores The gradient of the scores: queries x keys, or a tensor with one head.
  /// \param head,q_positions,k_positions As they were for `apply()`.
  /// \throws Error if `d_weights` has another shape, or overlaps itself, `d_scores` or the
  ///   positions, or if `apply()` would refuse the head or the positions.
  template <class DWeights, class DScores>
  void accumulate_gradient(DWeights&& d_weights, const DScores& d_scores, Index head,
                           Positions q_positions, Positions k_positions) const {
    const auto view = detail::readable_data<C>(d_scores);
    accumulate(detail::writable<C>(gradient_call, d_weights),
               detail::one_head(gradient_call, view, head, heads(), q_positions, k_positions),
               head);
  }

  /// Adds the gradient of every head of a batch to that of the weights.
  /// \param d_weights A matrix of buckets x heads.
  /// \param d_scores The gradient of the scores, as a tensor with `heads()` heads.
  /// \param q_positions,k_positions As they were for `apply()`.
  /// \throws Error as the call for one head does, or if the tensor has another number of heads.
  template <class DWeights, class U>
  void accumulate_gradient(DWeights&& d_weights, const TensorView<U>& d_scores,
                           Positions q_positions, Positions k_positions) const {
    const auto view = detail::readable_data<C>(d_scores);
    accumulate(detail::writable<C>(gradient_call, d_weights),
               detail::all_heads(gradient_call, view, heads(), q_positions, k_positions), 0);
  }

  /// The bucket of a distance, which is its row in the table: transformers'
  /// `_relative_position_bucket`.
  /// \param key_minus_query The key's position minus the query's.
  [[nodiscard]] Index bucket(std::int64_t key_minus_query) const {
    return state_.buckets->of(key_minus_query);
  }

  /// How many buckets the table has, in both directions together.
  [[nodiscard]] Index buckets() const { return weights_.rows(); }

  /// How many heads the table has.
  [[nodiscard]] Index heads() const { return weights_.cols(); }

  /// The direction that it was made with.
  [[nodiscard]] T5Direction direction() const { return state_.direction; }

  /// The options that it was made with.
  [[nodiscard]] T5Options options() const { return state_.options; }

  /// A read-only Eigen map of the table.
  [[nodiscard]] auto weights() const& { return weights_.map(); }
  void weights() const&& = delete;  // the map would outlive this temporary

  /// A writable Eigen map of the table, for an optimiser's step.
  /// \throws Error if the encoder borrows its weights.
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
    detail::add_table_gradient(
        gradient_call, sums, gradient, first_head,
        [&](std::int64_t query, std::int64_t key) { return bucket(key - query); });
  }

  Weights weights_;
  State state_;
};

}  // namespace posenc
