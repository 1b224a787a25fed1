// The numbers in tests/data, with every option set by hand.
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "support/matrices.hpp"

namespace test {
namespace {

using Json = nlohmann::json;

Json recorded(const std::string& name) {
  return Json::parse(std::ifstream(POSENC_TEST_DATA "/" + name + ".json"));
}

/// A flat list becomes one row.
Doubles doubles(const Json& json) {
  const Json rows = json[0].is_array() ? json : Json::array({json});
  Doubles matrix(std::ssize(rows), std::ssize(rows[0]));
  Index i = 0;
  for (const Json& row : rows) {
    for (const Json& value : row) matrix(i++) = value;
  }
  return matrix;
}

Floats floats(const Json& json) { return doubles(json).cast<float>(); }

Doubles row_from(std::span<const double> values) {
  return Eigen::Map<const Doubles>(values.data(), 1, std::ssize(values));
}

void expect_rope(const std::string& name, const RoPE<float>& rope, double tolerance = 3e-4) {
  SCOPED_TRACE(name);
  const Json data = recorded(name);
  const Doubles ratios =
      row_from(rope.frequencies()).cwiseQuotient(doubles(data["inverse_frequencies"]));
  EXPECT_TRUE(close_to(ratios, Doubles::Ones(1, ratios.cols()), 1e-6));
  Doubles positions = doubles(data["positions"]);
  if (positions.rows() == 1) positions.transposeInPlace();
  EXPECT_TRUE(close_to(applied(rope, floats(data["input"]), on_axes(positions)),
                       doubles(data["output"]), tolerance));
}

TEST(Recorded, UnscaledRoPE) {
  expect_rope("rope/llama2_7b", {128, Pairing::Halves});
  expect_rope("rope/mistral_7b", {128, Pairing::Halves, {.base = 1e6}});
  expect_rope("rope/qwen3_0_6b", {128, Pairing::Halves, {.base = 1e6}});
  expect_rope("rope/gemma2_9b", {256, Pairing::Halves});
  expect_rope("rope/gptj_6b", {256, Pairing::Interleaved, {.rotary_dim = 64}});
  expect_rope("rope/pythia_410m", {64, Pairing::Halves, {.rotary_dim = 16}});
  expect_rope("rope/phi2", {80, Pairing::Halves, {.rotary_dim = 32}});
  expect_rope("rope/glm4_9b", {128, Pairing::Interleaved, {.rotary_dim = 64}});
  expect_rope("rope/command_r", {128, Pairing::Interleaved, {.base = 8e6}});
}

TEST(Recorded, ScaledAndMultiAxisRoPE) {
  expect_rope("rope/llama3_1_8b",
              {128, Pairing::Halves, {.base = 5e5, .scaling = Llama3Scaling{8, 8192}}});
  expect_rope("rope/qwen2_5_7b_yarn",
              {128, Pairing::Halves, {.base = 1e6, .scaling = YarnScaling{4, 32768}}});
  expect_rope("rope/qwen3_vl_4b",
              {128, Pairing::Halves, {.base = 5e6, .axes = Axes::alternating({24, 20, 20})}});
  expect_rope("other/axial_rope_qwen2_vl", {80, Pairing::Halves, {.axes = Axes::axial()}}, 1e-4);
  expect_rope("other/axial_rope_pixtral", {64, Pairing::Halves, {.axes = Axes::axial_staggered()}},
              1e-4);
}

TEST(Recorded, PatchOrder) {
  const Json data = recorded("other/patch_order_qwen2_vl");
  PositionBuilder patches(2);
  patches.append_grid({data["height"], data["width"]}, {.merge = data["merge_size"]});
  EXPECT_TRUE(
      close_to(Eigen::Map<const RowMatrix<std::int64_t>>(patches.ids().data(), patches.tokens(), 2),
               doubles(data["positions"]), 0));
}

/// One row of RoBERTa's or fairseq's token ids, as a mask.
Eigen::ArrayXi real_tokens(const Json& token_ids, const Json& padding_id) {
  return (doubles(token_ids).transpose().array() != padding_id.get<double>()).cast<int>();
}

TEST(Recorded, SinusoidalLayouts) {
  for (const std::string name : {"distilbert_16", "distilbert_7", "m2m100_16", "m2m100_7",
                                 "marian_16", "marian_7", "pegasus_16", "whisper_16"}) {
    SCOPED_TRACE(name);
    const Json data = recorded("other/sinusoidal_" + name);
    SinusoidalOptions options{
        .base = data["base"],
        .layout = data["layout"] == "halves" ? Pairing::Halves : Pairing::Interleaved,
        .spacing = data["denominator"] == "dim" ? Spacing::Paper : Spacing::Inclusive};
    if (data.contains("padding_idx")) options.padding_row = data["padding_idx"];
    const SinusoidalPE<float> pe(data["dim"], options);
    const auto expect_rows = [&](Positions positions, const Json& expected) {
      Floats rows = Floats::Ones(std::ssize(expected), pe.dim());
      pe.fill(rows, positions);
      EXPECT_TRUE(close_to(rows, doubles(expected), 1e-4));
    };
    expect_rows(data["positions"].get<Ids>(), data["output"]);
    for (std::size_t i = 0; data.contains("token_ids") && i < data["token_ids"].size(); ++i) {
      expect_rows(
          PositionBuilder().append_mask(real_tokens(data["token_ids"][i], data["padding_idx"]),
                                        {.start = data["offset"], .padding = data["padding_idx"]}),
          data["token_output"][i]);
    }
  }
}

TEST(Recorded, SinusoidalGrids) {
  for (const std::string name : {"row_first", "vit_mae"}) {
    const Json data = recorded("other/sincos_2d_" + name);
    const SinusoidalGridOptions options{
        .base = data["base"],
        .first_axis = data["first_axis"] == "row" ? GridAxis::Row : GridAxis::Column,
        .class_rows = data["zero_class_row"] ? 1 : 0};
    EXPECT_TRUE(
        close_to(sinusoidal_grid<float>(data["dim"], {data["height"], data["width"]}, options),
                 doubles(data["output"]), 1e-4))
        << name;
  }
}

TEST(Recorded, LearnedRows) {
  const LearnedOptions padded{.row_offset = 2, .padding_row = 1};
  for (const std::string past : {"_past0", "_past3"}) {
    const Json bart = recorded("other/learned_bart" + past);
    EXPECT_EQ(applied(LearnedPE<float>(floats(bart["table"]), {.row_offset = bart["offset"]}),
                      Floats::Zero(5, 4), starting_at(bart["past"].get<int>())),
              floats(bart["output"][0]));

    const Json opt = recorded("other/learned_opt" + past);
    const Json roberta = recorded("other/learned_roberta" + past);
    for (std::size_t i = 0; i < 2; ++i) {
      PositionBuilder positions;
      positions.append_mask(opt["attention_mask"][i].get<Ids>(), {.padding = padding_position});
      const auto fresh = positions.ids().subspan(opt["past"]);
      EXPECT_EQ(applied(LearnedPE<float>(floats(opt["table"]), padded),
                        Floats::Zero(std::ssize(fresh), 4), fresh),
                floats(opt["output"][i]));

      positions.clear();
      positions.append_mask(real_tokens(roberta["token_ids"][i], roberta["padding_idx"]),
                            {.start = roberta["past"], .padding = padding_position});
      const LearnedPE<float> row_numbers(Eigen::VectorXf::LinSpaced(16, 0, 15), padded);
      EXPECT_EQ(applied(row_numbers, Floats::Zero(7, 1), positions).transpose(),
                floats(roberta["rows"][i]));
    }
  }
}

TEST(Recorded, GridResizing) {
  for (const std::string size : {"2x2", "3x7", "6x6"}) {
    const Json data = recorded("other/learned_vit_resize_" + size);
    const auto resized = LearnedPE<float>(floats(data["table"]))
                             .resized_grid({data["old_grid"][0], data["old_grid"][1]},
                                           {data["new_grid"][0], data["new_grid"][1]},
                                           {.class_rows = data["class_rows"]});
    EXPECT_TRUE(close_to(resized.weights(), doubles(data["output"]), 1e-4)) << size;
  }
}

TEST(Recorded, ALiBi) {
  for (const std::string name : {"bloom_8", "bloom_12", "bloom_112", "mpt_8_max8", "mpt_12_max8",
                                 "mpt_12_max16", "mpt_112_max8"}) {
    SCOPED_TRACE(name);
    const Json data = recorded("other/alibi_" + name);
    const ALiBi<float> alibi(data["heads"], {.max_bias = data["max_bias"].get<double>()});
    EXPECT_TRUE(close_to(row_from(alibi.slopes()), doubles(data["slopes"]), 1e-6));
    const Doubles bias = doubles(data["bias"]);
    const Index last = bias.cols() - 1;
    for (Index head = 0; head < alibi.heads(); ++head) {
      // BLOOM's differs from the distance form by a constant, which softmax ignores.
      EXPECT_TRUE(close_to(
          applied(alibi, Floats::Zero(1, bias.cols()), head, starting_at(last), starting_at(0)),
          (bias.row(head).array() - bias(head, last)).matrix(), 1e-4));
    }
  }
}

T5Bias<float> t5_for(const Json& data, const Floats& table) {
  return {table,
          data["bidirectional"] ? T5Direction::Bidirectional : T5Direction::Causal,
          {.max_distance = data["max_distance"]}};
}

TEST(Recorded, T5) {
  for (const std::string direction : {"bidirectional", "causal"}) {
    for (const std::string count : {"_32", "_64"}) {
      const Json data = recorded(("other/t5_buckets_" + direction).append(count));
      const auto t5 = t5_for(data, Floats::Zero(data["num_buckets"], 1));
      Ids buckets;
      for (const Json& distance : data["key_minus_query"]) buckets.push_back(t5.bucket(distance));
      EXPECT_EQ(buckets, data["buckets"].get<Ids>()) << direction << count;
    }
    const Json data = recorded("other/t5_bias_" + direction);
    for (const Index head : {0, 1}) {
      EXPECT_EQ(applied(t5_for(data, floats(data["table"])),
                        Floats::Zero(data["queries"].get<Index>(), data["keys"].get<Index>()), head,
                        starting_at(data["first_query"].get<int>()), starting_at(0)),
                floats(data["bias"][static_cast<std::size_t>(head)]));
    }
  }
}

constexpr double ten_digits = 1e-8;

TEST(WorkedExamples, RoPE) {
  const Json data = recorded("worked_examples");
  const Json& expected = data["rope_64"];
  const RoPE<double> rope(64, Pairing::Interleaved);
  const Doubles q = doubles(data["q"]);
  const Doubles k = doubles(data["k"]);
  EXPECT_NEAR(attention_scores(rope, q, k, starting_at(5), starting_at(2))(0),
              expected["score_5_2"], ten_digits);
  EXPECT_NEAR(attention_scores(rope, q, k, starting_at(20), starting_at(17))(0),
              expected["score_20_17"], ten_digits);
  EXPECT_NEAR(q.norm(), expected["norm_q"], ten_digits);
  EXPECT_NEAR(applied(rope, q, starting_at(7)).norm(), expected["norm_q_at_7"], ten_digits);
}

TEST(WorkedExamples, Sinusoidal) {
  const Json data = recorded("worked_examples");
  const Doubles narrow = SinusoidalPE<double>(64).table(38);
  EXPECT_NEAR(narrow.row(10).dot(narrow.row(17)), data["sinusoidal_64"]["dot_10_17"], ten_digits);
  EXPECT_NEAR(narrow.row(30).dot(narrow.row(37)), data["sinusoidal_64"]["dot_30_37"], ten_digits);

  const Json& expected = data["sinusoidal_128"];
  const SinusoidalPE<double> pe(128);
  const Doubles table = pe.table(45);
  EXPECT_TRUE(close_to(table.row(0).head(6), doubles(expected["row_0_first_6"]), ten_digits));
  EXPECT_TRUE(close_to(table.row(1).head(6), doubles(expected["row_1_first_6"]), ten_digits));
  for (const auto& dots : expected["dots_offsets_0_to_4"].items()) {
    const Index start = std::stoi(dots.key());
    EXPECT_TRUE(close_to(table.row(start) * table.middleRows(start, 5).transpose(),
                         doubles(dots.value()), ten_digits));
  }
  EXPECT_TRUE(close_to((table.row(15) * pe.shift_matrix(9).transpose()).segment(40, 2),
                       doubles(expected["pair_20_at_15_shifted_by_9"]), ten_digits));
  EXPECT_TRUE(
      close_to(table.row(24).segment(40, 2), doubles(expected["pair_20_at_24"]), ten_digits));
  EXPECT_NEAR(2 * std::numbers::pi / pe.frequencies()[30], expected["wavelength_channel_60"], 1e-7);
}

TEST(WorkedExamples, TheDotProductFallsOnlyAsATrend) {
  const Json data = recorded("worked_examples");
  for (const auto& entry : data["sinusoidal_dot_by_dim"].items()) {
    const SinusoidalPE<double> pe(std::stoi(entry.key()));
    int rise = 1;
    while (pe.dot_at_offset(rise) <= pe.dot_at_offset(rise - 1)) ++rise;
    int negative = 0;
    while (pe.dot_at_offset(negative) >= 0) ++negative;
    EXPECT_EQ(rise, entry.value()["first_rise"]);
    EXPECT_EQ(negative, entry.value()["first_negative"]);
  }
}

TEST(WorkedExamples, Decay) {
  const Json data = recorded("worked_examples")["decay_64"];
  const RoPE<float> rope(64, Pairing::Interleaved);
  const Index samples = data["samples"];
  static const auto normal = LearnedPE<float>::random(2 * samples, 64, {.stddev = 1});
  static const Floats q = normal.weights().topRows(samples);
  static const Floats k = normal.weights().bottomRows(samples);
  static const Floats q_plus_1 = q.array() + 1;
  static const Floats k_plus_1 = k.array() + 1;
  for (std::size_t i = 0; i < data["distances"].size(); ++i) {
    const int distance = data["distances"][i];
    const auto expect_mean = [&](const char* kind, Floats queries, const Floats& keys) {
      // As one token whose heads are the samples.
      rope.apply(Eigen::Map<Floats>(queries.data(), 1, queries.size()), starting_at(distance));
      const double expected = data["mean_abs_score"][kind][i];
      double total = 0;  // by a plain loop, since this file is not optimised
      for (Index sample = 0; sample < samples; ++sample) {
        const float* query = &queries(sample, 0);
        total += std::abs(std::inner_product(query, query + 64, &keys(sample, 0), 0.0));
      }
      EXPECT_NEAR(total / static_cast<double>(samples), expected, 0.01 * expected)
          << kind << " at " << distance;
    };
    expect_mean("independent", q, k);
    expect_mean("k_equals_q", q, q);
    expect_mean("independent_mean_1", q_plus_1, k_plus_1);
    EXPECT_NEAR(roformer_bound(rope.frequencies(), distance), data["roformer_bound"][i],
                ten_digits);
    EXPECT_NEAR(SinusoidalPE<double>(64).dot_at_offset(distance), data["sinusoidal_dot"][i],
                ten_digits);
  }
}

}  // namespace
}  // namespace test
