// Random cases over shape, stride, alignment, scalar, pairing and scaling, against guard pages.
#include <numeric>

#include "support/dice.hpp"

namespace test {
namespace {

/// The yardstick for promise 2: every head of every token in a call of its own.
template <class T>
RowMatrix<T> one_at_a_time(const RoPE<detail::Compute<T>>& rope, RowMatrix<T> x,
                           const Doubles& positions, Heads heads) {
  for (Index token = 0; token < x.rows(); ++token) {
    for (Index col = heads.offset; col < x.cols(); col += heads.stride) {
      rope.apply(x.block(token, col, 1, rope.head_dim()), on_axes(positions.row(token)));
    }
  }
  return x;
}

template <class T, class Cached = T>
void rope_bits_do_not_depend_on_the_cut(Dice& dice) {
  const auto rope = dice.rope<detail::Compute<T>>();
  const Index offset = dice.one_in(3) ? dice.between(0, 9) : 0;
  const Heads heads{rope.head_dim() + offset + dice.one_of({0, 0, 5}), offset};
  const Index tokens = dice.tokens();
  const Index head_count = dice.between(1, tokens * heads.stride > 8000 ? 2 : 11);
  const RowMatrix<T> x = dice.matrix<T>(tokens, head_count * heads.stride);
  const Doubles positions = dice.positions(tokens, rope.axes());
  const RowMatrix<T> expected = one_at_a_time(rope, x, positions, heads);

  Placed<T> whole = dice.place(x);
  rope.apply(whole.view(), on_axes(positions), heads);
  EXPECT_TRUE(same_bits(whole.take(), expected));

  const auto rotation = rope.rotation(on_axes(positions));
  const Index cut = dice.between(1, tokens);
  Placed<T> pieces = dice.place(x);
  rotation.rows(0, cut).apply(pieces.view().topRows(cut), heads);
  if (cut < tokens)
    rotation.rows(cut, tokens - cut).apply(pieces.view().bottomRows(tokens - cut), heads);
  EXPECT_TRUE(same_bits(pieces.take(), expected));

  const Layout layout = dice.layout();
  Placed<T> source = dice.place(x, layout);
  Placed<Cached> cache =
      dice.place(dice.matrix<Cached>(tokens, x.cols()), dice.one_in(3) ? dice.layout() : layout);
  rope.apply_to(source.view(), cache.view(), on_axes(positions), heads);
  EXPECT_TRUE(same_bits(cache.take(), expected.template cast<Cached>()));
  EXPECT_TRUE(same_bits(source.take(), x));
}

TEST(Property, RoPEBitsInFloat) { for_each_seed(rope_bits_do_not_depend_on_the_cut<float>); }
TEST(Property, RoPEBitsInDouble) { for_each_seed(rope_bits_do_not_depend_on_the_cut<double>); }
TEST(Property, RoPEBitsInHalf) { for_each_seed(rope_bits_do_not_depend_on_the_cut<Eigen::half>); }
TEST(Property, RoPEBitsInBFloat16) {
  for_each_seed(rope_bits_do_not_depend_on_the_cut<Eigen::bfloat16>);
}
TEST(Property, RoPEBitsIntoAHalfCache) {
  for_each_seed(rope_bits_do_not_depend_on_the_cut<float, Eigen::half>);
}

template <class T>
void expect_large_matrices_like_small_ones(Index tokens, Index heads) {
  const RoPE<float> rope(80, Pairing::Halves, {.scaling = YarnScaling{4, 64}});
  const RowMatrix<T> x = uniform<T>(1, 80 * heads).replicate(tokens, 1);
  RowMatrix<T> expected = x;
  for (Index token = 0; token < tokens; ++token)
    rope.apply(expected.row(token), starting_at(token - 45));
  EXPECT_TRUE(same_bits(applied(rope, x, starting_at(-45)), expected));
  EXPECT_TRUE(same_bits(applied(rope.rotation(starting_at(-45), tokens), x), expected));
  Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic> columns = x;
  rope.apply(columns, starting_at(-45));
  EXPECT_TRUE(same_bits(columns, expected));
}

// A column tile ends at 4,064 tokens.
TEST(Property, LargeMatricesGetTheSameBits) {
  expect_large_matrices_like_small_ones<float>(4067, 3);
  expect_large_matrices_like_small_ones<float>(67, 801);
  expect_large_matrices_like_small_ones<float>(66, 801);
  expect_large_matrices_like_small_ones<Eigen::bfloat16>(67, 1601);
}

void rope_is_the_true_rotation(Dice& dice) {
  const RoPE<float> rope = dice.rope<float>();
  const Floats x = dice.matrix<float>(dice.between(1, 6), 2 * rope.head_dim());
  const Doubles positions = dice.positions(x.rows(), rope.axes());
  EXPECT_TRUE(close_to(applied(rope, x, on_axes(positions)),
                       true_rotation(rope, x.cast<double>(), positions),
                       5e-7 * rope.attention_factor()));
}

TEST(Property, RoPEIsTheTrueRotation) { for_each_seed(rope_is_the_true_rotation); }

void rope_obeys_its_laws(Dice& dice) {
  const RoPE<double> rope = dice.rope<double>();
  const Index tokens = dice.between(1, 20);
  const Doubles q = dice.matrix<double>(tokens, rope.head_dim());
  const Doubles k = dice.matrix<double>(tokens, rope.head_dim());
  const Doubles here = dice.positions(tokens, rope.axes());
  const Doubles moves = dice.positions(tokens, rope.axes());
  const Doubles there = here + moves;
  const Doubles encoded = applied(rope, q, on_axes(here));

  const Index width = rope.rotary_dim();
  EXPECT_NEAR(encoded.leftCols(width).norm(), q.leftCols(width).norm() * rope.attention_factor(),
              1e-11)
      << "norms are kept";

  const double score = encoded.cwiseProduct(applied(rope, k, on_axes(there))).sum();
  const Doubles origin = Doubles::Zero(tokens, 1);
  EXPECT_NEAR(
      score, applied(rope, q, on_axes(origin)).cwiseProduct(applied(rope, k, on_axes(moves))).sum(),
      1e-11)
      << "scores depend only on the offset";

  Doubles shifted = encoded;
  rope.shift(shifted, on_axes(moves));
  EXPECT_TRUE(close_to(shifted, applied(rope, q, on_axes(there)), 3e-14)) << "shifts compose";

  Placed<double> back = dice.place(k);
  rope.backward(back.view(), on_axes(here));
  const Doubles adjoint = back.take();
  EXPECT_NEAR(encoded.cwiseProduct(k).sum(), q.cwiseProduct(adjoint).sum(), 1e-11)
      << "backward is the adjoint";
  Doubles prepared = k;
  rope.rotation(on_axes(here)).backward(prepared);
  EXPECT_TRUE(same_bits(prepared, adjoint));

  Placed<double> queries = dice.place(q);
  Placed<double> keys = dice.place(k);
  rope.encode_qk(queries.view(), keys.view(), on_axes(here));
  EXPECT_TRUE(same_bits(queries.take(), encoded));
  EXPECT_TRUE(same_bits(keys.take(), applied(rope, k, on_axes(here))));
}

TEST(Property, RoPEObeysItsLaws) { for_each_seed(rope_obeys_its_laws); }

template <class T>
void embedding_bits_do_not_depend_on_the_cut(Dice& dice) {
  using C = detail::Compute<T>;
  const Index dim = dice.one_in(4) ? dice.one_of({16, 64, 513, 528, 1030}) : dice.between(4, 90);
  const Index tokens = dim > 100 ? dice.between(1, 40) : dice.tokens();
  const Doubles positions = dice.positions(tokens, 1);
  SinusoidalOptions options{.layout = dice.pairing()};
  if (dice.one_in(2)) options.spacing = Spacing::Inclusive;
  if (dice.one_in(3)) options.padding_row = static_cast<std::int64_t>(positions(tokens / 2));
  const SinusoidalPE<C> pe(dim, options);
  RowMatrix<C> table(tokens, dim);
  for (Index token = 0; token < tokens; ++token)
    pe.fill(table.row(token), starting_at(positions(token)));
  const RowMatrix<T> x = dice.matrix<T>(tokens, dim);
  const RowMatrix<T> sum = (x.template cast<C>() + table).template cast<T>();

  Placed<T> filled = dice.place(x);
  pe.fill(filled.view(), on_axes(positions));
  EXPECT_TRUE(same_bits(filled.take(), table.template cast<T>()));

  Placed<T> added = dice.place(x);
  pe.apply(added.view(), on_axes(positions));
  EXPECT_TRUE(same_bits(added.take(), sum));

  Placed<C> weights = dice.place(table);
  Placed<T> learned = dice.place(x);
  LearnedPE<C>::view(weights.view()).apply(learned.view(), starting_at(0));
  EXPECT_TRUE(same_bits(learned.take(), sum));
}

TEST(Property, EmbeddingBitsInFloat) {
  for_each_seed(embedding_bits_do_not_depend_on_the_cut<float>);
}
TEST(Property, EmbeddingBitsInDouble) {
  for_each_seed(embedding_bits_do_not_depend_on_the_cut<double>);
}
TEST(Property, EmbeddingBitsInHalf) {
  for_each_seed(embedding_bits_do_not_depend_on_the_cut<Eigen::half>);
}

/// A run, or a list of some type that is in order, shuffled, far apart or fractional.
class BiasPositions {
 public:
  BiasPositions(Dice& dice, Index count, bool whole)
      : real_(dice.positions(count, 1)), kind_(dice.between(0, 4)) {
    if (whole || kind_ != 1) real_ = real_.array().floor();
    const auto start = static_cast<double>(dice.between(-300, 300));
    const Index spread = dice.one_of({0, 1, 1, 200, 1 << 30});
    for (Index i = 0; i < count; ++i) {
      if (kind_ == 0 || spread == 0) real_(i) = start + static_cast<double>(i);
      if (kind_ != 0 && spread > 1) real_(i) = start + static_cast<double>(dice.between(0, spread));
      narrow_.push_back(static_cast<std::int32_t>(real_(i)));
      wide_.push_back(static_cast<std::int64_t>(real_(i)));
    }
  }

