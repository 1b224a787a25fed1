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
  Index first_token = 0;     // of the data's row 0

  [[nodiscard]] bool is_prepared() const { return tables == nullptr; }

  /// Which of its tokens a row of the data is. A batch may share one sequence's angles.
  [[nodiscard]] Index token_of(Index row) const {
    const Index tokens = is_prepared() ? prepared.rows : positions->tokens();
    return first_token + (row < tokens ? row : row % tokens);
  }

  [[nodiscard]] Angle<const C*> prepared_at(Index token, Index pair) const {
    const C* sin = prepared.at(token, pair);
    return {sin + prepared.cols / 2, sin};
  }
};

}  // namespace posenc::detail
