// Threaded matrix products.
#pragma once

#include "cpu/blas.h"
#include "execution/step.h"

namespace ane::cpu {

// y[rows, columns] = weights[rows, depth] x[depth, columns] + bias[rows], summed in fp32.
class HalfProduct {
 public:
  // The bias may be empty.
  HalfProduct(const Half* weights, std::vector<float> bias, size_t rows, size_t depth,
              size_t columns);

  size_t scratch_bytes() const;
  void run(const Half* x, Half* y, const Context& context) const;

 private:
  Multiplier multiply_;
  std::vector<float> weights_, bias_;
  size_t rows_, depth_, columns_;
  size_t block_rows_, block_columns_;
};

void multiply_floats(const Product& product);

}  // namespace ane::cpu
