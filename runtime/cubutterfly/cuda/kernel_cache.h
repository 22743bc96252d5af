// Cubins on disk, one a file. Whatever goes wrong with the files is a miss, never an error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace cubutterfly::cuda {

class KernelCache {
 public:
  // Reads the folder and its size limit from the environment.
  KernelCache();

  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, const std::string& cubin) const;

 private:
  std::string path_of(const std::string& key) const;
  void evict_least_recently_used() const;

  std::string folder_;  // empty if the cache is off
  uint64_t limit_bytes_;
};

}  // namespace cubutterfly::cuda
