// Which old rows make each new row of a resized table, sampled as PyTorch's `interpolate` does.
#pragma once

#include <cmath>
#include <vector>

#include "posenc/detail/base/index.hpp"

namespace posenc::detail {

struct Tap {
  Index source;
  double weight;
};

/// What one new row is made of.
using Taps = std::vector<Tap>;

/// Where new sample `index` falls among the old ones, with sample centres at half steps.
inline double source_coordinate(Index index, Index old_size, Index new_size) {
  return (static_cast<double>(index) + 0.5) * static_cast<double>(old_size) /
             static_cast<double>(new_size) -
         0.5;
}

inline Index clamp_index(Index index, Index size) { return std::clamp<Index>(index, 0, size - 1); }

inline Taps linear_taps(Index index, Index old_size, Index new_size, bool align_corners) {
  const double at = align_corners ? static_cast<double>(index) * static_cast<double>(old_size - 1) /
                                        static_cast<double>((std::max<Index>)(new_size - 1, 1))
                                  : source_coordinate(index, old_size, new_size);
  const double left = std::floor(at);
  const auto source = static_cast<Index>(left);
  return {{clamp_index(source, old_size), 1.0 - (at - left)},
          {clamp_index(source + 1, old_size), at - left}};
}

/// The cubic convolution kernel of Keys (1981).
inline double keys_kernel(double distance, double a) {
  const double x = std::abs(distance);
  if (x <= 1.0) return ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0;
  return x < 2.0 ? a * (((x - 5.0) * x + 8.0) * x - 4.0) : 0.0;
}

/// Plain: a = -0.75, and edges repeat. Antialiased: a = -0.5, the kernel widens when shrinking, and
/// what falls off an edge is left out.
inline Taps cubic_taps(Index index, Index old_size, Index new_size, bool antialias) {
  const double at = source_coordinate(index, old_size, new_size);
  const double shrink = static_cast<double>(old_size) / static_cast<double>(new_size);
  const double stretch = antialias ? (std::max)(shrink, 1.0) : 1.0;
  Taps taps;
  double total = 0.0;
  const auto last = static_cast<Index>(std::floor(at + 2.0 * stretch));
  for (auto source = static_cast<Index>(std::ceil(at - 2.0 * stretch)); source <= last; ++source) {
    if (antialias && source != clamp_index(source, old_size)) continue;
    const double weight =
        keys_kernel((static_cast<double>(source) - at) / stretch, antialias ? -0.5 : -0.75);
    taps.push_back({clamp_index(source, old_size), weight});
    total += weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

/// `taps_of(index)` for each new index.
template <class TapsOf>
std::vector<Taps> taps_for_each(Index new_size, const TapsOf& taps_of) {
  std::vector<Taps> all;
  all.reserve(static_cast<std::size_t>(new_size));
  for (Index index = 0; index < new_size; ++index) all.push_back(taps_of(index));
  return all;
}

}  // namespace posenc::detail
