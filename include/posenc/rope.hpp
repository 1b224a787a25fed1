/// \file
/// Rotary position embedding.
#pragma once

#include "posenc/rotation.hpp"
// After the check for C++20.
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "posenc/detail/angles/frequencies.hpp"
#include "posenc/rope_options.hpp"

namespace posenc {
namespace detail {

/// What the copies of a `RoPE` share. It is made once and never changes.
template <class C>
struct RoPETables {
  static Shared<RoPETables> make(Index head_dim, Pairing pairing, const RoPEOptions& options,
                                 std::optional<std::int64_t> length);

  RoPETables(Index head_dim, Pairing pairing, RoPEOptions given,
             std::optional<std::int64_t> length);
  RoPETables(const RoPETables&) = delete;  // it points into itself
  RoPETables& operator=(const RoPETables&) = delete;
  ~RoPETables() = default;

  /// Whether the scaling gives the same rotation at another length.
  [[nodiscard]] bool hold_at(std::int64_t length) const;

  RoPEOptions options;
  Frequencies frequencies;
  AngleTables<C> angles;
  std::vector<Range> all_pairs;
  std::vector<Range> pairs_with_frequency;

  // A pair with a frequency of 0 is still, unless an attention factor has to scale it. `shift` does
  // not apply that factor, so it has a shape of its own.
  HeadShape shape;
  HeadShape shift_shape;
};

#ifdef POSENC_DETAIL_DEFINE_ENCODERS

template <class C>
POSENC_DETAIL_COLD RoPETables<C>::RoPETables(Index head_dim, Pairing pairing, RoPEOptions given,
                                             std::optional<std::int64_t> length)
    : options(std::move(given)),
      frequencies(compute_frequencies(head_dim, options, length)),
      angles(frequencies.per_pair, frequencies.pair_axes),
      shape{head_dim, angles.pairs(), pairing, {}, angles.pairs() / options.pairing_groups},
      shift_shape(shape) {
  check_pairing("RoPE", pairing);
  checked_target("RoPE");
  find_rotating_pairs(all_pairs, shape, [](Index) { return true; });
  find_rotating_pairs(pairs_with_frequency, shape, [this](Index pair) {
    return frequencies.per_pair[static_cast<std::size_t>(pair)] != 0.0;
  });
  shift_shape.rotating = pairs_with_frequency;
  shape.rotating = frequencies.attention_factor == 1.0 ? pairs_with_frequency : all_pairs;
}

template <class C>
POSENC_DETAIL_COLD Shared<RoPETables<C>> RoPETables<C>::make(Index head_dim, Pairing pairing,
                                                             const RoPEOptions& options,
                                                             std::optional<std::int64_t> length) {
  return Shared<RoPETables>::make(head_dim, pairing, options, length);
}

template <class C>
bool RoPETables<C>::hold_at(std::int64_t length) const {
  const Frequencies then = compute_frequencies(shape.head_dim, options, length);
  return then.per_pair == frequencies.per_pair &&
         then.attention_factor == frequencies.attention_factor;
}

#endif

}  // namespace detail

template <class T>
class LayerPE;

/// Rotary position embedding, which rotates queries and keys so that their scores depend only on
/// the distance between them. It is from "RoFormer" (Su et al., 2021).
///
/// At position p, pair i of every head turns by the angle `t = p * frequencies()[i]`:
///
///     (x, y)  ->  attention_factor() * (x cos t - y sin t,  y cos t + x sin t)
///
/// A pair with a frequency of 0 is left as it is, unless there is an attention factor.
///
/// Queries and keys are a \ref matrices "matrix" of tokens x (heads * head_dim), with any number of
/// heads, or a `TensorView` whose `dim` is `head_dim`. A call throws `Error` if its data is not
/// made of whole heads, if the positions break the rules of `Positions`, or if one of them is at or
/// past `max_length()`. An encoder is immutable, copies share its tables, and any thread may use
/// it.
template <class T>
class RoPE {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::QueriesAndKeys;

  /// Builds an encoder by hand. For a checkpoint, use `ModelPositions::layer`.
  /// \param pairing It must be the one that the weights are in.
  /// \throws Error if the rotated width is odd or not from 2 to `head_dim`, or if the options break
  ///   their rules or contradict each other.
  RoPE(Index head_dim, Pairing pairing, const RoPEOptions& options = {})
      : tables_(Tables::make(head_dim, pairing, options, std::nullopt)),
        max_length_(tables_->frequencies.max_length),
        axes_{tables_->frequencies.axes, tables_->frequencies.listed_axes} {}

