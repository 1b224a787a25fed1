#pragma once

#include <string>

namespace posenc {

/// Something about positions that a model's file asks for, and that posenc does not apply.
struct Unapplied {
  std::string name{};    ///< The file's key, or the part of the model.
  std::string effect{};  ///< What is known of it, as a sentence.
};

}  // namespace posenc
