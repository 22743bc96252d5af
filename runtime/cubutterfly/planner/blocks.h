// Sizes a kernel's blocks: their threads, their registers, and how many are resident.
#pragma once

#include "planner/design.h"

namespace cubutterfly {

constexpr u32 kMaxThreads = 1024;

// Needs the rounds. False if the device cannot hold one block.
bool size_block(const Design& design, KernelDesign& kernel);

// The registers that a thread may use, with all of the kernel's blocks resident.
u32 register_limit(const KernelDesign& kernel);

}  // namespace cubutterfly
