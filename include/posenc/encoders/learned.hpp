#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "posenc/core/gaussian.hpp"
#include "posenc/core/matrix.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/encoders/resample.hpp"
#include "posenc/encoders/weights.hpp"
#include "posenc/executors/executor.hpp"
#include "posenc/kernels/blocks.hpp"
#include "posenc/positions/grid.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc {

/// The position that selects a learned table's padding row.
inline constexpr std::int64_t padding_position = -1;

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
    Weights::check_size(call, max_positions, dim);
    detail::require_positive(call, "stddev", init.stddev);
    Weights weights(max_positions, dim);
    auto table = weights.mutable_map(call);
    detail::Gaussian gaussian(init.seed);
    for (Index i = 0; i < table.size(); ++i) table.data()[i] = rounded(init.stddev * gaussian());
    return LearnedPE(std::move(weights), {});
  }

  /// Adds each position's row to x, of tokens x dim.
  template <class X>
  void apply(X&& x, Positions positions, Executor executor = {}) const {
    const char* call = "LearnedPE::apply";
    const auto view = detail::writable<T>(call, x);
    const auto table = weights_.view();
    const detail::PositionReader reader = checked(call, view, positions);
    detail::check_apart(call, "x and the weights must be apart", view, table);
    detail::TokenSplitter::run(executor, view.rows, view.cols, [&](detail::TokenRange range) {
      for_each_run(reader, range, [&](Index token, Index row, Index count) {
        detail::transfer_block<detail::Write::Add>(table.middle_rows(row, count),
                                                   view.middle_rows(token, count));
      });
    });
  }

  template <class X>
  void encode_embeddings(X&& x, Positions positions) const {
    apply(x, positions);
  }

  /// Adds each row of d_x to its position's row of d_weights, which has the shape of the weights.
  /// Repeated positions sum. The padding row is not trained, and gets nothing.
  template <class DWeights, class DX>
  void accumulate_gradient(DWeights&& d_weights, const DX& d_x, Positions positions) const {
    const char* call = "LearnedPE::accumulate_gradient";
    const auto sums = detail::writable<C>(call, d_weights);
    const auto gradient = detail::readable<C>(d_x);
    detail::check_shape(call, "d_weights", sums, weights_.rows(), dim());
    const detail::PositionReader reader = checked(call, gradient, positions);
    detail::check_apart(call, "d_weights and d_x must be apart", sums, gradient);
    for_each_run(reader, {0, gradient.rows}, [&](Index token, Index row, Index count) {
      if (row == options_.padding_row) return;
      detail::transfer_block<detail::Write::Add>(gradient.middle_rows(token, count),
                                                 sums.middle_rows(row, count));
    });
  }

  /// A table for another number of positions, by linear interpolation.
  [[nodiscard]] LearnedPE resized(Index new_positions, const ResizeOptions& options = {}) const {
    const char* call = "LearnedPE::resized";
    Weights::check_size(call, new_positions, dim());
    if (new_positions == max_positions()) return LearnedPE(weights(), options_);
    return resampled(call, options_.row_offset, new_positions, [&](Index index) {
      return detail::linear_taps(index, max_positions(), new_positions, options.align_corners);
    });
  }

  /// A table for another grid of patches, by bicubic interpolation.
  [[nodiscard]] LearnedPE resized_grid(Grid from, Grid to,
                                       const GridResizeOptions& options = {}) const {
    const char* call = "LearnedPE::resized_grid";
    const Index new_patches = detail::checked_patches(call, to);
    detail::require_at_least(call, "class_rows", options.class_rows, 0);
    if (detail::checked_patches(call, from) != max_positions() - options.class_rows) {
      detail::fail(call,
                   {"class_rows and the old grid must make up the table's ", max_positions(),
                    " positions, got ", options.class_rows, " and ", from.rows, " x ", from.cols});
    }
    if (from.rows == to.rows && from.cols == to.cols) return LearnedPE(weights(), options_);
    return resampled(call, options_.row_offset + options.class_rows, new_patches, [&](Index patch) {
      const auto across =
          detail::cubic_taps(patch % to.cols, from.cols, to.cols, options.antialias);
      std::vector<detail::Tap> taps;
      for (const auto& row :
           detail::cubic_taps(patch / to.cols, from.rows, to.rows, options.antialias)) {
        for (const auto& col : across)
          taps.push_back({row.source * from.cols + col.source, row.weight * col.weight});
      }
      return taps;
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

  static T rounded(double value) { return static_cast<T>(static_cast<C>(value)); }

  template <class Element>
  [[nodiscard]] detail::PositionReader checked(const char* call, const detail::View<Element>& x,
                                               const Positions& positions) const {
    detail::check_width(call, x, dim());
    const detail::PositionReader reader(call, positions, x.rows);
    reader.require_whole(call);
    const bool too_low = reader.lowest() < (options_.padding_row ? padding_position : 0);
    if (too_low || reader.highest() >= max_positions()) {
      detail::fail(call, {"position ", too_low ? reader.lowest() : reader.highest(),
                          " is outside the table, which holds ", max_positions(), " positions"});
    }
    return reader;
  }

  /// Calls `use(token, row, count)` for each stretch of tokens whose rows follow one another.
  template <class Use>
  void for_each_run(const detail::PositionReader& reader, detail::TokenRange range, Use use) const {
    for (Index token = range.first, count = 0; token < range.end(); token += count) {
      const detail::Position position = reader.at(token);
      const bool padding = position.whole == padding_position;
      count = padding ? 1 : reader.run_length(token, position, range.end() - token);
      use(token,
          padding ? options_.padding_row.value_or(0)
                  : options_.row_offset + static_cast<Index>(position.whole),
          count);
    }
  }

  template <class Taps>
  [[nodiscard]] LearnedPE resampled(const char* call, Index kept_rows, Index new_rows,
                                    Taps taps_of) const {
    const auto old = weights();
    Weights result(kept_rows + new_rows, dim());
    auto table = result.mutable_map(call);
    table.topRows(kept_rows) = old.topRows(kept_rows);
    for (Index row = 0; row < new_rows; ++row) {
      const std::vector<detail::Tap> taps = taps_of(row);
      for (Index col = 0; col < dim(); ++col) {
        double sum = 0.0;
        for (const detail::Tap& tap : taps)
          sum += tap.weight * static_cast<double>(old(kept_rows + tap.source, col));
        table(kept_rows + row, col) = rounded(sum);
      }
    }
    return LearnedPE(std::move(result), options_);
  }

  Weights weights_;
  LearnedOptions options_;
};

}  // namespace posenc
