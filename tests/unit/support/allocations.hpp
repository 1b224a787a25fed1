#pragma once

namespace test {

/// Calls to `operator new` and to the C allocator, on any thread. One that passes through both
/// counts twice.
long allocations_so_far();
long bytes_allocated_so_far();

/// Makes `operator new` throw once, after so many more calls. -1 takes that back.
void fail_allocation_after(long successes);

template <class Work>
long allocations_in(Work work) {
  const long before = allocations_so_far();
  work();
  return allocations_so_far() - before;
}

}  // namespace test
