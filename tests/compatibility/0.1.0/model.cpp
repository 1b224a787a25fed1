// Everything else in posenc.hpp, and the thread adapters, from a program that opens the namespaces.
#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <posenc/executors/eigen_thread_pool.hpp>
#include <posenc/posenc.hpp>
#include <stdexcept>
#include <thread>
#include <type_traits>
#include <variant>
#ifdef _OPENMP
#include <posenc/executors/openmp.hpp>
#endif

#include "check.hpp"

using namespace check;
using namespace Eigen;
using namespace posenc;
using namespace std;

namespace {

// ---- Positions ----

bool stand_at(Positions positions, const Numbers& expected) {
  Index token = 0;
  for (const double position : expected) {
    if (positions.at(token++) != position) return false;
  }
  return positions.axes() == 1;
}

void pass_positions() {
  const vector<int64_t> wide{3, -1, int64_t{1} << 40};
  const int32_t narrow[] = {3, 1, 2};
  CHECK(stand_at(starting_at(-1), {-1, 0, 1}) && stand_at(starting_at(0.5), {0.5, 1.5}));
  CHECK(stand_at(starting_at(size_t{7}), {7, 8}));
  CHECK(stand_at(wide, {3, -1, 0x1p40}) && stand_at(span(wide).first(2), {3, -1}));
  CHECK(stand_at(narrow, {3, 1, 2}) && stand_at(std::array<uint32_t, 2>{4, 9}, {4, 9}));
  CHECK(stand_at(Vector2i(6, 2), {6, 2}) && stand_at(Numbers{0.25, 8}, {0.25, 8}));

  const Matrix2i ids{{1, 2}, {3, 4}};
  const Positions plane = on_axes(ids);
  CHECK(plane.axes() == 2 && plane.at(1, 0) == 3 && plane.at(0, 1) == 2);
  CHECK(starting_at(5).at(1, 2) == 6);
}

// It empties the builder for the next case.
bool built(PositionBuilder& builder, const vector<int64_t>& expected, int64_t next) {
  const span<const int64_t> ids = builder.ids();
  const bool right = vector<int64_t>(ids.begin(), ids.end()) == expected &&
                     builder.tokens() * builder.axes() == ssize(expected) && builder.next() == next;
  builder.clear();
  return right;
}

void build_positions() {
  PositionBuilder text;
  text.reserve(16);
  CHECK(stand_at(text.append_run(4, 2).append_run(0, 1), {4, 5, 0}));
  CHECK(built(text, {4, 5, 0}, 1));
  const vector<int> mask{0, 0, 1, 1, 1};
  CHECK(built(text.append_mask(mask), {0, 0, 0, 1, 2}, 3));
  CHECK(built(text.append_mask(mask, {.start = 2, .padding = 1}), {1, 1, 2, 3, 4}, 5));
  CHECK(built(text.append_mask(vector<bool>{true, false}, MaskOptions{2, 1}), {2, 1}, 3));
  const vector<int> boundaries{0, 2, 5};
  const vector<int> offsets{10, 20};
  CHECK(built(text.append_packed(boundaries), {0, 1, 0, 1, 2}, 3));
  CHECK(built(text.append_packed(boundaries, offsets), {10, 11, 20, 21, 22}, 23));
  CHECK(built(text.append_batch(offsets, 2), {10, 11, 20, 21}, 22));

  PositionBuilder image(2);
  CHECK(built(image.append_grid({1, 2}), {0, 0, 0, 1}, 2));
  CHECK(built(image.append_grid(Grid{.rows = 2, .cols = 4}, {.merge = 2}),
              {0, 0, 0, 1, 1, 0, 1, 1, 0, 2, 0, 3, 1, 2, 1, 3}, 4));
  PositionBuilder video(3);
  for (const PatchOptions& options :
       {PatchOptions{.start = 5, .merge = 1, .frames = 2, .frame_step = 2.5},
        PatchOptions{5, 1, 2, 2.5}})
    CHECK(built(video.append_grid({1, 2}, options), {5, 5, 5, 5, 5, 6, 7, 5, 5, 7, 5, 6}, 8));
}

// ---- Encoders of embeddings ----

const Floats original = input(3, 8);

// sin, cos, sin, ... of width 8, from position `first` on.
Table paper_table(Index rows, double first) {
  const Numbers rates = plain_frequencies(8);
  return tabulate(rows, 8, [&](Index row, Index col) {
    const double angle = (first + static_cast<double>(row)) * rates[static_cast<size_t>(col / 2)];
    return col % 2 == 0 ? std::sin(angle) : std::cos(angle);
  });
}

double second_of_four_frequencies(Spacing spacing, double base) {
  switch (spacing) {
    case Spacing::Paper:
      return std::pow(base, -1.0 / 4);
    case Spacing::Inclusive:
      return std::pow(base, -1.0 / 3);
  }
  abort();
}

void add_sinusoids() {
  static_assert(is_same_v<SinusoidalPE<float>::Scalar, float>);
  static_assert(SinusoidalPE<float>::acts_on == ActsOn::Embeddings);
  const SinusoidalPE<float> pe(8);
  CHECK(pe.dim() == 8 && same_numbers(pe.frequencies(), plain_frequencies(8)));
  CHECK(agree(pe.table(3), paper_table(3, 0)));
  CHECK(agree(SinusoidalPE<double>(8).table(3), paper_table(3, 0), 1e-14));
  Floats x = original;
  pe.fill(x, starting_at(5));
  CHECK(agree(x, paper_table(3, 5)));
  pe.apply(x, starting_at(5));
  pe.encode_embeddings(x, starting_at(5));
  CHECK(agree(x, 3 * paper_table(3, 5)));

  const RowMatrix<float> shift = pe.shift_matrix(4);
  const Table before = paper_table(1, 2);
  const Table moved = tabulate(1, 8, [&](Index, Index row) {
    double sum = 0;
    for (Index col = 0; col < 8; ++col) sum += shift(row, col) * before(0, col);
    return sum;
  });
  CHECK(agree(moved, paper_table(1, 6)));
  CHECK(close(pe.dot_at_offset(4), std::cos(4) + std::cos(0.4) + std::cos(0.04) + std::cos(0.004)));

  for (const Spacing spacing : {Spacing::Paper, Spacing::Inclusive}) {
    const double rate = second_of_four_frequencies(spacing, 100);
    for (const SinusoidalOptions& options :
         {SinusoidalOptions{
              .base = 100, .layout = Pairing::Halves, .spacing = spacing, .padding_row = 1},
          SinusoidalOptions{100, Pairing::Halves, spacing, 1}}) {
      const SinusoidalPE<float> halves(8, options);
      const RowMatrix<float> rows = halves.table(3);
      CHECK(close(rows(2, 1), std::sin(2 * rate), 1e-6) &&
            close(rows(2, 5), std::cos(2 * rate), 1e-6));
      CHECK(rows(1, 4) == 0 && halves.options().spacing == spacing);
    }
  }
}

Index coordinate(GridAxis axis, Index patch, Index cols) {
  switch (axis) {
    case GridAxis::Row:
      return patch / cols;
    case GridAxis::Column:
      return patch % cols;
  }
  abort();
}

// For 2 x 3 patches and a width of 8.
Table grid_table(double base, GridAxis first, GridAxis second, Index class_rows) {
  return tabulate(class_rows + 6, 8, [&](Index row, Index col) {
    if (row < class_rows) return 0.0;
    const auto at = static_cast<double>(coordinate(col < 4 ? first : second, row - class_rows, 3));
    const double angle = col % 2 == 0 ? at : at / std::sqrt(base);
    return col % 4 < 2 ? std::sin(angle) : std::cos(angle);
  });
}

void tabulate_a_grid() {
  CHECK(agree(sinusoidal_grid<float>(8, {2, 3}),
              grid_table(10000, GridAxis::Column, GridAxis::Row, 0)));
  for (const SinusoidalGridOptions& options :
       {SinusoidalGridOptions{.base = 100, .first_axis = GridAxis::Row, .class_rows = 1},
        SinusoidalGridOptions{100, GridAxis::Row, 1}})
    CHECK(agree(sinusoidal_grid<float>(8, {2, 3}, options),
                grid_table(100, GridAxis::Row, GridAxis::Column, 1)));
}

void add_learned_rows() {
  static_assert(is_same_v<LearnedPE<float>::Scalar, float>);
  static_assert(LearnedPE<float>::acts_on == ActsOn::Embeddings && padding_position == -1);
  Floats weights = input(6, 8);
  const vector<int64_t> ids{padding_position, 3, 3};
  const Table picked =
      tabulate(3, 8, [&](Index row, Index col) { return weights(row == 0 ? 1 : 5, col); });
  for (const LearnedOptions& options :
       {LearnedOptions{.row_offset = 2, .padding_row = 1}, LearnedOptions{2, 1}}) {
    const LearnedPE<float> pe(weights, options);
    CHECK(pe.max_positions() == 4 && pe.dim() == 8 && pe.options().row_offset == 2);
    CHECK(agree(pe.weights(), weights));
    Floats x = Floats::Zero(3, 8);
    pe.apply(x, ids);
    pe.encode_embeddings(x, ids);
    CHECK(agree(x, 2 * picked));

    Floats gradient = Floats::Zero(6, 8);
    pe.accumulate_gradient(gradient, original, ids);
    CHECK(agree(gradient, tabulate(6, 8, [](Index row, Index col) {
                  return row == 5 ? original(1, col) + original(2, col) : 0;
                })));
    CHECK(throws<Error>("position 4", [&] { pe.apply(x, starting_at(2)); }));
    CHECK(agree(x, 2 * picked));
  }

  LearnedPE<float> owner(weights);
  const auto borrower = LearnedPE<float>::view(weights);
  Map<RowMatrix<float>> writable = owner.mutable_weights();
  writable(0, 0) = 7;
  weights(0, 0) = 9;
  CHECK(owner.weights()(0, 0) == 7 && borrower.weights()(0, 0) == 9);
  CHECK(LearnedPE<float>::view(weights, {.row_offset = 1}).max_positions() == 5);
}

double root_mean_square(const LearnedPE<float>& pe) {
  const Table weights = table_of(pe.weights());
  return std::sqrt(weights.squaredNorm() / static_cast<double>(weights.size()));
}

void initialise_and_resize() {
  // Of 4096 samples, the estimate has a standard error of 1.1%.
  const auto named = LearnedPE<float>::random(64, 64, {.seed = 7, .stddev = 2});
  const auto positional = LearnedPE<float>::random(64, 64, RandomInit{7, 2});
  CHECK(close(root_mean_square(named), 2, 0.1) && agree(named.weights(), positional.weights(), 0));
  CHECK(close(root_mean_square(LearnedPE<float>::random(64, 64)), 0.02, 0.001));

  const LearnedPE<float> line(Floats{{0}, {12}});
  const auto holds = [](const LearnedPE<float>& pe, const Table& rows) {
    return agree(pe.weights(), rows.transpose());
  };
  CHECK(holds(line.resized(4), Table{{0, 3, 9, 12}}));
  CHECK(holds(line.resized(4, {.align_corners = true}), Table{{0, 4, 8, 12}}));
  CHECK(holds(line.resized(4, ResizeOptions{true}), Table{{0, 4, 8, 12}}));

  // The cubic with a = -0.75 weighs samples at 0.5 and 1.5 by 19/32 and -3/32.
  const LearnedPE<float> patches(Floats{{32}, {0}, {0}, {0}});
  CHECK(holds(patches.resized_grid({1, 4}, {1, 2}), Table{{19 - 3, 0}}));
  // Shrunk to one patch, a symmetric kernel gives the mean.
  const LearnedPE<float> with_class(Floats{{5}, {2}, {4}});
  for (const GridResizeOptions& options :
       {GridResizeOptions{.class_rows = 1, .antialias = true}, GridResizeOptions{1, true}})
    CHECK(holds(with_class.resized_grid({1, 2}, {1, 1}, options), Table{{5, 3}}));
}

// ---- Encoders of scores ----

// For three queries from position 2, and four keys from position 0.
Table distance_penalty(double slope) {
  return tabulate(
      3, 4, [&](Index q, Index k) { return -slope * static_cast<double>(std::abs(q + 2 - k)); });
}

void add_alibi() {
  static_assert(is_same_v<ALiBi<float>::Scalar, float> && ALiBi<float>::acts_on == ActsOn::Scores);
  const ALiBi<float> plain(4);
  CHECK(plain.heads() == 4 && same_numbers(plain.slopes(), {0x1p-2, 0x1p-4, 0x1p-6, 0x1p-8}));
  const ALiBi<float> shard = plain.shard(1, 2);
  CHECK(same_numbers(shard.slopes(), {0x1p-4, 0x1p-6}));
  for (const ALiBiOptions& options :
       {ALiBiOptions{.max_bias = 2, .scale = 3}, ALiBiOptions{2, {}, 3},
        ALiBiOptions{.slopes = {0.5, 0.25}, .scale = 3}}) {
    const ALiBi<float> pe(2, options);
    Floats scores = Floats::Zero(3, 4);
    pe.apply(scores, 1, starting_at(2), starting_at(0));
    pe.bias_scores(scores, 0, starting_at(2), starting_at(0));
    CHECK(pe.scale() == 3 && agree(scores, distance_penalty(3 * (0.25 + 0.5))));
  }
}

// T5's rule, for 8 buckets.
Index t5_bucket(T5Direction direction, Index key_minus_query, double max_distance) {
  const auto within = [&](Index distance, Index buckets) {
    const Index exact = buckets / 2;
    if (distance < exact) return distance;
    const auto edge = static_cast<double>(exact);
    const double share =
        std::log(static_cast<double>(distance) / edge) / std::log(max_distance / edge);
    return std::min(exact + static_cast<Index>(share * edge), buckets - 1);
  };
  switch (direction) {
    case T5Direction::Bidirectional:
      return (key_minus_query > 0 ? 4 : 0) + within(std::abs(key_minus_query), 4);
    case T5Direction::Causal:
      return within(std::max<Index>(-key_minus_query, 0), 8);
  }
  abort();
}

void add_t5_bias() {
  static_assert(is_same_v<T5Bias<float>::Scalar, float> &&
                T5Bias<float>::acts_on == ActsOn::Scores);
  Floats weights = input(8, 2);
  for (const T5Direction direction : {T5Direction::Bidirectional, T5Direction::Causal}) {
    const T5Bias<float> pe(weights, direction, {.max_distance = 21});
    const auto bucket = [&](Index q, Index k) { return t5_bucket(direction, k - (q + 20), 21); };
    CHECK(pe.buckets() == 8 && pe.heads() == 2 && pe.direction() == direction);
    CHECK(pe.options().max_distance == 21 && pe.bucket(-9) == t5_bucket(direction, -9, 21));
    Floats scores = Floats::Zero(3, 40);
    pe.apply(scores, 1, starting_at(20), starting_at(0));
    pe.bias_scores(scores, 1, starting_at(20), starting_at(0));
    CHECK(agree(scores,
                tabulate(3, 40, [&](Index q, Index k) { return 2 * weights(bucket(q, k), 1); })));

    Floats gradient = Floats::Zero(8, 2);
    Table sums = Table::Zero(8, 2);
    pe.accumulate_gradient(gradient, scores, 1, starting_at(20), starting_at(0));
    for (Index q = 0; q < 3; ++q) {
      for (Index k = 0; k < 40; ++k) sums(bucket(q, k), 1) += scores(q, k);
    }
    CHECK(agree(gradient, sums));
  }

  T5Bias<float> owner(weights, T5Direction::Causal);
  const auto borrower = T5Bias<float>::view(weights, T5Direction::Causal, T5Options{64});
  owner.mutable_weights()(0, 0) = 7;
  weights(0, 0) = 9;
  CHECK(owner.weights()(0, 0) == 7 && borrower.weights()(0, 0) == 9);
  CHECK(owner.options().max_distance == 128 && borrower.options().max_distance == 64);
}

// ---- One model, any encoding ----

// It acts in all three places, with a member of each permitted kind.
struct OwnEncoder {
  using Scalar = float;
  static constexpr ActsOn acts_on = ActsOn::Embeddings | ActsOn::QueriesAndKeys | ActsOn::Scores;
  float penalty = 100;

