// Data as pointers, sizes and strides, which is how everything under detail/ sees it.
//
// The library writes (std::min) and (std::max) in parentheses, because <windows.h> may define both
// names as macros.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include "posenc/core.hpp"

namespace posenc::detail {

constexpr Index divide_up(Index value, Index divisor) { return (value + divisor - 1) / divisor; }

constexpr Index round_up(Index value, Index unit) { return divide_up(value, unit) * unit; }

/// What to reserve in place of a vector that is too small for `needed` elements. `reserve` gives
/// only what it is asked for, so without doubling, growing token by token would always allocate.
template <class Vector>
std::size_t grown_capacity(const Vector& old, std::size_t needed) {
  return (std::max)(needed, (std::min)(2 * old.capacity(), old.max_size()));
}

/// Consecutive tokens, pairs or channels.
struct Range {
  Index first;
  Index count;

  [[nodiscard]] Index end() const { return first + count; }
};

/// The widest head or table. Constructors refuse more before they allocate.
inline constexpr Index max_width = 65'536;

inline constexpr int max_axes = 8;

// The two 16-bit formats, as the layers that know nothing of Eigen see them.
enum class Half : std::uint16_t {};
enum class BFloat16 : std::uint16_t {};

// A trait and not an expression, because g++ and clang spell an expression differently in a
// symbol's name, and then could not share the compiled library.
template <class T>
struct Arithmetic {
  using Number = float;
  using Bits = std::uint32_t;
};

template <>
struct Arithmetic<double> {
  using Number = double;
  using Bits = std::uint64_t;
};

template <class T>
struct Arithmetic<const T> : Arithmetic<T> {};

/// The type that arithmetic on stored values of type T is done in.
template <class T>
using Compute = typename Arithmetic<T>::Number;

/// A matrix as a pointer and strides. Strides count elements and may be negative.
template <class T>
struct View {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 1;

  [[nodiscard]] T* at(Index row, Index col) const {
    return data + row * row_stride + col * col_stride;
  }

  [[nodiscard]] View block(Index row, Index col, Index row_count, Index col_count) const {
    return {at(row, col), row_count, col_count, row_stride, col_stride};
  }

  [[nodiscard]] View middle_rows(Index row, Index count) const {
    return block(row, 0, count, cols);
  }
  [[nodiscard]] View middle_cols(Index col, Index count) const {
    return block(0, col, rows, count);
  }
  [[nodiscard]] View transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  [[nodiscard]] View<const T> read_only() const {
    return {data, rows, cols, row_stride, col_stride};
  }

  /// The elements that a view of bytes stands for.
  template <class Element>
  [[nodiscard]] View<Element> as() const {
    return {reinterpret_cast<Element*>(data), rows, cols, row_stride, col_stride};
  }

  [[nodiscard]] bool empty() const { return rows == 0 || cols == 0; }
  [[nodiscard]] bool row_major() const { return col_stride == 1; }
  [[nodiscard]] bool column_major() const { return !row_major() && row_stride == 1 && rows > 1; }
};

/// Copies bit for bit between two views of one shape, an element at a time.
template <class T>
POSENC_DETAIL_NOINLINE void copy_elements(View<const T> from, View<T> to) {
  if (to.cols < (std::min)(to.rows, Index{8})) {  // a short inner loop would take most of the time
    from = from.transposed();
    to = to.transposed();
  }
  for (Index row = 0; row < to.rows; ++row) {
    for (Index col = 0; col < to.cols; ++col)
      std::memcpy(to.at(row, col), from.at(row, col), sizeof(T));
  }
}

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

/// A value that never changes, and that copies share. A move copies too, so that no encoder is ever
/// left empty. All types have one kind of `shared_ptr`, since each kind is slow to compile.
template <class T>
class Shared {
 public:
  Shared() = default;
  Shared(const Shared&) = default;
  Shared& operator=(const Shared&) = default;
  ~Shared() = default;

