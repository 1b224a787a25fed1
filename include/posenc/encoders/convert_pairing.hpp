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

/// The options of `convert_pairing()`, for a model that rotates only part of each head.
struct ConvertOptions {
  std::optional<Index> rotary_dim{};  ///< How many leading channels of a head rotate; all if unset.
  Heads heads{};                      ///< Where the heads lie, counted in rows of the weights.
};

/// Reorders the rows of a query or key projection in place, so that RoPE with another pairing gives
/// the same scores. This is the permutation between NeoX style and GPT-J style checkpoints.
///
/// Convert the projection's bias and any per-channel query or key norm too, as column vectors.
/// Under `RoPEOptions::pairing_groups`, pass the width of one group as `head_dim`.
/// \param weights An Eigen matrix of (heads * head_dim) x inputs, whose rows are output channels,
///   as checkpoints store them. Its elements may be of any type, quantised ones included.
/// \param head_dim The channels of one head.
/// \param from The pairing that the weights are in now.
/// \param to The pairing that they are to be used with.
/// \param options The part of each head that rotates.
/// \throws Error if `RoPE`'s constructor would refuse `head_dim` or `rotary_dim`, or if the rows
///   are not a whole number of heads, as `Heads` describes.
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
