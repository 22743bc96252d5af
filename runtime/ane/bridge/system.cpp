#include "bridge/system.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

namespace ane::bridge {
namespace {

// A set-user-ID program must not load a library that its caller chose.
const char* stand_in() {
  const char* path = std::getenv("LIBANE_SYSTEM_LIBRARY");
  const bool trusted = getuid() == geteuid() && getgid() == getegid();
  return trusted && path != nullptr && *path != '\0' ? path : nullptr;
}

}  // namespace

bool has_system() {
#ifdef __APPLE__
  return true;
#else
  return stand_in() != nullptr;
#endif
}

Library::Library(const char* path)
    : path_(path), handle_(dlopen(stand_in() ? stand_in() : path, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw Error(LIBANE_ERR_UNAVAILABLE, "cannot load ", dlerror());
}

Library::Symbol Library::operator[](const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) throw Error(LIBANE_ERR_UNAVAILABLE, path_, " has no symbol ", name);
  return {address};
}

const System& system() {
  static const System loaded;
  return loaded;
}

}  // namespace ane::bridge
