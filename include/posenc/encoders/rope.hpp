#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "posenc/core/matrix.hpp"
#include "posenc/detail/rotary/checks.hpp"
#include "posenc/detail/rotary/out_of_place.hpp"
#include "posenc/detail/rotary/rope_tables.hpp"
#include "posenc/detail/tensors/lowering.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/encoders/rotation.hpp"
#include "posenc/frequencies/rope_options.hpp"
#include "posenc/kernels/instruction_set.hpp"
#include "posenc/positions/positions.hpp"
#include "posenc/tensors/slots.hpp"

namespace posenc {

/// Rotary position embedding (Su et al., "RoFormer", 2021). At position p, pair i of every head
/// turns by the angle t = p * frequencies()[i]:
///
///     (x, y)  ->  attention_factor() * (x cos t - y sin t,  y cos t + x sin t)
///
/// so the score of a query and a key depends only on the distance between them.
/// Matrices are tokens x (heads * head_dim), and every call takes a `TensorView` in place of one.
/// An encoder is immutable, and copies share its tables.
template <class T>
class RoPE {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::QueriesAndKeys;

  RoPE(Index head_dim, Pairing pairing, const RoPEOptions& options = {})
      : RoPE(head_dim, pairing, options, detail::compute_frequencies(head_dim, options)) {}

  // A move copies, so that no encoder is ever left empty.
  RoPE(const RoPE&) = default;
  RoPE& operator=(const RoPE&) = default;
  ~RoPE() = default;

  /// Rotates queries or keys in place.
  template <class X>
  void apply(X&& x, Positions positions, Heads heads = {}, detail::ThreadsRef executor = {}) const {
    const char* call = "RoPE::apply";
    const auto operand =
        detail::in_place(call, shape(), or_own(heads), detail::writable_data<T>(call, x));
    const detail::PositionReader reader = checked_for(call, positions, operand);
    Driver{shape(), angles_at(reader)}.run(executor, operand);
  }

  /// Rotates `source` into `destination`, which has its shape and may be 16-bit. Channels that do
  /// not rotate are copied. The two are the same view or share no memory. The destination may also
  /// be `at_slots(cache, slots)`.
  template <class Source, class Destination>
  void apply_to(const Source& source, Destination&& destination, Positions positions,
                Heads heads = {}, detail::ThreadsRef executor = {}) const {
    const char* call = "RoPE::apply_to";
    const auto operand =
        detail::from_into(call, shape(), or_own(heads), detail::readable_data<T>(source),
                          detail::writable_destination<T>(call, destination));
    const detail::PositionReader reader = checked_for(call, positions, operand);
    detail::rotate_into(Driver{shape(), angles_at(reader)}, executor, operand);
  }

  /// The adjoint of `apply`: turns the gradient of its output into that of its input, in place.
  template <class X>
  void backward(X&& gradient, Positions positions, Heads heads = {},
                detail::ThreadsRef executor = {}) const {
    const char* call = "RoPE::backward";
    const auto operand =
        detail::in_place(call, shape(), or_own(heads), detail::writable_data<T>(call, gradient));
    const detail::PositionReader reader = checked_for(call, positions, operand);
    Driver{shape(), angles_at(reader), detail::Direction::Backward}.run(executor, operand);
  }

  /// Moves keys that are already encoded, each by its own distance. The attention factor is not
  /// applied again.
  template <class X>
  void shift(X&& keys, Positions distances, Heads heads = {},
             detail::ThreadsRef executor = {}) const {
    const char* call = "RoPE::shift";
    const detail::HeadShape& unscaled = tables_->shifted;
    const auto operand =
        detail::in_place(call, unscaled, or_own(heads), detail::writable_data<T>(call, keys));
    const detail::PositionReader reader =
        detail::positions_for(call, distances, operand, tables_->axes);
    reader.require_signed(call);
    Driver{unscaled, {&tables_->angles, &reader}}.run(executor, operand);
  }

  /// Moves every key by the same distance, on every axis.
  template <class X, detail::PositionNumber Number>
  void shift(X&& keys, const Number& distance, Heads heads = {},
             detail::ThreadsRef executor = {}) const {
    using List = detail::PositionList;
    shift(keys, Positions(List::of_number("RoPE::shift", List::Kind::Constant, distance)), heads,
          executor);
  }

