// From what a call is handed to what the drivers take: a matrix becomes a View, a tensor a
// BatchView, and the slots of a cache stay as they are.
#pragma once

#include <type_traits>

#include "posenc/detail/base/batch_view.hpp"
#include "posenc/detail/eigen/views.hpp"
#include "posenc/detail/tensors/slot_list.hpp"
#include "posenc/tensors/tensor.hpp"

namespace posenc::detail {

template <class X>
inline constexpr bool is_tensor = false;

template <class T>
inline constexpr bool is_tensor<TensorView<T>> = true;

template <class X>
concept Tensor = is_tensor<std::remove_cvref_t<X>>;

template <class X>
inline constexpr bool is_slotted = false;

template <class Cache>
inline constexpr bool is_slotted<SlottedView<Cache>> = true;

/// The stride of a dimension of size 1 is never used, and callers put anything there. It is set to
/// 0, or to 1 for channels, so that it cannot mislead a later test of the layout.
template <class Element, class T, class Given>
POSENC_DETAIL_INLINE BatchView<Element> batch_view_of(const TensorView<Given>& x) {
  static_assert(Takes<T, std::remove_const_t<Given>>,
                "posenc: pass a tensor of the encoder's scalar type. A float encoder also takes "
                "Eigen::half and Eigen::bfloat16");
  const Shape shape = x.shape();
  const Strides strides = x.strides();
  return {reinterpret_cast<Element*>(x.data()),
          shape.batch,
          shape.tokens,
          shape.heads,
          shape.dim,
          shape.batch > 1 ? strides.batch : 0,
          shape.tokens > 1 ? strides.token : 0,
          shape.heads > 1 ? strides.head : 0,
          shape.dim > 1 ? strides.channel : 1};
}

/// Lowers a matrix or a tensor that an encoder of T will read.
template <class T, class X>
POSENC_DETAIL_INLINE auto readable_data(const X& x) {
  if constexpr (Tensor<X>) {
    return batch_view_of<const Stored<ScalarOf<X>>, T>(x);
  } else {
    return readable<T>(x);
  }
}

/// Lowers a matrix or a tensor that an encoder of T will write.
template <class T, class X>
POSENC_DETAIL_INLINE auto writable_data(const char* call, X& x) {
  if constexpr (Tensor<X>) {
    static_assert(!std::is_const_v<std::remove_pointer_t<decltype(x.data())>>,
                  "posenc: this call writes in place, so pass a tensor of mutable data");
    const auto view = batch_view_of<Stored<ScalarOf<X>>, T>(x);
    check_strides(call, view);
    return view.copy();
  } else {
    return writable<T>(call, x);
  }
}

/// What `at_slots` returns.
template <class Cache, class Id>
auto slotted(Cache& cache, const View<const Id>& slots) {
  static_assert(std::is_signed_v<Id>, "posenc: pass signed slots, since -1 skips a token");
  auto view = writable_data<ScalarOf<Cache>>("at_slots", cache);
  return SlottedView<decltype(view)>{view, SlotList(slots)};
}

/// Lowers the destination of `apply_to`: a matrix, a tensor, or the slots of a cache.
template <class T, class X>
auto writable_destination(const char* call, X& x) {
  if constexpr (is_slotted<std::remove_const_t<X>>) {
    using Element = std::remove_pointer_t<decltype(x.cache.data)>;
    static_assert(TakesStored<T, Element>,
                  "posenc: pass a cache of the encoder's scalar type. A float encoder also takes "
                  "Eigen::half and Eigen::bfloat16");
    return x;
  } else {
    return writable_data<T>(call, x);
  }
}

/// A table of sines or cosines as a matrix. A tensor will do if its rows are evenly spaced.
template <class T>
View<T> as_table(const char* /*call*/, const View<T>& matrix) {
  return matrix;
}

template <class T>
View<T> as_table(const char* call, const BatchView<T>& given) {
  const BatchView<T> x = given.folded();
  if (x.batch > 1 || x.heads != 1) {
    fail(call, {"a table must have one head and evenly spaced rows, got ", text_of(given)});
  }
  return {x.data, x.rows(), x.channels, x.token_stride, x.channel_stride};
}

}  // namespace posenc::detail
