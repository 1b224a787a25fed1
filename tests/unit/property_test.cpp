// Seeded random cases over shape, stride, alignment, scalar, pairing and scaling, against guard
// pages. POSENC_SEED picks the first seed and POSENC_CASES how many run.
#include <cstdlib>

#include "support/placed.hpp"

namespace test {
namespace {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  Index between(Index low, Index high) {
    return low + static_cast<Index>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(Index chances) { return between(1, chances) == 1; }
  Index one_of(std::initializer_list<Index> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }
  Pairing pairing() { return one_in(2) ? Pairing::Halves : Pairing::Interleaved; }

  template <class T>
  RowMatrix<T> matrix(Index rows, Index cols) {
    return uniform<T>(rows, cols, random_());
  }

  /// Mostly small, and now and then past the edge of a tile.
  Index tokens() { return one_in(8) ? one_of({129, 255, 257, 263, 513, 1027}) : between(1, 40); }

  template <class T>
  Placed<T> place(const RowMatrix<T>& values) {
    return place(values, layout());
  }

  template <class T>
  Placed<T> place(const RowMatrix<T>& values, Layout chosen) {
    const Index gap = one_in(2) ? 0 : between(1, 9);
    return Placed<T>(values, chosen, gap, one_in(2));
  }

  Layout layout() { return static_cast<Layout>(one_of({0, 0, 0, 1, 1, 1, 2, 3})); }

  /// Tokens x axes: runs broken by jumps, repeats and fractions.
  Doubles positions(Index count, Index axes) {
    Doubles all(count, axes);
    double next = 0;
    const Index calm = one_in(2) ? 1 : 100;
    for (Index token = 0; token < count; ++token) {
      if (token == 0 || one_in(20 * calm)) {
        const Index reach = Index{1} << between(3, 30);
        next = static_cast<double>(between(-reach, reach)) + (one_in(4) ? 0.375 : 0.0);
      }
      all.row(token).setConstant(one_in(15 * calm) ? next : next++);
      if (axes > 1 && one_in(2 * calm))
        all(token, between(0, axes - 1)) += static_cast<double>(between(-40, 40));
    }
    return all;
  }

  template <class T>
  RoPE<T> rope() {
    const Index pairs = one_in(12) ? one_of({256, 259, 264, 530}) : between(1, 70);
    RoPEOptions options{.base = one_in(2) ? 1e4 : 1e6, .rotary_dim = 2 * pairs};
    Index head_dim = 2 * pairs + (one_in(3) ? between(1, 20) : 0);
    const Index scheme = between(0, 6);
    if (scheme == 1) options.scaling = LinearScaling{4};
    if (scheme == 2) options.scaling = YarnScaling{.factor = 4, .trained_length = 512};
    if (scheme == 3) options.scaling = Llama3Scaling{.factor = 8, .trained_length = 512};
    if (scheme == 4) {
      options.scaling = ProportionalScaling{.fraction = static_cast<double>(between(0, 4)) / 4};
      head_dim = 2 * pairs;
    }
    if (one_in(4)) {
      const auto third = static_cast<int>(pairs / 3);
      const std::vector<int> sections{static_cast<int>(pairs) - 2 * third, third, third};
      options.axes = one_in(2) ? Axes::blocked(sections) : Axes::alternating(sections);
    }
    return RoPE<T>(head_dim, pairing(), options);
  }

 private:
  std::mt19937_64 random_;
};

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::strtoull(text, nullptr, 10);
}

void for_each_seed(void (*property)(Dice&)) {
  const std::uint64_t first = setting("POSENC_SEED", 1);
  for (std::uint64_t seed = first; seed < first + setting("POSENC_CASES", 60); ++seed) {
    SCOPED_TRACE("POSENC_SEED=" + std::to_string(seed));
    Dice dice(seed);
    property(dice);
    if (testing::Test::HasFailure()) return;
  }
}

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

// The walk changes past 512 KiB and 16 MiB, and a column tile ends at 4,064 tokens.
TEST(Property, LargeMatricesGetTheSameBits) {
  expect_large_matrices_like_small_ones<float>(4067, 3);
  expect_large_matrices_like_small_ones<float>(67, 801);
  expect_large_matrices_like_small_ones<float>(66, 801);  // a tail that four streams cannot share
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

void bias_bits_do_not_depend_on_the_cut(Dice& dice) {
  const ALiBi<double> alibi(12, {.scale = 0.3});
  const Doubles queries = dice.positions(dice.tokens(), 1);
  const Doubles keys = dice.positions(queries.rows() > 40 ? 3 : dice.tokens(), 1);
  Doubles expected = dice.matrix<double>(queries.rows(), keys.rows());
  Placed<double> scores = dice.place(expected);
  alibi.apply(scores.view(), 9, on_axes(queries), on_axes(keys));
  for (Index q = 0; q < queries.rows(); ++q) {
    for (Index k = 0; k < keys.rows(); ++k)
      alibi.apply(expected.block(q, k, 1, 1), 9, starting_at(queries(q)), starting_at(keys(k)));
  }
  EXPECT_TRUE(same_bits(scores.take(), expected));
}

TEST(Property, BiasBits) { for_each_seed(bias_bits_do_not_depend_on_the_cut); }

void overlap_is_judged_exactly(Dice& dice) {
  for (int round = 0; round < 200; ++round) {
    std::array<float, 400> memory{};
    std::array<std::array<int, 400>, 2> uses{};
    std::array<detail::View<float>, 2> views;
    for (std::size_t i = 0; i < 2; ++i) {
      auto& view = views[i] = {&memory[200] + dice.between(-20, 20), dice.between(1, 5),
                               dice.between(1, 5), dice.between(-12, 12), dice.between(-6, 6)};
      for (Index j = 0; j < view.rows * view.cols; ++j)
        ++uses[i][static_cast<std::size_t>(view.at(j / view.cols, j % view.cols) - memory.data())];
      ASSERT_EQ(detail::Footprint(view).overlaps_itself(),
                *std::max_element(uses[i].begin(), uses[i].end()) > 1);
    }
    bool shared = false;
    for (std::size_t j = 0; j < memory.size(); ++j) shared = shared || uses[0][j] * uses[1][j] > 0;
    ASSERT_EQ(detail::Footprint(views[0]).overlaps(views[1]), shared);
  }
}

TEST(Property, OverlapIsJudgedExactly) { for_each_seed(overlap_is_judged_exactly); }

}  // namespace
}  // namespace test
