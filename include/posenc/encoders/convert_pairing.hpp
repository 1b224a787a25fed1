#pragma once

#include <optional>
#include <type_traits>
#include <vector>

#include "posenc/core/matrix.hpp"
#include "posenc/core/pairing.hpp"
#include "posenc/detail/eigen/views.hpp"
#include "posenc/detail/rotary/head_shape.hpp"
#include "posenc/encoders/heads.hpp"
#include "posenc/frequencies/rope_options.hpp"

namespace posenc {

struct ConvertOptions {
  std::optional<Index> rotary_dim{};
  Heads heads{};  ///< Counted in rows.
};

/// Reorders the rows of a query or key projection that was trained for one pairing, in place, so
/// that RoPE with the other gives the same scores.
///
/// Rows are output channels, as checkpoints store them; their number gives the head count. A bias
/// or a query/key norm is a column vector. Elements may be of any type, quantised ones included.
template <class X>
void convert_pairing(X&& weights, Index head_dim, Pairing from, Pairing to,
                     const ConvertOptions& options = {}) {
  static_assert(detail::Writable<X>,
                "posenc: pass convert_pairing a mutable Eigen matrix with direct access");
  const char* call = "convert_pairing";
  using Element = detail::ScalarOf<X>;
  const auto view = detail::view_of<Element>(weights);
  detail::check_strides(call, view);
  detail::check_pairing(call, from);
  detail::check_pairing(call, to);
  const Index pairs = detail::checked_pairs(call, head_dim, options.rotary_dim);
  const detail::HeadLayout heads =
      detail::checked_layout(call, options.heads, head_dim, view.rows, "rows",
                             ". Rows are output channels: pass .transpose() if columns are");

  const auto channel = [pairs](Pairing pairing, Index slot) {
    return pairing == Pairing::Interleaved ? slot : slot / 2 + slot % 2 * pairs;
  };
  std::vector<Element> old(static_cast<std::size_t>(2 * pairs));
  for (Index head = 0; head < heads.count; ++head) {
    const Index first = head * heads.stride + heads.offset;
    for (Index col = 0; col < view.cols; ++col) {
      Index slot = 0;
      for (Element& value : old) value = *view.at(first + channel(from, slot++), col);
      slot = 0;
      for (const Element& value : old) *view.at(first + channel(to, slot++), col) = value;
    }
  }
}

}  // namespace posenc
