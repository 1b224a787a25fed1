// Prints error and offset drift by position, for posenc, ggml and transformers' fp32 formula.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <string>
#include <utility>

#include "work.hpp"

namespace bench {
namespace {

constexpr std::ptrdiff_t tokens = 64;
constexpr std::ptrdiff_t dim = 128;

/// Halves, with every step in the precision of T.
template <class T, class Element>
void rotate_by_formula(const Work& work, Element* x) {
  for (std::ptrdiff_t token = 0; token < tokens; ++token, x += dim) {
    for (std::ptrdiff_t i = 0; i < dim / 2; ++i) {
      const T frequency = 1 / std::pow(static_cast<T>(base), static_cast<T>(2 * i) / dim);
      const T angle = static_cast<T>(work.first_position + token) * frequency;
      const T a = x[i];
      const T b = x[i + dim / 2];
      x[i] = a * std::cos(angle) - b * std::sin(angle);
      x[i + dim / 2] = b * std::cos(angle) + a * std::sin(angle);
    }
  }
}

Run transformers(const Work& work, void* data) {
  return [=] { rotate_by_formula<float>(work, static_cast<float*>(data)); };
}

Work work_at(std::int64_t position) { return {.tokens = tokens, .first_position = position}; }

std::vector<float> rotated(Contender contender, std::vector<float> x, std::int64_t position) {
  contender(work_at(position), x.data())();
  return x;
}

double largest_error(Contender contender, const std::vector<float>& x, std::int64_t position) {
  std::vector<long double> exact(x.begin(), x.end());
  rotate_by_formula<long double>(work_at(position), exact.data());
  const std::vector<float> actual = rotated(contender, x, position);
  long double worst = 0;
  for (std::size_t i = 0; i < x.size(); ++i)
    worst = std::max(worst, std::abs(actual[i] - exact[i]));
  return static_cast<double>(worst);
}

double largest_drift(Contender contender, const std::vector<float>& x, std::int64_t position) {
  const std::vector<float> home = rotated(contender, x, 0);
  const std::vector<float> away = rotated(contender, x, position);
  const auto score = [](const std::vector<float>& rows, std::ptrdiff_t q, std::ptrdiff_t k) {
    return std::inner_product(rows.begin() + q * dim, rows.begin() + (q + 1) * dim,
                              rows.begin() + k * dim, 0.0);
  };
  double worst = 0;
  for (std::ptrdiff_t q = 0; q < tokens; ++q) {
    for (std::ptrdiff_t k = 0; k < q; ++k)
      worst = std::max(worst, std::abs(score(away, q, k) - score(home, q, k)));
  }
  return worst;
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  std::vector<std::pair<const char*, Contender>> contenders{{"posenc", ours},
                                                            {"transformers", transformers}};
#ifdef POSENC_BENCH_PEERS
  contenders.emplace_back("ggml", ggml);
#endif
  std::mt19937 random(0);
  std::vector<float> x(tokens * dim);
  for (float& value : x) value = static_cast<float>(static_cast<double>(random()) * 0x1p-31 - 1.0);

  std::printf("\n### Largest error and score drift\n\n| Position |");
  for (const auto& contender : contenders)
    std::printf(" %s error | %s drift |", contender.first, contender.first);
  std::printf("\n| --- |");
  for (std::size_t i = 0; i < contenders.size(); ++i) std::printf(" --- | --- |");
  for (const int power : {4, 8, 12, 16, 20, 24, 30}) {
    const std::int64_t position = std::int64_t{1} << power;
    std::printf("\n| %s |", std::to_string(position).c_str());
    for (const auto& contender : contenders) {
      std::printf(" %.2g | %.2g |", largest_error(contender.second, x, position),
                  largest_drift(contender.second, x, position));
    }
  }
  std::printf("\n");
}
