// Runs every test once on each instruction set that this CPU has.
#include <gtest/gtest.h>

#include <iostream>
#include <posenc/kernels/instruction_set.hpp>
#include <vector>

namespace {

using posenc::detail::Isa;

class EachInstructionSet : public testing::EmptyTestEventListener {
 public:
  EachInstructionSet() {
    const Isa best = posenc::detail::best_isa();
    sets_.push_back(best);
    if (best == Isa::Avx2) sets_.push_back(Isa::Sse2);
    if (best != Isa::Scalar) sets_.push_back(Isa::Scalar);
    if (best == Isa::Sse2) std::cout << "Skipped: avx2, which this CPU or compiler lacks\n";
  }

  [[nodiscard]] int count() const { return static_cast<int>(sets_.size()); }

  void OnTestIterationStart(const testing::UnitTest& /*tests*/, int iteration) override {
    posenc::detail::chosen_isa() = sets_[static_cast<std::size_t>(iteration % count())];
    std::cout << "Instruction set: " << posenc::instruction_set() << '\n';
  }

 private:
  std::vector<Isa> sets_;
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  auto* listener = new EachInstructionSet;
  testing::GTEST_FLAG(repeat) *= listener->count();
  testing::UnitTest::GetInstance()->listeners().Append(listener);
  return RUN_ALL_TESTS();
}
