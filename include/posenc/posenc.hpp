/// \file
/// Includes every encoder, and all that their calls take. The file readers (hf_config.hpp,
/// gguf.hpp), the thread adapters (executors/openmp.hpp, executors/eigen_thread_pool.hpp) and
/// tensors/dlpack.hpp are included separately.
#pragma once

#include "posenc/detail/platform.hpp"
// After the check for C++20.
#include "posenc/biases.hpp"
#include "posenc/encoder.hpp"
#include "posenc/grid.hpp"
#include "posenc/learned.hpp"
#include "posenc/paged_cache.hpp"
#include "posenc/position_builder.hpp"
#include "posenc/relative_logits.hpp"
#include "posenc/rope.hpp"
#include "posenc/sinusoidal.hpp"
#include "posenc/tensor.hpp"
#include "posenc/version.hpp"
