// An entry is a line with the format's version and a checksum, then the whole key, then the cubin.
// So neither a damaged file nor two keys with one hash can give the wrong kernel.
#include "cuda/kernel_cache.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

#include "cuda/shared_library.h"
#include "file.h"
#include "text.h"

namespace cubutterfly::cuda {
namespace {

constexpr uint32_t kDefaultLimitMib = 512;
// Starts the name of every entry, finished or not. No other file is ever removed.
constexpr std::string_view kPrefix = "cubutterfly-kernel-";

size_t hash(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }

std::string heading(const std::string& key, std::string_view cubin) {
  return text("v1 ", hash(cubin), "\n", key);
}

std::string choose_folder() {
  if (const char* chosen = std::getenv("CUBUTTERFLY_KERNEL_CACHE")) return chosen;
  const std::string caches = environment("XDG_CACHE_HOME"), home = environment("HOME");
  if (caches.starts_with('/')) return caches + "/opwright/kernels";
  return home.empty() ? "" : home + "/.cache/opwright/kernels";
}

uint64_t choose_limit() {
  const std::string chosen = environment("CUBUTTERFLY_KERNEL_CACHE_MIB");
  uint32_t mebibytes = kDefaultLimitMib;
  std::from_chars(chosen.data(), chosen.data() + chosen.size(), mebibytes);
  return uint64_t{mebibytes} << 20;
}

void make_private_folders(const std::string& path) {
  for (size_t end = 0; end != path.npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), S_IRWXU);
  }
}

// A cubin is code, so only a file that nobody else could have written is read.
bool is_private(const struct stat& file) {
  return S_ISREG(file.st_mode) && file.st_uid == geteuid() &&
         (file.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

KernelCache::KernelCache() : folder_(choose_folder()), limit_bytes_(choose_limit()) {}

std::string KernelCache::path_of(const std::string& key) const {
  return text(folder_, "/", kPrefix, hash(key));
}

std::optional<std::string> KernelCache::find(const std::string& key) const {
  if (folder_.empty()) return {};
  const File file(open(path_of(key).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  const struct stat status = file.status();
  if (!is_private(status) || static_cast<uint64_t>(status.st_size) > limit_bytes_) return {};
  std::string entry(status.st_size, '\0');
  if (read(file.descriptor(), entry.data(), entry.size()) != status.st_size) return {};

  const size_t start = entry.find('\n') + 1 + key.size();
  if (start >= entry.size()) return {};
  std::string cubin = entry.substr(start);
  if (!entry.starts_with(heading(key, cubin))) return {};
  futimens(file.descriptor(), nullptr);
  return cubin;
}

void KernelCache::store(const std::string& key, const std::string& cubin) const {
  if (folder_.empty()) return;
  make_private_folders(folder_);
  const std::string path = path_of(key), entry = heading(key, cubin) + cubin;
  std::string draft = path + ".XXXXXX";
  const File file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return;
  if (!file.write_all(entry) || rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
  evict_least_recently_used();
}

void KernelCache::evict_least_recently_used() const {
  struct Entry {
    std::pair<time_t, long> used;
    off_t bytes;
    std::string name;
  };
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(folder_.c_str()), closedir);
  if (!folder) return;
  std::vector<Entry> entries;
  while (const dirent* item = readdir(folder.get())) {
    struct stat file;
    if (std::string_view(item->d_name).starts_with(kPrefix) &&
        fstatat(dirfd(folder.get()), item->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0) {
      entries.push_back({{file.st_mtim.tv_sec, file.st_mtim.tv_nsec}, file.st_size, item->d_name});
    }
  }
  std::ranges::sort(entries, std::greater{}, &Entry::used);
  for (uint64_t kept = 0; const Entry& entry : entries) {
    kept += entry.bytes;
    if (kept > limit_bytes_) unlinkat(dirfd(folder.get()), entry.name.c_str(), 0);
  }
}

}  // namespace cubutterfly::cuda
