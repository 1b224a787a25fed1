// Runs every test once on each instruction set that this CPU has, from the chosen one down.
#include <gtest/gtest.h>

#include <iostream>
#include <posenc/kernels/instruction_set.hpp>
#include <vector>

namespace {

using posenc::detail::Targets;

class EachInstructionSet : public testing::EmptyTestEventListener {
 public:
  EachInstructionSet() {
    const int best = posenc::detail::checked_target("tests");
    for (int row = 0; row < Targets::count; ++row) {
      if (row >= best && Targets::available(row)) {
        rows_.push_back(row);
      } else {
        std::cout << "Skipped: " << Targets::names[row] << '\n';
      }
    }
  }

  [[nodiscard]] int count() const { return static_cast<int>(rows_.size()); }

  void OnTestIterationStart(const testing::UnitTest& /*tests*/, int iteration) override {
    posenc::detail::chosen_target = rows_[static_cast<std::size_t>(iteration % count())];
    std::cout << "Instruction set: " << posenc::instruction_set() << '\n';
  }

 private:
  std::vector<int> rows_;
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  auto* listener = new EachInstructionSet;
  testing::GTEST_FLAG(repeat) *= listener->count();
  testing::UnitTest::GetInstance()->listeners().Append(listener);
  return RUN_ALL_TESTS();
}
