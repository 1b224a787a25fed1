#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "posenc/detail/frequencies/formulas.hpp"
#include "posenc/frequencies/schemes.hpp"

namespace posenc {

/// How RoPE's frequencies are changed to extend the context: a config's `rope_scaling`.
///
/// It holds no scheme, or one of `LinearScaling`, `NtkScaling`, `DynamicNtkScaling`,
/// `SteppedNtkScaling`, `YarnScaling`, `Llama3Scaling`, `LongRopeScaling`, `ProportionalScaling`,
/// `FrequencyFactors` and `CustomFrequencies`. It is not a `std::variant`, so that a new scheme
/// breaks no visitor.
///
/// In the schemes' formulas, r is the rotated width and `w = base^(-2i/r)` is the unscaled
/// frequency of pair i. Their numbers must be finite, and positive unless a member says otherwise.
/// `RoPE`'s constructor checks them.
class Scaling {
 public:
  /// Leaves the frequencies unscaled.
  Scaling() = default;

  /// Converts from any scheme, as in `{.scaling = LinearScaling{.factor = 4.0}}`.
  /// \param scheme The scheme with its parameters.
  template <detail::Scheme Scheme>
  Scaling(Scheme scheme)
      : name_(detail::scheme_name(scheme)),
        scheme_(std::make_shared<const Scheme>(std::move(scheme))),
        formula_([](const void* held, const detail::Unscaled& unscaled) {
          return detail::scaled_frequencies(*static_cast<const Scheme*>(held), unscaled);
        }) {}

  // A move copies, so that a scaling is never lost.
  Scaling(const Scaling&) = default;
  Scaling& operator=(const Scaling&) = default;
  ~Scaling() = default;

  /// The name of the scheme: "none", "linear", "ntk", "dynamic", "stepped", "yarn", "llama3",
  /// "longrope", "proportional", "factors" or "custom".
  [[nodiscard]] std::string_view name() const { return name_; }

  /// A copy of the scheme's parameters, as in `scaling.get<YarnScaling>()`. It is empty if this
  /// holds another scheme.
  template <detail::Scheme Scheme>
  [[nodiscard]] std::optional<Scheme> get() const {
    if (name() != detail::scheme_name(Scheme{})) return std::nullopt;
    return *static_cast<const Scheme*>(scheme_.get());
  }

 private:
  friend detail::Frequencies frequencies_under(const Scaling& scaling,
                                               const detail::Unscaled& unscaled) {
    return scaling.scheme_ ? scaling.formula_(scaling.scheme_.get(), unscaled) : unscaled.plain();
  }

  const char* name_ = "none";
  std::shared_ptr<const void> scheme_;
  detail::Frequencies (*formula_)(const void*, const detail::Unscaled&) = nullptr;
};

}  // namespace posenc
