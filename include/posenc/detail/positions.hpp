// What a `Positions` holds, the numbers and lists that it is made from, and how a call checks and
// reads it.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include "posenc/detail/angles/scheme.hpp"
#include "posenc/detail/checks.hpp"
#include "posenc/detail/eigen.hpp"
#include "posenc/detail/simd/kernels.hpp"
#include "posenc/detail/views.hpp"

namespace posenc::detail {

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

template <class T>
concept PositionNumber = Integer<T> || std::same_as<T, double> || std::same_as<T, float>;

/// Converts through a volatile pointer, because -ffast-math may drop a NaN that the optimiser sees.
POSENC_DETAIL_NOINLINE inline double widened(const float& value) {
  return static_cast<double>(*static_cast<const volatile float*>(&value));
}

template <PositionNumber Number>
Position checked_position(const char* call, const Number& value) {
  if constexpr (std::is_same_v<Number, float>) {
    return checked_position(call, widened(value));
  } else {
    if constexpr (std::is_same_v<Number, double>) {
      if (is_finite(value) && std::abs(value) < 0x1p62) return Position::from_real(value);
    } else if constexpr (sizeof(Number) < sizeof(std::int64_t)) {
      return {static_cast<std::int64_t>(value)};
    } else {
      // Compared in the caller's type, which may be wider than 64 bits.
      const auto limit = static_cast<Number>(position_limit);
      if (value < limit && (std::is_unsigned_v<Number> || value > 0 - limit))
        return {static_cast<std::int64_t>(value)};
    }
    fail(call, {"a position must be finite and within +-2^62, got ", value});
  }
}

template <class Number>
concept Unsigned32 = Integer<Number> && std::is_unsigned_v<Number> && sizeof(Number) == 4;

/// `old - new` in unsigned arithmetic gives a huge distance where a negative one was meant. In 64
/// bits that is past the limit for positions. In 32 bits it takes this check.
inline void refuse_negated_unsigned(const char* call, std::int64_t distance) {
  if (distance > INT32_MAX) {
    fail(call, {"pass a signed distance: ", distance, " looks like a negated unsigned"});
  }
}

template <PositionNumber Number>
Position checked_distance(const char* call, const Number& value) {
  const Position distance = checked_position(call, value);
  if constexpr (Unsigned32<Number>) refuse_negated_unsigned(call, distance.whole);
  return distance;
}

/// What a list of positions may hold.
template <class T>
concept PositionId = PositionNumber<T> && sizeof(T) % 4 == 0 && sizeof(T) <= 8;

template <class List>
using ElementOf = std::remove_cvref_t<decltype(*std::data(std::declval<const List&>()))>;

template <class List>
concept ContiguousList = !Dense<List> && requires(const List& list) {
  std::data(list);
  std::size(list);
};

template <class List>
concept EigenList = Direct<List> && List::IsVectorAtCompileTime != 0;

template <class List>
concept AnyList = ContiguousList<List> || EigenList<List>;

template <class List>
concept IdList = AnyList<List> && PositionId<ElementOf<List>>;

template <class List>
concept IntegerList = IdList<List> && Integer<ElementOf<List>>;

template <class List>
inline constexpr bool is_span = false;

template <class T, std::size_t Extent>
inline constexpr bool is_span<std::span<T, Extent>> = true;

/// A list whose elements outlive it.
template <class List>
concept BorrowedList = is_span<List> ||(Direct<List> && !may_own_elements<List>);

/// Anything that can be indexed, so a `std::vector<bool>` or an Eigen expression too.
template <class List>
concept MaskList = requires(const List& list) {
  static_cast<double>(list[std::size(list)]);
};

/// A vector, span, array or Eigen vector as one column.
template <class List>
View<const ElementOf<List>> column_of(const List& list) {
  if constexpr (EigenList<List>) {
    const auto view = view_of<const ElementOf<List>>(list);
    return {view.data, list.size(), 1, view.cols == 1 ? view.row_stride : view.col_stride, 1};
  } else {
    return {std::data(list), static_cast<Index>(std::size(list)), 1, 1, 1};
  }
}

/// An Eigen matrix of tokens x axes.
template <class Matrix>
auto axes_of(const Matrix& ids) {
  static_assert(Direct<Matrix> && PositionId<ScalarOf<Matrix>>,
                "posenc: pass on_axes an Eigen matrix with direct access, tokens x axes, of 32- or "
                "64-bit integers, floats or doubles");
  return view_of<const ScalarOf<Matrix>>(ids);
}

template <MaskList Mask>
double mask_at(const Mask& mask, Index token) {
  if constexpr (EigenList<Mask>) {
    return static_cast<double>(*column_of(mask).at(token, 0));
  } else {
    return static_cast<double>(mask[static_cast<decltype(std::size(mask))>(token)]);
  }
}

/// A run of consecutive positions, one position for every token, or the caller's own list. It has
/// not been checked against a matrix.
struct PositionList {
  enum class Kind : std::uint8_t { Run, Constant, Int32, UInt32, Int64, UInt64, Float, Double };

