// Finds and loads NVIDIA's libraries, which the build never links.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>

namespace cubutterfly::cuda {

// Empty if the variable is unset.
std::string environment(const char* variable);

// The file that `variable` names, or else the first of `names` in a wheel, in a toolkit or on the
// loader's path.
std::optional<std::string> find_library(const char* variable,
                                        std::initializer_list<const char*> names);

// Stays loaded until the process ends. A failure's message ends in `cure`.
class SharedLibrary {
 public:
  SharedLibrary(std::string path, const char* cure);
  void* symbol(const char* name) const;

 private:
  std::string path_;
  const char* cure_;
  void* handle_;
};

// Declares a member that points to the function `name` of an earlier member, `library`.
#define CUBUTTERFLY_IMPORT(Result, name, ...) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(library.symbol(#name));

}  // namespace cubutterfly::cuda
