/// \file
/// A trained table with one row per position, and how it is fitted to another length or grid.
#pragma once

#include "posenc/core.hpp"
// After the check for C++20.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include "posenc/detail/additive/tables.hpp"
#include "posenc/detail/simd/kernels.hpp"
#include "posenc/encoder.hpp"
#include "posenc/grid.hpp"

namespace posenc {

/// The position that selects a learned table's padding row.
inline constexpr std::int64_t padding_position = -1;

/// The rows that a checkpoint reserves at the top of its table.
struct LearnedOptions {
  Index row_offset = 0;                ///< The row of position 0: 2 in BART, OPT and RoBERTa.
  std::optional<Index> padding_row{};  ///< The row of `padding_position`, before `row_offset`.
};

/// How `LearnedPE::random` draws its weights.
struct RandomInit {
  std::uint64_t seed = 0;  ///< The same seed gives the same weights.
  double stddev = 0.02;    ///< The standard deviation, which must be positive.
};

/// How `LearnedPE::resized` samples the old table.
struct ResizeOptions {
  bool align_corners = false;  ///< Keeps the first and last rows exactly.
};

/// How a grid is read between its patches. This is the `mode` of PyTorch's `interpolate`.
enum class Interpolation {
  Bicubic,  ///< From the nearest 4 x 4 patches, as in ViT, CLIP and DINOv2.
  Bilinear  ///< From the nearest 2 x 2 patches, as in Qwen3-VL and SigLIP 2.
};

/// How `LearnedPE::resized_grid` samples the old grid and lists the new one. `antialias`,
/// `interpolation` and `align_corners` mean what they do in PyTorch's `interpolate`.
struct GridResizeOptions {
  /// The positions before the patches, such as a class token's. They are kept as they are.
  Index class_rows = 0;

  /// Widens the filter when shrinking, so that every old patch counts. It also changes the bicubic
  /// kernel, so it matters when enlarging too.
  bool antialias = false;

  Interpolation interpolation = Interpolation::Bicubic;

  /// Puts the corner patches of the new grid on those of the old one. Otherwise the outer edges of
  /// the two grids meet. With `antialias`, it changes only the distance between the samples.
  bool align_corners = false;

  /// Lists the new patches by blocks of `merge` x `merge`, as Qwen3-VL's vision tower takes them,
  /// and as `PatchOptions::merge` does. It must divide both sides of the new grid.
  Index merge = 1;
};

namespace detail {

/// One term of the weighted sum of old rows that makes a new row.
struct Tap {
  Index source;
  double weight;
};

/// One axis, sampled as PyTorch's `interpolate` does. The old samples stand at 0 to `old_size - 1`.
struct Sampling {
  Index old_size;
  Index new_size;
  bool align_corners;
  bool cubic = false;
  bool antialias = false;

  /// The length, in old samples, of this many new ones. With aligned corners, the old and the new
  /// axis have the same first and last sample. Otherwise each sample is the centre of a cell, and
  /// the two axes have the same outer edges.
  [[nodiscard]] double length_of(double new_samples) const {
    if (!align_corners)
      return new_samples * static_cast<double>(old_size) / static_cast<double>(new_size);
    if (new_size == 1) return 0.0;
    return new_samples * static_cast<double>(old_size - 1) / static_cast<double>(new_size - 1);
  }

  /// A triangle, or the cubic of Keys (1981), whose `a` PyTorch changes with antialiasing.
  [[nodiscard]] double kernel(double x) const {
    if (!cubic) return 1.0 - x;
    const double a = antialias ? -0.5 : -0.75;
    if (x <= 1.0) return ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0;
    return x < 2.0 ? a * (((x - 5.0) * x + 8.0) * x - 4.0) : 0.0;
  }

