#pragma once

#include "posenc/core/matrix.hpp"
#include "posenc/detail/eigen/views.hpp"
#include "posenc/detail/rotary/out_of_place.hpp"
#include "posenc/detail/rotary/prepared.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/frequencies/rope_options.hpp"

namespace posenc {

template <class T>
class RoPE;

template <class T>
class Rotation;

/// Some rows of a `Rotation`, which it borrows. Its calls are those of the whole.
template <class T>
class RotationRows {
 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::QueriesAndKeys;

  [[nodiscard]] Index tokens() const { return prepared_.table.rows; }

  [[nodiscard]] RotationRows rows(Index first, Index count) const {
    const Index all = tokens();
    if (first < 0 || count < 0 || first > all - count) {
      detail::fail("Rotation::rows", {"the slice must lie within the ", all, " tokens, got ", count,
                                      " from row ", first});
    }
    return RotationRows(prepared_.middle_rows(first, count));
  }

  template <class X>
  void apply(X&& x, Heads heads = {}, const Executor& executor = {}) const {
    const char* call = "Rotation::apply";
    driver().run(executor, in_place(call, x, heads));
  }

  template <class Source, class Destination>
  void apply_to(const Source& source, Destination&& destination, Heads heads = {},
                const Executor& executor = {}) const {
    const char* call = "Rotation::apply_to";
    const auto operand = detail::from_into(call, shape(call), heads, detail::readable<T>(source),
                                           detail::writable<T>(call, destination));
    check_rows(call, operand.rows());
    detail::rotate_into(driver(), executor, operand);
  }

  template <class X>
  void backward(X&& gradient, Heads heads = {}, const Executor& executor = {}) const {
    const char* call = "Rotation::backward";
    driver(detail::Direction::Backward).run(executor, in_place(call, gradient, heads));
  }

  template <class Q, class K>
  void encode_qk(Q&& q, K&& k, Positions positions, Heads heads = {},
                 const Executor& executor = {}) const {
    const char* call = "Rotation::encode_qk";
    const auto queries = in_place(call, q, heads);
    const auto keys = in_place(call, k, heads);
    detail::check_queries_and_keys(call, queries, keys);
    prepared_.require_positions(call, positions);
    driver().run(executor, queries, keys);
  }

  template <class Cos, class Sin>
  void export_tables(Cos&& cos, Sin&& sin) const {
    const char* call = "Rotation::export_tables";
    const auto cos_view = detail::writable<C>(call, cos);
    const auto sin_view = detail::writable<C>(call, sin);
    const Index pairs = prepared_.shape.pairs;
    detail::check_shape(call, "cos", cos_view, tokens(), pairs);
    detail::check_shape(call, "sin", sin_view, tokens(), pairs);
    detail::check_apart(call, "cos and sin must be apart", cos_view, sin_view);
    if (cos_view.empty()) return;
    detail::transfer_block<detail::Write::Assign>(prepared_.table.middle_cols(0, pairs), sin_view);
    detail::transfer_block<detail::Write::Assign>(prepared_.table.middle_cols(pairs, pairs),
                                                  cos_view);
  }

  /// \name With an executor and the default `Heads`
  /// \{
  template <class X, detail::ExecutorLike E>
  void apply(X&& x, const E& executor) const {
    apply(x, Heads{}, executor);
  }
  template <class Source, class Destination, detail::ExecutorLike E>
  void apply_to(const Source& source, Destination&& destination, const E& executor) const {
    apply_to(source, destination, Heads{}, executor);
  }
  template <class X, detail::ExecutorLike E>
  void backward(X&& gradient, const E& executor) const {
    backward(gradient, Heads{}, executor);
  }
  template <class Q, class K, detail::ExecutorLike E>
  void encode_qk(Q&& q, K&& k, Positions positions, const E& executor) const {
    encode_qk(q, k, positions, Heads{}, executor);
  }
  /// \}

 private:
  friend class Rotation<T>;
  using C = detail::Compute<T>;

  explicit RotationRows(const detail::PreparedRows<C>& prepared) : prepared_(prepared) {}

  [[nodiscard]] const detail::HeadShape& shape(const char* call) const {
    if (prepared_.shape.pairs == 0)
      detail::fail(call, {"the rotation is empty; RoPE::refill fills it"});
    return prepared_.shape;
  }

  void check_rows(const char* call, Index rows) const {
    const Index all = tokens();
    if (rows != all)
      detail::fail(call, {"the matrix must have the rotation's ", all, " rows, got ", rows});
  }

  template <class X>
  [[nodiscard]] auto in_place(const char* call, X& x, Heads heads) const {
    const auto operand = detail::in_place(call, shape(call), heads, detail::writable<T>(call, x));
    check_rows(call, operand.rows());
    return operand;
  }

