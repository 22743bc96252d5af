// Passes that leave their results to the next one in shared memory, of a block or of a cluster.
#pragma once

#include "planner/design.h"

namespace cubutterfly {

// Before their tiles are sized.
inline void hand_over(Pass& first, Pass& second) {
  first.phase.output.format = second.phase.input.format = Format::kHandoff;
}

// Shares the kernel's passes out among a cluster's blocks. False if none can hold them.
bool tile_cluster(Design& design, KernelDesign& kernel);

// Gives each block of a trailing launch some whole planes of a group, if they fit.
bool tile_planes(const Design& design, std::span<Pass, 2> passes);

}  // namespace cubutterfly