  /// A sample beyond an edge repeats the one at the edge. Antialiasing leaves it out instead, and
  /// widens the kernel when shrinking, so that every old sample counts. PyTorch then takes cell
  /// centres even with aligned corners, which change only the distance between the new samples.
  [[nodiscard]] std::vector<Tap> taps(Index index) const {
    const auto place = static_cast<double>(index);
    const double at = align_corners && !antialias ? length_of(place) : length_of(place + 0.5) - 0.5;
    const auto clamped = [&](Index sample) { return std::clamp<Index>(sample, 0, old_size - 1); };
    if (!cubic && !antialias) {
      const double past = at - std::floor(at);
      const auto left = static_cast<Index>(std::floor(at));
      return {{clamped(left), 1.0 - past}, {clamped(left + 1), past}};
    }
    const double stretch = antialias ? (std::max)(length_of(1.0), 1.0) : 1.0;
    const double reach = (cubic ? 2.0 : 1.0) * stretch;
    const auto last = static_cast<Index>(std::floor(at + reach));
    std::vector<Tap> found;
    double total = 0.0;
    for (auto sample = static_cast<Index>(std::ceil(at - reach)); sample <= last; ++sample) {
      if (antialias && sample != clamped(sample)) continue;
      found.push_back(
          {clamped(sample), kernel(std::abs(static_cast<double>(sample) - at) / stretch)});
      total += found.back().weight;
    }
    for (Tap& tap : found) tap.weight /= total;
    return found;
  }
};

/// Writes the weighted sum of some rows, formed in double, to the one row of `to`.
template <class S, class D>
void mix_rows(View<const S> from, const std::vector<Tap>& taps, View<D> to) {
  for (Index col = 0; col < from.cols; ++col) {
    double sum = 0.0;
    for (const Tap& tap : taps)
      sum += tap.weight * static_cast<double>(load_one(from.at(tap.source, col)));
    store_one(to.at(0, col), static_cast<Compute<D>>(sum));
  }
}

/// Resamples a grid that is listed row by row. One axis gives a line in double, which is then
/// resampled along the other. The axis that leaves fewer values between the two goes first, so the
/// time grows with the sizes of the old and the new grid, and not with their product.
template <class S>
void resample_grid(View<const S> from, const Sampling& rows, const Sampling& cols, View<S> to) {
  const bool rows_first =
      std::int64_t{rows.new_size} * cols.old_size <= std::int64_t{rows.old_size} * cols.new_size;
  const Sampling& first = rows_first ? rows : cols;
  const Sampling& second = rows_first ? cols : rows;
  const Index first_stride = (rows_first ? cols.old_size : 1) * from.row_stride;
  const Index second_step = rows_first ? 1 : cols.old_size;
  std::vector<std::vector<Tap>> second_taps(static_cast<std::size_t>(second.new_size));
  for (Index j = 0; auto& taps : second_taps) taps = second.taps(j++);
  std::vector<double> space(static_cast<std::size_t>(second.old_size * from.cols));
  const View<double> line{space.data(), second.old_size, from.cols, from.cols, 1};
  for (Index i = 0; i < first.new_size; ++i) {
    const std::vector<Tap> first_taps = first.taps(i);
    for (Index j = 0; j < second.old_size; ++j) {
      mix_rows<S>(
          {from.at(j * second_step, 0), first.old_size, from.cols, first_stride, from.col_stride},
          first_taps, line.middle_rows(j, 1));
    }
    for (Index j = 0; const auto& taps : second_taps) {
      const Index patch = rows_first ? i * cols.new_size + j : j * cols.new_size + i;
      mix_rows(line.read_only(), taps, to.middle_rows(patch, 1));
      ++j;
    }
  }
}

}  // namespace detail

/// Learned position embeddings, as in GPT-2, BERT and ViT. The trained table has one row per
/// position, and token t gets `x[t] += weights[row_offset + position of t]`.
template <class T>
class LearnedPE : public TrainedTable<T> {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::Embeddings;

  /// Copies the checkpoint's table of rows x dim, with any reserved rows.
  template <class Matrix>
  explicit LearnedPE(const Eigen::DenseBase<Matrix>& weights, const LearnedOptions& options = {})
      : LearnedPE(TrainedTable<T>::copy("LearnedPE", weights), options) {}

