#pragma once

#include <bit>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "posenc/core/matrix.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/encoders/score_bias.hpp"

namespace posenc {

struct ALiBiOptions {
  std::optional<double> max_bias{};  ///< The smallest slope is 2^-max_bias; 8 if unset.
  std::vector<double> slopes{};      ///< The caller's own, one a head, in place of max_bias.
  double scale = 1.0;                ///< Multiplies the bias: 1/sqrt(head_dim) in Falcon.
};

/// Attention with linear biases (Press et al., 2021):
///
///     scores(q, k) += -scale * slopes()[head] * |position of q - position of k|
template <class T>
class ALiBi {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::Scores;

  explicit ALiBi(Index heads, const ALiBiOptions& options = {})
      : slopes_(options.slopes), scale_(options.scale) {
    const char* call = "ALiBi";
    detail::require_within(call, "heads", heads, 1, detail::max_width);
    detail::require_positive(call, "scale", options.scale);
    if (options.max_bias) detail::require_positive(call, "max_bias", *options.max_bias);
    if (slopes_.empty()) {
      slopes_ = geometric_slopes(static_cast<std::size_t>(heads), options.max_bias.value_or(8.0));
    } else if (options.max_bias) {
      detail::fail(call, {"set slopes or max_bias, not both; got max_bias ", *options.max_bias});
    } else if (this->heads() != heads) {
      detail::fail(call, {"there must be one slope for each of the ", heads, " heads, got ",
                          slopes_.size()});
    }
    for (const double& slope : slopes_) {
      detail::require_finite(call, "a slope", slope);
      detail::require_finite(call, "a slope times the scale", slope * scale_);
    }
  }

  /// Adds one head's bias to scores, of queries x keys.
  template <class X>
  void apply(X&& scores, Index head, Positions q_positions, Positions k_positions,
             Executor executor = {}) const {
    const char* call = "ALiBi::apply";
    const auto view = detail::writable<T>(call, scores);
    detail::require_within(call, "head", head, 0, heads() - 1);
    double slope = -scale_ * slopes_[static_cast<std::size_t>(head)];
    POSENC_DETAIL_PIN(slope);
    detail::add_bias(
        view, {call, q_positions, view.rows}, {call, k_positions, view.cols}, executor,
        [slope](detail::Position query, detail::Position key) {
          return static_cast<detail::Compute<T>>(slope * detail::distance_between(query, key));
        });
  }

  template <class X>
  void bias_scores(X&& scores, Index head, Positions q_positions, Positions k_positions) const {
    apply(scores, head, q_positions, k_positions);
  }

  /// `count` of the heads with their slopes, numbered from 0, for tensor parallelism.
  [[nodiscard]] ALiBi shard(Index first_head, Index count) const {
    detail::require_within("ALiBi::shard", "first_head", first_head, 0, heads() - 1);
    detail::require_within("ALiBi::shard", "count", count, 1, heads() - first_head);
    const auto first = slopes_.begin() + first_head;
    return ALiBi(count, {.slopes = std::vector<double>(first, first + count), .scale = scale_});
  }

  [[nodiscard]] Index heads() const { return std::ssize(slopes_); }
  [[nodiscard]] double scale() const { return scale_; }

  [[nodiscard]] std::span<const double> slopes() const& { return slopes_; }
  void slopes() const&& = delete;  // the span would outlive this temporary

 private:
  /// A geometric series for the largest power of two of the heads; the rest fall between its terms.
  static std::vector<double> geometric_slopes(std::size_t heads, double max_bias) {
    const std::size_t whole = std::bit_floor(heads);
    std::vector<double> slopes(heads);
    for (std::size_t head = 0; head < heads; ++head) {
      const double step =
          head < whole ? static_cast<double>(head + 1) : static_cast<double>(head - whole) + 0.5;
      slopes[head] = std::exp2(-max_bias * step / static_cast<double>(whole));
    }
    return slopes;
  }

  std::vector<double> slopes_;
  double scale_;
};

}  // namespace posenc
