// What every entry point shares: the opaque types, checks of arguments, and the exception barrier.
#pragma once

#include <algorithm>
#include <cstring>

#include "error.h"
#include "plan.h"

struct cubutterflyHandle : cubutterfly::Handle {};
struct cubutterflyDescriptor : cubutterfly::Descriptor {};
struct cubutterflyPlan : cubutterfly::Plan {
  using Plan::Plan;
};

namespace cubutterfly {

// Records the exception in flight as the last error, and logs it if there is a handle.
cubutterflyStatus_t report_failure(const char* function, const Handle* handle) noexcept;

const char* last_error() noexcept;

cubutterflyStatus_t guard(const char* function, const Handle* handle, auto body) noexcept {
  try {
    body();
    return CUBUTTERFLY_STATUS_SUCCESS;
  } catch (...) {
    return report_failure(function, handle);
  }
}

cubutterflyStatus_t guard(const char* function, auto body) noexcept {
  return guard(function, nullptr, body);
}

template <class Object>
Object* require_pointer(Object* pointer, const char* name) {
  require(pointer != nullptr, "the argument `", name, "` is null");
  return pointer;
}

// C lets a caller pass any int for an enum, so the value is read as one until it is checked.
int code_of(const auto& value) {
  static_assert(sizeof value == sizeof(int));
  int code;
  std::memcpy(&code, &value, sizeof code);  // bit_cast would load it as the enum
  return code;
}

template <class Enum>
Enum in_table(const Enum& value, const auto& table, const char* name) {
  const auto has_code = [&](const auto& entry) { return entry.code == code_of(value); };
  require(std::ranges::any_of(table, has_code), code_of(value), " is no ", name);
  return value;
}

#define NON_NULL(argument) ::cubutterfly::require_pointer(argument, #argument)

// The API's protocol for a string: `bytes` is the capacity going in, and the size coming out.
void copy_string(std::string_view value, char* buffer, size_t* bytes);

}  // namespace cubutterfly
