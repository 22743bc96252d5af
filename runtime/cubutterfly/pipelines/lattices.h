// Cuts the indices of a write into boxes, on each of which its subscripts are linear.
#pragma once

#include "pipelines/binding.h"

namespace cubutterfly::pipelines {

// Some of an array's elements, by their row-major numbers: `first` plus any sum of steps.
struct Lattice {
  struct Steps {
    int64_t size, count;  // from 0 to `count` - 1 steps of that size, which is not negative
  };
  int64_t first;
  std::vector<Steps> steps;
};

// Together the lattices hold each element as often as the `store` lines write it. Their number
// follows the jumps of the index maps, and not the size of the array. The bounds must be proved.
std::vector<Lattice> written_lattices(const Binding& binding, size_t array);

}  // namespace cubutterfly::pipelines
