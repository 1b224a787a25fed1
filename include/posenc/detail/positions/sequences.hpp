// The positions of a batch, which are either shared by its sequences or listed for each of them.
#pragma once

#include <optional>

#include "posenc/detail/base/batch_view.hpp"
#include "posenc/detail/positions/reader.hpp"

namespace posenc::detail {

[[noreturn]] POSENC_DETAIL_COLD inline void refuse_batch_positions(const char* call, Index batch,
                                                                   Index tokens, Index given) {
  fail(call, {"there must be one position for each of the ", tokens, " tokens, or ", batch * tokens,
              " for the batch of ", batch, ", got ", given});
}

/// The reader covers one sequence if they share their positions, and all of them otherwise.
POSENC_DETAIL_INLINE PositionReader batch_positions(const char* call, const Positions& positions,
                                                    Index batch, Index tokens,
                                                    AxisCount axes = {}) {
  const Index given = batch == 1 ? tokens : PositionReader::length_of(positions).value_or(tokens);
  if (given != tokens && given != batch * tokens)
    refuse_batch_positions(call, batch, tokens, given);
  return {call, positions, given, axes};
}

/// One sequence's own positions.
inline PositionReader sequence_positions(const PositionReader& all, Index sequence, Index tokens) {
  return all.tokens() == tokens ? all : all.middle({sequence * tokens, tokens});
}

/// Calls `use(sequence, some of its tokens)` for the sequences that these rows fall in.
template <class Use>
void for_each_sequence(Range rows, Index tokens, const Use& use) {
  for (Index row = rows.first; row < rows.end();) {
    const Index token = row % tokens;
    const Index count = (std::min)(tokens - token, rows.end() - row);
    use(row / tokens, Range{token, count});
    row += count;
  }
}

}  // namespace posenc::detail
