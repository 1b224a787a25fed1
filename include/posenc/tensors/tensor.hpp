#pragma once

#include <type_traits>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/tensors/elements.hpp"
#include "posenc/detail/tensors/geometry.hpp"
#include "posenc/tensors/shape.hpp"

namespace posenc {

/// A borrowed view of batch x tokens x heads x dim, which the encoders take in place of a matrix.
/// Make one with `tensor`. T is `float`, `double`, `Eigen::half` or `Eigen::bfloat16`, and is
/// `const` in a view that is only read.
///
/// A call's positions are one per token, which all sequences share, or batch x tokens of them, one
/// sequence after another. `starting_at(p)` starts every sequence at p.
template <class T>
class TensorView {
  static_assert(detail::check_scalar<std::remove_const_t<T>>());

 public:
  using Scalar = std::remove_const_t<T>;

  TensorView(T* data, const Shape& shape, const Strides& strides)
      : data_(data), shape_(shape), strides_(strides) {
    detail::check_tensor("tensor", data == nullptr, sizeof(T), shape, strides);
  }

  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] Shape shape() const { return shape_; }
  [[nodiscard]] Strides strides() const { return strides_; }

 private:
  T* data_;
  Shape shape_;
  Strides strides_;
};

/// A view of memory with any strides. Name the format where the pointer does not say it, as for
/// `uint16_t`, an engine's own 16-bit type or `void`: `tensor<Eigen::half>(data, ...)`.
template <class Format = void, class T>
auto tensor(T* data, const Shape& shape, const Strides& strides) {
  return TensorView(detail::elements_at<Format>(data), shape, strides);
}

/// The same for memory with no gaps.
template <class Format = void, class T>
auto tensor(T* data, const Shape& shape, Layout layout) {
  detail::check_layout("tensor", layout);
  detail::Indices indices{
      detail::Indices::reordered({shape.batch, shape.tokens, shape.heads, shape.dim}, layout)};
  indices.make_dense(true);
  return posenc::tensor<Format>(data, shape, indices.steps(layout));
}

/// A view of an `Eigen::Tensor` or `TensorMap` of either storage order. It has the four indices
/// that `layout` names, or all but the batch.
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
  return posenc::tensor<Format>(x.data(), indices.shape(layout), indices.steps(layout));
}

}  // namespace posenc
