// cuFFT, which is one more candidate where it is installed.
#pragma once

#include <cstdint>
#include <span>

#include "cuda/vendor_types.h"

namespace cubutterfly::cuda {

bool is_cufft_available();

// Complex transforms of packed data, made and freed in the current context.
class CufftPlan {
 public:
  CufftPlan(std::span<const uint64_t> lengths, uint64_t batch, bool double_precision);
  CufftPlan(const CufftPlan&) = delete;
  ~CufftPlan();

  uint64_t work_bytes() const { return work_bytes_; }
  void enqueue(CUdeviceptr input, CUdeviceptr output, CUdeviceptr work, bool inverse,
               CUstream stream) const;

 private:
  explicit CufftPlan(bool double_precision);

  bool double_precision_;
  cufftHandle handle_;
  size_t work_bytes_ = 0;
};

}  // namespace cubutterfly::cuda
