#pragma once

#include <string_view>

#include "posenc/detail/target_check.hpp"

namespace posenc {

/// The name of the instruction set in use: "avx512", "avx2", "sse2", "neon" or "scalar".
///
/// It is the best that the CPU has. To cap the choice, set the environment variable
/// `POSENC_MAX_INSTRUCTION_SET` to one of these names before the first encoder is made.
/// \throws Error if that variable names an unknown instruction set. So does making an encoder.
inline std::string_view instruction_set() {
  return detail::Targets::names[detail::checked_target("instruction_set")];
}

}  // namespace posenc
