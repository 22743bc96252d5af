// What one block asks of the hardware in one pass.
#pragma once

#include "planner/design.h"

namespace cubutterfly {

struct Demand {
  double instructions = 0, wavefronts = 0;
  double code = 0;     // one thread's instructions, none of which is run twice
  double waiting = 0;  // in nanoseconds
  double dram_bytes = 0, l2_bytes = 0, peer_bytes = 0;
};

// `misses` is the share of the input's bytes, and of the output's, that DRAM has to move.
Demand demand_of(const Design& design, const KernelDesign& kernel, const Pass& pass,
                 std::array<double, 2> misses);

}  // namespace cubutterfly
