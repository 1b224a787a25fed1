#pragma once

#include <new>
#include <type_traits>
#include <utility>

#include "posenc/core/index.hpp"
#include "posenc/detail/threads/shared_adapter.hpp"

namespace posenc {

/// One call's work, cut into parts: `task(i)` does part i. It does not throw, and copying is cheap.
using Task = detail::FunctionRef<int>;

/// The threads that a call may use. The default is the calling thread alone.
///
/// It is made from any object with these two members:
///
///     int concurrency() const;                 // how many parts can run at once
///     void run(int parts, Task task) const;    // task(0) ... task(parts - 1), and wait for them
///
/// It borrows a named object, and takes over a temporary one. Its copies share what it took over. A
/// call also takes such an object directly, and then only borrows it.
class Executor {
 public:
  constexpr Executor() = default;

  /// Borrows. A temporary that cannot be moved comes here too, and lasts only for its statement.
  template <detail::Threads Threads>
  requires(!detail::OwnableThreads<Threads>) Executor(Threads&& threads POSENC_DETAIL_LIFETIMEBOUND)
      : threads_(threads) {}

  /// Takes over a temporary. That allocates, unless it is as small and plain as a pointer.
  template <detail::OwnableThreads Threads>
  Executor(Threads&& threads) {
    using Plain = std::remove_cvref_t<Threads>;
    if constexpr (detail::PointerSized<Plain>) {
      threads_ = *::new (space_) Plain(std::forward<Threads>(threads));
      in_space_ = true;
    } else {
      threads_ = shared_.take(std::forward<Threads>(threads));
    }
  }

  /// \private
  operator detail::ThreadsRef() const { return in_space_ ? threads_.moved_to(space_) : threads_; }

 private:
  detail::ThreadsRef threads_;
  detail::SharedAdapter shared_;
  alignas(void*) unsigned char space_[sizeof(void*)]{};
  bool in_space_ = false;
};

}  // namespace posenc
