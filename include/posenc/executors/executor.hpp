#pragma once

#include <cfenv>
#include <concepts>
#include <type_traits>

#include "posenc/core/function_ref.hpp"
#include "posenc/core/index.hpp"
#include "posenc/core/platform.hpp"

#if POSENC_DETAIL_SSE2
#include <xmmintrin.h>
#endif

namespace posenc {
namespace detail {

struct TokenSplitter;

}  // namespace detail

/// One call's work, cut into parts: `task(i)` does part i. It does not throw, and copying is cheap.
using Task = detail::FunctionRef<int>;

/// Borrows the threads that a call may use. The default is the calling thread alone.
///
/// It is made from any object with these two members:
///
///     int concurrency() const;                 // how many parts can run at once
///     void run(int parts, Task task) const;    // task(0) ... task(parts - 1), and wait for them
class Executor {
 public:
  Executor() = default;

  template <class Threads>
  requires requires(const Threads& threads, Task task) {
    { threads.concurrency() } -> std::convertible_to<int>;
    threads.run(1, task);
  }
  Executor(const Threads& threads)
      : threads_(&threads),
        concurrency_(static_cast<int>(threads.concurrency())),
        run_([](const void* erased, int parts, Task task) {
          static_cast<const Threads*>(erased)->run(parts, task);
        }) {}

 private:
  friend struct detail::TokenSplitter;

  const void* threads_ = nullptr;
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
    executor.run_(executor.threads_, static_cast<int>(divide_up(tokens, share)), part);
  }
};

}  // namespace detail
}  // namespace posenc