  Kind kind;
  bool unsigned_32 = false;  // whether the caller's type was a 32-bit unsigned integer
  Position start{};          // for a checked list, any fractional position that it has
  double as_given = 0.0;     // `start` as the caller wrote it, for a message
  View<const std::byte> ids{nullptr, 0, 1, 0, 1};  // tokens x axes, with strides in bytes
  std::int64_t origin = 0;  // what a reader adds to each: the row of a model's first token

  template <PositionNumber Number>
  static PositionList of_number(const char* call, Kind kind, const Number& value) {
    return {kind, Unsigned32<Number>, checked_position(call, value), static_cast<double>(value)};
  }

  template <class Id>
  static PositionList of_ids(const View<const Id>& view) {
    constexpr Index size = sizeof(Id);
    constexpr Kind with_sign = size == 4 ? Kind::Int32 : Kind::Int64;
    constexpr Kind without_sign = size == 4 ? Kind::UInt32 : Kind::UInt64;
    constexpr Kind integer = std::is_signed_v<Id> ? with_sign : without_sign;
    constexpr Kind real = size == 4 ? Kind::Float : Kind::Double;
    return {.kind = Integer<Id> ? integer : real,
            .unsigned_32 = Unsigned32<Id>,
            .ids = {reinterpret_cast<const std::byte*>(view.data), view.rows, view.cols,
                    view.row_stride * size, view.col_stride * size}};
  }

  [[nodiscard]] bool listed() const { return kind != Kind::Run && kind != Kind::Constant; }
  [[nodiscard]] bool real() const { return kind == Kind::Float || kind == Kind::Double; }

  [[nodiscard]] Index id_bytes() const {
    return kind == Kind::Int32 || kind == Kind::UInt32 || kind == Kind::Float ? 4 : 8;
  }

  /// Whether it is one axis of integers that lie side by side.
  [[nodiscard]] bool dense_integers() const {
    return listed() && !real() && ids.cols == 1 && ids.row_stride == id_bytes();
  }

  /// Gives `use(id)` for one entry of a list, in the list's own type.
  template <class Use>
  [[nodiscard]] auto with_id(Index token, Index axis, Use use) const {
    const auto as = [&](auto id) {
      std::memcpy(&id, ids.at(token, axis), sizeof id);
      return use(id);
    };
    switch (kind) {
      case Kind::Int32:
        return as(std::int32_t{});
      case Kind::UInt32:
        return as(std::uint32_t{});
      case Kind::Int64:
        return as(std::int64_t{});
      case Kind::UInt64:
        return as(std::uint64_t{});
      case Kind::Float:
        return as(float{});
      default:
        return as(double{});
    }
  }

  [[nodiscard]] POSENC_DETAIL_NOINLINE Position checked_id(const char* call, Index token,
                                                           Index axis) const {
    return with_id(token, axis, [call](const auto& id) { return checked_position(call, id); });
  }

  /// For an entry that has been checked.
  [[nodiscard]] POSENC_DETAIL_NOINLINE Position id(Index token, Index axis) const {
    return with_id(token, axis, []<class Id>(const Id& id) {
      if constexpr (Integer<Id>) {
        return Position{static_cast<std::int64_t>(id)};
      } else {
        return Position::from_real(static_cast<double>(id));
      }
    });
  }
};

/// An encoder takes positions with one axis, or with `used` to `declared` axes. The two differ if
/// its last sections have no pairs: those axes may be given, and are ignored.
struct AxisCount {
  int used = 1;
  int declared = 1;
  bool is_grid = false;  // a vision tower has no text, so there one axis is a mistake
};

/// The lowest and highest whole parts. With no tokens, `lowest` is above `highest`, so that any
/// test of the range passes.
struct PositionBounds {
  std::int64_t lowest = position_limit;
  std::int64_t highest = -position_limit;
};

/// Positions that have been checked for a number of tokens, so reading them cannot fail.
class PositionReader {
 public:
  /// How many tokens a list covers. A run has no length of its own.
  static std::optional<Index> length_of(const PositionList& positions) {
    if (!positions.listed()) return std::nullopt;
    return positions.ids.rows;
  }

