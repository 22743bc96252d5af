// Decides how each kernel uses L2: what it asks for ahead of time, and what should leave first.

#include "planner/design.h"

namespace cubutterfly {
namespace {

constexpr u32 kFirstPrefetchingMajor = 9;
constexpr u64 kTrailingRowsInL2 = 12;

bool gains_by_prefetch(const Design& design, const KernelDesign& kernel) {
  const Side& input = design.workload.input;
  if (design.device.major < kFirstPrefetchingMajor || design.kernels.size() > 1 || !input.packed) {
    return false;
  }
  // A trailing launch needs L2 for its rows, and many resident blocks hide the latency anyway.
  if (kernel.skeleton == Skeleton::kTrail) {
    const u64 row_bytes = input.batch_stride * input.element_bytes;
    return kernel.resident == 2 && row_bytes * kTrailingRowsInL2 <= design.device.l2_bytes;
  }
  // A single round has nothing to do between its loads and its stores.
  return kernel.passes.size() > 1 || kernel.passes.front().phase.round_count > 1;
}

}  // namespace

void plan_caching(Design& design) {
  for (KernelDesign& kernel : design.kernels) {
    kernel.prefetches = gains_by_prefetch(design, kernel);
    for (Pass& pass : kernel.passes) pass.phase.input.cache = Cache::kL2;
    // What nothing reads again should leave first, unless blocks fetch each other's lines.
    Pass& first = kernel.passes.front();
    const bool kept =
        first.reads_twice() || (kernel.prefetches && kernel.skeleton != Skeleton::kTrail);
    first.phase.input.cache = kept ? Cache::kNormal : Cache::kStreaming;
  }
  design.kernels.back().passes.back().phase.output.cache = Cache::kStreaming;
}

}  // namespace cubutterfly