  /// `apply` on both, with sines and cosines computed once.
  template <class Q, class K>
  void encode_qk(Q&& q, K&& k, Positions positions, Heads heads = {},
                 detail::ThreadsRef executor = {}) const {
    const char* call = "RoPE::encode_qk";
    const auto queries =
        detail::in_place(call, shape(), or_own(heads), detail::writable_data<T>(call, q));
    const auto keys =
        detail::in_place(call, shape(), or_own(heads), detail::writable_data<T>(call, k));
    detail::check_queries_and_keys(call, queries, keys);
    const detail::PositionReader reader = checked_for(call, positions, queries);
    reader.require_apart_from(call, keys.destination);
    Driver{shape(), angles_at(reader)}.run(executor, queries, keys);
  }

  /// \name With an executor and the default `Heads`
  /// \{
  template <class X, detail::ExecutorLike E>
  void apply(X&& x, Positions positions, const E& executor) const {
    apply(x, positions, Heads{}, executor);
  }
  template <class Source, class Destination, detail::ExecutorLike E>
  void apply_to(const Source& source, Destination&& destination, Positions positions,
                const E& executor) const {
    apply_to(source, destination, positions, Heads{}, executor);
  }
  template <class X, detail::ExecutorLike E>
  void backward(X&& gradient, Positions positions, const E& executor) const {
    backward(gradient, positions, Heads{}, executor);
  }
  template <class X, class Distances, detail::ExecutorLike E>
  void shift(X&& keys, const Distances& distances, const E& executor) const {
    shift(keys, distances, Heads{}, executor);
  }
  template <class Q, class K,
            detail::ExecutorLike E = detail::ThreadsRef>  // the default takes braces
  void encode_qk(Q&& q, K&& k, Positions positions, const E& executor) const {
    encode_qk(q, k, positions, Heads{}, executor);
  }
  /// \}

  /// Sines and cosines for these positions, to apply many times.
  [[nodiscard]] Rotation<T> rotation(Positions positions, Index tokens,
                                     detail::ThreadsRef executor = {}) const {
    Rotation<T> result;
    fill("RoPE::rotation", result, positions, tokens, executor);
    return result;
  }

  [[nodiscard]] Rotation<T> rotation(Positions ids, detail::ThreadsRef executor = {}) const {
    return rotation(ids, detail::PositionReader::listed_tokens("RoPE::rotation", ids), executor);
  }

  /// As `rotation`, into one that exists. It allocates only to grow past its largest size so far.
  void refill(Rotation<T>& rotation, Positions positions, Index tokens,
              detail::ThreadsRef executor = {}) const {
    fill("RoPE::refill", rotation, positions, tokens, executor);
  }

  void refill(Rotation<T>& rotation, Positions ids, detail::ThreadsRef executor = {}) const {
    refill(rotation, ids, detail::PositionReader::listed_tokens("RoPE::refill", ids), executor);
  }

  /// A copy that carries `heads`, and uses them in every call that names none. Its rotations carry
  /// them too. So code that knows only the `PositionEncoder` concept rotates the right channels.
  [[nodiscard]] RoPE with_heads(Heads heads) const {
    detail::checked_stride("RoPE::with_heads", heads, head_dim());
    RoPE copy = *this;
    copy.heads_ = heads;
    return copy;
  }

  /// The encoder for sequences of up to `length` tokens. It differs from this one only under
  /// dynamic NTK and LongRoPE, where a position at or past `length` is then an error.
  [[nodiscard]] RoPE for_length(std::int64_t length) const {
    detail::require_at_least("RoPE::for_length", "length", length, 1);
    if (!max_length_) return *this;
    detail::Frequencies then = detail::compute_frequencies(head_dim(), tables_->options, length);
    RoPE result =
        turns_like(then) ? *this : RoPE(head_dim(), pairing(), tables_->options, std::move(then));
    result.max_length_ = length;
    result.heads_ = heads_;
    return result;
  }

