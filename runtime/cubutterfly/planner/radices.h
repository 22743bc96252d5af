// Splitting a length into the radices of its rounds.
#pragma once

#include <vector>

#include "kernels/words.cuh"

namespace cubutterfly {

struct Radices {
  std::vector<u32> list;  // largest first; empty for length 1
  double cost = 0;        // roughly, instructions a value
};

// Whether the codelets cover every prime factor.
bool is_smooth(u64 length);

std::vector<u64> divisors_of(u64 length);

// The cheapest codelets for a smooth length, for threads that hold about `thread_values` values.
const Radices& codelet_radices(u64 length, u32 thread_values);

// As few powers of two as `thread_values` allows, and as equal as can be.
Radices binary_radices(u64 length, u32 thread_values);

// Instructions a value of one codelet, without its twiddles.
double codelet_cost(u32 radix);
double twiddled_cost(u32 radix);  // the same, with the products before it

}  // namespace cubutterfly
