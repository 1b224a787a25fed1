// One `scaled_frequencies` and one `scheme_name` for each scheme in schemes.hpp.
#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "posenc/detail/frequencies/frequencies.hpp"
#include "posenc/frequencies/schemes.hpp"

namespace posenc::detail {

inline double clamp_to_unit(double value) { return std::clamp(value, 0.0, 1.0); }

inline Frequencies slowed_by(const char* call, const char* name, const std::vector<double>& listed,
                             const Unscaled& unscaled) {
  const std::vector<double> factors = unscaled.own_entries(call, name, listed);
  Frequencies result = unscaled.plain();
  for (std::size_t pair = 0; pair < factors.size(); ++pair) {
    require_positive(call, name, factors[pair]);
    result.per_pair[pair] /= factors[pair];
  }
  return result;
}

inline Frequencies ntk_frequencies(const char* call, double alpha, const Unscaled& unscaled) {
  require_at_least(call, "rotary_dim", 2 * unscaled.pairs, 4);
  const auto pairs = static_cast<double>(unscaled.pairs);
  const double base = unscaled.base * std::pow(alpha, pairs / (pairs - 1.0));
  require_positive(call, "the scaled base", base);
  return unscaled.with_base(base);
}

inline const char* scheme_name(const LinearScaling& /*scheme*/) { return "linear"; }

inline Frequencies scaled_frequencies(const LinearScaling& linear, const Unscaled& unscaled) {
  require_positive("LinearScaling", "factor", linear.factor);
  Frequencies result = unscaled.plain();
  for (double& frequency : result.per_pair) frequency /= linear.factor;
  return result;
}

inline const char* scheme_name(const NtkScaling& /*scheme*/) { return "ntk"; }

inline Frequencies scaled_frequencies(const NtkScaling& ntk, const Unscaled& unscaled) {
  require_positive("NtkScaling", "alpha", ntk.alpha);
  return ntk_frequencies("NtkScaling", ntk.alpha, unscaled);
}

inline const char* scheme_name(const DynamicNtkScaling& /*scheme*/) { return "dynamic"; }

inline Frequencies scaled_frequencies(const DynamicNtkScaling& dynamic, const Unscaled& unscaled) {
  const char* call = "DynamicNtkScaling";
  require_positive(call, "factor", dynamic.factor);
  require_at_least(call, "trained_length", dynamic.trained_length, 1);
  const std::int64_t length = unscaled.length.value_or(dynamic.trained_length);
  const auto excess =
      static_cast<double>((std::max<std::int64_t>)(length - dynamic.trained_length, 0));
  const double alpha = 1.0 + dynamic.factor * excess / static_cast<double>(dynamic.trained_length);
  Frequencies result = ntk_frequencies(call, alpha, unscaled);
  result.max_length = length;
  return result;
}

inline const char* scheme_name(const SteppedNtkScaling& /*scheme*/) { return "stepped"; }

inline Frequencies scaled_frequencies(const SteppedNtkScaling& stepped, const Unscaled& unscaled) {
  const char* call = "SteppedNtkScaling";
  require_at_least(call, "trained_length", stepped.trained_length, 1);
  const std::int64_t length = unscaled.length.value_or(stepped.trained_length);
  // 2^(ceil(log2(length / trained_length)) + 1) - 1, in integers so that each step is exact.
  double alpha = 1.0;
  for (std::int64_t rest = (length - 1) / stepped.trained_length; rest > 0; rest /= 2) {
    alpha = 2.0 * alpha + 1.0;
  }
  Frequencies result = ntk_frequencies(call, alpha, unscaled);
  result.max_length = length;
  return result;
}

inline const char* scheme_name(const YarnScaling& /*scheme*/) { return "yarn"; }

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

inline void check_yarn(const YarnScaling& yarn, const Unscaled& unscaled) {
  const char* call = "YarnScaling";
  require_above(call, "base", unscaled.base, 1.0);
  require_positive(call, "factor", yarn.factor);
  require_at_least(call, "trained_length", yarn.trained_length, 1);
  require_positive(call, "beta_fast", yarn.beta_fast);
  require_positive(call, "beta_slow", yarn.beta_slow);
  if (yarn.beta_fast < yarn.beta_slow) {
    fail(call,
         {"beta_fast must be at least beta_slow (", yarn.beta_slow, "), got ", yarn.beta_fast});
  }
  if (!is_finite(yarn.mscale) || yarn.mscale < 0.0) {
    fail(call, {"mscale must be finite and not negative, got ", yarn.mscale});
  }
  if (!is_finite(yarn.mscale_all_dim) || yarn.mscale_all_dim < 0.0) {
    fail(call, {"mscale_all_dim must be finite and not negative, got ", yarn.mscale_all_dim});
  }
}

inline Frequencies scaled_frequencies(const YarnScaling& yarn, const Unscaled& unscaled) {
  check_yarn(yarn, unscaled);
  const auto pairs = static_cast<double>(unscaled.pairs);
  const auto pair_that_turns = [&](double times) {
    const double radians = 2.0 * std::numbers::pi * times;
    return pairs * std::log(static_cast<double>(yarn.trained_length) / radians) /
           std::log(unscaled.base);
  };
  double low = pair_that_turns(yarn.beta_fast);
  double high = pair_that_turns(yarn.beta_slow);
  low = (std::max)(yarn.truncate ? std::floor(low) : low, 0.0);
  // The upper limit counts channels rather than pairs: checkpoints were trained that way.
  high = (std::min)(yarn.truncate ? std::ceil(high) : high, 2.0 * pairs - 1.0);
  if (low == high) high += 0.001;

  Frequencies result = unscaled.plain();
  double pair = 0.0;
  for (double& frequency : result.per_pair) {
    const double slowed = clamp_to_unit((pair++ - low) / (high - low));
    frequency *= 1.0 - slowed + slowed / yarn.factor;
  }

  const double all_dim = yarn_magnitude(yarn.factor, yarn.mscale_all_dim);
  result.attention_factor = default_attention_factor(yarn);
  result.softmax_scale_factor = all_dim * all_dim;
  if (yarn.attention_factor) {
    require_positive("YarnScaling", "attention_factor", *yarn.attention_factor);
    result.attention_factor = *yarn.attention_factor;
  }
  return result;
}

inline const char* scheme_name(const Llama3Scaling& /*scheme*/) { return "llama3"; }

inline Frequencies scaled_frequencies(const Llama3Scaling& llama, const Unscaled& unscaled) {
  const char* call = "Llama3Scaling";
  require_positive(call, "factor", llama.factor);
  require_at_least(call, "trained_length", llama.trained_length, 1);
  require_positive(call, "low_freq_factor", llama.low_freq_factor);
  require_positive(call, "high_freq_factor", llama.high_freq_factor);
  const double band = llama.high_freq_factor - llama.low_freq_factor;
  if (band < 0.0) {
    fail(call, {"high_freq_factor must be at least low_freq_factor (", llama.low_freq_factor,
                "), got ", llama.high_freq_factor});
  }
  Frequencies result = unscaled.plain();
  for (double& frequency : result.per_pair) {
    const double turns =
        static_cast<double>(llama.trained_length) * frequency / (2.0 * std::numbers::pi);
    const double above = turns - llama.low_freq_factor;
    // Llama 4 Scout sets the two factors equal, which makes the blend a step.
    const double kept =
        band > 0.0 ? clamp_to_unit(above / band) : static_cast<double>(above >= 0.0);
    frequency *= kept + (1.0 - kept) / llama.factor;
  }
  return result;
}

inline const char* scheme_name(const LongRopeScaling& /*scheme*/) { return "longrope"; }

inline Frequencies scaled_frequencies(const LongRopeScaling& rope, const Unscaled& unscaled) {
  const char* call = "LongRopeScaling";
  require_positive(call, "factor", rope.factor);
  require_at_least(call, "trained_length", rope.trained_length, 2);
  // Both are built at any length, so that a bad long one fails now and not in mid-generation.
  Frequencies within = slowed_by(call, "short_factors", rope.short_factors, unscaled);
  Frequencies beyond = slowed_by(call, "long_factors", rope.long_factors, unscaled);
  check_frequencies(call, beyond.per_pair);

  const double stretch = std::log((std::max)(rope.factor, 1.0));
  const double computed =
      std::sqrt(1.0 + stretch / std::log(static_cast<double>(rope.trained_length)));
  if (rope.attention_factor) require_positive(call, "attention_factor", *rope.attention_factor);
  if (rope.long_attention_factor) {
    require_positive(call, "long_attention_factor", *rope.long_attention_factor);
  }
  within.attention_factor = rope.attention_factor.value_or(computed);
  beyond.attention_factor = rope.long_attention_factor.value_or(within.attention_factor);

  const std::int64_t length = unscaled.length.value_or(rope.trained_length);
  within.max_length = beyond.max_length = length;
  return length > rope.trained_length ? beyond : within;
}

inline const char* scheme_name(const ProportionalScaling& /*scheme*/) { return "proportional"; }

inline Frequencies scaled_frequencies(const ProportionalScaling& part, const Unscaled& unscaled) {
  const char* call = "ProportionalScaling";
  require_positive(call, "factor", part.factor);
  if (!is_finite(part.fraction) || part.fraction < 0.0 || part.fraction > 1.0) {
    fail(call, {"fraction must be from 0 to 1, got ", part.fraction});
  }
  const double turning = std::floor(part.fraction * static_cast<double>(unscaled.pairs));
  Frequencies result = unscaled.plain();
  double pair = 0.0;
  for (double& frequency : result.per_pair) {
    frequency = pair++ < turning ? frequency / part.factor : 0.0;
  }
  return result;
}

inline const char* scheme_name(const FrequencyFactors& /*scheme*/) { return "factors"; }

inline Frequencies scaled_frequencies(const FrequencyFactors& own, const Unscaled& unscaled) {
  require_positive("FrequencyFactors", "attention_factor", own.attention_factor);
  Frequencies result = slowed_by("FrequencyFactors", "factors", own.factors, unscaled);
  result.attention_factor = own.attention_factor;
  return result;
}

inline const char* scheme_name(const CustomFrequencies& /*scheme*/) { return "custom"; }

inline Frequencies scaled_frequencies(const CustomFrequencies& own, const Unscaled& unscaled) {
  require_positive("CustomFrequencies", "attention_factor", own.attention_factor);
  return {.per_pair = unscaled.own_entries("CustomFrequencies", "frequencies", own.frequencies),
          .attention_factor = own.attention_factor};
}

template <class T>
concept Scheme = requires(const T& scheme) {
  detail::scheme_name(scheme);
};

}  // namespace posenc::detail