  /// Borrows the table, and so sees changes to it. Its memory must outlive the encoder.
  template <class Matrix>
  [[nodiscard]] static LearnedPE view(Matrix&& weights, const LearnedOptions& options = {}) {
    return LearnedPE(TrainedTable<T>::borrow("LearnedPE::view", std::forward<Matrix>(weights)),
                     options);
  }

  /// Makes normally distributed weights of mean 0, to train from.
  [[nodiscard]] static LearnedPE random(Index max_positions, Index dim,
                                        const RandomInit& init = {}) {
    const char* call = "LearnedPE::random";
    detail::require_positive(call, "stddev", init.stddev);
    LearnedPE result(call, max_positions, dim, {});
    // SplitMix64 in (0, 1], and then Box-Muller. `std::normal_distribution` would give each
    // standard library a different table for one seed.
    auto uniform = [state = init.seed]() mutable {
      std::uint64_t bits = state += 0x9E37'79B9'7F4A'7C15;
      bits = (bits ^ bits >> 30U) * 0xBF58'476D'1CE4'E5B9;
      bits = (bits ^ bits >> 27U) * 0x94D0'49BB'1331'11EB;
      return static_cast<double>(((bits ^ bits >> 31U) >> 11U) + 1) * 0x1p-53;
    };
    auto table = result.mutable_weights();
    for (Index i = 0; i < table.size(); ++i) {
      const double radius = std::sqrt(-2.0 * std::log(uniform()));
      const double normal = radius * std::cos(2.0 * std::numbers::pi * uniform());
      table.data()[i] = static_cast<T>(static_cast<C>(init.stddev * normal));
    }
    return result;
  }

  /// Adds each position's row to `x`, a \ref matrices "matrix" of tokens x `dim()` or a tensor with
  /// one head. It does not allocate. A position is a whole number below `max_positions()`, or
  /// `padding_position` if there is a padding row.
  template <class X>
  void apply(X&& x, Positions positions, ExecutorRef executor = {}) const {
    const char* call = "LearnedPE::apply";
    const auto view = detail::as_embeddings(call, detail::writable_data<T>(call, x), dim());
    const detail::PositionReader reader = checked_for(call, positions, view.sequences());
    const auto weights = this->table();
    detail::check_apart(call, "x and the weights must be apart", view, weights);
    reader.require_apart_from(call, view);
    for_each_stretch(view, reader, executor, [&](auto stretch, Index row) {
      detail::transfer_block<detail::Write::Add>(weights.middle_rows(row, stretch.rows), stretch);
    });
  }

  /// `apply()`, under the name that `PositionEncoder` asks for.
  template <class X>
  void encode_embeddings(X&& x, Positions positions, ExecutorRef executor = {}) const {
    apply(x, positions, executor);
  }

  /// The backward pass of `apply()`: adds each row of `d_x` to its position's row of `d_weights`,
  /// which has the shape of `weights()`. Repeated positions sum. If `d_weights` is 16-bit they sum
  /// in `float`, which may allocate. The padding row is not trained, and gets nothing.
  template <class DWeights, class DX>
  void accumulate_gradient(DWeights&& d_weights, const DX& d_x, Positions positions) const {
    const char* call = "LearnedPE::accumulate_gradient";
    const auto sums = detail::writable<C>(call, d_weights);
    const auto gradient = detail::as_embeddings(call, detail::readable_data<C>(d_x), dim());
    detail::check_shape(call, "d_weights", sums, this->table().rows, dim());
    const detail::PositionReader reader = checked_for(call, positions, gradient.sequences());
    detail::check_apart(call, "d_weights and d_x must be apart", sums, gradient);
    reader.require_apart_from(call, sums);
    if constexpr (sizeof(*sums.data) < sizeof(float)) {
      if (!reader.is_run() || gradient.batch > 1) return add_in_float(reader, gradient, sums);
    }
    for_each_stretch(gradient, reader, {}, [&](auto stretch, Index row) {
      if (row != options_.padding_row)
        detail::transfer_block<detail::Write::Add>(stretch, sums.middle_rows(row, stretch.rows));
    });
  }

