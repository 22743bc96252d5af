// A workload that is ready to run. It is made, run and destroyed with its context current.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cuda/loaded_kernel.h"
#include "planner/schedule.h"

namespace cubutterfly {

class Executable {
 public:
  virtual ~Executable() = default;

  virtual uint64_t workspace_bytes() const = 0;
  virtual uint64_t table_bytes() const = 0;
  virtual bool is_one_kernel() const = 0;
  virtual bool is_resizable() const = 0;  // a job may have a smaller batch than the workload
  virtual std::vector<std::string_view> kernel_sources() const = 0;

  // Threads may call it at the same time. It allocates nothing and never waits, except that the
  // first job with a scale may load a kernel.
  virtual void enqueue(const Job& job, CUstream stream) const = 0;
};

// Null if the device cannot place one of the kernels.
std::unique_ptr<Executable> load_schedule(Schedule schedule, const cuda::Target& target);

std::unique_ptr<Executable> in_stages(std::vector<std::unique_ptr<Executable>> stages,
                                      const Chain& chain);

bool cufft_can_run(const Workload& workload);
std::unique_ptr<Executable> load_cufft(const Workload& workload, const cuda::Target& target);

}  // namespace cubutterfly
