// The C interface gives the bits of the C++ one, and turns every error into a status.
#include <sys/resource.h>

#include <thread>

#include "support.hpp"

namespace test {
namespace {

// Later releases must keep these.
static_assert(sizeof(void*) != 8 ||
              (sizeof(posenc_tensor) == 96 && sizeof(posenc_rope_options) == 232 &&
               sizeof(posenc_rope_info) == 80 && sizeof(posenc_sinusoidal_options) == 72 &&
               sizeof(posenc_model_info) == 96 && sizeof(posenc_layer_info) == 64 &&
               sizeof(posenc_positions) == 64 && sizeof(posenc_model_options) == 96));

const Ids ids{3, 1, 40, 7};

template <class From, class To>
void expect_every_route() {
  const RoPE<float> reference(16, Pairing::Interleaved, {.base = 500.0});
  const RowMatrix<From> x = uniform<From>(4, 32);
  const Floats wide = applied(reference, x.template cast<float>(), ids);
  CRope rope;
  CRotation rotation;
  ASSERT_OK(posenc_rope_create(16, POSENC_INTERLEAVED, 500.0, rope.out()));
  ASSERT_OK(posenc_rotation_create(rotation.out()));
  ASSERT_OK(posenc_rotation_fill(rotation, rope, ids.data(), 4, 1));

  RowMatrix<From> source = x;
  RowMatrix<To> destination(4, 32);
  const posenc_tensor from = c_tensor(source, 2, 2);
  const posenc_tensor to = c_tensor(destination, 2, 2);
  const Ids slots{3, 2, 1, 0};
  const auto expect_written = [&](posenc_status status, const Floats& expected) {
    ASSERT_OK(status);
    EXPECT_TRUE(same_bits(destination, expected.cast<To>()));
    destination.setZero();
  };
  expect_written(posenc_rope_apply_to(rope, &from, &to, ids.data(), 4), wide);
  expect_written(posenc_rotation_apply_to(rotation, &from, &to), wide);
  expect_written(posenc_rope_apply_to_slots(rope, &from, &to, slots.data(), ids.data(), 4),
                 wide.colwise().reverse());
  expect_written(posenc_rotation_apply_to_slots(rotation, &from, &to, slots.data()),
                 wide.colwise().reverse());

  ASSERT_OK(posenc_rope_apply(rope, &from, ids.data(), 4));
  EXPECT_TRUE(same_bits(source, wide.cast<From>()));
  source = x;
  ASSERT_OK(posenc_rotation_apply(rotation, &from));
  EXPECT_TRUE(same_bits(source, wide.cast<From>()));
}

template <class From>
void expect_every_destination() {
  expect_every_route<From, float>();
  expect_every_route<From, Eigen::half>();
  expect_every_route<From, Eigen::bfloat16>();
}

TEST(CRoPE, RotatesBetweenAnyTypes) {
  expect_every_destination<float>();
  expect_every_destination<Eigen::half>();
  expect_every_destination<Eigen::bfloat16>();
}

TEST(CRoPE, ShiftsByOneDistanceOrMany) {
  CRope rope;
  ASSERT_OK(posenc_rope_create(8, POSENC_HALVES, 1e4, rope.out()));
  Floats keys = uniform(4, 8);
  const posenc_tensor view = c_tensor(keys);
  ASSERT_OK(posenc_rope_shift(rope, &view, ids.data(), 1));
  ASSERT_OK(posenc_rope_shift(rope, &view, ids.data(), 4));
  EXPECT_TRUE(close_to(
      keys, applied(RoPE<float>(8, Pairing::Halves), uniform(4, 8), Ids{6, 4, 43, 10}), 1e-6));
}

/// The divisors must turn the unscaled frequencies into the scaled ones.
void expect_same_pairs(const posenc_rope* rope, const RoPE<float>& reference) {
  const std::size_t pairs = reference.frequencies().size();
  std::vector<double> frequencies(pairs);
  std::vector<float> divisors(pairs);
  std::vector<std::int32_t> axes(pairs);
  ASSERT_OK(
      posenc_rope_pairs(rope, std::ssize(axes), frequencies.data(), divisors.data(), axes.data()));
  const RoPEOptions options = reference.options();
  const RoPE<float> plain(reference.rotary_dim(), Pairing::Halves,
                          {.base = options.base, .axes = options.axes});
  for (std::size_t i = 0; i < pairs; ++i) {
    EXPECT_EQ(frequencies[i], reference.frequencies()[i]);
    EXPECT_NEAR(plain.frequencies()[i] / divisors[i], frequencies[i],
                1e-7 * frequencies[i] + 1e-29);
    EXPECT_EQ(axes[i], reference.pair_axes()[i]);
  }
}

/// Compares the exported tables, past the trained length and on as many axes as there are.
void expect_same_rope(void (*set)(posenc_rope_options&), const RoPEOptions& expected) {
  posenc_rope_options options{};
  options.head_dim = 8;
  options.pairing = POSENC_HALVES;
  set(options);
  CRope trained;
  CRope rope;
  std::int32_t stale = -1;
  ASSERT_OK(posenc_rope_create_with(&options, trained.out()));
  ASSERT_OK(posenc_rope_for_length(trained, 500, rope.out(), &stale));
  const RoPE<float> first(8, Pairing::Halves, expected);
  const RoPE<float> reference = first.for_length(500);
  EXPECT_EQ(stale == 1, first.keys_stale_at(500));

  posenc_rope_info info{};
  ASSERT_OK(posenc_rope_describe(rope, &info));
  EXPECT_EQ(info.axes, reference.axes());
  EXPECT_EQ(info.pairing_groups, reference.options().pairing_groups);
  EXPECT_EQ(info.max_length, reference.max_length().value_or(0));
  EXPECT_EQ(info.softmax_scale_factor, reference.softmax_scale_factor());
  EXPECT_EQ(info.base, expected.base);
  EXPECT_EQ(info.axis_layout, options.axis_layout);
  expect_same_pairs(rope, reference);

  Floats cos(2, info.rotary_dim / 2);
  Floats sin = Floats::Zero(2, cos.cols());
  Floats expected_sin = sin;
  const Eigen::Map<const RowMatrix<std::int64_t>> positions(ids.data(), 2, info.axes);
  reference.rotation(on_axes(positions)).export_tables(cos, expected_sin);
  CRotation rotation;
  const std::array tables{c_tensor(cos), c_tensor(sin)};
  ASSERT_OK(posenc_rotation_create(rotation.out()));
  ASSERT_OK(posenc_rotation_fill(rotation, rope, ids.data(), 2, info.axes));
  ASSERT_OK(posenc_rotation_export(rotation, tables.data(), &tables[1]));
  EXPECT_TRUE(same_bits(sin, expected_sin)) << expected.scaling.name();
}

const std::vector<double> shorter{1, 2, 3, 4};
const std::vector<double> longer{5, 6, 7, 8};

TEST(CRoPE, HasEveryScaling) {
  expect_same_rope(
      [](auto& o) {
        o.base = 99;
        o.rotary_dim = 4;
      },
      {.base = 99, .rotary_dim = 4});
  expect_same_rope(
      [](auto& o) {
        o.scaling = POSENC_SCALING_LINEAR;
        o.factor = 2;
      },
      {.scaling = LinearScaling{2}});
  expect_same_rope(
      [](auto& o) {
        o.scaling = POSENC_SCALING_NTK;
        o.factor = 2;
      },
      {.scaling = NtkScaling{2}});
  expect_same_rope(
      [](auto& o) {
        o.scaling = POSENC_SCALING_DYNAMIC_NTK;
        o.factor = 2;
        o.trained_length = 64;
      },
      {.scaling = DynamicNtkScaling{2, 64}});
  expect_same_rope(
      [](auto& o) {
        o.scaling = POSENC_SCALING_STEPPED_NTK;
        o.trained_length = 64;
      },
      {.scaling = SteppedNtkScaling{64}});
  expect_same_rope(
      [](auto& o) {
        o.scaling = POSENC_SCALING_YARN;
        o.factor = 4;
        o.trained_length = 640;
        o.beta_fast = 20;
        o.beta_slow = 0.5;
        o.no_truncate = 1;
        o.mscale = 0.9;
        o.mscale_all_dim = 0.7;
      },
      {.scaling = YarnScaling{4, 640, 20, 0.5, false, 0.9, 0.7}});
  expect_same_rope(
      [](auto& o) {
        o.scaling = POSENC_SCALING_LLAMA3;
        o.factor = 8;
        o.trained_length = 256;
        o.low_freq_factor = 2;
        o.high_freq_factor = 9;
      },
      {.scaling = Llama3Scaling{8, 256, 2, 9}});
  expect_same_rope(
      [](auto& o) {
        o.scaling = POSENC_SCALING_LONGROPE;
        o.trained_length = 64;
        o.per_pair = shorter.data();
        o.long_per_pair = longer.data();
        o.pairs = 4;
        o.long_attention_factor = 1.5;
      },
      {.scaling = LongRopeScaling{shorter, longer, 64, 1, {}, 1.5}});
  expect_same_rope(
      [](auto& o) {
        o.scaling = POSENC_SCALING_PROPORTIONAL;
        o.fraction = 0.5;
      },
      {.scaling = ProportionalScaling{0.5}});
  expect_same_rope(
      [](auto& o) {
        o.scaling = POSENC_SCALING_FACTORS;
        o.per_pair = shorter.data();
        o.pairs = 4;
      },
      {.scaling = FrequencyFactors{shorter}});
  expect_same_rope(
      [](auto& o) {
        o.scaling = POSENC_SCALING_CUSTOM;
        o.per_pair = shorter.data();
        o.pairs = 4;
        o.attention_factor = 2;
      },
      {.scaling = CustomFrequencies{shorter, 2}});
}

TEST(CRoPE, HasEveryKindOfAxes) {
  static constexpr std::int32_t sections[]{2, 2};
  static constexpr std::int32_t each[]{1, 0, 0, 1};
  expect_same_rope(
      [](auto& o) {
        o.axis_layout = POSENC_AXES_BLOCKED;
        o.sections = sections;
        o.section_count = 2;
      },
      {.axes = Axes::blocked({2, 2})});
  expect_same_rope(
      [](auto& o) {
        o.axis_layout = POSENC_AXES_ALTERNATING;
        o.sections = sections;
        o.section_count = 2;
      },
      {.axes = Axes::alternating({2, 2})});
  expect_same_rope(
      [](auto& o) {
        o.axis_layout = POSENC_AXES_OF_PAIRS;
        o.sections = each;
        o.section_count = 4;
      },
      {.axes = Axes::of_pairs({1, 0, 0, 1})});
  expect_same_rope([](auto& o) { o.axis_layout = POSENC_AXES_AXIAL; }, {.axes = Axes::axial()});
  expect_same_rope([](auto& o) { o.axis_layout = POSENC_AXES_AXIAL_STAGGERED; },
                   {.axes = Axes::axial_staggered()});
  expect_same_rope([](auto& o) { o.axis_layout = POSENC_AXES_AXIAL_ALTERNATING; },
                   {.axes = Axes::axial_alternating()});
  expect_same_rope(
      [](auto& o) {
        static constexpr std::int32_t uneven[]{1, 3};
        o.axis_layout = POSENC_AXES_AXIAL;
        o.sections = uneven;
        o.section_count = 2;
        o.pairing_groups = 2;
      },
      {.axes = Axes::axial({1, 3}), .pairing_groups = 2});
}

TEST(CRoPE, GivesItsSections) {
  posenc_rope_options options{};
  options.head_dim = 12;
  options.pairing = POSENC_HALVES;
  const auto sections_of = [&options](std::int64_t count) {
    CRope rope;
    std::vector<std::int32_t> sections(static_cast<std::size_t>(count), -1);
    EXPECT_EQ(posenc_rope_create_with(&options, rope.out()), POSENC_OK);
    EXPECT_BAD_INPUT("which is 6, got 5", posenc_rope_pairs(rope, 5, nullptr, nullptr, nullptr));
    if (posenc_rope_sections(rope, count, sections.data()) != POSENC_OK) sections.clear();
    return sections;
  };
  EXPECT_EQ(sections_of(4), (std::vector{6, 0, 0, 0}));
  options.axis_layout = POSENC_AXES_AXIAL;
  EXPECT_EQ(sections_of(4), (std::vector{3, 3, 0, 0}));
  const std::array<std::int32_t, 4> stated{1, 2, 3, 0};
  options.axis_layout = POSENC_AXES_ALTERNATING;
  options.sections = stated.data();
  options.section_count = 4;
  EXPECT_EQ(sections_of(3), (std::vector{1, 2, 3}));
  EXPECT_TRUE(sections_of(2).empty());
}

TEST(CTensor, ATableNeedsNoStrides) {
  Floats weights = uniform(8, 4);
  Floats x = Floats::Zero(2, 4);
  const posenc_tensor table{weights.data(), POSENC_F32, 1, 8, 1, 4, 0, 0, 0, 0, {}};
  const posenc_tensor view{x.data(), POSENC_F32, 1, 2, 1, 4, 0, 0, 0, 0, {}};
  CEmbedding learned;
  ASSERT_OK(posenc_learned_create(&table, 0, -1, learned.out()));
  ASSERT_OK(posenc_embedding_add(learned, &view, ids.data(), 2));
  EXPECT_TRUE(same_bits(x.row(0), weights.row(3)));
  EXPECT_TRUE(same_bits(x.row(1), weights.row(1)));
}

TEST(CTensor, RepeatsOnlyIfItSaysSo) {
  CRope rope;
  ASSERT_OK(posenc_rope_create(8, POSENC_HALVES, 1e4, rope.out()));
  Floats k_pe = uniform(4, 8);
  Floats heads = Floats::Zero(4, 16);
  posenc_tensor from{k_pe.data(), POSENC_F32, 1, 4, 2, 8, 0, 8, 0, 0, {}};
  const posenc_tensor to = c_tensor(heads, 2);
  EXPECT_BAD_INPUT("POSENC_BROADCAST", posenc_rope_apply_to(rope, &from, &to, ids.data(), 4));
  EXPECT_BAD_INPUT("head stride is 0", posenc_rope_apply(rope, &from, ids.data(), 4));
  from.head_stride = POSENC_BROADCAST;
  ASSERT_OK(posenc_rope_apply_to(rope, &from, &to, ids.data(), 4));
  EXPECT_TRUE(
      same_bits(heads, applied(RoPE<float>(8, Pairing::Halves), k_pe, ids).replicate(1, 2)));
}

TEST(CEmbedding, IsSinusoidalOrLearned) {
  Floats x = uniform(4, 8);
  const posenc_tensor view = c_tensor(x, 1, 2);
  const posenc_sinusoidal_options options{8, POSENC_HALVES, 1, 100.0, 1, 1, {}};
  CEmbedding sinusoidal;
  ASSERT_OK(posenc_sinusoidal_create(&options, sinusoidal.out()));
  ASSERT_OK(posenc_embedding_add(sinusoidal, &view, ids.data(), 4));
  EXPECT_TRUE(
      same_bits(x, applied(SinusoidalPE<float>(8, {100.0, Pairing::Halves, Spacing::Inclusive, 1}),
                           uniform(4, 8), ids)));

  RowMatrix<Eigen::half> weights = uniform<Eigen::half>(9, 8);
  const posenc_tensor table = c_tensor(weights);
  const Ids shared{-1, 6};
  CEmbedding learned;
  x.topRows(4) = uniform(4, 8);  // in place, under the view
  ASSERT_OK(posenc_learned_create(&table, 2, 1, learned.out()));
  ASSERT_OK(posenc_embedding_add(learned, &view, shared.data(), 2));
  EXPECT_TRUE(
      same_bits(x, applied(LearnedPE<float>(weights, {2, 1}), uniform(4, 8), Ids{-1, 6, -1, 6})));
}

TEST(CBias, IsALiBiOrT5) {
  Floats weights = uniform(32, 2);
  const posenc_tensor table = c_tensor(weights);
  CBias alibi;
  CBias t5;
  ASSERT_OK(posenc_alibi_create(2, 4, 0.5, alibi.out()));
  ASSERT_OK(posenc_t5_create(&table, 1, 64, t5.out()));
  Floats scores = Floats::Zero(1, 8);
  const posenc_tensor view = c_tensor(scores, 2);
  const std::int64_t query = 7;
  ASSERT_OK(posenc_bias_add(alibi, &view, &query, 1, ids.data(), 4));
  EXPECT_TRUE(close_to(scores, row_of({-0.5, -0.75, -4.125, 0, -0.125, -0.1875, -1.03125, 0}), 0));
  scores.setZero();
  ASSERT_OK(posenc_bias_add(t5, &view, &query, 1, ids.data(), 4));
  EXPECT_TRUE(same_bits(scores.rightCols(4),
                        row_of({weights(4, 1), weights(6, 1), weights(0, 1), weights(0, 1)})));
}

TEST(CErrors, OfNullsAndEnumerations) {
  CRope rope;
  EXPECT_BAD_INPUT("posenc_rope_create: head_dim must be even, got 7",
                   posenc_rope_create(7, POSENC_HALVES, 1e4, rope.out()));
  EXPECT_BAD_INPUT("POSENC_INTERLEAVED, got 0", posenc_rope_create(8, 0, 1e4, rope.out()));
  EXPECT_BAD_INPUT("must not be null", posenc_rope_create(8, POSENC_HALVES, 1e4, nullptr));
  EXPECT_BAD_INPUT("options must not be null", posenc_rope_create_with(nullptr, rope.out()));
  EXPECT_EQ(rope.handle, nullptr);
  ASSERT_OK(posenc_rope_create(8, POSENC_HALVES, 1e4, rope.out()));

  Floats x = uniform(4, 8);
  const posenc_tensor good = c_tensor(x);
  const auto apply_with = [&](void (*spoil)(posenc_tensor&)) {
    posenc_tensor bad = good;
    spoil(bad);
    return posenc_rope_apply(rope, &bad, ids.data(), 4);
  };
  EXPECT_BAD_INPUT("handle must not be null", posenc_rope_apply(nullptr, &good, ids.data(), 4));
  EXPECT_BAD_INPUT("a tensor must not be null", posenc_rope_apply(rope, nullptr, ids.data(), 4));
  EXPECT_BAD_INPUT("ids must not be null", posenc_rope_apply(rope, &good, nullptr, 4));
  EXPECT_BAD_INPUT("got -1", posenc_rope_apply(rope, &good, ids.data(), -1));
  EXPECT_BAD_INPUT("slots must not be null",
                   posenc_rope_apply_to_slots(rope, &good, &good, nullptr, ids.data(), 4));
  EXPECT_BAD_INPUT("handle must not be null",
                   posenc_rotation_fill(nullptr, rope, ids.data(), 4, 1));
  EXPECT_BAD_INPUT("info must not be null", posenc_rope_describe(rope, nullptr));
  EXPECT_BAD_INPUT("handle must not be null",
                   posenc_bias_add(nullptr, &good, nullptr, 0, nullptr, 0));
  EXPECT_BAD_INPUT("handle must not be null", posenc_embedding_add(nullptr, &good, ids.data(), 4));
  EXPECT_BAD_INPUT("must not be null", apply_with([](auto& t) { t.data = nullptr; }));
  EXPECT_BAD_INPUT("POSENC_BF16, got 9", apply_with([](auto& t) { t.type = 9; }));
  EXPECT_BAD_INPUT("batch must be at least 1", apply_with([](auto& t) { t.batch = 0; }));
  EXPECT_BAD_INPUT("heads must be at least 1", apply_with([](auto& t) { t.heads = 0; }));
  EXPECT_BAD_INPUT("reserved fields of a tensor", apply_with([](auto& t) { t.reserved[1] = 1; }));
  EXPECT_BAD_INPUT("must not overlap itself",
                   apply_with([](auto& t) { t.token_stride = POSENC_BROADCAST; }));
  EXPECT_TRUE(same_bits(x, uniform(4, 8)));
}

TEST(CErrors, OfOptionsThatWouldBeIgnored) {
  posenc_rope_options options{};
  options.head_dim = 8;
  options.pairing = POSENC_HALVES;
  options.factor = 8;
  CRope rope;
  EXPECT_BAD_INPUT("factor is set, but scaling 0", posenc_rope_create_with(&options, rope.out()));
  options.scaling = 99;
  EXPECT_BAD_INPUT("POSENC_SCALING_*, got 99", posenc_rope_create_with(&options, rope.out()));
  options.scaling = POSENC_SCALING_LINEAR;
  options.axis_layout = -1;
  EXPECT_BAD_INPUT("POSENC_AXES_*, got -1", posenc_rope_create_with(&options, rope.out()));
}

#ifndef __SANITIZE_ADDRESS__  // which stops the program at such a request
TEST(CErrors, OfMemory) {
  // One value, seen as a table of 1 GiB, which is then all that the process may have.
  float value = 0;
  const posenc_tensor vast{&value, POSENC_F32, 1, 1 << 28, 1, 1, 0, POSENC_BROADCAST, 0, 0, {}};
  CEmbedding embedding;
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &usual), 0);
  const rlimit tight{rlim_t{1} << 30U, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
  EXPECT_EQ(posenc_learned_create(&vast, 0, -1, embedding.out()), POSENC_OUT_OF_MEMORY);
  ASSERT_EQ(setrlimit(RLIMIT_AS, &usual), 0);
  EXPECT_STREQ(posenc_last_error(), "posenc_learned_create: out of memory");
}
#endif

TEST(CDiagnose, NamesTheFaultOfAKernel) {
  CRope rope;
  ASSERT_OK(posenc_rope_create(16, POSENC_HALVES, 10000, rope.out()));
  RowMatrix<float> input = RowMatrix<float>::Random(6, 32);
  RowMatrix<Eigen::half> output(6, 32);
  const posenc_tensor before = c_tensor(input, 2);
  const posenc_tensor after = c_tensor(output, 2);
  const posenc_positions positions = c_run(500);
  posenc_diagnosis found;
  RoPE<float>(16, Pairing::Halves).apply_to(input, output, starting_at(500));
  ASSERT_OK(posenc_rope_diagnose(rope, &before, &after, &positions, &found));
  EXPECT_EQ(found.fault, POSENC_FAULT_NONE) << found.message;
  RoPE<float>(16, Pairing::Halves, {.base = 1e6}).apply_to(input, output, starting_at(500));
  ASSERT_OK(posenc_rope_diagnose(rope, &before, &after, &positions, &found));
  EXPECT_EQ(found.fault, POSENC_FAULT_BASE);
  EXPECT_STREQ(found.message, "the kernel's base is 1000000, not 10000");
  EXPECT_BAD_INPUT("diagnosis must not be null",
                   posenc_rope_diagnose(rope, &before, &after, &positions, nullptr));
}

TEST(CErrors, AreKeptForEachThread) {
  EXPECT_BAD_INPUT("posenc_rope_describe", posenc_rope_describe(nullptr, nullptr));
  std::thread([] {
    EXPECT_STREQ(posenc_last_error(), "");
    EXPECT_BAD_INPUT("posenc_rotation_create", posenc_rotation_create(nullptr));
  }).join();
  EXPECT_STREQ(posenc_last_error(), "posenc_rope_describe: the handle must not be null");
}

}  // namespace
}  // namespace test
