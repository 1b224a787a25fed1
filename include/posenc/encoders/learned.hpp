#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/eigen/weights.hpp"
#include "posenc/detail/positions/patches.hpp"
#include "posenc/detail/tables/gaussian.hpp"
#include "posenc/detail/tables/lookup.hpp"
#include "posenc/detail/tables/resample.hpp"
#include "posenc/detail/tensors/lowering.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/kernels/instruction_set.hpp"
#include "posenc/positions/grid.hpp"

namespace posenc {

/// The position that selects a learned table's padding row.
inline constexpr std::int64_t padding_position = detail::TableLookup::padding_position;

struct LearnedOptions {
  Index row_offset = 0;                ///< The row of position 0: 2 in BART, OPT and RoBERTa.
  std::optional<Index> padding_row{};  ///< The row of `padding_position`, below `row_offset`.
};

struct RandomInit {
  std::uint64_t seed = 0;
  double stddev = 0.02;
};

struct ResizeOptions {
  bool align_corners = false;  ///< Keep the first and last rows exactly.
};

struct GridResizeOptions {
  Index class_rows = 0;  ///< Positions before the patches, which are kept as they are.
  bool antialias = false;
};

/// A trained table with one row a position: x[t] += weights[row_offset + position of t].
template <class T>
class LearnedPE {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::Embeddings;

  /// Copies the weights.
  template <class Matrix>
  explicit LearnedPE(const Eigen::DenseBase<Matrix>& weights, const LearnedOptions& options = {})
      : LearnedPE(Weights::copy("LearnedPE", weights), options) {}

  /// Borrows the weights, which must outlive the encoder. It sees changes to them.
  template <class Matrix>
  [[nodiscard]] static LearnedPE view(Matrix&& weights, const LearnedOptions& options = {}) {
    return LearnedPE(Weights::borrow("LearnedPE::view", std::forward<Matrix>(weights)), options);
  }

  /// Normally distributed weights with mean 0.
  [[nodiscard]] static LearnedPE random(Index max_positions, Index dim,
                                        const RandomInit& init = {}) {
    const char* call = "LearnedPE::random";
    detail::require_positive(call, "stddev", init.stddev);
    Weights weights(call, max_positions, dim);
    auto table = weights.mutable_map(call);
    detail::Gaussian gaussian(init.seed);
    for (Index i = 0; i < table.size(); ++i)
      table.data()[i] = static_cast<T>(static_cast<C>(init.stddev * gaussian()));
    return LearnedPE(std::move(weights), {});
  }

  /// Adds each position's row to x: a matrix of tokens x dim, or a `TensorView` with one head.
  template <class X>
  void apply(X&& x, Positions positions, detail::ThreadsRef executor = {}) const {
    const char* call = "LearnedPE::apply";
    const auto view = detail::as_embeddings(call, detail::writable_data<T>(call, x), dim());
    lookup(call, view, positions).add_rows(call, weights_.view(), view, executor);
  }

  template <class X>
  void encode_embeddings(X&& x, Positions positions, detail::ThreadsRef executor = {}) const {
    apply(x, positions, executor);
  }

  /// Adds each row of d_x to its position's row of d_weights, which has the shape of the weights.
  /// Repeated positions sum, in float if d_weights is 16-bit, which may allocate. The padding row
  /// is not trained, and gets nothing.
  template <class DWeights, class DX>
  void accumulate_gradient(DWeights&& d_weights, const DX& d_x, Positions positions) const {
    const char* call = "LearnedPE::accumulate_gradient";
    const auto sums = detail::writable<C>(call, d_weights);
    const auto gradient = detail::as_embeddings(call, detail::readable_data<C>(d_x), dim());
    detail::check_shape(call, "d_weights", sums, weights_.rows(), dim());
    lookup(call, gradient, positions).add_gradient(call, gradient, sums);
  }

