// Succeeds if posenc turns (1, 0) by one radian at position 1.
#include <cmath>
#include <cstdlib>
#include <posenc/posenc.hpp>

int main() {
  Eigen::RowVector2f pair(1.0F, 0.0F);
  const posenc::RoPE<float> rope(2, posenc::Pairing::Interleaved);
  rope.apply(pair, posenc::starting_at(1));
  return pair.isApprox(Eigen::RowVector2f(std::cos(1.0F), std::sin(1.0F))) ? EXIT_SUCCESS
                                                                           : EXIT_FAILURE;
}
