// RoPE, its scalings and axes, Rotation and convert_pairing, through their own headers.
#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>
#include <numbers>
#include <optional>
#include <posenc/attention/decay.hpp>
#include <posenc/encoders/convert_pairing.hpp>
#include <posenc/encoders/rope.hpp>
#include <type_traits>

#include "check.hpp"

namespace {

using namespace check;
using posenc::Pairing;
using posenc::starting_at;
using Rope = posenc::RoPE<float>;

static_assert(std::is_same_v<posenc::RowMatrix<float>, Floats>);
static_assert(std::is_same_v<posenc::Index, std::ptrdiff_t>);
static_assert(std::is_same_v<Rope::Scalar, float>);
static_assert(std::is_same_v<posenc::Rotation<float>::Scalar, float>);
static_assert(std::is_same_v<posenc::RotationRows<float>::Scalar, float>);
static_assert(Rope::acts_on == posenc::ActsOn::QueriesAndKeys);

// Three tokens of two heads of 8.
const Floats original = input(3, 16);

Table expected_at(const Numbers& positions, HeadShape heads = {}) {
  return rotated(table_of(original), angles_at(positions, plain_frequencies(8)), heads);
}

template <class Change>
Floats after(const Change& change) {
  Floats x = original;
  change(x);
  return x;
}

bool is_interleaved(Pairing pairing) {
  switch (pairing) {
    case Pairing::Halves:
      return false;
    case Pairing::Interleaved:
      return true;
  }
  std::abort();
}

void rotate() {
  for (const Pairing pairing : {Pairing::Halves, Pairing::Interleaved}) {
    const Rope rope(8, pairing);
    const HeadShape heads{.interleaved = is_interleaved(pairing)};
    const Table forward = expected_at({5, 6, 7}, heads);
    CHECK(rope.head_dim() == 8 && rope.rotary_dim() == 8 && rope.pairing() == pairing);
    CHECK(agree(after([&](Floats& x) { rope.apply(x, starting_at(5)); }), forward));
    CHECK(agree(after([&](Floats& x) { rope.apply(x, starting_at(5), {}, {}); }), forward));
    CHECK(agree(after([&](Floats& x) { rope.apply_to(original, x, starting_at(5)); }), forward));
    CHECK(agree(after([&](Floats& x) { rope.backward(x, starting_at(5)); }),
                expected_at({-5, -6, -7}, heads)));
    CHECK(agree(after([&](Floats& x) { rope.shift(x, -2); }), expected_at({-2, -2, -2}, heads)));
    CHECK(agree(after([&](Floats& x) {
                  rope.shift(x, std::vector<int>{4, 0, -1});
                }),
                expected_at({4, 0, -1}, heads)));

    Floats q = original;
    Floats k = original.leftCols(8);
    rope.encode_qk(q, k, starting_at(5));
    CHECK(agree(q, forward) && agree(k, forward.leftCols(8)));
  }
}

void place_heads() {
  const Rope rope(8, Pairing::Halves);
  const posenc::Heads tail{.stride = 16, .offset = 8};
  const Table forward = expected_at({5, 6, 7}, {16, 8});
  CHECK(agree(after([&](Floats& x) { rope.apply(x, starting_at(5), tail); }), forward));
  CHECK(agree(after([&](Floats& x) { rope.apply(x, starting_at(5), {16, 8}); }), forward));
  CHECK(agree(after([&](Floats& x) {
                rope.apply_to(original, x, starting_at(5), {16, 8}, {});
              }),
              forward));
  CHECK(agree(after([&](Floats& x) {
                rope.backward(x, starting_at(5), {16, 8}, {});
              }),
              expected_at({-5, -6, -7}, {16, 8})));
  CHECK(agree(after([&](Floats& x) {
                rope.shift(x, 0.5, {16, 8}, {});
              }),
              expected_at({0.5, 0.5, 0.5}, {16, 8})));
  CHECK(agree(after([&](Floats& x) { rope.shift(x, starting_at(5), {16, 8}, {}); }), forward));

  Rope partial = rope;
  partial = Rope(8, Pairing::Halves, {.base = 500.0, .rotary_dim = 4});
  CHECK(partial.rotary_dim() == 4 && partial.options().rotary_dim == 4);
  CHECK(agree(after([&](Floats& x) { partial.apply(x, starting_at(5)); }),
              rotated(table_of(original), angles_at({5, 6, 7}, plain_frequencies(4, 500.0)))));
}

template <class Encoder, class Element>
bool rotates(double tolerance) {
  auto x = input<posenc::RowMatrix<Element>>(3, 16);
  posenc::RoPE<Encoder>(8, Pairing::Halves).apply(x, starting_at(5));
  return agree(x, expected_at({5, 6, 7}), tolerance);
}

void take_any_matrix() {
  CHECK(rotates<double, double>(1e-14));
  CHECK(rotates<Eigen::half, Eigen::half>(1e-3));
  CHECK(rotates<Eigen::bfloat16, Eigen::bfloat16>(8e-3));
  CHECK(rotates<float, Eigen::half>(1e-3));

  const Rope rope(8, Pairing::Halves);
  const Table forward = expected_at({5, 6, 7});
  auto column_major = input<Eigen::MatrixXf>(3, 16);
  rope.apply(column_major, starting_at(5));
  CHECK(agree(column_major, forward));
  CHECK(
      agree(after([&](Floats& x) { rope.apply(Eigen::Ref<Floats>(x), starting_at(5)); }), forward));

  // The first head through a strided map, and the second through a block.
  Floats x = original;
  using Strided = Eigen::Map<Floats, Eigen::Unaligned, Eigen::OuterStride<>>;
  rope.apply(Strided(x.data(), 3, 8, Eigen::OuterStride<>(16)), starting_at(5));
  rope.apply(x.rightCols(8), starting_at(5));
  CHECK(agree(x, forward));

  Eigen::VectorXf token = original.row(0).transpose();
  rope.apply(token.transpose(), starting_at(5));
  CHECK(agree(token.transpose(), forward.topRows(1)));

  posenc::RowMatrix<Eigen::bfloat16> cache(3, 16);
  rope.apply_to(original, cache, starting_at(5));
  CHECK(agree(cache, forward, 8e-3));
}

// A Rotation and a slice of one have the same calls.
template <class Rotation>
void expect_positions_5_to_7(const Rotation& rotation) {
  const Table forward = expected_at({5, 6, 7});
  const Table second_head = expected_at({5, 6, 7}, {16, 8});
  CHECK(rotation.tokens() == 3 && rotation.rows(1, 2).tokens() == 2);
  CHECK(agree(after([&](Floats& x) { rotation.apply(x); }), forward));
  CHECK(agree(after([&](Floats& x) { rotation.apply(x, {16, 8}, {}); }), second_head));
  CHECK(agree(after([&](Floats& x) { rotation.apply_to(original, x); }), forward));
  CHECK(agree(after([&](Floats& x) { rotation.apply_to(original, x, {16, 8}, {}); }), second_head));
  CHECK(agree(after([&](Floats& x) { rotation.backward(x); }), expected_at({-5, -6, -7})));
  CHECK(agree(after([&](Floats& x) {
                rotation.backward(x, {16, 8}, {});
              }),
              expected_at({-5, -6, -7}, {16, 8})));

  Floats cos(3, 4);
  Floats sin(3, 4);
  rotation.export_tables(cos, sin);
  const Table angles = angles_at({5, 6, 7}, plain_frequencies(8));
  CHECK(agree(cos, angles.array().cos()) && agree(sin, angles.array().sin()));
}

void reuse_a_rotation() {
  const Rope rope(8, Pairing::Halves);
  const std::vector<std::int64_t> ids{5, 6, 7};
  expect_positions_5_to_7(rope.rotation(starting_at(5), 3));
  expect_positions_5_to_7(rope.rotation(ids));

  posenc::Rotation<float> rotation;
  CHECK(rotation.tokens() == 0);
  rope.refill(rotation, ids);
  expect_positions_5_to_7(rotation);
  CHECK(rotation.head_dim() == 8 && rotation.rotary_dim() == 8);
  CHECK(rotation.pairing() == Pairing::Halves);
  rope.refill(rotation, starting_at(0), 10);
  const posenc::RotationRows<float> slice = rotation.rows(5, 3);
  expect_positions_5_to_7(slice);

  Floats cos(10, 4);
  Floats sin(10, 4);
  rotation.export_tables(cos, sin);
  posenc::Rotation<float> imported;
  imported.import_tables(8, Pairing::Halves, cos, sin, ids);
  expect_positions_5_to_7(imported);
  imported.import_tables(8, Pairing::Halves, cos, sin);
  expect_positions_5_to_7(imported.rows(5, 3));
}

Rope scaled(const posenc::Scaling& scaling) { return {8, Pairing::Halves, {.scaling = scaling}}; }

bool turns_at(const Rope& rope, const Numbers& frequencies) {
  return same_numbers(rope.frequencies(), frequencies);
}

// Each scheme is written by name and by position, so that its members keep their order too.
bool both_give(std::string_view name, const std::array<posenc::Scaling, 2>& spellings,
               const Numbers& frequencies, double attention_factor = 1.0) {
  return std::all_of(spellings.begin(), spellings.end(), [&](const posenc::Scaling& scaling) {
    const Rope rope = scaled(scaling);
    return rope.options().scaling.name() == name && turns_at(rope, frequencies) &&
           close(rope.attention_factor(), attention_factor);
  });
}

// The plain frequencies of a head of 8 are 1, 0.1, 0.01 and 0.001.
void scale() {
  using namespace posenc;
  CHECK(both_give("none", {Scaling{}, RoPEOptions{}.scaling}, {1, 0.1, 0.01, 0.001}));
  CHECK(both_give("linear", {LinearScaling{.factor = 4}, LinearScaling{4}},
                  plain_frequencies(8, 10000.0, 4)));
  CHECK(both_give("ntk", {NtkScaling{.alpha = 8}, NtkScaling{8}}, {1, 0.05, 0.0025, 0.000125}));
  CHECK(both_give("proportional",
                  {ProportionalScaling{.fraction = 0.5, .factor = 2}, ProportionalScaling{0.5, 2}},
                  {0.5, 0.05, 0, 0}));
  CHECK(both_give("factors",
                  {FrequencyFactors{.factors = {1, 2, 4, 8}, .attention_factor = 1.5},
                   FrequencyFactors{{1, 2, 4, 8}, 1.5}},
                  {1, 0.05, 0.0025, 0.000125}, 1.5));
  CHECK(both_give("custom",
                  {CustomFrequencies{.frequencies = {3, -2, 1, 0}, .attention_factor = 0.5},
                   CustomFrequencies{{3, -2, 1, 0}, 0.5}},
                  {3, -2, 1, 0}, 0.5));

  // Only the third pair turns between 1 and 4 times in 1024 positions.
  const double kept = (1024 * 0.01 / (2 * std::numbers::pi) - 1) / (4 - 1);
  CHECK(both_give(
      "llama3",
      {Llama3Scaling{
           .factor = 8, .trained_length = 1024, .low_freq_factor = 1, .high_freq_factor = 4},
       Llama3Scaling{8, 1024, 1, 4}},
      {1, 0.1, 0.01 * (kept + (1 - kept) / 8), 0.001 / 8}));
}

void scale_by_yarn() {
  using posenc::YarnScaling;
  const auto magnitude = [](double k) { return 1 + 0.1 * k * std::log(4.0); };
  const auto pair_turning = [](double turns) {
    return std::log10(4096 / (turns * 2 * std::numbers::pi));
  };
  const auto ramp = [](double low, double high) {
    Numbers frequencies = plain_frequencies(8);
    for (std::size_t pair = 0; pair < 4; ++pair)
      frequencies[pair] *=
          1 - 0.75 * std::clamp((static_cast<double>(pair) - low) / (high - low), 0.0, 1.0);
    return frequencies;
  };
  CHECK(both_give("yarn", {YarnScaling{.factor = 4, .trained_length = 4096}, YarnScaling{4, 4096}},
                  ramp(std::floor(pair_turning(32)), std::ceil(pair_turning(1))), magnitude(1)));

  const YarnScaling named{.factor = 4,
                          .trained_length = 4096,
                          .beta_fast = 16,
                          .beta_slow = 2,
                          .truncate = false,
                          .mscale = 1,
                          .mscale_all_dim = 0.5,
                          .attention_factor = std::nullopt};
  CHECK(both_give("yarn", {named, YarnScaling{4, 4096, 16, 2, false, 1, 0.5, {}}},
                  ramp(pair_turning(16), pair_turning(2)), magnitude(1) / magnitude(0.5)));
  CHECK(close(scaled(named).softmax_scale_factor(), magnitude(0.5) * magnitude(0.5)));

  const Rope doubling = scaled(YarnScaling{1, 4096, 32, 1, true, 0, 0, 2.0});
  CHECK(agree(after([&](Floats& x) { doubling.apply(x, starting_at(5)); }),
              2 * expected_at({5, 6, 7})));
}

void scale_by_length() {
  using namespace posenc;
  const DynamicNtkScaling dynamic{.factor = 7, .trained_length = 16};
  CHECK(both_give("dynamic", {dynamic, DynamicNtkScaling{7, 16}}, plain_frequencies(8)));
  const Rope trained = scaled(dynamic);
  const std::optional<std::int64_t> limit = trained.max_length();
  CHECK(limit == 16 && trained.for_length(32).max_length() == 32 && !scaled({}).max_length());
  CHECK(turns_at(trained.for_length(32), {1, 0.05, 0.0025, 0.000125}));
  CHECK(trained.keys_stale_at(32) && !trained.keys_stale_at(16));
  Floats x = original;
  CHECK(throws<Error>("RoPE::apply", [&] { trained.apply(x, starting_at(14)); }));
  CHECK(agree(x, original, 0));

  const LongRopeScaling named{.short_factors = {1, 1, 2, 2},
                              .long_factors = {2, 4, 5, 10},
                              .trained_length = 16,
                              .factor = 4,
                              .attention_factor = 1.25,
                              .long_attention_factor = 1.5};
  const LongRopeScaling positional{{1, 1, 2, 2}, {2, 4, 5, 10}, 16, 4, 1.25, 1.5};
  CHECK(both_give("longrope", {named, positional}, {1, 0.1, 0.005, 0.0005}, 1.25));
  const Rope extended = scaled(positional).for_length(17);
  CHECK(turns_at(extended, {0.5, 0.025, 0.002, 0.0001}) && extended.attention_factor() == 1.5);
  CHECK(close(scaled(LongRopeScaling{{1, 1, 1, 1}, {2, 2, 2, 2}, 16, 4}).attention_factor(),
              std::sqrt(1.5)));
}

bool follows(const posenc::Axes& axes, const std::vector<int>& pair_axes, const Numbers& rates) {
  const Rope rope(8, Pairing::Halves, posenc::RoPEOptions{10000.0, 8, {}, axes});
  const int count = 1 + *std::max_element(pair_axes.begin(), pair_axes.end());
  Eigen::MatrixXi ids(3, count);
  for (int i = 0; i < 3 * count; ++i) ids(i % 3, i / 3) = i * i;
  const Table angles = tabulate(3, 4, [&](auto token, auto pair) {
    const auto at = static_cast<std::size_t>(pair);
    return ids(token, pair_axes[at]) * rates[at];
  });
  const std::span<const int> actual = rope.pair_axes();
  return rope.axes() == count && std::vector<int>(actual.begin(), actual.end()) == pair_axes &&
         agree(after([&](Floats& x) { rope.apply(x, posenc::on_axes(ids)); }),
               rotated(table_of(original), angles));
}

void use_several_axes() {
  using posenc::Axes;
  const Numbers plain = plain_frequencies(8);
  CHECK(follows(posenc::RoPEOptions{.axes = Axes{}}.axes, {0, 0, 0, 0}, plain));
  CHECK(follows(Axes::blocked({2, 1, 1}), {0, 0, 1, 2}, plain));
  CHECK(follows(Axes::alternating({2, 1, 1}), {0, 1, 2, 0}, plain));
  CHECK(follows(Axes::of_pairs({1, 0, 0, 1}), {1, 0, 0, 1}, plain));
  CHECK(follows(Axes::axial(), {0, 0, 1, 1}, {1, 0.01, 1, 0.01}));
  CHECK(follows(Axes::axial_staggered(), {0, 0, 1, 1}, {1, 0.01, 0.1, 0.001}));
}

void convert() {
  using Rows = Eigen::Matrix<int, 8, 1>;
  Rows rows{0, 1, 2, 3, 4, 5, 6, 7};
  posenc::convert_pairing(rows, 8, Pairing::Interleaved, Pairing::Halves);
  CHECK(agree(rows, Rows{0, 2, 4, 6, 1, 3, 5, 7}));
  posenc::convert_pairing(rows, 6, Pairing::Halves, Pairing::Interleaved,
                          {.rotary_dim = 4, .heads = {.stride = 8, .offset = 2}});
  CHECK(agree(rows, Rows{0, 2, 4, 1, 6, 3, 5, 7}));
  posenc::convert_pairing(rows, 6, Pairing::Interleaved, Pairing::Halves,
                          posenc::ConvertOptions{4, {8, 2}});
  CHECK(agree(rows, Rows{0, 2, 4, 6, 1, 3, 5, 7}));
}

void bound_the_score() {
  const Rope rope(8, Pairing::Halves);
  std::complex<double> sum;
  double total = 0;
  for (const double frequency : plain_frequencies(8)) {
    sum += std::polar(1.0, 20 * frequency);
    total += std::abs(sum);
  }
  CHECK(close(posenc::roformer_bound(rope.frequencies(), 20), total / 4));
  CHECK(close(posenc::roformer_bound(rope.frequencies(), 0.0), 2.5));
}

}  // namespace

int main() {
  rotate();
  place_heads();
  take_any_matrix();
  reuse_a_rotation();
  scale();
  scale_by_yarn();
  scale_by_length();
  use_several_axes();
  convert();
  bound_the_score();
  return exit_status();
}
