// Counts allocations, and can make one fail.
//
// Eigen calls malloc and not operator new. So where the linker can, it sends the tests' own calls
// to the C allocator through the wrappers here. The sanitizers' allocators stay in place.
#include "allocations.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<long> count{0};
std::atomic<long> bytes{0};
std::atomic<long> successes_left{-1};

void note(std::size_t size) {
  ++count;
  bytes += static_cast<long>(size);
}

/// What operator new does, with `allocate` as the C allocator.
template <class Allocate>
void* for_new(std::size_t size, Allocate allocate) {
  if (successes_left >= 0) {
    const long left = successes_left--;
    if (left == 0) throw std::bad_alloc();
  }
  note(size);
  void* memory = allocate();
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

long test::allocations_so_far() { return count; }
long test::bytes_allocated_so_far() { return bytes; }
void test::fail_allocation_after(long successes) { successes_left = successes; }

#ifdef POSENC_WRAP_MALLOC
// NOLINTBEGIN(misc-use-internal-linkage): the linker looks for these names.
extern "C" {

void* __real_malloc(std::size_t size);
void* __real_calloc(std::size_t elements, std::size_t size);
void* __real_realloc(void* memory, std::size_t size);

void* __wrap_malloc(std::size_t size) {
  note(size);
  return __real_malloc(size);
}

void* __wrap_calloc(std::size_t elements, std::size_t size) {
  note(elements * size);
  return __real_calloc(elements, size);
}

void* __wrap_realloc(void* memory, std::size_t size) {
  note(size);
  return __real_realloc(memory, size);
}
}
// NOLINTEND(misc-use-internal-linkage)
#endif

void* operator new(std::size_t size) {
  return for_new(size, [=] { return std::malloc(size == 0 ? 1 : size); });
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size == 0 ? 1 : size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

#ifndef _WIN32  // which has no aligned_alloc
void* operator new(std::size_t size, std::align_val_t alignment) {
  const auto step = static_cast<std::size_t>(alignment);
  return for_new(size, [=] { return std::aligned_alloc(step, (size + step - 1) / step * step); });
}
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
#endif
