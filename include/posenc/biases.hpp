/// \file
/// The biases that are added to attention scores: ALiBi, T5's, and those of a window.
#pragma once

#include "posenc/core.hpp"
// After the check for C++20.
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "posenc/detail/additive/bias.hpp"
#include "posenc/encoder.hpp"
#include "posenc/grid.hpp"
#include "posenc/tensor.hpp"

namespace posenc {
namespace detail {

inline void check_heads(const char* call, Index given, std::optional<Index> head, Index heads) {
  if (head) require_within(call, "head", *head, 0, heads - 1);
  if (head && given != 1)
    fail(call,
         {"a call that names a head takes a tensor of one, got ", given, "; leave it out for all"});
  if (!head && given != heads)
    fail(call, {"the tensor must have the encoder's ", heads, " heads, got ", given});
}

/// The first distance of each of T5's buckets in one direction. Half of them hold one distance
/// each, and the rest widen geometrically up to `max_distance`.
struct Buckets {
  POSENC_DETAIL_COLD Buckets(const char* call, Index count, bool causal,
                             std::int64_t max_distance) {
    const Index sides = causal ? 1 : 2;
    require_within(call, "the number of buckets", count, 2 * sides, 2048);
    const Index bands = count / sides;
    const Index exact = bands / 2;
    require_within(call, "max_distance", max_distance, exact + 1, std::int64_t{1} << 32);
    const double span = static_cast<double>(max_distance) / static_cast<double>(exact);
    std::vector<std::int64_t> edges;
    for (Index band = 0; band < bands; ++band) {
      const double share = static_cast<double>(band - exact) / static_cast<double>(bands - exact);
      // An edge that is a whole number belongs to the band that it opens, however pow rounds.
      const double edge = static_cast<double>(exact) * std::pow(span, share) * (1.0 - 1e-13);
      edges.push_back(band <= exact ? band : static_cast<std::int64_t>(std::ceil(edge)));
    }
    starts = Shared<std::vector<std::int64_t>>::make(std::move(edges));
  }

  Shared<std::vector<std::int64_t>> starts;
};

}  // namespace detail

template <class T>
class ALiBi;

/// The calls that `ALiBi`, `T5Bias` and `WindowBias` share.
///
/// Scores are a \ref matrices "matrix" of queries x keys, or a tensor whose `tokens` are the
/// queries and whose `dim` is the keys. For a tensor, each side has one position per token, which
/// all sequences share, or batch x tokens of them. When decoding, the queries are at
/// `starting_at(n)` with n tokens in the KV cache.
template <class Encoder, class T>
class AttentionBias {
  static_assert(detail::check_scalar<T>());
  // By name, because clang 14 tests constraints while the encoder is still incomplete.
  static constexpr bool is_trained = !std::same_as<Encoder, ALiBi<T>>;

 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::Scores;

  /// Adds one head's bias to its scores. A tensor must have one head.
  template <class X>
  void apply(X&& scores, Index head, Positions q_positions, Positions k_positions,
             ExecutorRef executor = {}) const {
    add(detail::writable_data<T>(Encoder::apply_call, scores), head, q_positions, k_positions,
        executor);
  }

  /// Adds every head's bias to a tensor with `heads()` heads.
  template <class U>
  void apply(const TensorView<U>& scores, Positions q_positions, Positions k_positions,
             ExecutorRef executor = {}) const {
    add(detail::writable_data<T>(Encoder::apply_call, scores), {}, q_positions, k_positions,
        executor);
  }

  /// `apply()` for one head, under the name that `PositionEncoder` asks for.
  template <class X>
  void bias_scores(X&& scores, Index head, Positions q_positions, Positions k_positions,
                   ExecutorRef executor = {}) const {
    apply(scores, head, q_positions, k_positions, executor);
  }

  /// In `T5Bias` and `WindowBias`, adds the gradient of one head's scores to that head's column of
  /// `d_weights`, which has the table's shape. Each entry's sum is formed in `double`.
  template <class DWeights, class DScores>
  requires is_trained void accumulate_gradient(DWeights&& d_weights, const DScores& d_scores,
                                               Index head, Positions q_positions,
                                               Positions k_positions) const {
    accumulate(d_weights, d_scores, head, q_positions, k_positions);
  }

  /// The same for a tensor with `heads()` heads.
  template <class DWeights, class U>
  requires is_trained void accumulate_gradient(DWeights&& d_weights, const TensorView<U>& d_scores,
                                               Positions q_positions, Positions k_positions) const {
    accumulate(d_weights, d_scores, {}, q_positions, k_positions);
  }

