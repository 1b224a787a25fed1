#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>

#include <posenc/posenc.hpp>

namespace decoder {

using Index = Eigen::Index;
using Matrix = posenc::RowMatrix<float>;
using Vector = Eigen::RowVectorXf;
using Token = std::int64_t;

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::runtime_error(message.str());
}

}  // namespace decoder
