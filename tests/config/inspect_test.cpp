// The inspect example, on files that the test writes.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>
#include <string>
#include <vector>

#include "files.hpp"
#include "inspect.hpp"

namespace config_test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Inspect : public File {
 protected:
  /// All that it prints, to either stream.
  [[nodiscard]] std::string output(int status, std::vector<std::string> flags = {}) const {
    std::ostringstream printed;
    flags.push_back(file.string());
    EXPECT_EQ(inspect::run(flags, printed, printed), status) << printed.str();
    return printed.str();
  }
};

TEST_F(Inspect, ShowsTerminalEscapesAsText) {
  save(R"({"model_type": "x\u001b[2J", "head_dim": 8, "num_hidden_layers": 1,
      "layer_types": ["\u001b[31m_attention"],
      "rope_parameters": {"\u001b[31m_attention": {"rope_theta": 10}}})");
  const std::string printed = output(0, {"--pairing", "halves"});
  EXPECT_THAT(printed, Not(HasSubstr("\x1B")));
  EXPECT_THAT(printed, HasSubstr("x<U+001B>[2J"));
  EXPECT_THAT(printed, HasSubstr("<U+001B>[31m_attention"));
}

TEST_F(Inspect, NamesItsOwnFlagsInErrors) {
  save(R"({"model_type": "novel", "head_dim": 8, "num_hidden_layers": 1, "rope_theta": 10,
      "rope_scaling": {"a.pairing": 2}})");
  EXPECT_THAT(output(1), HasSubstr("set --pairing to halves or interleaved"));
  EXPECT_THAT(output(1, {"--pairing", "halves"}), HasSubstr(R"(name "a.pairing" in --handled)"));
  EXPECT_THAT(output(0, {"--pairing", "halves", "--handled", "a.pairing"}), HasSubstr("novel"));
  EXPECT_THAT(output(1, {"--pairing", "halves", "--layer-type", "x"}),
              HasSubstr("--layer-type must be one of"));
  save(R"({"model_type": "blt"})");
  EXPECT_THAT(output(1), HasSubstr("name one in --sub-config"));
}

}  // namespace
}  // namespace config_test
