#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "posenc/core/error.hpp"
#include "posenc/core/index.hpp"

namespace posenc {
namespace detail {

struct Scheduler;

}  // namespace detail

/// Which position axis (time, row, column, ...) turns each pair. By default there is one axis.
///
///     pair                     0  1  2  3  4  5
///     blocked({2, 2, 2})       t  t  h  h  w  w
///     alternating({2, 2, 2})   t  h  w  t  h  w
///     axial()                  h  h  h  w  w  w
class Axes {
 public:
  Axes() = default;

  /// M-RoPE as in Qwen2-VL: axis j takes the next sections[j] pairs.
  static Axes blocked(std::vector<int> sections) { return {Kind::Blocked, std::move(sections)}; }

  /// M-RoPE as in Qwen3-VL: the axes take turns until their sections run out; the rest is axis 0.
  /// An axis gets fewer pairs than its section if the turns run out first.
  static Axes alternating(std::vector<int> sections) {
    return {Kind::Alternating, std::move(sections)};
  }

  /// The axis of each pair, spelt out.
  static Axes of_pairs(std::vector<int> axes) { return {Kind::Listed, std::move(axes)}; }

  /// Qwen2-VL's vision tower: half the pairs for each of two axes, both at base^(-4j/r).
  static Axes axial() { return {Kind::Axial, {}}; }

  /// Pixtral: as `axial`, with the second axis at base^(-(4j + 2)/r).
  static Axes axial_staggered() { return {Kind::Staggered, {}}; }

 private:
  friend struct detail::Scheduler;

  enum class Kind { Single, Blocked, Alternating, Listed, Axial, Staggered };

  Axes(Kind kind, std::vector<int> values) : kind_(kind), values_(std::move(values)) {}

  [[nodiscard]] bool is_axial() const { return kind_ == Kind::Axial || kind_ == Kind::Staggered; }

  void check(Index pairs) const {
    if (is_axial() && pairs % 2 != 0) {
      detail::fail("Axes", {"axial RoPE needs a rotary_dim divisible by 4, got ", 2 * pairs});
    }
    if (kind_ == Kind::Listed) {
      if (std::ssize(values_) != pairs) {
        detail::fail("Axes", {"each of the ", pairs, " pairs needs an axis, got ", values_.size()});
      }
      for (const int axis : values_) {
        detail::require_within("Axes", "an axis", axis, 0, detail::max_axes - 1);
      }
    }
    if (kind_ == Kind::Blocked || kind_ == Kind::Alternating) {
      detail::require_within("Axes", "the number of sections", std::ssize(values_), 1,
                             detail::max_axes);
      std::int64_t total = 0;
      for (const int section : values_) {
        detail::require_at_least("Axes", "a section", section, 0);
        total += section;
      }
      if (total != pairs) {
        detail::fail("Axes", {"sections must add up to the ", pairs, " pairs, got ", total});
      }
    }
  }

  [[nodiscard]] int count() const {
    if (kind_ == Kind::Single) return 1;
    if (is_axial()) return 2;
    if (kind_ != Kind::Listed) return static_cast<int>(values_.size());
    int last = 0;
    for (const int axis : values_) last = detail::greater(last, axis);
    return last + 1;
  }

  [[nodiscard]] int axis_of(std::size_t pair, std::size_t pairs) const {
    if (kind_ == Kind::Single) return 0;
    if (is_axial()) return pair < pairs / 2 ? 0 : 1;
    if (kind_ == Kind::Listed) return values_[pair];
    const auto section = [&](std::size_t axis) { return static_cast<std::size_t>(values_[axis]); };
    if (kind_ == Kind::Alternating) {
      const std::size_t axis = pair % values_.size();
      return pair / values_.size() < section(axis) ? static_cast<int>(axis) : 0;
    }
    std::size_t axis = 0;
    while (pair >= section(axis)) pair -= section(axis++);
    return static_cast<int>(axis);
  }

  /// Which of the one-axis frequencies this pair turns at.
  [[nodiscard]] std::size_t frequency_of(std::size_t pair, std::size_t pairs) const {
    if (!is_axial()) return pair;
    const bool staggered = kind_ == Kind::Staggered && pair >= pairs / 2;
    return 2 * (pair % (pairs / 2)) + (staggered ? 1 : 0);
  }

  Kind kind_ = Kind::Single;
  std::vector<int> values_;
};

}  // namespace posenc
