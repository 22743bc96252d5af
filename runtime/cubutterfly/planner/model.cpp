// The static model: a design's time from what it asks of DRAM, the issue slots and shared memory.

#include <cmath>

#include "planner/radices.h"
#include "planner/rounds.h"

namespace cubutterfly {

double estimate_time(const Design& design) {
  const Workload& workload = design.workload;
  double total = 0;
  for (const KernelDesign& kernel : design.kernels) {
    double cost = kernel.skeleton == Skeleton::kTrail ? 1.4 : kernel.cluster > 1 ? 1.1 : 1.0;
    double values = 0;
    for (const Pass& pass : kernel.passes) {
      cost += 0.02 * pass.phase.round_count;
      values = std::max(values, 1.0 * pass.lanes_per_batch() * pass.length * workload.batch);
    }
    if (kernel.resident == 1) cost += 0.4;
    if (design.variant.method != Method::kDirect) cost += 0.3;
    total += 3 + cost * values * design.stored_bytes() / 1.5e6;
  }
  return total;
}

}  // namespace cubutterfly
