// Which pointers a tensor may be made from.
#pragma once

#include <concepts>
#include <type_traits>

#include "posenc/detail/eigen/types.hpp"

namespace posenc::detail {

/// The scalar that a pointer to T has when no format is named.
template <class T>
struct OwnFormat {
  using Type = T;
};

// Before version 13, g++ defines the macro on Arm too, but has the type only on x86.
#if defined(__FLT16_MAX__) && !defined(__NVCC__) && \
    (defined(__clang__) || __GNUC__ >= 13 || defined(__SSE2__))
#define POSENC_DETAIL_HAS_FLOAT16
template <>
struct OwnFormat<_Float16> {
  using Type = Eigen::half;
};
#endif

template <class Format, class T, class Plain = std::remove_const_t<T>>
using FormatOf = std::conditional_t<std::is_void_v<Format>, typename OwnFormat<Plain>::Type,
                                    std::remove_const_t<Format>>;

/// The element type of a tensor that is made from a pointer to T, with `Format` named or void.
template <class Format, class T>
using TensorElement = std::conditional_t<std::is_const_v<T> || std::is_const_v<Format>,
                                         const FormatOf<Format, T>, FormatOf<Format, T>>;

/// Another library's half or bfloat16, or the bare bits of one.
template <class T>
concept ForeignSixteenBit = !std::is_void_v<T> && sizeof(T) == 2 && !Scalar<T> &&
                            std::is_standard_layout_v<T> && std::is_trivially_destructible_v<T>;

template <class Format, class T, class Plain = std::remove_const_t<T>>
auto* elements_at(T* data) {
  using Named = FormatOf<Format, T>;
  static_assert(
      Scalar<Named>,
      "posenc: name the format of this pointer's elements, as in "
      "posenc::tensor<Eigen::half>(data, ...) or posenc::tensor<Eigen::bfloat16>(data, ...)");
  static_assert(std::is_void_v<Plain> || std::same_as<FormatOf<void, T>, Named> ||
                    (SixteenBit<Named> && ForeignSixteenBit<FormatOf<void, T>>),
                "posenc: the pointer's elements cannot have the format that is named");
  return reinterpret_cast<TensorElement<Format, T>*>(data);
}

/// An Eigen::Tensor, TensorMap or TensorFixedSize, known without including its header.
template <class X>
concept EigenTensor = requires(X& x) {
  x.data();
  x.dimension(0);
  std::remove_cvref_t<X>::NumIndices;
  std::remove_cvref_t<X>::Layout;
};

}  // namespace posenc::detail
