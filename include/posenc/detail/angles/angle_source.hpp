#pragma once

#include "posenc/detail/angles/angle_tables.hpp"
#include "posenc/detail/base/view.hpp"
#include "posenc/detail/positions/reader.hpp"

namespace posenc::detail {

/// Where a call's angles come from: tables and positions, or the rows that a Rotation prepared.
template <class C>
struct AngleSource {
  const AngleTables<C>* tables = nullptr;
  const PositionReader* positions = nullptr;
  C magnitude = 1;
  View<const C> prepared{};  // a row is every pair's sine, then every pair's cosine
  Index first_row = 0;       // which of the call's rows is row 0 of a staging buffer

  [[nodiscard]] bool is_prepared() const { return tables == nullptr; }

  [[nodiscard]] Index tokens() const { return is_prepared() ? prepared.rows : positions->tokens(); }

  /// Whether every row has the same angles, as when a batch decodes at one position.
  [[nodiscard]] bool is_constant() const {
    return tokens() == 1 || (!is_prepared() && positions->is_constant());
  }

  /// Which positions or prepared angles these rows of the data use. If the sequences of a batch
  /// share them, they start again with each sequence, so the result stops at the end of one.
  [[nodiscard]] Range tokens_of(Range rows) const {
    const Index row = first_row + rows.first;
    const Index token = row < tokens() ? row : row % tokens();
    return {token, (std::min)(rows.count, tokens() - token)};
  }

  [[nodiscard]] Angle<const C*> prepared_at(Index token, Index pair) const {
    const C* sin = prepared.at(token, pair);
    return {sin + prepared.cols / 2, sin};
  }
};

}  // namespace posenc::detail
