// Seeded random cases. POSENC_SEED picks the first seed and POSENC_CASES how many run.
#pragma once

#include <cstdlib>

#include "placed.hpp"

namespace test {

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
      const std::array layouts{Axes::blocked(sections), Axes::alternating(sections),
                               Axes::axial(sections)};
      options.axes = layouts[static_cast<std::size_t>(between(0, 2))];
    } else if (pairs % 2 == 0 && one_in(6)) {
      options.axes = Axes::axial_alternating();
    }
    const Index groups = one_of({1, 1, 2, 3});
    if (pairs % groups == 0) options.pairing_groups = groups;
    return RoPE<T>(head_dim, pairing(), options);
  }

 private:
  std::mt19937_64 random_;
};

/// Cuts the work into many parts, and runs them backwards on the calling thread.
struct ManyParts {
  mutable int parts_run = 0;

  [[nodiscard]] static int concurrency() { return 5; }

  void run(int parts, Task task) const {
    for (int part = parts - 1; part >= 0; --part, ++parts_run) task(part);
  }
};

inline std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::strtoull(text, nullptr, 10);
}

inline void for_each_seed(void (*property)(Dice&)) {
  const std::uint64_t first = setting("POSENC_SEED", 1);
  for (std::uint64_t seed = first; seed < first + setting("POSENC_CASES", 60); ++seed) {
    SCOPED_TRACE("POSENC_SEED=" + std::to_string(seed));
    Dice dice(seed);
    property(dice);
    if (testing::Test::HasFailure()) return;
  }
}

}  // namespace test
