// The implementation of <posenc/posenc.h>. Compile this file once in a program, as C++20, or
// include it from one file of your own. The CMake target posenc::c does so for you.
//
// It reads a config.json if it can include <nlohmann/json.hpp>, unless POSENC_C_WITHOUT_JSON is
// defined.
#include "posenc/detail/c/arguments.hpp"
#include "posenc/detail/c/handles.hpp"
#include "posenc/detail/c/model_parts.hpp"
#include "posenc/detail/c/rope_options.hpp"

// A function with C linkage is the same function in any namespace.
namespace posenc::detail::c {
extern "C" {

POSENC_API const char* posenc_last_error() { return last_error; }

#include "posenc/detail/c/additive.inl"
#include "posenc/detail/c/model.inl"
#include "posenc/detail/c/rope.inl"
}
}  // namespace posenc::detail::c
