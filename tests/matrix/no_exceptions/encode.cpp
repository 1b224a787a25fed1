#include "encode.hpp"

void encode(Eigen::MatrixXf& x, int position, const posenc::RoPE<float>& rope) {
  const Eigen::MatrixXf weights = Eigen::RowVector2f(1.0F, 0.0F).replicate(8, 1);
  posenc::LearnedPE<float>(weights).apply(x, posenc::starting_at(position));
  rope.apply(x, posenc::starting_at(position));
}
