#pragma once

#include <posenc/posenc.hpp>

/// Adds a row of a learned table with 8 positions, then rotates.
void encode(Eigen::MatrixXf& x, int position, const posenc::RoPE<float>& rope);
