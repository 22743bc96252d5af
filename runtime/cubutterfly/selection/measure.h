// Times the likeliest candidates on the device.
#pragma once

#include "selection/candidates.h"

namespace cubutterfly {

struct Trial {
  Algorithm algorithm;
  std::unique_ptr<Executable> executable;
  double milliseconds = 0;
};

// The fastest first. Empty if no candidate could be built.
std::vector<Trial> measure(const Candidates& candidates, CUstream stream);

}  // namespace cubutterfly
