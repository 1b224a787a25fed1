// Each function is right as it stands, and goes wrong in one way when MISTAKES is defined.
#include <posenc/posenc.hpp>

// NOLINTBEGIN(misc-use-internal-linkage): nothing calls these, which -Wall forbids of a static.
namespace misuse {

using RoPE = posenc::RoPE<float>;

void const_matrix(const RoPE& rope, Eigen::MatrixXf& x) {
#ifdef MISTAKES
  const auto& q = x;
#else
  auto& q = x;
#endif
  rope.apply(q, posenc::starting_at(0));
}

void no_direct_access(const RoPE& rope, Eigen::MatrixXf& x) {
#ifdef MISTAKES
  rope.apply(x.reverse(), posenc::starting_at(0));
#else
  rope.apply(x.transpose(), posenc::starting_at(0));
#endif
}

void wrong_matrix_scalar(const RoPE& rope) {
#ifdef MISTAKES
  Eigen::MatrixXd x(1, 8);
#else
  Eigen::MatrixXf x(1, 8);
#endif
  rope.apply(x, posenc::starting_at(0));
}

void wrong_encoder_scalar() {
#ifdef MISTAKES
  const posenc::RoPE<int> rope(8, posenc::Pairing::Halves);
#else
  const posenc::RoPE<float> rope(8, posenc::Pairing::Halves);
#endif
}

void integer_as_positions(const RoPE& rope, Eigen::MatrixXf& x) {
#ifdef MISTAKES
  rope.apply(x, 5);
#else
  rope.apply(x, posenc::starting_at(5));
#endif
}

void matrix_as_positions(const RoPE& rope, Eigen::MatrixXf& x, const Eigen::MatrixXi& ids) {
#ifdef MISTAKES
  rope.apply(x, ids);
#else
  rope.apply(x, posenc::on_axes(ids));
#endif
}

struct Halving {
  using Scalar = float;
  static constexpr posenc::ActsOn acts_on = posenc::ActsOn::Embeddings;

#ifdef MISTAKES
  static void encode_embedding(auto& x, posenc::Positions /*positions*/) { x /= 2; }
#else
  static void encode_embeddings(auto& x, posenc::Positions /*positions*/) { x /= 2; }
#endif
};

void misspelt_hook(Eigen::MatrixXf& x) {
  posenc::encode_embeddings(Halving{}, x, posenc::starting_at(0));
}

auto span_of_temporary(const RoPE& rope) {
#ifdef MISTAKES
  return rope.for_length(4096).frequencies();
#else
  return rope.frequencies();
#endif
}

auto view_of_temporary(const Eigen::MatrixXf& weights) {
#ifdef MISTAKES
  return posenc::LearnedPE<float>::view(Eigen::Ref<const posenc::RowMatrix<float>>(weights));
#else
  return posenc::LearnedPE<float>::view(weights.topRows(4));
#endif
}

void const_tensor(const RoPE& rope, std::vector<float>& x) {
#ifdef MISTAKES
  const float* data = x.data();
#else
  float* data = x.data();
#endif
  rope.apply(posenc::tensor(data, {.dim = 8}, posenc::Strides{}), posenc::starting_at(0));
}

auto unnamed_format(std::uint16_t* data) {
#ifdef MISTAKES
  return posenc::tensor(data, {.dim = 8}, posenc::Strides{});
#else
  return posenc::tensor<Eigen::half>(data, {.dim = 8}, posenc::Strides{});
#endif
}

auto wrong_format(std::uint16_t* data) {
#ifdef MISTAKES
  return posenc::tensor<float>(data, {.dim = 8}, posenc::Strides{});
#else
  return posenc::tensor<Eigen::bfloat16>(data, {.dim = 8}, posenc::Strides{});
#endif
}

auto unnamed_sizes(float* data) {
#ifdef MISTAKES
  return posenc::tensor(data, {2, 8, 16, 64}, posenc::Layout::HeadsFirst);
#else
  return posenc::tensor(data, {.batch = 2, .tokens = 16, .heads = 8, .dim = 64},
                        posenc::Layout::HeadsFirst);
#endif
}

void no_pairing() {
#ifdef MISTAKES
  const RoPE rope(8);
#else
  const RoPE rope(8, posenc::Pairing::Interleaved);
#endif
}

}  // namespace misuse
// NOLINTEND(misc-use-internal-linkage)
