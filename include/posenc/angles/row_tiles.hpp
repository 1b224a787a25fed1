// Hands out sines and cosines in row-major tiles that fit the first-level cache.
#pragma once

#include <bit>

#include "posenc/angles/row_writer.hpp"
#include "posenc/core/function_ref.hpp"
#include "posenc/core/view.hpp"
#include "posenc/kernels/blocks.hpp"

namespace posenc::detail {

/// Both views are tokens x pairs. If row-major, their rows are readable up to a whole vector.
template <class C>
struct AngleTile {
  Index first_token;
  Index first_pair;
  View<const C> sin;
  View<const C> cos;

  /// A tile over `both`, whose cosines alternate with its sines or fill its second half.
  static AngleTile over(View<const C> both, Pairing layout, Index token, Index pair, Index pairs) {
    View<const C> sines = both.middle_cols(0, pairs);
    View<const C> cosines = both.middle_cols(layout == Pairing::Halves ? both.cols / 2 : 1, pairs);
    sines.col_stride = cosines.col_stride = spacing_of(layout) * both.col_stride;
    return {token, pair, sines, cosines};
  }

  [[nodiscard]] AngleTile middle_rows(Index row, Index count) const {
    return {first_token + row, first_pair, sin.middle_rows(row, count),
            cos.middle_rows(row, count)};
  }

  /// The sines and cosines of an interleaved tile as one block.
  [[nodiscard]] View<const C> interleaved() const {
    return {sin.data, sin.rows, 2 * sin.cols, sin.row_stride, sin.col_stride / 2};
  }
};

template <class C>
using TileVisitor = FunctionRef<const AngleTile<C>&>;

/// How many sines and cosines a computed row-major tile holds at most.
template <class C>
inline constexpr Index row_tile_size = 16384 / Index{sizeof(C)};

/// One range of pairs of an AngleSource, as row-major tiles.
template <class C>
class AngleRows {
 public:
  /// `space` holds row_tile_size values.
  AngleRows(const AngleSource<C>& source, Index first_pair, Index pairs, C* space)
      : writer_(source, first_pair, round_up(pairs, widest_vector)),
        space_(space),
        source_(source),
        first_pair_(first_pair),
        pairs_(pairs),
        row_length_(2 * round_up(pairs, widest_vector)) {}

  /// A power of two, so that it divides evenly into vectors or streams.
  [[nodiscard]] Index max_tokens() const {
    if (source_.waves == nullptr) return 256;
    return static_cast<Index>(
        std::bit_floor(static_cast<std::size_t>(row_tile_size<C> / row_length_)));
  }

  POSENC_DETAIL_NOINLINE AngleTile<C> tile(TokenRange range) {
    if (source_.waves == nullptr) {
      const View<const C> rows = source_.table.middle_rows(range.first, range.count);
      return {range.first, first_pair_, rows.middle_cols(first_pair_, pairs_),
              rows.middle_cols(rows.cols / 2 + first_pair_, pairs_)};
    }
    const View<C> rows{space_, range.count, row_length_, row_length_};
    writer_.write(range, rows.data, row_length_, row_length_ / 2);
    return AngleTile<C>::over(rows.read_only(), source_.layout(), range.first, first_pair_, pairs_);
  }

 private:
  RowWriter<C> writer_;
  C* space_;
  const AngleSource<C>& source_;
  Index first_pair_;
  Index pairs_;
  Index row_length_;
};

template <class C>
POSENC_DETAIL_NOINLINE void for_each_row_tile(const AngleSource<C>& source, TokenRange range,
                                              Index pairs, TileVisitor<C> visit) {
  Scratch<C, row_tile_size<C>> space;
  for (Index pair = 0; pair < pairs; pair += max_phases) {
    AngleRows<C> rows(source, pair, lesser(max_phases, pairs - pair), space.data());
    const Index height = rows.max_tokens();
    for (Index token = range.first; token < range.end(); token += height) {
      visit(rows.tile({token, lesser(height, range.end() - token)}));
    }
  }
}

}  // namespace posenc::detail
