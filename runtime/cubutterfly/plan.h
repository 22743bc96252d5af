// A checked workload with its chosen algorithm, ready to execute in the context it was made in.
#pragma once

#include "selection/selection.h"

namespace cubutterfly {

class Plan {
 public:
  Plan(const Handle& handle, const Descriptor& descriptor);
  ~Plan();

  const Workload& workload() const { return workload_; }
  const Selection& selection() const { return selection_; }
  const std::string& name() const { return name_; }
  Extents physical_extents() const;

  void bind_workspace(void* workspace, size_t bytes);

  // `spectra` is null unless the plan is a convolution.
  void execute(const void* input, const void* spectra, void* output, CUstream stream) const;

 private:
  Workload workload_;
  CUcontext context_ = nullptr;
  Selection selection_{};
  std::string name_;
  CUdeviceptr workspace_ = 0;
};

// The IDs that can run a workload on the current device, one a line.
std::string list_algorithms(const Descriptor& descriptor);

}  // namespace cubutterfly
