// A CUDA kernel that takes its sines and cosines from posenc, held to posenc's own result.
// Without a GPU, the kernel's arithmetic runs on the CPU, and the output says so.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <thrust/device_vector.h>

#include <cstdint>
#include <cstdio>
#include <posenc/posenc.hpp>

namespace {

constexpr int tokens = 512;
constexpr int heads = 8;
constexpr int head_dim = 128;
constexpr int pairs = head_dim / 2;

using Table = posenc::RowMatrix<float>;

/// One product is rounded and the other is fused, as in posenc, so that the bits can be the same.
template <class Stored>
__host__ __device__ void rotate_pair(Stored* q, const float* cos, const float* sin, int head_row,
                                     int pair) {
  Stored* head = q + head_row * head_dim;
  const int angle = head_row / heads * pairs + pair;
  const float x = head[pair];
  const float y = head[pair + pairs];
  head[pair] = fmaf(x, cos[angle], y * -sin[angle]);
  head[pair + pairs] = fmaf(y, cos[angle], x * sin[angle]);
}

template <class Stored>
__global__ void rotate_heads(Stored* q, const float* cos, const float* sin) {
  rotate_pair(q, cos, sin, static_cast<int>(blockIdx.x), static_cast<int>(threadIdx.x));
}

template <class Stored>
void rotate_on_gpu(Stored* q, const Table& cos, const Table& sin) {
  thrust::device_vector<Stored> data(q, q + tokens * heads * head_dim);
  const thrust::device_vector<float> cos_table(cos.data(), cos.data() + cos.size());
  const thrust::device_vector<float> sin_table(sin.data(), sin.data() + sin.size());
  rotate_heads<<<tokens * heads, pairs>>>(data.data().get(), cos_table.data().get(),
                                          sin_table.data().get());
  thrust::copy(data.begin(), data.end(), q);
}

template <class Stored>
void rotate_on_cpu(Stored* q, const Table& cos, const Table& sin) {
  for (int i = 0; i < tokens * heads * pairs; ++i)
    rotate_pair(q, cos.data(), sin.data(), i / pairs, i % pairs);
}

/// `Stored` is CUDA's name for the format that Eigen calls `Scalar`.
template <class Scalar, class Stored>
bool agrees(const char* format, const posenc::RoPE<float>& rope, std::int64_t first, bool on_gpu) {
  Table cos(tokens, pairs);
  Table sin(tokens, pairs);
  rope.rotation(posenc::starting_at(first), tokens).export_tables(cos, sin);

  posenc::RowMatrix<Scalar> q = Table::Random(tokens, heads * head_dim).cast<Scalar>();
  posenc::RowMatrix<Scalar> expected = q;
  rope.apply(expected, posenc::starting_at(first));
  (on_gpu ? rotate_on_gpu<Stored> : rotate_on_cpu<Stored>)(reinterpret_cast<Stored*>(q.data()), cos,
                                                           sin);

  const Table error = (q.template cast<float>() - expected.template cast<float>()).cwiseAbs();
  const auto differing = static_cast<long long>((error.array() != 0.0F).count());
  std::printf("%s from position %lld: %lld of %lld values differ, by at most %.2g\n", format,
              static_cast<long long>(first), differing, static_cast<long long>(error.size()),
              static_cast<double>(error.maxCoeff()));
  if (posenc::instruction_set() != "sse2" && posenc::instruction_set() != "scalar")
    return differing == 0;
  // These two do not fuse, so a value may round the other way. None is as large as 2.
  return error.maxCoeff() <= static_cast<float>(Eigen::NumTraits<Scalar>::epsilon()) * 2;
}

}  // namespace

int main() {
  cudaDeviceProp gpu{};
  const bool on_gpu = cudaGetDeviceProperties(&gpu, 0) == cudaSuccess;
  std::printf("The kernel runs on %s, and posenc on %s.\n",
              on_gpu ? gpu.name : "the CPU, since there is no GPU",
              posenc::instruction_set().data());

  const posenc::RoPE<float> rope(head_dim, posenc::Pairing::Halves,
                                 {.base = 500000.0, .scaling = posenc::YarnScaling{4, 8192}});
  bool all = true;
  for (const std::int64_t first : {0LL, 1'000'000LL, 1LL << 40}) {
    all &= agrees<float, float>("fp32", rope, first, on_gpu);
    all &= agrees<Eigen::half, __half>("fp16", rope, first, on_gpu);
    all &= agrees<Eigen::bfloat16, __nv_bfloat16>("bf16", rope, first, on_gpu);
  }
  return all ? 0 : 1;
}
