/// \file
/// The ways in which RoPE's frequencies are changed to extend the context.
///
/// Below, r is the rotated width and `w = base^(-2i/r)` is the unscaled frequency of pair i. A
/// scheme's numbers must be finite, and positive unless a member says otherwise. `RoPE`'s
/// constructor checks them.
#pragma once

#include "posenc/core.hpp"
// After the check for C++20.
#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <numbers>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "posenc/detail/checks.hpp"

namespace posenc {

/// Position interpolation, which turns each frequency w into `w / factor`. It is from Chen et al.,
/// 2023.
struct LinearScaling {
  static constexpr std::string_view name = "linear";
  double factor = 1.0;  ///< How many times longer the context becomes.
};

/// Static NTK-aware scaling, which multiplies the base by `alpha^(r / (r - 2))`. The rotated width
/// r must be at least 4.
struct NtkScaling {
  static constexpr std::string_view name = "ntk";
  double alpha = 1.0;  ///< How many times slower the slowest pair turns. The fastest is unchanged.
};

/// Dynamic NTK, whose base grows with the length that `RoPE::for_length` is given. It is
/// `NtkScaling` with `alpha = factor * max(length / trained_length, 1) - factor + 1`.
struct DynamicNtkScaling {
  static constexpr std::string_view name = "dynamic";
  double factor = 1.0;              ///< How fast alpha grows past the trained length.
  std::int64_t trained_length = 0;  ///< The context length before scaling. It is required.
};

/// Qwen-1's dynamic NTK, which changes only when the length that `RoPE::for_length` is given
/// doubles. It is `NtkScaling` with an alpha of 1 up to the trained length, 3 up to twice that, 7
/// up to four times that, and so on.
struct SteppedNtkScaling {
  static constexpr std::string_view name = "stepped";
  std::int64_t trained_length = 0;  ///< The context length before scaling. It is required.
};

/// YaRN, which slows only the slow pairs and sharpens attention. It is from Peng et al., 2023.
///
/// Pairs that turn more than `beta_fast` times in the trained length keep their frequency w. Those
/// that turn fewer than `beta_slow` times get `w / factor`, and a linear ramp joins the two. The
/// base must be above 1.
///
/// With `m(k) = 1 + 0.1 k ln(max(factor, 1))`, the attention factor is
/// `m(mscale) / m(mscale_all_dim)` if both are set, and `m(1)` otherwise. The softmax scale factor
/// is `m(mscale_all_dim)^2`.
struct YarnScaling {
  static constexpr std::string_view name = "yarn";
  /// How many times longer the context becomes.
  double factor = 1.0;
  /// The context length before scaling, `original_max_position_embeddings`. It is required.
  std::int64_t trained_length = 0;
  /// The number of turns above which a pair is not slowed. It is at least `beta_slow`.
  double beta_fast = 32.0;
  /// The number of turns below which a pair is slowed by the whole factor.
  double beta_slow = 1.0;
  /// Whether the ends of the ramp are rounded outwards to whole pairs.
  bool truncate = true;
  /// DeepSeek's weight in the attention factor's numerator. 0 means that it is not set.
  double mscale = 0.0;
  /// DeepSeek's weight in its denominator and in the softmax scale. 0 means that it is not set.
  double mscale_all_dim = 0.0;
  /// Replaces the computed attention factor.
  std::optional<double> attention_factor{};
};

/// The scaling of Llama 3.1 and later, which slows only the slow pairs.
///
/// Pairs that turn more than `high_freq_factor` times in the trained length keep their frequency w.
/// Those that turn fewer than `low_freq_factor` times get `w / factor`, and the rest are blended.
struct Llama3Scaling {
  static constexpr std::string_view name = "llama3";
  /// How many times slower the slow pairs turn.
  double factor = 1.0;
  /// The context length before scaling, `original_max_position_embeddings`. It is required.
  std::int64_t trained_length = 0;
  /// The number of turns below which a pair is slowed by the whole factor.
  double low_freq_factor = 1.0;
  /// The number of turns above which a pair is not slowed. It is at least `low_freq_factor`.
  double high_freq_factor = 4.0;
};

/// LongRoPE, as in Phi-3, which has one divisor per pair for short sequences and one for long ones.
/// It is from Ding et al., 2024.
///
/// The length that `RoPE::for_length` is given chooses the list. The attention factor is
/// `sqrt(1 + ln(max(factor, 1)) / ln(trained_length))` at every length.
struct LongRopeScaling {
  static constexpr std::string_view name = "longrope";
  /// What each pair's frequency is divided by, up to the trained length.
  std::vector<double> short_factors{};
  /// What each pair's frequency is divided by, past the trained length.
  std::vector<double> long_factors{};
  /// The context length before scaling. It is required, and at least 2.
  std::int64_t trained_length = 0;
  /// The extended length over the trained length. It sets only the attention factor.
  double factor = 1.0;
  /// Replaces the computed attention factor.
  std::optional<double> attention_factor{};
  /// Replaces the attention factor, computed or given, past the trained length.
  std::optional<double> long_attention_factor{};
};

/// Gemma 4's partial rotation, in which the pairs span the whole head and only the fastest of them
/// turn. It cannot be combined with a `rotary_dim` that is less than `head_dim`.
struct ProportionalScaling {
  static constexpr std::string_view name = "proportional";
  double fraction = 1.0;  ///< The share of the pairs that turn, from 0 to 1.
  double factor = 1.0;    ///< What their frequencies are divided by.
};

/// One divisor per pair, as in a GGUF file's `rope_freqs` tensor.
struct FrequencyFactors {
  static constexpr std::string_view name = "factors";
  std::vector<double> factors{};  ///< Pair i gets the frequency `w / factors[i]`.
  double attention_factor = 1.0;  ///< What the rotation multiplies queries and keys by.
};

/// Frequencies of your own, such as a checkpoint's `inv_freq`. The base is not used.
struct CustomFrequencies {
  static constexpr std::string_view name = "custom";
  /// One per pair, in radians per position. Each is from -65,536 to 65,536, and may be 0.
  std::vector<double> frequencies{};
  /// What the rotation multiplies queries and keys by.
  double attention_factor = 1.0;
};

namespace detail {

/// A position keeps 64 bits of its fraction. At this frequency the bits below them are worth
/// 3.6e-15 radians, which leaves room within the promised 1e-14. LTX-2 turns by 15,708.
inline constexpr double max_frequency = 65'536.0;

inline void check_frequencies(const char* call, std::span<const double> frequencies) {
  for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
    if (!is_finite(frequencies[pair]) || std::abs(frequencies[pair]) > max_frequency) {
      fail(call, {"a frequency must be finite and at most ", max_frequency,
                  " radians per position, but pair ", pair, " has ", frequencies[pair]});
    }
  }
}

/// Sets frequency i to base^(-i / divisor).
POSENC_DETAIL_COLD inline void fill_geometric(std::span<double> frequencies, double base,
                                              double divisor) {
  double pair = 0.0;
  for (double& frequency : frequencies) frequency = std::pow(base, -pair++ / divisor);
}

/// What a scaling changes: the pairs of a head or, under axial RoPE, those of one axis.
struct Spectrum {
  double base;
  std::optional<std::int64_t> length;
  std::span<double> frequencies;
  /// Each pair's place in the scaling's lists, which have `listed` entries.
  std::span<const int> places;
  Index listed;

