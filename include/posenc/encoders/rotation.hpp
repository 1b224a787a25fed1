#pragma once

#include <cstddef>
#include <limits>
#include <utility>

#include "posenc/core/aligned.hpp"
#include "posenc/core/matrix.hpp"
#include "posenc/encoders/rotary_pass.hpp"
#include "posenc/frequencies/rope_options.hpp"

namespace posenc {

template <class T>
class RoPE;

template <class T>
class Rotation;

/// Some rows of a `Rotation`, which it borrows. It applies as the whole does.
template <class T>
class RotationRows {
 public:
  using Scalar = T;

  [[nodiscard]] Index tokens() const { return table_.rows; }

  [[nodiscard]] RotationRows rows(Index first, Index count) const {
    if (first < 0 || count < 0 || first > tokens() - count) {
      detail::fail("Rotation::rows", {"the slice must lie within the ", tokens(), " tokens, got ",
                                      count, " from row ", first});
    }
    detail::View<const C> slice = table_;
    slice.rows = count;
    if (count > 0) slice.data = table_.at(first, 0);
    return {shape_, slice};
  }

  template <class X>
  void apply(X&& x, Heads heads = {}, Executor executor = {}) const {
    const char* call = "Rotation::apply";
    rotate(call, detail::RotaryTarget(call, shape(call), detail::writable<T>(call, x), heads),
           executor);
  }

  template <class Source, class Destination>
  void apply_to(const Source& source, Destination&& destination, Heads heads = {},
                Executor executor = {}) const {
    const char* call = "Rotation::apply_to";
    rotate(call,
           detail::RotaryTarget(call, shape(call), detail::readable<T>(source),
                                detail::writable<T>(call, destination), heads),
           executor);
  }

  template <class X>
  void backward(X&& gradient, Heads heads = {}, Executor executor = {}) const {
    const char* call = "Rotation::backward";
    rotate(call,
           detail::RotaryTarget(call, shape(call), detail::writable<T>(call, gradient), heads,
                                detail::Direction::Backward),
           executor);
  }

  /// Writes the cosines and sines, attention factor included, into two matrices of tokens x pairs:
  /// ONNX's cos_cache and sin_cache.
  template <class Cos, class Sin>
  void export_tables(Cos&& cos, Sin&& sin) const {
    const char* call = "Rotation::export_tables";
    const auto cos_view = detail::writable<C>(call, cos);
    const auto sin_view = detail::writable<C>(call, sin);
    detail::check_shape(call, "cos", cos_view, tokens(), shape_.pairs);
    detail::check_shape(call, "sin", sin_view, tokens(), shape_.pairs);
    detail::check_apart(call, "cos and sin must be apart", cos_view, sin_view);
    if (cos_view.empty()) return;
    detail::transfer_block<detail::Write::Assign>(table_.middle_cols(0, shape_.pairs), sin_view);
    detail::transfer_block<detail::Write::Assign>(table_.middle_cols(table_.cols / 2, shape_.pairs),
                                                  cos_view);
  }

 private:
  friend class Rotation<T>;
  using C = detail::Compute<T>;

  RotationRows(const detail::HeadShape& shape, detail::View<const C> table)
      : shape_(shape), table_(table) {}

  [[nodiscard]] const detail::HeadShape& shape(const char* call) const {
    if (shape_.pairs == 0) detail::fail(call, {"the rotation is empty; RoPE::refill fills it"});
    return shape_;
  }

  template <class Target>
  void rotate(const char* call, const Target& target, const Executor& executor) const {
    const Index rows = target.destination().rows;
    if (rows != tokens())
      detail::fail(call, {"the matrix must have the rotation's ", tokens(), " rows, got ", rows});
    detail::rotate_matrix(target, {.table = table_}, executor);
  }

  detail::HeadShape shape_;
  detail::View<const C> table_;
};

/// RoPE's sines and cosines for one batch of positions, computed once and applied in every layer.
/// It gives the same bits as `RoPE` does. It owns its data, and threads may share a const one.
template <class T>
class Rotation {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;

  /// Empty, for `RoPE::refill` or `import_tables`.
  Rotation() = default;

