// Messages, and how the library's are put for someone at a terminal.
#pragma once

#include <cstddef>
#include <posenc/detail/models/field.hpp>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace cli {

template <class... Pieces>
std::string text(const Pieces&... pieces) {
  std::ostringstream out;
  out.precision(7);
  (out << ... << pieces);
  return out.str();
}

template <class... Pieces>
[[noreturn]] void refuse(const Pieces&... pieces) {
  throw std::runtime_error(text(pieces...));
}

/// Spells out whatever is not printable ASCII, as the library does with text from a file.
inline std::string printable(std::string_view words) {
  return posenc::detail::models::excerpt(words, words.size());
}

/// The library's errors name its calls and the members of LoadOptions, which are flags here.
inline std::string for_the_terminal(std::string message) {
  constexpr std::pair<std::string_view, std::string_view> flags[] = {
      {" .model_type", " --model-type"},        {" .pairing", " --pairing"},
      {" .handled_keys", " --handled"},         {" .sub_config", " --sub-config"},
      {" gguf::LoadOptions::base", " --base"},  {" Pairing::Halves", " halves"},
      {" Pairing::Interleaved", " interleaved"}};
  for (const auto& [member, flag] : flags) {
    const std::size_t at = message.rfind(member);
    if (at != std::string::npos) message.replace(at, member.size(), flag);
  }
  if (message.starts_with("posenc::")) message.erase(0, message.find(": ") + 2);
  return printable(message);
}

}  // namespace cli
