// Shapes and strides, from the ways in which other libraries give them.
#pragma once

#include <array>
#include <cstdint>

#include "posenc/detail/base/checks.hpp"
#include "posenc/tensors/shape.hpp"

namespace posenc::detail {

inline void check_layout(const char* call, Layout layout) {
  require_enumerator(call, "layout must be TokensFirst or HeadsFirst", layout, Layout::HeadsFirst);
}

/// A tensor's bytes must be countable in an Index, so that no later product can overflow. It
/// takes no pointer, because g++ would warn that an output is read before it is written.
inline void check_tensor(const char* call, bool is_null, Index element_bytes, const Shape& shape,
                         const Strides& strides) {
  const std::array<Index, 4> sizes{shape.batch, shape.tokens, shape.heads, shape.dim};
  const std::array<Index, 4> steps{strides.batch, strides.token, strides.head, strides.channel};
  // In double, which is exact enough for a limit with a factor of two to spare, and cannot wrap.
  double elements = 1.0;
  double span = 0.0;
  bool negative = false;
  bool empty = false;
  for (std::size_t i = 0; i < 4; ++i) {
    negative = negative || sizes[i] < 0;
    empty = empty || sizes[i] == 0;
    if (sizes[i] <= 1) continue;
    elements *= static_cast<double>(sizes[i]);
    span += static_cast<double>(sizes[i] - 1) * std::abs(static_cast<double>(steps[i]));
  }
  const double limit = static_cast<double>(PTRDIFF_MAX / 2) / static_cast<double>(element_bytes);
  if (negative || elements > limit || span > limit) {
    fail(call, {"a tensor's sizes must not be negative, and it must fit in memory; got ", sizes[0],
                " x ", sizes[1], " x ", sizes[2], " x ", sizes[3], " with strides ", steps[0], ", ",
                steps[1], ", ", steps[2], " and ", steps[3]});
  }
  if (is_null && !empty) fail(call, {"the data of a tensor must not be null"});
}

/// The sizes and strides of four indices, in the order that a `Layout` names. A tensor of three
/// has a batch of 1 in front.
struct Indices {
  std::array<Index, 4> sizes{1, 1, 1, 1};
  std::array<Index, 4> strides{};

  /// Sets strides that leave no gaps, with the last or the first index running fastest. A product
  /// that wraps is refused by `check_tensor`, on the sizes alone.
  void make_dense(bool last_fastest) {
    std::size_t stride = 1;
    for (std::size_t i = 0; i < 4; ++i) {
      const std::size_t index = last_fastest ? 3 - i : i;
      strides[index] = static_cast<Index>(stride);
      stride *= static_cast<std::size_t>(sizes[index]);
    }
  }

  /// Swaps heads and tokens if need be. It is its own inverse.
  static std::array<Index, 4> reordered(std::array<Index, 4> values, Layout layout) {
    if (layout == Layout::HeadsFirst) std::swap(values[1], values[2]);
    return values;
  }

  [[nodiscard]] Shape shape(Layout layout) const {
    const auto [batch, tokens, heads, dim] = reordered(sizes, layout);
    return {batch, tokens, heads, dim};
  }

  [[nodiscard]] Strides named_strides(Layout layout) const {
    const auto [batch, token, head, channel] = reordered(strides, layout);
    return {batch, token, head, channel};
  }
};

}  // namespace posenc::detail
