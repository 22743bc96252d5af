// A plain matrix product on the ANE, for operands of any magnitude.
#pragma once

#include <cstddef>

#include "execution/backend.h"

namespace ane {

struct ProductSizes {
  size_t m, k, n;
};

// C[m,n] = A[m,k] B[k,n], to fp16's precision and with fp32's range. C overlaps neither. Gives
// false, with C undefined, where the CPU must take the job: for operands that are not finite or
// that fp16 cannot span, and in automatic mode when the compile budget runs low.
bool multiply_on_ane(const float* a, const float* b, float* c, ProductSizes sizes, Backend backend);

}  // namespace ane