  /// A table for another number of positions, by linear interpolation.
  [[nodiscard]] LearnedPE resized(Index new_positions, const ResizeOptions& options = {}) const {
    const char* call = "LearnedPE::resized";
    Weights::check_size(call, new_positions, dim());
    if (new_positions == max_positions()) return LearnedPE(weights(), options_);
    return resampled(call, options_.row_offset, new_positions, [&](auto from, auto to) {
      const auto taps = detail::taps_for_each(new_positions, [&](Index index) {
        return detail::linear_taps(index, max_positions(), new_positions, options.align_corners);
      });
      detail::resample_rows(from, taps, to);
    });
  }

  /// A table for another grid of patches, by bicubic interpolation.
  [[nodiscard]] LearnedPE resized_grid(Grid from, Grid to,
                                       const GridResizeOptions& options = {}) const {
    const char* call = "LearnedPE::resized_grid";
    const std::int64_t new_patches = detail::checked_patches(call, to);
    detail::require_at_least(call, "class_rows", options.class_rows, 0);
    const Index positions = max_positions();
    if (detail::checked_patches(call, from) != positions - options.class_rows) {
      detail::fail(call,
                   {"class_rows and the old grid must make up the table's ", positions,
                    " positions, got ", options.class_rows, " and ", from.rows, " x ", from.cols});
    }
    if (from.rows == to.rows && from.cols == to.cols) return LearnedPE(weights(), options_);
    const auto axis = [&](Index old_size, Index new_size) {
      return detail::ResampledAxis{old_size, detail::taps_for_each(new_size, [&](Index index) {
                                     return detail::cubic_taps(index, old_size, new_size,
                                                               options.antialias);
                                   })};
    };
    const Index kept_rows = options_.row_offset + options.class_rows;
    return resampled(call, kept_rows, new_patches, [&](auto old_grid, auto new_grid) {
      detail::resample_grid(old_grid, axis(from.rows, to.rows), axis(from.cols, to.cols), new_grid);
    });
  }

  /// Positions run from 0 to `max_positions() - 1`.
  [[nodiscard]] Index max_positions() const { return weights_.rows() - options_.row_offset; }
  [[nodiscard]] Index dim() const { return weights_.cols(); }
  [[nodiscard]] LearnedOptions options() const { return options_; }

  /// A read-only Eigen map of the whole table, reserved rows included.
  [[nodiscard]] auto weights() const& { return weights_.map(); }
  void weights() const&& = delete;  // the map would outlive this temporary

  /// A writable one, if the encoder owns its weights.
  [[nodiscard]] Eigen::Map<RowMatrix<T>> mutable_weights() & {
    return weights_.mutable_map("LearnedPE::mutable_weights");
  }

 private:
  using C = detail::Compute<T>;
  using Weights = detail::Weights<T>;

  LearnedPE(Weights weights, const LearnedOptions& options)
      : weights_(std::move(weights)), options_(options) {
    detail::require_within("LearnedPE", "row_offset", options.row_offset, 0, weights_.rows() - 1);
    if (options.padding_row &&
        (*options.padding_row < 0 || *options.padding_row >= options.row_offset)) {
      detail::fail("LearnedPE", {"padding_row must be one of the ", options.row_offset,
                                 " rows before row_offset, got ", *options.padding_row});
    }
  }

  template <class Element>
  [[nodiscard]] detail::TableLookup lookup(const char* call, const detail::BatchView<Element>& x,
                                           const Positions& positions) const {
    return {call,
            positions,
            detail::sequences_in(x),
            weights_.rows(),
            options_.row_offset,
            options_.padding_row};
  }

  /// Keeps the first rows, and has `resample(from, to)` make the others.
  template <class Resample>
  [[nodiscard]] LearnedPE resampled(const char* call, Index kept_rows, std::int64_t new_rows,
                                    const Resample& resample) const {
    Weights result(call, kept_rows + new_rows, dim());
    const auto from = weights_.view();
    const auto to = result.mutable_view(call);
    detail::copy_elements(from.middle_rows(0, kept_rows), to.middle_rows(0, kept_rows));
    resample(from.middle_rows(kept_rows, from.rows - kept_rows),
             to.middle_rows(kept_rows, to.rows - kept_rows));
    return LearnedPE(std::move(result), options_);
  }

  Weights weights_;
  LearnedOptions options_;
};

}  // namespace posenc
