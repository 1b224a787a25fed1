/// \file
/// The options of a `RoPE`, and which position axis turns each of its pairs.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "posenc/core.hpp"
#include "posenc/scaling.hpp"

namespace posenc {

/// Which position axis (time, row, column, ...) turns each pair. By default there is one axis.
///
/// M-RoPE deals the pairs of an ordinary RoPE out to the axes, and they keep their frequencies.
/// Axial RoPE gives each axis a whole range of frequencies, from fast to slow. Below, the letter is
/// a pair's axis (time, height or width), and the digit k stands for the frequency base^(-k/6):
///
///     pair                     0   1   2   3   4   5
///     blocked({2, 2, 2})       t0  t1  h2  h3  w4  w5
///     alternating({2, 2, 2})   t0  h1  w2  t3  h4  w5
///     axial({2, 2, 2})         t0  t3  h0  h3  w0  w3
///     axial()                  h0  h2  h4  w0  w2  w4
///     axial_alternating()      h0  w0  h2  w2  h4  w4
///     axial_staggered()        h0  h2  h4  w1  w3  w5
///
/// Sections count pairs, not channels, as transformers' `mrope_section` does, and must add up to
/// `rotary_dim / 2`. Empty sections at the end, as in ggml's {24, 20, 20, 0}, do not change the
/// rotation, and positions may have those axes or not.
class Axes {
 public:
  /// Which function made an `Axes`.
  enum class Kind {
    Single,            ///< The default constructor.
    Blocked,           ///< `blocked()`.
    Alternating,       ///< `alternating()`.
    OfPairs,           ///< `of_pairs()`.
    Axial,             ///< `axial()`, without sections.
    AxialStaggered,    ///< `axial_staggered()`.
    AxialSections,     ///< `axial()`, with sections.
    AxialAlternating,  ///< `axial_alternating()`.
  };

  /// One axis, as in a language model.
  Axes() = default;

  /// M-RoPE as in Qwen2-VL: each axis takes the next stretch of pairs.
  static Axes blocked(std::vector<int> sections) { return {Kind::Blocked, std::move(sections)}; }

  /// M-RoPE as in Qwen3-VL: the axes take turns until their sections run out, and the rest of the
  /// pairs go to axis 0. An axis gets fewer pairs than its section if the turns run out first.
  static Axes alternating(std::vector<int> sections) {
    return {Kind::Alternating, std::move(sections)};
  }

  /// Any other layout, as the axis of each pair, from 0 to 7. The frequencies are M-RoPE's.
  static Axes of_pairs(std::vector<int> axes) { return {Kind::OfPairs, std::move(axes)}; }

  /// Axial RoPE as in FLUX, Wan and HunyuanVideo: each axis takes the next stretch of pairs, and
  /// pair j of an axis with n pairs has the frequency base^(-j/n). A section is half of an entry in
  /// diffusers' `axes_dim`.
  static Axes axial(std::vector<int> sections) {
    return {Kind::AxialSections, std::move(sections)};
  }

  /// Axial RoPE with two equal sections, as in DINOv3 and Qwen2-VL's vision tower.
  static Axes axial() { return {Kind::Axial, {}}; }

  /// As `axial()`, but the two axes take turns, as in Kimi's vision tower.
  static Axes axial_alternating() { return {Kind::AxialAlternating, {}}; }

  /// Pixtral's layout: as `axial()`, but pair j of the second axis has the frequency
  /// `base^(-(j + 1/2)/n)`. It takes no scaling.
  static Axes axial_staggered() { return {Kind::AxialStaggered, {}}; }

  [[nodiscard]] Kind kind() const { return kind_; }

  /// The sections that it was made with, if any.
  [[nodiscard]] std::vector<int> sections() const {
    return kind_ == Kind::OfPairs ? std::vector<int>() : values();
  }

  /// The list that `of_pairs()` was given. It is empty for any other kind, so use `RoPE::pair_axes`
  /// to learn each pair's axis.
  [[nodiscard]] std::vector<int> pair_axes() const {
    return kind_ == Kind::OfPairs ? values() : std::vector<int>();
  }

 private:
  Axes(Kind kind, std::vector<int> values)
      : kind_(kind), values_(detail::Shared<std::vector<int>>::make(std::move(values))) {}

  [[nodiscard]] std::vector<int> values() const { return values_ ? *values_ : std::vector<int>(); }

  Kind kind_ = Kind::Single;
  detail::Shared<std::vector<int>> values_;
};

/// The options of a `RoPE`. Its constructor checks them.
struct RoPEOptions {
  /// The base of the frequencies, a config's `rope_theta`. Without a scaling, pair i has the
  /// frequency base^(-2i/rotary_dim).
  double base = 10000.0;

  /// How many leading channels of a head rotate. All do if it is unset.
  std::optional<Index> rotary_dim{};

  /// How the context is extended, a config's `rope_scaling`. Under axial RoPE, each axis is scaled
  /// as if it were a RoPE of its own, but a list of factors or frequencies still has one entry per
  /// pair of the head.
  Scaling scaling{};

  /// Which position axis turns each pair.
  Axes axes{};

  /// For axial RoPE, one scaling per axis, in place of `scaling`. Here a list has one entry per
  /// pair of its axis. The scalings must all give the same attention factor, and the same softmax
  /// scale factor.
  std::vector<Scaling> axis_scalings{};

  /// The rotating channels are cut into this many equal groups, and the pairing holds within each.
  /// The number of pairs must be a multiple of it. Gemma 4's vision tower has 2, which under
  /// `Pairing::Halves` pairs channels `a b a b c d c d`.
  Index pairing_groups = 1;
};

}  // namespace posenc