  static Index listed_tokens(const char* call, const PositionList& positions) {
    const std::optional<Index> length = length_of(positions);
    if (!length) fail(call, {"starting_at has no length, so pass the number of tokens after it"});
    return *length;
  }

  PositionReader(const char* call, const PositionList& positions, Index tokens, AxisCount axes = {})
      : list_(positions), tokens_(tokens) {
    if (axes.is_grid && list_.ids.cols == 1 && !is_constant()) {
      fail(call, {"a vision tower needs each patch's row and column, not one id per token; pass "
                  "on_axes of LayerPE::grid_positions"});
    }
    if (list_.listed()) {
      check_list(call, axes);
    } else if (is_run() && tokens > 0) {
      checked_position(call, list_.start.whole + (tokens - 1));
    }
  }

  [[nodiscard]] Index tokens() const { return tokens_; }
  [[nodiscard]] Index axes() const { return list_.ids.cols; }
  [[nodiscard]] bool is_run() const { return list_.kind == Kind::Run; }
  [[nodiscard]] bool is_constant() const { return list_.kind == Kind::Constant; }
  /// If the list is two runs, as the ids of a ring buffer are, where the second starts. Otherwise
  /// 0.
  [[nodiscard]] Index wrap() const { return wrap_; }
  [[nodiscard]] const PositionList& list() const { return list_; }

  [[nodiscard]] Position at(Index token, Index axis = 0) const {
    if (list_.kind == Kind::Int64) {  // the usual list, without a call
      const auto* id =
          reinterpret_cast<const std::int64_t*>(list_.ids.at(token, axes() == 1 ? 0 : axis));
      return {load_id(id) + list_.origin};
    }
    if (list_.listed()) return list_.id(token, axes() == 1 ? 0 : axis).plus(list_.origin);
    return list_.start.plus(list_.origin + (is_run() ? token : 0));
  }

  /// How many tokens from this one on, up to `most`, count upwards on every axis from
  /// `first`, which is this token's position on the first axis.
  [[nodiscard]] Index run_length(Index token, Position first, Index most) const {
    if (is_run()) return most;
    for (Index length = axes() == 1 ? 1 : 0; length < most; ++length) {
      for (Index axis = 0; axis < axes(); ++axis) {
        if (at(token + length, axis) != first.plus(length)) return length;
      }
    }
    return most;
  }

  [[nodiscard]] PositionBounds bounds() const {
    if (tokens_ == 0) return {};
    if (!list_.listed()) return {at(0).whole, at(tokens_ - 1).whole};
    PositionBounds bounds;
    for (Index token = 0; token < tokens_; ++token) {
      for (Index axis = 0; axis < axes(); ++axis) {
        const std::int64_t whole = at(token, axis).whole;
        bounds = {(std::min)(bounds.lowest, whole), (std::max)(bounds.highest, whole)};
      }
    }
    return bounds;
  }

  /// The fraction that every position has, for a run or for a list of whole numbers.
  [[nodiscard]] std::optional<std::uint64_t> common_fraction() const {
    if (list_.listed() && list_.start.fraction != 0) return std::nullopt;
    return list_.start.fraction;
  }

  void require_whole(const char* call) const {
    if (tokens_ > 0 && list_.start.fraction != 0) {
      fail(call, {"positions must be whole numbers, got ", list_.as_given});
    }
  }

  /// Refuses unsigned distances that look like negative ones which have wrapped round.
  void require_signed(const char* call) const {
    if (list_.unsigned_32) refuse_negated_unsigned(call, bounds().highest);
  }

  /// A list is read while the call writes, and would not stay as it was checked.
  template <class Written>
  void require_apart_from(const char* call, const Written& written) const {
    if (list_.listed() && lies_in(written)) {
      fail(call, {"the positions must not lie inside the data that is written"});
    }
  }

 private:
  using Kind = PositionList::Kind;

