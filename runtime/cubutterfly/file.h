// An open file that closes itself. The caches need flags and locks that streams do not offer.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <string_view>

namespace cubutterfly {

class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  // All zeros if the file is not open.
  struct stat status() const {
    struct stat status = {};
    fstat(descriptor_, &status);
    return status;
  }

  bool write_all(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      if (written <= 0) return false;
      bytes.remove_prefix(written);
    }
    return true;
  }

 private:
  int descriptor_;
};

}  // namespace cubutterfly
