// One half of the program. Which half depends on the flags that it is compiled with.
#include "encoders.hpp"

namespace {

using RowMajorView = Eigen::Map<Eigen::Matrix<float, -1, -1, Eigen::RowMajor>>;

std::unique_ptr<Encoders> make() {
  // Plain vectors, because Eigen's own allocation is not safe under mixed flags.
  std::vector<float> weights(std::size_t{start + tokens} * channels, 0.25F);
  const posenc::RoPE<float> rope(channels, posenc::Pairing::Interleaved);
  return std::make_unique<Encoders>(Encoders{
      .sinusoidal = posenc::SinusoidalPE<float>(channels),
      .learned = posenc::LearnedPE<float>(RowMajorView(weights.data(), start + tokens, channels)),
      .rope = rope,
      .rotation = rope.rotation(posenc::starting_at(start), tokens),
      .alibi = posenc::ALiBi<float>(12),
  });
}

std::vector<float> use_and_destroy(std::unique_ptr<Encoders> encoders) {
  std::vector<float> values(std::size_t{tokens} * channels);
  RowMajorView x(values.data(), tokens, channels);
  const auto positions = posenc::starting_at(start);
  encoders->sinusoidal.apply(x, positions);
  encoders->learned.apply(x, positions);
  encoders->rope.apply(x, positions);
  encoders->rotation.apply(x);
  encoders->alibi.apply(x, 0, positions, posenc::starting_at(0));
  return values;
}

}  // namespace

#ifdef __AVX2__
const Side avx2_side{sizeof(Encoders), make, use_and_destroy};
#else
const Side baseline_side{sizeof(Encoders), make, use_and_destroy};
#endif
