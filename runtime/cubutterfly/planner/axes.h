// Reads a workload as transforms along single axes, each from one buffer to another.
#pragma once

#include "planner/design.h"

namespace cubutterfly {

// In the order they run. Also settles `design.elements`. Empty if the variant's method does not
// apply.
std::vector<Axis> plan_axes(Design& design);

// A new packed area of the workspace with these extents, ordered in memory as `like` is.
View add_scratch(Design& design, const View& like, const Extents& extents);

// Whether a bitwise plane is read as one long axis, with axis 1 in the low bits.
bool merges_axes(const Workload& workload);

}  // namespace cubutterfly
