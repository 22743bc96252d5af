// Copies that change a layout.
#pragma once

#include <vector>

#include "graph/ops.h"
#include "half.h"

namespace ane::cpu {

void rearrange(const View& view, const Half* in, Half* out, size_t threads);

void transpose(const Half* in, size_t rows, size_t columns, Half* out);
std::vector<Half> transposed(const Half* in, size_t rows, size_t columns);

}  // namespace ane::cpu
