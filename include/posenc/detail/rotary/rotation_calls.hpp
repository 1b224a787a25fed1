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
  using Scalar = T;                                          ///< The type of the queries and keys.
  static constexpr ActsOn acts_on = ActsOn::QueriesAndKeys;  ///< See `PositionEncoder`.

  /// How many tokens it has angles for.
  [[nodiscard]] Index tokens() const { return prepared().tokens(); }
  /// The channels of one head.
  [[nodiscard]] Index head_dim() const { return prepared().shape.head_dim; }
  /// How many leading channels of a head rotate, which is twice the number of pairs.
  [[nodiscard]] Index rotary_dim() const { return 2 * prepared().shape.pairs; }
  /// Which two channels form a pair.
  [[nodiscard]] Pairing pairing() const { return prepared().shape.pairing; }

  /// Where the heads lie in a row, as in the encoder that made it. See `RoPE::with_heads`.
  [[nodiscard]] Heads heads() const { return prepared().heads; }

  /// Rotates queries or keys in place, as `RoPE::apply` does.
  /// \param x A \ref matrices "matrix" of `tokens()` x (heads * head_dim), or a `TensorView` with
  ///   that many tokens in each sequence or in the whole batch.
  /// \param heads,executor See `Heads` and `Executor`.
  /// \throws Error if the rotation was never filled, or if `x` has another number of tokens or is
  ///   not made of whole heads.
  template <class X>
  void apply(X&& x, Heads heads = {}, ThreadsRef executor = {}) const {
    const char* call = "Rotation::apply";
    const auto operand = in_place(call, shape(call), or_own(heads), writable_data<T>(call, x));
    prepared().require_rows(call, operand);
    driver().run(executor, operand);
  }

  /// Rotates queries or keys into other memory, such as a KV cache, as `RoPE::apply_to` does.
  /// \param source A matrix or tensor, shaped as for `apply()`.
  /// \param destination A matrix or tensor of the same shape, or `at_slots()` of a paged cache.
  /// \param heads,executor See `Heads` and `Executor`.
  /// \throws Error as `apply()` does, or if `RoPE::apply_to` would refuse the destination.
  template <class Source, class Destination>
  void apply_to(const Source& source, Destination&& destination, Heads heads = {},
                ThreadsRef executor = {}) const {
    const char* call = "Rotation::apply_to";
    const auto operand = out_of_place(call, shape(call), or_own(heads), readable_data<T>(source),
                                      writable_destination<T>(call, destination));
    prepared().require_rows(call, operand);
    rotate_into(driver(), executor, operand);
  }

  /// Turns the gradient of `apply`'s output into the gradient of its input, in place.
  /// \param gradient A matrix or tensor, shaped as for `apply()`.
  /// \param heads,executor See `Heads` and `Executor`.
  /// \throws Error as `apply()` does.
  template <class X>
  void backward(X&& gradient, Heads heads = {}, ThreadsRef executor = {}) const {
    const char* call = "Rotation::backward";
    const auto operand =
        in_place(call, shape(call), or_own(heads), writable_data<T>(call, gradient));
    prepared().require_rows(call, operand);
    driver(Direction::Backward).run(executor, operand);
  }

  /// Rotates queries and keys in place. This call makes a rotation a `PositionEncoder`.
  /// \param q,k Matrices or tensors, shaped as for `apply()`. They may differ in their number of
  ///   heads.
  /// \param positions The positions that the rotation was computed for. They serve only as a check.
  ///   After `Rotation::import_tables` without ids, any positions pass.
  /// \param heads,executor See `Heads` and `Executor`.
  /// \throws Error as `apply()` does, if the positions differ from those of the rotation, or if `q`
  ///   and `k` overlap or differ in their tokens or batch.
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

  /// \overload
  template <class X, ExecutorLike E>
  void apply(X&& x, const E& executor) const {
    apply(x, Heads{}, executor);
  }
  /// \overload
  template <class Source, class Destination, ExecutorLike E>
  void apply_to(const Source& source, Destination&& destination, const E& executor) const {
    apply_to(source, destination, Heads{}, executor);
  }
  /// \overload
  template <class X, ExecutorLike E>
  void backward(X&& gradient, const E& executor) const {
    backward(gradient, Heads{}, executor);
  }
  /// \overload
  template <class Q, class K, ExecutorLike E>
  void encode_qk(Q&& q, K&& k, Positions positions, const E& executor) const {
    encode_qk(q, k, positions, Heads{}, executor);
  }
  /// \}

  /// Writes out the cosines and sines, for a kernel of your own or as ONNX's `cos_cache` and
  /// `sin_cache`. They include the attention factor.
  /// \param cos,sin Matrices of `tokens()` x (`rotary_dim()` / 2), or tensors with one head. They
  ///   are `double` for a `double` rotation, and otherwise `float` or 16-bit.
  /// \throws Error if either has another shape, or if they overlap.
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
