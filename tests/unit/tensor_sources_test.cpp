// The things that a tensor is made from, and what is refused.
#include <posenc/tensors/dlpack.hpp>
#include <unsupported/Eigen/CXX11/Tensor>

#include "support/matrices.hpp"

namespace test {
namespace {

constexpr Shape small_shape{.batch = 2, .tokens = 3, .heads = 5, .dim = 8};

TEST(TensorFrom, APointer) {
  std::vector<float> data(240);
  EXPECT_EQ(tensor(data.data(), small_shape, posenc::Layout::TokensFirst).strides(),
            (Strides{120, 40, 8}));
  EXPECT_EQ(tensor(data.data(), small_shape, posenc::Layout::HeadsFirst).strides(),
            (Strides{120, 8, 24}));

  // Every sequence starts at the same position.
  const RoPE<float> rope(8, Pairing::Halves);
  Floats x = uniform(6, 40);
  const Floats expected = applied(rope, x, Ids{4, 5, 6, 4, 5, 6});
  rope.apply(tensor(x.data(), small_shape, posenc::Layout::TokensFirst), starting_at(4));
  EXPECT_TRUE(same_bits(x, expected));
}

TEST(TensorFrom, AnEnginesOwnSixteenBits) {
  struct EngineHalf {
    std::uint16_t bits;
  };
  const RoPE<float> rope(2, Pairing::Halves);
  const Shape one{.dim = 2};
  // (1, 0) becomes (cos 1, sin 1).
  std::array<EngineHalf, 2> own{{{0x3C00}, {0}}};
  rope.apply(tensor<Eigen::half>(own.data(), one, Strides{}), starting_at(1));
  EXPECT_EQ(own[1].bits, 0x3ABB);
  const std::array<std::uint16_t, 2> bare{0x3F80, 0};
  std::array<std::uint16_t, 2> result{};
  rope.apply_to(tensor<Eigen::bfloat16>(bare.data(), one, Strides{}),
                tensor<Eigen::bfloat16>(static_cast<void*>(result.data()), one, Strides{}),
                starting_at(1));
  EXPECT_EQ(result[1], 0x3F57);
#ifdef POSENC_DETAIL_HAS_FLOAT16
  static_assert(std::is_same_v<decltype(tensor(std::declval<_Float16*>(), one, Strides{})),
                               TensorView<Eigen::half>>);
#endif
}

TEST(TensorFrom, AnEigenTensor) {
  Eigen::Tensor<float, 4, Eigen::RowMajor> rows(2, 5, 3, 8);
  const auto view = tensor(rows, posenc::Layout::HeadsFirst);
  EXPECT_EQ(view.shape(), small_shape);
  EXPECT_EQ(view.strides(), (Strides{120, 8, 24}));
  EXPECT_EQ(view.data(), rows.data());

  using Columns3 = Eigen::TensorMap<const Eigen::Tensor<float, 3, Eigen::ColMajor>>;
  const TensorView<const float> mapped =
      tensor(Columns3(rows.data(), 3, 5, 8), posenc::Layout::TokensFirst);
  EXPECT_EQ(mapped.shape(), (Shape{1, 3, 5, 8}));
  EXPECT_EQ(mapped.strides(), (Strides{1, 1, 3, 15}));
}

TEST(TensorFrom, DLPack) {
  std::vector<float> data(300);
  std::array<std::int64_t, 4> sizes{2, 5, 3, 8};
  std::array<std::int64_t, 4> strides{150, 8, 50, 1};
  DLTensor dl{data.data(), {kDLCPU, 0}, 4, {kDLFloat, 32, 1}, sizes.data(), nullptr, 8};
  const auto view = [&] { return tensor<float>(dl, posenc::Layout::HeadsFirst); };
  EXPECT_EQ(view().data(), &data[2]);
  EXPECT_EQ(view().shape(), small_shape);
  EXPECT_EQ(view().strides(), (Strides{120, 8, 24}));
  dl.strides = strides.data();
  EXPECT_EQ(view().strides(), (Strides{150, 50, 8}));

  EXPECT_REFUSED("type code 4 with 16 bits",
                 tensor<Eigen::bfloat16>(dl, posenc::Layout::HeadsFirst));
  dl.ndim = 2;
  EXPECT_REFUSED("ndim must be from 3 to 4", view());
  dl.device.device_type = kDLCUDA;
  EXPECT_REFUSED("CPU's memory, got device type 2", view());
}

TEST(TensorFrom, TablesOfABatch) {
  const RoPE<float> rope(8, Pairing::Halves);
  Floats cos(6, 4);
  Floats sin(6, 4);
  const auto table = [](Floats& x) {
    return tensor(x.data(), {2, 3, 1, 4}, posenc::Layout::TokensFirst);
  };
  rope.rotation(starting_at(9), 6).export_tables(table(cos), table(sin));
  Rotation<float> rotation;
  rotation.import_tables(8, Pairing::Halves, table(cos), table(sin));
  EXPECT_TRUE(
      same_bits(applied(rotation, uniform(6, 8)), applied(rope, uniform(6, 8), starting_at(9))));
  EXPECT_REFUSED("one head and evenly spaced rows",
                 rotation.export_tables(tensor(cos.data(), {2, 2, 1, 4}, Strides{12, 4}), sin));
}

TEST(TensorFrom, OneHeadOfABatchOfScores) {
  Floats scores = Floats::Zero(2, 3);
  const auto batch = tensor(scores.data(), {2, 1, 1, 3}, posenc::Layout::HeadsFirst);
  bias_scores(ALiBi<float>(8), batch, 1, Ids{0, 2}, starting_at(0));
  EXPECT_TRUE(close_to(scores, Floats{{0, -0.25, -0.5}, {-0.5, -0.25, 0}}, 0));
  EXPECT_REFUSED(
      "takes a tensor of one, got 2",
      bias_scores(ALiBi<float>(8), tensor(scores.data(), {1, 1, 2, 3}, posenc::Layout::HeadsFirst),
                  1, Ids{0}, starting_at(0)));
}

class TensorRefusal : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_TRUE(same_bits(x, uniform(6, 40)) && same_bits(cache, uniform(9, 40)))
        << "a refused call wrote";
  }

