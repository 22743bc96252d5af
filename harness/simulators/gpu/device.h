// The simulated device: its profile, and the state that the driver's calls share.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <span>
#include <string>

#include "memory.h"

#pragma GCC visibility push(default)
#include "cuda/vendor_functions.h"
#pragma GCC visibility pop

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace gpusim {

// The fields stand in this order in $OPWRIGHT_GPU_PROFILE.
struct Profile {
  unsigned major, minor;
  unsigned multiprocessors;
  unsigned threads_per_multiprocessor;
  unsigned shared_bytes_per_block;
  unsigned shared_bytes_per_multiprocessor;
  unsigned l2_bytes;
  unsigned max_cluster;
  std::string name;
};

struct Allocation {
  explicit Allocation(size_t count) : pages(count), bytes(pages.poisoned_tail(count, 256)) {}

  GuardedPages pages;
  std::span<std::byte> bytes;
};

struct Device {
  std::optional<Profile> profile;  // empty on a machine with no GPU

  std::mutex mutex;  // guards what follows, and is held through a launch
  uint64_t seed = 0;
  std::map<CUdeviceptr, std::unique_ptr<Allocation>> allocations;
  int64_t allocations_until_failure = -1;
  int64_t modules = 0;
  int64_t launches = 0;
  std::string last_fault;

  // Prints and keeps the reason.
  CUresult refuse(CUresult status, const std::string& reason);
};

Device& device();

// There is one context, so a count stands for each thread's stack of them.
inline thread_local unsigned context_depth = 0;

// Runs a driver call that needs a current context, with the device locked.
template <class Call>
CUresult in_context(Call call) {
  if (context_depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
  try {
    const std::lock_guard lock(device().mutex);
    return call(device());
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

}  // namespace gpusim
