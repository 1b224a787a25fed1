// Promise 3: no allocation, and a bounded stack.
#include <atomic>
#include <chrono>
#include <posenc/executors/eigen_thread_pool.hpp>
#include <thread>

#include "support/allocations.hpp"
#include "support/matrices.hpp"

#ifdef __linux__
#include <pthread.h>
#endif

namespace test {
namespace {

/// Every call that promises not to allocate, on the widest heads and in every kind of layout.
template <class T>
struct HotCalls {
  using C = detail::Compute<T>;

  const RoPE<C> wide{4096, Pairing::Halves, {.rotary_dim = 4090}};
  const RoPE<C> narrow{128, Pairing::Interleaved, {.rotary_dim = 96}};
  const RoPE<C> axial{128, Pairing::Halves, {.axes = Axes::axial({8, 56}), .pairing_groups = 2}};
  const Doubles patches = grid_positions({3, 3}, {.cols = {.step = 0.3}});
  const SinusoidalPE<C> sinusoidal{4096};
  const SinusoidalPE<C> odd_sinusoidal{4095};
  const LearnedPE<C> learned = LearnedPE<C>::random(9, 4096);
  const ALiBi<C> alibi{4};
  const T5Bias<C> t5{uniform<C>(32, 1), T5Direction::Causal};
  const WindowBias<C> window{uniform<C>(127 * 127, 1), {64, 64}};
  const RelativeLogits relative = RelativeLogits::log_buckets(4, 9);
  const RowMatrix<T> logits = uniform<T>(4096, 8);
  Rotation<C> rotation = wide.rotation(starting_at(0), 9);
  RowMatrix<T> rows = uniform<T>(9, 4096);
  Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor> columns = rows;
  // Packed columns of this length take the most stack.
  decltype(columns) tall = uniform<T>(63, 1024);
  Ids ids{8, 7, 6, 5, 4, 3, 2, 1, 0};
  Ids keys = Ids(4096, 3);

  void operator()() {
    on(rows);
    on(columns);
    narrow.apply(tall, starting_at(0));
    for (const RoPE<C>* rope : {&wide, &narrow}) {
      rope->apply_to(rows, columns, ids);
      rope->apply_to(columns, rows, ids);
      rope->encode_qk(rows, columns, ids);
    }
  }

