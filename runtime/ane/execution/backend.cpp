#include "execution/backend.h"

#include <atomic>

#include "bridge/bridge.h"
#include "diagnostics.h"

namespace ane {
namespace {

std::atomic<Backend> forced_backend{Backend::kAutomatic};

}  // namespace

void set_backend(Backend backend) { forced_backend = backend; }

Backend current_backend() {
  const Backend forced = forced_backend;
  if (forced == Backend::kCpu || bridge::available()) return forced;
  if (forced == Backend::kAutomatic) return Backend::kCpu;
  throw Error(LIBANE_ERR_UNAVAILABLE, "the back end is forced to \"ane\", and there is none: ",
              bridge::unavailable_reason(), "; call libane_set_backend(NULL) to use the CPU");
}

}  // namespace ane
