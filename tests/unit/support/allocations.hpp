#pragma once

namespace test {

/// How often `operator new` has been called, on any thread.
long allocations_so_far();

template <class Work>
long allocations_in(Work work) {
  const long before = allocations_so_far();
  work();
  return allocations_so_far() - before;
}

}  // namespace test