  template <class X>
  void on(X& x) {
    wide.apply(x, ids);
    wide.shift(x, -3);
    wide.backward(x, ids);
    wide.refill(rotation, ids);
    rotation.apply(x);
    axial.apply(x, on_axes(patches));
    sinusoidal.apply(x, ids);
    odd_sinusoidal.fill(x.leftCols(4095), ids);
    learned.apply(x, ids);
    for (const Positions& key_positions : {starting_at(0), Positions(keys)}) {
      alibi.apply(x, 0, ids, key_positions);
      t5.apply(x, 0, starting_at(0), key_positions);
      window.apply(x, 0, ids, key_positions);
      relative.apply(x, logits.topRows(9), LogitsOf::Queries, ids, key_positions);
      relative.apply(x, logits, LogitsOf::Keys, ids, key_positions);
    }
  }
};

template <class T>
class Memory : public testing::Test {};
using Scalars = testing::Types<float, double, Eigen::half, Eigen::bfloat16>;
TYPED_TEST_SUITE(Memory, Scalars, );

TYPED_TEST(Memory, HotCallsDoNotAllocate) {
  HotCalls<TypeParam> calls;
  EXPECT_EQ(allocations_in(std::ref(calls)), 0);
}

TEST(Allocations, AreSeen) {
  EXPECT_GT(allocations_in([] { static_cast<void>(RoPE<float>(8, Pairing::Halves)); }), 0);
#ifdef POSENC_WRAP_MALLOC
  const RoPE<float> rope(100, Pairing::Halves);
  EXPECT_GT(allocations_in([&] { rope.apply(Floats(100, 100).setZero(), starting_at(0)); }), 0)
      << "an Eigen temporary";
#endif
}

/// Under MinGW, a thread's `thread_local` variables and each mutex are allocated on their first
/// use. This takes a pool through all of its own, without the adapter: every thread starts, works
/// and goes to sleep, and every queue is picked, which happens at random.
void finish_starting([[maybe_unused]] Eigen::ThreadPool& pool) {
#ifdef _WIN32
  for (int round = 0; round < 32; ++round) {
    std::atomic<int> started = 0;
    std::atomic<int> finished = 0;
    for (int thread = 0; thread < pool.NumThreads(); ++thread) {
      pool.Schedule([&] {
        ++started;
        while (started < pool.NumThreads()) std::this_thread::yield();
        ++finished;
      });
    }
    while (finished < pool.NumThreads()) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
#endif
}

TEST(Allocations, ThePoolAdapterMakesNone) {
  Eigen::ThreadPool pool(2);
  finish_starting(pool);
  const RoPE<float> rope(64, Pairing::Halves);
  Floats x = uniform(512, 512);
  EXPECT_EQ(allocations_in([&] { rope.apply(x, starting_at(0), {}, ThreadPoolExecutor(pool)); }),
            0);
  const auto second_is_late = [](int part) {
    if (part == 1) std::this_thread::sleep_for(std::chrono::milliseconds(200));
  };
  EXPECT_EQ(allocations_in([&] { ThreadPoolExecutor(pool).run(2, second_is_late); }), 0);
}

TEST(Allocations, ALargeTemporaryAdapterMakesNone) {
  struct Large {
    std::array<char, 500> baggage{};

    static int concurrency() { return 1; }
    static void run(int /*parts*/, Task /*task*/) {}
  };
  const RoPE<float> rope(64, Pairing::Halves);
  Floats x = uniform(1, 64);
  EXPECT_EQ(allocations_in([&] { rope.apply(x, starting_at(0), {}, Large{}); }), 0);
}

TEST(Allocations, GrowingOneTokenAtATimeMakesFew) {
  PositionBuilder builder;
  EXPECT_LT(allocations_in([&] {
              for (int i = 0; i < 10'000; ++i) {
                builder.reserve(builder.tokens() + 1);
                builder.append_run(i, 1);
              }
            }),
            40);
  const RoPE<float> rope(8, Pairing::Halves);
  Rotation<float> rotation;
  EXPECT_LT(allocations_in([&] {
              for (int i = 1; i < 500; ++i) rope.refill(rotation, starting_at(0), i);
            }),
            60);
}

TEST(Allocations, ResizingAThinGridTakesLittle) {
  // Every new patch is made of every old one, yet the work need not be their product.
  const LearnedPE<float> column(Floats::Constant(2000, 1, 0.5F));
  for (const Grid from : {Grid{2000, 1}, Grid{1, 2000}}) {
    const long before = bytes_allocated_so_far();
    const auto row = column.resized_grid(from, {from.cols, from.rows}, {.antialias = true});
    EXPECT_LT(bytes_allocated_so_far() - before, 2000 * 1000);
    EXPECT_TRUE(close_to(row.weights(), column.weights(), 1e-6));
  }
}

#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
TYPED_TEST(Memory, HotCallsUseABoundedStack) {
  HotCalls<TypeParam> calls;
  calls();  // the dynamic linker's first look-ups have their own appetite
  constexpr unsigned char unused = 0xA5;
  detail::AlignedVector<unsigned char> stack(std::size_t{1} << 21U, unused);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstack(&attributes, stack.data(), stack.size()), 0);
  pthread_t thread{};
  const auto run = [](void* work) -> void* {
    (*static_cast<HotCalls<TypeParam>*>(work))();
    return __builtin_frame_address(0);
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &calls), 0);
  void* top = nullptr;
  pthread_join(thread, &top);
  pthread_attr_destroy(&attributes);
  const auto deepest =
      std::find_if(stack.begin(), stack.end(), [](unsigned char byte) { return byte != unused; });
  EXPECT_LT(static_cast<unsigned char*>(top) - &*deepest, 64 * 1024);
}
#endif

}  // namespace
}  // namespace test
