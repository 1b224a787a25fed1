// Promise 3 and the executors: shared const encoders, no allocation, bounded stack, the same bits.
#include <atomic>
#include <cfenv>
#include <posenc/executors/eigen_thread_pool.hpp>
#include <thread>

#include "support/allocations.hpp"
#include "support/matrices.hpp"

#ifdef _OPENMP
#include <posenc/executors/openmp.hpp>
#endif
#ifdef __linux__
#include <pthread.h>
#endif

namespace test {
namespace {

/// Runs the parts backwards on the calling thread, and counts them.
struct CountingExecutor {
  int threads;
  mutable int parts_run = 0;

  [[nodiscard]] int concurrency() const { return threads; }

  void run(int parts, Task task) const {
    for (int part = parts - 1; part >= 0; --part, ++parts_run) task(part);
  }
};

void expect_same_bits_with(Executor executor) {
  const RoPE<float> rope(64, Pairing::Halves, {.rotary_dim = 48});
  const Floats x = uniform(777, 512);
  const Positions at = starting_at(1'000'003);
  const Floats expected = applied(rope, x, at);
  EXPECT_TRUE(same_bits(applied(rope, x, at, Heads{}, executor), expected));
  EXPECT_TRUE(same_bits(applied(rope.rotation(at, 777), x, Heads{}, executor), expected));

  Eigen::MatrixXf q = x;
  Eigen::MatrixXf k = x.leftCols(64);
  rope.encode_qk(q, k, at, executor);
  EXPECT_TRUE(same_bits(q, expected));
  EXPECT_TRUE(same_bits(k, expected.leftCols(64)));
  rope.apply_to(x, q, at, {}, executor);
  EXPECT_TRUE(same_bits(q, expected));

  const SinusoidalPE<float> sinusoidal(512);
  EXPECT_TRUE(same_bits(applied(sinusoidal, x, at, executor), applied(sinusoidal, x, at)));
  EXPECT_TRUE(same_bits(applied(LearnedPE<float>::view(expected), x, starting_at(0), executor),
                        x + expected));
  const ALiBi<float> alibi(2);
  EXPECT_TRUE(same_bits(applied(alibi, x, 1, at, at, executor), applied(alibi, x, 1, at, at)));
}

TEST(Threads, OfEigensPoolKeepTheBits) {
  Eigen::ThreadPool pool(3);
  const Executor kept = ThreadPoolExecutor(pool);  // outlives the adapter
  expect_same_bits_with(kept);
}

#ifdef _OPENMP
// Not a `Threads` test: ThreadSanitizer cannot see the synchronisation inside an OpenMP runtime.
TEST(OpenMP, KeepsTheBits) {
  omp_set_num_threads(3);
  expect_same_bits_with(OpenMPExecutor{});
}
#endif

TEST(Threads, AreUsedOnlyForLargeInputs) {
  const RoPE<float> rope(128, Pairing::Halves);
  const CountingExecutor executor{4};
  Floats x = Floats::Zero(256, 4096);
  rope.apply(x.topRows(40), starting_at(0), {}, executor);
  EXPECT_EQ(executor.parts_run, 0);
  rope.apply(x, starting_at(0), {}, executor);
  EXPECT_EQ(executor.parts_run, 4);
}

TEST(Threads, GetNoPartPastTheLastToken) {
  // Work enough for four, but parts are multiples of 32 tokens.
  const CountingExecutor executor{4};
  Floats x = Floats::Zero(65, 8192);
  RoPE<float>(128, Pairing::Halves).apply(x, starting_at(0), {}, executor);
  EXPECT_EQ(executor.parts_run, 3);
}

TEST(Threads, InsideThePoolDoNotWaitForEachOther) {
  Eigen::ThreadPool pool(2);
  Eigen::Barrier done(1);
  std::atomic<int> inside{0};
  pool.Schedule([&] {
    inside = ThreadPoolExecutor(pool).concurrency();
    done.Notify();
  });
  done.Wait();
  EXPECT_EQ(inside, 1);
  EXPECT_EQ(ThreadPoolExecutor(pool).concurrency(), 2);
}

/// Flips flush-to-zero where we know how, and the rounding mode everywhere.
void change_floating_point_modes() {
  std::fesetround(FE_UPWARD);
#if POSENC_DETAIL_SSE2
  _mm_setcsr(_mm_getcsr() ^ 0x8040U);
#elif POSENC_DETAIL_NEON
  std::uint64_t control = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(control));
  __asm__ volatile("msr fpcr, %0" : : "r"(control ^ 1U << 24U));
#endif
}

TEST(Threads, TakeOnTheCallersFloatingPointModes) {
  Eigen::ThreadPool pool(2);
  const RoPE<float> rope(64, Pairing::Interleaved);
  Floats x = uniform(512, 512);
  x.leftCols(8).setConstant(std::bit_cast<float>(0x0012'3456));  // subnormal
  const Floats usual = applied(rope, x, starting_at(5));
  const detail::FloatModes saved;
  change_floating_point_modes();
  const Floats alone = applied(rope, x, starting_at(5));
  const Floats shared = applied(rope, x, starting_at(5), Heads{}, ThreadPoolExecutor(pool));
  saved.adopt();
  EXPECT_FALSE(same_bits(alone, usual));
  EXPECT_TRUE(same_bits(shared, alone));

  Eigen::Barrier done(8);
  std::atomic<int> changed{0};
  for (int i = 0; i < 8; ++i) {
    pool.Schedule([&] {
      changed += std::fegetround() == FE_TONEAREST ? 0 : 1;
      done.Notify();
    });
  }
  done.Wait();
  EXPECT_EQ(changed, 0) << "workers get their own modes back";
}

TEST(Threads, ShareAnEncoderAndARotation) {
  const RoPE<float> rope(64, Pairing::Halves, {.scaling = DynamicNtkScaling{2, 100}});
  const auto rotation = rope.rotation(starting_at(9), 50);
  const Floats x = uniform(50, 128);
  const Floats expected = applied(rope, x, starting_at(9));
  const auto work = [&] {
    for (int round = 0; round < 20; ++round) {
      static_cast<void>(rope.for_length(200 + round));
      EXPECT_TRUE(same_bits(applied(rope, x, starting_at(9)), expected));
      EXPECT_TRUE(same_bits(applied(rotation, x), expected));
    }
  };
  std::thread other(work);
  work();
  other.join();
}

/// Every call that promises not to allocate, on the widest heads and in every kind of layout.
struct HotCalls {
  const RoPE<double> rope{4096, Pairing::Halves, {.rotary_dim = 4090}};
  const SinusoidalPE<double> sinusoidal{4096};
  const LearnedPE<double> learned = LearnedPE<double>::random(9, 4096);
  const ALiBi<double> alibi{4};
  const T5Bias<double> t5{uniform<double>(32, 1), T5Direction::Causal};
  Rotation<double> rotation = rope.rotation(starting_at(0), 9);
  Doubles rows = uniform<double>(9, 4096);
  Eigen::MatrixXd columns = rows;
  Ids ids{8, 7, 6, 5, 4, 3, 2, 1, 0};

  void operator()() {
    on(rows);
    on(columns);
    rope.apply_to(rows, columns, ids);
    rope.encode_qk(rows, columns, ids);
  }

  template <class X>
  void on(X& x) {
    rope.apply(x, ids);
    rope.shift(x, -3);
    rope.backward(x, ids);
    rope.refill(rotation, ids);
    rotation.apply(x);
    sinusoidal.apply(x, ids);
    learned.apply(x, ids);
    alibi.apply(x, 0, ids, starting_at(0));
    t5.apply(x, 0, ids, starting_at(0));
  }
};

TEST(Memory, HotCallsDoNotAllocate) {
  HotCalls calls;
  EXPECT_EQ(allocations_in(std::ref(calls)), 0);
  EXPECT_GT(allocations_in([] { static_cast<void>(RoPE<float>(8, Pairing::Halves)); }), 0)
      << "the counter counts";
}

TEST(Memory, ThePoolAdapterDoesNotAllocate) {
  Eigen::ThreadPool pool(2);
  const RoPE<float> rope(64, Pairing::Halves);
  Floats x = uniform(512, 512);
  EXPECT_EQ(allocations_in([&] { rope.apply(x, starting_at(0), {}, ThreadPoolExecutor(pool)); }),
            0);
}

#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
TEST(Memory, HotCallsUseABoundedStack) {
  HotCalls calls;
  calls();  // the dynamic linker's first look-ups have their own appetite
  constexpr unsigned char unused = 0xA5;
  detail::AlignedVector<unsigned char> stack(std::size_t{1} << 21U, unused);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstack(&attributes, stack.data(), stack.size()), 0);
  pthread_t thread{};
  const auto run = [](void* work) -> void* {
    (*static_cast<HotCalls*>(work))();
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
