// Trains one model under five encodings, then tests each on sequences longer than it has seen.
#include <algorithm>
#include <charconv>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

#include <posenc/posenc.hpp>

#include "model.hpp"
#include "parameters.hpp"
#include "report.hpp"
#include "task.hpp"

namespace train {
namespace {

constexpr int batch = 8;
constexpr int test_sequences = 64;
constexpr float peak_rate = 0.01f;

struct Options {
  int seeds = 3;
  int steps = 2000;
};

Options parse(const std::vector<std::string>& arguments) {
  Options options;
  for (std::size_t i = 0; i < arguments.size(); i += 2) {
    const std::string& flag = arguments[i];
    if ((flag != "--seeds" && flag != "--steps") || i + 1 == arguments.size())
      throw std::invalid_argument("usage: examples/run train [--seeds COUNT] [--steps COUNT]");
    int& count = flag == "--seeds" ? options.seeds : options.steps;
    const std::string& text = arguments[i + 1];
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), count);
    if (error != std::errc{} || *stop != '\0' || count < 1)
      throw std::invalid_argument("expected a count of at least 1, got " + text);
  }
  return options;
}

/// One model's life. A seed fixes the first weights and the data, whatever the encoder.
class Trial {
 public:
  Trial(int seed, int steps, Report& report)
      : seed_(seed), steps_(steps), report_(report), random_(static_cast<unsigned>(seed)) {}

  const Matrix& position_table() const { return parameters_.position_table.value; }

  template <class Encoder>
  void run(const char* name, const Encoder& encoder) {
    fit(name, encoder);
    for (const Index stretch : stretches) test(name, encoder, stretch);
  }

  template <class Encoder>
  void test(const char* name, const Encoder& encoder, Index stretch) {
    Random unseen(0);
    try {
      double total = 0;
      for (int i = 0; i < test_sequences; ++i) {
        const Tokens tokens = random_tokens(stretch * trained_length, unseen);
        total += Pass(parameters_, encoder, tokens).accuracy();
      }
      report_.add(name, stretch, total / test_sequences);
    } catch (const posenc::Error& error) {
      report_.add_refusal(name, stretch, error.what());
    }
  }

 private:
  template <class Encoder>
  void fit(const char* name, const Encoder& encoder) {
    std::fprintf(stderr, "%-10s seed %d ", name, seed_);
    const int steps_a_figure = std::max(1, steps_ / 10);
    double recent = 0;
    for (int step = 1; step <= steps_; ++step) {
      for (int i = 0; i < batch; ++i) {
        const Tokens tokens = random_tokens(trained_length, random_);
        Pass pass(parameters_, encoder, tokens);
        pass.backward();
        recent += pass.accuracy();
      }
      const float left = static_cast<float>(steps_ - step + 1) / static_cast<float>(steps_);
      parameters_.adam_step(peak_rate * left, step);
      if (step % steps_a_figure == 0) {
        std::fprintf(stderr, "%4.0f%%", 100 * recent / (batch * steps_a_figure));
        recent = 0;
      }
    }
    std::fprintf(stderr, "\n");
  }

  int seed_;
  int steps_;
  Report& report_;
  Random random_;
  Parameters parameters_{random_};
};

posenc::RoPE<float> rope(const posenc::Scaling& scaling = {}) {
  return posenc::RoPE<float>(head_dim, posenc::Pairing::Halves, {.scaling = scaling});
}

void run_trials(int seed, int steps, Report& report) {
  Trial(seed, steps, report).run("NoPE", posenc::NoPE<float>{});
  Trial(seed, steps, report).run("sinusoidal", posenc::SinusoidalPE<float>(width));

  Trial learned(seed, steps, report);
  learned.run("learned", posenc::LearnedPE<float>::view(learned.position_table()));

  // The scalings come after training, with no further steps.
  Trial rotary(seed, steps, report);
  rotary.run("RoPE", rope());
  for (const Index stretch : stretches) {
    const auto factor = static_cast<double>(stretch);
    rotary.test("RoPE, linear", rope(posenc::LinearScaling{.factor = factor}), stretch);
    rotary.test("RoPE, NTK", rope(posenc::NtkScaling{.alpha = factor}), stretch);
  }

  Trial(seed, steps, report).run("ALiBi", posenc::ALiBi<float>(heads));
}

}  // namespace
}  // namespace train

int main(int argc, char** argv) {
  try {
    const train::Options options = train::parse({argv + 1, argv + argc});
    std::fprintf(stderr, "Learning to name the token %td places back, in sequences of %td.\n",
                 train::lag, train::trained_length);
    std::fprintf(stderr, "Each line is one model's accuracy as its %d steps go by.\n\n",
                 options.steps);
    train::Report report;
    for (int seed = 1; seed <= options.seeds; ++seed)
      train::run_trials(seed, options.steps, report);
    report.print();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
