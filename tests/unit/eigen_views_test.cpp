// Views whose strides some version of Eigen misreports. The expected elements are spelt out here,
// since Eigen's own answer is the thing in doubt.
#include "support/matrices.hpp"

namespace test {
namespace {

using Columns = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;

/// Each element is its own index in memory.
Columns numbered(Index rows, Index cols) {
  Columns m(rows, cols);
  for (Index i = 0; i < m.size(); ++i) m.data()[i] = static_cast<float>(i);
  return m;
}

/// `view_in(m)` must be read, and written, as exactly these elements of m.
template <class ViewIn>
void expect_elements(Index rows, Index cols, ViewIn view_in, const Floats& indices) {
  Columns m = numbered(rows, cols);
  EXPECT_TRUE(same_bits(Floats(detail::with_true_strides(view_in(m))), indices));
  const LearnedPE<float> copied(view_in(m));
  EXPECT_TRUE(same_bits(copied.weights(), indices));
  if constexpr (detail::Writable<decltype(view_in(m))>) {  // otherwise a call on it is refused
    const auto borrowed = LearnedPE<float>::view(view_in(m));
    EXPECT_TRUE(same_bits(borrowed.weights(), indices));

    Columns expected = m;
    for (Index i = 0; i < indices.size(); ++i) expected.data()[static_cast<Index>(indices(i))] *= 2;
    copied.apply(view_in(m), starting_at(0));
    EXPECT_TRUE(same_bits(m, expected));
  }
}

auto pairs_in_a_row(Columns& m) { return m.row(0).reshaped<Eigen::RowMajor>(3, 2); }

TEST(EigenViews, OfAReshapedRow) {
  const Floats all{{0, 5}, {10, 15}, {20, 25}};
  expect_elements(5, 6, pairs_in_a_row, all);
  expect_elements(
      5, 6, [](Columns& m) { return pairs_in_a_row(m).topRows(3); }, all);
  expect_elements(
      5, 6, [](Columns& m) { return pairs_in_a_row(m).bottomRows(2); }, all.bottomRows(2));
  expect_elements(
      5, 6, [](Columns& m) { return pairs_in_a_row(m).col(1).tail(2); }, Floats{{15}, {25}});
  expect_elements(
      5, 6, [](Columns& m) { return pairs_in_a_row(m).array(); }, all);
  expect_elements(
      5, 6, [](Columns& m) { return pairs_in_a_row(m).transpose(); }, all.transpose());
  expect_elements(
      5, 6, [](Columns& m) { return pairs_in_a_row(m).array().matrix().transpose().rightCols(2); },
      Floats{{10, 20}, {15, 25}});
}

TEST(EigenViews, OfASequenceOfIndices) {
  expect_elements(
      4, 8, [](Columns& m) { return m(1, Eigen::seq(0, 7, 2)); }, Floats{{1, 9, 17, 25}});
  expect_elements(
      4, 8, [](Columns& m) { return m(Eigen::seq(3, 0, -2), Eigen::seq(1, 7, 3)); },
      Floats{{7, 19, 31}, {5, 17, 29}});
}

TEST(EigenViews, OfADiagonal) {
  using Map = Eigen::Map<Columns, Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;
  expect_elements(
      6, 3,
      [](Columns& m) {
        return Map(m.data(), 3, 3, {6, 2}).diagonal();
      },
      Floats{{0}, {8}, {16}});
  expect_elements(
      3, 3, [](Columns& m) { return m.diagonal(-1); }, Floats{{1}, {5}});
}

TEST(EigenViews, OfTheImaginaryPartsOfAReshape) {
  using Complexes =
      Eigen::Matrix<std::complex<float>, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;
  Complexes z = Complexes::Zero(5, 6);
  Complexes expected = z;
  for (Index col = 0; col < 6; ++col) expected(0, col) = {0, static_cast<float>(col + 1)};
  auto pairs = z.row(0).reshaped<Eigen::RowMajor>(3, 2);
  LearnedPE<float>(Floats{{1, 2}, {3, 4}, {5, 6}}).apply(pairs.imag(), starting_at(0));
  EXPECT_TRUE(z == expected);
}

template <class List>
void expect_positions(const List& list, const Ids& expected) {
  if constexpr (std::is_convertible_v<List, Positions>) {  // otherwise it is refused
    for (const Positions& positions : {Positions(list), on_axes(list.transpose())}) {
      for (Index i = 0; i < std::ssize(expected); ++i)
        EXPECT_EQ(positions.at(i), static_cast<double>(expected[static_cast<std::size_t>(i)]));
    }
  }
}

TEST(EigenViews, AsPositions) {
  Columns m = numbered(5, 6);
  const auto column = pairs_in_a_row(m).col(1).transpose();
  static_assert(std::is_convertible_v<decltype(column), Positions>);
  expect_positions(column, {5, 15, 25});
  m = numbered(4, 8);
  expect_positions(m(1, Eigen::seq(0, 7, 2)), {1, 9, 17, 25});
}

TEST(EigenViews, RotateOnlyThemselves) {
  const RoPE<float> rope(2, Pairing::Halves);
  Columns q = uniform(5, 6);
  Floats expected = q;
  rope.apply(Eigen::Map<Floats>(expected.data(), 3, 2), starting_at(1));
  rope.apply(pairs_in_a_row(q).topRows(3), starting_at(1));
  EXPECT_TRUE(same_bits(q, expected));
}

}  // namespace
}  // namespace test
