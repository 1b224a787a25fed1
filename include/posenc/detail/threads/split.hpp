// Shares the rows of a call among an executor's threads.
#pragma once

#include <concepts>
#include <type_traits>

#include "posenc/detail/base/index.hpp"
#include "posenc/detail/threads/float_modes.hpp"
#include "posenc/detail/tuning.hpp"
#include "posenc/executors/executor.hpp"

namespace posenc::detail {

/// An Executor, or what one is made from. A parameter of a deduced type does not match `{}`, so an
/// overload that takes one leaves `apply(x, positions, {})` to mean the default `Heads`.
template <class T>
concept ExecutorLike = std::convertible_to<const T&, ThreadsRef>;

POSENC_DETAIL_NOINLINE inline void run_in_parts(ThreadsRef threads, Index rows, Index parts,
                                                FunctionRef<Range> work) {
  const Index share = round_up(divide_up(rows, parts), tuning::part_alignment);
  // Workers take on the caller's rounding and flush-to-zero modes, or their bits would differ.
  const FloatModes callers_modes;
  const auto part = [&](int index) {
    const FloatModes own_modes;
    callers_modes.adopt();
    work({index * share, (std::min)(share, rows - index * share)});
    own_modes.adopt();
  };
  threads.run(static_cast<int>(divide_up(rows, share)), part);
}

/// Calls `work(range)` on ranges that cover the rows. Work that is too small to gain from threads
/// is one range, on the calling thread.
template <class Work>
void split_rows(ThreadsRef executor, Index rows, Index cols, const Work& work) {
  if (rows == 0 || cols == 0) return;
  Index parts = rows <= tuning::part_alignment ? 1 : rows * cols / tuning::min_elements_per_part;
  if (parts > 1) parts = (std::min)(parts, Index{executor.concurrency()});
  if (parts > 1) {
    run_in_parts(executor, rows, parts, work);
  } else {
    work(Range{0, rows});
  }
}

}  // namespace posenc::detail