  static void encode_embeddings(RowMatrix<float>& x, Positions positions) {
    for (Index row = 0; row < x.rows(); ++row) x(row, 0) += static_cast<float>(positions.at(row));
  }
  static void encode_qk(auto&& q, auto&& /*k*/, Positions /*positions*/) { q *= 2.0F; }
  void bias_scores(auto&& scores, Index head, Positions queries, Positions keys) const {
    for (Index q = 0; q < scores.rows(); ++q) {
      for (Index k = 0; k < scores.cols(); ++k) {
        if (keys.at(k) > queries.at(q)) scores(q, k) -= penalty * static_cast<float>(head);
      }
    }
  }
};

constexpr int bit_of(ActsOn place) {
  switch (place) {
    case ActsOn::Nothing:
      return 0;
    case ActsOn::Embeddings:
      return 1;
    case ActsOn::QueriesAndKeys:
      return 2;
    case ActsOn::Scores:
      return 4;
  }
  return -1;
}

static_assert(PositionEncoder<OwnEncoder> && PositionEncoder<NoPE<float>> &&
              !PositionEncoder<Grid>);
static_assert(PositionEncoder<RoPE<float>> && PositionEncoder<SinusoidalPE<float>>);
static_assert(PositionEncoder<LearnedPE<float>> && PositionEncoder<T5Bias<float>>);
static_assert(PositionEncoder<ALiBi<float>> && is_same_v<NoPE<float>::Scalar, float>);
static_assert(includes(OwnEncoder::acts_on, ActsOn::Scores));
static_assert(!includes(NoPE<float>::acts_on, ActsOn::Scores));
static_assert(bit_of(ActsOn::Scores) == static_cast<int>(ActsOn::Scores));

static_assert(copyable<RoPE<float>> && copyable<SinusoidalPE<float>> && copyable<ALiBi<float>>);
static_assert(copyable<LearnedPE<float>> && copyable<T5Bias<float>> && copyable<Positions>);
static_assert(semiregular<Rotation<float>> && copyable<RotationRows<float>>);
static_assert(semiregular<RoPEOptions> && semiregular<PositionBuilder> && semiregular<Executor>);

using AnyEncoder = variant<NoPE<float>, RoPE<float>, OwnEncoder>;

Table products(const Table& q, const Table& k) {
  return tabulate(q.rows(), k.rows(), [&](Index query, Index key) {
    double sum = 0;
    for (Index col = 0; col < q.cols(); ++col) sum += q(query, col) * k(key, col);
    return sum;
  });
}

// The scores of head 1, with queries and keys from position 5.
template <class Encoder>
Floats layer(const Encoder& pe) {
  Floats q = original;
  encode_embeddings(pe, q, starting_at(5));
  Floats k = q;
  encode_qk(pe, q, k, starting_at(5));
  Floats scores = products(table_of(q), table_of(k)).cast<float>();
  bias_scores(pe, scores, 1, starting_at(5), starting_at(5));
  return scores;
}

void swap_encoders() {
  const Table x = table_of(original);
  const Table turned = rotated(x, angles_at({5, 6, 7}, plain_frequencies(8)));
  Table moved = x;
  for (Index row = 0; row < 3; ++row) moved(row, 0) += static_cast<double>(5 + row);
  const Table masked = 2 * products(moved, moved) - Table{{0, 100, 100}, {0, 0, 100}, {0, 0, 0}};

  const RoPE<float> rope(8, Pairing::Halves);
  CHECK(agree(layer(NoPE<float>{}), products(x, x)) && agree(layer(AnyEncoder{}), products(x, x)));
  CHECK(agree(layer(AnyEncoder(rope)), products(turned, turned), 1e-5));
  CHECK(agree(layer(OwnEncoder{}), masked) && agree(layer(AnyEncoder(OwnEncoder{})), masked));

  const Positions at = starting_at(5);
  CHECK(agree(attention_scores(rope, original, original, at, at), products(turned, turned), 1e-5));
  CHECK(agree(attention_scores(AnyEncoder(OwnEncoder{}), original, original, at, at, {.head = 1}),
              masked));
  const ALiBi<float> alibi(2);
  const Floats keys = input(4, 8);
  for (const ScoreOptions& options :
       {ScoreOptions{.head = 1, .scale = 0.5}, ScoreOptions{1, 0.5}}) {
    CHECK(agree(attention_scores(alibi, original, keys, starting_at(2), starting_at(0), options),
                0.5 * products(x, table_of(keys)) + distance_penalty(0x1p-8)));
  }

  CHECK(check_offset_invariance(AnyEncoder(rope), original, original, 1000).max_drift < 1e-5);
  // On zeros the score is the product of the two positions, which drifts most at the end.
  const Floats zero_queries = Floats::Zero(3, 8);
  const Floats zero_keys = Floats::Zero(2, 8);
  const OffsetInvariance drift =
      check_offset_invariance(OwnEncoder{}, zero_queries, zero_keys, 10, {.scale = 0.5});
  const OffsetInvariance expected{12 * 11 - 2 * 1, 2, 1};
  CHECK(drift.max_drift == expected.max_drift && drift.query == expected.query &&
        drift.key == expected.key);
}

// ---- Threads ----

class OwnExecutor {
 public:
  [[nodiscard]] int concurrency() const { return threads_; }
  void run(int parts, Task task) const {
    ++calls_;
    vector<thread> workers;
    workers.reserve(static_cast<size_t>(parts));
    for (int part = 0; part < parts; ++part) workers.emplace_back([task, part] { task(part); });
    for (thread& worker : workers) worker.join();
  }
  [[nodiscard]] int calls() const { return calls_; }