  template <class... Arguments>
  POSENC_DETAIL_COLD static Shared make(Arguments&&... arguments) {
    void (*destroy)(const void*) = [](const void* value) { delete static_cast<const T*>(value); };
    Shared made;
    made.value_.reset(static_cast<const void*>(new T(std::forward<Arguments>(arguments)...)),
                      destroy);
    return made;
  }

  explicit operator bool() const { return value_ != nullptr; }
  const T* operator->() const { return static_cast<const T*>(value_.get()); }
  const T& operator*() const { return *operator->(); }

 private:
  std::shared_ptr<const void> value_;
};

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

/// How many sequences there are, and how many tokens each has.
struct Sequences {
  Index batch;
  Index tokens;

  bool operator==(const Sequences&) const = default;
};

/// What a matrix or a tensor is lowered to: batch x tokens x heads x channels, with strides that
/// count elements. The tokens of all sequences, one sequence after another, are its rows.
template <class T>
struct BatchView {
  T* data = nullptr;
  Index batch = 1;
  Index tokens = 0;
  Index heads = 0;
  Index channels = 0;
  Index batch_stride = 0;
  Index token_stride = 0;
  Index head_stride = 0;
  Index channel_stride = 1;
  bool is_matrix = false;  // then the caller has not said how its columns divide into heads
  int unit = 1;            // how many T an element takes, which is 1 except after `bytes`

  [[nodiscard]] Index rows() const { return batch * tokens; }
  [[nodiscard]] Index cols() const { return heads * channels; }
  [[nodiscard]] Sequences sequences() const { return {batch, tokens}; }

  /// Whether neighbours in memory are neighbouring tokens, as in a column-major matrix.
  [[nodiscard]] bool column_major() const {
    return channel_stride != 1 && token_stride == 1 && tokens > 1;
  }

  [[nodiscard]] T* at(Index row, Index head, Index channel) const {
    // The test spares a matrix the division.
    const Index sequence = row < tokens ? 0 : row / tokens;
    return data + unit * (sequence * batch_stride + (row - sequence * tokens) * token_stride +
                          head * head_stride + channel * channel_stride);
  }

  /// One head of one sequence, as a matrix.
  [[nodiscard]] View<T> matrix(Index sequence, Index head = 0) const {
    return {data + unit * (sequence * batch_stride + head * head_stride), tokens, channels,
            token_stride, channel_stride};
  }

  /// One head of some rows of one sequence, as a matrix.
  [[nodiscard]] View<T> head(Range rows, Index head) const {
    return {at(rows.first, head, 0), rows.count, channels, token_stride, channel_stride};
  }

  /// How many rows from this one on belong to its sequence, and so lie `token_stride` apart.
  [[nodiscard]] Index rows_left_in_sequence(Index row) const {
    return tokens - (row < tokens ? row : row % tokens);
  }

  /// Makes the rows one long sequence, if they are evenly spaced. Kernels then take them at once.
  POSENC_DETAIL_INLINE void fold() {
    if (batch <= 1 || (tokens != 1 && batch_stride != tokens * token_stride)) return;
    if (tokens == 1) token_stride = batch_stride;
    tokens *= std::exchange(batch, 1);
    batch_stride = 0;
  }

  /// The same elements, for code that serves every type. It copies member by member, because a
  /// plain copy uses wide loads. Those stall the CPU if the members have just been stored one by
  /// one, and that would be most of the cost of a small call.
  template <class Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>>
  [[nodiscard]] POSENC_DETAIL_INLINE BatchView<Byte> bytes() const {
    return {reinterpret_cast<Byte*>(data),
            batch,
            tokens,
            heads,
            channels,
            batch_stride,
            token_stride,
            head_stride,
            channel_stride,
            is_matrix,
            unit * int{sizeof(T)}};
  }
};

/// A matrix, as one sequence with one head.
template <class T>
POSENC_DETAIL_INLINE BatchView<T> as_batch(const View<T>& x) {
  return {x.data, 1, x.rows, 1, x.cols, 0, x.row_stride, 0, x.col_stride, true};
}

}  // namespace posenc::detail
