// Which type each layer has, for files that do not list them.
#pragma once

#include <cstddef>
#include <string_view>

namespace posenc::detail::models {

inline constexpr std::size_t max_layers = 4096;

/// The names that transformers gives to types of layer.
inline constexpr std::string_view full_attention = "full_attention";
inline constexpr std::string_view sliding_attention = "sliding_attention";
inline constexpr std::string_view indexed_attention = "indexed_attention";
/// Also stands for any other layer without softmax self-attention: recurrent, convolution or MLP.
inline constexpr std::string_view linear_attention = "linear_attention";

/// A cycle of types that repeats down the stack, each written as its first letter: "sssf" makes
/// every fourth layer full and the rest sliding.
struct LayerPattern {
  std::string_view cycle{};       ///< Empty if the layers are all alike.
  std::string_view period_key{};  ///< The config key that makes the cycle longer or shorter.
  std::string_view first{};       ///< Takes the place of the cycle in the first layers.
  bool ends_full = false;
  bool counts_from_end = false;

  [[nodiscard]] bool has(char letter) const { return cycle.find(letter) != std::string_view::npos; }

  /// A `period` other than 0 resizes the cycle. The one layer that differs from the others stays at
  /// the start of the cycle, or at its end.
  [[nodiscard]] std::string_view type_of(std::size_t layer, std::size_t layers,
                                         std::size_t period = 0) const {
    if (cycle.empty() || (ends_full && layer + 1 == layers)) return full_attention;
    if (layer < first.size()) return named(first[layer]);
    const std::size_t step = counts_from_end ? layers - 1 - layer : layer;
    if (period == 0) return named(cycle[step % cycle.size()]);
    if (cycle.front() == 'f') return named(step % period == 0 ? cycle.front() : cycle.back());
    return named((step + 1) % period == 0 ? cycle.back() : cycle.front());
  }

 private:
  static std::string_view named(char letter) {
    if (letter == 's') return sliding_attention;
    if (letter == 'l') return linear_attention;
    return letter == 'i' ? indexed_attention : full_attention;
  }
};

}  // namespace posenc::detail::models
