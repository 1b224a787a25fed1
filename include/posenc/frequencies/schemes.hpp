// The context-extension schemes, as options. Below, r is the rotated width and
// w = base^(-2i/r) is the plain frequency of pair i.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "posenc/core/index.hpp"

namespace posenc {

/// Position interpolation (Chen et al., 2023): w / factor.
struct LinearScaling {
  double factor = 1.0;
};

/// Static NTK-aware scaling: the base becomes base * alpha^(r / (r - 2)), which leaves the fastest
/// pair alone and slows the slowest by alpha.
struct NtkScaling {
  double alpha = 1.0;
};

/// NtkScaling with alpha = factor * max(length / trained_length, 1) - factor + 1.
/// The length comes from `RoPE::for_length`.
struct DynamicNtkScaling {
  double factor = 1.0;
  std::int64_t trained_length = 0;  ///< Required.
};

/// Qwen-1's dynamic NTK, which changes only when the length doubles: NtkScaling with alpha = 1 up
/// to the trained length, 3 up to twice that, 7 up to four times, and so on.
/// The length comes from `RoPE::for_length`.
struct SteppedNtkScaling {
  std::int64_t trained_length = 0;  ///< Required.
};

/// YaRN (Peng et al., 2023). Pairs that turn more than beta_fast times in the trained length keep
/// w, those that turn fewer than beta_slow times get w / factor, and a ramp joins the two.
///
/// With m(k) = 1 + 0.1 k ln(factor), the attention factor is m(mscale) / m(mscale_all_dim) if both
/// are set and m(1) otherwise. The softmax scale factor is m(mscale_all_dim)^2.
struct YarnScaling {
  double factor = 1.0;
  std::int64_t trained_length = 0;  ///< Required.
  double beta_fast = 32.0;
  double beta_slow = 1.0;
  bool truncate = true;  ///< Widen the ramp to whole pairs.
  double mscale = 0.0;
  double mscale_all_dim = 0.0;
  std::optional<double> attention_factor{};  ///< Replaces the computed one.
};

/// Llama 3.1: pairs that turn more than high_freq_factor times in the trained length keep w, those
/// that turn fewer than low_freq_factor times get w / factor, and the rest are blended.
struct Llama3Scaling {
  double factor = 1.0;
  std::int64_t trained_length = 0;  ///< Required.
  double low_freq_factor = 1.0;
  double high_freq_factor = 4.0;
};

/// LongRoPE (Ding et al., 2024): w / short_factors[i] up to the trained length, and
/// w / long_factors[i] past it. The length comes from `RoPE::for_length`.
///
/// The attention factor is sqrt(1 + ln(factor) / ln(trained_length)) at every length.
struct LongRopeScaling {
  std::vector<double> short_factors{};
  std::vector<double> long_factors{};
  std::int64_t trained_length = 0;                ///< Required.
  double factor = 1.0;                            ///< Extended length over trained length.
  std::optional<double> attention_factor{};       ///< Replaces the computed one.
  std::optional<double> long_attention_factor{};  ///< Replaces either past the trained length.
};

/// Gemma 4: pairs span the whole head; the fastest `fraction` of them get w / factor and the
/// others stand still. It takes no `rotary_dim`.
struct ProportionalScaling {
  double fraction = 1.0;
  double factor = 1.0;
};

/// w / factors[i], as in a GGUF file's `rope_freqs` tensor.
struct FrequencyFactors {
  std::vector<double> factors{};
  double attention_factor = 1.0;
};

/// The caller's own frequency for each pair, in radians per position and of either sign. The base
/// is not used.
struct CustomFrequencies {
  std::vector<double> frequencies{};
  double attention_factor = 1.0;
};

}  // namespace posenc
