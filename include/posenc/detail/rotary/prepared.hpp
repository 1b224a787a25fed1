// What a `Rotation` owns, and what a slice of one borrows.
#pragma once

#include <bit>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "posenc/detail/angles/write_angles.hpp"
#include "posenc/detail/base/aligned.hpp"
#include "posenc/detail/positions/sequences.hpp"
#include "posenc/detail/rotary/head_shape.hpp"
#include "posenc/detail/simd/transfer.hpp"
#include "posenc/detail/target_check.hpp"
#include "posenc/detail/threads/split.hpp"

namespace posenc::detail {

/// A view of prepared angles, with all that is needed to apply them.
template <class C>
struct PreparedRows {
  HeadShape shape;
  Heads heads;
  AngleSource<C> angles;
  View<const Position> positions;  // tokens x axes; it has no columns if they are not known
  int declared_axes;

  /// Lets `RotationCalls` treat this and `PreparedAngles` alike.
  [[nodiscard]] const PreparedRows& rows() const { return *this; }
  [[nodiscard]] Index tokens() const { return angles.prepared.rows; }

  [[nodiscard]] PreparedRows slice(Index first, Index count) const {
    const Index all = tokens();
    if (first < 0 || count < 0 || first > all - count) {
      fail("Rotation::rows",
           {"the slice must lie within the ", all, " tokens, got ", count, " from row ", first});
    }
    const Index start = count == 0 ? 0 : first;
    return {shape,
            heads,
            {.prepared = angles.prepared.middle_rows(start, count)},
            positions.middle_rows(start, count),
            declared_axes};
  }

  template <class Operand>
  void require_rows(const char* call, const Operand& x) const {
    if (x.rows() != tokens() && x.tokens != tokens())
      refuse_rows(call, tokens(), x.batch, x.tokens);
  }

  template <class Cos, class Sin>
  void export_to(const char* call, View<Cos> cos, View<Sin> sin) const {
    check_shape(call, "cos", cos, tokens(), shape.pairs);
    check_shape(call, "sin", sin, tokens(), shape.pairs);
    check_apart(call, "cos and sin must be apart", cos, sin);
    if (cos.empty()) return;
    transfer_block<Write::Assign>(angles.prepared.middle_cols(0, shape.pairs), sin);
    transfer_block<Write::Assign>(angles.prepared.middle_cols(shape.pairs, shape.pairs), cos);
  }

  /// `encode_qk` is handed positions, although a rotation's angles are fixed. They must be the ones
  /// that it was prepared for, or the result would be silently wrong.
  void require_positions(const char* call, const Positions& given, Index batch,
                         Index length) const {
    const bool known = positions.cols > 0;
    const AxisCount axes{known ? static_cast<int>(positions.cols) : 1, declared_axes};
    const PositionReader reader = batch_positions(call, given, batch, length, axes);
    if (batch == 0) return;
    // Either side may have one sequence's positions, for all to share.
    for (Index token = 0; token < (std::max)(tokens(), reader.tokens()); ++token) {
      for (Index axis = 0; axis < positions.cols; ++axis) {
        const Position prepared = *positions.at(token < tokens() ? token : token % length, axis);
        const Position asked = reader.at(token < reader.tokens() ? token : token % length, axis);
        if (asked == prepared) continue;
        fail(call, {"token ", token, " was prepared for position ", text_of(prepared), ", got ",
                    text_of(asked), "; refill the rotation"});
      }
    }
  }

 private:
  [[noreturn]] POSENC_DETAIL_COLD static void refuse_rows(const char* call, Index tokens,
                                                          Index batch, Index rows) {
    if (batch == 1)
      fail(call, {"the matrix must have the rotation's ", tokens, " rows, got ", rows});
    fail(call, {"each sequence, or the whole batch, must have the rotation's ", tokens,
                " tokens, got ", batch, " x ", rows});
  }

  static std::string text_of(Position position) {
    std::string text;
    const double real = position.real();
    (position.fraction == 0 ? MessagePiece(position.whole) : MessagePiece(real)).append_to(text);
    return text;
  }
};

/// Owns the angles. A change that throws leaves them as they were, and none allocates unless it
/// needs more memory than there is.
template <class C>
class PreparedAngles {
 public:
  PreparedAngles() = default;
  PreparedAngles(const PreparedAngles& other) { *this = other; }
  PreparedAngles(PreparedAngles&& other) noexcept { *this = std::move(other); }
  ~PreparedAngles() = default;

  PreparedAngles& operator=(const PreparedAngles& other) {
    if (this == &other) return *this;
    const PreparedRows<C>& theirs = other.rows_;
    reshape({theirs.shape,
             theirs.tokens(),
             {static_cast<int>(theirs.positions.cols), theirs.declared_axes}});
    table_ = other.table_;
    positions_ = other.positions_;
    rotating_ = other.rotating_;
    rows_.heads = theirs.heads;
    rows_.shape.rotating = rotating_;
    return *this;
  }

  PreparedAngles& operator=(PreparedAngles&& other) noexcept {
    rows_ = std::exchange(other.rows_, {});
    table_ = std::exchange(other.table_, {});
    positions_ = std::exchange(other.positions_, {});
    rotating_ = std::exchange(other.rotating_, {});
    return *this;
  }

  [[nodiscard]] const PreparedRows<C>& rows() const { return rows_; }

