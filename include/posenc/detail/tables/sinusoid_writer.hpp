// Puts the rows of a sinusoidal table into the caller's memory.
#pragma once

#include <span>
#include <vector>

#include "posenc/detail/angles/column_reader.hpp"
#include "posenc/detail/angles/write_angles.hpp"
#include "posenc/detail/base/pairs.hpp"
#include "posenc/detail/base/view_checks.hpp"
#include "posenc/detail/frequencies/sinusoidal_frequencies.hpp"
#include "posenc/detail/positions/sequences.hpp"
#include "posenc/detail/target_check.hpp"
#include "posenc/detail/threads/split.hpp"

namespace posenc::detail {

/// What the copies of a `SinusoidalPE` share.
template <class C>
class SinusoidWriter {
 public:
  SinusoidWriter(Index dim, const SinusoidalOptions& options)
      : dim_(dim),
        options_(options),
        frequencies_(sinusoidal_frequencies(dim, options)),
        angles_(frequencies_) {
    checked_target("SinusoidalPE");
  }

  [[nodiscard]] Index dim() const { return dim_; }
  [[nodiscard]] const SinusoidalOptions& options() const { return options_; }
  [[nodiscard]] std::span<const double> frequencies() const { return frequencies_; }
  [[nodiscard]] const AngleTables<C>& angles() const { return angles_; }

  [[nodiscard]] Index sine_channel(Index pair) const {
    return pair * spacing() + (options_.cosine_first ? partner() : 0);
  }

  [[nodiscard]] Index cosine_channel(Index pair) const {
    return pair * spacing() + (options_.cosine_first ? 0 : partner());
  }

  /// `given` is a View or a BatchView.
  template <Write W, class Given>
  void write(const char* call, const Given& given, const Positions& positions,
             ThreadsRef executor) const {
    const auto x = as_embeddings(call, given, dim_);
    const PositionReader reader = batch_positions(call, positions, x.batch, x.tokens);
    reader.require_apart_from(call, x);
    split_rows(executor, x.rows(), dim_, [&](Range part) {
      for_each_sequence(part, x.tokens, [&](Index sequence, Range some) {
        write_sequence<W>(sequence_positions(reader, sequence, x.tokens), some, x.matrix(sequence));
      });
    });
  }

 private:
  /// Writes the stretches between padding tokens. The row of a padding token is all zeros.
  template <Write W, class D>
  void write_sequence(const PositionReader& reader, Range rows, View<D> x) const {
    for (Index row = rows.first; row < rows.end();) {
      const Index padding = next_padding(reader, row, rows.end());
      if (padding > row)
        write_rows<W>(reader, {row, padding - row}, x.middle_rows(row, padding - row));
      if (W == Write::Assign && padding < rows.end()) clear(x.middle_rows(padding, 1));
      row = padding + 1;
    }
  }

  [[nodiscard]] Index next_padding(const PositionReader& reader, Index token, Index end) const {
    if (!options_.padding_row) return end;
    while (token < end && reader.at(token) != Position{*options_.padding_row}) ++token;
    return token;
  }

  [[nodiscard]] Index spacing() const { return pair_spacing(options_.layout); }
  [[nodiscard]] Index partner() const { return partner_distance(options_.layout, angles_.pairs()); }

  /// `x` holds only these rows. At an odd width, either the last frequency has a sine but no
  /// cosine, or the last channel is zero.
  template <Write W, class D>
  void write_rows(const PositionReader& reader, Range rows, View<D> x) const {
    const AngleSource<C> source{&angles_, &reader};
    const Index complete_pairs = dim_ / 2;
    if (x.column_major() && rows.count >= tuning::min_column_tokens) {
      write_columns<W>(source, rows, {0, angles_.pairs()}, x);
    } else {
      // The kernels put a sine in a pair's first channel. With cosines first, its partner therefore
      // lies before it.
      const PairView<D> to{x.at(0, sine_channel(0)), x.row_stride, 0, spacing() * x.col_stride,
                           (cosine_channel(0) - sine_channel(0)) * x.col_stride};
      if (options_.layout == Pairing::Halves) {
        write_angles<W, Pairing::Halves>(source, rows, {0, complete_pairs}, to, x.row_major());
      } else {
        // The vector kernel interleaves only as sin, cos. The other order takes the scalar kernel.
        const bool zipped = x.row_major() && !options_.cosine_first;
        write_angles<W, Pairing::Interleaved>(source, rows, {0, complete_pairs}, to, zipped);
      }
      if (complete_pairs < angles_.pairs()) write_columns<W>(source, rows, {complete_pairs, 1}, x);
    }
    if (W == Write::Assign && 2 * angles_.pairs() < dim_) clear(x.middle_cols(dim_ - 1, 1));
  }

  /// Pair by pair, for column-major data and for the sine that has no cosine.
  template <Write W, class D>
  POSENC_DETAIL_NOINLINE void write_columns(const AngleSource<C>& source, Range rows, Range pairs,
                                            View<D> x) const {
    AngleColumnReader<C> reader(source);
    for (Index row = 0, height = 0; row < rows.count; row += height) {
      height = reader.start({rows.first + row, rows.count - row});
      for (Index pair = pairs.first; pair < pairs.end();) {
        const auto tile = reader.read({pair, pairs.end() - pair});
        const auto put = [&](const C* from, Index channel, Index count) {
          if (count == 0) return;
          transfer_block<W, C, D>(
              {from, height, count, 1, tile.angles.stride},
              {x.at(row, channel), height, count, x.row_stride, spacing() * x.col_stride});
        };
        put(tile.angles.sin, sine_channel(pair), tile.pairs);
        put(tile.angles.cos, cosine_channel(pair), (std::min)(tile.pairs, dim_ / 2 - pair));
        pair += tile.pairs;
      }
    }
  }

  template <class D>
  static void clear(View<D> block) {
    const D zero{};
    copy_elements<D>({&zero, block.rows, block.cols, 0, 0}, block);
  }

  Index dim_;
  SinusoidalOptions options_;
  std::vector<double> frequencies_;
  AngleTables<C> angles_;
};

}  // namespace posenc::detail