 private:
  friend Encoder;

  AttentionBias() = default;

  [[nodiscard]] const Encoder& self() const { return static_cast<const Encoder&>(*this); }

  /// The scores of the head that is named, or else of all. A trained table takes whole positions.
  template <class D, class Written>
  POSENC_DETAIL_INLINE detail::Scores<D> checked(const char* call, const detail::BatchView<D>& view,
                                                 std::optional<Index> head,
                                                 const Positions& queries, const Positions& keys,
                                                 const Written& written) const {
    detail::check_heads(call, view.heads, head, self().heads());
    const detail::Scores<D> scores(call, view, queries, keys, written);
    if constexpr (is_trained) {
      if constexpr (!std::is_const_v<D>)
        detail::check_apart(call, "scores and the weights must be apart", view, self().table());
      scores.require_whole(call);
    }
    if constexpr (requires { self().tokens(); }) {
      self().check_tokens(call, scores.queries);
      self().check_tokens(call, scores.keys);
    }
    return scores;
  }

  template <class D>
  POSENC_DETAIL_INLINE void add(const detail::BatchView<D>& view, std::optional<Index> head,
                                const Positions& queries, const Positions& keys,
                                ExecutorRef executor) const {
    const auto scores = checked(Encoder::apply_call, view, head, queries, keys, view);
    // The scores' head 0 is the one that is named, and any others follow it in the table.
    detail::add_bias(scores, self().bias().of(0, head.value_or(0), false), executor);
  }

  template <class DWeights, class DScores>
  void accumulate(DWeights& d_weights, const DScores& d_scores, std::optional<Index> head,
                  const Positions& queries, const Positions& keys) const {
    using detail::Tokens;
    const char* call = Encoder::gradient_call;
    const auto sums = detail::writable<detail::Compute<T>>(call, d_weights);
    const auto view = detail::readable_data<detail::Compute<T>>(d_scores);
    const auto from = checked(call, view, head, queries, keys, sums);
    detail::check_shape(call, "d_weights", sums, self().table().rows, self().heads());
    detail::check_apart(call, "d_weights and d_scores must be apart", sums, view);
    for (Index i = 0; i < view.heads; ++i) {
      detail::add_gradient(
          sums.middle_cols(head.value_or(i), 1), self().bias(), view.batch, [&](Index sequence) {
            return detail::ScoreBlock<const detail::Stored<detail::ScalarOf<DScores>>>{
                view.matrix(sequence, i), Tokens::of(from.queries, sequence, view.tokens),
                Tokens::of(from.keys, sequence, view.channels)};
          });
    }
  }
};

/// The options of `ALiBi`. The defaults are the paper's, which BLOOM uses.
struct ALiBiOptions {
  std::optional<double> max_bias{};  ///< The smallest slope is 2^-max_bias; 8 if unset.
  std::vector<double> slopes{};      ///< Your own slopes, one per head, in place of `max_bias`.
  double scale = 1.0;                ///< Multiplies the bias: 1/sqrt(head_dim) in Falcon.
};

/// Attention with linear biases, as in BLOOM and MPT. It is from Press et al., 2021.
///
///     scores(q, k) += -scale * slopes()[head] * |position of q - position of k|
template <class T>
class ALiBi : public AttentionBias<ALiBi<T>, T> {
 public:
  /// `heads` counts the query heads, from 1 to 65,536. With n the largest power of two that is at
  /// most that, head h below n has the slope 2^(-max_bias (h + 1) / n). The other heads get those
  /// that fall halfway between: head n + h has 2^(-max_bias (h + 1/2) / n).
  explicit ALiBi(Index heads, const ALiBiOptions& options = {})
      : state_(detail::Shared<State>::make(heads, options)) {}

  /// An encoder for some of the heads, numbered from 0, for tensor parallelism.
  [[nodiscard]] ALiBi shard(Index first_head, Index count) const {
    detail::require_within("ALiBi::shard", "first_head", first_head, 0, heads() - 1);
    detail::require_within("ALiBi::shard", "count", count, 1, heads() - first_head);
    const auto first = state_->slopes.begin() + first_head;
    return ALiBi(count, {.slopes = std::vector<double>(first, first + count), .scale = scale()});
  }

  [[nodiscard]] Index heads() const { return std::ssize(state_->slopes); }
  [[nodiscard]] double scale() const { return state_->options.scale; }

  /// The options that it was made with, so that `ALiBi(heads(), options())` is the same encoder.
  [[nodiscard]] ALiBiOptions options() const { return state_->options; }

