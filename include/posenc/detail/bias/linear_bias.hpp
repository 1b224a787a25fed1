// ALiBi's slopes, and one head's bias as driver.hpp takes it.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "posenc/detail/math/scheme.hpp"
#include "posenc/detail/simd/targets.hpp"

namespace posenc::detail {

/// A geometric series for the largest power of two of the heads. The other heads get the slopes
/// that fall halfway between its terms.
inline std::vector<double> geometric_slopes(std::size_t heads, double max_bias) {
  const std::size_t series = std::bit_floor(heads);
  std::vector<double> slopes(heads);
  for (std::size_t head = 0; head < heads; ++head) {
    const double term =
        head < series ? static_cast<double>(head + 1) : static_cast<double>(head - series) + 0.5;
    slopes[head] = std::exp2(-max_bias * term / static_cast<double>(series));
  }
  return slopes;
}

/// slope * |distance|, multiplied in double and rounded to C.
template <class C>
struct LinearBias {
  double slope;

  using Listed = LinearBias;

  static bool takes_lists() { return true; }

  [[nodiscard]] LinearBias transposed() const { return *this; }

  [[nodiscard]] C at(Position row, Position col) const {
    return static_cast<C>(product(slope, pinned(distance_between(row, col))));
  }

  template <Write W, class D>
  void write_run(std::int64_t first, D* to, Index count) const {
    write<W>({nullptr, -static_cast<double>(first), slope}, to, count);
  }

  template <class D>
  void add(const std::int32_t* offsets, std::int64_t own, D* to, Index count) const {
    write<Write::Add>({offsets, static_cast<double>(own), slope}, to, count);
  }

 private:
  template <Write W, class D>
  static void write(LinearBiasRow row, D* to, Index count) {
    dispatch<C>(count, [&](auto target) { write_linear_bias<W>(target, row, to, count); });
  }
};

}  // namespace posenc::detail
