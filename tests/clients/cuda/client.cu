// Exact tables from posenc, for a GPU kernel of your own.
//
// The kernel and its launch are compiled, but have never run: the project has no GPU. What is
// tested is the tables, and the kernel's arithmetic on the CPU.
#include <cstdio>
#include <posenc/posenc.hpp>

constexpr int head_dim = 128;
constexpr int pairs = head_dim / 2;
constexpr int tokens = 16;

using Floats = posenc::RowMatrix<float>;

__host__ __device__ void rotate_pair(float* q, const float* cos, const float* sin, int token,
                                     int pair) {
  float* head = q + token * head_dim;
  const float x = head[pair];
  const float y = head[pair + pairs];
  head[pair] = x * cos[token * pairs + pair] - y * sin[token * pairs + pair];
  head[pair + pairs] = y * cos[token * pairs + pair] + x * sin[token * pairs + pair];
}

__global__ void rotate(float* q, const float* cos, const float* sin) {
  rotate_pair(q, cos, sin, static_cast<int>(blockIdx.x), static_cast<int>(threadIdx.x));
}

/// All three are in the device's memory.
void launch(float* q, const float* cos, const float* sin) {
  rotate<<<tokens, pairs>>>(q, cos, sin);
}

int main() {
  const posenc::RoPE<float> rope(head_dim, posenc::Pairing::Halves,
                                 {.base = 500000.0, .scaling = posenc::YarnScaling{4, 8192}});
  const posenc::Rotation<float> rotation = rope.rotation(posenc::starting_at(1'000'000), tokens);
  Floats cos(tokens, pairs);
  Floats sin(tokens, pairs);
  rotation.export_tables(cos, sin);

  Floats q = Floats::Random(tokens, head_dim);
  Floats expected = q;
  rotation.apply(posenc::tensor(expected.data(), {.tokens = tokens, .dim = head_dim},
                                posenc::Layout::TokensFirst));
  for (int i = 0; i < tokens * pairs; ++i)
    rotate_pair(q.data(), cos.data(), sin.data(), i / pairs, i % pairs);
  const float error = (q - expected).cwiseAbs().maxCoeff();
  std::printf("the kernel's arithmetic on the exported tables is off by %.2g\n",
              static_cast<double>(error));
  return error < 5e-7F ? 0 : 1;
}
