#pragma once

#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/bias/driver.hpp"
#include "posenc/detail/bias/linear_bias.hpp"
#include "posenc/detail/tensors/lowering.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/kernels/instruction_set.hpp"

namespace posenc {

/// The options of `ALiBi`. The defaults are the paper's, which BLOOM uses.
struct ALiBiOptions {
  std::optional<double> max_bias{};  ///< The smallest slope is 2^-max_bias; 8 if unset.
  std::vector<double> slopes{};      ///< Your own slopes, one per head, in place of `max_bias`.
  double scale = 1.0;                ///< Multiplies the bias: 1/sqrt(head_dim) in Falcon.
};

/// Attention with linear biases, as in BLOOM and MPT. It is from Press et al., 2021.
///
///     scores(q, k) += -scale * slopes()[head] * |position of q - position of k|
///
/// \tparam T `float`, `double`, `Eigen::half` or `Eigen::bfloat16`. A `float` encoder also takes
///   16-bit scores.
template <class T>
class ALiBi {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;                                  ///< The type of the scores.
  static constexpr ActsOn acts_on = ActsOn::Scores;  ///< See `PositionEncoder`.

  /// Makes an encoder with one slope per head. With n the largest power of two that is at most
  /// `heads`, head h below n has the slope 2^(-max_bias (h + 1) / n), and head n + h has
  /// 2^(-max_bias (h + 1/2) / n).
  /// \param heads The number of query heads, from 1 to 65,536.
  /// \param options The slopes and their scale.
  /// \throws Error if `heads` is out of range, if `scale` or `max_bias` is not positive and finite,
  ///   if both `slopes` and `max_bias` are set, or if `slopes` is not one finite number per head.
  explicit ALiBi(Index heads, const ALiBiOptions& options = {})
      : state_(std::make_shared<const State>(State{options, checked_slopes(heads, options)})) {}

  // A move copies, so that no encoder is ever left empty.
  ALiBi(const ALiBi&) = default;
  ALiBi& operator=(const ALiBi&) = default;
  ~ALiBi() = default;

  /// Adds one head's bias to its scores.
  /// \param scores A \ref matrices "matrix" of queries x keys, or a tensor with one head.
  /// \param head Which head that is, from 0 to `heads() - 1`.
  /// \param q_positions The position of each query. When decoding, it is `starting_at(n)` with n
  ///   tokens in the KV cache.
  /// \param k_positions The position of each key.
  /// \param executor See `Executor`.
  /// \throws Error if `head` is out of range, if `scores` is a tensor with several heads, or if the
  ///   positions break the rules of `Positions`.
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

  /// Makes an encoder for some of the heads, numbered from 0, for tensor parallelism.
  /// \param first_head The head that becomes head 0.
  /// \param count How many heads it takes, with their slopes.
  /// \throws Error if `count` is below 1, or if any of those heads does not exist.
  [[nodiscard]] ALiBi shard(Index first_head, Index count) const {
    detail::require_within("ALiBi::shard", "first_head", first_head, 0, heads() - 1);
    detail::require_within("ALiBi::shard", "count", count, 1, heads() - first_head);
    const auto first = state_->slopes.begin() + first_head;
    return ALiBi(count, {.slopes = std::vector<double>(first, first + count), .scale = scale()});
  }

  /// How many heads it has.
  [[nodiscard]] Index heads() const { return std::ssize(state_->slopes); }

  /// The factor on every slope.
  [[nodiscard]] double scale() const { return state_->options.scale; }

  /// The options that it was made with, so that `ALiBi(heads(), options())` is the same encoder.
  [[nodiscard]] ALiBiOptions options() const { return state_->options; }

  /// Each head's slope, in bias per position, before the scale.
  [[nodiscard]] std::span<const double> slopes() const& { return state_->slopes; }
  void slopes() const&& = delete;  // the span would outlive this temporary

 private:
  static constexpr const char* apply_call = "ALiBi::apply";

  template <class D>
  void add(const detail::Scores<D>& scores, Index first_head, detail::ThreadsRef executor) const {
    detail::add_bias(apply_call, scores, executor, [&](Index head) {
      const double slope = slopes()[static_cast<std::size_t>(first_head + head)];
      return detail::LinearBias<detail::Compute<T>>{detail::product(-scale(), slope)};
    });
  }

  struct State {
    ALiBiOptions options;
    std::vector<double> slopes;
  };

  static std::vector<double> checked_slopes(Index heads, const ALiBiOptions& options) {
    const char* call = "ALiBi";
    detail::checked_target(call);
    detail::require_within(call, "heads", heads, 1, detail::max_width);
    detail::require_positive(call, "scale", options.scale);
    if (options.max_bias) detail::require_positive(call, "max_bias", *options.max_bias);
    std::vector<double> slopes = options.slopes;
    if (slopes.empty()) {
      slopes =
          detail::geometric_slopes(static_cast<std::size_t>(heads), options.max_bias.value_or(8.0));
    } else if (options.max_bias) {
      detail::fail(call, {"set slopes or max_bias, not both; got max_bias ", *options.max_bias});
    } else if (std::ssize(slopes) != heads) {
      detail::fail(
          call, {"there must be one slope for each of the ", heads, " heads, got ", slopes.size()});
    }
    for (const double& slope : slopes) {
      detail::require_finite(call, "a slope", slope);
      detail::require_finite(call, "a slope times the scale", slope * options.scale);
    }
    return slopes;
  }

  std::shared_ptr<const State> state_;
};

}  // namespace posenc
