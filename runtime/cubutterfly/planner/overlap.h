// Tiles of columns overlap, so that no two blocks write parts of one sector. See `Overlap`.
#pragma once

#include "planner/design.h"

namespace cubutterfly {

// The columns that neighbouring tiles of that width share, or 0. The tiles run along the writer's
// first dimension, and `reader` is the pass of the same kernel that reads their input.
u32 choose_overlap(Design& design, const Pass& reader, const Pass& writer, u32 width);

}  // namespace cubutterfly
