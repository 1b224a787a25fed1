/// \file
/// The fixed tables of sines and cosines: of a sequence, of timesteps, and of a grid.
#pragma once

#include "posenc/core.hpp"
// After the check for C++20.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "posenc/detail/additive/tables.hpp"
#include "posenc/detail/angles/angles.hpp"
#include "posenc/encoder.hpp"
#include "posenc/grid.hpp"
#include "posenc/scaling.hpp"

namespace posenc {

/// How the frequencies of a sinusoidal table of width d fall off, with h = floor(d/2).
enum class Spacing {
  Paper,     ///< Pair i has base^(-2i/d). An odd width has one more sine than cosines.
  Inclusive  ///< Pair i has base^(-i/(h-1)), as in Whisper. An odd width ends on a zero.
};

/// The frequencies and the channel order of a `SinusoidalPE`. The defaults are those of "Attention
/// Is All You Need".
struct SinusoidalOptions {
  /// The frequencies fall from 1 towards 1 / base radians per position. It must be positive.
  /// diffusers calls it `max_period`.
  double base = 10000.0;

  /// `Interleaved` is sin, cos, sin, cos, ..., and `Halves` is all sines and then all cosines.
  Pairing layout = Pairing::Interleaved;

  /// How the frequencies fall off, unless `frequency_shift` is set. Whisper and fairseq have
  /// `Spacing::Inclusive`.
  Spacing spacing = Spacing::Paper;

  /// The position whose row is all zeros, which is fairseq's `padding_idx`.
  std::optional<std::int64_t> padding_row{};

  /// Puts each cosine where its sine would be, and the reverse, as `flip_sin_to_cos` does in
  /// diffusers. An odd width then needs `frequency_shift` or `Spacing::Inclusive`.
  bool cosine_first = false;

  /// Makes the frequencies base^(-i / (h - frequency_shift)) for each i below h = floor(dim / 2),
  /// and ends an odd width on a zero. It is `downscale_freq_shift` in diffusers, and must be below
  /// h. A shift of 0 is `Spacing::Paper` at an even width. A shift of 1 is `Spacing::Inclusive`,
  /// and with that spacing any other shift is an error.
  std::optional<double> frequency_shift{};

  /// Multiplies every angle, so that position p gets the row of `scale * p`. It is above 0 and at
  /// most 65,536. Models whose time runs from 0 to 1, such as FLUX, use 1000.
  double scale = 1.0;
};

/// The fixed table of "Attention Is All You Need" (Vaswani et al., 2017), at any position:
///
///     PE(p, 2i) = sin(p * frequencies()[i])      PE(p, 2i + 1) = cos(p * frequencies()[i])
///
/// `SinusoidalOptions` gives the variants of other models, and the timestep embeddings of diffusion
/// models. Rows are computed on demand, so there is no length to configure. An encoder is
/// immutable, and copies share its tables.
template <class T>
class SinusoidalPE {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::Embeddings;

  /// `dim` is from 1 to 65,536. It is at least 2 with a `frequency_shift`, and at least 4 with
  /// `Spacing::Inclusive`.
  explicit SinusoidalPE(Index dim, const SinusoidalOptions& options = {})
      : tables_(detail::Shared<Tables>::make(dim, options)) {}

  /// Adds each position's row to `x`, a \ref matrices "matrix" of tokens x `dim()` or a tensor with
  /// one head. It does not allocate. Positions may be negative or fractional.
  template <class X>
  void apply(X&& x, Positions positions, ExecutorRef executor = {}) const {
    const char* call = "SinusoidalPE::apply";
    write<detail::Write::Add>(call, detail::writable_data<T>(call, x), positions, executor);
  }

  /// Overwrites `x` with those rows. This is the call for a timestep embedding, whose positions are
  /// the timesteps.
  template <class X>
  void fill(X&& x, Positions positions, ExecutorRef executor = {}) const {
    const char* call = "SinusoidalPE::fill";
    write<detail::Write::Assign>(call, detail::writable_data<T>(call, x), positions, executor);
  }

  /// `apply()`, under the name that `PositionEncoder` asks for.
  template <class X>
  void encode_embeddings(X&& x, Positions positions, ExecutorRef executor = {}) const {
    apply(x, positions, executor);
  }

  /// The rows of positions 0 to `positions - 1`. They may take 1 GiB, while `fill()` has no limit.
  [[nodiscard]] RowMatrix<T> table(Index positions) const {
    RowMatrix<T> rows = detail::new_matrix<T>("SinusoidalPE::table", "positions", positions, dim());
    fill(rows, starting_at(0));
    return rows;
  }

