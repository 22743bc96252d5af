// A plane or a volume in two launches, where no block or cluster holds a plane well. The second
// fastest axis is split into two digits: one goes with the rows, and the other with the columns.
#pragma once

#include "planner/design.h"

namespace cubutterfly {

// Takes one pass for each of two or three axes, or those of a volume's convolution, which needs a
// third launch. Fills `design.kernels`.
bool straddle(Design& design, std::vector<Pass> passes);

}  // namespace cubutterfly
