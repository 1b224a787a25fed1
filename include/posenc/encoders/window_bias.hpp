#pragma once

#include <cstdint>
#include <utility>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/bias/totals.hpp"
#include "posenc/detail/bias/window.hpp"
#include "posenc/detail/eigen/weights.hpp"
#include "posenc/detail/positions/patches.hpp"
#include "posenc/detail/tensors/lowering.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/kernels/instruction_set.hpp"
#include "posenc/positions/grid.hpp"

namespace posenc {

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
/// the patches row by row.
/// \tparam T `float`, `double`, `Eigen::half` or `Eigen::bfloat16`. A `float` encoder also takes
///   16-bit scores.
template <class T>
class WindowBias {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;                                  ///< The type of the weights.
  static constexpr ActsOn acts_on = ActsOn::Scores;  ///< See `PositionEncoder`.

  /// Makes an encoder with its own copy of the weights.
  /// \param weights A checkpoint's `relative_position_bias_table`: (2H - 1)(2W - 1) rows, three
  ///   more with a class token, and a column per head.
  /// \param window The window's H x W, in patches.
  /// \param options Whether there is a class token.
  /// \throws Error if a side of the window or the number of heads is not from 1 to 65,536, or if
  ///   the table has another number of rows, or has 2^31 or more.
  template <class Matrix>
  WindowBias(const Eigen::DenseBase<Matrix>& weights, Grid window,
             const WindowBiasOptions& options = {})
      : WindowBias(Weights::copy("WindowBias", weights), window, options) {}

  /// Makes an encoder that borrows the weights, and so sees changes to them.
  /// \param weights A matrix, map or block, shaped as for the constructor, whose memory must
  ///   outlive the encoder.
  /// \param window The window's H x W, in patches.
  /// \param options Whether there is a class token.
  /// \throws Error as the constructor does.
  template <class Matrix>
  [[nodiscard]] static WindowBias view(Matrix&& weights, Grid window,
                                       const WindowBiasOptions& options = {}) {
    return WindowBias(Weights::borrow("WindowBias::view", std::forward<Matrix>(weights)), window,
                      options);
  }

  /// Adds one head's bias to its scores.
  /// \param scores A \ref matrices "matrix" of queries x keys, or a tensor with one head.
  /// \param head Which head that is, from 0 to `heads() - 1`.
  /// \param q_positions Each query's index in the window: `starting_at(0)` for a whole window.
  /// \param k_positions The position of each key, given in the same way.
  /// \param executor See `Executor`.
  /// \throws Error if `head` is out of range, if `scores` overlaps the weights or is a tensor with
  ///   several heads, if the positions break the rules of `Positions`, or if one is not the index
  ///   of a token in the window.
  template <class X>
  void apply(X&& scores, Index head, Positions q_positions, Positions k_positions,
             detail::ThreadsRef executor = {}) const {
    const auto view = detail::writable_data<T>(apply_call, scores);
    add(detail::one_head(apply_call, view, head, heads(), q_positions, k_positions), head,
        executor);
  }

  /// Adds every head's bias to a batch of windows.
  /// \param scores A tensor with `heads()` heads, whose `batch` counts the windows, whose `tokens`
  ///   are the queries and whose `dim` is the keys.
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

  /// Adds one head's gradient to that of the weights. Each entry's sum is formed in `double`.
  /// \param d_weights A matrix of the weights' shape. Only column `head` changes.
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
  /// \param d_weights A matrix of the weights' shape.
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

  /// The window's height and width, in patches.
  [[nodiscard]] Grid window() const { return {window_.height, window_.width}; }

  /// How many tokens the window has, with any class token.
  [[nodiscard]] Index tokens() const { return window_.tokens(); }

  /// How many heads the table has.
  [[nodiscard]] Index heads() const { return weights_.cols(); }

  /// The options that it was made with.
  [[nodiscard]] WindowBiasOptions options() const {
    return {.class_token = window_.class_tokens > 0};
  }

  /// A read-only Eigen map of the table.
  [[nodiscard]] auto weights() const& { return weights_.map(); }
  void weights() const&& = delete;  // the map would outlive this temporary

  /// A writable Eigen map of the table, for an optimiser's step.
  /// \throws Error if the encoder borrows its weights.
  [[nodiscard]] Eigen::Map<RowMatrix<T>> mutable_weights() & {
    return weights_.mutable_map("WindowBias::mutable_weights");
  }

 private:
  using C = detail::Compute<T>;
  using Weights = detail::Weights<T>;

  static constexpr const char* apply_call = "WindowBias::apply";
  static constexpr const char* gradient_call = "WindowBias::accumulate_gradient";

  WindowBias(Weights weights, Grid window, const WindowBiasOptions& options)
      : weights_(std::move(weights)),
        window_{window.rows, window.cols, options.class_token ? 1 : 0} {
    const char* call = "WindowBias";
    detail::checked_patches(call, window);
    const std::int64_t offsets = std::int64_t{2 * window.rows - 1} * (2 * window.cols - 1);
    const Index given = weights_.rows();
    if (given != offsets + 3 * window_.class_tokens) {
      detail::fail(call, {"the table of a ", window.rows, " x ", window.cols, " window must have ",
                          offsets, " rows, or ", offsets + 3, " with class_token, got ", given});
    }
    detail::require_within(call, "the table's rows", given, 1, INT32_MAX);
  }

  template <class D>
  void require_in_window(const char* call, const detail::Scores<D>& scores) const {
    scores.require_whole(call);
    for (const detail::PositionBounds bounds : {scores.queries.bounds(), scores.keys.bounds()}) {
      if (bounds.lowest < 0 || bounds.highest >= tokens()) {
        detail::fail(call, {"a position must be a token of the window, from 0 to ", tokens() - 1,
                            ", got ", bounds.lowest < 0 ? bounds.lowest : bounds.highest});
      }
    }
  }

  template <class D>
  void add(const detail::Scores<D>& scores, Index first_head, detail::ThreadsRef executor) const {
    const auto table = weights_.view();
    detail::check_apart(apply_call, "scores and the weights must be apart", scores.view, table);
    require_in_window(apply_call, scores);
    detail::add_bias(apply_call, scores, executor, [&](Index head) {
      return detail::WindowHead<detail::Stored<T>>{window_,
                                                   table.middle_cols(first_head + head, 1)};
    });
  }

  template <class D, class S>
  void accumulate(detail::View<D> sums, const detail::Scores<const S>& gradient,
                  Index first_head) const {
    detail::check_shape(gradient_call, "d_weights", sums, weights_.rows(), heads());
    require_in_window(gradient_call, gradient);
    detail::add_table_gradient(
        gradient_call, sums, gradient, first_head, [&](std::int64_t query, std::int64_t key) {
          return window_.row(static_cast<Index>(query), static_cast<Index>(key));
        });
  }

  Weights weights_;
  detail::Window window_;
};

}  // namespace posenc