  /// Whether keys that this encoder made must be encoded afresh for `for_length(length)`.
  [[nodiscard]] bool keys_stale_at(std::int64_t length) const {
    detail::require_at_least("RoPE::keys_stale_at", "length", length, 1);
    return max_length_ &&
           !turns_like(detail::compute_frequencies(head_dim(), tables_->options, length));
  }

  /// The length that a length-dependent scaling was computed for. Other encoders have no limit.
  [[nodiscard]] std::optional<std::int64_t> max_length() const { return max_length_; }

  [[nodiscard]] Index head_dim() const { return shape().head_dim; }
  [[nodiscard]] Index rotary_dim() const { return 2 * tables_->angles.pairs(); }
  [[nodiscard]] Pairing pairing() const { return shape().pairing; }
  [[nodiscard]] RoPEOptions options() const { return tables_->options; }
  [[nodiscard]] Heads heads() const { return heads_; }

  /// The magnitude of the rotation. It multiplies queries and keys alike.
  [[nodiscard]] double attention_factor() const { return tables_->frequencies.attention_factor; }

  /// What DeepSeek-style attention multiplies its softmax scale by. The caller applies it.
  [[nodiscard]] double softmax_scale_factor() const {
    return tables_->frequencies.softmax_scale_factor;
  }

  /// Each pair's frequency in radians per position: transformers' `inv_freq`.
  [[nodiscard]] std::span<const double> frequencies() const& {
    return tables_->frequencies.per_pair;
  }
  void frequencies() const&& = delete;  // the span would outlive this temporary

  /// How many position axes there are, and which of them turns each pair.
  [[nodiscard]] int axes() const { return tables_->axis_map.reported; }
  [[nodiscard]] std::span<const int> pair_axes() const& { return tables_->angles.axes(); }
  void pair_axes() const&& = delete;  // the span would outlive this temporary

 private:
  using C = detail::Compute<T>;
  using Driver = detail::RotaryDriver<C>;
  using Tables = detail::RoPETables<C>;

  POSENC_DETAIL_COLD RoPE(Index head_dim, Pairing pairing, const RoPEOptions& options,
                          detail::Frequencies frequencies)
      : max_length_(frequencies.max_length),
        tables_(
            std::make_shared<const Tables>(head_dim, pairing, options, std::move(frequencies))) {}

  [[nodiscard]] bool turns_like(const detail::Frequencies& other) const {
    return other.per_pair == tables_->frequencies.per_pair &&
           other.attention_factor == attention_factor();
  }

  [[nodiscard]] const detail::HeadShape& shape() const { return tables_->shape; }
  [[nodiscard]] Heads or_own(Heads given) const { return given == Heads{} ? heads_ : given; }

  POSENC_DETAIL_NOINLINE void check_length(const char* call, const detail::PositionReader& reader,
                                           std::int64_t length) const {
    const std::int64_t highest = reader.bounds().highest;
    const RoPEOptions& given = tables_->options;
    const std::string_view scaling =
        given.axis_scalings.empty() ? given.scaling.name() : "an axis's";
    if (highest >= length) {
      detail::fail(call, {"position ", highest, " is past the length ", length, " that ", scaling,
                          " scaling was computed for; call for_length"});
    }
  }

  template <class Operand>
  [[nodiscard]] detail::PositionReader checked_for(const char* call, const Positions& positions,
                                                   const Operand& operand) const {
    const detail::PositionReader reader =
        detail::positions_for(call, positions, operand, tables_->axes);
    if (max_length_) check_length(call, reader, *max_length_);
    return reader;
  }

  [[nodiscard]] detail::AngleSource<C> angles_at(const detail::PositionReader& reader) const {
    return {&tables_->angles, &reader, static_cast<C>(attention_factor())};
  }

  void fill(const char* call, Rotation<T>& rotation, const Positions& positions, Index tokens,
            detail::ThreadsRef executor) const {
    detail::checked_rows<C>(call, "tokens", tokens, rotary_dim());
    const detail::PositionReader reader(call, positions, tokens, tables_->axes);
    if (max_length_) check_length(call, reader, *max_length_);
    rotation.storage().compute(call, shape(), heads_, angles_at(reader), tables_->axes, executor);
  }

  std::optional<std::int64_t> max_length_;
  Heads heads_;
  std::shared_ptr<const Tables> tables_;
};

}  // namespace posenc
