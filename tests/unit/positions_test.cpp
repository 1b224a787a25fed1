#include "support/matrices.hpp"

namespace test {
namespace {

Ids ids_of(const PositionBuilder& builder) { return {builder.ids().begin(), builder.ids().end()}; }

TEST(PositionBuilder, DoesNotCountPadding) {
  PositionBuilder left;
  left.append_mask(std::vector<int>{0, 0, 1, 1, 1});
  EXPECT_EQ(ids_of(left), (Ids{0, 0, 0, 1, 2}));
  EXPECT_EQ(left.next(), 3);
  EXPECT_EQ(ids_of(PositionBuilder().append_mask(std::vector<bool>{true, true, false},
                                                 {.start = 5, .padding = -1})),
            (Ids{5, 6, -1}));
  EXPECT_EQ(ids_of(PositionBuilder().append_mask(Eigen::Array3i(1, 7, 9) != 1)), (Ids{0, 0, 1}));
  const Eigen::MatrixXf batch{{1, 1, 1}, {0, 1, 1}};
  EXPECT_EQ(ids_of(PositionBuilder().append_mask(batch.row(0)).append_mask(batch.row(1))),
            (Ids{0, 1, 2, 0, 0, 1}));
}

TEST(PositionBuilder, RestartsPackedSequences) {
  EXPECT_EQ(ids_of(PositionBuilder().append_packed(std::vector<int>{0, 2, 5})),
            (Ids{0, 1, 0, 1, 2}));
  EXPECT_EQ(ids_of(PositionBuilder().append_packed(Ids{0, 2, 2, 3}, std::vector<int>{7, 50, 9})),
            (Ids{7, 8, 9}));
}

TEST(PositionBuilder, GivesEachSequenceItsOffset) {
  EXPECT_EQ(ids_of(PositionBuilder().append_batch(Ids{3, 7}, 1)), (Ids{3, 7}));
  const Floats batch = applied(SinusoidalPE<float>(4), Floats::Zero(4, 4),
                               PositionBuilder().append_batch(Ids{0, 0}, 2));
  EXPECT_EQ(batch.topRows(2), batch.bottomRows(2));
  EXPECT_NE(batch.row(0), batch.row(1));
}

TEST(PositionBuilder, PutsTextAfterAnImage) {
  PositionBuilder prompt(3);
  prompt.append_run(0, 1);
  prompt.append_grid({1, 3}, {.start = prompt.next()});
  prompt.append_run(prompt.next(), 1);
  EXPECT_EQ(ids_of(prompt), (Ids{0, 0, 0, 1, 1, 1, 1, 1, 2, 1, 1, 3, 4, 4, 4}));
  EXPECT_EQ(prompt.tokens(), 5);
  prompt.clear();
  EXPECT_EQ(prompt.next(), 0);
  prompt.append_grid({1, 1}, {.start = 10, .frames = 3, .frame_step = 2.5});
  EXPECT_EQ(ids_of(prompt), (Ids{10, 10, 10, 12, 10, 10, 15, 10, 10}));
  EXPECT_EQ(prompt.next(), 16);
}

TEST(PositionBuilder, RoundsFrameTimesAsPyTorchDoesIfAsked) {
  // (torch.arange(4) * (2 * torch.tensor(2 / 1.2))).long() is 0, 3, 6, 10. This is its step.
  PatchOptions video{.frames = 4, .frame_step = 0x1.aaaaaap+1};
  EXPECT_EQ(PositionBuilder(3).append_grid({1, 1}, video).next(), 10);
  video.float_times = true;
  EXPECT_EQ(ids_of(PositionBuilder(3).append_grid({1, 1}, video)),
            (Ids{0, 0, 0, 3, 0, 0, 6, 0, 0, 10, 0, 0}));
  EXPECT_EQ(PositionBuilder(3).append_grid({1, 1}, video).next(), 11);
}

TEST(PositionBuilder, AppendsNothingOnAnError) {
  PositionBuilder builder;
  builder.append_run(4, 1);
  EXPECT_REFUSED("must not fall, got 5 then 4", builder.append_packed(Ids{0, 5, 4}));
  EXPECT_REFUSED("must start with 0", builder.append_packed(Ids{2, 5}));
  EXPECT_REFUSED("must start with 0", builder.append_packed(Ids{}));
  EXPECT_REFUSED("one more boundary than offsets", builder.append_packed(Ids{0, 5}, Ids{1, 2}));
  EXPECT_REFUSED("got -10000", builder.append_mask(std::vector<float>{0, 0, -1e4F}));
  EXPECT_REFUSED("got -1", builder.append_run(0, -1));
  EXPECT_REFUSED("a position must be", builder.append_batch(Ids{0, INT64_MAX}, 2));
  EXPECT_REFUSED("got 4611686018427387904", builder.append_batch(Ids{0, (1LL << 62) - 1}, 2));
  EXPECT_REFUSED("needs 2 or 3 axes", builder.append_grid({2, 2}));
  EXPECT_EQ(ids_of(builder), Ids{4});
  EXPECT_EQ(builder.next(), 5);
  EXPECT_REFUSED("merge must divide the grid of 4 x 3, got 2",
                 PositionBuilder(2).append_grid({4, 3}, {.merge = 2}));
  EXPECT_REFUSED("frame_step", PositionBuilder(3).append_grid({1, 1}, {.frame_step = -1}));
  EXPECT_REFUSED("axes must be from 1 to 8", PositionBuilder(0));
}

}  // namespace
}  // namespace test
