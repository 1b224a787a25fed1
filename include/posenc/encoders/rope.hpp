#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "posenc/angles/waves.hpp"
#include "posenc/core/matrix.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/encoders/rotary_pass.hpp"
#include "posenc/encoders/rotation.hpp"
#include "posenc/frequencies/rope_options.hpp"
#include "posenc/positions/positions.hpp"

namespace posenc {

/// Rotary position embedding (Su et al., "RoFormer", 2021). At position p, pair i of every head
/// turns by the angle t = p * frequencies()[i]:
///
///     (x, y)  ->  attention_factor() * (x cos t - y sin t,  y cos t + x sin t)
///
/// so the score of a query and a key depends only on the distance between them.
/// Matrices are tokens x (heads * head_dim). An encoder is immutable, and copies share its tables.
template <class T>
class RoPE {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::QueriesAndKeys;

  RoPE(Index head_dim, Pairing pairing, const RoPEOptions& options = {})
      : RoPE(head_dim, pairing, options, detail::Scheduler::schedule(head_dim, options, {})) {}

  // A move copies, so that no encoder is ever left empty.
  RoPE(const RoPE&) = default;
  RoPE& operator=(const RoPE&) = default;
  ~RoPE() = default;

  /// Rotates queries or keys in place.
  template <class X>
  void apply(X&& x, Positions positions, Heads heads = {}, Executor executor = {}) const {
    const char* call = "RoPE::apply";
    rotate(call, detail::RotaryTarget(call, state_->shape, detail::writable<T>(call, x), heads),
           positions, executor);
  }

  /// Rotates `source` into `destination`, which has its shape and may be 16-bit. Channels that do
  /// not rotate are copied. The two are the same view or share no memory.
  template <class Source, class Destination>
  void apply_to(const Source& source, Destination&& destination, Positions positions,
                Heads heads = {}, Executor executor = {}) const {
    const char* call = "RoPE::apply_to";
    rotate(call,
           detail::RotaryTarget(call, state_->shape, detail::readable<T>(source),
                                detail::writable<T>(call, destination), heads),
           positions, executor);
  }

  /// The adjoint of `apply`: turns the gradient of its output into that of its input, in place.
  template <class X>
  void backward(X&& gradient, Positions positions, Heads heads = {}, Executor executor = {}) const {
    const char* call = "RoPE::backward";
    rotate(call,
           detail::RotaryTarget(call, state_->shape, detail::writable<T>(call, gradient), heads,
                                detail::Direction::Backward),
           positions, executor);
  }

  /// Moves keys that are already encoded, each by its own distance. The attention factor is not
  /// applied again.
  template <class X>
  void shift(X&& keys, Positions distances, Heads heads = {}, Executor executor = {}) const {
    const char* call = "RoPE::shift";
    const auto target =
        detail::RotaryTarget(call, state_->shape, detail::writable<T>(call, keys), heads);
    const detail::PositionReader reader(call, distances, target.destination().rows, axes());
    detail::rotate_matrix(target, {&state_->waves, &reader}, executor);
  }

  /// Moves every key by the same distance, on every axis.
  template <class X, detail::PositionNumber Number>
  void shift(X&& keys, const Number& distance, Heads heads = {}, Executor executor = {}) const {
    if (std::is_unsigned_v<Number> && sizeof(Number) == 4 &&
        static_cast<double>(distance) >= 0x1p31) {
      detail::fail("RoPE::shift",
                   {"pass a signed distance: ", distance, " looks like a negated unsigned"});
    }
    shift(keys, detail::PositionReader::constant(detail::checked_position("RoPE::shift", distance)),
          heads, executor);
  }

  /// `apply` on both, with sines and cosines computed once.
  template <class Q, class K>
  void encode_qk(Q&& q, K&& k, Positions positions, Executor executor = {}) const {
    const char* call = "RoPE::encode_qk";
    const auto queries =
        detail::RotaryTarget(call, state_->shape, detail::writable<T>(call, q), Heads{});
    const auto keys =
        detail::RotaryTarget(call, state_->shape, detail::writable<T>(call, k), Heads{});
    detail::check_queries_and_keys(call, queries.destination(), keys.destination());
    const detail::PositionReader reader = checked(call, positions, queries.destination().rows);
    detail::rotate_both(queries, keys, angles_at(reader), executor);
  }

  /// Sines and cosines for these positions, to apply many times.
  [[nodiscard]] Rotation<T> rotation(Positions positions, Index tokens) const {
    Rotation<T> result;
    fill("RoPE::rotation", result, positions, tokens);
    return result;
  }

  [[nodiscard]] Rotation<T> rotation(Positions ids) const {
    return rotation(ids, detail::PositionReader::listed_tokens("RoPE::rotation", ids));
  }

  /// As `rotation`, into one that exists. It allocates only to grow past its largest size so far.
  void refill(Rotation<T>& rotation, Positions positions, Index tokens) const {
    fill("RoPE::refill", rotation, positions, tokens);
  }

  void refill(Rotation<T>& rotation, Positions ids) const {
    refill(rotation, ids, detail::PositionReader::listed_tokens("RoPE::refill", ids));
  }

