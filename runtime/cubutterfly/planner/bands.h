// Passes whose tiles outgrow a block, such as bands of long columns, are shared by a cluster.
#pragma once

#include "planner/design.h"

namespace cubutterfly {

// Replaces each such pass by two, of which the first hands over to the second. False if there is
// none.
bool split_bands(Design& design, std::vector<Pass>& passes);

}  // namespace cubutterfly
