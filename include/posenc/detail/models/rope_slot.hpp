// Builds each of a model's RoPEs once for each scalar type, when it is first asked for.
#pragma once

#include <Eigen/Core>
#include <atomic>
#include <memory>
#include <tuple>

#include "posenc/detail/models/rotary.hpp"
#include "posenc/encoders/rope.hpp"

namespace posenc::detail::models {

/// It takes no lock, since some targets have no std::mutex. Threads that ask at once may each build
/// the encoder, and then all use the one that was stored first.
template <class T>
class RopeSlot {
 public:
  RopeSlot() = default;
  RopeSlot(const RopeSlot&) = delete;
  RopeSlot& operator=(const RopeSlot&) = delete;
  ~RopeSlot() { delete stored_.load(); }

  const RoPE<T>& get(const Rotary& rotary) const {
    const RoPE<T>* first = stored_.load();
    if (first != nullptr) return *first;
    auto built = std::make_unique<const RoPE<T>>(rotary.head_dim, rotary.pairing, rotary.options);
    return stored_.compare_exchange_strong(first, built.get()) ? *built.release() : *first;
  }

 private:
  mutable std::atomic<const RoPE<T>*> stored_{nullptr};
};

/// One RoPE in each scalar type.
using RopeSlots =
    std::tuple<RopeSlot<float>, RopeSlot<double>, RopeSlot<Eigen::half>, RopeSlot<Eigen::bfloat16>>;

}  // namespace posenc::detail::models
