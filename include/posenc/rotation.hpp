/// \file
/// RoPE's sines and cosines for one batch, which engines call a cos/sin cache.
#pragma once

#include "posenc/encoder.hpp"
// After the check for C++20.
#include <bit>
#include <utility>
#include <vector>

#include "posenc/detail/rotate.hpp"

namespace posenc {

template <class T>
class RoPE;

template <class T>
class Rotation;

/// A view of some consecutive tokens of a `Rotation`, with all the calls that apply one.
///
/// The calls give the same bits as those of the `RoPE`, and make the same checks. Their data has
/// `tokens()` rows, or is a `TensorView` with that many tokens in each sequence.
template <class T>
class RotationRows {
  static_assert(detail::check_scalar<T>());

 public:
  using Scalar = T;
  static constexpr ActsOn acts_on = ActsOn::QueriesAndKeys;

  /// As `RoPE::apply`.
  template <class X, HeadsOrExecutor H = Heads>
  void apply(X&& x, const H& heads = {}, ExecutorRef executor = {}) const {
    const detail::CallOptions options(heads_, heads, executor);
    const auto operand = in_place("Rotation::apply", options.heads, x);
    detail::rotate<C>({shape_, angles_}, {&operand}, options.executor);
  }

  /// As `RoPE::apply_to`.
  template <class Source, class Destination, HeadsOrExecutor H = Heads>
  void apply_to(const Source& source, Destination&& destination, const H& heads = {},
                ExecutorRef executor = {}) const {
    const char* call = "Rotation::apply_to";
    const detail::CallOptions options(heads_, heads, executor);
    const auto to = detail::writable_destination<T>(call, destination);
    const auto operand = detail::out_of_place(call, filled_head_dim(call), options.heads,
                                              detail::readable_data<T>(source), to);
    require_tokens(call, operand.sequences);
    detail::rotate_into<C>({shape_, angles_}, operand, options.executor);
  }

  /// As `RoPE::backward`.
  template <class X, HeadsOrExecutor H = Heads>
  void backward(X&& gradient, const H& heads = {}, ExecutorRef executor = {}) const {
    const detail::CallOptions options(heads_, heads, executor);
    const auto operand = in_place("Rotation::backward", options.heads, gradient);
    detail::rotate<C>({shape_, angles_, /*backward=*/true}, {&operand}, options.executor);
  }

  /// As `RoPE::encode_qk`, which makes a rotation a `PositionEncoder`.
  /// \throws Error also if the positions are not those that the rotation was computed for. After
  ///   `Rotation::import_tables` without ids, any positions pass.
  template <class Q, class K, HeadsOrExecutor H = Heads>
  void encode_qk(Q&& q, K&& k, Positions positions, const H& heads = {},
                 ExecutorRef executor = {}) const {
    const char* call = "Rotation::encode_qk";
    const detail::CallOptions options(heads_, heads, executor);
    const auto queries = in_place(call, options.heads, q);
    const auto keys = in_place(call, options.heads, k);
    detail::check_side_by_side(call, "q and k", queries, keys);
    require_positions(call, positions, queries.sequences);
    detail::rotate<C>({shape_, angles_}, {&queries, &keys}, options.executor);
  }

  /// Writes out the cosines and sines, for a kernel of your own or as ONNX's `cos_cache` and
  /// `sin_cache`. They include the attention factor.
  /// \param cos,sin Matrices of `tokens()` x (`rotary_dim()` / 2), or tensors with one head. They
  ///   are `double` for a `double` rotation, and otherwise `float` or 16-bit.
  template <class Cos, class Sin>
  void export_tables(Cos&& cos, Sin&& sin) const {
    const char* call = "Rotation::export_tables";
    const auto cos_table = detail::as_table(call, detail::writable_data<C>(call, cos));
    const auto sin_table = detail::as_table(call, detail::writable_data<C>(call, sin));
    const Index pairs = shape_.pairs;
    detail::check_shape(call, "cos", cos_table, tokens(), pairs);
    detail::check_shape(call, "sin", sin_table, tokens(), pairs);
    detail::check_apart(call, "cos and sin must be apart", cos_table, sin_table);
    if (cos_table.empty()) return;
    using detail::Write;
    detail::transfer_block<Write::Assign>(angles_.prepared.middle_cols(0, pairs), sin_table);
    detail::transfer_block<Write::Assign>(angles_.prepared.middle_cols(pairs, pairs), cos_table);
  }

