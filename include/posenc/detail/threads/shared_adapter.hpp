// How the copies of an `Executor` share an adapter that it took over.
#pragma once

#include <atomic>
#include <type_traits>
#include <utility>

#include "posenc/detail/threads/threads_ref.hpp"

namespace posenc::detail {

/// A temporary that can be taken over.
template <class T>
concept OwnableThreads =
    Threads<T> && !std::is_reference_v<T> && std::is_constructible_v<std::remove_const_t<T>, T>;

/// An adapter that is small enough to be kept inside the Executor, as the library's own adapters
/// are.
template <class T>
concept PointerSized = std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(void*);

/// Counts references as std::shared_ptr does. That is no literal type, and would rule out
/// `constexpr Executor serial{}`.
class SharedAdapter {
 public:
  constexpr SharedAdapter() = default;
  constexpr SharedAdapter(const SharedAdapter& other) noexcept : owner_(other.owner_) {
    if (owner_ != nullptr) ++owner_->users;
  }
  constexpr SharedAdapter& operator=(SharedAdapter other) noexcept {
    std::swap(owner_, other.owner_);
    return *this;
  }
  constexpr ~SharedAdapter() {
    if (owner_ != nullptr) release(owner_);
  }

  /// Moves the adapter to the heap, and owns it there. This object must still be empty.
  template <class T>
  ThreadsRef take(T&& adapter) {
    auto* holder = new Holder<std::remove_cvref_t<T>>(std::forward<T>(adapter));
    owner_ = holder;
    return holder->adapter;
  }

 private:
  struct Owner {
    virtual ~Owner() = default;
    std::atomic<long> users{1};
  };

  template <class Adapter>
  struct Holder : Owner {
    explicit Holder(Adapter&& given) : adapter(std::move(given)) {}
    explicit Holder(const Adapter& given) : adapter(given) {}
    Adapter adapter;
  };

  /// Out of line, or g++ warns of a use after free that the count rules out.
  POSENC_DETAIL_NOINLINE static void release(Owner* owner) {
    if (--owner->users == 0) delete owner;
  }

  Owner* owner_ = nullptr;
};

}  // namespace posenc::detail