  double attention_factor = 1.0;
  double softmax_scale_factor = 1.0;
  std::optional<std::int64_t> max_length{};  // set by scalings that depend on the length

  [[nodiscard]] double count() const { return static_cast<double>(frequencies.size()); }

  [[nodiscard]] const double& entry(const char* call, const char* name,
                                    const std::vector<double>& list, std::size_t pair) const {
    if (std::ssize(list) != listed)
      fail(call,
           {name, " must hold one value for each of the ", listed, " pairs, got ", list.size()});
    return list[static_cast<std::size_t>(places[pair])];
  }

  POSENC_DETAIL_COLD void slow_by(const char* call, const char* name,
                                  const std::vector<double>& factors) const {
    for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
      const double& factor = entry(call, name, factors, pair);
      require_positive(call, name, factor);
      frequencies[pair] /= factor;
    }
  }

  POSENC_DETAIL_COLD void stretch_base(const char* call, double alpha) const {
    require_at_least(call, "rotary_dim", 2 * std::ssize(frequencies), 4);
    const double stretched = base * std::pow(alpha, count() / (count() - 1.0));
    require_positive(call, "the scaled base", stretched);
    fill_geometric(frequencies, stretched, count());
  }

  /// Checks a scaling's trained length, and gives the length that it is computed for.
  POSENC_DETAIL_COLD std::int64_t limit_length(const char* call, std::int64_t trained,
                                               std::int64_t least) {
    require_at_least(call, "trained_length", trained, least);
    return max_length.emplace(length.value_or(trained));
  }
};

