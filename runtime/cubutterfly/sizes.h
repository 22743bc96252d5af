// Rounding of sizes, and the limits that checking, the planner and pipelines share.
#pragma once

#include <cubutterfly/cubutterfly.h>

#include <cstdint>

namespace cubutterfly {

inline constexpr uint64_t kLongestAxis = uint64_t{1} << CUBUTTERFLY_MAX_EXTENT_BITS;
// Of a buffer's bytes. It is more than any address space holds, and sums of such cannot overflow.
inline constexpr int kMaxSpanLog2 = 56;
// Each area of a workspace starts this far into it, or a multiple of that.
inline constexpr uint64_t kAreaAlignment = 256;

constexpr uint64_t divide_up(uint64_t a, uint64_t b) { return (a + b - 1) / b; }
constexpr uint64_t round_up(uint64_t a, uint64_t b) { return divide_up(a, b) * b; }

}  // namespace cubutterfly
