// Hands out sines and cosines in column-major tiles. They are tall, since memory is read fastest in
// long runs.
#pragma once

#include "posenc/angles/anchors.hpp"
#include "posenc/angles/row_tiles.hpp"
#include "posenc/kernels/blocks.hpp"

namespace posenc::detail {

template <class C>
class ColumnTiles {
 public:
  ColumnTiles(const AngleSource<C>& source, Index pairs, TileVisitor<C> visit)
      : source_(source), pairs_(pairs), visit_(visit) {}

  /// If the range has a vector's worth of tokens, so has every tile.
  void cover(TokenRange range) {
    for (Index first = range.first, count = 0; first < range.end(); first += count) {
      const Index left = range.end() - first;
      const Index run = source_.waves == nullptr
                            ? 0
                            : source_.positions->run_length(first, source_.positions->at(first),
                                                            lesser(left, longest_run));
      count = run >= shortest_run ? run : lesser(left, tallest_transposed);
      if (count < left && left < count + widest_vector) count -= widest_vector;
      if (run >= shortest_run) {
        along_run({first, count});
      } else {
        transposed({first, count});
      }
    }
  }

 private:
  static constexpr Index capacity = 2 * row_tile_size<C>;
  static constexpr Index longest_run = capacity / 2 - anchor_spacing;
  static constexpr Index shortest_run = 128;
  static constexpr Index tallest_transposed = row_tile_size<C> / (2 * widest_vector);

  /// Consecutive positions: a pair's column is its 32 steps, turned by each anchor in turn.
  POSENC_DETAIL_NOINLINE void along_run(TokenRange range) {
    const Position start = source_.positions->at(range.first);
    const Index anchors = divide_up(step_of(start) + range.count, anchor_spacing);
    const Index height = anchors * anchor_spacing;
    const Index width = capacity / (2 * height);
    for (Index pair = 0; pair < pairs_; pair += width) {
      const Index count = lesser(width, pairs_ - pair);
      const View<C> columns = space_.view(2 * count, height).transposed();
      const Index partner = (source_.layout() == Pairing::Halves ? count : 1) * height;
      for (Index i = 0; i < count; ++i) {
        write_column(pair + i, anchor_of(start), anchors,
                     columns.at(0, i * spacing_of(source_.layout())), partner);
      }
      visit_(AngleTile<C>::over(columns.read_only().middle_rows(step_of(start), range.count),
                                source_.layout(), range.first, pair, count));
    }
  }

  void write_column(Index pair, Position anchor, Index anchors, C* sines, Index partner) const {
    const Waves<C>& waves = *source_.waves;
    AnchorAngles<C> angles;
    const Index padded = round_up(anchors, widest_vector);
    for (Index i = 0; i < padded; ++i, anchor.whole += anchor_spacing) {
      angles.set(i, waves.rates[static_cast<std::size_t>(pair)].phase_at(anchor));
    }
    angles.evaluate(source_.magnitude, padded);
    C steps[2 * anchor_spacing];
    for (Index step = 0; step < anchor_spacing; ++step) {
      steps[step] = waves.sine_at(step, pair)[0];
      steps[anchor_spacing + step] = waves.sine_at(step, pair)[waves.partner()];
    }
    const Run<C, C> run{steps,      anchor_spacing, sines,         partner,
                        angles.sin, angles.cos,     anchor_spacing};
    dispatch([&](auto isa) { rotate_by_each(isa, run, anchors, true); });
  }

  /// Any other positions, and prepared tables: from row-major tiles, which take half the space.
  POSENC_DETAIL_NOINLINE void transposed(TokenRange range) {
    const Index width = lesser<Index>(tallest_transposed / range.count, 8) * widest_vector;
    for (Index pair = 0; pair < pairs_; pair += width) {
      const Index count = lesser(width, pairs_ - pair);
      AngleRows<C> rows(source_, pair, count, space_.data() + row_tile_size<C>);
      const View<C> columns = space_.view(2 * count, range.count).transposed();
      for (Index token = 0, height = 0; token < range.count; token += height) {
        height = lesser(rows.max_tokens(), range.count - token);
        const AngleTile<C> tile = rows.tile({range.first + token, height});
        const bool halves = source_.layout() == Pairing::Halves;
        rearrange(halves ? tile.sin : tile.interleaved(),
                  columns.block(token, 0, height, halves ? count : 2 * count));
        if (halves)
          rearrange(tile.cos, columns.middle_rows(token, height).middle_cols(count, count));
      }
      visit_(AngleTile<C>::over(columns.read_only(), source_.layout(), range.first, pair, count));
    }
  }

  Scratch<C, capacity> space_;
  const AngleSource<C>& source_;
  Index pairs_;
  TileVisitor<C> visit_;
};

template <class C>
POSENC_DETAIL_NOINLINE void for_each_column_tile(const AngleSource<C>& source, TokenRange range,
                                                 Index pairs, TileVisitor<C> visit) {
  ColumnTiles<C>(source, pairs, visit).cover(range);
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
