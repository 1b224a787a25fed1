// Built with -fno-exceptions -fno-rtti, from two files so that a missing `inline` fails to link.
// With no argument it succeeds. With one it passes bad input, which must print and abort.
#include <cmath>
#include <cstdlib>
#include <posenc/posenc.hpp>

#include "encode.hpp"

int main(int argc, char** /*argv*/) {
  const posenc::RoPE<float> rope(2, posenc::Pairing::Halves);
  Eigen::MatrixXf x = Eigen::MatrixXf::Zero(1, 2);
  encode(x, argc > 1 ? 8 : 7, rope);

  // The table's row is (1, 0), which position 7 turns by 7 radians.
  const Eigen::RowVector2f expected(std::cos(7.0F), std::sin(7.0F));
  return x.isApprox(expected) ? EXIT_SUCCESS : EXIT_FAILURE;
}
