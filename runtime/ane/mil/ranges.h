// Keeps a product within what the device computes rightly, by scaling its operands with powers of
// two and undoing that in the result. So every step is exact.
#pragma once

#include <functional>

#include "mil/fragment.h"

namespace ane::mil {

// One side of a matrix product.
struct Factor {
  Value value;
  const Constant* constant;  // null if it is computed
  bool sums_last_axis;       // or else the one before it
};

// `multiply` is a convolution of x, whose sums run over the axes `summed`.
Value convolve_in_range(Fragment& mil, Value x, const Constant* weights, const Shape& summed,
                        const std::function<Value(Value)>& multiply);

// `multiply` is the `matmul` of a and b.
Value multiply_in_range(Fragment& mil, const Factor& a, const Factor& b,
                        const std::function<Value(Value, Value)>& multiply);

}  // namespace ane::mil
