#include <cstddef>
#include <cstdint>
#include <string>

#include "posenc/detail/models/hf/model_reader.hpp"
#include "promises.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace hf = posenc::detail::models::hf;
  using posenc::hf::LoadOptions;
  const std::string text(reinterpret_cast<const char*>(data), size);
  for (const LoadOptions& options : {LoadOptions{}, LoadOptions{.pairing = posenc::Pairing::Halves},
                                     LoadOptions{.base = 500, .scaling = posenc::LinearScaling{2}},
                                     LoadOptions{.sub_config = "vision_config"}}) {
    hf::Source source{{"fuzz", "file"}, options};
    const auto model = fuzz::unless_refused(
        [&] { return hf::read_description(source, hf::parse_json(source, text)); });
    if (model) fuzz::check_usable(*model);
  }
  return 0;
}
