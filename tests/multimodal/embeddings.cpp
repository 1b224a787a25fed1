// Timestep embeddings and resized grids, written as docs/multimodal.md gives them.
#include <posenc/posenc.hpp>
#include <vector>

#include "cases.hpp"

namespace {

using multimodal::Json;
using multimodal::Matrix;
using multimodal::matrix_of;
using posenc::Grid;
using posenc::Index;
using posenc::Interpolation;
using posenc::Pairing;
using Learned = posenc::LearnedPE<float>;
using Sinusoidal = posenc::SinusoidalPE<float>;

Grid grid_of(const Json& sides) { return {sides.at(0).get<Index>(), sides.at(1).get<Index>()}; }

Matrix embedded(const Sinusoidal& encoder, const Json& inputs) {
  const auto steps = inputs.at("steps").get<std::vector<float>>();
  Matrix x(std::ssize(steps), encoder.dim());
  encoder.fill(x, steps);
  return x;
}

Matrix timesteps(const Json& inputs) {
  const Sinusoidal encoder(inputs.at("num_channels").get<Index>(),
                           {.base = inputs.at("max_period").get<double>(),
                            .layout = Pairing::Halves,
                            .cosine_first = inputs.at("flip_sin_to_cos").get<bool>(),
                            .frequency_shift = inputs.at("downscale_freq_shift").get<double>(),
                            .scale = inputs.at("scale").get<double>()});
  return embedded(encoder, inputs);
}

Matrix usual_timesteps(const Json& inputs) {
  return embedded(Sinusoidal(256, {.layout = Pairing::Halves, .cosine_first = true}), inputs);
}

Matrix unit_timesteps(const Json& inputs) {
  return embedded(Sinusoidal(256, {.layout = Pairing::Halves, .cosine_first = true, .scale = 1000}),
                  inputs);
}

/// The tables for several new grids, one below the other.
Matrix interpolate(const Json& inputs) {
  const Learned table(matrix_of(inputs.at("table")));
  const bool bilinear = inputs.at("mode").get<std::string>() == "bilinear";
  const posenc::GridResizeOptions options{
      .antialias = inputs.at("antialias").get<bool>(),
      .interpolation = bilinear ? Interpolation::Bilinear : Interpolation::Bicubic,
      .align_corners = inputs.at("align_corners").get<bool>()};
  Matrix all(0, table.dim());
  for (const Json& to : inputs.at("to")) {
    const Learned resized = table.resized_grid(grid_of(inputs.at("from")), grid_of(to), options);
    all.conservativeResize(all.rows() + resized.max_positions(), Eigen::NoChange);
    all.bottomRows(resized.max_positions()) = resized.weights();
  }
  return all;
}

Learned resized(const Json& inputs, const posenc::GridResizeOptions& options) {
  return Learned(matrix_of(inputs.at("table")))
      .resized_grid(grid_of(inputs.at("from")), grid_of(inputs.at("to")), options);
}

Matrix qwen3_vl(const Json& inputs) {
  const Learned table = resized(inputs, {.interpolation = Interpolation::Bilinear,
                                         .align_corners = true,
                                         .merge = inputs.at("merge").get<Index>()});
  const auto frames = inputs.at("frames").get<Index>();
  posenc::PositionBuilder positions;
  for (Index frame = 0; frame < frames; ++frame) positions.append_run(0, table.max_positions());
  Matrix x = Matrix::Zero(positions.tokens(), table.dim());
  table.apply(x, positions);
  return x;
}

Matrix siglip2(const Json& inputs) {
  const Learned table =
      resized(inputs, {.antialias = true, .interpolation = Interpolation::Bilinear});
  posenc::PositionBuilder positions;
  positions.append_mask(inputs.at("pixel_attention_mask").get<std::vector<int>>());
  Matrix x = Matrix::Zero(positions.tokens(), table.dim());
  table.apply(x, positions);
  return x;
}

Matrix dinov2(const Json& inputs) {
  const Learned table = resized(inputs, {.class_rows = 1});
  return table.weights();
}

multimodal::Recipes recipes() {
  return {{"timesteps", timesteps},
          {"usual_timesteps", usual_timesteps},
          {"unit_timesteps", unit_timesteps},
          {"interpolate", interpolate},
          {"qwen3_vl", qwen3_vl},
          {"siglip2", siglip2},
          {"dinov2", dinov2}};
}

}  // namespace

int main(int argc, char** argv) {
  return multimodal::run_cases({argv, static_cast<std::size_t>(argc)}, recipes);
}