  /// Borrows some of the tokens, such as one sequence or one chunk of a prefill. The result is
  /// valid until the `Rotation` is refilled or destroyed.
  [[nodiscard]] RotationRows rows(Index first, Index count) const {
    if (first < 0 || count < 0 || first > tokens() - count) {
      detail::fail("Rotation::rows", {"the slice must lie within the ", tokens(), " tokens, got ",
                                      count, " from row ", first});
    }
    RotationRows slice = *this;
    slice.angles_.prepared = angles_.prepared.middle_rows(count == 0 ? 0 : first, count);
    slice.positions_ = positions_.middle_rows(count == 0 ? 0 : first, count);
    return slice;
  }

  [[nodiscard]] Index tokens() const { return angles_.prepared.rows; }
  [[nodiscard]] Index head_dim() const { return shape_.head_dim; }
  [[nodiscard]] Index rotary_dim() const { return 2 * shape_.pairs; }
  [[nodiscard]] Pairing pairing() const { return shape_.pairing; }
  [[nodiscard]] Heads heads() const { return heads_; }

 private:
  friend class Rotation<T>;
  using C = detail::Compute<T>;

  RotationRows() = default;

  [[nodiscard]] Index filled_head_dim(const char* call) const {
    if (shape_.pairs == 0) detail::fail(call, {"the rotation is empty; RoPE::refill fills it"});
    return shape_.head_dim;
  }

  template <class X>
  POSENC_DETAIL_INLINE auto in_place(const char* call, Heads heads, X& x) const {
    const auto view = detail::writable_data<T>(call, x);
    const Index width = filled_head_dim(call);
    require_tokens(call, view.sequences());
    return detail::in_place(call, width, heads, view);
  }

  void require_tokens(const char* call, detail::Sequences given) const {
    if (given.tokens == tokens() || given.batch * given.tokens == tokens()) return;
    if (given.batch == 1) {
      detail::fail(call,
                   {"the matrix must have the rotation's ", tokens(), " rows, got ", given.tokens});
    }
    detail::fail(call, {"each sequence, or the whole batch, must have the rotation's ", tokens(),
                        " tokens, got ", given.batch, " x ", given.tokens});
  }

  /// `encode_qk` is handed positions, although a rotation's angles are fixed. They must be the ones
  /// that it was prepared for, or the result would be silently wrong.
  void require_positions(const char* call, const Positions& given, detail::Sequences shape) const {
    const auto reader = detail::batch_positions(call, given, shape.batch, shape.tokens, axes_);
    if (shape.batch == 0) return;
    // Either side may have one sequence's positions, for all to share.
    for (Index token = 0; token < (std::max)(tokens(), reader.tokens()); ++token) {
      for (Index axis = 0; axis < positions_.cols; ++axis) {
        const auto prepared = *positions_.at(token < tokens() ? token : token % shape.tokens, axis);
        const auto asked = reader.at(token < reader.tokens() ? token : token % shape.tokens, axis);
        if (asked == prepared) continue;
        const auto shown = [](detail::Position position) {
          using Piece = detail::MessagePiece;
          return position.fraction == 0 ? Piece(position.whole) : Piece(position.real());
        };
        detail::fail(call, {"token ", token, " was prepared for position ", shown(prepared),
                            ", got ", shown(asked), "; refill the rotation"});
      }
    }
  }

  detail::HeadShape shape_;
  Heads heads_;
  detail::AngleSource<C> angles_;
  detail::View<const detail::Position> positions_;  // tokens x axes; no columns if they are unknown
  detail::AxisCount axes_;
};

/// RoPE's sines and cosines for one batch of positions, computed once and applied in every layer
/// with the calls of `RotationRows`.
///
/// `RoPE::rotation` makes one. It owns its data, threads may share a const one, and a move leaves
/// it empty. A change that throws leaves it as it was, and none allocates unless it must grow.
template <class T>
class Rotation : public RotationRows<T> {
  using Rows = RotationRows<T>;

