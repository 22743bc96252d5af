// A checked workload with its chosen algorithm, ready to execute in the context it was made in.
#pragma once

#include "selection/selection.h"

namespace cubutterfly {

namespace pipelines {
class Pipeline;
}

// The arguments of one launch.
struct Call {
  const void *input, *spectra;  // the spectra are null unless the plan is a convolution
  void *output, *workspace;
  size_t workspace_bytes;
  CUstream stream;
  double scale = 1;
  uint64_t batch = 0;  // the plan's own if 0
};

class Plan {
 public:
  Plan(const Handle& handle, const Descriptor& descriptor);
  ~Plan();

  const Workload& workload() const { return workload_; }
  const Selection& selection() const { return selection_; }
  const std::string& name() const { return name_; }
  std::vector<uint64_t> physical_extents() const;
  uint64_t least_batch() const;
  uint64_t most_batch() const { return batch_; }

  const pipelines::Pipeline& pipeline() const;

  void launch(const Call& call) const;
  void launch_pipeline(const void* const* arrays, const double* scalars, void* workspace,
                       size_t workspace_bytes, CUstream stream, uint64_t batch) const;

  // A launch with the workspace that was bound last.
  void bind_workspace(void* workspace, size_t bytes);
  void execute(const void* input, const void* spectra, void* output, CUstream stream) const;

 private:
  uint64_t checked_batch(uint64_t given) const;

  std::unique_ptr<const pipelines::Pipeline> pipeline_;  // null for a plain transform
  Workload workload_;
  uint64_t batch_;  // the count of the caller's first batch axis
  CUcontext context_ = nullptr;
  Selection selection_{};
  std::string name_;
  void* workspace_ = nullptr;
};

// The IDs that can run a workload on the current device, one a line.
std::string list_algorithms(const Descriptor& descriptor);

}  // namespace cubutterfly
