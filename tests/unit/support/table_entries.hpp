// What a bias that is looked up in a table must add to scores, and the position ids to try it on.
#pragma once

#include <functional>
#include <numeric>

#include "dice.hpp"

namespace test {

/// Where in a table the bias of a query and a key is, by their indices in the scores.
using EntryOf = std::function<std::pair<Index, Index>(Index query, Index key)>;

template <class D, class S>
RowMatrix<D> with_entries(const RowMatrix<D>& scores, const RowMatrix<S>& table,
                          const EntryOf& entry_of) {
  using C = detail::Compute<D>;
  RowMatrix<C> sums(scores.rows(), scores.cols());
  for (Index q = 0; q < scores.rows(); ++q) {
    for (Index k = 0; k < scores.cols(); ++k) {
      const auto [row, col] = entry_of(q, k);
      sums(q, k) = static_cast<C>(scores(q, k)) + static_cast<C>(table(row, col));
    }
  }
  return narrowed<D>(sums);
}

inline std::int64_t id_at(const Ids& ids, Index index) {
  return ids.at(static_cast<std::size_t>(index));
}

inline Ids ids_from(std::int64_t first, Index count) {
  Ids ids(static_cast<std::size_t>(count));
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

/// A run or any list, from `first` to `first + range - 1`.
inline Ids some_ids(Dice& dice, Index count, std::int64_t first, Index range) {
  Ids ids = ids_from(first + dice.between(0, range - count), count);
  if (dice.one_in(3)) {
    for (std::int64_t& id : ids) id = first + dice.between(0, range - 1);
  }
  return ids;
}

}  // namespace test