 public:
  /// Makes an empty rotation, for `RoPE::refill` or `import_tables()` to fill.
  Rotation() = default;
  Rotation(const Rotation& other) : Rows() { *this = other; }
  Rotation(Rotation&& other) noexcept { *this = std::move(other); }
  ~Rotation() = default;

  Rotation& operator=(const Rotation& other) {
    if (this == &other) return *this;
    reshape(other.shape_, other.heads_, other.tokens(), other.axes_, other.positions_.cols);
    storage_ = other.storage_;  // which now has the room, so that the views stay valid
    return *this;
  }

  Rotation& operator=(Rotation&& other) noexcept {
    Rows::operator=(std::exchange(static_cast<Rows&>(other), Rows()));
    storage_ = std::exchange(other.storage_, {});
    return *this;
  }

  [[nodiscard]] Rows rows(Index first, Index count) const& POSENC_DETAIL_LIFETIMEBOUND {
    return Rows::rows(first, count);
  }
  void rows(Index, Index) const&& = delete;  // the slice would outlive this temporary

  /// Takes the angles from tables of your own, as ONNX's RotaryEmbedding does with its `cos_cache`,
  /// `sin_cache` and `position_ids`. It copies the rows. A pair whose angle is 0 in all of them,
  /// and in the tables' last row, is left as it is.
  /// \param layout Says which channels pair up and rotate. Its frequencies are not used.
  /// \param cos,sin Matrices of positions x pairs, or tensors with one head. They are `double` for
  ///   a `double` rotation, and otherwise `float` or 16-bit.
  /// \param ids For each token, its row in the tables.
  template <class Cos, class Sin>
  void import_tables(const RoPE<T>& layout, const Cos& cos, const Sin& sin, Positions ids) {
    const Index count = detail::PositionReader::listed_tokens(import_call, ids);
    import_rows(layout, table_of(cos), table_of(sin), {import_call, ids, count}, true);
  }

  /// Takes the angles from tables that have one row per token.
  template <class Cos, class Sin>
  void import_tables(const RoPE<T>& layout, const Cos& cos, const Sin& sin) {
    const auto cos_table = table_of(cos);
    const detail::PositionReader each_row(import_call, starting_at(0), cos_table.rows);
    import_rows(layout, cos_table, table_of(sin), each_row, false);
  }

 private:
  friend class RoPE<T>;
  using C = detail::Compute<T>;

  struct Storage {
    detail::AlignedVector<C> angles;
    std::vector<detail::Position> positions;
    std::vector<detail::Range> rotating;
  };

  static constexpr const char* import_call = "Rotation::import_tables";

  template <class X>
  static auto table_of(const X& x) {
    return detail::as_table(import_call, detail::readable_data<C>(x));
  }

  /// Makes room for the caller to fill, and points the views at it. There is always room for one
  /// position per token, and for a range per pair, so that no refill of the same size allocates.
  void reshape(const detail::HeadShape& shape, Heads heads, Index tokens, detail::AxisCount axes,
               Index known_axes) {
    const Index row = 2 * shape.pairs;
    const auto angles = static_cast<std::size_t>(tokens * row);
    const auto positions = static_cast<std::size_t>(tokens * axes.used);
    const auto ranges = static_cast<std::size_t>(shape.pairs);
    if (angles > storage_.angles.capacity() || positions > storage_.positions.capacity() ||
        ranges > storage_.rotating.capacity()) {
      Storage larger;
      larger.angles.reserve(room_for(storage_.angles, angles));
      larger.positions.reserve(room_for(storage_.positions, positions));
      larger.rotating.reserve(room_for(storage_.rotating, ranges));
      storage_ = std::move(larger);
    }
    storage_.angles.resize(angles);
    storage_.positions.resize(positions);
    storage_.rotating.assign(shape.rotating.begin(), shape.rotating.end());
    this->shape_ = shape;
    this->shape_.rotating = storage_.rotating;
    this->heads_ = heads;
    this->angles_.prepared = {storage_.angles.data(), tokens, row, row, 1};
    this->positions_ = {storage_.positions.data(), tokens, known_axes, known_axes, 1};
    this->axes_ = axes;
  }

  template <class Vector>
  static std::size_t room_for(const Vector& old, std::size_t needed) {
    return needed > old.capacity() ? detail::grown_capacity(old, needed) : old.capacity();
  }

