// Working memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <vector>

namespace ane {

// Uninitialised bytes that start on a cache line, and that only grow.
class Buffer {
 public:
  static constexpr size_t aligned(size_t bytes) { return (bytes + kLine - 1) / kLine * kLine; }

  // Growing loses the contents.
  std::byte* at_least(size_t bytes) {
    if (bytes > size_) {
      bytes_.reset(static_cast<std::byte*>(::operator new(bytes, std::align_val_t{kLine})));
      size_ = bytes;
    }
    return bytes_.get();
  }

 private:
  static constexpr size_t kLine = 64;
  struct Free {
    void operator()(std::byte* bytes) const { ::operator delete(bytes, std::align_val_t{kLine}); }
  };

  std::unique_ptr<std::byte, Free> bytes_;
  size_t size_ = 0;
};

inline bool overlap(const void* a, size_t a_bytes, const void* b, size_t b_bytes) {
  const auto first = reinterpret_cast<uintptr_t>(a), second = reinterpret_cast<uintptr_t>(b);
  return first < second + b_bytes && second < first + a_bytes;
}

// A fixed number of buffers, searched in logarithmic time: a graph may have thousands of ports.
class Ranges {
 public:
  explicit Ranges(size_t count) : ranges_(count) {}

  void set(size_t index, const void* start, size_t bytes) {
    const auto begin = reinterpret_cast<uintptr_t>(start);
    ranges_[index] = {begin, begin + bytes};
  }

  // Call it after setting them all. Each range then ends where the furthest so far does.
  void sort() {
    std::ranges::sort(ranges_, {}, &Range::begin);
    for (size_t index = 1; index < ranges_.size(); ++index)
      ranges_[index].end = std::max(ranges_[index].end, ranges_[index - 1].end);
  }

  bool overlap(const void* start, size_t bytes) const {
    const auto begin = reinterpret_cast<uintptr_t>(start);
    const auto beyond = std::ranges::lower_bound(ranges_, begin + bytes, {}, &Range::begin);
    return beyond != ranges_.begin() && std::prev(beyond)->end > begin;
  }

 private:
  struct Range {
    uintptr_t begin, end;
  };

  std::vector<Range> ranges_;
};

}  // namespace ane
