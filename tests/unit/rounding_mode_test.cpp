// Promise 2 holds in every rounding mode: the bits may change with the mode, but not with the
// layout.
#include <cfenv>

#include "support/matrices.hpp"

namespace test {
namespace {

/// Runs `call` on the values by rows, by columns and scattered, with the mode set only meanwhile.
template <class T, class Call>
void expect_one_result(const RowMatrix<T>& x, const Call& call) {
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
    RowMatrix<T> rows = x;
    Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor> columns = x;
    RowMatrix<T> space(x.rows(), 2 * x.cols());
    Strided<T> scattered(space.data(), x.rows(), x.cols(), {2 * x.cols(), 2});
    scattered = x;
    ASSERT_EQ(std::fesetround(mode), 0);
    call(rows);
    call(columns);
    call(scattered);
    std::fesetround(FE_TONEAREST);
    EXPECT_TRUE(same_bits(columns, rows)) << "mode " << mode;
    EXPECT_TRUE(same_bits(scattered, rows)) << "mode " << mode;
  }
}

template <class T>
void expect_one_result_from_every_encoder() {
  using C = detail::Compute<T>;
  const Positions at = starting_at(1000);
  // Zeros and tiny values end as subnormal halves, which have a rounding of their own.
  for (const C size : {C{0}, C{0x1p-18}, C{1}}) {
    const RowMatrix<T> x = (uniform<C>(37, 70) * size).template cast<T>();
    const ALiBi<C> alibi(1, {.slopes = {9e-9}});
    expect_one_result(x, [&](auto& y) { alibi.apply(y, 0, starting_at(20), starting_at(0)); });
    const T5Bias<C> t5(uniform<C>(32, 1) * C{1e-6F}, T5Direction::Bidirectional);
    expect_one_result(x, [&](auto& y) { t5.apply(y, 0, at, at); });
    const LearnedPE<C> learned(uniform<C>(37, 70) * C{1e-6F});
    expect_one_result(x, [&](auto& y) { learned.apply(y, starting_at(0)); });
    for (const Pairing pairing : pairings) {
      const RoPE<C> rope(70, pairing, {.scaling = YarnScaling{4, 64}});
      expect_one_result(x, [&](auto& y) { rope.apply(y, at); });
      expect_one_result(x, [&](auto& y) { rope.backward(y, at); });
      const SinusoidalPE<C> sinusoidal(70, {.base = 1e12, .layout = pairing});
      expect_one_result(x, [&](auto& y) { sinusoidal.apply(y, at); });
    }
  }
}

TEST(RoundingMode, InFloat) { expect_one_result_from_every_encoder<float>(); }
TEST(RoundingMode, InHalf) { expect_one_result_from_every_encoder<Eigen::half>(); }
TEST(RoundingMode, InBFloat16) { expect_one_result_from_every_encoder<Eigen::bfloat16>(); }

}  // namespace
}  // namespace test
