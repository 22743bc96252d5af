// Writes the CUDA struct that holds a pipeline's ends, as kernels/ends.cuh calls them.
#pragma once

#include "pipelines/formula_writer.h"

namespace cubutterfly::pipelines {

inline constexpr uint32_t kReductionThreads = 256;

// A reduction that has a kernel of its own.
struct Launch {
  std::string source;
  uint32_t blocks;
};

struct WrittenEnds {
  std::string source;
  std::vector<int64_t> numbers;
  uint64_t unit_bytes = 0;   // of shared memory
  uint64_t piece_sizes = 0;  // as in `Ends`
  std::vector<Launch> launches;
};

WrittenEnds write_ends(const Binding& binding, const Space& space);

}  // namespace cubutterfly::pipelines
