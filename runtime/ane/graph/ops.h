// What the runtime knows of an op. The table itself is generated from the specs.
#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace ane {

struct Node;
namespace mil {
class Fragment;
struct Value;
}  // namespace mil

// The first three have a formula, and differ in the loops that the CPU runs it in.
enum class Kind {
  kStream,   // element by element
  kTable,    // element by element, from a table of every fp16 input
  kColumns,  // with values for each channel or each column
  kContraction,
  kAttention,
  kPiecewise,
  kLayout,
  kConcatenation,
  kReserved,
};

enum class Extent { kScalar, kChannels, kTensor, kMatrix, kOutputChannels, kSamples };
enum class Element { kFp16, kFp32, kInt32 };

struct WeightField {
  const char* name;
  Extent extent;
  Element element;
};

// What a shape rule gives. It may be no valid shape.
struct Extents {
  double channels, seq;
};

// A layout op: the input as a row-major array, cut to `keep`, with its axes written in `order`.
struct View {
  std::array<size_t, 3> extents{1, 1, 1}, keep{1, 1, 1}, order{0, 1, 2};
};

struct OpInfo {
  int code;
  const char* name;
  Kind kind;
  const char* advice = nullptr;  // what to do about a reserved code
  size_t input_count = 0;
  std::span<const WeightField> weights = {};
  bool weight_as_input = false;
  bool single = false;                       // libane_compile takes it
  bool needs_shape = false;                  // only the caller can choose the output's shape
  Extents (*output)(const Node&) = nullptr;  // throws if a requirement of the spec fails
  View (*view)(const Node&) = nullptr;
  size_t kernel = 0;                  // its place among the generated CPU kernels
  double (*value)(double) = nullptr;  // fills the table
  mil::Value (*lower)(mil::Fragment&, const Node&) = nullptr;
  const char* cpu_only = nullptr;  // why no safe MIL expresses it
};

// Sorted by code.
std::span<const OpInfo> all_ops();

// Throws for a code that is unknown or reserved.
const OpInfo& op_with_code(int code);

}  // namespace ane
