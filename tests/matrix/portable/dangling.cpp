// clang's -verify checks that exactly the marked lines draw a diagnostic.
#include <posenc/posenc.hpp>
#include <span>
#include <vector>

namespace {

struct Unmovable {
  Unmovable() = default;
  Unmovable(Unmovable&&) = delete;

  [[maybe_unused]] static int concurrency() { return 1; }
  [[maybe_unused]] static void run(int /*parts*/, posenc::Task /*task*/) {}
};

// clang-format off
[[maybe_unused]] void borrow(const std::vector<int>& ids, const Eigen::MatrixXi& axes, Eigen::MatrixXf& cache) {
  [[maybe_unused]] const auto of_slots = posenc::at_slots(cache, std::span(ids));
  [[maybe_unused]] const posenc::Positions of_span = std::span(ids);
  [[maybe_unused]] const posenc::Positions of_block = posenc::on_axes(axes.topRows(1));
#ifdef DANGLING
  [[maybe_unused]] const posenc::Positions listed = std::vector<int>{1};  // expected-error {{temporary}}
  [[maybe_unused]] const posenc::Positions matrix = posenc::on_axes(Eigen::MatrixXi(axes));  // expected-error {{temporary}}
  [[maybe_unused]] const posenc::Positions built = posenc::PositionBuilder();  // expected-error {{temporary}}
  [[maybe_unused]] const posenc::Executor executor = Unmovable();  // expected-error {{temporary}}
  [[maybe_unused]] const auto slots = posenc::at_slots(cache, std::vector<int>{1});  // expected-error {{temporary}}
#endif
}
// clang-format on

}  // namespace
