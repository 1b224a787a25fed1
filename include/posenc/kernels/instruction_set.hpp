#pragma once

#include <string_view>

#include "posenc/detail/target_check.hpp"

namespace posenc {

/// The instruction set that the kernels use: "avx512", "avx2", "sse2", "neon" or "scalar".
///
/// It is the best that the CPU has. The environment variable `POSENC_MAX_INSTRUCTION_SET`, set to
/// one of these names before the first encoder is made, caps the choice.
inline std::string_view instruction_set() {
  return detail::Targets::names[detail::checked_target("instruction_set")];
}

}  // namespace posenc
