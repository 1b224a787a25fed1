// RelativeLogits, against its definition.
#include "support/allocations.hpp"
#include "support/table_entries.hpp"

namespace test {
namespace {

TEST(RelativeLogits, ClipsDistancesInEitherOrder) {
  const auto rising = RelativeLogits::clipped(3, 1);
  const auto falling = RelativeLogits::clipped(3, 1, DistanceOrder::QueryMinusKey);
  EXPECT_EQ(rising.columns(), 5);
  const Ids distances{INT64_MIN, -4, -3, -2, -1, 0, 1, 2, INT64_MAX};
  const Ids columns{0, 0, 0, 1, 2, 3, 4, 4, 4};
  for (std::size_t i = 0; i < distances.size(); ++i) {
    EXPECT_EQ(rising.column(distances[i]), columns[i]);
    EXPECT_EQ(falling.column(distances[i]), 4 - columns[i]);
  }
}

TEST(RelativeLogits, RepeatARowOfLogitsOnlyIfAsked) {
  const auto relative = RelativeLogits::clipped(1, 1);
  const Floats logits{{1, 2, 3}, {4, 5, 6}};
  const auto added = [&](const Strides& strides) {
    const auto rows = tensor(logits.data(), {.tokens = 2, .heads = 1, .dim = 3}, strides);
    return applied(relative, Floats::Zero(2, 2), rows, LogitsOf::Queries, starting_at(0),
                   starting_at(0));
  };
  EXPECT_EQ(added({.token = 3}), (Floats{{2, 3}, {4, 5}}));
  EXPECT_EQ(added({.token = Strides::broadcast}), (Floats{{2, 3}, {1, 2}}));
  EXPECT_REFUSED("stride", added({}));
}

// With 8 buckets and a max_distance of 33, the buckets after the exact ones end at 8, 16 and 32.
TEST(RelativeLogits, ALogBucketIncludesItsUpperEdge) {
  const auto relative = RelativeLogits::log_buckets(8, 33);
  EXPECT_EQ(relative.columns(), 16);
  const Ids distances{0, 1, 4, 5, 8, 9, 16, 17, 32, 33, 1000};
  const Ids buckets{0, 1, 4, 5, 5, 6, 6, 7, 7, 8, 8};
  for (std::size_t i = 0; i < distances.size(); ++i) {
    EXPECT_EQ(relative.column(distances[i]), 8 - buckets[i]);
    EXPECT_EQ(relative.column(-distances[i]), std::min<std::int64_t>(8 + buckets[i], 15));
  }
}

TEST(RelativeLogits, ADistanceNearAnEdgeFallsAsInFloat) {
  // In exact arithmetic it would be the first of the next bucket.
  const auto relative = RelativeLogits::log_buckets(512, 4096);
  EXPECT_EQ(relative.column(1643), relative.column(1642));
  EXPECT_EQ(relative.column(1644), relative.column(1643) - 1);
}

RelativeLogits some_distances(Dice& dice) {
  if (dice.one_in(3))
    return RelativeLogits::log_buckets(2 * dice.between(2, 20), dice.between(22, 300));
  return RelativeLogits::clipped(dice.tokens() - 1, dice.between(0, 40),
                                 static_cast<DistanceOrder>(dice.between(0, 1)));
}

EntryOf logit_entries(const RelativeLogits& relative, LogitsOf owner, const Ids& queries,
                      const Ids& keys) {
  return [=](Index q, Index k) {
    return std::pair{owner == LogitsOf::Queries ? q : k,
                     relative.column(id_at(keys, k) - id_at(queries, q))};
  };
}

template <class S, class D>
void logits_follow_their_columns(Dice& dice) {
  const RelativeLogits relative = some_distances(dice);
  const auto owner = static_cast<LogitsOf>(dice.between(0, 1));
  const Index rows = dice.tokens();
  const Index cols = rows > 40 ? dice.between(1, 70) : dice.tokens();
  const Index range = std::max(rows, cols) + dice.between(0, 20);
  const std::int64_t first = dice.one_in(2) ? -7 : std::int64_t{1} << 50;
  const Ids queries = some_ids(dice, rows, first, range);
  const Ids keys = some_ids(dice, cols, first, range);
  const RowMatrix<S> values =
      dice.matrix<S>(owner == LogitsOf::Queries ? rows : cols, relative.columns());
  const RowMatrix<D> before = dice.matrix<D>(rows, cols);
  Placed<S> logits = dice.place(values);
  Placed<D> scores = dice.place(before);
  EXPECT_EQ(
      allocations_in([&] { relative.apply(scores.view(), logits.view(), owner, queries, keys); }),
      0);
  EXPECT_TRUE(same_bits(
      scores.take(), with_entries(before, values, logit_entries(relative, owner, queries, keys))));
}

TEST(RelativeLogits, AddsEachTokensOwnLogit) {
  for_each_seed(logits_follow_their_columns<float, float>);
  for_each_seed(logits_follow_their_columns<double, double>);
  for_each_seed(logits_follow_their_columns<Eigen::half, Eigen::half>);
  for_each_seed(logits_follow_their_columns<float, Eigen::half>);
}

TEST(RelativeLogits, TakesRunsAndSingleKeysInOneList) {
  Ids keys;
  const auto append = [&](const Ids& more) { keys.insert(keys.end(), more.begin(), more.end()); };
  append(ids_from(90, 40));
  append(ids_from(3, detail::tuning::min_bias_run));
  append(ids_from(60, detail::tuning::min_bias_run - 1));
  append(ids_from(-200, detail::tuning::bias_strip + 50));
  append(ids_from(70, 2));
  const Ids queries{0, 65, 100};
  for (const auto& relative :
       {RelativeLogits::clipped(30, 9), RelativeLogits::log_buckets(8, 99)}) {
    const RowMatrix<float> logits = uniform(3, relative.columns());
    const RowMatrix<float> rows = uniform(3, std::ssize(keys));
    const Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor> columns = rows;
    const auto expected =
        with_entries(rows, logits, logit_entries(relative, LogitsOf::Queries, queries, keys));
    EXPECT_TRUE(
        same_bits(applied(relative, rows, logits, LogitsOf::Queries, queries, keys), expected));
    EXPECT_TRUE(
        same_bits(applied(relative, columns, logits, LogitsOf::Queries, queries, keys), expected));
  }
}

TEST(RelativeLogits, TakesTheFurthestPositionsAndNoTokens) {
  const auto relative = RelativeLogits::clipped(20, 20);
  const std::int64_t most = (std::int64_t{1} << 62) - 1;
  const Ids queries{-most, most};
  const Floats logits = uniform(2, 41);
  const Floats before = uniform(2, 2);
  for (const Ids& keys : {Ids{most - 1, most}, Ids{-most, 1 - most}, Ids{most, -most}, Ids{}}) {
    const Floats scores = before.leftCols(std::ssize(keys));
    EXPECT_TRUE(same_bits(
        applied(relative, scores, logits, LogitsOf::Queries, queries, keys),
        with_entries(scores, logits, logit_entries(relative, LogitsOf::Queries, queries, keys))));
  }
}

TEST(RelativeLogits, TakesABatchOnThreads) {
  const auto relative = RelativeLogits::log_buckets(16, 64);
  const Index rows = 230;
  const Index cols = 301;
  Ids all_queries = ids_from(5, rows);
  for (const std::int64_t id : ids_from(-40, rows)) all_queries.push_back(id);
  for (const LogitsOf owner : {LogitsOf::Queries, LogitsOf::Keys}) {
    const Index owners = owner == LogitsOf::Queries ? rows : cols;
    const Floats before = uniform(6 * rows, cols);
    const Floats logits = uniform(2 * owners, 96);
    Floats scores = before;
    const auto heads = tensor(scores.data(), {.batch = 2, .tokens = rows, .heads = 3, .dim = cols},
                              posenc::Layout::HeadsFirst);
    const Shape shape{.batch = 2, .tokens = owners, .heads = 3, .dim = 32};
    const ManyParts threads;
    relative.apply(heads, tensor(logits.data(), shape, posenc::Layout::TokensFirst), owner,
                   all_queries, starting_at(0), threads);
    Floats d_logits = logits;
    relative.accumulate_gradient(tensor(d_logits.data(), shape, posenc::Layout::TokensFirst), heads,
                                 owner, all_queries, starting_at(0), threads);
    EXPECT_EQ(threads.parts_run, 6);
    for (Index matrix = 0; matrix < 6; ++matrix) {
      const Ids queries = ids_from(matrix < 3 ? 5 : -40, rows);
      const Ids keys = ids_from(0, cols);
      Floats own = logits.block(matrix / 3 * owners, matrix % 3 * 32, owners, 32);
      const Floats expected = with_entries(Floats(before.middleRows(matrix * rows, rows)), own,
                                           logit_entries(relative, owner, queries, keys));
      EXPECT_TRUE(same_bits(scores.middleRows(matrix * rows, rows), expected));
      relative.accumulate_gradient(own, expected, owner, queries, keys);
      EXPECT_TRUE(same_bits(d_logits.block(matrix / 3 * owners, matrix % 3 * 32, owners, 32), own));
    }
  }
}

TEST(RelativeLogits, GradientIsTheAdjoint) {
  for_each_seed([](Dice& dice) {
    // The wide one takes two passes.
    const auto relative =
        dice.one_in(10) ? RelativeLogits::clipped(4090, 30) : some_distances(dice);
    const auto owner = static_cast<LogitsOf>(dice.between(0, 1));
    const Ids queries = some_ids(dice, dice.between(1, 20), 0, 40);
    const Ids keys = some_ids(dice, dice.between(1, 20), 0, 40);
    const Doubles logits = dice.matrix<double>(
        std::ssize(owner == LogitsOf::Queries ? queries : keys), relative.columns());
    const Doubles d_scores = dice.matrix<double>(std::ssize(queries), std::ssize(keys));
    const Doubles added = applied(relative, Doubles::Zero(d_scores.rows(), d_scores.cols()), logits,
                                  owner, queries, keys);
    Placed<double> d_logits = dice.place(logits);
    EXPECT_EQ(allocations_in([&] {
                relative.accumulate_gradient(d_logits.view(), d_scores, owner, queries, keys);
              }),
              0);
    EXPECT_NEAR((d_logits.take() - logits).cwiseProduct(logits).sum(),
                added.cwiseProduct(d_scores).sum(), 1e-11);
  });
}

TEST(RelativeLogits, RefusesBadInputBeforeItWrites) {
  EXPECT_REFUSED("behind must be from 0", RelativeLogits::clipped(-1, 2));
  EXPECT_REFUSED("ahead must be from 0 to 1048576", RelativeLogits::clipped(1, INT64_MAX));
  EXPECT_REFUSED("order must be", RelativeLogits::clipped(1, 1, static_cast<DistanceOrder>(2)));
  EXPECT_REFUSED("buckets must be from 4", RelativeLogits::log_buckets(-1, 512));
  EXPECT_REFUSED("even, got 7", RelativeLogits::log_buckets(7, 512));
  EXPECT_REFUSED("max_distance must be from 130", RelativeLogits::log_buckets(256, -1));
  const auto relative = RelativeLogits::clipped(2, 1);
  Floats x = uniform(2, 4);
  Floats logits = uniform(2, 4, 2);
  const Positions at = starting_at(0);
  const LogitsOf queries = LogitsOf::Queries;
  EXPECT_REFUSED("keys' logits must be 4 x 4, got 2 x 4",
                 relative.apply(x, logits, LogitsOf::Keys, at, at));
  EXPECT_REFUSED("queries' logits must be 2 x 4, got 2 x 3",
                 relative.apply(x, logits.leftCols(3), queries, at, at));
  EXPECT_REFUSED("batch x heads must be 1 x 2, got 1 x 1",
                 relative.apply(tensor(x.data(), {.batch = 1, .tokens = 2, .heads = 2, .dim = 2},
                                       posenc::Layout::HeadsFirst),
                                logits, queries, at, at));
  EXPECT_REFUSED("owner must be", relative.apply(x, logits, static_cast<LogitsOf>(2), at, at));
  EXPECT_REFUSED("whole numbers", relative.apply(x, logits, queries, starting_at(0.5), at));
  EXPECT_REFUSED("each of the 4 tokens", relative.apply(x, logits, queries, at, Ids{0, 1}));
  EXPECT_REFUSED("must be apart", relative.apply(x, x, queries, at, at));
  EXPECT_REFUSED("must be apart", relative.accumulate_gradient(x, x, queries, at, at));
  EXPECT_TRUE(same_bits(x, uniform(2, 4)));

  logits.setZero();
  const std::span<const float> inside(logits.data(), 2);
  EXPECT_REFUSED("must not lie inside", relative.apply(logits, x, queries, inside, at));
  EXPECT_REFUSED("must not lie inside",
                 relative.accumulate_gradient(logits, x, queries, inside, at));
  EXPECT_TRUE(logits.isZero(0));
}

}  // namespace
}  // namespace test
