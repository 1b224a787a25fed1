// Sine and cosine. Compiled once for each instruction set, over its `Simd`.

/// Splits a few phases into the nearest quarter turn, as a sine and a cosine, and a signed rest.
/// The fixed length lets compilers vectorise it at -O2; it is the same if they do not.
template <class C>
POSENC_DETAIL_INLINE void split_quarters(const Phase<C>* __restrict phases, C* __restrict rests,
                                         C* __restrict sin, C* __restrict cos) {
  constexpr unsigned bits = 8 * sizeof(C);
  for (Index i = 0; i < widest_vector; ++i) {
    const auto quarter = static_cast<int>((phases[i] + (Phase<C>{1} << (bits - 3))) >> (bits - 2));
    const int sign = 1 - (quarter & 2);
    const int odd = -(quarter & 1);
    rests[i] = static_cast<C>(static_cast<std::make_signed_t<Phase<C>>>(phases[i] << 2U));
    sin[i] = static_cast<C>(sign & odd);
    cos[i] = static_cast<C>(sign & ~odd);
  }
}

/// magnitude * (sin, cos) of each phase. `count` is a multiple of widest_vector.
template <class C>
POSENC_DETAIL_NOINLINE void sines_and_cosines(Tag /*isa*/, const Phase<C>* phases, C magnitude,
                                              C* sin, C* cos, Index count) {
  using V = Simd<C>;
  using Held = Turn<Pairing::Halves, C>;
  constexpr C radians_a_unit = std::numbers::pi_v<C> * (sizeof(C) == 4 ? C{0x1p-33} : C{0x1p-65});
  C rests[max_phases];
  for (Index i = 0; i < count; i += widest_vector)
    split_quarters(phases + i, rests + i, sin + i, cos + i);
  for (Index i = 0; i < count; i += V::width) {
    const auto x = V::mul(V::load(rests + i), V::splat(radians_a_unit));
    const auto square = V::mul(x, x);
    auto odd = V::splat(taylor<C>.sin[0]);
    auto even = V::splat(taylor<C>.cos[0]);
    for (int term = 1; term < Taylor<C>::terms; ++term) {
      odd = V::mul_add(odd, square, V::splat(taylor<C>.sin[term]));
      even = V::mul_add(even, square, V::splat(taylor<C>.cos[term]));
    }
    const auto s = V::mul_add(V::mul(square, x), odd, x);
    const auto c = V::mul_add(square, even, V::splat(1));
    const Two<C> turned =
        Held::of({s, s}, {c, c}, Held::signs(false))(V::load(cos + i), V::load(sin + i));
    V::store(cos + i, V::mul(turned.first, V::splat(magnitude)));
    V::store(sin + i, V::mul(turned.second, V::splat(magnitude)));
  }
}
