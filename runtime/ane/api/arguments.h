// Arguments as they arrive from C.
#pragma once

#include <cstring>

#include "diagnostics.h"

namespace ane {

// A C enum may hold any int, which C++ must not load as the enum.
template <class Enum>
int raw_value(const Enum& value) {
  static_assert(sizeof value == sizeof(int));
  int raw;
  std::memcpy(&raw, &value, sizeof raw);
  return raw;
}

}  // namespace ane
