#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "posenc/detail/base/checks.hpp"

namespace posenc::detail {

/// The result of a base and a scaling: how fast each pair turns, and the factors on attention.
struct Frequencies {
  std::vector<double> per_pair{};  // in radians per position
  double attention_factor = 1.0;
  double softmax_scale_factor = 1.0;
  std::optional<std::int64_t> max_length{};  // set by scalings that depend on the length
};

/// base^(-i / divisor) for each i below count.
inline std::vector<double> geometric_frequencies(double base, Index count, double divisor) {
  std::vector<double> frequencies(static_cast<std::size_t>(count));
  double pair = 0.0;
  for (double& frequency : frequencies) frequency = std::pow(base, -pair++ / divisor);
  return frequencies;
}

/// One axis, and the axis of each pair in the head, which together select some of its pairs.
struct AxisOfHead {
  std::span<const int> pair_axes{};
  int axis = 0;
};

/// What a scaling starts from.
struct Unscaled {
  double base = 0.0;
  Index pairs = 0;
  std::optional<std::int64_t> length{};  // from for_length

  /// Set where these pairs are one axis of a head, and the scaling's lists are for the whole head.
  AxisOfHead part{};

  /// These pairs' entries of a list that has one for each pair.
  [[nodiscard]] std::vector<double> own_entries(const char* call, const char* name,
                                                const std::vector<double>& list) const {
    const Index listed = part.pair_axes.empty() ? pairs : std::ssize(part.pair_axes);
    if (std::ssize(list) != listed) {
      fail(call,
           {name, " must hold one value for each of the ", listed, " pairs, got ", list.size()});
    }
    std::vector<double> entries(static_cast<std::size_t>(pairs));
    for (std::size_t pair = 0, taken = 0; pair < list.size(); ++pair) {
      if (part.pair_axes.empty() || part.pair_axes[pair] == part.axis)
        entries[taken++] = list[pair];
    }
    return entries;
  }

  [[nodiscard]] Frequencies plain() const { return with_base(base); }

  [[nodiscard]] Frequencies with_base(double new_base) const {
    return {.per_pair = geometric_frequencies(new_base, pairs, static_cast<double>(pairs))};
  }
};

/// This limit keeps phases exact. Models turn by about 1 radian per position at the fastest.
inline constexpr double max_frequency = 4096.0;

inline void check_frequencies(const char* call, std::span<const double> frequencies) {
  for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
    if (!is_finite(frequencies[pair]) || std::abs(frequencies[pair]) > max_frequency) {
      fail(call, {"a frequency must be finite and at most ", max_frequency,
                  " radians per position, but pair ", pair, " has ", frequencies[pair]});
    }
  }
}

}  // namespace posenc::detail
