// Turns a kernel's source into a shared library, with the host's compiler.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace gpusim {

using Files = std::map<std::string, std::string>;  // the text of each, by its name

constexpr char kKernelFile[] = "kernel.cpp";

struct Compiled {
  std::string output;  // empty if the compiler failed
  std::string log;
};

// Compiles `kKernelFile`, which may include the other files. Throws std::system_error.
Compiled compile_kernel(const Files& files, std::vector<std::string> options);

}  // namespace gpusim
