// Owners of the driver's objects. Each is made and freed in the current context.
#pragma once

#include <cubutterfly/cubutterfly.h>

#include <cstddef>
#include <memory>
#include <span>

#include "cuda/driver.h"

namespace cubutterfly::cuda {

template <class Object>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, CUresult (*)(Object)>;

// A stream that waits for no other.
Owned<CUstream> make_stream();

class DeviceMemory {
 public:
  // Takes nothing for 0 bytes. If the device is full, fails with `status_if_full`.
  DeviceMemory(uint64_t bytes, const char* purpose, cubutterflyStatus_t status_if_full);
  DeviceMemory(const DeviceMemory&) = delete;
  ~DeviceMemory();

  uint64_t bytes() const { return bytes_; }
  CUdeviceptr address() const { return address_; }

  // Repeats the pattern over the whole allocation, and waits until that is done.
  void fill(std::span<const std::byte> pattern) const;

 private:
  uint64_t bytes_;
  CUdeviceptr address_ = 0;
};

// Times the work that is enqueued on a stream between `start` and `stop`.
class Stopwatch {
 public:
  explicit Stopwatch(CUstream stream);
  void start() const;
  double stop() const;  // waits, and gives milliseconds

 private:
  CUstream stream_;
  Owned<CUevent> start_, stop_;
};

}  // namespace cubutterfly::cuda
