#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "posenc/core/error.hpp"
#include "posenc/core/index.hpp"
#include "posenc/core/matrix.hpp"
#include "posenc/positions/lists.hpp"
#include "posenc/positions/position.hpp"

namespace posenc {
namespace detail {

class PositionReader;

}  // namespace detail

/// Where each row of a matrix stands. It borrows, like `std::string_view`.
///
/// Make one with `starting_at` or `on_axes`, or pass a vector, span, array or Eigen vector of 32-
/// or 64-bit integers or of doubles. Positions may be negative or fractional.
class Positions {
 public:
  template <detail::IdList List>
  Positions(const List& ids) : Positions(detail::column_of(ids)) {}

  // Compilers quote the line of a deleted function, so the advice stands on it.
  // clang-format off
  template <class Number> requires std::is_arithmetic_v<Number>
  Positions(Number) = delete;  // pass posenc::starting_at(n), or a vector of ids
  template <detail::Dense Matrix> requires(!detail::IdList<Matrix>)
  Positions(const Matrix&) = delete;  // pass posenc::on_axes(m), or a stored vector of ints or doubles
  // clang-format on

  [[nodiscard]] int axes() const { return static_cast<int>(bytes_.cols); }

  /// One token's position, for an encoder of your own. A single axis stands for all.
  [[nodiscard]] double at(Index token, Index axis = 0) const;

 private:
  friend class detail::PositionReader;

  enum class Kind : std::uint8_t { Run, Constant, Int32, UInt32, Int64, UInt64, Real };

  template <class Id>
  static constexpr Kind kind_of() {
    if (std::same_as<Id, double>) return Kind::Real;
    if (sizeof(Id) == 4) return std::is_signed_v<Id> ? Kind::Int32 : Kind::UInt32;
    return std::is_signed_v<Id> ? Kind::Int64 : Kind::UInt64;
  }

  Positions(Kind kind, detail::Position start) : kind_(kind), start_(start) {}

  template <class Id>
  explicit Positions(detail::View<const Id> ids)
      : kind_(kind_of<Id>()),
        bytes_{reinterpret_cast<const std::byte*>(ids.data), ids.rows, ids.cols,
               ids.row_stride * Index{sizeof(Id)}, ids.col_stride * Index{sizeof(Id)}} {}

  Kind kind_;
  detail::Position start_{};
  detail::View<const std::byte> bytes_{.cols = 1};  // tokens x axes, strides in bytes
};

namespace detail {

/// The library's side of `Positions`: checks them against a matrix, then reads them.
class PositionReader {
 public:
  static Positions run(Position start) { return {Kind::Run, start}; }
  static Positions constant(Position value) { return {Kind::Constant, value}; }

  template <class Id>
  static Positions matrix(View<const Id> ids) {
    return Positions(ids);
  }

  /// One position, checked.
  static Position one(const char* call, Positions positions, Index token, Index axis) {
    View<const std::byte>& bytes = positions.bytes_;
    const bool run = positions.kind_ == Kind::Run;
    require_within(call, "token", token, 0, run ? position_limit : bytes.rows - 1);
    if (bytes.cols != 1) require_within(call, "axis", axis, 0, bytes.cols - 1);
    if (run) return PositionReader(call, positions, token + 1).at(token);
    bytes = bytes.block(token, bytes.cols == 1 ? 0 : axis, 1, 1);
    return PositionReader(call, positions, 1).at(0);
  }

  /// How many tokens a list of ids covers.
  static Index listed_tokens(const char* call, const Positions& positions) {
    if (positions.kind_ == Kind::Run) {
      fail(call, {"starting_at has no length, so pass the number of tokens after it"});
    }
    return positions.bytes_.rows;
  }

