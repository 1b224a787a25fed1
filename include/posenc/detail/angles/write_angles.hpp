// Stores finished angles, for a sinusoidal table, a `Rotation` or a tile of columns.
#pragma once

#include "posenc/core/pairing.hpp"
#include "posenc/detail/angles/row_reader.hpp"

namespace posenc::detail {

/// Writes or adds each pair's sine to its first channel, and its cosine to its second.
/// `destination` starts at the first of these rows and pairs. `contiguous` promises that it is laid
/// out as P says, with no gaps, so that vectors can be used. Otherwise any strides will do.
template <Write W, Pairing P, class D, class C = Compute<D>>
POSENC_DETAIL_NOINLINE void write_angles(const AngleSource<C>& source, Range rows, Range pairs,
                                         PairView<D> destination, bool contiguous = true) {
  for (Range pass = first_pass(pairs); pass.count > 0; pass = next_pass(pairs, pass)) {
    AngleRowReader<C> reader(source, pass);
    for (Index row = rows.first; row < rows.end();) {
      const AngleRows<C> angles = reader.read({row, rows.end() - row});
      const PairView<D> part = destination.from(row - rows.first, pass.first - pairs.first);
      dispatch<C>(contiguous ? pass.count : 1,
                  [&](auto target) { write_angle_rows<W, P>(target, angles, pass.count, part); });
      row += angles.tokens;
    }
  }
}

/// Writes a row-major table whose rows hold every pair's sine, then every pair's cosine.
template <class C>
void write_angle_table(const AngleSource<C>& source, Range rows, Range pairs, C* table) {
  write_angles<Write::Assign, Pairing::Halves, C>(source, rows, pairs,
                                                  {table, 2 * pairs.count, 0, 1, pairs.count});
}

}  // namespace posenc::detail
