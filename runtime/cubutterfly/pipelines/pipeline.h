// What a plan needs beside its workload to run a pipeline.
#pragma once

#include "execution/executable.h"
#include "kernels/operands.cuh"
#include "pipelines/ends_writer.h"

namespace cubutterfly::pipelines {

// Refuses a program that could leave its arrays, not write each element once, or not suit its
// field. It needs no GPU.
void check_pipeline(const Descriptor& descriptor);

class Pipeline {
 public:
  // Its reductions run in the transform's kernel if that can be, under the descriptor's policy.
  Pipeline(const Descriptor& descriptor, const cuda::Target& target, bool may_fuse = true);

  const Binding& binding() const { return binding_; }
  const Descriptor& descriptor() const { return descriptor_; }
  const Workload& workload() const { return workload_; }

  // Whether the transforms are numbered with the first batch axis slowest, so that a launch with a
  // smaller batch runs the first of them.
  bool is_resizable() const { return is_resizable_; }

  // Adds the reductions that have kernels of their own, and their temporaries.
  std::unique_ptr<Executable> completed(std::unique_ptr<Executable> transform,
                                        const cuda::Target& target) const;

  // Refuses pointers that are null, misaligned or overlap.
  Operands operands(const void* const* arrays, const double* scalars, void* workspace,
                    uint64_t batch) const;

 private:
  void take(const Space& space, const Descriptor& given);

  std::shared_ptr<const Program> program_;
  Binding binding_;
  Descriptor descriptor_;
  Workload workload_;
  WrittenEnds ends_;
  std::vector<uint64_t> streamed_bytes_;
  std::map<size_t, uint64_t> temporaries_;  // their offsets in the workspace
  uint64_t temporary_bytes_ = 0;
  bool is_resizable_ = false;
};

}  // namespace cubutterfly::pipelines
