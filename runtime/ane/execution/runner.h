// Runs an executable on the caller's buffers.
#pragma once

#include <list>
#include <mutex>

#include "execution/buffer.h"
#include "execution/executable.h"
#include "execution/overlap.h"

namespace ane {

// Each concurrent run gets a workspace of its own, which later runs reuse.
class Runner {
 public:
  explicit Runner(std::shared_ptr<const Executable> executable)
      : executable_(std::move(executable)) {}

  const Executable& executable() const { return *executable_; }

  // A buffer for each port. Buffers need no alignment, and outputs may overlap inputs.
  void run(const void* const* inputs, void* const* outputs);

 private:
  struct Workspace {
    explicit Workspace(const Executable& executable);

    std::vector<Half*> tensors;
    Buffer arena, scratch;
    std::vector<Buffer> input_copies, output_copies;
    AddressRanges written;
  };

  void run_in(Workspace& workspace, const void* const* inputs, void* const* outputs) const;

  std::shared_ptr<const Executable> executable_;
  std::mutex mutex_;
  std::list<Workspace> idle_;
};

}  // namespace ane
