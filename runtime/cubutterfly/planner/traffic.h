// The sectors and lines of memory that one end of a pass really touches.
#pragma once

#include "planner/design.h"

namespace cubutterfly {

// The bytes of the sectors or lines that are touched, over the bytes that are wanted.
struct Spread {
  double sectors = 1, lines = 1;
};

struct Traffic {
  double bytes;    // that a block wants
  Spread request;  // of one load or store of a warp
  Spread tile;     // of a block, whose neighbours use the rest
  Spread whole;    // of the workload, where nothing uses the rest
};

// `end` is 0 for the input and 1 for the output, and lies in global memory.
Traffic traffic_of(const Design& design, const Pass& pass, int end);

// Of one of the caller's buffers.
Spread spread_of(const Workload& workload, int end);

}  // namespace cubutterfly
