// A buffer that the host and the simulated device share.
#pragma once

#include "objects.h"

namespace standin {

struct Surface : Object {
  // All ones is NaN in every float format, so what nobody wrote spoils what it reaches.
  explicit Surface(size_t size) : Object(&Class::named("IOSurface")), bytes(size, '\xff') {}

  std::string bytes;
  std::atomic<bool> locked = false;
};

}  // namespace standin
