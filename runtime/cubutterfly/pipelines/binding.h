// A program with the sizes and the arrays of one plan.
#pragma once

#include "error.h"
#include "pipelines/field.h"

namespace cubutterfly::pipelines {

using int128_t = __int128;

inline constexpr int64_t kLargestInteger = int64_t{1} << 62;

constexpr int128_t floor_quotient(int128_t a, int128_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// Every value that an integer step can take, and perhaps more.
struct Interval {
  int64_t least, most;

  bool is_point() const { return least == most; }
  bool fits_int() const { return least > INT32_MIN && most <= INT32_MAX; }
};

// Narrower ranges for some indices, and for some integers that are read.
using Box = std::map<Step, Interval>;

struct BoundArray {
  const StorageInfo* type;
  std::vector<uint64_t> shape;            // as the caller sees it
  std::vector<int64_t> extents, strides;  // of the axes that the spec names
  std::vector<int64_t> batch_strides{};   // one for each of the binding's `batch`
  int64_t lowest = 0, end = 0;            // the bytes that it spans, from its pointer
  int64_t entry_bytes = 0;                // a step along the caller's first batch axis

  struct Span {
    int64_t lowest, end;
  };
  // If the last of the entries along that axis are left out.
  Span span_without(int64_t entries) const {
    const int64_t bytes = entries * entry_bytes;
    return bytes < 0 ? Span{lowest - bytes, end} : Span{lowest, end - bytes};
  }
};

class Binding {
 public:
  explicit Binding(const Descriptor& descriptor);
  Binding(const Binding&) = delete;

  const Program& program;
  std::vector<BoundArray> arrays;
  std::vector<int64_t> batch;  // its axes, merged where every array allows
  uint64_t first_batch = 1;    // the count of the caller's first batch axis
  bool is_double = false;
  std::optional<Field> field;  // if the transform is modular

  // Of a real or a residue, as it is computed.
  int number_bytes() const { return field ? field->type->bytes : is_double ? 8 : 4; }

  const Node& node(Step step) const { return program.nodes[step]; }
  int64_t size(Step step) const { return range(step).least; }
  int64_t extent(Step index) const { return size(node(index).arguments[0]); }
  // Whether a condition is false for every value of its indices.
  bool never_holds(Step condition) const {
    return range(condition).is_point() && size(condition) == 0;
  }
  Interval range(Step step) const { return range(step, ranges_); }

  // Adds to the box what it finds on the way.
  Interval range(Step step, Box& box) const;

  // The arguments that a step needs, which leaves out a branch that the sizes rule out.
  std::vector<Step> live_arguments(Step step) const;

  // The steps that those need, each after its arguments.
  std::vector<Step> ancestry(const std::vector<Step>& results) const;

  [[noreturn]] void refuse(const auto&... cause) const {
    reject(program.name, " ", cause..., ", with ", described_sizes());
  }

 private:
  void take_sizes(const Settings& settings);
  std::vector<uint64_t> broadcast_batch(const Settings& settings) const;
  const StorageInfo* default_type(const Array& array, const Settings& settings) const;
  BoundArray bind(const Array& array, const GivenArray& given,
                  const std::vector<uint64_t>& whole_batch) const;
  void merge_batch(const std::vector<uint64_t>& whole_batch);
  Interval combine(const Node& node, Interval a, Interval b) const;
  std::string described_sizes() const;

  std::map<Step, int64_t> sizes_;
  mutable Box ranges_;
};

// Refuses a program that could read or write outside an array.
void prove_bounds(const Binding& binding);

// Then refuses one that leaves an element unwritten, or writes it twice.
void prove_coverage(const Binding& binding);

// The steps that a write needs.
std::vector<Step> steps_of(const Write& write);

}  // namespace cubutterfly::pipelines