  [[nodiscard]] Index tokens() const {
    return table_.empty() ? 0 : static_cast<Index>(table_.size()) / row_length();
  }
  [[nodiscard]] Index head_dim() const { return shape_.head_dim; }
  [[nodiscard]] Index rotary_dim() const { return 2 * shape_.pairs; }
  [[nodiscard]] Pairing pairing() const { return shape_.pairing; }

  /// Borrows `count` rows, until this rotation is refilled or destroyed.
  [[nodiscard]] RotationRows<T> rows(Index first, Index count) const& {
    return all().rows(first, count);
  }
  void rows(Index, Index) const&& = delete;  // the slice would outlive this temporary

  template <class X>
  void apply(X&& x, Heads heads = {}, Executor executor = {}) const {
    all().apply(x, heads, executor);
  }

  template <class Source, class Destination>
  void apply_to(const Source& source, Destination&& destination, Heads heads = {},
                Executor executor = {}) const {
    all().apply_to(source, destination, heads, executor);
  }

  template <class X>
  void backward(X&& gradient, Heads heads = {}, Executor executor = {}) const {
    all().backward(gradient, heads, executor);
  }

  template <class Cos, class Sin>
  void export_tables(Cos&& cos, Sin&& sin) const {
    all().export_tables(cos, sin);
  }

  /// Takes token t's angles from row `ids[t]` of two tables with one column a pair, as ONNX's
  /// RotaryEmbedding does. It allocates only to grow.
  template <class Cos, class Sin>
  void import_tables(Index head_dim, Pairing pairing, const Cos& cos, const Sin& sin,
                     Positions ids) {
    const Index count = detail::PositionReader::listed_tokens(import_call, ids);
    import_rows(head_dim, pairing, detail::readable<C>(cos), detail::readable<C>(sin),
                {import_call, ids, count});
  }

  /// The same, with one row of the tables for each token.
  template <class Cos, class Sin>
  void import_tables(Index head_dim, Pairing pairing, const Cos& cos, const Sin& sin) {
    const auto cos_view = detail::readable<C>(cos);
    import_rows(head_dim, pairing, cos_view, detail::readable<C>(sin),
                {import_call, starting_at(0), cos_view.rows});
  }

 private:
  friend class RoPE<T>;
  using C = detail::Compute<T>;

  static constexpr const char* import_call = "Rotation::import_tables";

  static Index row_length(const detail::HeadShape& shape) {
    return 2 * detail::round_up(shape.pairs, detail::widest_vector);
  }
  [[nodiscard]] Index row_length() const { return row_length(shape_); }

  [[nodiscard]] RotationRows<T> all() const {
    return {shape_, {table_.data(), tokens(), row_length(), row_length(), 1}};
  }

  detail::View<C> reshape(const detail::HeadShape& shape, Index count) {
    const Index length = row_length(shape);
    table_.resize(static_cast<std::size_t>(count * length));
    shape_ = shape;
    return {table_.data(), count, length, length, 1};
  }

  template <class Cos, class Sin>
  void import_rows(Index head_dim, Pairing pairing, detail::View<const Cos> cos,
                   detail::View<const Sin> sin, const detail::PositionReader& ids) {
    detail::check_pairing(import_call, pairing);
    const Index pairs = detail::checked_pairs(import_call, head_dim, 2 * cos.cols);
    detail::check_shape(import_call, "sin", sin, cos.rows, pairs);
    ids.require_whole(import_call);
    if (ids.lowest() < 0 || ids.highest() >= cos.rows) {
      detail::fail(import_call, {"position ", ids.lowest() < 0 ? ids.lowest() : ids.highest(),
                                 " is outside the tables' ", cos.rows, " rows"});
    }
    const detail::View<C> table = reshape({head_dim, pairs, pairs, pairing}, ids.tokens());
    for (Index token = 0; token < ids.tokens(); ++token) {
      const auto row = static_cast<Index>(ids.at(token).whole);
      detail::transfer_block<detail::Write::Assign>(sin.middle_rows(row, 1),
                                                    table.block(token, 0, 1, pairs));
      detail::transfer_block<detail::Write::Assign>(cos.middle_rows(row, 1),
                                                    table.block(token, table.cols / 2, 1, pairs));
    }
    for (C& value : table_) detail::drop_nan_payload(value);
  }

  detail::HeadShape shape_;
  detail::AlignedVector<C> table_;
};

}  // namespace posenc
