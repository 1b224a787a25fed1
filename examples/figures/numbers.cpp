// The numbers behind the pictures. Each line is: picture, tab, series, tab, values.
#include <cmath>
#include <cstdint>
#include <exception>
#include <iostream>
#include <numbers>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <posenc/posenc.hpp>

namespace {

using Eigen::Index;
using posenc::Pairing;
using posenc::starting_at;
using Matrix = posenc::RowMatrix<float>;

constexpr std::int64_t starts[] = {0, 1'000, 1'000'000'000};
constexpr Index offsets = 100;

template <class Values>
void print(const std::string& picture, const std::string& series, const Values& values) {
  std::cout << picture << '\t' << series << '\t';
  for (const auto value : values) std::cout << value << ' ';
  std::cout << '\n';
}

Matrix gaussian(Index rows, Index cols, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  return Matrix::NullaryExpr(rows, cols, [&] { return normal(random); });
}

void sinusoidal_table() {
  const Matrix table = posenc::SinusoidalPE<float>(128).table(200);
  for (Index channel = 0; channel < table.cols(); ++channel)
    print("sinusoidal-table", std::to_string(channel), table.col(channel));
}

void waves() {
  const Eigen::VectorXd positions = Eigen::VectorXd::LinSpaced(1001, 0.0, 100.0);
  Matrix table(positions.size(), 128);
  posenc::SinusoidalPE<float>(128).fill(table, positions);
  print("waves", "position", positions);
  for (const Index channel : {0, 1, 16, 17, 32, 33, 60, 61})
    print("waves", std::to_string(channel), table.col(channel));
}

void clock_hands() {
  const posenc::RoPE<float> rope(16, Pairing::Interleaved, {.base = 100.0});
  for (const int position : {0, 1, 2, 8, 32}) {
    Matrix hands = Eigen::RowVector2f(1.0f, 0.0f).replicate(1, 8);
    rope.apply(hands, starting_at(position));
    print("clock-hands", std::to_string(position), hands.row(0));
  }
}

void scores_by_offset() {
  const posenc::SinusoidalPE<float> sinusoidal(128);
  const posenc::RoPE<float> rope(64, Pairing::Interleaved);
  const Matrix zeros = Matrix::Zero(offsets + 1, 128);
  const Matrix q = gaussian(1, 64, 1);
  const Matrix keys = gaussian(1, 64, 2).replicate(offsets + 1, 1);
  for (const std::int64_t start : starts) {
    const posenc::Positions at = starting_at(start);
    const Matrix dots = posenc::attention_scores(sinusoidal, zeros.topRows(1), zeros, at, at);
    const Matrix scores = posenc::attention_scores(rope, q, keys, at, at);
    print("sinusoidal-dot", std::to_string(start), dots.row(0));
    print("rope-score", std::to_string(start), scores.row(0));
  }
}

void wavelengths() {
  constexpr std::int64_t trained = 4096;
  constexpr double factor = 8.0;
  const auto print_under = [](const char* name, const posenc::Scaling& scaling) {
    const auto rope =
        posenc::RoPE<float>(128, Pairing::Halves, {.scaling = scaling}).for_length(4 * trained);
    std::vector<double> lengths;
    for (const double frequency : rope.frequencies())
      lengths.push_back(2 * std::numbers::pi / frequency);
    print("wavelengths", name, lengths);
  };
  print_under("none", {});
  print_under("linear", posenc::LinearScaling{.factor = factor});
  print_under("NTK", posenc::NtkScaling{.alpha = factor});
  print_under("dynamic NTK at 16,384",
              posenc::DynamicNtkScaling{.factor = factor, .trained_length = trained});
  print_under("YaRN", posenc::YarnScaling{.factor = factor, .trained_length = trained});
  print_under("Llama 3", posenc::Llama3Scaling{.factor = factor, .trained_length = trained});
}

void decay() {
  constexpr Index samples = 50'000;
  const posenc::RoPE<float> rope(64, Pairing::Interleaved);
  std::set<int> distances{0};
  for (int step = 0; step <= 12 * 16; ++step)
    distances.insert(static_cast<int>(std::lround(std::exp2(step / 16.0))));
  print("decay", "distance", distances);

  const auto print_mean_score = [&](const char* name, const Matrix& q, const Matrix& k) {
    std::vector<double> means;
    Matrix moved;
    for (const int distance : distances) {
      rope.shift(moved = k, distance);
      means.push_back(q.cwiseProduct(moved).rowwise().sum().cwiseAbs().cast<double>().mean());
    }
    print("decay", name, means);
  };
  const Matrix q = gaussian(samples, 64, 1);
  const Matrix k = gaussian(samples, 64, 2);
  print_mean_score("independent, mean 0", q, k);
  print_mean_score("k = q", q, q);
  print_mean_score("independent, mean 1", q.array() + 1.0f, k.array() + 1.0f);

  std::vector<double> bounds;
  bounds.reserve(distances.size());
  for (const int distance : distances)
    bounds.push_back(posenc::roformer_bound(rope.frequencies(), distance));
  print("decay", "roformer_bound", bounds);
}

/// Each series is one square image, row by row.
void grid() {
  constexpr Index side = 24;
  const Matrix table = posenc::sinusoidal_grid<float>(64, {side, side});
  print("grid", "sine table, channel 2: by column", table.col(2));
  print("grid", "sine table, channel 34: by row", table.col(34));

  const posenc::RoPE<float> rope(64, Pairing::Halves,
                                 {.base = 100.0, .axes = posenc::Axes::axial()});
  const auto ids = posenc::grid_positions({side, side});
  Matrix patches = Matrix::Constant(side * side, 64, 0.125F);
  rope.apply(patches, posenc::on_axes(ids));
  const Eigen::VectorXf scores = patches * patches.row(8 * side + 14).transpose();
  print("grid", "axial RoPE, k = q: score with patch (8, 14)", scores);
}

}  // namespace

int main() {
  try {
    sinusoidal_table();
    waves();
    clock_hands();
    scores_by_offset();
    wavelengths();
    decay();
    grid();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