 private:
  int threads_ = 2;
  mutable int calls_ = 0;
};

// Each call that takes an executor is given one.
template <class Threads>
void work_on(const Threads& executor) {
  const Positions at = starting_at(0);
  const RoPE<float> rope(8, Pairing::Halves);
  Floats q = original;
  Floats k = original;
  rope.encode_qk(q, k, at, executor);
  CHECK(agree(k, rotated(table_of(original), angles_at({0, 1, 2}, plain_frequencies(8)))));
  rope.backward(q, at, Heads{}, executor);
  rope.apply_to(q, k, at, Heads{}, executor);
  rope.shift(k, vector<int>{0, -1, -2}, Heads{}, executor);
  CHECK(agree(k, original));

  // Each pair of calls cancels out.
  const Rotation<float> rotation = rope.rotation(at, 3);
  const RotationRows<float> slice = rotation.rows(0, 3);
  rope.apply(q, at, Heads{}, executor);
  rotation.backward(q, Heads{}, executor);
  rotation.apply(q, Heads{}, executor);
  slice.backward(q, Heads{}, executor);
  slice.apply(q, Heads{}, executor);
  rope.backward(q, at, Heads{}, executor);
  rope.shift(q, 4, Heads{}, executor);
  rope.shift(q, -4, Heads{}, executor);
  CHECK(agree(q, original, 1e-5));
  const Table turned = rotated(table_of(original), angles_at({0, 1, 2}, plain_frequencies(8)));
  rotation.apply_to(original, q, Heads{}, executor);
  slice.apply_to(original, k, Heads{}, executor);
  CHECK(agree(q, turned) && agree(k, turned));

  const SinusoidalPE<float> waves(8);
  waves.fill(q, at, executor);
  waves.apply(q, at, executor);
  LearnedPE<float>(original).apply(q, at, executor);
  CHECK(agree(q, 2 * paper_table(3, 0) + table_of(original)));

  Floats scores = Floats::Zero(3, 4);
  ALiBi<float>(1).apply(scores, 0, starting_at(2), at, executor);
  T5Bias<float>(Floats::Ones(8, 1), T5Direction::Causal).apply(scores, 0, at, at, executor);
  CHECK(agree(scores, distance_penalty(0x1p-8) + Table::Ones(3, 4)));
}

// The matrix is large enough to be split.
template <class Threads>
void share_work(const Threads& threads) {
  work_on(threads);
  Numbers positions(64);
  for (size_t token = 0; token < positions.size(); ++token)
    positions[token] = static_cast<double>(token);
  Floats x = input(64, 4096);
  const Table expected = rotated(table_of(x), angles_at(positions, plain_frequencies(8)));
  RoPE<float>(8, Pairing::Halves).apply(x, starting_at(0), Heads{}, threads);
  CHECK(agree(x, expected));

  std::array<int, 2> visits{};
  const auto visit_part = [&](int part) { ++visits[static_cast<size_t>(part)]; };
  threads.run(2, Task(visit_part));
  CHECK(threads.concurrency() >= 1 && visits[0] == 1 && visits[1] == 1);
}

void use_threads() {
  work_on(Executor{});
  const OwnExecutor own;
  share_work(own);
  CHECK(own.calls() >= 2);
  work_on(Executor(own));
  ThreadPool pool(2);
  const Executor stored = ThreadPoolExecutor(pool);
  work_on(stored);
  share_work(ThreadPoolExecutor(pool));
#ifdef _OPENMP
  share_work(OpenMPExecutor{});
#endif
}

void describe_the_build() {
  static_assert(is_base_of_v<runtime_error, Error>);
  CHECK(throws<runtime_error>("own", [] { throw Error("an error of the program's own"); }));
  // Releases may add instruction sets, so the name is not held to a list.
  const string_view name = instruction_set();
  CHECK(!name.empty());
}

}  // namespace

int main() {
  pass_positions();
  build_positions();
  add_sinusoids();
  tabulate_a_grid();
  add_learned_rows();
  initialise_and_resize();
  add_alibi();
  add_t5_bias();
  swap_encoders();
  use_threads();
  describe_the_build();
  return exit_status();
}
