// Checks on the shape and the memory of matrices and tensors.
#pragma once

#include <string>
#include <type_traits>

#include "posenc/detail/base/checks.hpp"
#include "posenc/detail/base/footprint.hpp"
#include "posenc/detail/base/view.hpp"

namespace posenc::detail {

POSENC_DETAIL_COLD inline std::string joined(std::initializer_list<Index> numbers,
                                             const char* between) {
  std::string text;
  for (const Index number : numbers) {
    if (!text.empty()) text += between;
    MessagePiece(number).append_to(text);
  }
  return text;
}

template <class T>
std::string text_of(const View<T>& matrix) {
  return joined({matrix.rows, matrix.cols}, " x ");
}

template <class T>
std::string text_of(const BatchView<T>& tensor) {
  return joined({tensor.batch, tensor.tokens, tensor.heads, tensor.channels}, " x ");
}

/// Ends a message about a wrong width.
template <class T>
const char* width_hint(const View<T>& view) {
  return view.cols == 1 ? ". A column vector is tokens of one channel: pass .transpose()"
                        : ". Rows are tokens and columns are channels";
}

template <class T>
void check_width(const char* call, const View<T>& view, Index width) {
  if (view.cols != width) {
    fail(call, {"the matrix must have ", width, " columns, got ", view.cols, width_hint(view)});
  }
}

template <class T>
void check_shape(const char* call, const char* name, const View<T>& view, Index rows, Index cols) {
  if (view.rows != rows || view.cols != cols) {
    fail(call, {name, " must be ", rows, " x ", cols, ", got ", view.rows, " x ", view.cols});
  }
}

template <class T>
POSENC_DETAIL_COLD void check_unusual_strides(const char* call, View<T> view) {
  if (Footprint(view).overlaps_itself()) {
    fail(call, {"a matrix must not overlap itself, but this one is ", view.rows, " x ", view.cols,
                " with strides ", view.row_stride, " and ", view.col_stride});
  }
}

/// No two elements may have one address.
template <class T>
POSENC_DETAIL_INLINE void check_strides(const char* call, const View<T>& view) {
  const bool plain = (view.col_stride == 1 && view.row_stride >= view.cols) ||
                     (view.row_stride == 1 && view.col_stride >= view.rows);
  if (!plain) check_unusual_strides(call, view);
}

template <class T>
POSENC_DETAIL_COLD void check_unusual_strides(const char* call, BatchView<T> view) {
  if (Footprint(view).overlaps_itself()) {
    fail(call,
         {"a tensor must not overlap itself, but this one is ", text_of(view), " with strides ",
          joined({view.batch_stride, view.token_stride, view.head_stride, view.channel_stride},
                 ", ")});
  }
}

template <class T>
POSENC_DETAIL_INLINE void check_strides(const char* call, const BatchView<T>& view) {
  // In the usual layouts, each stride is at least the span of the dimensions inside it, which rules
  // out an overlap. Only other layouts need the exact test.
  bool plain = view.channel_stride == 1;
  Index span = view.channels;
  const auto nest = [&](Index count, Index stride) {
    plain = plain && (count <= 1 || stride >= span);
    span += (count - 1) * stride;
  };
  if (view.head_stride <= view.token_stride) {
    nest(view.heads, view.head_stride);
    nest(view.tokens, view.token_stride);
  } else {
    nest(view.tokens, view.token_stride);
    nest(view.heads, view.head_stride);
  }
  nest(view.batch, view.batch_stride);
  if (!plain) check_unusual_strides(call, view.copy());
}

/// Refuses two views that share a byte. Each is a View or a BatchView.
template <class A, class B>
void check_apart(const char* call, const char* rule, const A& a, const B& b) {
  if (Footprint(a).overlaps(b)) {
    fail(call, {rule, ", but the ", text_of(a), " and the ", text_of(b), " overlap"});
  }
}

/// Whether two folded views of one shape are the same elements in the same places.
template <class A, class B>
bool same_view(const BatchView<A>& a, const BatchView<B>& b) {
  if constexpr (std::is_same_v<const A, const B>) {
    return a.data == b.data && a.batch == b.batch && a.batch_stride == b.batch_stride &&
           (a.tokens == 1 || a.token_stride == b.token_stride) &&
           (a.heads == 1 || a.head_stride == b.head_stride) && a.channel_stride == b.channel_stride;
  } else {
    return false;
  }
}

/// Embeddings of this width, as a batch with one head.
template <class T>
BatchView<T> as_embeddings(const char* call, const View<T>& matrix, Index width) {
  check_width(call, matrix, width);
  return BatchView<T>::of(matrix, 1, width);
}

template <class T>
BatchView<T> as_embeddings(const char* call, const BatchView<T>& tensor, Index width) {
  if (tensor.heads != 1 || tensor.channels != width) {
    fail(call, {"the tensor must have one head and a dim of ", width, ", got ", text_of(tensor)});
  }
  return tensor;
}

}  // namespace posenc::detail
