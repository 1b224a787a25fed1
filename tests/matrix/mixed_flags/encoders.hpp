#pragma once

#include <cstddef>
#include <memory>
#include <posenc/posenc.hpp>
#include <vector>

inline constexpr int tokens = 19;
inline constexpr int channels = 42;
inline constexpr int start = 5;

/// Everything in posenc that owns memory.
struct Encoders {
  posenc::SinusoidalPE<float> sinusoidal;
  posenc::LearnedPE<float> learned;
  posenc::RoPE<float> rope;
  posenc::Rotation<float> rotation;
  posenc::ALiBi<float> alibi;
};

// side.cpp is compiled twice, with different -m flags, to define each of these.
struct Side {
  std::size_t encoders_size;
  std::unique_ptr<Encoders> (*make)();
  std::vector<float> (*use_and_destroy)(std::unique_ptr<Encoders>);
};
extern const Side baseline_side;
extern const Side avx2_side;
