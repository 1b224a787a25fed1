// The two encoders that act on the scores.
#include "support/matrices.hpp"

namespace test {
namespace {

template <class Bias>
concept Trainable = requires(const Bias& bias, Floats& x, Positions at) {
  bias.accumulate_gradient(x, x, 0, at, at);
};
static_assert(Trainable<T5Bias<float>> && !Trainable<ALiBi<float>>);

std::vector<double> exponents_of(const ALiBi<float>& alibi) {
  std::vector<double> exponents;
  for (const double slope : alibi.slopes())
    exponents.push_back(std::round(-1e9 * std::log2(slope)) / 1e9);
  return exponents;
}

TEST(ALiBi, HasSlopesForAnyHeadCount) {
  EXPECT_EQ(exponents_of(ALiBi<float>(12)),
            (std::vector<double>{1, 2, 3, 4, 5, 6, 7, 8, 0.5, 1.5, 2.5, 3.5}));
  EXPECT_EQ(exponents_of(ALiBi<float>(1)), std::vector<double>{8});
  EXPECT_EQ(exponents_of(ALiBi<float>(2, {.slopes = {0.5, 0.125}})), (std::vector<double>{1, 3}));
}

TEST(ALiBi, ShardsKeepTheirSlopesAndScale) {
  EXPECT_EQ(exponents_of(ALiBi<float>(8).shard(4, 4)), (std::vector<double>{5, 6, 7, 8}));
  EXPECT_EQ(ALiBi<float>(8, {.scale = 0.125}).shard(7, 1).scale(), 0.125);
}

TEST(ALiBi, MeasuresFromTheQuerysOwnPosition) {
  const ALiBi<float> alibi(8);
  const Floats zero = Floats::Zero(1, 4);
  EXPECT_EQ(applied(alibi, zero, 0, starting_at(3), starting_at(0)), row_of({-1.5F, -1, -0.5F, 0}));
  EXPECT_EQ(applied(alibi, zero, 0, starting_at((1LL << 60) + 1), starting_at(1LL << 60)),
            row_of({-0.5F, 0, -0.5F, -1}));
  EXPECT_EQ(applied(alibi, zero, 0, starting_at(1.25), starting_at(-0.5)),
            row_of({-0.875F, -0.375F, -0.125F, -0.625F}));
}

TEST(ALiBi, ScalesForFalconAndStaysSharpInBFloat16) {
  const Floats zero = Floats::Zero(1, 1);
  EXPECT_EQ(applied(ALiBi<float>(8), zero, 0, starting_at(4), starting_at(0))(0), -2);
  EXPECT_EQ(applied(ALiBi<float>(8, {.scale = 1 / std::sqrt(64.0)}), zero, 0, starting_at(4),
                    starting_at(0))(0),
            -0.25);
  const auto narrow = applied(ALiBi<Eigen::bfloat16>(8), RowMatrix<Eigen::bfloat16>::Zero(1, 3), 0,
                              starting_at(1002), starting_at(1000));
  EXPECT_EQ(narrow.cast<float>(), row_of({-1, -0.5F, 0}));
}

TEST(ALiBi, RefusesBadInput) {
  Floats scores = Floats::Zero(2, 3);
  EXPECT_REFUSED("head must be from 0 to 7, got 8",
                 ALiBi<float>(8).apply(scores, 8, starting_at(0), starting_at(0)));
  EXPECT_REFUSED("each of the 3 tokens, got 2",
                 ALiBi<float>(8).apply(scores, 0, starting_at(0), Ids{1, 2}));
  EXPECT_TRUE(scores.isZero(0));
  EXPECT_REFUSED("heads must be from 1", ALiBi<float>(0));
  EXPECT_REFUSED("each of the 2 heads, got 1", ALiBi<float>(2, {.slopes = {1}}));
  EXPECT_REFUSED("a slope times the scale", ALiBi<float>(1, {.slopes = {1e200}, .scale = 1e200}));
  EXPECT_REFUSED("not both", ALiBi<float>(1, {.max_bias = 4, .slopes = {1}}));
  EXPECT_REFUSED("count must be from 1 to 4, got 5", ALiBi<float>(8).shard(4, 5));
}

TEST(T5Bias, GradientMatchesFiniteDifferences) {
  for (const T5Direction direction : {T5Direction::Bidirectional, T5Direction::Causal}) {
    Doubles weights = uniform<double>(8, 2);
    const auto t5 = T5Bias<double>::view(weights, direction, {.max_distance = 10});
    const Doubles scores = uniform<double>(5, 20, 2);
    const auto biased = [&] { return applied(t5, scores, 1, starting_at(9), starting_at(0)); };
    Doubles d_weights = Doubles::Ones(8, 2);
    t5.accumulate_gradient(d_weights, Doubles(3 * biased().array().square()), 1, starting_at(9),
                           starting_at(0));
    for (Index i = 0; i < weights.size(); ++i) {
      EXPECT_NEAR(d_weights(i) - 1,
                  slope_of([&] { return biased().array().cube().sum(); }, weights(i)), 1e-7);
    }
  }
}

TEST(T5Bias, IsTheSameInEitherStorageOrder) {
  T5Bias<float> t5(uniform(32, 2), T5Direction::Bidirectional);
  Eigen::MatrixXf columns = uniform(9, 300);
  t5.apply(columns, 1, starting_at(200), starting_at(0));
  EXPECT_TRUE(
      same_bits(columns, applied(t5, uniform(9, 300), 1, starting_at(200), starting_at(0))));
  t5.mutable_weights()(31, 0) = 5;
  EXPECT_EQ(t5.weights()(t5.bucket(INT64_MAX), 0), 5);
  EXPECT_EQ(t5.bucket(INT64_MIN), 15);
}

TEST(T5Bias, AWholeEdgeOpensItsBucket) {
  // Bucket 9 starts at 5 * 32^(4/5) = 80, which pow overshoots.
  const T5Bias<float> t5(uniform(10, 1), T5Direction::Causal, {.max_distance = 160});
  EXPECT_EQ(t5.bucket(-79), 8);
  EXPECT_EQ(t5.bucket(-80), 9);
}

TEST(T5Bias, OutlivesAMove) {
  T5Bias<float> first(uniform(32, 2), T5Direction::Causal, {.max_distance = 64});
  const T5Bias<float> second = std::move(first);  // NOLINT(performance-move-const-arg)
  EXPECT_EQ(first.bucket(-64), 31);               // NOLINT(bugprone-use-after-move)
  EXPECT_EQ(second.direction(), T5Direction::Causal);
  EXPECT_EQ(second.options().max_distance, 64);
}

TEST(T5Bias, RefusesBadInput) {
  const T5Bias<float> t5(uniform(32, 2), T5Direction::Causal);
  Floats scores = Floats::Zero(2, 2);
  EXPECT_REFUSED("head must be from 0 to 1, got 2",
                 t5.apply(scores, 2, starting_at(0), starting_at(0)));
  EXPECT_REFUSED("whole numbers, got 0.5", t5.apply(scores, 0, starting_at(0), starting_at(0.5)));
  EXPECT_REFUSED("d_weights must be 32 x 2",
                 t5.accumulate_gradient(scores, uniform(2, 2), 0, starting_at(0), starting_at(0)));
  EXPECT_TRUE(scores.isZero(0));
  EXPECT_REFUSED("buckets must be from 4",
                 T5Bias<float>(uniform(3, 2), T5Direction::Bidirectional));
  EXPECT_REFUSED("max_distance must be from 17",
                 T5Bias<float>(uniform(32, 2), T5Direction::Causal, {16}));
}

}  // namespace
}  // namespace test