  /// Checks the shape and every id. If some are fractional, it leaves one of them in `start` and
  /// `as_given`, so that `require_whole` need not read the list again.
  POSENC_DETAIL_NOINLINE void check_list(const char* call, AxisCount wanted) {
    View<const std::byte>& ids = list_.ids;
    if (ids.cols != 1 && (ids.cols < wanted.used || ids.cols > wanted.declared)) {
      fail(call, {"positions must have one axis or the encoder's ", wanted.used, ", got ", ids.cols,
                  ". on_axes takes tokens x axes"});
    }
    if (ids.rows != tokens_) {
      fail(call,
           {"there must be one position for each of the ", tokens_, " tokens, got ", ids.rows});
    }
    if (tokens_ == 0 || (list_.dense_integers() && check_dense_integers(call))) return;
    for (Index token = 0; token < tokens_; ++token) {
      for (Index axis = 0; axis < ids.cols; ++axis) {
        const Position position = list_.checked_id(call, token, axis);
        if (position.fraction == 0) continue;
        list_.start = position;
        list_.as_given =
            list_.with_id(token, axis, [](auto id) { return static_cast<double>(id); });
      }
    }
    ids.cols = (std::min)(ids.cols, Index{wanted.used});
  }

  /// Checks the usual kind of list without a branch per id. If the list counts upwards by one, it
  /// becomes a run, which every encoder is fastest on. Returns false if some id is so large that
  /// the list must be checked one id at a time.
  bool check_dense_integers(const char* call) {
    const Index first_run = checked_run(call, 0);
    if (first_run == tokens_) {
      list_.start = list_.id(0, 0);
      list_.kind = Kind::Run;
      return true;
    }
    if (first_run > 0 && first_run + checked_run(call, first_run) == tokens_) {
      wrap_ = first_run;
      return true;
    }
    // Any 32-bit id is legal. A signed 64-bit one within ±2^61 has its top two bits clear once 2^61
    // is added, and a legal unsigned one has them clear as it is.
    const std::uint64_t lift = list_.kind == Kind::Int64 ? position_limit / 2 : 0;
    const auto* ids = reinterpret_cast<const std::uint64_t*>(list_.ids.data);
    std::uint64_t all = 0;
    for (Index token = 0; list_.id_bytes() == 8 && token < tokens_; ++token)
      all |= load_id(ids + token) + lift;
    return all < std::uint64_t{position_limit};
  }

  /// How many ids count upwards from this one. They are compared as unsigned numbers, so it gives 0
  /// if the last shows that they wrapped round.
  [[nodiscard]] Index checked_run(const char* call, Index token) const {
    const Position first = list_.checked_id(call, token, 0);
    const auto count = [&]<class Id>(Id start) {
      return count_run(reinterpret_cast<const Id*>(list_.ids.at(token, 0)), start, tokens_ - token);
    };
    const Index length = list_.id_bytes() == 8 ? count(static_cast<std::uint64_t>(first.whole))
                                               : count(static_cast<std::uint32_t>(first.whole));
    return list_.checked_id(call, token + length - 1, 0) == first.plus(length - 1) ? length : 0;
  }

  [[nodiscard]] POSENC_DETAIL_NOINLINE bool lies_in(const Footprint& written) const {
    const View<const std::byte>& ids = list_.ids;
    return written.overlaps({reinterpret_cast<std::uintptr_t>(ids.data),
                             list_.id_bytes(),
                             1,
                             {{ids.cols, ids.col_stride}, {ids.rows, ids.row_stride}}});
  }

  PositionList list_;
  Index tokens_;
  Index wrap_ = 0;
};

[[noreturn]] POSENC_DETAIL_COLD inline void refuse_batch_positions(const char* call, Index batch,
                                                                   Index tokens, Index given) {
  fail(call, {"there must be one position for each of the ", tokens, " tokens, or ", batch * tokens,
              " for the batch of ", batch, ", got ", given});
}

/// The reader covers one sequence if they share their positions, and all of them otherwise.
POSENC_DETAIL_INLINE PositionReader batch_positions(const char* call, const PositionList& positions,
                                                    Index batch, Index tokens,
                                                    AxisCount axes = {}) {
  const Index given = batch == 1 ? tokens : PositionReader::length_of(positions).value_or(tokens);
  if (given != tokens && given != batch * tokens)
    refuse_batch_positions(call, batch, tokens, given);
  return {call, positions, given, axes};
}

/// Calls `use(sequence, some of its tokens)` for the sequences that these rows fall in.
template <class Use>
void for_each_sequence(Range rows, Index tokens, const Use& use) {
  for (Index row = rows.first; row < rows.end();) {
    const Index token = row % tokens;
    const Index count = (std::min)(tokens - token, rows.end() - row);
    use(row / tokens, Range{token, count});
    row += count;
  }
}

}  // namespace posenc::detail
