#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "posenc/core/error.hpp"

namespace posenc {

/// Which position axis (time, row, column, ...) turns each pair. By default there is one axis.
///
///     pair                     0  1  2  3  4  5
///     blocked({2, 2, 2})       t  t  h  h  w  w
///     alternating({2, 2, 2})   t  h  w  t  h  w
///     axial()                  h  h  h  w  w  w
///
/// Empty sections at the end, as in ggml's {24, 20, 20, 0}, change nothing, and positions may have
/// those axes or not.
class Axes {
 public:
  /// Which of the functions below made it.
  enum class Kind { Single, Blocked, Alternating, OfPairs, Axial, AxialStaggered };

  Axes() = default;

  /// M-RoPE as in Qwen2-VL: axis j takes the next sections[j] pairs.
  static Axes blocked(std::vector<int> sections) { return {Kind::Blocked, std::move(sections)}; }

  /// M-RoPE as in Qwen3-VL: the axes take turns until their sections run out; the rest is axis 0.
  /// An axis gets fewer pairs than its section if the turns run out first.
  static Axes alternating(std::vector<int> sections) {
    return {Kind::Alternating, std::move(sections)};
  }

  /// The axis of each pair, spelt out.
  static Axes of_pairs(std::vector<int> axes) { return {Kind::OfPairs, std::move(axes)}; }

  /// Qwen2-VL's vision tower: half the pairs for each of two axes, both at base^(-4j/r).
  static Axes axial() { return {Kind::Axial, {}}; }

  /// Pixtral: as `axial`, with the second axis at base^(-(4j + 2)/r).
  static Axes axial_staggered() { return {Kind::AxialStaggered, {}}; }

  [[nodiscard]] Kind kind() const { return kind_; }

  /// The sections that it was made with, if any.
  [[nodiscard]] std::vector<int> sections() const {
    return kind_ == Kind::OfPairs ? std::vector<int>() : values();
  }

  /// What `of_pairs` was given, and otherwise nothing. `RoPE::pair_axes` answers for every kind.
  [[nodiscard]] std::vector<int> pair_axes() const {
    return kind_ == Kind::OfPairs ? values() : std::vector<int>();
  }

  // A move copies, so that the sections are never lost.
  Axes(const Axes&) = default;
  Axes& operator=(const Axes&) = default;
  ~Axes() = default;

 private:
  Axes(Kind kind, std::vector<int> values)
      : kind_(kind), values_(std::make_shared<const std::vector<int>>(std::move(values))) {}

  [[nodiscard]] std::vector<int> values() const { return values_ ? *values_ : std::vector<int>(); }

  Kind kind_ = Kind::Single;
  std::shared_ptr<const std::vector<int>> values_;
};

}  // namespace posenc