  /// An encoder for another number of positions, by linear interpolation. It owns its weights, and
  /// has the same reserved rows.
  [[nodiscard]] LearnedPE resized(Index new_positions, const ResizeOptions& options = {}) const {
    const char* call = "LearnedPE::resized";
    detail::require_at_least(call, "the table's rows", new_positions, 1);
    if (new_positions == max_positions()) return LearnedPE(this->weights(), options_);
    const detail::Sampling sampling{max_positions(), new_positions, options.align_corners};
    return resampled(call, options_.row_offset, new_positions, [&](auto from, auto to) {
      for (Index row = 0; row < to.rows; ++row)
        detail::mix_rows(from, sampling.taps(row), to.middle_rows(row, 1));
    });
  }

  /// An encoder for another grid of patches, resized as by PyTorch's `interpolate`, with sums in
  /// `double`. It owns its weights, and has the same reserved rows and class rows.
  /// \param from The grid that this table lists row by row, after its class rows.
  [[nodiscard]] LearnedPE resized_grid(Grid from, Grid to,
                                       const GridResizeOptions& options = {}) const {
    const char* call = "LearnedPE::resized_grid";
    const std::int64_t new_patches = detail::checked_patches(call, to, options.merge);
    detail::require_at_least(call, "class_rows", options.class_rows, 0);
    detail::require_enumerator(call, "interpolation must be Bicubic or Bilinear",
                               options.interpolation, Interpolation::Bilinear);
    if (detail::checked_patches(call, from) != max_positions() - options.class_rows) {
      detail::fail(call,
                   {"class_rows and the old grid must make up the table's ", max_positions(),
                    " positions, got ", options.class_rows, " and ", from.rows, " x ", from.cols});
    }
    const auto axis = [&](Index old_size, Index new_size) {
      return detail::Sampling{old_size, new_size, options.align_corners,
                              options.interpolation == Interpolation::Bicubic, options.antialias};
    };
    const Index kept_rows = options_.row_offset + options.class_rows;
    const auto resample = [&](auto old_grid, auto grid) {
      if (from.rows == to.rows && from.cols == to.cols)
        return detail::copy_elements(old_grid, grid);
      detail::resample_grid(old_grid, axis(from.rows, to.rows), axis(from.cols, to.cols), grid);
    };
    LearnedPE by_rows = resampled(call, kept_rows, new_patches, resample);
    if (options.merge == 1) return by_rows;
    return by_rows.resampled(call, kept_rows, new_patches, [&](auto rows, auto blocks) {
      for (Index i = 0; i < blocks.rows; ++i) {
        const auto [row, col] = detail::patch_at(to, options.merge, i);
        detail::copy_elements(rows.middle_rows(row * to.cols + col, 1), blocks.middle_rows(i, 1));
      }
    });
  }

  /// How many positions the table holds, without its reserved rows. They count from 0.
  [[nodiscard]] Index max_positions() const { return this->table().rows - options_.row_offset; }

  [[nodiscard]] Index dim() const { return this->table().cols; }
  [[nodiscard]] LearnedOptions options() const { return options_; }

 private:
  using C = detail::Compute<T>;

  LearnedPE(const char* call, std::int64_t rows, Index cols, const LearnedOptions& options)
      : TrainedTable<T>(call, rows, cols), options_(options) {}

  LearnedPE(TrainedTable<T> weights, const LearnedOptions& options)
      : TrainedTable<T>(std::move(weights)), options_(options) {
    detail::require_within("LearnedPE", "row_offset", options.row_offset, 0,
                           this->table().rows - 1);
    if (options.padding_row &&
        (*options.padding_row < 0 || *options.padding_row >= options.row_offset)) {
      detail::fail("LearnedPE", {"padding_row must be one of the ", options.row_offset,
                                 " rows before row_offset, got ", *options.padding_row});
    }
  }