  /// The rotation R with PE(p + offset) = R * PE(p), for PE as a column, at every p but
  /// `padding_row`. It may take 1 GiB.
  /// \throws Error if a sine lacks its cosine, as at an odd width with the paper's frequencies.
  template <class Number>
  [[nodiscard]] RowMatrix<T> shift_matrix(const Number& offset) const {
    const char* call = "SinusoidalPE::shift_matrix";
    const detail::Position distance = checked_offset(call, offset);
    RowMatrix<T> matrix = detail::new_matrix<T>(call, "dim", dim(), dim());
    matrix.setIdentity();
    const auto rounded = [](double value) { return static_cast<T>(static_cast<C>(value)); };
    for (Index pair = 0; pair < pairs(); ++pair) {
      const double angle = radians(pair, distance);
      const Eigen::Index sine = detail::eigen_index(sine_channel(pair));
      const Eigen::Index cosine = detail::eigen_index(cosine_channel(pair));
      matrix(sine, sine) = matrix(cosine, cosine) = rounded(std::cos(angle));
      matrix(sine, cosine) = rounded(std::sin(angle));
      matrix(cosine, sine) = rounded(-std::sin(angle));
    }
    return matrix;
  }

  /// The dot product of PE(p) and PE(p + offset). It is the sum of `cos(offset * frequency)`, and
  /// so is the same at every p, unless one of the two is `padding_row`.
  /// \throws Error as `shift_matrix()` does.
  template <class Number>
  [[nodiscard]] double dot_at_offset(const Number& offset) const {
    const detail::Position distance = checked_offset("SinusoidalPE::dot_at_offset", offset);
    double sum = 0.0;
    for (Index pair = 0; pair < pairs(); ++pair) sum += std::cos(radians(pair, distance));
    return sum;
  }

  [[nodiscard]] Index dim() const { return tables_->dim; }
  [[nodiscard]] SinusoidalOptions options() const { return tables_->options; }

  /// Each sine's frequency (`inv_freq`) in radians per position, with `scale` included.
  [[nodiscard]] std::span<const double> frequencies() const& { return tables_->frequencies; }
  void frequencies() const&& = delete;  // the span would outlive this temporary

 private:
  using C = detail::Compute<T>;

  struct Tables {
    Tables(Index width, const SinusoidalOptions& given)
        : dim(width),
          options(given),
          frequencies(checked_frequencies(width, given)),
          angles(frequencies) {}

    Index dim;
    SinusoidalOptions options;
    std::vector<double> frequencies;
    detail::AngleTables<C> angles;
  };

  /// The scale goes into the frequencies, so that positions are never rounded.
  POSENC_DETAIL_COLD static std::vector<double> checked_frequencies(
      Index dim, const SinusoidalOptions& options) {
    const char* call = "SinusoidalPE";
    detail::checked_target(call);
    detail::check_pairing(call, options.layout);
    detail::require_enumerator(call, "spacing must be Paper or Inclusive", options.spacing,
                               Spacing::Inclusive);
    detail::require_positive(call, "base", options.base);
    detail::require_positive(call, "scale", options.scale);
    if (options.scale > detail::max_frequency)
      detail::fail(call,
                   {"scale must be at most ", detail::max_frequency, ", got ", options.scale});
    const bool inclusive = options.spacing == Spacing::Inclusive;
    Index count = dim / 2;
    double divisor = static_cast<double>(dim) / 2.0;
    if (inclusive || options.frequency_shift) {
      detail::require_within(call, "dim", dim, inclusive ? 4 : 2, detail::max_width);
      if (options.frequency_shift)
        detail::require_finite(call, "frequency_shift", *options.frequency_shift);
      const double shift = options.frequency_shift.value_or(1.0);
      if (inclusive && shift != 1.0)
        detail::fail(call, {"Spacing::Inclusive means a frequency_shift of 1, got ", shift});
      if (shift >= static_cast<double>(count))
        detail::fail(call,
                     {"frequency_shift must be below dim / 2, which is ", count, ", got ", shift});
      divisor = static_cast<double>(count) - shift;
    } else {
      detail::require_within(call, "dim", dim, 1, detail::max_width);
      // No model defines this table, and a guess would silently differ from diffusers' padded one.
      if (options.cosine_first && dim % 2 != 0) {
        detail::fail(call, {"cosine_first needs an even dim, or a frequency_shift (0 for most "
                            "timestep embeddings) so that an odd one ends on a zero; got ",
                            dim});
      }
      count += dim % 2;  // the last frequency has a sine only
    }
    std::vector<double> frequencies(static_cast<std::size_t>(count));
    detail::fill_geometric(frequencies, options.base, divisor);
    for (double& frequency : frequencies) frequency *= options.scale;
    detail::check_frequencies(call, frequencies);
    return frequencies;
  }

