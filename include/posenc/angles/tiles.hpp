// Hands out sines and cosines a cache-sized tile at a time, in the storage order of the matrix that
// they are for.
#pragma once

#include <optional>

#include "posenc/angles/waves.hpp"
#include "posenc/core/function_ref.hpp"
#include "posenc/core/view.hpp"
#include "posenc/kernels/blocks.hpp"

namespace posenc::detail {

/// Angles to compute from positions or, without `waves`, a table that holds them already.
template <class C>
struct AngleSource {
  const Waves<C>* waves = nullptr;
  const PositionReader* positions = nullptr;
  C magnitude = 1;
  View<const C> table{};  // a row is sines then cosines, each padded to widest_vector

  [[nodiscard]] Pairing layout() const {
    return waves != nullptr ? waves->layout : Pairing::Halves;
  }
};

/// Both views are tokens x pairs. If row-major, their rows are readable up to a whole vector.
template <class C>
struct AngleTile {
  Index first_token;
  Index first_pair;
  View<const C> sin;
  View<const C> cos;

  /// A tile over `both`, whose cosines alternate with its sines or start at column `partner`.
  static AngleTile over(View<const C> both, Pairing layout, Index partner, Index token, Index pair,
                        Index pairs) {
    View<const C> sines = both.middle_cols(0, pairs);
    View<const C> cosines = both.middle_cols(layout == Pairing::Halves ? partner : 1, pairs);
    if (layout == Pairing::Interleaved) sines.col_stride = cosines.col_stride = 2 * both.col_stride;
    return {token, pair, sines, cosines};
  }

  /// The sines and cosines of an interleaved tile as one block.
  [[nodiscard]] View<const C> interleaved() const {
    return {sin.data, sin.rows, 2 * sin.cols, sin.row_stride, sin.col_stride / 2};
  }
};

template <class C>
using TileVisitor = FunctionRef<const AngleTile<C>&>;

/// Computes angles straight into rows of the waves' own layout. Every range of max_tile_pairs
/// within `pairs` must hold a whole vector.
template <class C>
POSENC_DETAIL_NOINLINE void write_angles(const AngleSource<C>& source, TokenRange range,
                                         Index pairs, C* rows, Index row_stride, Index partner) {
  for (Index pair = 0; pair < pairs; pair += max_tile_pairs) {
    WaveWriter<C> writer(*source.waves, *source.positions, source.magnitude, pair,
                         lesser(max_tile_pairs, pairs - pair));
    writer.write(range.first, range.count, rows + pair * source.waves->spacing(), row_stride,
                 partner);
  }
}

/// One range of pairs of an AngleSource, as row-major tiles.
template <class C>
class AngleRows {
 public:
#ifndef ROWBYTES
#define ROWBYTES 8192
#endif
  static constexpr Index capacity = ROWBYTES / Index{sizeof(C)};

  AngleRows(const AngleSource<C>& source, Index first_pair, Index pairs)
      : table_(source.table),
        layout_(source.layout()),
        first_pair_(first_pair),
        pairs_(pairs),
        padded_(round_up(pairs, widest_vector)) {
    if (source.waves == nullptr) return;
    writer_.emplace(*source.waves, *source.positions, source.magnitude, first_pair, padded_);
  }

  [[nodiscard]] Index max_tokens() const { return capacity / (2 * padded_); }

  AngleTile<C> tile(Index token, Index tokens) {
    if (!writer_) {
      return {token, first_pair_, table_.block(token, first_pair_, tokens, pairs_),
              table_.block(token, table_.cols / 2 + first_pair_, tokens, pairs_)};
    }
    const View<C> rows = space_.view(tokens, 2 * padded_);
    writer_->write(token, tokens, rows.data, rows.row_stride, padded_);
    return AngleTile<C>::over(rows.read_only(), layout_, padded_, token, first_pair_, pairs_);
  }

 private:
  Scratch<C, capacity> space_;
  std::optional<WaveWriter<C>> writer_;
  View<const C> table_;
  Pairing layout_;
  Index first_pair_;
  Index pairs_;
  Index padded_;
};

template <class C>
POSENC_DETAIL_NOINLINE void for_each_row_tile(const AngleSource<C>& source, TokenRange range,
                                              Index pairs, TileVisitor<C> visit) {
  const Index end = range.end();
  for (Index pair = 0; pair < pairs; pair += max_tile_pairs) {
    AngleRows<C> rows(source, pair, lesser(max_tile_pairs, pairs - pair));
    const Index step = rows.max_tokens();
    for (Index token = range.first; token < end; token += step) {
      visit(rows.tile(token, lesser(step, end - token)));
    }
  }
}

/// Tall tiles, since the memory under a column is read fastest in long runs.
template <class C>
POSENC_DETAIL_NOINLINE void for_each_column_tile(const AngleSource<C>& source, TokenRange range,
                                                 Index pairs, TileVisitor<C> visit) {
#ifndef COLBYTES
#define COLBYTES 16384
#endif
  constexpr Index capacity = COLBYTES / Index{sizeof(C)};
  constexpr Index max_height = capacity / (2 * widest_vector);
  Scratch<C, capacity> space;
  const Index end = range.end();
  const Index height = lesser(round_up(range.count, widest_vector), max_height);
  const Index width = lesser<Index>(max_height / height, 8) * widest_vector;
  for (Index first = range.first, tokens = 0; first < end; first += tokens) {
    // The last two tiles share what is left, so that neither is shorter than a vector.
    tokens = lesser(height, end - first);
    if (tokens < end - first && end - first < height + widest_vector) tokens = height / 2;
    for (Index pair = 0; pair < pairs; pair += width) {
      const Index count = lesser(width, pairs - pair);
      AngleRows<C> rows(source, pair, count);
      const View<C> columns = space.view(2 * count, tokens).transposed();
      const Index step = rows.max_tokens() / widest_vector * widest_vector;
      for (Index token = 0; token < tokens; token += step) {
        const AngleTile<C> tile = rows.tile(first + token, lesser(step, tokens - token));
        const View<C> part = columns.middle_rows(token, tile.sin.rows);
        if (source.layout() == Pairing::Interleaved) {
          rearrange(tile.interleaved(), part);
        } else {
          rearrange(tile.sin, part.middle_cols(0, count));
          rearrange(tile.cos, part.middle_cols(count, count));
        }
      }
      visit(AngleTile<C>::over(columns.read_only(), source.layout(), count, first, pair, count));
    }
  }
}

template <class C>
void for_each_tile(const AngleSource<C>& source, TokenRange range, Index pairs, bool by_columns,
                   TileVisitor<C> visit) {
  if (by_columns) {
    for_each_column_tile(source, range, pairs, visit);
  } else {
    for_each_row_tile(source, range, pairs, visit);
  }
}

}  // namespace posenc::detail