POSENC_DETAIL_COLD inline void require_not_negative(const char* call, const char* name,
                                                    const double& value) {
  if (!is_finite(value) || value < 0.0)
    fail(call, {name, " must be finite and not negative, got ", value});
}

/// The two ends of a band, in turns.
POSENC_DETAIL_COLD inline void require_ordered(const char* call, const char* low_name,
                                               const double& low, const char* high_name,
                                               const double& high) {
  require_positive(call, low_name, low);
  require_positive(call, high_name, high);
  if (high < low)
    fail(call, {high_name, " must be at least ", low_name, " (", low, "), got ", high});
}

/// YaRN's m(k), by which a longer context sharpens attention.
inline double yarn_magnitude(double factor, double k) {
  return 1.0 + 0.1 * k * std::log((std::max)(factor, 1.0));
}

/// The attention factor that YaRN has where none is given.
inline double default_attention_factor(const YarnScaling& yarn) {
  const auto m = [&](double k) { return yarn_magnitude(yarn.factor, k); };
  const bool both_set = yarn.mscale != 0.0 && yarn.mscale_all_dim != 0.0;
  return both_set ? m(yarn.mscale) / m(yarn.mscale_all_dim) : m(1.0);
}

POSENC_DETAIL_COLD inline void scale(const LinearScaling& linear, Spectrum& pairs) {
  require_positive("LinearScaling", "factor", linear.factor);
  for (double& frequency : pairs.frequencies) frequency /= linear.factor;
}

POSENC_DETAIL_COLD inline void scale(const NtkScaling& ntk, Spectrum& pairs) {
  require_positive("NtkScaling", "alpha", ntk.alpha);
  pairs.stretch_base("NtkScaling", ntk.alpha);
}

POSENC_DETAIL_COLD inline void scale(const DynamicNtkScaling& dynamic, Spectrum& pairs) {
  const char* call = "DynamicNtkScaling";
  require_positive(call, "factor", dynamic.factor);
  const std::int64_t length = pairs.limit_length(call, dynamic.trained_length, 1);
  const auto excess =
      static_cast<double>((std::max<std::int64_t>)(length - dynamic.trained_length, 0));
  pairs.stretch_base(call,
                     1.0 + dynamic.factor * excess / static_cast<double>(dynamic.trained_length));
}

POSENC_DETAIL_COLD inline void scale(const SteppedNtkScaling& stepped, Spectrum& pairs) {
  const char* call = "SteppedNtkScaling";
  const std::int64_t length = pairs.limit_length(call, stepped.trained_length, 1);
  // 2^(ceil(log2(length / trained_length)) + 1) - 1, in integers so that each step is exact.
  double alpha = 1.0;
  for (std::int64_t rest = (length - 1) / stepped.trained_length; rest > 0; rest /= 2)
    alpha = 2.0 * alpha + 1.0;
  pairs.stretch_base(call, alpha);
}

