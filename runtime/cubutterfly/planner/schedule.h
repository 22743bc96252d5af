// What the planner hands to the driver's side: kernels, tables, and a way to launch them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "planner/job.h"

namespace cubutterfly {

struct Kernel {
  std::string symbol;  // an extern "C" kernel with one parameter, passed by value
  std::string source;  // includes the embedded headers by their bare file names
  uint32_t threads = 0;
  uint32_t cluster = 1;  // blocks a cluster, set at launch
  uint32_t shared_bytes = 0;
  bool launches_early = false;  // and waits by itself for the work before it on the stream
};

// The same kernel, without the products with a scale.
inline Kernel unscaled(Kernel kernel) {
  kernel.source.insert(0, "#define UNSCALED\n");
  return kernel;
}

// Takes a schedule's work, in order.
class Queue {
 public:
  virtual void clear(uint64_t address, uint64_t bytes) = 0;  // both are multiples of 4
  virtual void launch(size_t kernel, uint32_t blocks, void* arguments, bool scales = false) = 0;

 protected:
  ~Queue() = default;
};

// Threads may call one at the same time.
using Launcher = std::function<void(const Job&, Queue&)>;

// How the tables reach the device, once. Launches fill their start, and `given` follows that.
struct TableSetup {
  using Launch = std::function<void(const Job&, Queue&, size_t kernel)>;

  uint64_t filled_bytes = 0;
  std::vector<std::byte> given;
  std::vector<Launch> launches;
  uint64_t scratch_bytes = 0;  // the launches' workspace
};

struct Schedule {
  std::vector<Kernel> kernels;      // the last one fills the tables, if they have launches
  std::vector<size_t> idle_scales;  // the kernels that scale only if a job asks them to
  Launcher launcher;
  TableSetup tables;
  uint64_t workspace_bytes = 0;
  bool is_one_launch = false;
  bool is_resizable = false;  // a job may have a smaller batch than the workload
};

// How the schedules of several stages pass their values on, a chunk of the batch at a time.
struct Chain {
  Chunks chunks;
  uint64_t scratch_bytes;  // at the start of the workspace; 0 if the output holds the values
  bool is_resizable;
  bool shares_scale = true;  // every stage is told a launch's scale; otherwise only the last
};

}  // namespace cubutterfly