  [[nodiscard]] Index pairs() const { return tables_->angles.pairs(); }
  [[nodiscard]] Index spacing() const { return detail::pair_spacing(tables_->options.layout); }

  [[nodiscard]] Index channel_of(Index pair, bool cosine) const {
    const bool second = cosine != tables_->options.cosine_first;
    return pair * spacing() +
           (second ? detail::partner_distance(tables_->options.layout, pairs()) : 0);
  }
  [[nodiscard]] Index sine_channel(Index pair) const { return channel_of(pair, false); }
  [[nodiscard]] Index cosine_channel(Index pair) const { return channel_of(pair, true); }

  template <class Number>
  detail::Position checked_offset(const char* call, const Number& offset) const {
    if (2 * pairs() > dim())
      detail::fail(call, {"every sine needs its cosine, so dim must be even, got ", dim()});
    return detail::checked_distance(call, offset);
  }

  [[nodiscard]] double radians(Index pair, detail::Position at) const {
    return detail::radians_of(tables_->angles.rates()[pair].phase_at(at));
  }

  /// Writes the stretches between padding tokens. The row of a padding token is all zeros.
  template <detail::Write W, class D>
  void write(const char* call, const detail::BatchView<D>& given, const Positions& positions,
             ExecutorRef executor) const {
    const auto x = detail::as_embeddings(call, given, dim());
    const auto reader = detail::batch_positions(call, positions, x.batch, x.tokens);
    reader.require_apart_from(call, x);
    const std::optional<std::int64_t> padding_row = tables_->options.padding_row;
    detail::for_each_matrix(
        x, reader, executor,
        [&](Index, Index, detail::View<D> part, const detail::Tokens& part_ids) {
          for (Index row = 0, end = 0; row < part.rows; row = end + 1) {
            end = padding_row ? row : part.rows;
            while (end < part.rows && part_ids.at(end) != detail::Position{padding_row.value_or(0)})
              ++end;
            if (end > row)
              write_rows<W>(reader, {part_ids.index(row), end - row},
                            part.middle_rows(row, end - row));
            if (W == detail::Write::Assign && end < part.rows) clear(part.middle_rows(end, 1));
          }
        });
  }

  /// `x` holds only these rows. At an odd width, either the last frequency has a sine but no
  /// cosine, or the last channel is zero.
  template <detail::Write W, class D>
  void write_rows(const detail::PositionReader& reader, detail::Range rows,
                  detail::View<D> x) const {
    const detail::AngleSource<C> source{&tables_->angles, &reader};
    const Index complete_pairs = dim() / 2;
    if (x.column_major() && rows.count >= detail::tuning::min_column_tokens) {
      write_columns<W>(source, rows, {0, pairs()}, x);
    } else {
      // The kernels put a sine in a pair's first channel. With cosines first, its partner therefore
      // lies before it.
      const detail::PairView<D> to{x.at(0, sine_channel(0)), x.row_stride, 0,
                                   spacing() * x.col_stride,
                                   (cosine_channel(0) - sine_channel(0)) * x.col_stride};
      if (tables_->options.layout == Pairing::Halves) {
        detail::write_angles<W, Pairing::Halves>(source, rows, {0, complete_pairs}, to,
                                                 x.row_major());
      } else {
        // The vector kernel interleaves only as sin, cos. The other order takes the scalar kernel.
        const bool zipped = x.row_major() && !tables_->options.cosine_first;
        detail::write_angles<W, Pairing::Interleaved>(source, rows, {0, complete_pairs}, to,
                                                      zipped);
      }
      if (complete_pairs < pairs()) write_columns<W>(source, rows, {complete_pairs, 1}, x);
    }
    if (W == detail::Write::Assign && 2 * pairs() < dim()) clear(x.middle_cols(dim() - 1, 1));
  }

  /// Pair by pair, for column-major data and for the sine that has no cosine.
  template <detail::Write W, class D>
  POSENC_DETAIL_NOINLINE void write_columns(const detail::AngleSource<C>& source,
                                            detail::Range rows, detail::Range pairs,
                                            detail::View<D> x) const {
    detail::AngleColumnReader<C> reader(source);
    for (Index row = 0, height = 0; row < rows.count; row += height) {
      height = reader.start({rows.first + row, rows.count - row});
      for (Index pair = pairs.first; pair < pairs.end();) {
        const auto tile = reader.read({pair, pairs.end() - pair});
        const auto put = [&](const C* from, Index channel, Index count) {
          if (count == 0) return;
          detail::transfer_block<W, C, D>(
              {from, height, count, 1, tile.angles.stride},
              {x.at(row, channel), height, count, x.row_stride, spacing() * x.col_stride});
        };
        put(tile.angles.sin, sine_channel(pair), tile.pairs);
        put(tile.angles.cos, cosine_channel(pair), (std::min)(tile.pairs, dim() / 2 - pair));
        pair += tile.pairs;
      }
    }
  }

