#pragma once

#include <new>
#include <type_traits>
#include <utility>

#include "posenc/core/index.hpp"
#include "posenc/detail/threads/shared_adapter.hpp"

namespace posenc {

/// One call's work, divided into parts: `task(i)` does part i. It does not throw, and is cheap to
/// copy.
using Task = detail::FunctionRef<int>;

/// The threads that a call may use. The default is the calling thread alone.
///
/// A call takes its executor as the last argument, borrows it, and returns when the work is done.
/// Threads change no bit of the result, and work that is too small to gain from them stays on the
/// calling thread. Pass a `ThreadPoolExecutor`, an `OpenMPExecutor`, or any object with these two
/// members:
///
///     int concurrency() const;               // how many parts can run at once
///     void run(int parts, Task task) const;  // calls task(0) to task(parts - 1), and waits
///
/// You need this class itself only to store such an object, or to take one as a parameter. It
/// borrows a named object and takes over a temporary one, which its copies then share.
class Executor {
 public:
  /// Runs everything on the calling thread.
  constexpr Executor() = default;

  /// Borrows an object, which must outlive the executor. A temporary that cannot be moved is
  /// borrowed too, and so lasts only for its statement.
  /// \param threads An object with `concurrency` and `run`.
  template <detail::Threads Threads>
  requires(!detail::OwnableThreads<Threads>) Executor(Threads&& threads POSENC_DETAIL_LIFETIMEBOUND)
      : threads_(threads) {}

  /// Takes over a temporary object. That allocates, unless it is trivially copyable and no larger
  /// than a pointer.
  /// \param threads An object with `concurrency` and `run`.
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
