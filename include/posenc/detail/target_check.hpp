// Turns a bad POSENC_MAX_INSTRUCTION_SET into an error, since simd/ raises none itself.
#pragma once

#include <string>

#include "posenc/detail/base/message.hpp"
#include "posenc/detail/simd/targets.hpp"

namespace posenc::detail {

[[noreturn]] POSENC_DETAIL_COLD inline void refuse_target_cap(const char* call) {
  std::string names;
  for (const std::string_view name : Targets::names) names.append(name).append(", ");
  fail(call, {target_cap_variable, " must be ", names, "or unset; got \"", target_cap(), "\""});
}

/// The index of the target in use. Whatever makes an encoder calls this, so that a misspelt cap is
/// an error and not a silent choice.
inline int checked_target(const char* call) {
  const int index = current_target();
  if (index < 0) refuse_target_cap(call);
  return index;
}

}  // namespace posenc::detail
