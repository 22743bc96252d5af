// Other ways to write a workload's two lists that mean the same work.
#pragma once

#include <optional>

#include "device.h"
#include "workload.h"

namespace cubutterfly {

// An axis of one point changes nothing, and takes no room in a spectrum.
Workload without_single_points(Workload workload);

// The form that planning starts from: both lists in the order of the output's memory, without
// needless axes, and with neighbours merged wherever that changes no arithmetic.
Workload arrange(Workload workload, const Device& device);

// With any axes before `cut` joined into one, and the others into a second. Empty if they do not
// follow each other in memory.
std::optional<Workload> joined_in_two(Workload workload, size_t cut);

// With an inner batch rounded up to a multiple, unless that leaves too many columns idle.
Workload with_idle_columns(Workload workload, size_t batch, uint64_t multiple);

// With the inner batches divided into groups of at least that many transforms.
Workload in_groups(Workload workload, uint64_t transforms);

}  // namespace cubutterfly