  /// Rotates queries or keys in place.
  template <class X, HeadsOrExecutor H = Heads>
  void apply(X&& x, Positions positions, const H& heads = {}, ExecutorRef executor = {}) const {
    const char* call = "RoPE::apply";
    const detail::CallOptions options(heads_, heads, executor);
    const auto operand = in_place(call, options.heads, x);
    const detail::PositionReader reader = checked_for(call, positions, operand);
    detail::rotate<C>({shape(), angles_at(reader)}, {&operand}, options.executor);
  }

  /// Rotates queries and keys in place, and computes the sines and cosines once for both. They may
  /// differ in their number of heads, but must have the same tokens and must not overlap.
  template <class Q, class K, HeadsOrExecutor H = Heads>
  void encode_qk(Q&& q, K&& k, Positions positions, const H& heads = {},
                 ExecutorRef executor = {}) const {
    const char* call = "RoPE::encode_qk";
    const detail::CallOptions options(heads_, heads, executor);
    const auto queries = in_place(call, options.heads, q);
    const auto keys = in_place(call, options.heads, k);
    const detail::PositionReader reader = checked_for(call, positions, queries, keys);
    detail::rotate<C>({shape(), angles_at(reader)}, {&queries, &keys}, options.executor);
  }

  /// Rotates queries or keys into other memory, such as a KV cache. Channels that do not rotate are
  /// copied.
  /// \param destination A matrix or tensor of the source's shape, or `at_slots()` of a paged cache.
  ///   The two are the same view or apart. With a `float` encoder, either may be 16-bit. A matrix
  ///   that is paired with a tensor holds the sequences one after another.
  template <class Source, class Destination, HeadsOrExecutor H = Heads>
  void apply_to(const Source& source, Destination&& destination, Positions positions,
                const H& heads = {}, ExecutorRef executor = {}) const {
    const char* call = "RoPE::apply_to";
    const detail::CallOptions options(heads_, heads, executor);
    const auto to = detail::writable_destination<T>(call, destination);
    const auto operand =
        detail::out_of_place(call, head_dim(), options.heads, detail::readable_data<T>(source), to);
    const detail::PositionReader reader = checked_for(call, positions, operand);
    detail::rotate_into<C>({shape(), angles_at(reader)}, operand, options.executor);
  }

  /// Turns the gradient of `apply`'s output into the gradient of its input, in place.
  template <class X, HeadsOrExecutor H = Heads>
  void backward(X&& gradient, Positions positions, const H& heads = {},
                ExecutorRef executor = {}) const {
    const char* call = "RoPE::backward";
    const detail::CallOptions options(heads_, heads, executor);
    const auto operand = in_place(call, options.heads, gradient);
    const detail::PositionReader reader = checked_for(call, positions, operand);
    detail::rotate<C>({shape(), angles_at(reader), /*backward=*/true}, {&operand},
                      options.executor);
  }

  /// Moves keys that are already rotated to other positions, as when a KV cache drops its oldest
  /// tokens. The attention factor is not applied again, but each shift adds a rounding error.
  /// \param distance The new position minus the old one: a number for all keys and every axis, or
  ///   `Positions` with one for each key. `starting_at(d)` would move them by d, d + 1, and so on.
  /// \throws Error also if a distance is more than `max_length()` either way, or if an unsigned
  ///   32-bit one is 2^31 or more, which is what a negative difference wraps round to.
  template <class X, class Distance, HeadsOrExecutor H = Heads>
  void shift(X&& keys, const Distance& distance, const H& heads = {},
             ExecutorRef executor = {}) const {
    const char* call = "RoPE::shift";
    const detail::CallOptions options(heads_, heads, executor);
    shift_by(call, in_place(call, options.heads, keys), distances_of(call, distance),
             options.executor);
  }

  /// Computes the sines and cosines of some positions, for every layer to apply.
  /// \param tokens How many tokens there are, which `starting_at()` does not say.
  [[nodiscard]] Rotation<T> rotation(Positions positions, Index tokens,
                                     ExecutorRef executor = {}) const {
    Rotation<T> result;
    fill("RoPE::rotation", result, positions, tokens, executor);
    return result;
  }

  /// The same for a list of positions, which gives the number of tokens.
  [[nodiscard]] Rotation<T> rotation(Positions ids, ExecutorRef executor = {}) const {
    return rotation(ids, detail::PositionReader::listed_tokens("RoPE::rotation", ids), executor);
  }

