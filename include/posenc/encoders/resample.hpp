// Which old rows make each new row of a resized table, sampled as PyTorch's `interpolate` does.
#pragma once

#include <cmath>
#include <vector>

#include "posenc/core/index.hpp"

namespace posenc::detail {

struct Tap {
  Index source;
  double weight;
};

/// Where new sample `index` falls among the old ones, with sample centres at half steps.
inline double source_coordinate(Index index, Index old_size, Index new_size) {
  return (static_cast<double>(index) + 0.5) * static_cast<double>(old_size) /
             static_cast<double>(new_size) -
         0.5;
}

inline Index clamp_index(Index index, Index size) {
  return lesser(greater<Index>(index, 0), size - 1);
}

inline std::vector<Tap> linear_taps(Index index, Index old_size, Index new_size,
                                    bool align_corners) {
  const double at = align_corners ? static_cast<double>(index) * static_cast<double>(old_size - 1) /
                                        static_cast<double>(greater<Index>(new_size - 1, 1))
                                  : source_coordinate(index, old_size, new_size);
  const double left = std::floor(at);
  const auto source = static_cast<Index>(left);
  return {{clamp_index(source, old_size), 1.0 - (at - left)},
          {clamp_index(source + 1, old_size), at - left}};
}

/// The cubic convolution kernel of Keys (1981).
inline double keys_kernel(double distance, double a) {
  const double x = absolute(distance);
  if (x <= 1.0) return ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0;
  return x < 2.0 ? a * (((x - 5.0) * x + 8.0) * x - 4.0) : 0.0;
}

/// Plain: a = -0.75, and edges repeat. Antialiased: a = -0.5, the kernel widens when shrinking, and
/// what falls off an edge is left out.
inline std::vector<Tap> cubic_taps(Index index, Index old_size, Index new_size, bool antialias) {
  const double at = source_coordinate(index, old_size, new_size);
  const double shrink = static_cast<double>(old_size) / static_cast<double>(new_size);
  const double stretch = antialias ? greater(shrink, 1.0) : 1.0;
  std::vector<Tap> taps;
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

}  // namespace posenc::detail
