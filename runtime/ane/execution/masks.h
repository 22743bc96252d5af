// Attention adds its mask to the scores. A boolean mask, added as 0 and 1, hides nothing and gives
// a plausible wrong answer. Libraries differ on whether 1 shows a key or hides it, so it is
// refused.
#pragma once

#include "execution/step.h"
#include "graph/graph.h"

namespace ane {

// Throws if the program itself makes such a mask, from constants or comparisons. Where inputs
// would make one, it appends steps that check their values.
void guard_masks(const Graph& graph, const Program& program, Steps& steps);

}  // namespace ane