  TensorView<float> view(Shape shape = small_shape) {
    return tensor(x.data(), shape, posenc::Layout::HeadsFirst);
  }

  const RoPE<float> rope{8, Pairing::Halves};
  const Positions at = starting_at(1);
  Floats x = uniform(6, 40);
  Floats cache = uniform(9, 40);
};

TEST_F(TensorRefusal, OfBadViews) {
  EXPECT_REFUSED("must not be negative", view({.tokens = -1}));
  EXPECT_REFUSED("must fit in memory", view({PTRDIFF_MAX / 3, 3, 3, 3}));
  EXPECT_REFUSED("must fit in memory", tensor(x.data(), small_shape, Strides{PTRDIFF_MIN, 8, 24}));
  EXPECT_REFUSED("must not be null",
                 tensor<float>(static_cast<void*>(nullptr), small_shape, Strides{}));
  EXPECT_REFUSED("layout must be", tensor(x.data(), small_shape, static_cast<posenc::Layout>(2)));
  EXPECT_REFUSED("must not overlap itself",
                 rope.apply(tensor(x.data(), small_shape, Strides{0, 8, 24}), at));
  EXPECT_REFUSED("must not overlap itself",
                 rope.apply(tensor(x.data(), small_shape, Strides{120, 8, 16}), at));
  for (const Shape empty : {Shape{0, 3, 5, 8}, Shape{2, 0, 5, 8}, Shape{2, 3, 0, 8}})
    rope.apply(view(empty), at);
}

TEST_F(TensorRefusal, OfShapesThatDisagree) {
  EXPECT_REFUSED("dim must be head_dim 8, got 16", rope.apply(view({1, 3, 5, 16}), at));
  EXPECT_REFUSED("dim must be the head stride 10, got 8", rope.apply(view(), at, {.stride = 10}));
  EXPECT_REFUSED("each of the 3 tokens, or 6 for the batch of 2, got 2",
                 rope.apply(view(), Ids{1, 2}));
  EXPECT_REFUSED("rotation's 2 tokens, got 2 x 3", rope.rotation(at, 2).apply(view()));
  EXPECT_REFUSED("token 3 was prepared for position 4, got 1",
                 encode_qk(rope.rotation(at, 6), view(),
                           tensor(cache.data(), small_shape, posenc::Layout::TokensFirst), at));
  EXPECT_REFUSED(
      "shape of the source, 2 x 3 x 5 x 8, got 3 x 2 x 5 x 8",
      rope.apply_to(view(), tensor(cache.data(), {3, 2, 5, 8}, posenc::Layout::TokensFirst), at));
  EXPECT_REFUSED(
      "same view or apart",
      rope.apply_to(view(), tensor(x.data(), small_shape, posenc::Layout::TokensFirst), at));
  EXPECT_REFUSED("same batch, got 2 and 1", rope.encode_qk(view(), cache.topRows(6), at));
  EXPECT_REFUSED("one head and a dim of 8", SinusoidalPE<float>(8).apply(view(), at));
  EXPECT_REFUSED("encoder's 4 heads, got 5", ALiBi<float>(4).apply(view(), at, at));
  EXPECT_REFUSED("position 9 is outside",
                 LearnedPE<float>::random(9, 40).apply(view({2, 3, 1, 40}), Ids{0, 1, 2, 3, 4, 9}));
}

TEST_F(TensorRefusal, OfBadSlots) {
  const auto write = [&](const Ids& slots) { rope.apply_to(view(), at_slots(cache, slots), at); };
  EXPECT_REFUSED("slot 9 of token 5 is outside the cache's 9 slots", write({0, 1, 2, 3, 4, 9}));
  EXPECT_REFUSED("slot -2 of token 5 is outside", write({0, 1, 2, 3, 4, -2}));
  EXPECT_REFUSED("slot 1 is named twice, again by token 5", write({0, 1, -1, -1, 4, 1}));
  EXPECT_REFUSED("slot 4 is named twice", write({0, 1, 2, 3, 4, 4}));
  EXPECT_REFUSED("one slot for each of the 6 tokens, got 3", write({0, 1, 2}));
  const Ids six{0, 1, 2, 3, 4, 5};
  EXPECT_REFUSED("source's 5 heads, got 4",
                 rope.apply_to(view(), at_slots(cache.leftCols(32), six), at));
  EXPECT_REFUSED("source and the cache must be apart", rope.apply_to(view(), at_slots(x, six), at));
  write({-1, -1, -1, -1, -1, -1});
}

TEST(Slots, RepeatsAreFoundAnywhereInALargeCache) {
  const RoPE<float> rope(2, Pairing::Halves);
  Floats cache = Floats::Zero(1'000'000, 2);
  const Floats keys = uniform(5, 2);
  const auto write = [&](const Ids& slots) {
    rope.apply_to(keys, at_slots(cache, slots), starting_at(0));
  };
  EXPECT_REFUSED("slot 999999 is named twice", write({999'999, 5, 262'144, 524'288, 999'999}));
  EXPECT_REFUSED("slot 262144 is named twice", write({262'144, 0, 262'143, 700'000, 262'144}));
  write({524'288, 262'144, 0, 262'143, 999'999});
  EXPECT_TRUE(same_bits(cache.row(524'288), keys.row(0)));
}

}  // namespace
}  // namespace test
