// The CUDA driver, and the context in which a plan lives.
#pragma once

#include "cuda/shared_library.h"
#include "cuda/vendor_functions.h"
#include "device.h"

namespace cubutterfly::cuda {

struct Driver {
  SharedLibrary library;
  CUBUTTERFLY_DRIVER_FUNCTIONS(CUBUTTERFLY_IMPORT)
};

// Loaded and initialised at first use.
const Driver& driver();

[[noreturn]] void fail(CUresult result, const char* call);

#define CUDA_CALL(name, ...)                                                 \
  do {                                                                       \
    const CUresult result = ::cubutterfly::cuda::driver().name(__VA_ARGS__); \
    if (result != CUDA_SUCCESS) ::cubutterfly::cuda::fail(result, #name);    \
  } while (false)

// The thread's current context, or else the first device's primary one, as in the CUDA runtime.
CUcontext choose_context();

// The most blocks in a cluster that every GPU with clusters accepts.
inline constexpr uint32_t kPortableCluster = 8;

Device describe_device(CUcontext context);

// Makes a context current, unless it is. If that fails, so do the calls that follow.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) noexcept;
  ContextScope(const ContextScope&) = delete;
  ~ContextScope();

 private:
  bool pushed_ = false;
};

// Also lets the thread allocate, load and free while some stream is being captured in a graph.
class SetupScope {
 public:
  explicit SetupScope(CUcontext context) noexcept;
  ~SetupScope();

 private:
  ContextScope context_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace cubutterfly::cuda
