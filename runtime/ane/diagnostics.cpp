#include "diagnostics.h"

#include <atomic>
#include <cstdio>
#include <new>

namespace ane {
namespace {

std::atomic<int> log_level{LIBANE_LOG_ERROR};
// A fixed buffer, so that running out of memory can still be reported.
thread_local char error_text[2048];

libane_status_t report(libane_status_t status, const char* function, const char* cause) noexcept {
  std::snprintf(error_text, sizeof error_text, "%s: %s", function, cause);
  log(LIBANE_LOG_ERROR, error_text);
  return status;
}

}  // namespace

void log(libane_log_level_t level, std::string_view message) noexcept {
  static constexpr const char* kNames[] = {"ERROR", "WARN", "INFO", "DEBUG"};
  if (level > log_level) return;
  std::fprintf(stderr, "[libane:%s] %.*s\n", kNames[level - LIBANE_LOG_ERROR],
               static_cast<int>(message.size()), message.data());
}

void set_log_level(libane_log_level_t level) noexcept { log_level = level; }

const char* last_error() noexcept { return error_text; }

libane_status_t report_exception(const char* function) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(error.status(), function, error.what());
  } catch (const std::bad_alloc&) {
    return report(LIBANE_ERR_OOM, function, "out of memory");
  } catch (const std::length_error&) {
    return report(LIBANE_ERR_OOM, function, "out of memory: a size is past what can be allocated");
  } catch (const std::exception& error) {
    return report(LIBANE_ERR_EXECUTE_FAILED, function, error.what());
  } catch (...) {
    return report(LIBANE_ERR_EXECUTE_FAILED, function, "an unknown failure");
  }
}

}  // namespace ane
