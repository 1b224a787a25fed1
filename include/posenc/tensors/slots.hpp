#pragma once

#include <type_traits>

#include "posenc/detail/positions/lists.hpp"
#include "posenc/detail/tensors/lowering.hpp"
#include "posenc/detail/tensors/slot_list.hpp"

namespace posenc {

/// Some slots of a paged KV cache, as the destination of `apply_to`. Token t goes to slot
/// `slots[t]`, and a slot of -1 skips its token. The result borrows both arguments.
///
/// The cache is a matrix with a row per slot, or a tensor whose batch is its blocks: slot s is then
/// token `s % tokens` of block `s / tokens`. `slots` is a vector, span, array or Eigen vector of
/// signed 32- or 64-bit integers, with one for each token of each sequence.
template <class Cache, detail::IntegerList Slots>
auto at_slots(Cache&& cache, const Slots& slots) {
  static_assert(std::is_signed_v<detail::ElementOf<Slots>>,
                "posenc: pass signed slots, since -1 skips a token");
  const auto view = detail::writable_data<detail::ScalarOf<Cache>>("at_slots", cache);
  return detail::SlottedView<std::remove_const_t<decltype(view)>>{
      view, detail::SlotList(detail::column_of(slots))};
}

}  // namespace posenc