  void compute(const char* call, const HeadShape& shape, Heads heads, const AngleSource<C>& source,
               AxisCount axes, ThreadsRef executor) {
    const Index tokens = source.positions->tokens();
    check_size(call, {shape, tokens, axes});
    reshape({shape, tokens, axes});
    rotating_.assign(shape.rotating.begin(), shape.rotating.end());
    rows_.shape.rotating = rotating_;
    rows_.heads = heads;
    store_positions(*source.positions);
    split_rows(executor, tokens, 2 * shape.pairs, [&](Range rows) {
      write_angle_table(source, rows, {0, shape.pairs},
                        table_.data() + rows.first * 2 * shape.pairs);
    });
  }

  /// Token t takes row `ids.at(t)` of the tables. If `ids_given`, the ids are the caller's
  /// positions, and are kept for `require_positions`. Otherwise the positions are unknown.
  template <class Cos, class Sin>
  void import_rows(const char* call, Index head_dim, Pairing pairing, View<const Cos> cos,
                   View<const Sin> sin, const PositionReader& ids, bool ids_given) {
    checked_target(call);
    check_pairing(call, pairing);
    const Index pairs = checked_pairs(call, head_dim, 2 * cos.cols);
    const Index table_rows = cos.rows;
    check_shape(call, "sin", sin, table_rows, pairs);
    ids.require_whole(call);
    const auto [lowest, highest] = ids.bounds();
    if (lowest < 0 || highest >= table_rows) {
      fail(call, {"position ", lowest < 0 ? lowest : highest, " is outside the tables' ",
                  table_rows, " rows"});
    }
    const Size size{
        {head_dim, pairs, pairing}, ids.tokens(), ids_given ? AxisCount{} : AxisCount{0, max_axes}};
    check_size(call, size);
    reshape(size);
    store_positions(ids);
    const View<C> table{table_.data(), ids.tokens(), 2 * pairs, 2 * pairs, 1};
    for (Index token = 0; token < table.rows; ++token) {
      const auto row = static_cast<Index>(ids.at(token).whole);
      transfer_block<Write::Assign>(sin.middle_rows(row, 1), table.block(token, 0, 1, pairs));
      transfer_block<Write::Assign>(cos.middle_rows(row, 1), table.block(token, pairs, 1, pairs));
    }
    for (C& value : table_) drop_nan_payload(value);
    // Tables do not say which pairs are still, but such a pair has the angle 0 in every row. The
    // tables' last row is tested too, or a lone token at position 0 would make every pair look
    // still.
    find_rotating_pairs(rotating_, table.rows == 0 ? 0 : pairs, pairs, [&](Index pair) {
      bool rotates = !is_identity(load_one(cos.at(table_rows - 1, pair)),
                                  load_one(sin.at(table_rows - 1, pair)));
      for (Index token = 0; token < table.rows && !rotates; ++token)
        rotates = !is_identity(*table.at(token, pairs + pair), *table.at(token, pair));
      return rotates;
    });
    rows_.shape.rotating = rotating_;
  }

 private:
  struct Size {
    HeadShape shape;  // its `rotating` is set afterwards
    Index tokens = 0;
    AxisCount axes{0, 0};
  };

  /// Whether the angle is 0. It compares bits, because under -ffast-math a NaN may compare equal to
  /// anything. The shift drops the sign of a zero.
  static bool is_identity(C cos, C sin) {
    return std::bit_cast<Phase<C>>(cos) == std::bit_cast<Phase<C>>(C{1}) &&
           std::bit_cast<Phase<C>>(sin) << 1U == 0;
  }

  static void check_size(const char* call, const Size& size) {
    checked_rows<C>(call, "tokens", size.tokens, 2 * size.shape.pairs);
    checked_rows<Position>(call, "tokens", size.tokens, (std::max)(size.axes.used, 1));
  }

  /// Makes room and points `rows_` at it, for the caller to fill. All three allocations come before
  /// the first change. There is always room for one position per token, so that a later refill of
  /// the same size need not allocate.
  void reshape(const Size& size) {
    const auto angles = static_cast<std::size_t>(size.tokens * 2 * size.shape.pairs);
    const auto positions = static_cast<std::size_t>(size.tokens * size.axes.used);
    AlignedVector<C> table = replacement_for(table_, angles);
    std::vector<Position> kept =
        replacement_for(positions_, (std::max)(positions, static_cast<std::size_t>(size.tokens)));
    std::vector<Range> rotating =
        replacement_for(rotating_, static_cast<std::size_t>(size.shape.pairs));
    if (table.capacity() > 0) table_.swap(table);
    if (kept.capacity() > 0) positions_.swap(kept);
    if (rotating.capacity() > 0) rotating_.swap(rotating);
    table_.resize(angles);
    positions_.resize(positions);
    const Index row = 2 * size.shape.pairs;
    rows_.shape = size.shape;
    rows_.heads = Heads{};
    rows_.angles.prepared = View<const C>{table_.data(), size.tokens, row, row, 1};
    rows_.positions =
        View<const Position>{positions_.data(), size.tokens, size.axes.used, size.axes.used, 1};
    rows_.declared_axes = size.axes.declared;
  }

  /// An empty vector with room for `needed` elements, or with no memory if `old` has that room.
  template <class Vector>
  static Vector replacement_for(const Vector& old, std::size_t needed) {
    Vector fresh;
    if (needed > old.capacity()) fresh.reserve(grown_capacity(old, needed));
    return fresh;
  }

  void store_positions(const PositionReader& positions) {
    Position* kept = positions_.data();
    for (Index token = 0; token < rows_.positions.rows; ++token) {
      for (Index axis = 0; axis < rows_.positions.cols; ++axis) *kept++ = positions.at(token, axis);
    }
  }

  PreparedRows<C> rows_{};  // a view of the three below
  AlignedVector<C> table_;
  std::vector<Position> positions_;
  std::vector<Range> rotating_;
};

}  // namespace posenc::detail
