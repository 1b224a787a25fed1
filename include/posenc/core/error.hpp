#pragma once

#include <stdexcept>

#include "posenc/core/index.hpp"

namespace posenc {

/// What a call throws on bad input. The message names the call, the rule and the value.
///
/// Every check runs before the first write, so a call that throws has changed nothing. In a program
/// built with `-fno-exceptions`, the message is printed and the program aborts.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace posenc
