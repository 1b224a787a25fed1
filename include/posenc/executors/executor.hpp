#pragma once

#include <utility>

#include "posenc/core/index.hpp"
#include "posenc/detail/threads/held_threads.hpp"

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
/// It borrows a named object, and takes over a temporary one.
class Executor {
 public:
  Executor() {}  // NOLINT(modernize-use-equals-default): `{}` need not clear the adapter's space

  /// Borrows. A temporary that cannot be moved comes here too, and lasts for one call.
  template <detail::Threads Threads>
  requires(!detail::OwnableThreads<Threads>) Executor(Threads&& threads POSENC_DETAIL_LIFETIMEBOUND)
      : threads_(detail::HeldThreads::borrowing(threads)) {}

  /// Takes over a temporary. That allocates only if it is over 64 bytes or cannot be copied.
  template <detail::OwnableThreads Threads>
  Executor(Threads&& threads)
      : threads_(detail::HeldThreads::owning(std::forward<Threads>(threads))) {}

 private:
  friend const detail::HeldThreads& threads_of(const Executor& executor) {
    return executor.threads_;
  }

  detail::HeldThreads threads_;
};

}  // namespace posenc
