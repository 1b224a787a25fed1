#pragma once

#include "posenc/core/matrix.hpp"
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
  const Index patches = detail::checked_patches(call, grid);

  const Index half = dim / 2;
  const SinusoidalPE<T> axis(half, {.base = options.base, .layout = Pairing::Halves});
  const RowMatrix<T> waves = axis.table(detail::greater(grid.rows, grid.cols));
  const Index row_channel = options.first_axis == GridAxis::Row ? 0 : half;
  RowMatrix<T> table = RowMatrix<T>::Zero(options.class_rows + patches, dim);
  for (Index patch = 0; patch < patches; ++patch) {
    auto row = table.row(options.class_rows + patch);
    row.segment(row_channel, half) = waves.row(patch / grid.cols);
    row.segment(half - row_channel, half) = waves.row(patch % grid.cols);
  }
  return table;
}

}  // namespace posenc
