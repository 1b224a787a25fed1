#pragma once

#include "posenc/detail/rotary/rotation_calls.hpp"
#include "posenc/frequencies/rope_options.hpp"
#include "posenc/kernels/instruction_set.hpp"

namespace posenc {

// The calls that both classes inherit are in detail/rotary/rotation_calls.hpp.

template <class T>
class RoPE;

template <class T>
class Rotation;

/// Some consecutive tokens of a `Rotation`, borrowed by `Rotation::rows`. It applies their angles
/// with the same calls as a whole rotation.
template <class T>
class RotationRows : public detail::RotationCalls<T, detail::PreparedRows<detail::Compute<T>>> {
 public:
  /// Borrows some of these tokens in turn.
  /// \param first The first token, counted from the start of this slice.
  /// \param count How many tokens to take.
  /// \throws Error if they do not all lie within this slice.
  [[nodiscard]] RotationRows rows(Index first, Index count) const {
    return RotationRows(this->prepared().slice(first, count));
  }

 private:
  friend class Rotation<T>;
  using Rows = detail::PreparedRows<detail::Compute<T>>;

  explicit RotationRows(const Rows& slice) : detail::RotationCalls<T, Rows>(slice) {}
};

/// RoPE's sines and cosines for one batch of positions, computed once and applied in every layer.
/// Engines call this a cos/sin cache.
///
/// `RoPE::rotation` makes one, and its calls give the same bits as those of the `RoPE`. It owns its
/// data, threads may share a const one, and a move leaves it empty.
template <class T>
class Rotation : public detail::RotationCalls<T, detail::PreparedAngles<detail::Compute<T>>> {
  static_assert(detail::check_scalar<T>());

 public:
  /// Makes an empty rotation, for `RoPE::refill` or `import_tables()` to fill.
  Rotation() = default;

  /// Borrows some of the tokens, such as one sequence or one chunk of a prefill. The result is
  /// valid until this rotation is refilled or destroyed.
  /// \param first The first token, counted from 0.
  /// \param count How many tokens to take.
  /// \throws Error if they do not all lie within the rotation.
  [[nodiscard]] RotationRows<T> rows(Index first, Index count) const& POSENC_DETAIL_LIFETIMEBOUND {
    return RotationRows<T>(this->prepared().slice(first, count));
  }
  void rows(Index, Index) const&& = delete;  // the slice would outlive this temporary

  /// Takes the angles from tables of your own, as ONNX's RotaryEmbedding does with its `cos_cache`,
  /// `sin_cache` and `position_ids`. It copies the rows, and allocates only to grow. The pairs
  /// form over all the rotating channels, as if `RoPEOptions::pairing_groups` were 1.
  /// \param head_dim The channels of one head. The first 2 * pairs of them rotate.
  /// \param pairing Which two channels form a pair.
  /// \param cos,sin Matrices of positions x pairs, or tensors with one head. They are `double` for
  ///   a `double` rotation, and otherwise `float` or 16-bit.
  /// \param ids For each token, its row in the tables.
  /// \throws Error if the tables differ in shape, if they have no pairs or more than fit
  ///   `head_dim`, if `ids` is `starting_at()`, if an id is not a row of the tables, or if a
  ///   tensor's rows are not evenly spaced.
  template <class Cos, class Sin>
  void import_tables(Index head_dim, Pairing pairing, const Cos& cos, const Sin& sin,
                     Positions ids) {
    const Index count = detail::PositionReader::listed_tokens(import_call, ids);
    this->storage().import_rows(import_call, head_dim, pairing, table(cos), table(sin),
                                {import_call, ids, count}, true);
  }

  /// Takes the angles from tables that have one row per token.
  /// \param head_dim,pairing As for the call with `ids`.
  /// \param cos,sin Matrices of tokens x pairs, or tensors with one head.
  /// \throws Error if the call with `ids` would refuse the tables.
  template <class Cos, class Sin>
  void import_tables(Index head_dim, Pairing pairing, const Cos& cos, const Sin& sin) {
    const auto cos_view = table(cos);
    const detail::PositionReader each_row(import_call, starting_at(0), cos_view.rows);
    this->storage().import_rows(import_call, head_dim, pairing, cos_view, table(sin), each_row,
                                false);
  }

 private:
  friend class RoPE<T>;
  using C = detail::Compute<T>;

  static constexpr const char* import_call = "Rotation::import_tables";

  template <class X>
  static auto table(const X& x) {
    return detail::as_table(import_call, detail::readable_data<C>(x));
  }
};

}  // namespace posenc
