// cuFFT's packed complex transforms from their definition, on host memory, for the simulator.
#include <complex>
#include <deque>
#include <numbers>
#include <vector>

#pragma GCC visibility push(default)
#include "cuda/vendor_functions.h"
#pragma GCC visibility pop

namespace {

struct Shape {
  long long rows, columns, batch;
};

std::deque<Shape> shapes;

template <class Real>
cufftResult transform(cufftHandle plan, void* input, void* output, int direction) {
  const auto [rows, columns, batch] = shapes.at(plan);
  const long long points = rows * columns;
  const auto* source = static_cast<std::complex<Real>*>(input);
  const std::vector<std::complex<double>> x(source, source + batch * points);
  for (long long k = 0; k < batch * points; ++k) {
    std::complex<double> sum;
    for (long long j = 0; j < points; ++j) {
      const double turns = double(j / columns * (k % points / columns) % rows) / rows +
                           double(j % columns * (k % columns) % columns) / columns;
      sum += x[k - k % points + j] * std::polar(1.0, direction * 2 * std::numbers::pi * turns);
    }
    static_cast<std::complex<Real>*>(output)[k] = std::complex<Real>(sum);
  }
  return CUFFT_SUCCESS;
}

}  // namespace

cufftResult cufftCreate(cufftHandle* plan) {
  *plan = shapes.size();
  shapes.emplace_back();
  return CUFFT_SUCCESS;
}

cufftResult cufftMakePlanMany64(cufftHandle plan, int rank, long long* extents, long long*,
                                long long, long long, long long*, long long, long long, cufftType,
                                long long batch, size_t* work_bytes) {
  shapes.at(plan) = {extents[0], rank == 2 ? extents[1] : 1, batch};
  *work_bytes = 0;
  return CUFFT_SUCCESS;
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* in, cufftComplex* out, int direction) {
  return transform<float>(plan, in, out, direction);
}

cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleComplex* out,
                         int direction) {
  return transform<double>(plan, in, out, direction);
}

cufftResult cufftSetAutoAllocation(cufftHandle, int) { return CUFFT_SUCCESS; }
cufftResult cufftSetWorkArea(cufftHandle, void*) { return CUFFT_SUCCESS; }
cufftResult cufftSetStream(cufftHandle, CUstream) { return CUFFT_SUCCESS; }
cufftResult cufftDestroy(cufftHandle) { return CUFFT_SUCCESS; }
