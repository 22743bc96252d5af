// Runs one launch: a fiber for each thread, in an order that a seed decides.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "twin/machine.h"

namespace gpusim {

inline constexpr unsigned kMaxThreads = 1024;

struct Launch {
  const Kernel* kernel;
  const void* arguments;
  unsigned blocks;
  unsigned threads;
  unsigned cluster;  // blocks a cluster
  unsigned shared_bytes;
  unsigned resident_clusters;  // the most that the device holds at once
  uint64_t seed;
};

// Returns what went wrong, if anything did. The caller keeps launches from overlapping.
std::optional<std::string> run_grid(const Launch& launch);

}  // namespace gpusim
