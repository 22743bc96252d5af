// The simulator's "cubin": a header, then a shared library for the host.
#pragma once

#include <stdlib.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

namespace gpusim {

struct ImageHeader {
  std::array<char, 8> format{'g', 'p', 'u', 's', 'i', 'm', '0', '1'};
  uint64_t library_bytes = 0;
};

// The compiler and the loader both work on files. Failures throw std::system_error.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "gpusim-XXXXXX";
    if (!mkdtemp(name.data())) throw std::system_error(errno, std::generic_category(), name);
    path_ = name;
  }

  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

  void write(const std::string& name, std::string_view content) const {
    std::ofstream file(path_ / name, std::ios::binary);
    if (!(file << content << std::flush)) {
      throw std::system_error(errno, std::generic_category(), path_ / name);
    }
  }

  std::string read(const std::string& name) const {
    std::ifstream file(path_ / name, std::ios::binary);
    std::ostringstream content;
    content << file.rdbuf();
    return std::move(content).str();
  }

 private:
  std::filesystem::path path_;
};

}  // namespace gpusim
