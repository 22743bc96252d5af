// Passes whose tiles outgrow a block, such as bands of long columns, are shared by a cluster.
#pragma once

#include "planner/design.h"

namespace cubutterfly {

// A few neighbouring columns of the dimension at the front, which keeps the rest. If they do not
// divide its count, the last band has idle ones.
Dimension take_columns(const Design& design, Pass& pass, u32 overlap = 0);

// Replaces each such pass by two, of which the first hands over to the second. False if there is
// none.
bool split_bands(Design& design, std::vector<Pass>& passes);

}  // namespace cubutterfly
