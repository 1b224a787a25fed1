// Sine and cosine. Compiled once for each instruction set, over its `Simd`.

template <class C, int FirstPower>
POSENC_DETAIL_INLINE typename Simd<C>::Vector series_in(typename Simd<C>::Vector square) {
  using V = Simd<C>;
  constexpr auto series = taylor_series<C>(FirstPower);
  auto sum = V::splat(series[0]);
  for (std::size_t k = 1; k < series.size(); ++k)
    sum = V::mul_add(sum, square, V::splat(series[k]));
  return sum;
}

/// Advances each (cos, sin), a multiple of a quarter turn, by an angle within ±π/4.
/// `count` is a multiple of widest_vector.
template <class C>
POSENC_DETAIL_NOINLINE void advance(Tag /*isa*/, const C* angles, C* sin, C* cos, Index count) {
  using V = Simd<C>;
  for (Index i = 0; i < count; i += V::width) {
    const auto x = V::load(angles + i);
    const auto square = V::mul(x, x);
    const auto s = V::mul_add(V::mul(square, x), series_in<C, 3>(square), x);
    const auto c = V::mul_add(square, series_in<C, 2>(square), V::splat(1));
    const auto quarter_sin = V::load(sin + i);
    const auto quarter_cos = V::load(cos + i);
    V::store(sin + i, V::mul_add(quarter_sin, c, V::mul(quarter_cos, s)));
    V::store(cos + i, V::mul_add(quarter_cos, c, V::mul(V::mul(quarter_sin, V::splat(-1)), s)));
  }
}
