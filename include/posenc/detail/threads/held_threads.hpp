// How an `Executor` holds the object that it was made from.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "posenc/detail/base/function_ref.hpp"

namespace posenc::detail {

template <class T>
concept Threads = requires(const std::remove_reference_t<T>& threads, FunctionRef<int> task) {
  { threads.concurrency() } -> std::convertible_to<int>;
  threads.run(1, task);
};

/// A temporary that an Executor can take over.
template <class T>
concept OwnableThreads =
    Threads<T> && !std::is_reference_v<T> && std::is_constructible_v<std::remove_const_t<T>, T>;

/// Holds a pointer to some threads, a small copyable adapter itself, or a shared pointer to any
/// other adapter. Only the last allocates.
class HeldThreads {
 public:
  HeldThreads() {}  // NOLINT(modernize-use-equals-default): `{}` must not clear the space

  template <class T>
  static HeldThreads borrowing(const T& threads) {
    return HeldThreads(std::in_place, std::addressof(threads));
  }

  template <class T>
  static HeldThreads owning(T&& threads) {
    using Plain = std::remove_cvref_t<T>;
    if constexpr (sizeof(Plain) <= sizeof(space_) && alignof(Plain) <= alignof(std::max_align_t) &&
                  std::is_copy_constructible_v<Plain>) {
      return HeldThreads(std::in_place, std::forward<T>(threads));
    } else {
      return HeldThreads(std::in_place, std::make_shared<const Plain>(std::forward<T>(threads)));
    }
  }

  HeldThreads(const HeldThreads& other) { copy(other); }

  /// If copying an adapter throws, this is left with no threads.
  HeldThreads& operator=(const HeldThreads& other) {
    if (this == &other) return *this;
    reset();
    copy(other);
    return *this;
  }

  ~HeldThreads() { reset(); }

  /// Asked at every call, since the answer may depend on the thread that asks.
  [[nodiscard]] int concurrency() const {
    return calls_ == nullptr ? 1 : calls_->concurrency(space_);
  }

  void run(int parts, FunctionRef<int> task) const { calls_->run(space_, parts, task); }

 private:
  struct Calls {
    int (*concurrency)(const void*);
    void (*run)(const void*, int, FunctionRef<int>);
    void (*copy)(const void*, void*);
    void (*destroy)(void*);
  };

  template <class Holder>
  static const auto& threads_in(const void* space) {
    const Holder& holder = *std::launder(static_cast<const Holder*>(space));
    if constexpr (Threads<Holder>) {
      return holder;
    } else {
      return *holder;
    }
  }

  template <class Given, class Holder = std::remove_cvref_t<Given>>
  HeldThreads(std::in_place_t /*tag*/, Given&& holder) {
    static constexpr Calls calls{
        [](const void* space) { return static_cast<int>(threads_in<Holder>(space).concurrency()); },
        [](const void* space, int parts, FunctionRef<int> task) {
          threads_in<Holder>(space).run(parts, task);
        },
        [](const void* from, void* to) {
          ::new (to) Holder(*std::launder(static_cast<const Holder*>(from)));
        },
        [](void* space) { std::destroy_at(std::launder(static_cast<Holder*>(space))); }};
    ::new (space_) Holder(std::forward<Given>(holder));
    calls_ = &calls;
  }

  void copy(const HeldThreads& other) {
    if (other.calls_ != nullptr) other.calls_->copy(other.space_, space_);
    calls_ = other.calls_;
  }

  void reset() {
    if (calls_ != nullptr) std::exchange(calls_, nullptr)->destroy(space_);
  }

  const Calls* calls_ = nullptr;
  alignas(std::max_align_t) unsigned char space_[64];
};

}  // namespace posenc::detail