  /// Computes sines and cosines into a rotation that exists, which may be empty or come from
  /// another encoder. It allocates only if the rotation must grow past its largest size so far.
  void refill(Rotation<T>& rotation, Positions positions, Index tokens,
              ExecutorRef executor = {}) const {
    fill("RoPE::refill", rotation, positions, tokens, executor);
  }

  /// The same for a list of positions, which gives the number of tokens.
  void refill(Rotation<T>& rotation, Positions ids, ExecutorRef executor = {}) const {
    refill(rotation, ids, detail::PositionReader::listed_tokens("RoPE::refill", ids), executor);
  }

  /// Makes a copy that uses `heads` in every call that is given the default `Heads`. Its rotations
  /// do the same, so code that knows only `PositionEncoder` rotates the right channels.
  [[nodiscard]] RoPE with_heads(Heads heads) const {
    detail::checked_stride("RoPE::with_heads", heads, head_dim());
    RoPE copy = *this;
    copy.heads_ = heads;
    return copy;
  }

  /// Makes the encoder for a sequence that has now reached `length` tokens, cached ones included.
  ///
  /// It differs from this one only under a scaling that depends on the length: `DynamicNtkScaling`,
  /// `SteppedNtkScaling` or `LongRopeScaling`. A position at or past `length` is then an error.
  [[nodiscard]] RoPE for_length(std::int64_t length) const {
    detail::require_at_least("RoPE::for_length", "length", length, 1);
    RoPE result = *this;
    if (keys_stale_at(length))
      result.tables_ = Tables::make(head_dim(), pairing(), tables_->options, length);
    if (max_length_) result.max_length_ = length;
    return result;
  }

  /// Whether `for_length(length)` rotates differently from this encoder. If so, the keys in a KV
  /// cache no longer match new queries.
  [[nodiscard]] bool keys_stale_at(std::int64_t length) const {
    detail::require_at_least("RoPE::keys_stale_at", "length", length, 1);
    return max_length_ && !tables_->hold_at(length);
  }

  /// The length that the scaling was computed for, which positions must stay below. It starts as
  /// the trained length, and is empty unless the scaling depends on the length.
  [[nodiscard]] std::optional<std::int64_t> max_length() const { return max_length_; }

  [[nodiscard]] Index head_dim() const { return shape().head_dim; }
  /// How many leading channels of a head rotate, which is twice the number of pairs.
  [[nodiscard]] Index rotary_dim() const { return 2 * shape().pairs; }
  [[nodiscard]] Pairing pairing() const { return shape().pairing; }
  [[nodiscard]] RoPEOptions options() const { return tables_->options; }
  /// What `with_heads()` was given, or else the default.
  [[nodiscard]] Heads heads() const { return heads_; }

  /// What the rotation multiplies queries and keys by: transformers' `attention_scaling`. It is 1
  /// unless the scaling sets it, as YaRN and LongRoPE do.
  [[nodiscard]] double attention_factor() const { return tables_->frequencies.attention_factor; }

  /// DeepSeek's factor on the softmax scale, which is 1 unless `YarnScaling::mscale_all_dim` is
  /// set. It covers channels that a RoPE never sees, so `LayerPE` applies it, and a RoPE does not.
  [[nodiscard]] double softmax_scale_factor() const {
    return tables_->frequencies.softmax_scale_factor;
  }

  /// Each pair's frequency after scaling, in radians per position: transformers' `inv_freq`.
  [[nodiscard]] std::span<const double> frequencies() const& {
    return tables_->frequencies.per_pair;
  }
  void frequencies() const&& = delete;  // the span would outlive this temporary

  /// How many position axes there are: 1 for text, and more for images and video (M-RoPE).
  [[nodiscard]] int axes() const { return tables_->frequencies.axes; }

  /// For each pair, the position axis that turns it.
  [[nodiscard]] std::span<const int> pair_axes() const& { return tables_->angles.axes(); }
  void pair_axes() const&& = delete;  // the span would outlive this temporary

 private:
  friend class Rotation<T>;
  friend class LayerPE<T>;
  using C = detail::Compute<T>;
  using Tables = detail::RoPETables<C>;

  [[nodiscard]] const detail::HeadShape& shape() const { return tables_->shape; }

  [[nodiscard]] detail::AngleSource<C> angles_at(const detail::PositionReader& reader) const {
    return {&tables_->angles, &reader, static_cast<C>(attention_factor())};
  }

