#pragma once

#include <type_traits>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/tensors/elements.hpp"
#include "posenc/detail/tensors/geometry.hpp"
#include "posenc/tensors/shape.hpp"

namespace posenc {

/// A borrowed view of batch x tokens x heads x dim, which the encoders take in place of a
/// \ref matrices "matrix". Make one with `tensor()`.
///
/// A call's positions are one per token, which all sequences share, or batch x tokens of them, one
/// sequence after another. `starting_at(p)` starts every sequence at p.
/// \tparam T `float`, `double`, `Eigen::half` or `Eigen::bfloat16`. It is `const` in a view that is
///   only read.
template <class T>
class TensorView {
  static_assert(detail::check_scalar<std::remove_const_t<T>>());

 public:
  using Scalar = std::remove_const_t<T>;  ///< The type of the elements.

  /// Borrows memory with any strides.
  /// \param data The element whose four indices are 0.
  /// \param shape The four sizes.
  /// \param strides The four strides, in elements.
  /// \throws Error if a size is negative, if the tensor is too large to be in memory, or if `data`
  ///   is null and the tensor is not empty.
  TensorView(T* data, const Shape& shape, const Strides& strides)
      : data_(data), shape_(shape), strides_(strides) {
    detail::check_tensor("tensor", data == nullptr, sizeof(T), shape, strides);
  }

  /// The element whose four indices are 0.
  [[nodiscard]] T* data() const { return data_; }
  /// The four sizes.
  [[nodiscard]] Shape shape() const { return shape_; }
  /// The four strides, in elements.
  [[nodiscard]] Strides strides() const { return strides_; }

 private:
  T* data_;
  Shape shape_;
  Strides strides_;
};

/// Makes a `TensorView` of memory with any strides.
/// \tparam Format `Eigen::half` or `Eigen::bfloat16` where `data` points at `uint16_t` or an
///   engine's own 16-bit type, as in `tensor<Eigen::half>(data, ...)`, and any scalar type where it
///   points at `void`. Otherwise leave it out.
/// \param data The element whose four indices are 0. A pointer to `const` gives a read-only view.
/// \param shape The four sizes.
/// \param strides The four strides, in elements.
/// \throws Error if a size is negative, if the tensor is too large to be in memory, or if `data` is
///   null and the tensor is not empty.
template <class Format = void, class T>
auto tensor(T* data, const Shape& shape, const Strides& strides) {
  return TensorView(detail::elements_at<Format>(data), shape, strides);
}

/// Makes a `TensorView` of contiguous memory.
/// \tparam Format As for the call with `Strides`.
/// \param data,shape As for that call.
/// \param layout The order of the indices in memory.
/// \throws Error as that call does.
template <class Format = void, class T>
auto tensor(T* data, const Shape& shape, Layout layout) {
  detail::check_layout("tensor", layout);
  detail::Indices indices{
      detail::Indices::reordered({shape.batch, shape.tokens, shape.heads, shape.dim}, layout)};
  indices.make_dense(true);
  return posenc::tensor<Format>(data, shape, indices.named_strides(layout));
}

/// Makes a `TensorView` of an `Eigen::Tensor` or `Eigen::TensorMap` of either storage order.
/// \tparam Format As for the call with `Strides`.
/// \param x A tensor with the four indices that `layout` names, or with all but the batch. Its
///   elements must outlive the view.
/// \param layout The order of its indices.
/// \throws Error if `layout` is not one of its enumerators.
template <class Format = void, detail::EigenTensor X>
auto tensor(X&& x, Layout layout) {
  using Plain = std::remove_cvref_t<X>;
  constexpr std::size_t rank = Plain::NumIndices;
  static_assert(rank == 3 || rank == 4, "posenc: pass an Eigen tensor with 3 or 4 indices");
  constexpr bool owns = requires(Plain & owner) { owner.resize(owner.dimensions()); };
  static_assert(std::is_lvalue_reference_v<X> || !owns,
                "posenc: the view would outlive this temporary tensor");
  detail::check_layout("tensor", layout);
  detail::Indices indices;
  for (std::size_t i = 0; i < rank; ++i) {
    indices.sizes[4 - rank + i] = x.dimensions()[i];
  }
  indices.make_dense(static_cast<int>(Plain::Layout) == Eigen::RowMajor);
  return posenc::tensor<Format>(x.data(), indices.shape(layout), indices.named_strides(layout));
}

}  // namespace posenc
