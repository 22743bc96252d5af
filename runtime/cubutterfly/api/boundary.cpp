#include "api/boundary.h"

#include <cstdio>
#include <new>

namespace cubutterfly {
namespace {

// Fixed in size, so that running out of memory can be reported too.
thread_local char last_message[4096];

}  // namespace

cubutterflyStatus_t report_failure(const char* function, const Handle* handle) noexcept {
  const auto record = [&](cubutterflyStatus_t status, const char* cause) {
    std::snprintf(last_message, sizeof last_message, "%s: %s", function, cause);
    try {
      if (handle != nullptr) handle->log(CUBUTTERFLY_LOG_ERROR, "failure", last_message);
    } catch (...) {
      // The caller's own callback threw. The status still reports the first failure.
    }
    return status;
  };
  try {
    throw;
  } catch (const Error& error) {
    return record(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return record(CUBUTTERFLY_STATUS_ALLOC_FAILED, "the host is out of memory");
  } catch (const std::exception& error) {
    return record(CUBUTTERFLY_STATUS_INTERNAL_ERROR, error.what());
  } catch (...) {
    return record(CUBUTTERFLY_STATUS_INTERNAL_ERROR, "an unknown exception was thrown");
  }
}

const char* last_error() noexcept { return last_message; }

void copy_string(std::string_view value, char* buffer, size_t* bytes) {
  size_t& size = *NON_NULL(bytes);
  const size_t needed = value.size() + 1;
  if (buffer != nullptr) {
    require(size >= needed, "the buffer has ", size, " bytes, but the string needs ", needed);
    buffer[value.copy(buffer, value.size())] = '\0';
  }
  size = needed;
}

}  // namespace cubutterfly
