#include "cuda/shared_library.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "error.h"

namespace cubutterfly::cuda {
namespace {

// In a wheel, this library is site-packages/opwright/lib/libcubutterfly.so.
std::string own_site_packages() {
  Dl_info info;
  if (dladdr(reinterpret_cast<void*>(&own_site_packages), &info) == 0) return "";
  const std::string_view path = info.dli_fname;
  const size_t package = path.rfind("/opwright/lib/");
  return std::string(package == path.npos ? "" : path.substr(0, package));
}

std::vector<std::string> library_folders() {
  std::vector<std::string> folders;
  const auto add = [&](const std::string& root, std::initializer_list<const char*> below) {
    if (root.empty()) return;
    for (const char* folder : below) folders.push_back(root + folder);
  };
  for (const std::string& site : {own_site_packages(), std::string(CUBUTTERFLY_SITE_PACKAGES)}) {
    add(site, {"/nvidia/cu13/lib/", "/nvidia/cuda_nvrtc/lib/", "/nvidia/cufft/lib/"});
  }
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    add(environment(variable), {"/lib64/", "/lib/"});
  }
  add("/usr/local/cuda", {"/lib64/"});
  return folders;
}

std::optional<std::string> ask_loader(const char* name) {
  void* handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  link_map* loaded = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &loaded) != 0) return {};
  return loaded->l_name;
}

}  // namespace

std::string environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

std::optional<std::string> find_library(const char* variable,
                                        std::initializer_list<const char*> names) {
  if (const std::string chosen = environment(variable); !chosen.empty()) {
    return chosen.find('/') != chosen.npos ? chosen : ask_loader(chosen.c_str()).value_or(chosen);
  }
  // Files come first because a plan whose kernels are cached need not load NVRTC at all.
  for (const std::string& folder : library_folders()) {
    for (const char* name : names) {
      if (access((folder + name).c_str(), R_OK) == 0) return folder + name;
    }
  }
  for (const char* name : names) {
    if (auto path = ask_loader(name)) return path;
  }
  return {};
}

SharedLibrary::SharedLibrary(std::string path, const char* cure)
    : path_(std::move(path)), cure_(cure), handle_(dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail_in_backend("cannot load ", dlerror(), "; ", cure_);
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail_in_backend(path_, " lacks ", name, "; ", cure_);
  return address;
}

}  // namespace cubutterfly::cuda
