// What a caller sets once for many plans.
#pragma once

#include <cubutterfly/cubutterfly.h>

#include <string>

namespace cubutterfly {

struct Handle {
  cudaStream_t stream = nullptr;
  cubutterflyLogCallback_t log_callback = nullptr;
  void* log_user_data = nullptr;
  std::string cache_path;

  void log(cubutterflyLogLevel_t level, const char* event, const char* message) const {
    if (log_callback != nullptr) log_callback(level, event, message, log_user_data);
  }

  void inform(const char* event, const std::string& message) const {
    log(CUBUTTERFLY_LOG_INFO, event, message.c_str());
  }

  void warn(const char* event, const std::string& message) const {
    log(CUBUTTERFLY_LOG_WARNING, event, message.c_str());
  }
};

}  // namespace cubutterfly
