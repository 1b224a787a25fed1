// The two encoders that act on the input embeddings.
#include "support/matrices.hpp"

namespace test {
namespace {

TEST(Sinusoidal, HasEachCheckpointsLayout) {
  EXPECT_TRUE(close_to(SinusoidalPE<float>(4).table(2).row(1),
                       row_of({0.841471F, 0.540302F, 0.010000F, 0.999950F}), 1e-6));
  const SinusoidalPE<float> whisper(4, {.layout = Pairing::Halves, .spacing = Spacing::Inclusive});
  EXPECT_TRUE(close_to(whisper.table(2).row(1),
                       row_of({0.841471F, 0.000100F, 0.540302F, 1.000000F}), 1e-6));
}

TEST(Sinusoidal, TakesOddWidths) {
  EXPECT_TRUE(close_to(SinusoidalPE<float>(5).table(2).row(1),
                       row_of({0.841471F, 0.540302F, 0.025116F, 0.999685F, 0.000631F}), 1e-6));
  for (const Pairing layout : pairings)
    EXPECT_NEAR(SinusoidalPE<float>(1, {.layout = layout}).table(2)(1, 0), 0.841471, 1e-6);
  EXPECT_REFUSED("dim must be even, got 5", SinusoidalPE<float>(5).shift_matrix(1));
  EXPECT_REFUSED("dim must be even, got 5", SinusoidalPE<float>(5).dot_at_offset(1));
}

TEST(Sinusoidal, FillsAWideTableWithWhatItAdds) {
  for (const Pairing layout : pairings) {
    const SinusoidalPE<float> pe(1024, {.layout = layout});
    EXPECT_EQ(pe.table(3), applied(pe, Floats::Zero(3, 1024), starting_at(0)));
  }
}

TEST(Sinusoidal, ShiftsByAMatrixAndDotsByOffset) {
  for (const SinusoidalPE<double>& pe :
       {SinusoidalPE<double>(32),
        SinusoidalPE<double>(9, {.layout = Pairing::Halves, .spacing = Spacing::Inclusive})}) {
    const Doubles rows = applied(pe, Doubles::Zero(2, pe.dim()), Ids{1'000'000'000, 12});
    EXPECT_TRUE(
        close_to(rows.row(0) * pe.shift_matrix(-999'999'988).transpose(), rows.row(1), 1e-14));
    EXPECT_NEAR(rows.row(0).dot(rows.row(1)), pe.dot_at_offset(999'999'988), 1e-13);
  }
}

TEST(Sinusoidal, EmbedsAFractionalTimestep) {
  const SinusoidalPE<float> timestep(256, {.layout = Pairing::Halves, .cosine_first = true});
  Floats x(1, 256);
  timestep.fill(x, std::vector<float>{981.5F});
  EXPECT_NEAR(x(0), std::cos(981.5), 5e-7);
  EXPECT_NEAR(x(64), std::cos(9.815), 5e-7);
  EXPECT_NEAR(x(128), std::sin(981.5), 5e-7);
}

TEST(Sinusoidal, ShiftsAndScalesItsFrequencies) {
  const SinusoidalPE<double> pe(7, {.base = 32, .frequency_shift = 0.5, .scale = 1000});
  ASSERT_EQ(pe.frequencies().size(), 3U);
  EXPECT_NEAR(pe.frequencies()[0], 1000, 1e-12);
  EXPECT_NEAR(pe.frequencies()[1], 250, 1e-12);
  EXPECT_NEAR(pe.frequencies()[2], 62.5, 1e-12);
}

TEST(Sinusoidal, ShiftsOfZeroAndOneAreTheTwoSpacings) {
  const auto table = [](const SinusoidalOptions& options) {
    return SinusoidalPE<double>(12, options).table(40);
  };
  EXPECT_TRUE(same_bits(table({.frequency_shift = 0}), table({})));
  const Doubles inclusive = table({.spacing = Spacing::Inclusive});
  EXPECT_TRUE(same_bits(table({.frequency_shift = 1}), inclusive));
  EXPECT_TRUE(same_bits(table({.spacing = Spacing::Inclusive, .frequency_shift = 1}), inclusive));
}

TEST(Sinusoidal, HasAnEmptyTable) { EXPECT_EQ(SinusoidalPE<float>(16).table(0).rows(), 0); }

TEST(Sinusoidal, GridNeedsFourEqualParts) {
  EXPECT_REFUSED("multiple of 4, got 6", sinusoidal_grid<float>(6, {2, 2}));
  EXPECT_REFUSED("rows must be from 1", sinusoidal_grid<float>(8, {0, 2}));
}

TEST(Learned, OwnsOrBorrows) {
  Eigen::MatrixXf weights = uniform(6, 4);
  LearnedPE<float> owner(weights);
  auto borrower = LearnedPE<float>::view(weights);
  const Floats old_row = weights.row(5);
  weights.row(5).setConstant(2);
  const Floats zero = Floats::Zero(1, 4);
  EXPECT_EQ(applied(owner, zero, starting_at(5)), old_row);
  EXPECT_EQ(applied(borrower, zero, starting_at(5)), Floats::Constant(1, 4, 2));
  EXPECT_EQ(borrower.weights(), weights);
  EXPECT_EQ(owner.max_positions(), 6);

  const LearnedPE<float> copy = owner;
  owner.mutable_weights().setZero();
  EXPECT_EQ(applied(owner, zero, starting_at(5)), zero);
  EXPECT_EQ(applied(copy, zero, starting_at(5)), old_row);
  EXPECT_REFUSED("the weights are borrowed", borrower.mutable_weights());
}

TEST(Learned, WorksInSixteenBits) {
  const auto pe = LearnedPE<Eigen::bfloat16>::random(8, 20, {.stddev = 1});
  const auto x = uniform<Eigen::bfloat16>(8, 20);
  EXPECT_TRUE(same_bits(applied(pe, x, starting_at(0)),
                        (x.cast<float>() + pe.weights().cast<float>()).cast<Eigen::bfloat16>()));
}

TEST(Learned, RandomWeightsFollowTheSeed) {
  const auto pe = LearnedPE<double>::random(200, 100, {.seed = 3, .stddev = 0.5});
  const auto again = LearnedPE<double>::random(200, 100, {.seed = 3, .stddev = 0.5});
  const auto other = LearnedPE<double>::random(200, 100, {.seed = 4, .stddev = 0.5});
  EXPECT_EQ(pe.weights(), again.weights());
  EXPECT_NE(pe.weights(), other.weights());
  EXPECT_NEAR(pe.weights().mean(), 0, 0.015);
  EXPECT_NEAR(std::sqrt(pe.weights().array().square().mean()), 0.5, 0.01);
}

TEST(Learned, SkipsRobertasReservedRows) {
  const Floats row_numbers = Eigen::VectorXf::LinSpaced(514, 0, 513);
  const LearnedPE<float> roberta(row_numbers, {.row_offset = 2, .padding_row = 1});
  EXPECT_EQ(applied(roberta, Floats::Zero(4, 1), Ids{0, 1, 2, padding_position}).transpose(),
            row_of({2, 3, 4, 1}));
  EXPECT_EQ(roberta.max_positions(), 512);
  EXPECT_EQ(LearnedPE<float>(row_numbers, {.row_offset = 4, .padding_row = 3}).max_positions(),
            510);
  EXPECT_EQ(applied(LearnedPE<float>(row_numbers, {.row_offset = 4, .padding_row = 1}),
                    Floats::Zero(2, 1), starting_at(-1))
                .transpose(),
            row_of({1, 4}));
  EXPECT_REFUSED("position 512 is outside the table, which holds 512",
                 applied(roberta, Floats::Zero(1, 1), Ids{512}));
  EXPECT_REFUSED("position -2", applied(roberta, Floats::Zero(1, 1), Ids{-2}));
  EXPECT_REFUSED("padding_row must be one of the 2 rows",
                 LearnedPE<float>(row_numbers, {.row_offset = 2, .padding_row = 2}));
  EXPECT_REFUSED("row_offset must be from 0 to 513",
                 LearnedPE<float>(row_numbers, {.row_offset = 514}));
  EXPECT_REFUSED("rows must be at least 1", LearnedPE<float>(Floats(0, 4)));
}

TEST(Learned, GradientMatchesFiniteDifferences) {
  Doubles weights = uniform<double>(7, 5);
  const auto pe = LearnedPE<double>::view(weights, {.row_offset = 1});
  const Ids ids{2, 3, 2, 5, 2};
  const Doubles x = uniform<double>(5, 5, 2);
  const auto loss = [&] { return applied(pe, x, ids).array().cube().sum(); };
  const Eigen::MatrixXd d_x = 3 * applied(pe, x, ids).array().square();
  Doubles d_weights = Doubles::Ones(7, 5);
  pe.accumulate_gradient(d_weights, d_x, ids);
  for (Index i = 0; i < weights.size(); ++i)
    EXPECT_NEAR(d_weights(i) - 1, slope_of(loss, weights(i)), 1e-7);

  const Doubles before = d_weights;
  EXPECT_REFUSED("position 6", pe.accumulate_gradient(d_weights, d_x, Ids{0, 1, 2, 3, 6}));
  EXPECT_REFUSED("d_weights must be 7 x 5", pe.accumulate_gradient(d_weights.topRows(6), d_x, ids));
  EXPECT_EQ(d_weights, before);
}

TEST(Learned, ThePaddingRowGetsNoGradient) {
  const LearnedPE<float> pe(Floats::Zero(3, 1), {.row_offset = 2, .padding_row = 1});
  Floats d_weights = Floats::Zero(3, 1);
  pe.accumulate_gradient(d_weights, Floats(Floats::Ones(2, 1)), starting_at(padding_position));
  EXPECT_EQ(d_weights.transpose(), row_of({0, 0, 1}));
}

Floats column_of(const LearnedPE<float>& pe) { return pe.weights().transpose(); }

TEST(Learned, ResizesLinearlyAndKeepsReservedRows) {
  const LearnedPE<float> pe(row_of({9, 0, 4, 12}).transpose(), {.row_offset = 1});
  EXPECT_EQ(column_of(pe.resized(6)), row_of({9, 0, 1, 3, 6, 10, 12}));
  EXPECT_EQ(column_of(pe.resized(5, {.align_corners = true})), row_of({9, 0, 2, 4, 8, 12}));
  EXPECT_EQ(column_of(pe.resized(1, {.align_corners = true})), row_of({9, 0}));
  EXPECT_EQ(column_of(pe.resized(3)), column_of(pe));
  EXPECT_REFUSED("at least 1, got 0", pe.resized(0));
}

TEST(Learned, ResizesAGridToTheSizeAsked) {
  const auto pe = LearnedPE<float>::random(1 + 37 * 37, 2);
  const auto larger = pe.resized_grid({37, 37}, {39, 39}, {.class_rows = 1});
  EXPECT_EQ(larger.max_positions(), 1 + 39 * 39);
  EXPECT_EQ(larger.weights().row(0), pe.weights().row(0));
  EXPECT_EQ(column_of(pe.resized_grid({37, 37}, {37, 37}, {.class_rows = 1})), column_of(pe));
  EXPECT_REFUSED("the table's 1370 positions, got 0 and 37 x 37",
                 pe.resized_grid({37, 37}, {39, 39}));
}

TEST(Learned, ResizesAGridAfterItsReservedRows) {
  const Floats table = uniform(2 + 1 + 2 * 2, 3);
  const auto resized =
      LearnedPE<float>(table, {.row_offset = 2}).resized_grid({2, 2}, {3, 3}, {.class_rows = 1});
  const auto patches = LearnedPE<float>(table.bottomRows(4)).resized_grid({2, 2}, {3, 3});
  ASSERT_EQ(resized.max_positions(), 1 + 3 * 3);
  EXPECT_EQ(resized.weights().topRows(3), table.topRows(3));
  EXPECT_EQ(resized.weights().bottomRows(9), patches.weights());
}

TEST(Learned, AntialiasesAsPyTorchDoes) {
  // torch.nn.functional.interpolate(size=(2, 4), mode="bicubic", antialias=True) of i^2 % 11.
  Floats table(15, 1);
  for (Index i = 0; i < 15; ++i) table(i) = static_cast<float>(i * i % 11);
  EXPECT_TRUE(
      close_to(column_of(LearnedPE<float>(table).resized_grid({5, 3}, {2, 4}, {.antialias = true})),
               row_of({4.597331F, 3.837296F, 3.821443F, 4.559711F, 2.983663F, 2.919659F, 3.917628F,
                       5.351928F}),
               1e-5));
}

TEST(Learned, ResizesAGridBilinearly) {
  const LearnedPE<float> pe(row_of({0, 4, 8, 12}).transpose());
  const auto bilinear = Interpolation::Bilinear;
  EXPECT_EQ(column_of(pe.resized_grid({2, 2}, {1, 4}, {.interpolation = bilinear})),
            row_of({4, 5, 7, 8}));
  EXPECT_EQ(column_of(pe.resized_grid({2, 2}, {3, 3},
                                      {.interpolation = bilinear, .align_corners = true})),
            row_of({0, 2, 4, 4, 6, 8, 8, 10, 12}));
}

TEST(Learned, ListsAGridByBlocks) {
  const LearnedPE<float> pe(row_of({0, 1, 2, 3, 4, 5, 6, 7}).transpose());
  EXPECT_EQ(column_of(pe.resized_grid({2, 4}, {2, 4}, {.merge = 2})),
            row_of({0, 1, 4, 5, 2, 3, 6, 7}));
}

template <class T>
void expect_gradient_summed_in_float() {
  const LearnedPE<T> table(RowMatrix<T>::Zero(4, 3), {.row_offset = 1, .padding_row = 0});
  Ids ids(4096, 0);
  ids[5] = ids[99] = 2;
  ids[7] = padding_position;
  RowMatrix<T> sums = RowMatrix<T>::Constant(4, 3, T(3.0F));
  table.accumulate_gradient(sums, RowMatrix<T>::Ones(4096, 3).eval(), ids);
  EXPECT_TRUE(close_to(sums, Floats{{3}, {4096}, {3}, {5}}.replicate(1, 3), 0));
}

TEST(Learned, SumsASixteenBitGradientInFloat) {
  expect_gradient_summed_in_float<Eigen::bfloat16>();
  expect_gradient_summed_in_float<Eigen::half>();
}

}  // namespace
}  // namespace test