  /// The encoder for sequences of up to `length` tokens. It differs from this one only under
  /// dynamic NTK and LongRoPE, where a position at or past `length` is then an error.
  [[nodiscard]] RoPE for_length(std::int64_t length) const {
    detail::require_at_least("RoPE::for_length", "length", length, 1);
    if (!max_length_) return *this;
    detail::Schedule schedule = detail::Scheduler::schedule(head_dim(), state_->options, length);
    if (!turns_like(schedule))
      return RoPE(head_dim(), pairing(), state_->options, std::move(schedule));
    RoPE settled = *this;
    settled.max_length_ = length;
    return settled;
  }

  /// Whether keys that this encoder made must be encoded afresh for `for_length(length)`.
  [[nodiscard]] bool keys_stale_at(std::int64_t length) const {
    detail::require_at_least("RoPE::keys_stale_at", "length", length, 1);
    return max_length_ &&
           !turns_like(detail::Scheduler::schedule(head_dim(), state_->options, length));
  }

  /// The length that a length-dependent scaling is settled for. Other encoders have no limit.
  [[nodiscard]] std::optional<std::int64_t> max_length() const { return max_length_; }

  [[nodiscard]] Index head_dim() const { return state_->shape.head_dim; }
  [[nodiscard]] Index rotary_dim() const { return 2 * state_->shape.pairs; }
  [[nodiscard]] Pairing pairing() const { return state_->shape.pairing; }
  [[nodiscard]] RoPEOptions options() const { return state_->options; }

  /// The magnitude of the rotation. It multiplies queries and keys alike.
  [[nodiscard]] double attention_factor() const { return state_->schedule.attention_factor; }

  /// What DeepSeek-style attention multiplies its softmax scale by. The caller applies it.
  [[nodiscard]] double softmax_scale_factor() const {
    return state_->schedule.softmax_scale_factor;
  }

  /// Radians a position, one for each pair.
  [[nodiscard]] std::span<const double> frequencies() const& {
    return state_->schedule.frequencies;
  }
  void frequencies() const&& = delete;  // the span would outlive this temporary

  /// How many position axes there are, and which of them turns each pair.
  [[nodiscard]] int axes() const { return state_->axes; }
  [[nodiscard]] std::span<const int> pair_axes() const& {
    return {state_->waves.pair_axes.data(), frequencies().size()};
  }
  void pair_axes() const&& = delete;  // the span would outlive this temporary

 private:
  using C = detail::Compute<T>;

  struct State {
    POSENC_DETAIL_COLD State(Index head_dim, Pairing pairing, RoPEOptions given,
                             detail::Schedule settled)
        : options(std::move(given)),
          schedule(std::move(settled)),
          shape{head_dim, std::ssize(schedule.frequencies), schedule.turning_pairs(), pairing},
          axes(detail::Scheduler::axis_count(options.axes)),
          waves(schedule.frequencies, Pairing::Halves,
                detail::Scheduler::pair_axes(options.axes, schedule.frequencies.size())) {
      detail::check_pairing("RoPE", pairing);
    }

    RoPEOptions options;
    detail::Schedule schedule;
    detail::HeadShape shape;
    int axes;
    detail::Waves<C> waves;
  };

  POSENC_DETAIL_COLD RoPE(Index head_dim, Pairing pairing, const RoPEOptions& options,
                          detail::Schedule schedule)
      : max_length_(schedule.max_length),
        state_(std::make_shared<const State>(head_dim, pairing, options, std::move(schedule))) {}

  [[nodiscard]] bool turns_like(const detail::Schedule& other) const {
    return other.frequencies == state_->schedule.frequencies &&
           other.attention_factor == attention_factor();
  }

  [[nodiscard]] detail::PositionReader checked(const char* call, const Positions& positions,
                                               Index tokens) const {
    const detail::PositionReader reader(call, positions, tokens, axes());
    if (max_length_ && reader.highest() >= *max_length_) {
      detail::fail(call,
                   {"position ", reader.highest(), " is past the length ", *max_length_, " that ",
                    state_->options.scaling.name(), " scaling is settled for; call for_length"});
    }
    return reader;
  }

  [[nodiscard]] detail::AngleSource<C> angles_at(const detail::PositionReader& reader) const {
    return {&state_->waves, &reader, static_cast<C>(attention_factor())};
  }

  template <class Target>
  void rotate(const char* call, const Target& target, const Positions& positions,
              const Executor& executor) const {
    const detail::PositionReader reader = checked(call, positions, target.destination().rows);
    detail::rotate_matrix(target, angles_at(reader), executor);
  }

  void fill(const char* call, Rotation<T>& rotation, const Positions& positions,
            Index tokens) const {
    detail::check_row_count(call, "tokens", tokens);
    const detail::PositionReader reader = checked(call, positions, tokens);
    const detail::View<C> table = rotation.reshape(state_->shape, tokens);
    if (tokens == 0) return;
    detail::write_angles(angles_at(reader), {0, tokens}, table.cols / 2, table.data, table.cols);
  }

  std::optional<std::int64_t> max_length_;
  std::shared_ptr<const State> state_;
};

}  // namespace posenc
