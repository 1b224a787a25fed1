// RoPE's values, in the places where other implementations have gone wrong.
#include <span>

#include "support/matrices.hpp"

namespace test {
namespace {

Floats at(const RoPE<float>& rope, std::int64_t position, const Floats& x) {
  return applied(rope, x, starting_at(position));
}

TEST(RoPE, PairsChannelsAsTold) {
  const Floats x = row_of({1, 2, 3, 4});
  EXPECT_TRUE(close_to(at({4, Pairing::Interleaved}, 1, x),
                       row_of({-1.142640F, 1.922076F, 2.959851F, 4.029800F}), 2e-6));
  EXPECT_TRUE(close_to(at({4, Pairing::Halves}, 1, x),
                       row_of({-1.984111F, 1.959901F, 2.462378F, 4.019800F}), 2e-6));
}

TEST(RoPE, LeavesPositionZeroAsItIs) {
  const Floats x = row_of({0, 1, 2, 3, 4, 5, 6, 7});
  for (const Pairing pairing : pairings) EXPECT_EQ(at({8, pairing}, 0, x), x);
}

TEST(RoPE, ReadsBothChannelsBeforeWritingEither) {
  EXPECT_TRUE(
      close_to(at({2, Pairing::Halves}, 1, row_of({1, 0})), row_of({0.540302F, 0.841471F}), 1e-6));
}

TEST(RoPE, KeepsLongAnglesEvenForHalfData) {
  RowMatrix<Eigen::half> x = RowMatrix<Eigen::half>::Zero(1, 32);
  x(1) = Eigen::half(1);
  const RoPE<Eigen::half> rope(32, Pairing::Halves);
  rope.apply(x, starting_at(1857));
  EXPECT_NEAR(1857 * rope.frequencies()[1], 1044.267841, 1e-6);
  EXPECT_EQ(x(1), Eigen::half(0.306693F));
  EXPECT_TRUE(close_to(at({2, Pairing::Halves}, 131071, row_of({1, 0})),
                       row_of({-0.817983F, -0.575242F}), 1e-6));
}

TEST(RoPE, PartialAndProportionalRotationDiffer) {
  const Floats x = row_of({1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_TRUE(close_to(at({8, Pairing::Halves, {.rotary_dim = 4}}, 1, x),
                       row_of({-1.984111F, 1.959901F, 2.462378F, 4.019800F, 5, 6, 7, 8}), 2e-6));
  EXPECT_TRUE(close_to(at({8, Pairing::Halves, {.scaling = ProportionalScaling{0.5}}}, 1, x),
                       row_of({-3.667053F, 1.391008F, 3, 4, 3.542983F, 6.169692F, 7, 8}), 2e-6));
}

TEST(RoPE, ChannelsThatStandStillKeepTheirBits) {
  Floats x = uniform(3, 128);
  x.col(63).setConstant(-0.0F);
  x.col(127).setConstant(std::bit_cast<float>(0x7F80'0001));
  const RoPE<float> partial(128, Pairing::Halves,
                            {.rotary_dim = 64, .scaling = YarnScaling{4, 64}});
  EXPECT_TRUE(same_bits(at(partial, 9, x).rightCols(64), x.rightCols(64)));
  const Floats frozen = at({128, Pairing::Halves, {.scaling = ProportionalScaling{0.25}}}, 9, x);
  EXPECT_TRUE(same_bits(frozen.middleCols(16, 48), x.middleCols(16, 48)));
  EXPECT_TRUE(same_bits(frozen.rightCols(48), x.rightCols(48)));
}

TEST(RoPE, StillPairsTakeTheAttentionFactor) {
  const RoPE<float> rope(4, Pairing::Halves, {.scaling = CustomFrequencies{{0, 0}, 2}});
  EXPECT_EQ(at(rope, 5, row_of({1, 2, 3, 4})), row_of({2, 4, 6, 8}));
}

TEST(RoPE, IsRightAtEveryEvenWidth) {
  const Doubles positions = Eigen::Vector3d(7, 8, 100'000);
  for (const Pairing pairing : pairings) {
    for (Index dim = 2; dim <= 130; dim += 2) {
      const RoPE<float> rope(dim, pairing);
      const Floats x = uniform(3, 3 * dim);
      ASSERT_TRUE(close_to(applied(rope, x, on_axes(positions)),
                           true_rotation(rope, x.cast<double>(), positions), 5e-7))
          << dim;
    }
  }
}

TEST(RoPE, DecodesAsItPrefills) {
  const RoPE<float> rope(64, Pairing::Halves);
  const Floats x = uniform(6, 128);
  static_cast<void>(at(rope, 0, x.row(5)));
  EXPECT_TRUE(same_bits(at(rope, 5, x.row(5)), at(rope, 0, x).row(5)));
}

TEST(RoPE, KeepsEachFractionWhenWholePartsCountUp) {
  const RoPE<float> rope(16, Pairing::Halves);
  const Doubles positions = Eigen::Vector4d(0, 1.5, 2.25, 3);
  const Floats x = uniform(4, 16);
  EXPECT_TRUE(close_to(applied(rope, x, on_axes(positions)),
                       true_rotation(rope, x.cast<double>(), positions), 5e-7));
}

TEST(RoPE, TakesEverySpellingOfAPosition) {
  const RoPE<float> rope(32, Pairing::Interleaved, {.axes = Axes::blocked({4, 6, 6})});
  const Floats x = uniform(3, 32);
  const Floats expected = at(rope, 31, x);
  const auto expect_same = [&](Positions positions) {
    EXPECT_TRUE(same_bits(applied(rope, x, positions), expected));
  };
  const std::array<long long, 3> array{31, 32, 33};
  const Eigen::Matrix3i columns{{31, 31, 31}, {32, 32, 32}, {33, 33, 33}};
  const RowMatrix<int> rows = columns;
  expect_same(std::vector<int>{31, 32, 33});
  expect_same(std::vector<unsigned>{31, 32, 33});
  expect_same(std::vector<std::size_t>{31, 32, 33});
  expect_same(std::vector<double>{31, 32, 33});
  expect_same(array);
  expect_same(std::span(array));
  expect_same(Eigen::RowVector3d(31, 32, 33));
  expect_same(rows.col(1));
  expect_same(on_axes(columns));
  expect_same(on_axes(rows));
  expect_same(starting_at(31.0));
  expect_same(starting_at(std::size_t{31}));
  expect_same(starting_at(31.0F));
  expect_same(std::vector<float>{31, 32, 33});
  EXPECT_TRUE(same_bits(applied(rope, x, std::vector<unsigned>{~0U - 2, ~0U - 1, ~0U}),
                        at(rope, ~0U - 2, x)));
  EXPECT_TRUE(same_bits(applied(rope, x, std::vector<int>{-1, 0, 1}), at(rope, -1, x)));
  static_assert(!std::is_convertible_v<int, Positions> &&
                !std::is_convertible_v<Eigen::MatrixXi, Positions> &&
                !std::is_convertible_v<std::vector<short>, Positions>);
}

TEST(RoPE, TakesEveryKindOfEigenView) {
  const RoPE<float> rope(16, Pairing::Halves);
  const Floats x = uniform(10, 16);
  const Floats expected = at(rope, 4, x);
  const auto expect_same = [&](auto&& view) {
    view = x;
    rope.apply(view, starting_at(4));
    EXPECT_TRUE(same_bits(view, expected));
  };
  Eigen::MatrixXf big(40, 40);
  expect_same(Eigen::Matrix<float, 10, 16>());
  expect_same(Eigen::ArrayXXf(10, 16));
  expect_same(big.block(3, 5, 10, 16));
  expect_same(big.block(3, 5, 16, 10).transpose());
  expect_same(Eigen::Ref<Eigen::MatrixXf>(big.topLeftCorner(10, 16)));
  expect_same(Eigen::Map<Floats, 0, Eigen::OuterStride<>>(big.data() + 1, 10, 16, 19));

  big.row(7).head(16) = x.row(0);
  rope.apply(big.row(7).head(16), starting_at(4));
  EXPECT_TRUE(same_bits(big.row(7).head(16), expected.row(0)));
  Eigen::VectorXf vector = x.row(0).transpose();
  rope.apply(vector.transpose(), starting_at(4));
  EXPECT_TRUE(same_bits(vector.transpose(), expected.row(0)));
}

TEST(RoPE, TakesAReshapedRowOfAColumnMajorMatrix) {
  const RoPE<float> rope(8, Pairing::Halves);
  Eigen::MatrixXf x = uniform(16, 16);
  Floats expected = x;
  rope.apply(Eigen::Map<Floats>(&expected(1, 0), 2, 8), starting_at(3));
  rope.apply(x.row(1).reshaped<Eigen::RowMajor>(2, 8), starting_at(3));
  EXPECT_TRUE(same_bits(x, expected));
}

TEST(RoPE, AcceptsEmptyMatrices) {
  const RoPE<float> rope(8, Pairing::Halves);
  for (Floats empty : {Floats(0, 16), Floats(5, 0), Floats(0, 0)}) {
    const Ids ids(static_cast<std::size_t>(empty.rows()));
    rope.apply(empty, ids);
    rope.shift(empty, 3);
    rope.apply_to(Floats(empty), empty, starting_at(0));
    rope.rotation(ids).apply(empty);
    Floats keys = uniform(empty.rows(), 8);
    encode_qk(rope, empty, keys, starting_at(2));
    EXPECT_TRUE(same_bits(keys, at(rope, 2, uniform(empty.rows(), 8))));
  }
}

TEST(RoPE, OutlivesAMove) {
  RoPE<float> first(8, Pairing::Halves);
  const RoPE<float> second = std::move(first);     // NOLINT(performance-move-const-arg)
  EXPECT_EQ(first.head_dim(), second.head_dim());  // NOLINT(bugprone-use-after-move)
}

std::vector<double> position_of_each_pair(const Axes& axes) {
  const RoPE<double> rope(12, Pairing::Halves, {.axes = axes});
  Doubles x(1, 12);
  x << 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0;
  rope.apply(x, on_axes(Eigen::RowVector3i(1, 2, 3)));
  std::vector<double> positions;
  for (const double frequency : rope.frequencies()) {
    const Index pair = std::ssize(positions);
    positions.push_back(std::round(std::atan2(x(pair + 6), x(pair)) / frequency));
  }
  return positions;
}

TEST(RoPE, GivesEachPairItsAxis) {
  EXPECT_EQ(position_of_each_pair(Axes::blocked({2, 2, 2})),
            (std::vector<double>{1, 1, 2, 2, 3, 3}));
  EXPECT_EQ(position_of_each_pair(Axes::alternating({2, 2, 2})),
            (std::vector<double>{1, 2, 3, 1, 2, 3}));
  EXPECT_EQ(position_of_each_pair(Axes::alternating({4, 1, 1})),
            (std::vector<double>{1, 2, 3, 1, 1, 1}));
  EXPECT_EQ(position_of_each_pair(Axes::of_pairs({2, 0, 1, 1, 0, 2})),
            (std::vector<double>{3, 1, 2, 2, 1, 3}));
}

TEST(RoPE, BackwardMatchesFiniteDifferences) {
  const RoPE<double> rope(12, Pairing::Halves, {.rotary_dim = 8, .scaling = YarnScaling{4, 64}});
  const Ids ids{5, 900, -3};
  Doubles x = uniform<double>(3, 24);
  const auto loss = [&] { return applied(rope, x, ids).array().cube().sum(); };
  Doubles gradient = 3 * applied(rope, x, ids).array().square();
  rope.backward(gradient, ids);
  for (Index i = 0; i < x.size(); ++i) EXPECT_NEAR(gradient(i), slope_of(loss, x(i)), 1e-7);
}

// Needs 4 GiB; `tests/run large` runs it.
TEST(RoPE, DISABLED_HandlesMoreThanTwoToThe31Elements) {
  constexpr Index tokens = (Index{1} << 19) + 3;
  const RoPE<float> rope(128, Pairing::Halves);
  const RowMatrix<Eigen::half> row = uniform<Eigen::half>(1, 4096);
  const auto check = [&](auto&& x) {
    // Eigen's replicate would take minutes, since this file is not optimised.
    x.resize(tokens, row.cols());
    for (Index i = 0; i < x.outerSize(); ++i) {
      Eigen::half* line = x.data() + i * x.innerSize();
      if (std::remove_reference_t<decltype(x)>::IsRowMajor) {
        std::copy_n(row.data(), row.cols(), line);
      } else {
        std::fill_n(line, tokens, row(i));
      }
    }
    rope.apply(x, starting_at(0));
    for (const Index token : {Index{1}, tokens / 2, tokens - 4, tokens - 1}) {
      EXPECT_TRUE(same_bits(x.row(token), applied(rope, row, starting_at(token))));
    }
  };
  check(RowMatrix<Eigen::half>());
  check(Eigen::Matrix<Eigen::half, Eigen::Dynamic, Eigen::Dynamic>());
}

TEST(RoPE, EmptySectionsAtTheEndChangeNothing) {
  const Floats x = uniform(2, 128);
  const Eigen::MatrixXi ids{{5, 60, 700, 0}, {6, 6, 6, 0}};
  for (const auto make : {Axes::alternating, Axes::blocked}) {
    const RoPE<float> three(128, Pairing::Halves, {.axes = make({24, 20, 20})});
    const RoPE<float> four(128, Pairing::Halves, {.axes = make({24, 20, 20, 0})});
    const Floats expected = applied(three, x, on_axes(ids.leftCols(3)));
    EXPECT_TRUE(same_bits(applied(four, x, on_axes(ids.leftCols(3))), expected));
    EXPECT_TRUE(same_bits(applied(four, x, on_axes(ids)), expected));
    EXPECT_REFUSED("the encoder's 3, got 2", applied(four, x, on_axes(ids.leftCols(2))));
  }
}

}  // namespace
}  // namespace test