  /// Each head's slope, in bias per position, before the scale.
  [[nodiscard]] std::span<const double> slopes() const& { return state_->slopes; }
  void slopes() const&& = delete;  // the span would outlive this temporary

 private:
  friend AttentionBias<ALiBi, T>;

  static constexpr const char* apply_call = "ALiBi::apply";

  struct State {
    POSENC_DETAIL_COLD State(Index heads, const ALiBiOptions& given)
        : options(given), slopes(given.slopes) {
      const char* call = "ALiBi";
      detail::checked_target(call);
      detail::require_within(call, "heads", heads, 1, detail::max_width);
      detail::require_positive(call, "scale", given.scale);
      if (given.max_bias) detail::require_positive(call, "max_bias", *given.max_bias);
      if (slopes.empty()) {
        const auto series = static_cast<double>(std::bit_floor(static_cast<std::size_t>(heads)));
        for (Index head = 0; head < heads; ++head) {
          const auto h = static_cast<double>(head);
          const double term = h < series ? h + 1.0 : h - series + 0.5;
          slopes.push_back(std::exp2(-given.max_bias.value_or(8.0) * term / series));
        }
      } else if (given.max_bias) {
        detail::fail(call, {"set slopes or max_bias, not both; got max_bias ", *given.max_bias});
      } else if (std::ssize(slopes) != heads) {
        detail::fail(call, {"there must be one slope for each of the ", heads, " heads, got ",
                            slopes.size()});
      }
      for (const double& slope : slopes) {
        detail::require_finite(call, "a slope", slope);
        per_position.push_back(-given.scale * slope);
        detail::require_finite(call, "a slope times the scale", per_position.back());
      }
    }

    ALiBiOptions options;
    std::vector<double> slopes;
    std::vector<double> per_position;
  };

  [[nodiscard]] detail::LinearBias<detail::Compute<T>> bias() const {
    return {state_->per_position.data()};
  }

  detail::Shared<State> state_;
};

/// Which keys T5's buckets tell apart.
enum class T5Direction {
  Bidirectional,  ///< Half of the buckets are for keys ahead of the query: T5's encoder, MPNet.
  Causal,         ///< All keys ahead of the query share bucket 0: T5's decoder.
};

/// The options of `T5Bias`. The default is that of T5 and MPNet.
struct T5Options {
  /// The distance that the buckets widen up to, a config's `relative_attention_max_distance`. Keys
  /// that are further off share the last bucket of their direction. It is above half of one
  /// direction's buckets, and at most 2^32.
  std::int64_t max_distance = 128;
};

/// T5's relative bias (Raffel et al., 2020), from a trained table of buckets x heads:
///
///     scores(q, k) += weights(bucket(position of k - position of q), head)
///
/// Half of each direction's buckets hold one distance each; the rest widen geometrically.
template <class T>
// NOLINTNEXTLINE(misc-multiple-inheritance): the first base has only calls.
class T5Bias : public AttentionBias<T5Bias<T>, T>, public TrainedTable<T> {
 public:
  /// Copies a checkpoint's `relative_attention_bias.weight`. It has at least 2 buckets per
  /// direction, and at most 2,048 in all.
  template <class Matrix>
  T5Bias(const Eigen::DenseBase<Matrix>& weights, T5Direction direction,
         const T5Options& options = {})
      : T5Bias(TrainedTable<T>::copy("T5Bias", weights), direction, options) {}

  /// Borrows the table, and so sees changes to it. Its memory must outlive the encoder.
  template <class Matrix>
  [[nodiscard]] static T5Bias view(Matrix&& weights, T5Direction direction,
                                   const T5Options& options = {}) {
    return T5Bias(TrainedTable<T>::borrow("T5Bias::view", std::forward<Matrix>(weights)), direction,
                  options);
  }

  /// A distance's row in the table: transformers' `_relative_position_bucket`.
  ///
  /// With N buckets for a direction and E = floor(N / 2), a distance d below E has bucket d, and
  /// any other has `min(N - 1, E + floor((N - E) ln(d / E) / ln(max_distance / E)))`.
  /// `T5Direction::Bidirectional` adds N for keys after the query.
  [[nodiscard]] Index bucket(std::int64_t key_minus_query) const {
    return bias().entry(0, key_minus_query);
  }

  /// How many buckets the table has, in both directions together.
  [[nodiscard]] Index buckets() const { return this->table().rows; }

  [[nodiscard]] Index heads() const { return this->table().cols; }
  [[nodiscard]] T5Direction direction() const { return direction_; }
  [[nodiscard]] T5Options options() const { return options_; }

 private:
  friend AttentionBias<T5Bias, T>;