POSENC_DETAIL_COLD inline void scale(const YarnScaling& yarn, Spectrum& pairs) {
  const char* call = "YarnScaling";
  require_above(call, "base", pairs.base, 1.0);
  require_positive(call, "factor", yarn.factor);
  require_at_least(call, "trained_length", yarn.trained_length, 1);
  require_ordered(call, "beta_slow", yarn.beta_slow, "beta_fast", yarn.beta_fast);
  require_not_negative(call, "mscale", yarn.mscale);
  require_not_negative(call, "mscale_all_dim", yarn.mscale_all_dim);
  if (yarn.attention_factor) require_positive(call, "attention_factor", *yarn.attention_factor);

  const auto pair_that_turns = [&](double times) {
    const double radians = 2.0 * std::numbers::pi * times;
    return pairs.count() * std::log(static_cast<double>(yarn.trained_length) / radians) /
           std::log(pairs.base);
  };
  double low = pair_that_turns(yarn.beta_fast);
  double high = pair_that_turns(yarn.beta_slow);
  low = (std::max)(yarn.truncate ? std::floor(low) : low, 0.0);
  // The upper limit counts channels rather than pairs: checkpoints were trained that way.
  high = (std::min)(yarn.truncate ? std::ceil(high) : high, 2.0 * pairs.count() - 1.0);
  if (low == high) high += 0.001;

  double pair = 0.0;
  for (double& frequency : pairs.frequencies) {
    const double slowed = std::clamp((pair++ - low) / (high - low), 0.0, 1.0);
    frequency *= 1.0 - slowed + slowed / yarn.factor;
  }

  const double all_dim = yarn_magnitude(yarn.factor, yarn.mscale_all_dim);
  pairs.attention_factor = yarn.attention_factor.value_or(default_attention_factor(yarn));
  pairs.softmax_scale_factor = all_dim * all_dim;
}

POSENC_DETAIL_COLD inline void scale(const Llama3Scaling& llama, Spectrum& pairs) {
  const char* call = "Llama3Scaling";
  require_positive(call, "factor", llama.factor);
  require_at_least(call, "trained_length", llama.trained_length, 1);
  require_ordered(call, "low_freq_factor", llama.low_freq_factor, "high_freq_factor",
                  llama.high_freq_factor);
  const double band = llama.high_freq_factor - llama.low_freq_factor;
  for (double& frequency : pairs.frequencies) {
    const double turns =
        static_cast<double>(llama.trained_length) * frequency / (2.0 * std::numbers::pi);
    const double above = turns - llama.low_freq_factor;
    // Llama 4 Scout sets the two factors equal, which makes the blend a step.
    const double kept =
        band > 0.0 ? std::clamp(above / band, 0.0, 1.0) : static_cast<double>(above >= 0.0);
    frequency *= kept + (1.0 - kept) / llama.factor;
  }
}

POSENC_DETAIL_COLD inline void scale(const LongRopeScaling& rope, Spectrum& pairs) {
  const char* call = "LongRopeScaling";
  require_positive(call, "factor", rope.factor);
  const bool beyond = pairs.limit_length(call, rope.trained_length, 2) > rope.trained_length;
  // Both lists are used at any length, so that a bad long one fails now and not in mid-generation.
  std::vector<double> unused(pairs.frequencies.begin(), pairs.frequencies.end());
  Spectrum other = pairs;
  other.frequencies = unused;
  (beyond ? other : pairs).slow_by(call, "short_factors", rope.short_factors);
  (beyond ? pairs : other).slow_by(call, "long_factors", rope.long_factors);
  check_frequencies(call, (beyond ? pairs : other).frequencies);

  if (rope.attention_factor) require_positive(call, "attention_factor", *rope.attention_factor);
  if (rope.long_attention_factor)
    require_positive(call, "long_attention_factor", *rope.long_attention_factor);
  const double stretch = std::log((std::max)(rope.factor, 1.0));
  pairs.attention_factor = rope.attention_factor.value_or(
      std::sqrt(1.0 + stretch / std::log(static_cast<double>(rope.trained_length))));
  if (beyond && rope.long_attention_factor) pairs.attention_factor = *rope.long_attention_factor;
}

