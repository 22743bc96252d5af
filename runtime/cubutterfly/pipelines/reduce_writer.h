// Writes the members of a pipeline's ends that do the lines of `reduce`.
#pragma once

#include "pipelines/bodies.h"
#include "pipelines/ends_writer.h"

namespace cubutterfly::pipelines {

// Each line fills its array in memory, as kernels/reductions.cuh has it. Adds to `written`.
void write_fills(Bodies& bodies, WrittenEnds& written);

// Where the lines allow it, a second form keeps the arrays in registers: see kernels/pieces.cuh.
void write_pieces(Bodies& bodies, WrittenEnds& written);

}  // namespace cubutterfly::pipelines
