// The threads of one call.
#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include "posenc/detail/base/function_ref.hpp"

namespace posenc {
class Executor;
}

namespace posenc::detail {

template <class T>
concept Threads = requires(const std::remove_reference_t<T>& threads, FunctionRef<int> task) {
  { threads.concurrency() } -> std::convertible_to<int>;
  threads.run(1, task);
};

class ThreadsRef;

/// Such as `std::cref(executor)`.
template <class T, class Plain = std::remove_cvref_t<T>>
concept ConvertsToExecutor =
    !std::same_as<Plain, ThreadsRef> && !Threads<T> && !std::derived_from<Plain, Executor> &&
    std::convertible_to<T, Executor>;

/// The last parameter of a call. It takes an `Executor`, or anything that one is made from, and
/// only borrows it. So a call neither copies an adapter nor allocates.
class ThreadsRef {
 public:
  constexpr ThreadsRef() = default;

  template <Threads T>
  ThreadsRef(const T& threads) : object_(std::addressof(threads)), calls_(&calls_of<T>) {}

  /// The converted executor is kept in a default argument, which lives until the caller's statement
  /// ends, and so for the whole call.
  template <ConvertsToExecutor T, class Kept = Executor>
  ThreadsRef(T&& source, Kept&& kept = Kept{}) {
    const Kept converted = std::forward<T>(source);
    kept = converted;
    *this = kept.operator ThreadsRef();
  }

  /// Refers to a copy of the object, as when an Executor that holds its adapter has been copied.
  [[nodiscard]] ThreadsRef moved_to(const void* object) const {
    ThreadsRef moved = *this;
    moved.object_ = object;
    return moved;
  }

  /// Asked at every call, since the answer may depend on the thread that asks.
  [[nodiscard]] int concurrency() const {
    return calls_ == nullptr ? 1 : calls_->concurrency(object_);
  }

  /// Call this only if `concurrency()` is above 1.
  void run(int parts, FunctionRef<int> task) const { calls_->run(object_, parts, task); }

 private:
  struct Calls {
    int (*concurrency)(const void*);
    void (*run)(const void*, int, FunctionRef<int>);
  };

  template <class T>
  static int concurrency_of(const void* object) {
    return static_cast<int>(static_cast<const T*>(object)->concurrency());
  }

  template <class T>
  static void run_on(const void* object, int parts, FunctionRef<int> task) {
    static_cast<const T*>(object)->run(parts, task);
  }

  template <class T>
  static constexpr Calls calls_of{concurrency_of<T>, run_on<T>};

  const void* object_ = nullptr;
  const Calls* calls_ = nullptr;
};

}  // namespace posenc::detail
