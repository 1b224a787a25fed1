// Which old rows make each new row of a resized table, sampled as PyTorch's `interpolate` does.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "posenc/detail/base/index.hpp"

namespace posenc::detail {

/// One term of a weighted sum of old rows.
struct Tap {
  Index source;
  double weight;
};

/// What one new row is made of.
using Taps = std::vector<Tap>;

/// How the new samples of one axis lie among the old ones, which stand at 0 to `old_size - 1`.
struct Sampling {
  Index old_size;
  Index new_size;
  bool align_corners;

  /// The length, in old samples, of this many new ones. With aligned corners, the old and the new
  /// axis have the same first and last sample. Otherwise each sample is the centre of a cell, and
  /// the two axes have the same outer edges.
  [[nodiscard]] double length_of(double new_samples) const {
    if (!align_corners)
      return new_samples * static_cast<double>(old_size) / static_cast<double>(new_size);
    if (new_size == 1) return 0.0;
    return new_samples * static_cast<double>(old_size - 1) / static_cast<double>(new_size - 1);
  }

  /// Where a new sample falls among the old ones, if both axes start at the edge of their first
  /// cell, which is at -0.5.
  [[nodiscard]] double cell_centre(Index index) const {
    return length_of(static_cast<double>(index) + 0.5) - 0.5;
  }

  [[nodiscard]] double coordinate(Index index) const {
    return align_corners ? length_of(static_cast<double>(index)) : cell_centre(index);
  }

  [[nodiscard]] Index clamped(Index source) const {
    return std::clamp<Index>(source, 0, old_size - 1);
  }
};

inline Taps linear_taps(const Sampling& sampling, Index index) {
  const double at = sampling.coordinate(index);
  const double left = std::floor(at);
  const auto source = static_cast<Index>(left);
  return {{sampling.clamped(source), 1.0 - (at - left)}, {sampling.clamped(source + 1), at - left}};
}

/// The cubic convolution kernel of Keys (1981).
inline double keys_kernel(double distance, double a) {
  const double x = std::abs(distance);
  if (x <= 1.0) return ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0;
  return x < 2.0 ? a * (((x - 5.0) * x + 8.0) * x - 4.0) : 0.0;
}

/// The samples within `reach` of `at`, weighted by `kernel(distance)` and scaled to sum to 1. Those
/// that `source_of` gives no old sample for are left out.
template <class Kernel, class SourceOf>
Taps kernel_taps(double at, double reach, const Kernel& kernel, const SourceOf& source_of) {
  Taps taps;
  double total = 0.0;
  const auto last = static_cast<Index>(std::floor(at + reach));
  for (auto sample = static_cast<Index>(std::ceil(at - reach)); sample <= last; ++sample) {
    const std::optional<Index> source = source_of(sample);
    if (!source) continue;
    taps.push_back({*source, kernel(static_cast<double>(sample) - at)});
    total += taps.back().weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

/// A sample beyond an edge repeats the one at the edge. PyTorch's kernel has a = -0.75 here, and
/// -0.5 with antialiasing.
inline Taps cubic_taps(const Sampling& sampling, Index index) {
  return kernel_taps(
      sampling.coordinate(index), 2.0, [](double distance) { return keys_kernel(distance, -0.75); },
      [&](Index sample) { return sampling.clamped(sample); });
}

/// The kernel widens when shrinking, so that every old sample counts, and what falls off an edge is
/// left out. PyTorch takes cell centres here even with aligned corners, which then change only the
/// distance between the new samples.
template <class Kernel>
Taps antialiased_taps(const Sampling& sampling, Index index, double reach, const Kernel& kernel) {
  const double stretch = (std::max)(sampling.length_of(1.0), 1.0);
  return kernel_taps(
      sampling.cell_centre(index), reach * stretch,
      [&](double distance) { return kernel(distance / stretch); },
      [&](Index sample) {
        return sample == sampling.clamped(sample) ? std::optional(sample) : std::nullopt;
      });
}

inline Taps antialiased_linear_taps(const Sampling& sampling, Index index) {
  return antialiased_taps(sampling, index, 1.0,
                          [](double distance) { return 1.0 - std::abs(distance); });
}

inline Taps antialiased_cubic_taps(const Sampling& sampling, Index index) {
  return antialiased_taps(sampling, index, 2.0,
                          [](double distance) { return keys_kernel(distance, -0.5); });
}

/// `linear_taps`, `cubic_taps`, or the antialiased form of either.
using Filter = Taps (*)(const Sampling&, Index);

/// The taps of each new sample.
inline std::vector<Taps> taps_for_each(const Sampling& sampling, Filter filter) {
  std::vector<Taps> all;
  all.reserve(static_cast<std::size_t>(sampling.new_size));
  for (Index index = 0; index < sampling.new_size; ++index) all.push_back(filter(sampling, index));
  return all;
}

}  // namespace posenc::detail
