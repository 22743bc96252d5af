// Matrix products on one thread, by the BLAS that is found at run time or by our own kernel.
#pragma once

#include <string>

#include "cpu/kernels.h"

namespace ane::cpu {

// The first use loads $LIBANE_BLAS if it is set, else the first of Accelerate, the scipy-openblas32
// wheel and the system's OpenBLAS. Without one, this is "built-in".
const std::string& blas_name();

struct Blas;

class Multiplier {
 public:
  // For products of up to so many columns.
  explicit Multiplier(size_t columns);

  void operator()(const Product& product) const;
  // How many of our threads may call it: one, if the BLAS starts threads of its own.
  size_t callers(size_t threads) const;

  const KernelSet& kernels = *instruction_set().kernels;

 private:
  const Blas* blas_ = nullptr;
};

}  // namespace ane::cpu
