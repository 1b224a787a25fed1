// Resizes a learned table along one axis, or as a grid of patches. taps.hpp gives the weights.
#pragma once

#include <cstdint>
#include <vector>

#include "posenc/detail/base/view.hpp"
#include "posenc/detail/math/float16.hpp"
#include "posenc/detail/positions/patches.hpp"
#include "posenc/detail/tables/taps.hpp"

namespace posenc::detail {

/// Row i of `to` is the weighted sum of the rows of `from` that `taps[i]` names. It is summed in
/// double.
template <class S, class D>
void resample_rows(View<const S> from, const std::vector<Taps>& taps, View<D> to) {
  for (Index row = 0; row < to.rows; ++row) {
    for (Index col = 0; col < to.cols; ++col) {
      double sum = 0.0;
      for (const Tap& tap : taps[static_cast<std::size_t>(row)])
        sum += tap.weight * static_cast<double>(load_one(from.at(tap.source, col)));
      store_one(to.at(row, col), static_cast<Compute<D>>(sum));
    }
  }
}

/// One axis of a grid of patches that are listed row by row.
struct ResampledAxis {
  Index old_size;
  std::vector<Taps> taps;  // one for each new index along the axis

  [[nodiscard]] Index new_size() const { return std::ssize(taps); }
};

/// Resamples one axis and then the other, through a grid in double. The axis that leaves the
/// smaller grid goes first. That grid is then no larger than the old or the new one, and the time
/// grows with their sizes, not with their product.
template <class S, class D>
void resample_grid(View<const S> from, const ResampledAxis& rows, const ResampledAxis& cols,
                   View<D> to) {
  const bool rows_first = std::int64_t{rows.new_size()} * cols.old_size <=
                          std::int64_t{rows.old_size} * cols.new_size();
  const ResampledAxis& first = rows_first ? rows : cols;
  const ResampledAxis& second = rows_first ? cols : rows;
  // One row of a grid that is `width` wide, or one column of it.
  const auto line = []<class T>(const View<T>& grid, Index width, bool column, Index index) {
    return column ? View<T>{grid.at(index, 0), grid.rows / width, grid.cols,
                            width * grid.row_stride, grid.col_stride}
                  : grid.middle_rows(index * width, width);
  };
  const Index patches = first.new_size() * second.old_size;
  std::vector<double> space(static_cast<std::size_t>(patches) * static_cast<std::size_t>(to.cols));
  const View<double> between{space.data(), patches, to.cols, to.cols, 1};
  const Index width = rows_first ? cols.old_size : cols.new_size();
  for (Index i = 0; i < second.old_size; ++i) {
    resample_rows(line(from, cols.old_size, rows_first, i), first.taps,
                  line(between, width, rows_first, i));
  }
  for (Index i = 0; i < first.new_size(); ++i) {
    resample_rows(line(between.read_only(), width, !rows_first, i), second.taps,
                  line(to, cols.new_size(), !rows_first, i));
  }
}

/// Copies a grid that is listed row by row into one that is listed block by block.
template <class T>
void copy_in_merge_order(View<const T> from, Grid grid, Index merge, View<T> to) {
  for (Index index = 0; index < to.rows; ++index) {
    const Patch patch = patch_at(grid, merge, index);
    copy_elements(from.middle_rows(patch.row * grid.cols + patch.col, 1), to.middle_rows(index, 1));
  }
}

}  // namespace posenc::detail
