// A caller's outputs may overlap its inputs, which must then be copied before anything is written.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace ane {

inline bool overlap(const void* a, size_t a_bytes, const void* b, size_t b_bytes) {
  const auto first = reinterpret_cast<uintptr_t>(a), second = reinterpret_cast<uintptr_t>(b);
  return first < second + b_bytes && second < first + a_bytes;
}

// A fixed number of buffers, searched in logarithmic time: a graph may have thousands of ports.
class AddressRanges {
 public:
  explicit AddressRanges(size_t count) : ranges_(count) {}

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
