// The stand-in driver's memory, streams and events. Work is done by the time it is queued, so
// every stream is always idle.
#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "device.h"

using gpusim::Device;
using gpusim::in_context;

struct CUstream_st {};

struct CUevent_st {
  std::chrono::steady_clock::time_point recorded;
};

namespace {

constexpr size_t kMemoryBytes = size_t{8} << 30;

void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

template <class Work>
CUresult perform(Work work) {
  return in_context([&](Device&) {
    work();
    return CUDA_SUCCESS;
  });
}

CUresult copy(void* to, const void* from, size_t bytes) {
  return perform([=] { std::memmove(to, from, bytes); });
}

size_t free_bytes(const Device& device) {
  size_t left = kMemoryBytes;
  for (const auto& [address, allocation] : device.allocations) left -= allocation->bytes.size();
  return left;
}

}  // namespace

EXPORT CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return in_context([&](Device& device) {
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    int64_t& countdown = device.allocations_until_failure;
    const bool injected = countdown >= 0 && countdown-- == 0;
    if (injected || bytes > free_bytes(device)) return CUDA_ERROR_OUT_OF_MEMORY;
    auto allocation = std::make_unique<gpusim::Allocation>(bytes);
    *address = reinterpret_cast<CUdeviceptr>(allocation->bytes.data());
    device.allocations.emplace(*address, std::move(allocation));
    return CUDA_SUCCESS;
  });
}

EXPORT CUresult cuMemFree_v2(CUdeviceptr address) {
  return in_context([&](Device& device) {
    if (address == 0) return CUDA_SUCCESS;
    const auto freed = device.allocations.extract(address);
    if (!freed) return device.refuse(CUDA_ERROR_INVALID_VALUE, "freed what is not an allocation");
    if (freed.mapped()->pages.intact_around(freed.mapped()->bytes)) return CUDA_SUCCESS;
    return device.refuse(CUDA_ERROR_LAUNCH_FAILED, "something wrote outside an allocation");
  });
}

EXPORT CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  *total = kMemoryBytes;
  return perform([=] { *free = free_bytes(gpusim::device()); });
}

EXPORT CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return copy(pointer(to), from, bytes);
}

EXPORT CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  return copy(to, pointer(from), bytes);
}

EXPORT CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream) {
  return copy(pointer(to), from, bytes);
}

EXPORT CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream) {
  return copy(to, pointer(from), bytes);
}

EXPORT CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
  return copy(pointer(to), pointer(from), bytes);
}

EXPORT CUresult cuMemsetD8_v2(CUdeviceptr address, unsigned char value, size_t count) {
  return perform([=] { std::memset(pointer(address), value, count); });
}

EXPORT CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream) {
  if (address % sizeof value) return CUDA_ERROR_INVALID_VALUE;
  return perform([=] { std::fill_n(static_cast<unsigned*>(pointer(address)), count, value); });
}

EXPORT CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  thread_local CUstreamCaptureMode current{};
  std::swap(*mode, current);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return perform([=] { *stream = new CUstream_st; });
}

EXPORT CUresult cuStreamDestroy_v2(CUstream stream) {
  return perform([=] { delete stream; });
}

EXPORT CUresult cuStreamIsCapturing(CUstream, int* status) {
  *status = 0;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamSynchronize(CUstream) {
  return perform([] {});
}

EXPORT CUresult cuEventCreate(CUevent* event, unsigned) {
  return perform([=] { *event = new CUevent_st; });
}

EXPORT CUresult cuEventDestroy_v2(CUevent event) {
  return perform([=] { delete event; });
}

EXPORT CUresult cuEventRecord(CUevent event, CUstream) {
  return perform([=] { event->recorded = std::chrono::steady_clock::now(); });
}

EXPORT CUresult cuEventSynchronize(CUevent) {
  return perform([] {});
}

EXPORT CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  using Milliseconds = std::chrono::duration<float, std::milli>;
  return perform([=] { *milliseconds = Milliseconds(end->recorded - start->recorded).count(); });
}
