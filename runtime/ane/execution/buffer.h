// Working memory.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace ane {

// Uninitialised bytes that start on a cache line, and that only grow.
class Buffer {
 public:
  static constexpr size_t aligned(size_t bytes) { return (bytes + kLine - 1) / kLine * kLine; }

  // Growing loses the contents.
  std::byte* at_least(size_t bytes) {
    if (bytes > size_) {
      bytes_.reset(static_cast<std::byte*>(::operator new (bytes, std::align_val_t{kLine})));
      size_ = bytes;
    }
    return bytes_.get();
  }

 private:
  static constexpr size_t kLine = 64;
  struct Free {
    void operator()(std::byte* bytes) const { ::operator delete (bytes, std::align_val_t{kLine}); }
  };

  std::unique_ptr<std::byte, Free> bytes_;
  size_t size_ = 0;
};

}  // namespace ane
