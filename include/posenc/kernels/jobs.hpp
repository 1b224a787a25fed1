// What the kernels are handed: pointers, sizes and strides, all counted in elements.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <type_traits>

#include "posenc/core/index.hpp"
#include "posenc/core/pairing.hpp"
#include "posenc/core/view.hpp"
#include "posenc/kernels/convert.hpp"
#include "posenc/kernels/platform.hpp"

namespace posenc::detail {

/// The most lanes in any instruction set's vector. The library's own tables are padded to it.
inline constexpr Index widest_vector = 8;

/// Where a rotation finds its pairs. With Halves, pair i of a row and head is elements i and
/// `partner + i`; with Interleaved it is elements 2i and 2i + 1.
template <class T>
struct PairLayout {
  T* data;
  Index row_stride;
  Index head_stride;
  Index partner;
};

/// (x, y) becomes (x cos - y sin, y cos + x sin), with one angle for each row and pair, shared by
/// the heads. Source and destination are the same memory or apart.
template <class S, class D>
struct RotateJob {
  PairLayout<const S> source;
  PairLayout<D> destination;
  const Compute<S>* sin;
  const Compute<S>* cos;
  Index angle_stride;    // from row to row
  Compute<S> direction;  // 1, or -1 to turn the other way
  Index rows;
  Index heads;
  Index pairs;  // at least widest_vector
};

enum class Write { Assign, Add };

#ifndef COLGROUP
#define COLGROUP 1
#endif
#ifndef GROUP
#define GROUP 4
#endif

/// Taylor coefficients of x^(first + 2k), highest first. On ±π/4 the first term left out is below
/// a thirtieth of the last place.
template <class C>
constexpr auto taylor_series(int first) {
  std::array<C, std::is_same_v<C, float> ? 5 : 8> series{};
  double term = 1.0;
  int power = first % 2;
  for (auto slot = series.rbegin(); slot != series.rend(); ++slot) {
    term /= -(power + 1.0) * (power + 2.0);
    power += 2;
    *slot = static_cast<C>(term);
  }
  return series;
}

}  // namespace posenc::detail