  operator Positions() const {
    if (kind_ == 0) return starting_at(real_(0));
    if (kind_ == 1) return on_axes(real_);
    return kind_ == 2 ? Positions(narrow_) : Positions(wide_);
  }

  double operator[](Index token) const { return real_(token); }

 private:
  Doubles real_;
  Index kind_;
  std::vector<std::int32_t> narrow_;
  Ids wide_;
};

/// Both biases against their definitions, bit for bit.
template <class T>
void biases_are_their_definitions(Dice& dice) {
  using C = detail::Compute<T>;
  const bool linear = dice.one_in(2);
  const Index rows = dice.tokens();
  const Index cols = rows > 40 ? dice.between(1, 20) : dice.one_of({dice.tokens(), 70, 2700});
  const BiasPositions queries(dice, rows, !linear);
  const BiasPositions keys(dice, cols, !linear);
  const ALiBi<T> alibi(12, {.scale = 0.3});
  const T5Bias<T> t5(dice.matrix<T>(dice.one_of({4, 32, 64}), 10),
                     dice.one_in(2) ? T5Direction::Causal : T5Direction::Bidirectional,
                     {.max_distance = dice.one_of({40, 128, 900, 5000})});
  RowMatrix<T> expected = dice.matrix<T>(rows, cols);
  Placed<T> scores = dice.place(expected);
  if (linear) {
    alibi.apply(scores.view(), 9, queries, keys);
  } else {
    t5.apply(scores.view(), 9, queries, keys);
  }
  const double slope = detail::product(-0.3, alibi.slopes()[9]);
  for (Index i = 0; i < expected.size(); ++i) {
    const double distance = keys[i % cols] - queries[i / cols];
    const C bias =
        linear ? static_cast<C>(detail::product(slope, std::abs(distance)))
               : static_cast<C>(t5.weights()(t5.bucket(static_cast<std::int64_t>(distance)), 9));
    expected(i) =
        static_cast<T>(detail::pinned(static_cast<C>(expected(i)) + detail::pinned(bias)));
  }
  EXPECT_TRUE(same_bits(scores.take(), expected));
}

TEST(Property, BiasBitsInFloat) { for_each_seed(biases_are_their_definitions<float>); }
TEST(Property, BiasBitsInDouble) { for_each_seed(biases_are_their_definitions<double>); }
TEST(Property, BiasBitsInBFloat16) { for_each_seed(biases_are_their_definitions<Eigen::bfloat16>); }

TEST(Property, BiasBitsAtTheEndsOfEveryType) {
  const ALiBi<float> alibi(1);
  const T5Bias<float> t5(uniform(32, 1), T5Direction::Bidirectional);
  const auto expect_as_one_by_one = [&](const auto& two_keys, std::int64_t query) {
    auto keys = two_keys;
    while (keys.size() < 70) keys.push_back(two_keys[keys.size() % 2]);
    Floats expected = Floats::Zero(2, 70);
    for (Index i = 0; i < 70; ++i) {
      const auto key = static_cast<std::int64_t>(keys[static_cast<std::size_t>(i)]);
      expected(0, i) = static_cast<float>(-0x1p-8 * std::abs(static_cast<double>(key - query)));
      expected(1, i) = t5.weights()(t5.bucket(key - query), 0);
    }
    Floats scores = Floats::Zero(2, 70);
    alibi.apply(scores.row(0), 0, starting_at(query), keys);
    t5.apply(scores.row(1), 0, starting_at(query), keys);
    EXPECT_TRUE(close_to(scores, expected, 0));
  };
  constexpr std::int64_t limit = (std::int64_t{1} << 62) - 1;
  for (const std::int64_t query : {std::int64_t{5}, std::int64_t{1} << 40, -limit, limit}) {
    expect_as_one_by_one(std::vector<int>{INT32_MIN, INT32_MAX}, query);
    expect_as_one_by_one(std::vector<unsigned>{0, UINT32_MAX}, query);
    expect_as_one_by_one(std::vector<unsigned>{UINT32_MAX - 3, UINT32_MAX}, query);
    expect_as_one_by_one(Ids{3, 3 + (std::int64_t{1} << 32)}, query);
    expect_as_one_by_one(Ids{limit, limit - 9}, query);
  }
}

void overlap_is_judged_exactly(Dice& dice) {
  for (int round = 0; round < 200; ++round) {
    std::array<float, 600> memory{};
    std::array<std::array<int, 600>, 2> uses{};
    std::array<detail::BatchView<float>, 2> views;
    const Index most = dice.one_of({1, 3});  // a matrix, or a tensor
    for (std::size_t i = 0; i < 2; ++i) {
      auto& view = views[i] = {&memory[300] + dice.between(-20, 20),
                               dice.between(1, most),
                               dice.between(1, 5),
                               dice.between(1, most),
                               dice.between(1, 5),
                               dice.between(-60, 60),
                               dice.between(-12, 12),
                               dice.between(-30, 30),
                               dice.between(-6, 6)};
      for (Index j = 0; j < view.rows() * view.cols(); ++j) {
        const float* element =
            view.at(j / view.cols(), j / view.channels % view.heads, j % view.channels);
        ++uses[i][static_cast<std::size_t>(element - memory.data())];
      }
      ASSERT_EQ(detail::Footprint(view).overlaps_itself(),
                *std::max_element(uses[i].begin(), uses[i].end()) > 1);
    }
    bool shared = false;
    for (std::size_t j = 0; j < memory.size(); ++j) shared = shared || uses[0][j] * uses[1][j] > 0;
    ASSERT_EQ(detail::Footprint(views[0]).overlaps(views[1]), shared);
  }
}

TEST(Property, OverlapIsJudgedExactly) { for_each_seed(overlap_is_judged_exactly); }

/// A plain `MatrixXf` has kernels of its own for some numbers of tokens, and so do rows for some
/// numbers of pairs.
template <class T>
void expect_columns_to_give_the_bits_of_rows(Dice& dice, Index tokens, Pairing pairing) {
  const Index pairs = dice.one_of({4, 8, 16, 24, 32, 36, 40, 48, 64, 80, 128, 272});
  SCOPED_TRACE(testing::Message() << tokens << " tokens, " << pairs << " pairs");
  const RoPE<float> rope(2 * pairs + dice.one_of({0, 0, 6}), pairing, {.rotary_dim = 2 * pairs});
  const RowMatrix<T> x = dice.matrix<T>(tokens, dice.one_of({1, 2, 3, 8, 9, 11}) * rope.head_dim());
  const Doubles ids = dice.positions(x.rows(), 1);
  RowMatrix<T> expected = applied(rope, x, on_axes(ids));
  Placed<T> columns(x, Layout::Columns, 0, dice.one_in(2));
  Placed<T> copy(x, Layout::Columns, 0, dice.one_in(2));
  rope.apply_to(columns.view(), copy.view(), on_axes(ids));
  rope.apply(columns.view(), on_axes(ids));
  EXPECT_TRUE(same_bits(columns.take(), expected));
  rope.backward(copy.view(), on_axes(ids));
  rope.backward(expected, on_axes(ids));
  EXPECT_TRUE(same_bits(copy.take(), expected));
}

template <class T>
void expect_short_columns_to_give_the_bits_of_rows(Dice& dice) {
  const Index tokens = dice.between(2, 17);
  expect_columns_to_give_the_bits_of_rows<T>(dice, tokens, dice.pairing());
}

TEST(Property, ShortColumnsGiveTheBitsOfRows) {
  for_each_seed(expect_short_columns_to_give_the_bits_of_rows<float>);
  for_each_seed(expect_short_columns_to_give_the_bits_of_rows<Eigen::bfloat16>);
}

TEST(Property, ColumnsOfEachLengthGiveTheBitsOfRows) {
  Dice dice(1);
  for (Index tokens = 2; tokens <= 66; ++tokens) {
    for (const Pairing pairing : {Pairing::Halves, Pairing::Interleaved, Pairing::Interleaved}) {
      expect_columns_to_give_the_bits_of_rows<float>(dice, tokens, pairing);
      expect_columns_to_give_the_bits_of_rows<Eigen::half>(dice, tokens, pairing);
      expect_columns_to_give_the_bits_of_rows<Eigen::bfloat16>(dice, tokens, pairing);
    }
  }
}

/// Whole ids are searched for runs, and the same ids as doubles are not.
template <class Id>
void expect_a_ring_to_give_the_bits_of_a_list(Dice& dice) {
  const Index count = dice.between(2, 400);
  const Index turn = dice.between(0, count - 1);
  std::vector<Id> ids(static_cast<std::size_t>(count));
  std::iota(ids.begin(), ids.end(), static_cast<Id>(dice.between(-50, 5000)));
  std::rotate(ids.begin(), ids.begin() + turn, ids.end());
  if (dice.one_in(3)) ids[static_cast<std::size_t>(dice.between(0, count - 1))] += 7;
  const std::vector<double> listed(ids.begin(), ids.end());
  const Floats x = dice.matrix<float>(dice.between(1, 3), count);
  const Positions queries = starting_at(ids.back());
  const ALiBi<float> alibi(3);
  const T5Bias<float> t5(uniform(32, 2), T5Direction::Bidirectional);
  EXPECT_TRUE(same_bits(applied(alibi, x, 1, queries, ids), applied(alibi, x, 1, queries, listed)));
  EXPECT_TRUE(same_bits(applied(t5, x, 1, queries, ids), applied(t5, x, 1, queries, listed)));
}

TEST(Property, ARingBuffersIdsGiveTheBitsOfAnyList) {
  for_each_seed(expect_a_ring_to_give_the_bits_of_a_list<std::int32_t>);
  for_each_seed(expect_a_ring_to_give_the_bits_of_a_list<std::int64_t>);
}

TEST(Property, ARunOfKeysGivesTheBitsOfAListWhereverTheQueryIs) {
  Dice dice(1);
  std::vector<double> listed(70);
  std::iota(listed.begin(), listed.end(), 20.0);
  const Floats x = dice.matrix<float>(1, std::ssize(listed));
  const ALiBi<float> alibi(12);
  for (std::int64_t query = 0; query < 110; ++query) {
    EXPECT_TRUE(same_bits(applied(alibi, x, 9, starting_at(query), starting_at(20)),
                          applied(alibi, x, 9, starting_at(query), listed)))
        << query;
  }
}

TEST(Property, RoughPhasesAreTheExactOnesOrAreNotUsed) {
  const RoPE<float> rope(64, Pairing::Halves);
  const detail::AngleTables<float> tables(rope.frequencies());
  std::array<std::uint32_t, 32> phases{};
  Dice dice(1);
  for (int round = 0; round < 2000; ++round) {
    const auto position =
        static_cast<std::uint32_t>(dice.between(0, Index{1} << dice.between(20, 29)));
    if (!detail::write_rough_phases(tables.rough_rates(0), position, 32, phases.data())) continue;
    for (std::size_t pair = 0; pair < 32; ++pair)
      ASSERT_EQ(phases[pair], detail::top_of<float>(tables.rates()[pair].phase_at({position})));
  }
}

}  // namespace
}  // namespace test
