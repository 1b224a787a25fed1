#pragma once

#include <concepts>

#include "posenc/detail/base/platform.hpp"

namespace posenc::detail {

/// Borrows a callable without allocating.
template <class... Arguments>
class FunctionRef {
 public:
  template <class Function>
  requires(!std::same_as<Function, FunctionRef>)
      FunctionRef(const Function& function POSENC_DETAIL_LIFETIMEBOUND)
      : function_(&function), call_([](const void* erased, Arguments... arguments) {
          (*static_cast<const Function*>(erased))(arguments...);
        }) {}

  void operator()(Arguments... arguments) const { call_(function_, arguments...); }

 private:
  const void* function_;
  void (*call_)(const void*, Arguments...);
};

}  // namespace posenc::detail
