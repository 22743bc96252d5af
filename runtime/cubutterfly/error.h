// A failure on its way to the C boundary, where it becomes a status and a message.
#pragma once

#include <cubutterfly/cubutterfly.h>

#include <stdexcept>

#include "text.h"

namespace cubutterfly {

class Error : public std::runtime_error {
 public:
  explicit Error(cubutterflyStatus_t status, const auto&... cause)
      : std::runtime_error(text(cause...)), status_(status) {}

  cubutterflyStatus_t status() const { return status_; }

 private:
  cubutterflyStatus_t status_;
};

[[noreturn]] void reject(const auto&... cause) {
  throw Error(CUBUTTERFLY_STATUS_INVALID_VALUE, cause...);
}

// The message is built only on failure.
void require(bool holds, const auto&... cause) {
  if (!holds) reject(cause...);
}

[[noreturn]] void fail_in_backend(const auto&... cause) {
  throw Error(CUBUTTERFLY_STATUS_BACKEND_ERROR, cause...);
}

}  // namespace cubutterfly