  PositionReader(const char* call, const Positions& positions, Index tokens, int encoder_axes = 1)
      : source_(positions), tokens_(tokens) {
    if (axes() != 1 && axes() != encoder_axes) {
      fail(call, {"positions must have one axis or the encoder's ", encoder_axes, ", got ", axes(),
                  ". on_axes takes tokens x axes"});
    }
    if (!listed()) {
      if (tokens > 0) note(source_.start_, source_.start_.whole + (is_run() ? tokens - 1 : 0));
      checked_position(call, greater<std::int64_t>(highest_, 0));
      return;
    }
    if (source_.bytes_.rows != tokens) {
      fail(call, {"there must be one position for each of the ", tokens, " tokens, got ",
                  source_.bytes_.rows});
    }
    for (Index token = 0; token < tokens; ++token) {
      for (Index axis = 0; axis < axes(); ++axis) {
        const Position position =
            with_id(token, axis, [call](const auto& id) { return checked_position(call, id); });
        note(position, position.whole);
      }
    }
  }

  [[nodiscard]] Index tokens() const { return tokens_; }
  [[nodiscard]] Index axes() const { return source_.bytes_.cols; }
  [[nodiscard]] bool is_constant() const { return source_.kind_ == Kind::Constant; }

  /// The range of the whole parts; inside out if there are no tokens.
  [[nodiscard]] std::int64_t lowest() const { return lowest_; }
  [[nodiscard]] std::int64_t highest() const { return highest_; }

  void require_whole(const char* call) const {
    if (fractional_.fraction != 0) {
      fail(call, {"positions must be whole numbers, got ", fractional_.text()});
    }
  }

  [[nodiscard]] Position at(Index token, Index axis = 0) const {
    if (!listed()) return {source_.start_.whole + (is_run() ? token : 0), source_.start_.fraction};
    return with_id(token, axis, []<class Id>(const Id& id) {
      if constexpr (std::same_as<Id, double>) {
        return Position::from_real(id);
      } else {
        return Position{static_cast<std::int64_t>(id)};
      }
    });
  }

  /// How many tokens from this one on, up to `most`, count upwards from `first` on every axis.
  [[nodiscard]] Index run_length(Index token, Position first, Index most) const {
    if (is_run()) return most;
    for (Index length = 0; length < most; ++length) {
      for (Index axis = 0; axis < axes(); ++axis) {
        if (at(token + length, axis) != Position{first.whole + length, first.fraction})
          return length;
      }
    }
    return most;
  }

 private:
  using Kind = Positions::Kind;

  [[nodiscard]] bool is_run() const { return source_.kind_ == Kind::Run; }
  [[nodiscard]] bool listed() const { return !is_run() && !is_constant(); }

  void note(Position first, std::int64_t last) {
    lowest_ = lesser(lowest_, first.whole);
    highest_ = greater(highest_, last);
    if (first.fraction != 0) fractional_ = first;
  }

  template <class Use>
  [[nodiscard]] Position with_id(Index token, Index axis, Use use) const {
    const auto as = [&](auto id) {
      std::memcpy(&id, source_.bytes_.at(token, axis), sizeof id);
      return use(id);
    };
    switch (source_.kind_) {
      case Kind::Int32:
        return as(std::int32_t{});
      case Kind::UInt32:
        return as(std::uint32_t{});
      case Kind::Int64:
        return as(std::int64_t{});
      case Kind::UInt64:
        return as(std::uint64_t{});
      default:
        return as(double{});
    }
  }

  Positions source_;
  Index tokens_;
  std::int64_t lowest_ = position_limit;
  std::int64_t highest_ = -position_limit;
  Position fractional_{};  // any one that is not whole
};

}  // namespace detail

inline double Positions::at(Index token, Index axis) const {
  return detail::PositionReader::one("Positions::at", *this, token, axis).real();
}

/// Row t stands at `first + t`.
template <detail::PositionNumber Number>
Positions starting_at(const Number& first) {
  return detail::PositionReader::run(detail::checked_position("starting_at", first));
}

/// Row t stands at `ids(t, j)` on axis j. Borrows `ids`.
template <class Matrix>
Positions on_axes(const Matrix& ids) {
  static_assert(detail::Direct<Matrix> && detail::PositionId<detail::ScalarOf<Matrix>>,
                "posenc: pass on_axes an Eigen matrix with direct access, tokens x axes, of 32- or "
                "64-bit integers or of double");
  return detail::PositionReader::matrix(detail::view_of<const detail::ScalarOf<Matrix>>(ids));
}

}  // namespace posenc
