// posenc's side of relative.py: the calls that docs/multimodal.md gives for each model.
#include <cmath>
#include <numeric>
#include <posenc/posenc.hpp>
#include <vector>

#include "cases.hpp"

namespace multimodal {
namespace {

using posenc::DistanceOrder;
using posenc::Index;
using posenc::LogitsOf;
using posenc::RelativeLogits;
using posenc::starting_at;

/// The bias of every head, one below the other.
template <class Bias>
Matrix all_heads(const Bias& bias, Index tokens) {
  Matrix scores = Matrix::Zero(bias.heads() * tokens, tokens);
  const posenc::Shape shape{.tokens = tokens, .heads = bias.heads(), .dim = tokens};
  bias.apply(posenc::tensor(scores.data(), shape, posenc::Layout::HeadsFirst), starting_at(0),
             starting_at(0));
  return scores;
}

Matrix window(const Json& in) {
  const posenc::WindowBias<float> bias(matrix_of(in.at("table")), {in.at("height"), in.at("width")},
                                       {.class_token = in.at("class_token")});
  return all_heads(bias, bias.tokens());
}

Matrix mpnet(const Json& in) {
  const posenc::T5Bias<float> bias(matrix_of(in.at("table")), posenc::T5Direction::Bidirectional);
  return all_heads(bias, in.at("tokens"));
}

Matrix scaled_logits(const Matrix& tokens, const Matrix& embeddings, Index terms = 1) {
  return tokens * embeddings.transpose() / std::sqrt(static_cast<float>(terms * tokens.cols()));
}

/// The queries are the last of the keys.
Matrix query_term(const RelativeLogits& relative, const Matrix& logits, Index keys) {
  Matrix scores = Matrix::Zero(logits.rows(), keys);
  relative.apply(scores, logits, LogitsOf::Queries, starting_at(keys - logits.rows()),
                 starting_at(0));
  return scores;
}

Matrix shaw(const Json& in) {
  const Matrix q = matrix_of(in.at("q"));
  return query_term(RelativeLogits::clipped(in.at("left"), in.at("right")),
                    scaled_logits(q, matrix_of(in.at("embeddings"))), q.rows());
}

/// The embeddings are the sinusoids of query - key, from `behind` down to `-ahead`, projected.
Matrix shifted(const Json& in, Index behind, Index ahead, posenc::Pairing layout) {
  const Matrix projection = matrix_of(in.at("projection"));
  std::vector<Index> distances(static_cast<std::size_t>(behind + 1 + ahead));
  std::iota(distances.rbegin(), distances.rend(), -ahead);
  Matrix sinusoids(std::ssize(distances), projection.rows());
  posenc::SinusoidalPE<float>(projection.rows(), {.layout = layout}).fill(sinusoids, distances);
  return query_term(RelativeLogits::clipped(behind, ahead),
                    scaled_logits(matrix_of(in.at("q")), sinusoids * projection), in.at("keys"));
}

Matrix conformer(const Json& in) {
  const Index tokens = in.at("keys");
  return shifted(in, tokens - 1, tokens - 1, posenc::Pairing::Interleaved);
}

Matrix xlnet(const Json& in) {
  return shifted(in, in.at("keys"), std::ssize(in.at("q")) - 1, posenc::Pairing::Halves);
}

RelativeLogits deberta_distances(const Json& in) {
  const Index buckets = in.at("buckets");
  const Index span = in.at("max_distance");
  return buckets > 0 ? RelativeLogits::log_buckets(buckets, span)
                     : RelativeLogits::clipped(span - 1, span, DistanceOrder::QueryMinusKey);
}

Matrix deberta(const Json& in) {
  const RelativeLogits relative = deberta_distances(in);
  const Matrix c2p = scaled_logits(matrix_of(in.at("q")), matrix_of(in.at("pos_key")), 3);
  const Matrix p2c = scaled_logits(matrix_of(in.at("k")), matrix_of(in.at("pos_query")), 3);
  Matrix scores = query_term(relative, c2p, p2c.rows());
  relative.apply(scores, p2c, LogitsOf::Keys, starting_at(0), starting_at(0));
  return scores;
}

/// The column of each key - query from `-reach` to `reach`.
Matrix deberta_columns(const Json& in) {
  const RelativeLogits relative = deberta_distances(in);
  const Index reach = in.at("reach");
  return Matrix::NullaryExpr(
      1, 2 * reach + 1, [&](Index i) { return static_cast<float>(relative.column(i - reach)); });
}

Matrix sam(const Json& in) {
  const Matrix q = matrix_of(in.at("q"));
  const Index width = in.at("width");
  std::vector<Index> rows;
  std::vector<Index> cols;
  for (Index patch = 0; patch < q.rows(); ++patch) {
    rows.push_back(patch / width);
    cols.push_back(patch % width);
  }
  Matrix scores = Matrix::Zero(q.rows(), q.rows());
  const auto add_axis = [&](const char* table, const std::vector<Index>& at) {
    const Matrix logits = q * matrix_of(in.at(table)).transpose();
    RelativeLogits::clipped(at.back(), at.back(), DistanceOrder::QueryMinusKey)
        .apply(scores, logits, LogitsOf::Queries, at, at);
  };
  add_axis("rel_pos_h", rows);
  add_axis("rel_pos_w", cols);
  return scores;
}

Recipes recipes() {
  return {{"window", window},
          {"mpnet", mpnet},
          {"shaw", shaw},
          {"conformer", conformer},
          {"xlnet", xlnet},
          {"deberta", deberta},
          {"deberta_columns", deberta_columns},
          {"sam", sam}};
}

}  // namespace
}  // namespace multimodal

int main(int argc, char** argv) {
  return multimodal::run_cases({argv, static_cast<std::size_t>(argc)}, multimodal::recipes);
}
