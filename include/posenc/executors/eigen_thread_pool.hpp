/// \file
/// An executor for Eigen's thread pool. A program that includes it must link the platform's thread
/// library.
#pragma once

#include "posenc/executors/executor.hpp"
// After the check for C++20.
#include "posenc/detail/threads/eigen_pool.hpp"

namespace posenc {

/// An executor that runs a call on a borrowed Eigen thread pool. The calling thread takes one part
/// itself, and a call has at most as many parts as the pool has threads.
class ThreadPoolExecutor {
 public:
  /// Borrows a pool.
  /// \param pool The threads, which must outlive this object.
  explicit ThreadPoolExecutor(Eigen::ThreadPoolInterface& pool POSENC_DETAIL_LIFETIMEBOUND)
      : pool_(&pool) {}

  /// How many parts can run at once, which is the pool's number of threads. On one of the pool's
  /// own threads it is 1, since waiting for the others could deadlock.
  [[nodiscard]] int concurrency() const {
    return pool_->CurrentThreadId() < 0 ? pool_->NumThreads() : 1;
  }

  /// Calls `task(0)` to `task(parts - 1)`, and returns when all have ended.
  /// \param parts How many parts there are, at least 1.
  /// \param task Does the part whose number it is given.
  void run(int parts, Task task) const {
    struct Shared {
      Task task;
      detail::Countdown others;
    } shared{task, detail::Countdown(parts - 1)};
    // If `Schedule` throws, the parts that it has taken still use this frame until they end.
    detail::WaitAtExit waiting{shared.others, parts - 1};
    for (int part = 1; part < parts; ++part, --waiting.unscheduled) {
      // Two words fit inside a std::function, so this does not allocate.
      pool_->Schedule([&shared, part] {
        shared.task(part);
        shared.others.finish_one();
      });
    }
    task(0);
  }

 private:
  Eigen::ThreadPoolInterface* pool_;
};

}  // namespace posenc
