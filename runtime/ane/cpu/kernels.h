// The CPU kernels of one instruction set.
#pragma once

#include <cstddef>
#include <string_view>

#include "half.h"

namespace ane::cpu {

// Widths are multiples of this, as S is.
inline constexpr size_t kWidthStep = 16;
// A kernel keeps values for each of its columns on the stack.
inline constexpr size_t kMaxColumns = 2048;
// An op's inputs and [C,S] weights.
inline constexpr size_t kMaxTensorOperands = 16;

// A block of `channels` rows of `width` elements, `stride` apart.
struct Operands {
  const Half* tensors[kMaxTensorOperands];
  const float* const* vectors;  // by field of the weights
  const double* scalars;        // likewise
  const Half* table;
  Half* out;
  size_t channels, stride, width;
  size_t lookahead;  // how far beyond each load to prefetch, in elements
};

using Kernel = void (*)(const Operands&);

// C[m,n] = A[m,k] B[k,n], row-major.
struct Product {
  size_t m, n, k;
  const float* a;
  size_t a_stride;
  const float* b;
  size_t b_stride;
  float* c;
  size_t c_stride;
};

struct KernelSet {
  const Kernel* formulas;
  Kernel look_up;
  // The scalars are the first segment's start, 1 / its width, and the last segment's index. The
  // vectors are the slopes and the intercepts.
  Kernel piecewise;
  // These two take any count.
  void (*widen)(const Half* in, float* out, size_t count);
  void (*narrow)(const float* in, float addend, Half* out, size_t count);
  // In place, down each column of a dense block.
  void (*softmax)(float* block, size_t rows, size_t width);
  void (*multiply)(const Product& product);
};

struct InstructionSet {
  std::string_view name;
  const KernelSet* kernels;
};

// The set that compiles use now.
const InstructionSet& instruction_set();
// Null chooses the best that this CPU runs.
void choose_instruction_set(const char* name);

}  // namespace ane::cpu
