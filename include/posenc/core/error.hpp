#pragma once

#include <stdexcept>

#include "posenc/core/index.hpp"

namespace posenc {

/// Bad input. The message names the call, the rule and the value, and nothing has been written.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace posenc