  [[nodiscard]] detail::RotaryDriver<C> driver(
      detail::Direction direction = detail::Direction::Forward) const {
    return {prepared_.shape, {.prepared = prepared_.table}, direction};
  }

  detail::PreparedRows<C> prepared_;
};

/// RoPE's sines and cosines for one batch of positions, computed once and applied in every layer.
/// It gives the same bits as `RoPE` does, and carries its `Heads`. It owns its data, threads may
/// share a const one, and a move leaves it empty.
template <class T>
class Rotation {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::QueriesAndKeys;

  /// Empty, for `RoPE::refill` or `import_tables`.
  Rotation() = default;

  [[nodiscard]] Index tokens() const { return prepared_.rows().table.rows; }
  [[nodiscard]] Index head_dim() const { return prepared_.rows().shape.head_dim; }
  [[nodiscard]] Index rotary_dim() const { return 2 * prepared_.rows().shape.pairs; }
  [[nodiscard]] Pairing pairing() const { return prepared_.rows().shape.pairing; }
  [[nodiscard]] Heads heads() const { return prepared_.rows().shape.heads; }

  /// Borrows `count` rows, until this rotation is refilled or destroyed.
  [[nodiscard]] RotationRows<T> rows(Index first, Index count) const& POSENC_DETAIL_LIFETIMEBOUND {
    return all().rows(first, count);
  }
  void rows(Index, Index) const&& = delete;  // the slice would outlive this temporary

  /// As `RoPE::apply`.
  template <class X>
  void apply(X&& x, Heads heads = {}, const Executor& executor = {}) const {
    all().apply(x, heads, executor);
  }

  /// As `RoPE::apply_to`.
  template <class Source, class Destination>
  void apply_to(const Source& source, Destination&& destination, Heads heads = {},
                const Executor& executor = {}) const {
    all().apply_to(source, destination, heads, executor);
  }

  /// As `RoPE::backward`.
  template <class X>
  void backward(X&& gradient, Heads heads = {}, const Executor& executor = {}) const {
    all().backward(gradient, heads, executor);
  }

  /// `apply` on both, which makes a rotation a `PositionEncoder`. The positions must be those that
  /// it was prepared for.
  template <class Q, class K>
  void encode_qk(Q&& q, K&& k, Positions positions, Heads heads = {},
                 const Executor& executor = {}) const {
    all().encode_qk(q, k, positions, heads, executor);
  }

  /// Writes the cosines and sines, attention factor included, into two matrices of tokens x pairs:
  /// ONNX's cos_cache and sin_cache.
  template <class Cos, class Sin>
  void export_tables(Cos&& cos, Sin&& sin) const {
    all().export_tables(cos, sin);
  }

  /// Takes token t's angles from row `ids[t]` of two tables with one column per pair, as ONNX's
  /// RotaryEmbedding does. It allocates only to grow.
  template <class Cos, class Sin>
  void import_tables(Index head_dim, Pairing pairing, const Cos& cos, const Sin& sin,
                     Positions ids) {
    const Index count = detail::PositionReader::listed_tokens(import_call, ids);
    prepared_.import_rows(import_call, head_dim, pairing, detail::readable<C>(cos),
                          detail::readable<C>(sin), {import_call, ids, count}, true);
  }

  /// The same, with one row of the tables for each token.
  template <class Cos, class Sin>
  void import_tables(Index head_dim, Pairing pairing, const Cos& cos, const Sin& sin) {
    const auto cos_view = detail::readable<C>(cos);
    const detail::PositionReader each_row(import_call, starting_at(0), cos_view.rows);
    prepared_.import_rows(import_call, head_dim, pairing, cos_view, detail::readable<C>(sin),
                          each_row, false);
  }

  /// \name With an executor and the default `Heads`
  /// \{
  template <class X, detail::ExecutorLike E>
  void apply(X&& x, const E& executor) const {
    all().apply(x, executor);
  }
  template <class Source, class Destination, detail::ExecutorLike E>
  void apply_to(const Source& source, Destination&& destination, const E& executor) const {
    all().apply_to(source, destination, executor);
  }
  template <class X, detail::ExecutorLike E>
  void backward(X&& gradient, const E& executor) const {
    all().backward(gradient, executor);
  }
  template <class Q, class K, detail::ExecutorLike E>
  void encode_qk(Q&& q, K&& k, Positions positions, const E& executor) const {
    all().encode_qk(q, k, positions, executor);
  }
  /// \}

 private:
  friend class RoPE<T>;
  using C = detail::Compute<T>;

  static constexpr const char* import_call = "Rotation::import_tables";

  [[nodiscard]] RotationRows<T> all() const { return RotationRows<T>(prepared_.rows()); }

  detail::PreparedAngles<C> prepared_;
};

}  // namespace posenc