  template <class D>
  static void clear(detail::View<D> block) {
    const D zero{};
    detail::copy_elements<D>({&zero, block.rows, block.cols, 0, 0}, block);
  }

  detail::Shared<Tables> tables_;
};

/// The options of `sinusoidal_grid()`. The defaults are ViT-MAE's, which also has one class row.
struct SinusoidalGridOptions {
  double base = 10000.0;                   ///< The base of each axis's frequencies.
  GridAxis first_axis = GridAxis::Column;  ///< Whether the row or the column comes first.
  Index class_rows = 0;                    ///< How many rows of zeros come before the patches.
  AxisCoordinates rows{};
  AxisCoordinates cols{};
  std::optional<Index> frames{};  ///< If set, there is a time axis with this many frames.
  AxisCoordinates time{};         ///< The coordinates of those frames.
  /// How many channels the time axis has. It is dim / 4 if unset, as in CogVideoX.
  std::optional<Index> time_dim{};
};

/// Makes the 2-D or 3-D sine table of ViT-MAE, DiT, SD3, PixArt and CogVideoX. Each axis has a
/// `SinusoidalPE` of its own, with all its sines before its cosines. The row and the column share
/// equally the channels that time leaves:
///
///     | sin(time) | cos(time) | sin(first) | cos(first) | sin(second) | cos(second) |
///
/// Every axis must get an even number of channels, and at least 2. The rows are the class rows, and
/// then the patches frame by frame and row by row. They may take 1 GiB. Hand the table to
/// `LearnedPE` to use it as an encoder.
template <class T>
RowMatrix<T> sinusoidal_grid(Index dim, Grid grid, const SinusoidalGridOptions& options = {}) {
  const char* call = "sinusoidal_grid";
  detail::require_within(call, "dim", dim, 4, detail::max_width);
  detail::require_within(call, "class_rows", options.class_rows, 0, detail::max_width);
  if (options.time_dim && !options.frames) detail::fail(call, {"time_dim needs frames"});
  const Index time_dim = options.frames ? options.time_dim.value_or(dim / 4) : 0;
  if (options.frames) detail::require_within(call, "time_dim", time_dim, 2, dim - 4);
  if (time_dim % 2 != 0) detail::fail(call, {"time_dim must be even, got ", time_dim});
  if ((dim - time_dim) % 4 != 0) {
    detail::fail(call, {options.frames ? "dim - time_dim" : "dim", " must be a multiple of 4, got ",
                        dim - time_dim});
  }
  const std::int64_t tokens = detail::checked_video(call, grid, 1, options.frames.value_or(1));
  RowMatrix<T> table = detail::new_matrix<T>(call, "the rows", options.class_rows + tokens, dim);
  std::fill_n(table.data(), options.class_rows * dim, T{0});
  // That is double. As it depends on T, only a file that calls this compiles such a matrix.
  using Id = std::common_type_t<double, detail::Compute<T>>;
  const auto ids = detail::grid_ids<Id>(
      call, grid, {options.rows, options.cols, options.frames, options.time, options.first_axis});
  T* channels = table.data() + options.class_rows * dim;
  for (Index axis = 0; axis < ids.cols(); ++axis) {
    const Index width = options.frames && axis == 0 ? time_dim : (dim - time_dim) / 2;
    const SinusoidalPE<T> own(width, {.base = options.base, .layout = Pairing::Halves});
    const auto id = [&](Index token) { return ids.data()[token * ids.cols() + axis]; };
    for (Index token = 0; token < tokens; ++token) {
      // Most patches have the coordinate of the one to their left or above them, and copy its row.
      const Index like = token > 0 && id(token - 1) == id(token) ? token - 1 : token - grid.cols;
      Eigen::Map<RowMatrix<T>> row(channels + token * dim, 1, detail::eigen_index(width));
      if (like >= 0 && id(like) == id(token)) {
        std::copy_n(channels + like * dim, width, row.data());
      } else {
        own.fill(row, starting_at(id(token)));
      }
    }
    channels += width;
  }
  return table;
}

}  // namespace posenc
