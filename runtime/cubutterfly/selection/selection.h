// Chooses a workload's algorithm by the descriptor's policy, and builds it.
#pragma once

#include "descriptor.h"
#include "handle.h"
#include "selection/candidates.h"

namespace cubutterfly {

struct Selection {
  Algorithm algorithm;
  std::unique_ptr<Executable> executable;
  cubutterflySelectionSource_t source;
  std::string reason;
};

Selection select(const Handle& handle, const Descriptor& descriptor, const Candidates& candidates);

}  // namespace cubutterfly
