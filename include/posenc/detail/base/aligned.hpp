// Memory that starts on a cache line, on the heap and on the stack.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

#include "posenc/detail/base/view.hpp"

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

/// Uninitialised stack space.
template <class T, Index Size>
class Scratch {
 public:
  Scratch() {}  // NOLINT(modernize-use-equals-default): `Scratch{}` must not clear it either

  [[nodiscard]] T* data() { return values_; }
  [[nodiscard]] T& operator[](Index index) { return values_[index]; }

  /// Its start, as a row-major matrix.
  [[nodiscard]] View<T> view(Index rows, Index cols) { return {values_, rows, cols, cols, 1}; }

 private:
  union {  // so that not even a T with defaults is initialised
    alignas(cache_line) T values_[static_cast<std::size_t>(Size)];
  };
};

}  // namespace posenc::detail
