#pragma once

#include "posenc/core/matrix.hpp"
#include "posenc/detail/positions/patches.hpp"
#include "posenc/encoders/sinusoidal.hpp"
#include "posenc/positions/grid.hpp"

namespace posenc {

enum class GridAxis { Row, Column };

/// The defaults are ViT-MAE's, which also has one class row.
struct SinusoidalGridOptions {
  double base = 10000.0;
  GridAxis first_axis = GridAxis::Column;
  Index class_rows = 0;  ///< Rows of zeros before the patches.
};

/// The 2-D table of ViT-MAE, one row a patch, with w = base^(-4i/dim):
///
///     | sin(first w) | cos(first w) | sin(second w) | cos(second w) |
///
/// Hand it to `LearnedPE` to use it as an encoder.
template <class T>
RowMatrix<T> sinusoidal_grid(Index dim, Grid grid, const SinusoidalGridOptions& options = {}) {
  const char* call = "sinusoidal_grid";
  detail::require_within(call, "dim", dim, 4, detail::max_width);
  if (dim % 4 != 0) detail::fail(call, {"dim must be a multiple of 4, got ", dim});
  detail::require_within(call, "class_rows", options.class_rows, 0, detail::max_width);
  detail::require_enumerator(call, "first_axis must be Row or Column", options.first_axis,
                             GridAxis::Column);
  const std::int64_t patches = detail::checked_patches(call, grid);

  const Index half = dim / 2;
  const SinusoidalPE<T> axis(half, {.base = options.base, .layout = Pairing::Halves});
  const RowMatrix<T> per_axis = axis.table((std::max)(grid.rows, grid.cols));
  const Index row_channel = options.first_axis == GridAxis::Row ? 0 : half;
  RowMatrix<T> table = detail::new_matrix<T>(call, "the rows", options.class_rows + patches, dim);
  table.topRows(detail::eigen_index(options.class_rows)).setZero();
  for (Index patch = 0; patch < patches; ++patch) {
    T* row = table.data() + (options.class_rows + patch) * dim;
    std::copy_n(per_axis.data() + patch / grid.cols * half, half, row + row_channel);
    std::copy_n(per_axis.data() + patch % grid.cols * half, half, row + half - row_channel);
  }
  return table;
}

}  // namespace posenc
