#pragma once

#include <concepts>
#include <type_traits>
#include <utility>
#include <vector>

#include "posenc/core/matrix.hpp"
#include "posenc/core/view.hpp"

namespace posenc::detail {

template <class T>
using WeightsMap =
    Eigen::Map<const RowMatrix<T>, Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

template <class X>
inline constexpr bool may_own_elements = std::derived_from<X, Eigen::PlainObjectBase<X>>;

/// A Ref to const keeps a hidden copy of whatever does not match its layout.
template <class Plain, int Options, class Stride>
inline constexpr bool may_own_elements<Eigen::Ref<const Plain, Options, Stride>> = true;

/// The trained table of an encoder: its own row-major copy, or the caller's memory.
template <class T>
class Weights {
 public:
  Weights(Index rows, Index cols) : owned_(static_cast<std::size_t>(rows * cols)), cols_(cols) {}

  template <class Matrix>
  static Weights copy(const char* call, const Eigen::DenseBase<Matrix>& matrix) {
    static_assert(Takes<T, ScalarOf<Matrix>>,
                  "posenc: pass weights of the encoder's scalar type. A float encoder also takes "
                  "Eigen::half and Eigen::bfloat16");
    check_size(call, matrix.rows(), matrix.cols());
    Weights weights(matrix.rows(), matrix.cols());
    // Not cast(): g++ 12 warns falsely about its vectorised copy into a very small table.
    weights.mutable_map(call) = matrix.derived().matrix().unaryExpr(
        [](ScalarOf<Matrix> value) { return static_cast<T>(value); });
    return weights;
  }

  template <class Matrix>
  static Weights borrow(const char* call, Matrix&& matrix) {
    using Plain = std::remove_cvref_t<Matrix>;
    static_assert(
        Direct<Matrix> && std::same_as<ScalarOf<Matrix>, T>,
        "posenc: pass view an Eigen matrix with direct access, of the encoder's scalar type");
    static_assert(std::is_lvalue_reference_v<Matrix> || !may_own_elements<Plain>,
                  "posenc: view would outlive this temporary matrix; pass it to the constructor, "
                  "which copies");
    check_size(call, matrix.rows(), matrix.cols());
    Weights weights(0, matrix.cols());
    weights.borrowed_ = view_of<const T>(matrix);
    return weights;
  }

  static void check_size(const char* call, Index rows, Index cols) {
    require_at_least(call, "the table's rows", rows, 1);
    check_row_count(call, "the table's rows", rows);
    require_within(call, "the table's columns", cols, 1, max_width);
  }

  [[nodiscard]] Index rows() const { return elements().rows; }
  [[nodiscard]] Index cols() const { return cols_; }

  [[nodiscard]] View<const Stored<T>> view() const {
    const View<const T> all = elements();
    return {reinterpret_cast<const Stored<T>*>(all.data), all.rows, all.cols, all.row_stride,
            all.col_stride};
  }

  [[nodiscard]] WeightsMap<T> map() const {
    const View<const T> all = elements();
    return {all.data, all.rows, all.cols, {all.row_stride, all.col_stride}};
  }

  [[nodiscard]] Eigen::Map<RowMatrix<T>> mutable_map(const char* call) {
    if (borrowed_.data != nullptr)
      fail(call, {"the weights are borrowed; write to the matrix that owns them"});
    return {owned_.data(), rows(), cols_};
  }

 private:
  [[nodiscard]] View<const T> elements() const {
    if (borrowed_.data != nullptr) return borrowed_;
    return {owned_.data(), static_cast<Index>(owned_.size()) / cols_, cols_, cols_, 1};
  }

  std::vector<T> owned_;
  View<const T> borrowed_{};
  Index cols_;
};

}  // namespace posenc::detail
