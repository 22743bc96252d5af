// Choosing sizes: how long Bluestein's convolution is, and how a long axis splits into digits.
#pragma once

#include "planner/design.h"
#include "planner/radices.h"

namespace cubutterfly {

// The radices of a lane of that many values. A Paley order comes first.
Radices lane_radices(const Design& design, u64 size);

u64 bluestein_size(Design& design, u64 least);

// The blocks of a cluster that holds that many values.
u32 cluster_blocks(const Design& design, u64 values);

// The length of the first of two passes that share a band in a cluster, or 0 if there is none.
u32 choose_handover(Design& design, u64 length, u64 columns);

// The fewest passes, at least two, whose tiles keep to the variant's size.
u32 count_digits(const Design& design, const Axis& axis);

// The digits of an axis, most significant first. Empty if it has too few factors.
std::vector<u32> choose_digits(Design& design, const Axis& axis, u32 count);

}  // namespace cubutterfly
