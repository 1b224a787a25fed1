// The encoders and their identities. Every number that it prints is computed.
#include <cmath>
#include <cstdio>
#include <exception>
#include <numbers>
#include <posenc/posenc.hpp>
#include <string>

#include "numpy_normal.hpp"

namespace {

using Matrix = posenc::RowMatrix<double>;
using posenc::Index;
using posenc::Pairing;
using posenc::starting_at;

void print_row(const char* label, const Matrix& values, int decimals = 4) {
  std::printf("  %-34s", label);
  for (Index i = 0; i < values.size(); ++i) std::printf(" %8.*f", decimals, values(i));
  std::printf("\n");
}

void sinusoidal_identities() {
  std::puts("\nSinusoidal, d = 128");
  const posenc::SinusoidalPE<double> pe(128);
  const Matrix table = pe.table(64);
  print_row("PE(0), first channels", table.row(0).head(6));
  print_row("PE(1), first channels", table.row(1).head(6));
  std::printf("  Channel 60 repeats every %.4f positions.\n",
              2 * std::numbers::pi / pe.frequencies()[30]);

  std::puts("\nA fixed matrix moves any position: PE(p + k) = R_k PE(p)");
  print_row("pair 20 of R_9 PE(15)",
            (pe.shift_matrix(9) * table.row(15).transpose()).segment(40, 2));
  print_row("pair 20 of PE(24)", table.row(24).segment(40, 2));

  std::puts("\nPE(p) . PE(p + k) depends only on k, here 0 to 4");
  for (const int p : {5, 20, 40}) {
    print_row(("from p = " + std::to_string(p)).c_str(),
              table.row(p) * table.middleRows(p, 5).transpose(), 3);
  }
  print_row("sum of cos(k w)",
            Eigen::RowVectorXd::NullaryExpr(5, [&](Index k) { return pe.dot_at_offset(k); }), 3);
  const Matrix narrow = posenc::SinusoidalPE<double>(64).table(38);
  std::printf("  At d = 64, PE(10) . PE(17) = %.4f and PE(30) . PE(37) = %.4f.\n",
              narrow.row(10).dot(narrow.row(17)), narrow.row(30).dot(narrow.row(37)));

  std::puts("\nIt falls with k only as a trend");
  for (const int dim : {64, 128, 512}) {
    const posenc::SinusoidalPE<double> wide(dim);
    int rise = 1;
    while (wide.dot_at_offset(rise) <= wide.dot_at_offset(rise - 1)) ++rise;
    int negative = 0;
    while (wide.dot_at_offset(negative) >= 0) ++negative;
    std::printf("  d = %3d: first rises at k = %d, first negative at k = %d\n", dim, rise,
                negative);
  }
}

void rope_identities() {
  std::puts("\nRoPE, d = 64: a score depends only on the distance, and lengths are kept");
  const posenc::RoPE<double> rope(64, Pairing::Interleaved);
  Matrix q = numpy_normal(0, 64);
  const Matrix k = numpy_normal(1, 64);
  for (const int at : {5, 20, 1'000'000'005}) {
    std::printf("  q at %d, k at %d: %.4f\n", at, at - 3,
                attention_scores(rope, q, k, starting_at(at), starting_at(at - 3))(0));
  }
  std::printf("  |q| = %.4f, ", q.norm());
  rope.apply(q, starting_at(7));
  std::printf("and at position 7, %.4f\n", q.norm());
}

void decay() {
  constexpr Index samples = 200'000;
  const posenc::RoPE<double> rope(64, Pairing::Interleaved);
  const Matrix q = numpy_normal(2, samples * 64);  // one token, whose heads are the samples
  const Matrix k = numpy_normal(3, samples * 64);
  const Eigen::RowVectorXd distances{{0, 1, 4, 16, 64, 256, 1024, 4096}};
  const auto mean_score = [&](const Matrix& queries, const Matrix& keys) -> Matrix {
    Matrix moved(1, queries.cols());
    return distances.unaryExpr([&](double distance) {
      rope.apply_to(queries, moved, starting_at(distance));
      moved.array() *= keys.array();
      return Eigen::Map<Matrix>(moved.data(), samples, 64).rowwise().sum().cwiseAbs().mean();
    });
  };
  std::puts("\nRoPE's mean |score| decays only if q and k have something in common (d = 64)");
  print_row("distance", distances, 0);
  print_row("independent", mean_score(q, k), 2);
  print_row("k = q", mean_score(q, q), 2);
  print_row("independent, mean 1", mean_score(q.array() + 1, k.array() + 1), 2);
  print_row("RoFormer's bound", distances.unaryExpr([&](double d) {
    return posenc::roformer_bound(rope.frequencies(), d);
  }));
  const posenc::SinusoidalPE<double> pe(64);
  print_row("sinusoidal PE . PE",
            distances.unaryExpr([&](double d) { return pe.dot_at_offset(d); }));
  // Given k, the score is normal with deviation |k|, and |k| follows a chi distribution.
  std::printf("  For independent q and k it is exactly %.4f.\n",
              2 * std::tgamma(32.5) / std::tgamma(32.0) / std::sqrt(std::numbers::pi));
}

/// One head of self-attention, written once for every encoder.
template <posenc::PositionEncoder Encoder>
Matrix attend(const Encoder& pe, Matrix x) {
  const posenc::Positions positions = starting_at(0);
  posenc::encode_embeddings(pe, x, positions);
  Matrix q = x;
  Matrix k = x;
  posenc::encode_qk(pe, q, k, positions);
  Matrix scores = q * k.transpose() / static_cast<double>(x.cols());
  posenc::bias_scores(pe, scores, 0, positions, positions);
  Matrix weights = scores.array().exp();
  weights.array().colwise() /= weights.rowwise().sum().array().eval();
  return weights * x;
}

template <posenc::PositionEncoder Encoder>
void try_encoder(const char* name, const Encoder& pe) {
  const Matrix x = numpy_normal(4, 6 * Index{16}).reshaped<Eigen::RowMajor>(6, 16);
  const Eigen::PermutationMatrix<6> shuffle(Eigen::Vector<int, 6>(2, 0, 5, 1, 3, 4));
  const double change = (attend(pe, shuffle * x) - shuffle * attend(pe, x)).cwiseAbs().maxCoeff();
  std::printf("  %-11s %.4f  %-26s", name, change,
              change < 1e-12 ? "the output only permutes" : "order matters");
  try {
    std::printf("%.1e\n", posenc::check_offset_invariance(pe, x, x, 1'000'000'000).max_drift);
  } catch (const posenc::Error& error) {
    std::printf("refused:\n    %s\n", error.what());
  }
}

void one_attention_function() {
  std::puts("\nOne attention function under each encoder");
  std::printf("  %-11s %-34s%s\n", "", "effect of shuffling the tokens",
              "drift of the scores at offset 10^9");
  try_encoder("NoPE", posenc::NoPE<double>{});
  try_encoder("sinusoidal", posenc::SinusoidalPE<double>(16));
  try_encoder("RoPE", posenc::RoPE<double>(16, Pairing::Halves));
  try_encoder("ALiBi", posenc::ALiBi<double>(8));
  try_encoder("learned", posenc::LearnedPE<double>::random(512, 16, {.stddev = 1.0}));
  const Matrix nothing = Matrix::Zero(6, 16);
  std::printf("  Sinusoidal drifts by its cross terms with the content: on zeros, it is %.1e.\n",
              posenc::check_offset_invariance(posenc::SinusoidalPE<double>(16), nothing, nothing,
                                              1'000'000'000)
                  .max_drift);
}

}  // namespace

int main() try {
  std::printf("posenc, on %s\n", std::string(posenc::instruction_set()).c_str());
  sinusoidal_identities();
  rope_identities();
  decay();
  one_attention_function();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
