// The concept, the three free functions and the score helpers.
#include <variant>

#include "support/matrices.hpp"

namespace test {
namespace {

/// A user's encoder that acts everywhere, and treats queries and keys differently.
struct Homemade {
  using Scalar = float;
  static constexpr ActsOn acts_on = ActsOn::Embeddings | ActsOn::QueriesAndKeys | ActsOn::Scores;

  static void encode_embeddings(Floats& x, Positions /*positions*/) { x.array() += 1; }

  static void encode_qk(Floats& q, Floats& k, Positions /*positions*/) {
    q *= 2;
    k *= 3;
  }

  static void bias_scores(Floats& scores, Index head, Positions /*queries*/, Positions /*keys*/) {
    scores.array() += static_cast<float>(head);
  }
};

/// One that reads its positions: a penalty on the squared distance.
struct Quadratic {
  using Scalar = float;
  static constexpr ActsOn acts_on = ActsOn::Scores;

  static void bias_scores(Floats& scores, Index /*head*/, Positions queries, Positions keys) {
    for (Index q = 0; q < scores.rows(); ++q) {
      for (Index k = 0; k < scores.cols(); ++k)
        scores(q, k) -= static_cast<float>(std::pow(queries.at(q) - keys.at(k), 2));
    }
  }
};

struct Misspelt {
  using Scalar = float;
  static constexpr ActsOn acts_on = ActsOn::QueriesAndKeys;
  static void encode_kq(Floats& /*q*/, Floats& /*k*/, Positions /*positions*/) {}
};

static_assert(PositionEncoder<NoPE<float>> && PositionEncoder<SinusoidalPE<Eigen::half>> &&
              PositionEncoder<LearnedPE<double>> && PositionEncoder<RoPE<Eigen::bfloat16>> &&
              PositionEncoder<ALiBi<float>> && PositionEncoder<T5Bias<float>> &&
              PositionEncoder<Homemade>);
static_assert(!PositionEncoder<Misspelt> && !PositionEncoder<int>);

struct Tensors {
  Floats x = uniform(3, 8, 1);
  Floats q = uniform(3, 16, 2);
  Floats k = uniform(3, 8, 3);
  Floats scores = uniform(3, 3, 4);

