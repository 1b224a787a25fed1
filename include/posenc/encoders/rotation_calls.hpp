// The calls that `Rotation` and `RotationRows` share. They are public through those two.
#pragma once

#include "posenc/core/matrix.hpp"
#include "posenc/detail/rotary/checks.hpp"
#include "posenc/detail/rotary/out_of_place.hpp"
#include "posenc/detail/rotary/prepared.hpp"
#include "posenc/detail/tensors/lowering.hpp"
#include "posenc/encoders/concept.hpp"

namespace posenc::detail {

/// `Storage` owns or borrows the angles, and its `rows()` shows them.
template <class T, class Storage>
class RotationCalls {
 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::QueriesAndKeys;

  [[nodiscard]] Index tokens() const { return prepared().tokens(); }
  [[nodiscard]] Index head_dim() const { return prepared().shape.head_dim; }
  [[nodiscard]] Index rotary_dim() const { return 2 * prepared().shape.pairs; }
  [[nodiscard]] Pairing pairing() const { return prepared().shape.pairing; }

  /// What its encoder carried; see `RoPE::with_heads`.
  [[nodiscard]] Heads heads() const { return prepared().heads; }

  /// As `RoPE::apply`.
  template <class X>
  void apply(X&& x, Heads heads = {}, ThreadsRef executor = {}) const {
    const char* call = "Rotation::apply";
    const auto operand = in_place(call, shape(call), or_own(heads), writable_data<T>(call, x));
    prepared().require_rows(call, operand);
    driver().run(executor, operand);
  }

  /// As `RoPE::apply_to`.
  template <class Source, class Destination>
  void apply_to(const Source& source, Destination&& destination, Heads heads = {},
                ThreadsRef executor = {}) const {
    const char* call = "Rotation::apply_to";
    const auto operand = from_into(call, shape(call), or_own(heads), readable_data<T>(source),
                                   writable_destination<T>(call, destination));
    prepared().require_rows(call, operand);
    rotate_into(driver(), executor, operand);
  }

  /// As `RoPE::backward`.
  template <class X>
  void backward(X&& gradient, Heads heads = {}, ThreadsRef executor = {}) const {
    const char* call = "Rotation::backward";
    const auto operand =
        in_place(call, shape(call), or_own(heads), writable_data<T>(call, gradient));
    prepared().require_rows(call, operand);
    driver(Direction::Backward).run(executor, operand);
  }

  /// `apply` on both, which makes a rotation a `PositionEncoder`. The positions must be those that
  /// it was prepared for.
  template <class Q, class K>
  void encode_qk(Q&& q, K&& k, Positions positions, Heads heads = {},
                 ThreadsRef executor = {}) const {
    const char* call = "Rotation::encode_qk";
    const auto queries = in_place(call, shape(call), or_own(heads), writable_data<T>(call, q));
    const auto keys = in_place(call, shape(call), or_own(heads), writable_data<T>(call, k));
    check_queries_and_keys(call, queries, keys);
    prepared().require_rows(call, queries);
    prepared().require_positions(call, positions, queries.batch, queries.tokens);
    driver().run(executor, queries, keys);
  }

  /// \name With an executor and the default `Heads`
  /// \{
  template <class X, ExecutorLike E>
  void apply(X&& x, const E& executor) const {
    apply(x, Heads{}, executor);
  }
  template <class Source, class Destination, ExecutorLike E>
  void apply_to(const Source& source, Destination&& destination, const E& executor) const {
    apply_to(source, destination, Heads{}, executor);
  }
  template <class X, ExecutorLike E>
  void backward(X&& gradient, const E& executor) const {
    backward(gradient, Heads{}, executor);
  }
  template <class Q, class K, ExecutorLike E>
  void encode_qk(Q&& q, K&& k, Positions positions, const E& executor) const {
    encode_qk(q, k, positions, Heads{}, executor);
  }
  /// \}

  /// Writes the cosines and sines, attention factor included, into two matrices of tokens x pairs:
  /// ONNX's cos_cache and sin_cache.
  template <class Cos, class Sin>
  void export_tables(Cos&& cos, Sin&& sin) const {
    const char* call = "Rotation::export_tables";
    prepared().export_to(call, as_table(call, writable_data<C>(call, cos)),
                         as_table(call, writable_data<C>(call, sin)));
  }

 protected:
  using C = Compute<T>;

  RotationCalls() = default;
  explicit RotationCalls(const Storage& angles) : storage_(angles) {}

  [[nodiscard]] Storage& storage() { return storage_; }
  [[nodiscard]] const PreparedRows<C>& prepared() const { return storage_.rows(); }

 private:
  [[nodiscard]] const HeadShape& shape(const char* call) const {
    if (prepared().shape.pairs == 0) fail(call, {"the rotation is empty; RoPE::refill fills it"});
    return prepared().shape;
  }

  [[nodiscard]] Heads or_own(Heads given) const { return given == Heads{} ? heads() : given; }

  [[nodiscard]] RotaryDriver<C> driver(Direction direction = Direction::Forward) const {
    return {prepared().shape, prepared().angles, direction};
  }

  Storage storage_;
};

}  // namespace posenc::detail
