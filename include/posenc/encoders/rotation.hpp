#pragma once

#include "posenc/encoders/rotation_calls.hpp"
#include "posenc/frequencies/rope_options.hpp"
#include "posenc/kernels/instruction_set.hpp"

namespace posenc {

template <class T>
class RoPE;

template <class T>
class Rotation;

/// Some rows of a `Rotation`, which it borrows. It has the calls in rotation_calls.hpp.
template <class T>
class RotationRows : public detail::RotationCalls<T, detail::PreparedRows<detail::Compute<T>>> {
 public:
  /// Fewer rows still.
  [[nodiscard]] RotationRows rows(Index first, Index count) const {
    return RotationRows(this->prepared().slice(first, count));
  }

 private:
  friend class Rotation<T>;
  using Rows = detail::PreparedRows<detail::Compute<T>>;

  explicit RotationRows(const Rows& slice) : detail::RotationCalls<T, Rows>(slice) {}
};

/// RoPE's sines and cosines for one batch of positions, computed once and applied in every layer.
/// It has the calls in rotation_calls.hpp, which give the same bits as `RoPE` does. It owns its
/// data, threads may share a const one, and a move leaves it empty.
template <class T>
class Rotation : public detail::RotationCalls<T, detail::PreparedAngles<detail::Compute<T>>> {
  static_assert(detail::check_scalar<T>());

 public:
  /// Empty, for `RoPE::refill` or `import_tables`.
  Rotation() = default;

  /// Borrows `count` rows, until this rotation is refilled or destroyed.
  [[nodiscard]] RotationRows<T> rows(Index first, Index count) const& POSENC_DETAIL_LIFETIMEBOUND {
    return RotationRows<T>(this->prepared().slice(first, count));
  }
  void rows(Index, Index) const&& = delete;  // the slice would outlive this temporary

  /// Takes token t's angles from row `ids[t]` of two tables with one column per pair, as ONNX's
  /// RotaryEmbedding does. It allocates only to grow.
  template <class Cos, class Sin>
  void import_tables(Index head_dim, Pairing pairing, const Cos& cos, const Sin& sin,
                     Positions ids) {
    const Index count = detail::PositionReader::listed_tokens(import_call, ids);
    this->storage().import_rows(import_call, head_dim, pairing, table(cos), table(sin),
                                {import_call, ids, count}, true);
  }

  /// The same, with one row of the tables for each token.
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
