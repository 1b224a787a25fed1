// Axial RoPE and sine tables of diffusion models. docs/multimodal.md refers users to these recipes.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <posenc/posenc.hpp>
#include <vector>

#include "cases.hpp"

namespace {

using multimodal::Json;
using multimodal::Matrix;
using posenc::Axes;
using posenc::AxisCoordinates;
using posenc::Grid;
using posenc::grid_positions;
using posenc::Index;
using posenc::NtkScaling;
using posenc::OriginAt;
using posenc::Pairing;
using posenc::sinusoidal_grid;
using Rope = posenc::RoPE<float>;

Grid grid_of(const Json& in) { return {in.at("rows").get<Index>(), in.at("cols").get<Index>()}; }

Index frames_of(const Json& in) { return in.at("frames").get<Index>(); }

/// Only the listed tokens are compared, so that a case of real size can be recorded.
Matrix sampled(const Matrix& all, const Json& in) {
  return all(in.at("tokens").get<std::vector<Index>>(), Eigen::seqN(0, all.cols()));
}

/// Every token has the same query.
Matrix queries(const Json& in, Index tokens) {
  return multimodal::matrix_of(in.at("query")).replicate(tokens, 1);
}

Matrix rotated(const Rope& rope, const posenc::RowMatrix<double>& ids, const Json& in) {
  Matrix q = queries(in, ids.rows());
  rope.apply(q, posenc::on_axes(ids));
  return sampled(q, in);
}

Matrix flux(const Json& in) {
  const Rope rope(128, Pairing::Interleaved, {.axes = Axes::axial({8, 28, 28})});
  const auto text = in.at("text").get<Index>();
  return rotated(rope, grid_positions(grid_of(in), {.frames = 1, .tokens_before = text}), in);
}

Matrix wan(const Json& in) {
  const Rope rope(128, Pairing::Interleaved, {.axes = Axes::axial({22, 21, 21})});
  return rotated(rope, grid_positions(grid_of(in), {.frames = frames_of(in)}), in);
}

Matrix hunyuan_video(const Json& in) {
  const Rope rope(128, Pairing::Interleaved, {.base = 256, .axes = Axes::axial({8, 28, 28})});
  return rotated(rope, grid_positions(grid_of(in), {.frames = frames_of(in)}), in);
}

/// CogVideoX 1.0 spreads a side of n patches over a region of the grid that it was trained on.
AxisCoordinates spread(const Json& region, Index patches) {
  const auto start = region.at(0).get<double>();
  const auto stop = region.at(1).get<double>();
  const auto n = static_cast<double>(patches);
  return {.origin = start, .step = stop / n - start / (n - 1)};
}

Matrix cogvideox(const Json& in) {
  const Rope rope(64, Pairing::Interleaved, {.axes = Axes::axial({8, 12, 12})});
  const Grid grid = grid_of(in);
  posenc::GridOptions options{.frames = frames_of(in)};
  if (in.contains("region")) {
    options.rows = spread(in.at("region").at(0), grid.rows);
    options.cols = spread(in.at("region").at(1), grid.cols);
  }
  return rotated(rope, grid_positions(grid, options), in);
}

/// The image's tokens, and then the text's.
Matrix qwen_image(const Json& in) {
  const Rope rope(128, Pairing::Interleaved, {.axes = Axes::axial({8, 28, 28})});
  const Grid grid = grid_of(in);
  const AxisCoordinates centred{.origin_at = OriginAt::SecondHalf};
  const auto ids = grid_positions(grid, {.rows = centred, .cols = centred, .frames = 1});
  const auto text = in.at("text").get<Index>();
  Matrix q = queries(in, ids.rows() + text);
  rope.apply(q.topRows(ids.rows()), posenc::on_axes(ids));
  rope.apply(q.bottomRows(text), posenc::starting_at(std::max(grid.rows, grid.cols) / 2));
  return sampled(q, in);
}

Matrix cosmos(const Json& in) {
  const auto scale = in.at("rope_scale").get<std::vector<double>>();
  const Rope rope(128, Pairing::Halves,
                  {.axes = Axes::axial({22, 21, 21}),
                   .axis_scalings = {NtkScaling{scale.at(0)}, NtkScaling{scale.at(1)},
                                     NtkScaling{scale.at(2)}}});
  const AxisCoordinates time{.step = 24 / in.at("fps").get<double>()};
  return rotated(rope, grid_positions(grid_of(in), {.frames = frames_of(in), .time = time}), in);
}

Matrix ltx2(const Json& in) {
  constexpr int heads = 2;
  constexpr int dim = 64;
  std::vector<double> frequencies(dim / 2 % 3);
  std::vector<int> axes(frequencies.size());
  constexpr int steps = dim / 6;
  for (int step = 0; step < steps; ++step) {
    frequencies.insert(frequencies.end(), 3,
                       std::pow(1e4, step / (steps - 1.0)) * std::numbers::pi / 2);
    axes.insert(axes.end(), {0, 1, 2});
  }
  const bool split = in.at("type") == "split";
  const Rope rope(dim, split ? Pairing::Halves : Pairing::Interleaved,
                  {.scaling = posenc::CustomFrequencies{frequencies},
                   .axes = Axes::of_pairs(axes),
                   .pairing_groups = heads});
  // A patch is 32 of 2,048 pixels. A frame is 8 of 24 * 20 pictures, but the first is only one.
  const AxisCoordinates side{.origin = 32.0 / 2048 - 1, .step = 64.0 / 2048};
  const AxisCoordinates time{.origin = -6.0 / 480 - 1, .step = 16.0 / 480};
  const Grid grid = grid_of(in);
  auto ids =
      grid_positions(grid, {.rows = side, .cols = side, .frames = frames_of(in), .time = time});
  ids.col(0).head(grid.rows * grid.cols).setConstant(1.0 / 480 - 1);
  return rotated(rope, ids, in);
}

Matrix pixart(const Json& in) {
  const AxisCoordinates side{.extent = in.at("base_size").get<double>() /
                                       in.at("interpolation_scale").get<double>()};
  return sampled(
      sinusoidal_grid<float>(in.at("dim").get<Index>(), grid_of(in), {.rows = side, .cols = side}),
      in);
}

Matrix sd3(const Json& in) {
  const auto base_size = in.at("base_size").get<double>();
  const AxisCoordinates side{.origin = base_size / 2,
                             .origin_at = OriginAt::SecondHalf,
                             .step = base_size / in.at("pos_embed_max_size").get<double>()};
  return sampled(
      sinusoidal_grid<float>(in.at("dim").get<Index>(), grid_of(in), {.rows = side, .cols = side}),
      in);
}

Matrix cogvideox_table(const Json& in) {
  const AxisCoordinates side{.step = 1 / in.at("spatial_interpolation_scale").get<double>()};
  const AxisCoordinates time{.step = 1 / in.at("temporal_interpolation_scale").get<double>()};
  return sampled(
      sinusoidal_grid<float>(in.at("dim").get<Index>(), grid_of(in),
                             {.rows = side, .cols = side, .frames = frames_of(in), .time = time}),
      in);
}

multimodal::Recipes recipes() {
  return {{"flux", flux},
          {"wan", wan},
          {"hunyuan_video", hunyuan_video},
          {"cogvideox", cogvideox},
          {"qwen_image", qwen_image},
          {"cosmos", cosmos},
          {"ltx2", ltx2},
          {"pixart", pixart},
          {"sd3", sd3},
          {"cogvideox_table", cogvideox_table}};
}

}  // namespace

int main(int argc, char** argv) {
  return multimodal::run_cases({argv, static_cast<std::size_t>(argc)}, recipes);
}
