// Whatever the text, the reader gives usable options or a posenc::Error that names the file.
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "posenc/detail/hf/json_text.hpp"
#include "posenc/detail/hf/reader.hpp"

namespace {

namespace config = posenc::detail::models::hf;
using posenc::hf::LoadOptions;

void require(bool holds, std::string_view broken_promise) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", std::string(broken_promise).c_str());
  std::abort();
}

/// Runs outside any try block: what the reader accepts, RoPE's constructor must accept too.
void check_usable(const posenc::hf::RoPEConfig& rope) {
  const auto schedule = posenc::detail::compute_frequencies(rope.head_dim, rope.options, {});
  require(2 * std::ssize(schedule.per_pair) == rope.options.rotary_dim, "a frequency a pair");
  require(std::isfinite(schedule.attention_factor), "a finite attention factor");
  for (const double frequency : schedule.per_pair) {
    require(std::isfinite(frequency), "finite frequencies");
  }
}

template <class Read>
auto unless_refused(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const posenc::Error& error) {
    const std::string_view message = error.what();
    require(message.starts_with("posenc::fuzz: config.json: "), message);
    require(message.find('\n') == std::string_view::npos, "an error of one line");
    return std::nullopt;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const config::Source source{"fuzz", "config.json"};
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto parsed = unless_refused([&] { return config::parse_json(text, source); });
  if (!parsed) return 0;

  const config::Field root(source, &*parsed);
  for (const LoadOptions& options :
       {LoadOptions{.pairing = posenc::Pairing::Halves},
        LoadOptions{.layer_type = "full_attention"}, LoadOptions{.layer_type = "sliding_attention"},
        LoadOptions{.sub_config = "vision_config"}}) {
    const auto rope = unless_refused([&] { return config::read_config(root, options); });
    if (rope) check_usable(*rope);
  }
  return 0;
}