  bool operator==(const Tensors&) const = default;
};

template <class Encoder>
Tensors through(const Encoder& pe) {
  Tensors t;
  encode_embeddings(pe, t.x, starting_at(2));
  encode_qk(pe, t.q, t.k, starting_at(2));
  bias_scores(pe, t.scores, 1, starting_at(2), starting_at(0));
  return t;
}

TEST(Concept, EachEncoderActsOnlyWhereItSays) {
  using Any = std::variant<NoPE<float>, SinusoidalPE<float>, RoPE<float>, ALiBi<float>, Homemade>;
  const auto expect = [](const auto& pe, const Tensors& expected) {
    EXPECT_TRUE(through(pe) == expected);
    EXPECT_TRUE(through(Any(pe)) == expected);
  };
  const Tensors t;
  const Positions at = starting_at(2);
  expect(NoPE<float>{}, t);
  const SinusoidalPE<float> sinusoidal(8);
  expect(sinusoidal, {.x = applied(sinusoidal, t.x, at)});
  const RoPE<float> rope(8, Pairing::Halves);
  expect(rope, {.q = applied(rope, t.q, at), .k = applied(rope, t.k, at)});
  const ALiBi<float> alibi(4);
  expect(alibi, {.scores = applied(alibi, t.scores, 1, at, starting_at(0))});
  expect(Homemade{}, {t.x.array() + 1, 2 * t.q, 3 * t.k, t.scores.array() + 1});
}

TEST(Scores, TakeTheStepsInOrder) {
  const Floats q = row_of({1, 2});
  const Floats k = row_of({3, 4});
  EXPECT_EQ(attention_scores(NoPE<float>{}, q, k, starting_at(0), starting_at(0))(0), 11);
  // 2 (q + 1) . 3 (k + 1) = 138
  EXPECT_EQ(attention_scores(Homemade{}, q, k, starting_at(0), starting_at(0),
                             {.head = 5, .scale = 0.5})(0),
            74);
  EXPECT_EQ(attention_scores(Quadratic{}, q, k, Ids{7}, starting_at(4.5))(0), 11 - 6.25);
  EXPECT_REFUSED("same columns, got 2 and 3",
                 attention_scores(NoPE<float>{}, q, uniform(1, 3), starting_at(0), starting_at(0)));
}

TEST(Scores, EmbedQueriesAndKeysAtTheirOwnPositions) {
  const LearnedPE<float> pe(row_of({2, 3, 5}).transpose());
  const Floats zero = Floats::Zero(1, 1);
  EXPECT_EQ(attention_scores(pe, zero, zero, starting_at(2), starting_at(1))(0), 5 * 3);
}

TEST(Scores, TakeVariantsAndArrays) {
  const std::variant<NoPE<float>, Quadratic> pe = Quadratic{};
  const Floats q = row_of({1, 2});
  EXPECT_EQ(attention_scores(pe, q.array(), q, starting_at(2), starting_at(0))(0), 1);
  EXPECT_EQ(check_offset_invariance(pe, q, q, 9).max_drift, 0);
}

TEST(Scores, WorkInSixteenBits) {
  const auto q = uniform<Eigen::half>(3, 8);
  const auto k = uniform<Eigen::half>(5, 8, 2);
  EXPECT_TRUE(close_to(
      attention_scores(RoPE<Eigen::half>(8, Pairing::Halves), q, k, starting_at(2), starting_at(0)),
      attention_scores(RoPE<float>(8, Pairing::Halves), q, k, starting_at(2), starting_at(0)),
      5e-3));
}

TEST(OffsetInvariance, HoldsForRelativeEncodings) {
  const Floats q = uniform(12, 64, 1);
  const Floats k = uniform(20, 64, 2);
  EXPECT_LT(
      check_offset_invariance(RoPE<float>(64, Pairing::Halves), q, k, 1'000'000'000).max_drift,
      1e-5);
  EXPECT_EQ(check_offset_invariance(ALiBi<float>(8), q, k, 1'000'000'000, {.head = 3}).max_drift,
            0);
  EXPECT_EQ(check_offset_invariance(T5Bias<float>(uniform(32, 1), T5Direction::Causal), q, k, -77)
                .max_drift,
            0);
  EXPECT_EQ(check_offset_invariance(Quadratic{}, q, k, 1000).max_drift, 0);
}

TEST(OffsetInvariance, HoldsForSinusoidalOnlyWithoutContent) {
  const SinusoidalPE<float> pe(64);
  EXPECT_LT(
      check_offset_invariance(pe, Floats::Zero(12, 64), Floats::Zero(12, 64), 1'000'000).max_drift,
      2e-5);
  EXPECT_GT(
      check_offset_invariance(pe, uniform(12, 64, 1), uniform(12, 64, 2), 1'000'000).max_drift, 1);
}

TEST(OffsetInvariance, SaysWhereAndDoesNotHideNaN) {
  Floats weights = Floats::Zero(20, 1);
  weights(12) = -3;
  const Floats ones = Floats::Ones(3, 1);
  const OffsetInvariance drift =
      check_offset_invariance(LearnedPE<float>(weights), ones, ones.topRows(2), 10);
  EXPECT_EQ(drift.max_drift, 3);
  EXPECT_EQ(drift.query, 2);
  EXPECT_EQ(drift.key, 0);
  Floats q = uniform(3, 8);
  q(1, 0) = std::nanf("");
  EXPECT_TRUE(std::isnan(
      check_offset_invariance(RoPE<float>(8, Pairing::Halves), q, uniform(3, 8), 5).max_drift));
}

TEST(Positions, CanBeReadByAUsersEncoder) {
  const Eigen::Matrix2i ids{{1, 2}, {3, 4}};
  EXPECT_EQ(on_axes(ids).axes(), 2);
  EXPECT_EQ(on_axes(ids).at(1, 1), 4);
  EXPECT_EQ(starting_at(-2.5).at(3, 2), 0.5) << "one axis stands for all";
  EXPECT_NEAR(starting_at(-1e-12).at(0), -1e-12, 0x1p-64);
  EXPECT_REFUSED("token must be from 0 to 1, got 2", on_axes(ids).at(2));
  EXPECT_REFUSED("axis must be from 0 to 1, got 2", on_axes(ids).at(0, 2));
  EXPECT_REFUSED("token must be from 0", starting_at(0).at(-1));
}

}  // namespace
}  // namespace test