  template <class X>
  POSENC_DETAIL_INLINE auto in_place(const char* call, Heads heads, X& x) const {
    return detail::in_place(call, head_dim(), heads, detail::writable_data<T>(call, x));
  }

  POSENC_DETAIL_NOINLINE void check_length(const char* call, const detail::PositionReader& reader,
                                           std::int64_t length) const {
    const std::int64_t highest = reader.bounds().highest;
    if (highest < length) return;
    const RoPEOptions& given = tables_->options;
    detail::fail(call, {"position ", highest, " is past the length ", length, " that ",
                        given.axis_scalings.empty() ? given.scaling.name() : "an axis's",
                        " scaling was computed for; call for_length"});
  }

  [[nodiscard]] detail::PositionReader checked_for(const char* call, const Positions& positions,
                                                   const detail::Operand<C>& x) const {
    const detail::PositionReader reader = detail::positions_for(call, positions, x, axes_);
    if (max_length_) check_length(call, reader, *max_length_);
    return reader;
  }

  [[nodiscard]] detail::PositionReader checked_for(const char* call, const Positions& positions,
                                                   const detail::Operand<C>& q,
                                                   const detail::Operand<C>& k) const {
    detail::check_side_by_side(call, "q and k", q, k);
    const detail::PositionReader reader = checked_for(call, positions, q);
    reader.require_apart_from(call, k.destination);
    return reader;
  }

  template <class Distance>
  static Positions distances_of(const char* call, const Distance& distance) {
    if constexpr (detail::PositionNumber<Distance>) {
      using List = detail::PositionList;
      return Positions(List::of_number(call, List::Kind::Constant, distance));
    } else {
      return distance;
    }
  }

  void shift_by(const char* call, const detail::Operand<C>& keys, const Positions& distances,
                ExecutorRef executor) const {
    const detail::PositionReader reader = detail::positions_for(call, distances, keys, axes_);
    reader.require_signed(call);
    if (max_length_) {
      const auto [lowest, highest] = reader.bounds();
      if ((std::max)(highest, -lowest) > *max_length_) {
        detail::fail(
            call, {"a shift by ", highest > *max_length_ ? highest : lowest, " is past the length ",
                   *max_length_, " that the scaling was computed for; encode the keys again"});
      }
    }
    detail::rotate<C>({tables_->shift_shape, {&tables_->angles, &reader}}, {&keys}, executor);
  }

  void fill(const char* call, Rotation<T>& rotation, const Positions& positions, Index tokens,
            ExecutorRef executor) const {
    detail::checked_rows<C>(call, "tokens", tokens, rotary_dim());
    const detail::PositionReader reader(call, positions, tokens, axes_);
    if (max_length_) check_length(call, reader, *max_length_);
    rotation.compute(call, *this, reader, executor);
  }

  detail::Shared<Tables> tables_;
  std::optional<std::int64_t> max_length_;
  detail::AxisCount axes_;
  Heads heads_;
};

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
template <class X>
void convert_pairing(X&& weights, Index head_dim, Pairing from, Pairing to,
                     const ConvertOptions& options = {}) {
  static_assert(detail::Writable<X>,
                "posenc: pass convert_pairing a mutable Eigen matrix with direct access");
  const char* call = "convert_pairing";
  using Element = detail::ScalarOf<X>;
  const auto view = detail::view_of<Element>(weights);
  detail::check_strides(call, detail::as_batch(view));
  detail::check_pairing(call, from);
  detail::check_pairing(call, to);
  const Index pairs = detail::checked_pairs(call, head_dim, options.rotary_dim);
  const Index stride = detail::checked_stride(call, options.heads, head_dim);
  if (view.rows % stride != 0) {
    detail::fail(call,
                 {"the number of rows must be a multiple of ",
                  options.heads.stride == 0 ? "head_dim " : "the head stride ", stride, ", got ",
                  view.rows, ". Rows are output channels: pass .transpose() if columns are"});
  }

  const auto channel = [pairs](Pairing pairing, Index slot) {
    return pairing == Pairing::Interleaved ? slot : slot / 2 + slot % 2 * pairs;
  };
  std::vector<Element> old(static_cast<std::size_t>(2 * pairs));
  for (Index first = options.heads.offset; first < view.rows; first += stride) {
    for (Index col = 0; col < view.cols; ++col) {
      Index slot = 0;
      for (Element& value : old) value = *view.at(first + channel(from, slot++), col);
      slot = 0;
      for (const Element& value : old) *view.at(first + channel(to, slot++), col) = value;
    }
  }
}

}  // namespace posenc
