// Eigen's thread pool, and how a call waits for it.
#pragma once

#include "posenc/detail/base/platform.hpp"
// After the check for C++20.
#include <Eigen/Core>
#include <atomic>
#include <thread>
#if __has_include(<Eigen/ThreadPool>)
#include <Eigen/ThreadPool>
#else
#include <unsupported/Eigen/CXX11/ThreadPool>
#endif

#include "posenc/detail/tuning.hpp"

namespace posenc::detail {

/// Lets one thread wait for the parts that others run. It never allocates, and may be destroyed as
/// soon as `wait` returns.
class Countdown {
 public:
  explicit Countdown(int parts) : running_(parts) {}

#if defined(_WIN32) && defined(__GLIBCXX__)
  // MinGW's mutexes and condition variables each allocate on their first use, so this never sleeps.
  void finish_one() { --running_; }

  void wait() {
    while (running_ > 0) std::this_thread::yield();
  }

 private:
  std::atomic<int> running_;
#else
  void finish_one() {
    --running_;
    finished_.Notify();
  }

  void wait() {
    // The parts are equal, so the others end soon, and sleeping would cost more than they do.
    for (int i = 0; i < tuning::yields_before_sleep && running_ > 0; ++i) std::this_thread::yield();
    // Only the barrier knows when the last `finish_one` has stopped using this object.
    finished_.Wait();
  }

 private:
  std::atomic<int> running_;
  Eigen::Barrier finished_{static_cast<unsigned>(running_)};
#endif
};

/// Waits for the parts that were scheduled, however its scope is left.
struct WaitAtExit {
  Countdown& countdown;
  int unscheduled;

  ~WaitAtExit() {
    for (; unscheduled > 0; --unscheduled) countdown.finish_one();
    countdown.wait();
  }
};

}  // namespace posenc::detail
