// Promise 1: exact at any position. And 16-bit data is rounded once.
#include "support/matrices.hpp"

namespace test {
namespace {

template <class T>
constexpr double promised = std::is_same_v<T, float> ? 5e-7 : 1e-14;

/// Whole and fractional, of both signs and every size up to 2^40.
Doubles hard_positions() {
  std::vector<double> all{0,      1,       -1,         31,           32,
                          -32,    -33,     131071,     1048575,      1e9,
                          0x1p40, -0x1p40, 0x1p40 - 1, 0x1p40 - 0.5, 0.5,
                          -0.25,  1e-20,   -1e-20,     1e-300,       31.999999999999996};
  const Doubles random = uniform<double>(1, 80);
  for (Index i = 0; i < random.size(); ++i) {
    const double position = std::ldexp(random(i), static_cast<int>(i / 2 + 1));
    all.push_back(i % 2 == 0 ? std::round(position) : position);
  }
  return Eigen::Map<Doubles>(all.data(), std::ssize(all), 1);
}

template <class T>
void expect_exact(const RoPE<T>& rope) {
  const Doubles positions = hard_positions();
  RowMatrix<T> x = uniform<T>(positions.rows(), 2 * rope.head_dim());
  // The corners of [-1, 1] give the largest errors.
  x.leftCols(rope.head_dim()) = x.leftCols(rope.head_dim()).array().sign();
  EXPECT_TRUE(close_to(applied(rope, x, on_axes(positions)),
                       true_rotation(rope, x.template cast<double>(), positions),
                       promised<T> * rope.attention_factor()));
}

template <class T>
void expect_exact_rope() {
  expect_exact(RoPE<T>(128, Pairing::Halves));
  expect_exact(RoPE<T>(70, Pairing::Interleaved, {.base = 500000.0}));
  expect_exact(
      RoPE<T>(32, Pairing::Halves, {.scaling = YarnScaling{.factor = 32, .trained_length = 4096}}));
  expect_exact(RoPE<T>(14, Pairing::Halves,
                       {.scaling = CustomFrequencies{{4096, -1, 7, -700.1, 0, 1e-30, 5e-324}}}));
}

TEST(Exactness, RoPEInFloat) { expect_exact_rope<float>(); }
TEST(Exactness, RoPEInDouble) { expect_exact_rope<double>(); }

// About one frequency in 5,000 carries into the top word when it is converted to turns.
TEST(Exactness, FrequenciesWhoseConversionCarries) {
  expect_exact(
      RoPE<double>(4, Pairing::Halves, {.scaling = CustomFrequencies{{0.11563, -0.97658}}}));
}

template <class T>
void expect_exact_table() {
  const SinusoidalPE<T> pe(64);
  const Doubles positions = hard_positions();
  Doubles truth(positions.rows(), 64);
  for (Index i = 0; i < truth.size(); i += 2) {
    const Pair wave =
        turned({1, 0}, positions(i / 64), pe.frequencies()[static_cast<std::size_t>(i % 64 / 2)]);
    truth(i) = static_cast<double>(wave.y);
    truth(i + 1) = static_cast<double>(wave.x);
  }
  RowMatrix<T> table(truth.rows(), 64);
  pe.fill(table, on_axes(positions));
  EXPECT_TRUE(close_to(table, truth, promised<T>));
}

TEST(Exactness, SinusoidalInFloat) { expect_exact_table<float>(); }
TEST(Exactness, SinusoidalInDouble) { expect_exact_table<double>(); }

TEST(Exactness, TheReferenceMatchesAKnownValue) {
  // sin(10^11), from arbitrary-precision arithmetic.
  EXPECT_NEAR(static_cast<double>(turned({1, 0}, 1e11, 1).y), 0.92869366049659196, 1e-15);
}

TEST(Exactness, IntegersBeyondADoubleKeepTheirLastBit) {
  const RoPE<double> rope(16, Pairing::Halves);
  const Doubles x = uniform<double>(1, 16);
  Doubles stepped = applied(rope, x, starting_at(std::int64_t{1} << 60));
  rope.shift(stepped, 1);
  EXPECT_TRUE(close_to(applied(rope, x, starting_at((std::int64_t{1} << 60) + 1)), stepped, 1e-14));
}

/// By shifts and adds, one bit at a time.
std::uint64_t top_of_product(std::uint64_t a, std::uint64_t b) {
  std::uint64_t top = 0;
  for (int bit = 0; bit < 64; ++bit) {
    const std::uint64_t sum = top + ((b >> bit & 1U) != 0 ? a : 0);
    top = sum >> 1U | (sum < top ? std::uint64_t{1} << 63U : 0);
  }
  return top;
}

TEST(Exactness, WideMultiplicationNeedsNoWideType) {
  std::mt19937_64 random(7);
  EXPECT_EQ(detail::multiply_high_by_halves(~0ULL, ~0ULL), ~0ULL - 1);
  for (int i = 0; i < 1000; ++i) {
    const std::uint64_t a = random();
    const std::uint64_t b = random();
    ASSERT_EQ(detail::multiply_high_by_halves(a, b), top_of_product(a, b));
    ASSERT_EQ(detail::multiply_high(a, b), top_of_product(a, b));
  }
}

#ifndef __FAST_MATH__  // under which Eigen's own conversions, the yardstick here, lose NaN
bool is_nan_pattern(float value) {
  return (std::bit_cast<std::uint32_t>(value) << 1U) > 0xFF00'0000U;
}

/// Sends values through a channel that does not rotate, once in vectors and once one by one.
template <class From, class To>
void expect_converted_as_by_eigen(const std::vector<From>& values) {
  for (const Index width : {64, 1}) {
    const RoPE<float> rope(2 + width, Pairing::Halves, {.rotary_dim = 2});
    RowMatrix<From> source = RowMatrix<From>::Zero(std::ssize(values) / width, 2 + width);
    source.rightCols(width) =
        Eigen::Map<const RowMatrix<From>>(values.data(), source.rows(), width);
    RowMatrix<To> destination(source.rows(), source.cols());
    rope.apply_to(source, destination, starting_at(0));
    for (Index i = 0; i < source.rows() * width; ++i) {
      const auto wide = static_cast<float>(values[static_cast<std::size_t>(i)]);
      const auto actual = static_cast<float>(destination(i / width, 2 + i % width));
      const auto expected = static_cast<float>(static_cast<To>(wide));
      if (is_nan_pattern(wide) ? is_nan_pattern(actual)
                               : std::bit_cast<int>(actual) == std::bit_cast<int>(expected))
        continue;
      FAIL() << std::hexfloat << wide << " became " << actual << ", not " << expected;
    }
  }
}

template <class T>
void expect_conversions() {
  std::vector<T> every;
  std::vector<float> edges;
  for (std::uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    every.push_back(Eigen::numext::bit_cast<T>(static_cast<std::uint16_t>(bits)));
    // Each tie between two neighbours, and the floats on both sides of it.
    const std::uint32_t tie = std::bit_cast<std::uint32_t>(static_cast<float>(every.back())) +
                              (std::is_same_v<T, Eigen::half> ? 0x1000U : 0x8000U);
    for (const std::uint32_t near : {tie - 1, tie, tie + 1, bits << 16U, bits << 16U | 0xFFFFU})
      edges.push_back(std::bit_cast<float>(near));
  }
  expect_converted_as_by_eigen<T, float>(every);
  expect_converted_as_by_eigen<float, T>(edges);
}

TEST(Exactness, HalfConvertsBothWays) { expect_conversions<Eigen::half>(); }
TEST(Exactness, BFloat16ConvertsBothWays) { expect_conversions<Eigen::bfloat16>(); }
#endif

template <class T>
void expect_one_rounding() {
  for (const Pairing pairing : pairings) {
    const RoPE<float> rope(128, pairing);
    // Enough values that some results are exact ties.
    const RowMatrix<T> x = uniform<T>(256, 1024);
    const RowMatrix<T> expected =
        applied(rope, x.template cast<float>(), starting_at(77)).template cast<T>();
    EXPECT_TRUE(same_bits(applied(rope, x, starting_at(77)), expected));
    EXPECT_TRUE(same_bits(applied(RoPE<T>(128, pairing), x, starting_at(77)), expected));
  }
  const RowMatrix<T> x = uniform<T>(9, 35);
  const Floats sum = applied(SinusoidalPE<float>(35), x.template cast<float>(), starting_at(5));
  EXPECT_TRUE(same_bits(applied(SinusoidalPE<T>(35), x, starting_at(5)), sum.cast<T>()));
}

TEST(Exactness, HalfIsRoundedOnce) { expect_one_rounding<Eigen::half>(); }
TEST(Exactness, BFloat16IsRoundedOnce) { expect_one_rounding<Eigen::bfloat16>(); }

}  // namespace
}  // namespace test
