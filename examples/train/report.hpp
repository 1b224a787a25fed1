// Accuracies by encoding and length, gathered over seeds.
#pragma once

#include <algorithm>
#include <array>
#include <cstdio>
#include <iomanip>
#include <map>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "task.hpp"

namespace train {

inline constexpr std::array<Index, 3> stretches{1, 2, 4};

class Report {
 public:
  void add(const std::string& encoding, Index stretch, double accuracy) {
    row_for(encoding).by_stretch[stretch].push_back(100 * accuracy);
  }

  void add_refusal(const std::string& encoding, Index stretch, const std::string& message) {
    row_for(encoding).refusals[stretch] = message;
  }

  void print() const {
    std::printf("\nAccuracy in percent: mean (lowest-highest) over the seeds. Chance is %.1f.\n\n",
                100.0 / vocabulary);
    std::printf("%-14s", "tokens");
    for (const Index stretch : stretches) std::printf("%22td", stretch * trained_length);
    for (const Row& row : rows_) {
      std::printf("\n%-14s", row.encoding.c_str());
      for (const Index stretch : stretches) {
        std::printf("%22s", row.refusals.contains(stretch)
                                ? "refused"
                                : summary(row.by_stretch.at(stretch)).c_str());
      }
    }
    std::printf("\n\n");
    for (const Row& row : rows_) {
      for (const auto& [stretch, message] : row.refusals)
        std::printf("%s at %tdx: %s\n", row.encoding.c_str(), stretch, message.c_str());
    }
  }

 private:
  struct Row {
    std::string encoding;
    std::map<Index, std::vector<double>> by_stretch{};
    std::map<Index, std::string> refusals{};
  };

  Row& row_for(const std::string& encoding) {
    for (Row& row : rows_) {
      if (row.encoding == encoding) return row;
    }
    return rows_.emplace_back(Row{encoding});
  }

  static std::string summary(const std::vector<double>& values) {
    const auto [lowest, highest] = std::minmax_element(values.begin(), values.end());
    const double mean =
        std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    std::ostringstream text;
    text << std::fixed << std::setprecision(1) << mean << " (" << *lowest << '-' << *highest << ')';
    return text.str();
  }

  std::vector<Row> rows_;
};

}  // namespace train
