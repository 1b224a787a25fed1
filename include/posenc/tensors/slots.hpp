#pragma once

#include "posenc/detail/positions/lists.hpp"
#include "posenc/detail/tensors/lowering.hpp"

namespace posenc {

/// Some slots of a paged KV cache, as the destination of `apply_to`. Token t goes to slot
/// `slots[t]`, and a slot of -1 skips its token. The result borrows both arguments.
///
/// The cache is a matrix with a row per slot, or a tensor whose batch is its blocks: slot s is then
/// token `s % tokens` of block `s / tokens`. `slots` is a vector, span, array or Eigen vector of
/// signed 32- or 64-bit integers, with one for each token of each sequence.
template <class Cache, detail::IntegerList Slots>
requires(!detail::BorrowedList<Slots>) auto at_slots(
    Cache&& cache, const Slots& slots POSENC_DETAIL_LIFETIMEBOUND) {
  return detail::slotted(cache, detail::column_of(slots));
}

/// A span or an Eigen map borrows too, so it need not outlive the result.
template <class Cache, detail::IntegerList Slots>
requires detail::BorrowedList<Slots>
auto at_slots(Cache&& cache, const Slots& slots) {
  return detail::slotted(cache, detail::column_of(slots));
}

}  // namespace posenc
