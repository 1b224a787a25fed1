// Hashes of the results of release 0.1.0. A faster kernel must not move a single bit.
//
// The step tables come from the C library's sin and cos, so the hashes hold only for glibc, and
// only where the compiler keeps to IEEE arithmetic in the declared types.
#include <cfloat>
#include <cmath>

#include "support/matrices.hpp"

#if defined(__GLIBC__) && !defined(__FAST_MATH__) && FLT_EVAL_METHOD == 0

namespace test {
namespace {

/// FNV-1a over the elements, row by row.
class Hash {
 public:
  template <class X>
  void add(const X& x) {
    for (Index i = 0; i < x.size(); ++i) {
      const auto* bytes = reinterpret_cast<const unsigned char*>(&x(i / x.cols(), i % x.cols()));
      for (std::size_t byte = 0; byte < sizeof(typename X::Scalar); ++byte)
        state_ = (state_ ^ bytes[byte]) * 0x100'0000'01B3;
    }
  }

  [[nodiscard]] std::uint64_t value() const { return state_; }

 private:
  std::uint64_t state_ = 0xCBF2'9CE4'8422'2325;
};

template <class T>
using Columns = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;

/// Values in [-1, 1], with every seventh so small that it is subnormal in T.
template <class T>
RowMatrix<T> values(Index rows, Index cols) {
  using C = detail::Compute<T>;
  const C tiny = std::is_same_v<T, Eigen::half> ? C{0x1p-15} : std::numeric_limits<C>::min();
  RowMatrix<C> x = uniform<C>(rows, cols);
  for (Index i = 0; i < x.size(); ++i) x(i) *= i % 7 == 0 || i % 64 < 2 ? tiny : C{1};
  return narrowed<T>(x);
}

/// Runs, jumps, repeats and fractions, on axes that now and then part.
Doubles scattered_positions(Index tokens, Index axes) {
  Doubles positions(tokens, axes);
  for (Index i = 0; i < positions.size(); ++i) {
    const Index token = i / axes;
    const std::int64_t jump = std::int64_t{token / 9 % 4} * 123'456'789'012 - 77;
    const Index apart = token % 5 == 0 ? 13 * (i % axes) : 0;
    positions(i) = static_cast<double>(jump + token + apart) + (token % 11 == 3 ? 0.375 : 0.0);
  }
  return positions;
}

template <class T>
void add_rope(Hash& hash, const RoPE<detail::Compute<T>>& rope, Index tokens) {
  const RowMatrix<T> x = values<T>(tokens, 3 * rope.head_dim());
  const Doubles positions = scattered_positions(tokens, rope.axes());
  hash.add(applied(rope, x, starting_at(1'000'003)));
  hash.add(applied(rope, x, on_axes(positions)));
  hash.add(applied(rope.rotation(starting_at(-20), tokens), x));
  Columns<T> columns = x;
  rope.apply(columns, starting_at(5));
  rope.backward(columns, on_axes(positions));
  hash.add(columns);
  RowMatrix<T> cache(x.rows(), x.cols());
  rope.apply_to(values<detail::Compute<T>>(x.rows(), x.cols()), cache, starting_at(0));
  rope.shift(cache, -259);
  hash.add(cache);
}

template <class T>
std::uint64_t rope_hash() {
  Hash hash;
  for (const Pairing pairing : pairings) {
    for (const Index width : {2, 8, 16, 20, 32, 80, 128, 520}) {
      add_rope<T>(hash, {width + 2, pairing, {.rotary_dim = width}}, width == 16 ? 150 : 37);
    }
    const CustomFrequencies own{std::vector<double>(24, 0.3), 1.25};
    add_rope<T>(hash, {48, pairing, {.scaling = own, .axes = Axes::alternating({10, 7, 7})}}, 45);
    add_rope<T>(hash, {128, pairing, {.scaling = ProportionalScaling{0.25}}}, 5);
  }
  return hash.value();
}

template <class T>
std::uint64_t embedding_hash() {
  Hash hash;
  const Doubles positions = scattered_positions(140, 1);
  for (const Index dim : {5, 32, 70, 528}) {
    for (const Pairing layout : pairings) {
      const SinusoidalPE<T> pe(dim, {.layout = layout});
      hash.add(pe.table(40));
      hash.add(applied(pe, values<T>(140, dim), on_axes(positions)));
      Columns<T> columns = values<T>(140, dim);
      pe.apply(columns, starting_at(99'999));
      hash.add(columns);
    }
    hash.add(applied(LearnedPE<T>(values<T>(50, dim)), values<T>(40, dim), starting_at(7)));
  }
  return hash.value();
}

template <class T>
std::uint64_t bias_hash() {
  Hash hash;
  const RowMatrix<T> scores = values<T>(37, 333);
  const Doubles fractional = scattered_positions(333, 1);
  const Eigen::VectorXd whole = fractional.array().floor();
  Ids shuffled(333);
  for (std::size_t i = 0; i < 333; ++i) shuffled[i] = static_cast<std::int64_t>(i * 100 % 333);
  const auto add = [&](const auto& bias) {
    for (const Positions& keys : {starting_at(0), Positions(whole), Positions(shuffled)}) {
      hash.add(applied(bias, scores, 1, starting_at(150), keys));
      hash.add(applied(bias, scores.topRows(1), 1, starting_at(332), keys));
      Columns<T> columns = scores;
      bias.apply(columns, 0, whole.head(37), keys);
      hash.add(columns);
    }
  };
  const ALiBi<T> alibi(2, {.slopes = {3e-9, 0.0123}, .scale = 0.3});
  add(alibi);
  hash.add(applied(alibi, scores, 0, starting_at(0.25), on_axes(fractional)));
  add(T5Bias<T>(values<T>(32, 2), T5Direction::Bidirectional));
  add(T5Bias<T>(values<T>(20, 2), T5Direction::Causal, {.max_distance = 5000}));
  return hash.value();
}

/// On a CPU without FMA, glibc takes other code for sin and cos, whose last bit can differ.
bool libm_lacks_fma() {
  const volatile double angle = 27 * 0.37;
  return std::cos(angle) == -0x1.b05e55000bf1fp-1;
}

struct Recorded {
  std::uint64_t fused;
  std::uint64_t unfused;
  std::uint64_t unfused_in_libm_too = unfused;  ///< Only doubles show the difference.

  [[nodiscard]] std::uint64_t here() const {
    if (libm_lacks_fma()) return unfused_in_libm_too;
    return instruction_set() == "sse2" || instruction_set() == "scalar" ? unfused : fused;
  }
};

template <class T>
void expect_hashes(Recorded rope, Recorded embedding, std::uint64_t bias) {
  EXPECT_EQ(rope_hash<T>(), rope.here());
  EXPECT_EQ(embedding_hash<T>(), embedding.here());
  EXPECT_EQ(bias_hash<T>(), bias);
}

TEST(ReleasedBits, OfFloat) {
  expect_hashes<float>({0xF891'C7E0'CF93'61DF, 0x6892'8ECC'6F26'E5D6},
                       {0x0019'C225'E0F7'3151, 0xCDB6'BFD0'4E92'9B52}, 0x0327'B0F1'CBF3'E9E8);
}
TEST(ReleasedBits, OfDouble) {
  expect_hashes<double>({0x9DC6'2CD8'245D'42B8, 0xEDE7'B704'E723'0536, 0x1E33'A7E9'CE1D'4557},
                        {0x8275'7630'C112'D264, 0x61D9'1C82'2778'DB9E, 0x5563'2EE9'927C'EBD3},
                        0x8FA3'5659'DECA'5D81);
}
TEST(ReleasedBits, OfHalf) {
  expect_hashes<Eigen::half>({0xB708'B482'B89F'9731, 0x4D0E'449F'43DC'6042},
                             {0x094C'DBEB'A285'4B54, 0xF806'B5FC'E1CA'33F8}, 0x4136'4930'A3D8'2139);
}
TEST(ReleasedBits, OfBFloat16) {
  expect_hashes<Eigen::bfloat16>({0xF09D'8914'250F'8E54, 0xCA55'679A'F929'61CA},
                                 {0xA02B'A12A'529D'5977, 0x3B7D'0320'48EA'9FAE},
                                 0xC37D'004A'6ACF'8D00);
}

}  // namespace
}  // namespace test

#endif
