#include "cuda/resources.h"

#include <algorithm>

#include "error.h"

namespace cubutterfly::cuda {
namespace {

Owned<CUevent> make_event() {
  CUevent event;
  CUDA_CALL(cuEventCreate, &event, 0);
  return {event, driver().cuEventDestroy_v2};
}

}  // namespace

Owned<CUstream> make_stream() {
  CUstream stream;
  CUDA_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return {stream, driver().cuStreamDestroy_v2};
}

DeviceMemory::DeviceMemory(uint64_t bytes, const char* purpose, cubutterflyStatus_t status_if_full)
    : bytes_(bytes) {
  const CUresult result = bytes != 0 ? driver().cuMemAlloc_v2(&address_, bytes) : CUDA_SUCCESS;
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    throw Error(status_if_full, "the GPU has no room for ", bytes, " bytes of ", purpose);
  }
  if (result != CUDA_SUCCESS) fail(result, "cuMemAlloc");
}

DeviceMemory::~DeviceMemory() {
  if (address_ != 0) driver().cuMemFree_v2(address_);
}

void DeviceMemory::fill(std::span<const std::byte> pattern) const {
  if (bytes_ == 0) return;
  // A stream of its own neither waits for the caller's work nor disturbs a graph capture.
  const auto stream = make_stream();
  uint64_t filled = std::min<uint64_t>(pattern.size(), bytes_);
  CUDA_CALL(cuMemcpyHtoDAsync_v2, address_, pattern.data(), filled, stream.get());
  for (; filled < bytes_; filled *= 2) {
    CUDA_CALL(cuMemcpyDtoDAsync_v2, address_ + filled, address_, std::min(filled, bytes_ - filled),
              stream.get());
  }
  CUDA_CALL(cuStreamSynchronize, stream.get());
}

Stopwatch::Stopwatch(CUstream stream)
    : stream_(stream), start_(make_event()), stop_(make_event()) {}

void Stopwatch::start() const { CUDA_CALL(cuEventRecord, start_.get(), stream_); }

double Stopwatch::stop() const {
  float milliseconds = 0;
  CUDA_CALL(cuEventRecord, stop_.get(), stream_);
  CUDA_CALL(cuEventSynchronize, stop_.get());
  CUDA_CALL(cuEventElapsedTime, &milliseconds, start_.get(), stop_.get());
  return milliseconds;
}

}  // namespace cubutterfly::cuda
