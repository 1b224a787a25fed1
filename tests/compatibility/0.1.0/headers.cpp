// The include path of each public name that needs only Eigen. A header comes before those that
// include it, so each must declare its own names.
#include <posenc/version.hpp>

#if !defined(POSENC_VERSION_MAJOR) || !defined(POSENC_VERSION_MINOR) || \
    !defined(POSENC_VERSION_PATCH)
#error "a version macro is missing"
#elif POSENC_VERSION_MAJOR * 10000 + POSENC_VERSION_MINOR * 100 + POSENC_VERSION_PATCH < 100
#error "the version is below 0.1.0"
#endif

// NOLINTBEGIN(misc-unused-using-decls): that they compile is the check.
#include <posenc/core/index.hpp>
using posenc::Index;

#include <posenc/core/error.hpp>
using posenc::Error;

#include <posenc/core/pairing.hpp>
using posenc::Pairing;

#include <posenc/core/matrix.hpp>
using posenc::RowMatrix;

#include <posenc/kernels/instruction_set.hpp>
using posenc::instruction_set;

#include <posenc/executors/executor.hpp>
using posenc::Executor;
using posenc::Task;

#include <posenc/positions/grid.hpp>
using posenc::Grid;

#include <posenc/positions/positions.hpp>
using posenc::on_axes;
using posenc::Positions;
using posenc::starting_at;

#include <posenc/positions/builder.hpp>
using posenc::MaskOptions;
using posenc::PatchOptions;
using posenc::PositionBuilder;

#include <posenc/frequencies/schemes.hpp>
using posenc::CustomFrequencies;
using posenc::DynamicNtkScaling;
using posenc::FrequencyFactors;
using posenc::LinearScaling;
using posenc::Llama3Scaling;
using posenc::LongRopeScaling;
using posenc::NtkScaling;
using posenc::ProportionalScaling;
using posenc::YarnScaling;

#include <posenc/frequencies/scaling.hpp>
using posenc::Scaling;

#include <posenc/frequencies/axes.hpp>
using posenc::Axes;

#include <posenc/frequencies/rope_options.hpp>
using posenc::RoPEOptions;

#include <posenc/frequencies/sinusoidal_options.hpp>
using posenc::SinusoidalOptions;
using posenc::Spacing;

#include <posenc/config/load_options.hpp>
using posenc::hf::LoadOptions;
using posenc::hf::RoPEConfig;

#include <posenc/encoders/heads.hpp>
using posenc::Heads;

#include <posenc/encoders/concept.hpp>
using posenc::ActsOn;
using posenc::bias_scores;
using posenc::encode_embeddings;
using posenc::encode_qk;
using posenc::includes;
using posenc::NoPE;
using posenc::PositionEncoder;

#include <posenc/encoders/convert_pairing.hpp>
using posenc::convert_pairing;
using posenc::ConvertOptions;

#include <posenc/encoders/rotation.hpp>
using posenc::Rotation;
using posenc::RotationRows;

#include <posenc/encoders/rope.hpp>
using posenc::RoPE;

#include <posenc/encoders/sinusoidal.hpp>
using posenc::SinusoidalPE;

#include <posenc/encoders/sinusoidal_grid.hpp>
using posenc::GridAxis;
using posenc::sinusoidal_grid;
using posenc::SinusoidalGridOptions;

#include <posenc/encoders/learned.hpp>
using posenc::GridResizeOptions;
using posenc::LearnedOptions;
using posenc::LearnedPE;
using posenc::padding_position;
using posenc::RandomInit;
using posenc::ResizeOptions;

#include <posenc/encoders/alibi.hpp>
using posenc::ALiBi;
using posenc::ALiBiOptions;

#include <posenc/encoders/t5_bias.hpp>
using posenc::T5Bias;
using posenc::T5Direction;
using posenc::T5Options;

#include <posenc/attention/decay.hpp>
using posenc::roformer_bound;

#include <posenc/attention/scores.hpp>
using posenc::attention_scores;
using posenc::check_offset_invariance;
using posenc::OffsetInvariance;
using posenc::ScoreOptions;
// NOLINTEND(misc-unused-using-decls)

#include <cstdlib>
#include <string>

// Succeeds if the headers have the version that is given as the argument.
int main(int argc, char** argv) {
  const std::string version = std::to_string(POSENC_VERSION_MAJOR) + "." +
                              std::to_string(POSENC_VERSION_MINOR) + "." +
                              std::to_string(POSENC_VERSION_PATCH);
  return argc == 2 && version == argv[1] ? EXIT_SUCCESS : EXIT_FAILURE;
}
