/// \file
/// Includes every encoder, and all that their calls take. The file readers (hf_config.hpp,
/// gguf.hpp), the thread adapters (executors/openmp.hpp, executors/eigen_thread_pool.hpp) and
/// tensors/dlpack.hpp are included separately.
#pragma once

#include "posenc/detail/base/platform.hpp"
// After the check for C++20.
#include "posenc/attention/decay.hpp"
#include "posenc/attention/scores.hpp"
#include "posenc/encoders/alibi.hpp"
#include "posenc/encoders/concept.hpp"
#include "posenc/encoders/convert_pairing.hpp"
#include "posenc/encoders/learned.hpp"
#include "posenc/encoders/relative_logits.hpp"
#include "posenc/encoders/rope.hpp"
#include "posenc/encoders/sinusoidal.hpp"
#include "posenc/encoders/sinusoidal_grid.hpp"
#include "posenc/encoders/t5_bias.hpp"
#include "posenc/encoders/window_bias.hpp"
#include "posenc/positions/builder.hpp"
#include "posenc/positions/grid_positions.hpp"
#include "posenc/tensors/slots.hpp"
#include "posenc/tensors/tensor.hpp"
#include "posenc/version.hpp"
