#include <cstddef>
#include <cstdint>
#include <sstream>
#include <string>
#include <utility>

#include "posenc/detail/models/gguf/reader.hpp"
#include "promises.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace gguf = posenc::detail::models::gguf;
  std::istringstream stream(std::string(reinterpret_cast<const char*>(data), size));
  const auto model = fuzz::unless_refused([&] {
    gguf::Limits limits;
    gguf::Tensors tensors;
    gguf::ModelFile file{gguf::read_part({{"fuzz", "file"}, stream, size, limits}, tensors)};
    file.tensors = std::move(tensors);
    return gguf::read_description(file);
  });
  if (model) fuzz::check_usable(*model);
  return 0;
}