  static constexpr const char* apply_call = "T5Bias::apply";
  static constexpr const char* gradient_call = "T5Bias::accumulate_gradient";

  T5Bias(TrainedTable<T> weights, T5Direction direction, const T5Options& options)
      : TrainedTable<T>(std::move(weights)),
        direction_(direction),
        options_(options),
        buckets_("T5Bias", buckets(), direction == T5Direction::Causal, options.max_distance) {
    detail::require_enumerator("T5Bias", "direction must be Bidirectional or Causal", direction,
                               T5Direction::Causal);
  }

  [[nodiscard]] detail::BucketBias<detail::Stored<T>> bias() const {
    return {this->table(), buckets_.starts->data(), std::ssize(*buckets_.starts) - 1,
            direction_ == T5Direction::Causal};
  }

  T5Direction direction_;
  T5Options options_;
  detail::Buckets buckets_;
};

/// The options of `WindowBias`. The defaults are Swin's.
struct WindowBiasOptions {
  /// Whether token 0 is a class token, as in BEiT. The table then ends in three more rows: for the
  /// class token as the query, as the key, and as both.
  bool class_token = false;
};

/// The relative position bias of Swin (Liu et al., 2021) and BEiT (Bao et al., 2022). Its trained
/// table has a column per head, and a row per offset between two patches of an H x W window:
///
///     row = (y of q - y of k + H - 1) * (2W - 1) + (x of q - x of k + W - 1)
///     scores(q, k) += weights(row, head)
///
/// A position is a token's index in the window, from 0 to `tokens() - 1`: any class token, and then
/// the patches row by row. A tensor's `batch` counts the windows.
template <class T>
// NOLINTNEXTLINE(misc-multiple-inheritance): the first base has only calls.
class WindowBias : public AttentionBias<WindowBias<T>, T>, public TrainedTable<T> {
 public:
  /// Copies a checkpoint's `relative_position_bias_table`, of (2H - 1)(2W - 1) rows, or three more
  /// with a class token.
  template <class Matrix>
  WindowBias(const Eigen::DenseBase<Matrix>& weights, Grid window,
             const WindowBiasOptions& options = {})
      : WindowBias(TrainedTable<T>::copy("WindowBias", weights), window, options) {}

  /// Borrows the table, and so sees changes to it. Its memory must outlive the encoder.
  template <class Matrix>
  [[nodiscard]] static WindowBias view(Matrix&& weights, Grid window,
                                       const WindowBiasOptions& options = {}) {
    return WindowBias(TrainedTable<T>::borrow("WindowBias::view", std::forward<Matrix>(weights)),
                      window, options);
  }

  /// How many tokens the window has, with any class token.
  [[nodiscard]] Index tokens() const { return class_tokens_ + window_.rows * window_.cols; }

  [[nodiscard]] Index heads() const { return this->table().cols; }
  [[nodiscard]] Grid window() const { return window_; }
  [[nodiscard]] WindowBiasOptions options() const { return {.class_token = class_tokens_ > 0}; }

 private:
  friend AttentionBias<WindowBias, T>;

  static constexpr const char* apply_call = "WindowBias::apply";
  static constexpr const char* gradient_call = "WindowBias::accumulate_gradient";

  WindowBias(TrainedTable<T> weights, Grid window, const WindowBiasOptions& options)
      : TrainedTable<T>(std::move(weights)),
        window_(window),
        class_tokens_(options.class_token ? 1 : 0) {
    const char* call = "WindowBias";
    detail::checked_patches(call, window);
    const std::int64_t offsets = std::int64_t{2 * window.rows - 1} * (2 * window.cols - 1);
    const Index given = this->table().rows;
    if (given != offsets + 3 * class_tokens_) {
      detail::fail(call, {"the table of a ", window.rows, " x ", window.cols, " window must have ",
                          offsets, " rows, or ", offsets + 3, " with class_token, got ", given});
    }
    detail::require_within(call, "the table's rows", given, 1, INT32_MAX);
  }

  void check_tokens(const char* call, const detail::PositionReader& positions) const {
    const auto [lowest, highest] = positions.bounds();
    if (lowest < 0 || highest >= tokens()) {
      detail::fail(call, {"a position must be a token of the window, from 0 to ", tokens() - 1,
                          ", got ", lowest < 0 ? lowest : highest});
    }
  }

  [[nodiscard]] detail::Window<detail::Stored<T>> bias() const {
    return {window_.rows, window_.cols, class_tokens_, this->table()};
  }

  Grid window_;
  Index class_tokens_;
};

}  // namespace posenc
