#include "cuda/cufft.h"

#include <vector>

#include "cuda/lazy.h"
#include "cuda/shared_library.h"
#include "cuda/vendor_functions.h"
#include "error.h"

namespace cubutterfly::cuda {
namespace {

constexpr char kCure[] =
    "`pip install nvidia-cufft` or install a CUDA toolkit, or set CUBUTTERFLY_CUFFT_LIBRARY to the "
    "path of libcufft.so";

struct Cufft {
  SharedLibrary library;
  CUBUTTERFLY_CUFFT_FUNCTIONS(CUBUTTERFLY_IMPORT)
};

Cufft load_cufft() {
  const auto path = find_library("CUBUTTERFLY_CUFFT_LIBRARY", {"libcufft.so.12", "libcufft.so.11"});
  if (!path) fail_in_backend("cuFFT was not found; ", kCure);
  return {SharedLibrary(*path, kCure)};
}

const Cufft& cufft() {
  static Lazy<const Cufft> loaded;
  return loaded.get(load_cufft);
}

void check(cufftResult result, const char* call) {
  if (result != CUFFT_SUCCESS) fail_in_backend(call, " failed with cuFFT error ", int{result});
}

#define CUFFT_CALL(name, ...) check(cufft().name(__VA_ARGS__), #name)

}  // namespace

bool is_cufft_available() {
  try {
    cufft();
    return true;
  } catch (const Error&) {
    return false;
  }
}

CufftPlan::CufftPlan(bool double_precision) : double_precision_(double_precision) {
  CUFFT_CALL(cufftCreate, &handle_);
}

// Delegates, so that the handle is destroyed if planning fails.
CufftPlan::CufftPlan(std::span<const uint64_t> lengths, uint64_t batch, bool double_precision)
    : CufftPlan(double_precision) {
  std::vector<long long> extents(lengths.begin(), lengths.end());
  CUFFT_CALL(cufftSetAutoAllocation, handle_, 0);
  CUFFT_CALL(cufftMakePlanMany64, handle_, static_cast<int>(extents.size()), extents.data(),
             nullptr, 1, 0, nullptr, 1, 0, double_precision ? CUFFT_Z2Z : CUFFT_C2C, batch,
             &work_bytes_);
}

CufftPlan::~CufftPlan() { cufft().cufftDestroy(handle_); }

void CufftPlan::enqueue(CUdeviceptr input, CUdeviceptr output, CUdeviceptr work, bool inverse,
                        CUstream stream) const {
  const int direction = inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
  CUFFT_CALL(cufftSetStream, handle_, stream);
  if (work_bytes_ != 0) CUFFT_CALL(cufftSetWorkArea, handle_, reinterpret_cast<void*>(work));
  if (double_precision_) {
    CUFFT_CALL(cufftExecZ2Z, handle_, reinterpret_cast<cufftDoubleComplex*>(input),
               reinterpret_cast<cufftDoubleComplex*>(output), direction);
  } else {
    CUFFT_CALL(cufftExecC2C, handle_, reinterpret_cast<cufftComplex*>(input),
               reinterpret_cast<cufftComplex*>(output), direction);
  }
}

}  // namespace cubutterfly::cuda