  /// As `reshape`, for these positions, which it keeps if they are `known`.
  void prepare(const char* call, const RoPE<T>& rope, const detail::PositionReader& positions,
               detail::AxisCount axes, bool known) {
    const Index tokens = positions.tokens();
    detail::checked_rows<C>(call, "tokens", tokens, rope.rotary_dim());
    detail::checked_rows<detail::Position>(call, "tokens", tokens, axes.used);
    reshape(rope.shape(), rope.heads(), tokens, axes, known ? axes.used : 0);
    detail::Position* kept = storage_.positions.data();
    for (Index token = 0; token < tokens; ++token) {
      for (Index axis = 0; axis < this->positions_.cols; ++axis)
        *kept++ = positions.at(token, axis);
    }
  }

  void compute(const char* call, const RoPE<T>& rope, const detail::PositionReader& positions,
               ExecutorRef executor) {
    prepare(call, rope, positions, rope.axes_, true);
    const Index pairs = this->shape_.pairs;
    detail::split_rows(executor, positions.tokens(), 2 * pairs, [&](detail::Range part) {
      detail::write_angle_table(rope.angles_at(positions), part, {0, pairs},
                                storage_.angles.data() + part.first * 2 * pairs);
    });
  }

  /// Token t takes row `ids.at(t)` of the tables.
  template <class Cos, class Sin>
  void import_rows(const RoPE<T>& layout, detail::View<const Cos> cos, detail::View<const Sin> sin,
                   const detail::PositionReader& ids, bool ids_are_positions) {
    const Index pairs = layout.rotary_dim() / 2;
    const Index table_rows = cos.rows;  // nvcc garbles a dependent member in a message
    const Index cols = cos.cols;
    if (cols != pairs) {
      detail::fail(import_call,
                   {"cos must have one column for each of the ", pairs, " pairs, got ", cols,
                    cols == 2 * pairs ? "; transformers' tables hold each angle twice" : ""});
    }
    detail::check_shape(import_call, "sin", sin, cos.rows, pairs);
    ids.require_whole(import_call);
    const auto [lowest, highest] = ids.bounds();
    if (lowest < 0 || highest >= cos.rows) {
      detail::fail(import_call, {"position ", lowest < 0 ? lowest : highest,
                                 " is outside the tables' ", table_rows, " rows"});
    }
    prepare(import_call, layout, ids, {1, ids_are_positions ? 1 : detail::max_axes},
            ids_are_positions);
    const detail::View<C> table{storage_.angles.data(), ids.tokens(), 2 * pairs, 2 * pairs, 1};
    for (Index token = 0; token < table.rows; ++token) {
      using detail::Write;
      const auto row = static_cast<Index>(ids.at(token).whole);
      const auto to = table.middle_rows(token, 1);
      detail::transfer_block<Write::Assign>(sin.middle_rows(row, 1), to.middle_cols(0, pairs));
      detail::transfer_block<Write::Assign>(cos.middle_rows(row, 1), to.middle_cols(pairs, pairs));
    }
    for (C& value : storage_.angles) detail::drop_nan_payload(value);
    // Tables do not say which pairs are still, but such a pair has the angle 0 in every row. The
    // tables' last row is tested too, or a lone token at position 0 would make every pair look
    // still.
    detail::find_rotating_pairs(storage_.rotating, this->shape_, [&](Index pair) {
      bool rotates = table.rows > 0 && !is_identity(detail::load_one(cos.at(cos.rows - 1, pair)),
                                                    detail::load_one(sin.at(sin.rows - 1, pair)));
      for (Index token = 0; token < table.rows && !rotates; ++token)
        rotates = !is_identity(*table.at(token, pairs + pair), *table.at(token, pair));
      return rotates;
    });
    this->shape_.rotating = storage_.rotating;
  }

  /// Whether the angle is 0. It compares bits, because under -ffast-math a NaN may compare equal to
  /// anything. The shift drops the sign of a zero.
  static bool is_identity(C cos, C sin) {
    using Bits = detail::Phase<C>;
    return std::bit_cast<Bits>(cos) == std::bit_cast<Bits>(C{1}) &&
           std::bit_cast<Bits>(sin) << 1U == 0;
  }

  Storage storage_;
};

}  // namespace posenc
