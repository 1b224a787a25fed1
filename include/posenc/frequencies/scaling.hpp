#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "posenc/detail/frequencies/formulas.hpp"
#include "posenc/frequencies/schemes.hpp"

namespace posenc {

/// No scaling, or any one of the schemes in schemes.hpp. It is not a `std::variant`, so that a new
/// scheme breaks no visitor.
class Scaling {
 public:
  Scaling() = default;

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

  /// "none", "linear", "ntk", "dynamic", "stepped", "yarn", "llama3", "longrope", "proportional",
  /// "factors" or "custom".
  [[nodiscard]] std::string_view name() const { return name_; }

  /// The parameters, as in `scaling.get<YarnScaling>()`, or null if it is another scheme. They
  /// live as long as any copy of this scaling does.
  template <detail::Scheme Scheme>
  [[nodiscard]] const Scheme* get() const {
    return name() == detail::scheme_name(Scheme{}) ? static_cast<const Scheme*>(scheme_.get())
                                                   : nullptr;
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
