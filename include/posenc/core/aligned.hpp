#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace posenc::detail {

inline constexpr std::size_t cache_line = 64;

/// Unlike Eigen's allocator, this one does not follow the compiler flags, so memory may be
/// allocated in one file and freed in a file built for another CPU.
template <class T>
struct CacheLineAllocator {
  using value_type = T;

  CacheLineAllocator() = default;
  template <class U>
  CacheLineAllocator(const CacheLineAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new (count * sizeof(T), std::align_val_t{cache_line}));
  }

  void deallocate(T* data, std::size_t /*count*/) {
    ::operator delete (data, std::align_val_t{cache_line});
  }

  bool operator==(const CacheLineAllocator& /*other*/) const { return true; }
};

template <class T>
using AlignedVector = std::vector<T, CacheLineAllocator<T>>;

}  // namespace posenc::detail