POSENC_DETAIL_COLD inline void scale(const ProportionalScaling& part, Spectrum& pairs) {
  const char* call = "ProportionalScaling";
  require_positive(call, "factor", part.factor);
  if (!is_finite(part.fraction) || part.fraction < 0.0 || part.fraction > 1.0) {
    fail(call, {"fraction must be from 0 to 1, got ", part.fraction});
  }
  const double turning = std::floor(part.fraction * pairs.count());
  double pair = 0.0;
  for (double& frequency : pairs.frequencies) {
    frequency = pair++ < turning ? frequency / part.factor : 0.0;
  }
}

POSENC_DETAIL_COLD inline void scale(const FrequencyFactors& own, Spectrum& pairs) {
  require_positive("FrequencyFactors", "attention_factor", own.attention_factor);
  pairs.slow_by("FrequencyFactors", "factors", own.factors);
  pairs.attention_factor = own.attention_factor;
}

POSENC_DETAIL_COLD inline void scale(const CustomFrequencies& own, Spectrum& pairs) {
  require_positive("CustomFrequencies", "attention_factor", own.attention_factor);
  for (std::size_t pair = 0; pair < pairs.frequencies.size(); ++pair)
    pairs.frequencies[pair] =
        pairs.entry("CustomFrequencies", "frequencies", own.frequencies, pair);
  pairs.attention_factor = own.attention_factor;
}

}  // namespace detail

/// A config's `rope_scaling`: one of the schemes above, or none.
class Scaling {
 public:
  Scaling() = default;

  /// Converts from any scheme, as in `{.scaling = LinearScaling{.factor = 4.0}}`.
  template <class Scheme>
  requires std::same_as<decltype(Scheme::name), const std::string_view> Scaling(Scheme scheme)
      : name_(Scheme::name),
        scheme_(detail::Shared<AnyScheme>::make(std::move(scheme))),
        formula_([](const AnyScheme& held, detail::Spectrum& pairs) {
          detail::scale(std::get<Scheme>(held), pairs);
        }) {}

  /// The scheme's `name`, or "none".
  [[nodiscard]] std::string_view name() const { return name_; }

  /// A copy of the scheme, as in `scaling.get<YarnScaling>()`. It is empty if this holds another.
  template <class Scheme>
  [[nodiscard]] std::optional<Scheme> get() const {
    const Scheme* held = scheme_ ? std::get_if<Scheme>(&*scheme_) : nullptr;
    return held != nullptr ? std::optional(*held) : std::nullopt;
  }

  /// Returns `visitor(scheme)`, or `visitor(std::monostate{})` if there is none. A later release
  /// may add schemes.
  template <class Visitor>
  [[nodiscard]] auto visit(const Visitor& visitor) const {
    return scheme_ ? std::visit(visitor, *scheme_) : visitor(std::monostate{});
  }

  /// \private
  void apply_to(detail::Spectrum& pairs) const {
    if (scheme_) formula_(*scheme_, pairs);
  }

 private:
  using AnyScheme = std::variant<LinearScaling, NtkScaling, DynamicNtkScaling, SteppedNtkScaling,
                                 YarnScaling, Llama3Scaling, LongRopeScaling, ProportionalScaling,
                                 FrequencyFactors, CustomFrequencies>;

  std::string_view name_ = "none";
  // Behind a pointer, a file that only copies options does not compile the variant's members.
  detail::Shared<AnyScheme> scheme_;
  // Unlike `visit`, this makes a file compile only the formulas of the schemes that it names.
  void (*formula_)(const AnyScheme&, detail::Spectrum&) = nullptr;
};

}  // namespace posenc
