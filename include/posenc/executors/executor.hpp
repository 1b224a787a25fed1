#pragma once

#include <cfenv>
#include <concepts>
#include <new>
#include <type_traits>
#include <utility>

#include "posenc/core/function_ref.hpp"
#include "posenc/core/index.hpp"
#include "posenc/core/platform.hpp"

#if POSENC_DETAIL_SSE2
#include <xmmintrin.h>
#endif

namespace posenc {

/// One call's work, cut into parts: `task(i)` does part i. It does not throw, and copying is cheap.
using Task = detail::FunctionRef<int>;

namespace detail {

struct TokenSplitter;

template <class T>
concept Threads = requires(const std::remove_reference_t<T>& threads, Task task) {
  { threads.concurrency() } -> std::convertible_to<int>;
  threads.run(1, task);
};

}  // namespace detail

/// The threads that a call may use. The default is the calling thread alone.
///
/// It is made from any object with these two members:
///
///     int concurrency() const;                 // how many parts can run at once
///     void run(int parts, Task task) const;    // task(0) ... task(parts - 1), and wait for them
///
/// It borrows that object, unless it is a temporary no larger than a pointer, as the adapters are.
class Executor {
 public:
  Executor() = default;

  template <detail::Threads Threads>
  Executor(Threads&& threads)
      : concurrency_(static_cast<int>(std::as_const(threads).concurrency())) {
    using Plain = std::remove_cvref_t<Threads>;
    if constexpr (!std::is_reference_v<Threads> && std::is_trivially_copyable_v<Plain> &&
                  sizeof(Plain) <= sizeof(held_) && alignof(Plain) <= alignof(void*)) {
      ::new (held_) Plain(threads);
      run_ = [](const void* held, int parts, Task task) {
        static_cast<const Plain*>(held)->run(parts, task);
      };
    } else {
      ::new (held_) const Plain*(&threads);
      run_ = [](const void* held, int parts, Task task) {
        (*static_cast<const Plain* const*>(held))->run(parts, task);
      };
    }
  }

 private:
  friend struct detail::TokenSplitter;

  alignas(void*) unsigned char held_[sizeof(void*)]{};
  int concurrency_ = 1;
  void (*run_)(const void*, int, Task) = nullptr;
};

namespace detail {

/// The rounding and flush-to-zero modes of the thread that made it.
class FloatModes {
 public:
  FloatModes() { std::fegetenv(&environment_); }

  void adopt() const {
    std::fesetenv(&environment_);
#if POSENC_DETAIL_SSE2
    _mm_setcsr(sse_modes_);  // which MinGW's fesetenv leaves out
#endif
  }

 private:
#if POSENC_DETAIL_SSE2
  unsigned sse_modes_ = _mm_getcsr();
#endif
  std::fenv_t environment_{};
};

struct TokenSplitter {
  /// With less work than this, waking a thread costs more than it saves.
  static constexpr Index min_elements_a_part = Index{1} << 17;

  /// Parts are whole cache lines of a column, so that no two threads write to one.
  static constexpr Index granule = 32;

  /// Calls `work` on ranges that cover a matrix's tokens.
  static void run(const Executor& executor, Index tokens, Index width,
                  FunctionRef<TokenRange> work) {
    const auto wanted = lesser<Index>(executor.concurrency_, tokens * width / min_elements_a_part);
    if (wanted <= 1 || tokens <= granule) {
      if (tokens > 0 && width > 0) work({0, tokens});
      return;
    }
    const Index share = round_up(divide_up(tokens, wanted), granule);
    // Workers take on the caller's rounding and flush-to-zero modes, or their bits would differ.
    const FloatModes callers_modes;
    const auto part = [&](int index) {
      const FloatModes own_modes;
      callers_modes.adopt();
      work({index * share, lesser(share, tokens - index * share)});
      own_modes.adopt();
    };
    executor.run_(executor.held_, static_cast<int>(divide_up(tokens, share)), part);
  }
};

}  // namespace detail
}  // namespace posenc