  /// Checks that each token has a row.
  [[nodiscard]] detail::PositionReader checked_for(const char* call, const Positions& positions,
                                                   detail::Sequences x) const {
    const auto reader = detail::batch_positions(call, positions, x.batch, x.tokens);
    reader.require_whole(call);
    const auto [lowest, highest] = reader.bounds();
    const bool too_low = lowest < (options_.padding_row ? padding_position : 0);
    if (too_low || highest >= max_positions()) {
      detail::fail(call, {"position ", too_low ? lowest : highest,
                          " is outside the table, which holds ", max_positions(), " positions"});
    }
    return reader;
  }

  [[nodiscard]] Index row_of(detail::Position position) const {
    if (position.whole == padding_position) return options_.padding_row.value_or(0);
    return options_.row_offset + static_cast<Index>(position.whole);
  }

  /// Calls `use(stretch, first table row)` for each stretch of x whose table rows follow one
  /// another.
  template <class D, class Use>
  void for_each_stretch(const detail::BatchView<D>& x, const detail::PositionReader& reader,
                        ExecutorRef executor, const Use& use) const {
    detail::for_each_matrix(
        x, reader, executor,
        [&](Index, Index, detail::View<D> part, const detail::Tokens& part_ids) {
          for (Index token = 0, count = 0; token < part.rows; token += count) {
            const detail::Position position = part_ids.at(token);
            count = position.whole == padding_position
                        ? 1
                        : part_ids.run_length(token, part.rows - token);
            use(part.middle_rows(token, count), row_of(position));
          }
        });
  }

  /// A 16-bit running sum soon stops growing: in bfloat16, 256 + 1 is 256. So the tokens are sorted
  /// by row, and each row is summed in float, in the tokens' order, and rounded once.
  template <class S, class D>
  void add_in_float(const detail::PositionReader& reader,
                    const detail::BatchView<const S>& gradient, detail::View<D> sums) const {
    using detail::Write;
    std::vector<std::pair<Index, Index>> rows_and_tokens;
    for (Index token = 0; token < gradient.rows(); ++token) {
      const Index row = row_of(reader.at(token % reader.tokens()));
      if (row != options_.padding_row) rows_and_tokens.emplace_back(row, token);
    }
    std::sort(rows_and_tokens.begin(), rows_and_tokens.end());
    std::vector<float> space(static_cast<std::size_t>(sums.cols));
    const detail::View<float> total{space.data(), 1, sums.cols, sums.cols, 1};
    for (auto entry = rows_and_tokens.begin(); entry != rows_and_tokens.end();) {
      const Index row = entry->first;
      detail::transfer_block<Write::Assign>(sums.middle_rows(row, 1).read_only(), total);
      for (; entry != rows_and_tokens.end() && entry->first == row; ++entry)
        detail::transfer_block<Write::Add>(gradient.head({entry->second, 1}, 0), total);
      detail::transfer_block<Write::Assign>(total.read_only(), sums.middle_rows(row, 1));
    }
  }

  /// Keeps the first rows, and has `resample(from, to)` make the others.
  template <class Resample>
  [[nodiscard]] LearnedPE resampled(const char* call, Index kept_rows, std::int64_t new_rows,
                                    const Resample& resample) const {
    detail::checked_rows<T>(call, "the table's rows", new_rows, dim());  // so that the sum fits
    LearnedPE result(call, kept_rows + new_rows, dim(), options_);
    auto weights = result.mutable_weights();
    const auto from = this->table();
    const auto to = detail::view_of<detail::Stored<T>>(weights);
    detail::copy_elements(from.middle_rows(0, kept_rows), to.middle_rows(0, kept_rows));
    resample(from.middle_rows(kept_rows, from.rows - kept_rows),
             to.middle_rows(kept_rows, to.rows - kept_rows));
    return result;
  }

  LearnedOptions options_;
};

}  // namespace posenc
