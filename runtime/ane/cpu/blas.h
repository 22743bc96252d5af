// The BLAS that matrix products go to, found at run time.
#pragma once

#include <string>

#include "cpu/kernels.h"

namespace ane::cpu {

class Blas {
 public:
  // The first call loads $LIBANE_BLAS if it is set, else the first of Accelerate, the
  // scipy-openblas32 wheel and the system's OpenBLAS. Without one, the built-in product stands in.
  static const Blas& get();

  void multiply(const KernelSet& kernels, const Product& product) const;
  // How many of our threads may call it: one, if it starts threads of its own.
  size_t callers(size_t threads) const { return has_own_threads_ ? 1 : threads; }
  const std::string& name() const { return name_; }

 private:
  using Sgemm = void (*)(int layout, int transpose_a, int transpose_b, int m, int n, int k,
                         float alpha, const float* a, int a_stride, const float* b, int b_stride,
                         float beta, float* c, int c_stride);

  Blas();
  bool load(const std::string& path);

  Sgemm sgemm_ = nullptr;
  bool has_own_threads_ = false;
  std::string name_ = "built-in";
};

}  // namespace ane::cpu
