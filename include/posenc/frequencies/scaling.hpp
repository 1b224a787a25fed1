#pragma once

#include <functional>
#include <string_view>
#include <utility>

#include "posenc/frequencies/formulas.hpp"
#include "posenc/frequencies/schedule.hpp"
#include "posenc/frequencies/schemes.hpp"

namespace posenc {
namespace detail {

struct Scheduler;

template <class T>
concept Scheme = requires(const T& scheme) {
  detail::scheme_name(scheme);
};

}  // namespace detail

/// No scaling, or any one of the schemes in schemes.hpp. Opaque, so that a new scheme breaks no
/// one.
class Scaling {
 public:
  Scaling() = default;

  template <detail::Scheme Scheme>
  Scaling(Scheme scheme)
      : name_(detail::scheme_name(scheme)),
        schedule_([kept = std::move(scheme)](const detail::ScheduleRequest& request) {
          return detail::schedule_for(kept, request);
        }) {}

  /// "none", "linear", "ntk", "dynamic", "yarn", "llama3", "longrope", "proportional", "factors"
  /// or "custom".
  [[nodiscard]] std::string_view name() const { return schedule_ ? name_ : "none"; }

 private:
  friend struct detail::Scheduler;

  const char* name_ = "";
  std::function<detail::Schedule(const detail::ScheduleRequest&)> schedule_;
};

}  // namespace posenc
