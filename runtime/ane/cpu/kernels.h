// The CPU kernels of one instruction set.
#pragma once

#include <cstddef>
#include <string_view>

#include "cpu/matrix.h"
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

// The built-in product works on blocks of at most these sizes. Its scratch holds one of A, and one
// of sums.
inline constexpr size_t kBlockRows = 264, kBlockDepth = 256, kBlockColumns = 512;
// `dots` holds all of A, and so many sums for each of its rows.
inline constexpr size_t kDotColumns = 4096;

// Room for whole vectors, and an odd number of cache lines, so that rows do not evict each other.
constexpr size_t sums_stride_of(size_t columns) {
  return ((columns + kWidthStep - 1) / kWidthStep | 1) * kWidthStep;
}

struct KernelSet {
  const Kernel* formulas;
  // The same for one column, whose channels are neighbours and a multiple of kWidthStep. Null for
  // an elementwise op.
  const Kernel* formulas_on_a_line;
  Kernel look_up;
  // The scalars are the first segment's start, 1 / its width, and the last segment's index. The
  // vectors are the slopes and the intercepts.
  Kernel piecewise;
  // The rest take any sizes.
  void (*widen)(const Half* in, float* out, size_t count);
  void (*narrow)(const float* in, Half* out, size_t count);
  // `in` has those rows and columns.
  void (*transpose)(const Half* in, size_t in_stride, Half* out, size_t out_stride, size_t rows,
                    size_t columns);
  // The sum, or else the largest, of each column of a dense block.
  void (*reduce_rows)(const Half* in, size_t rows, size_t columns, bool sums, float* out);
  // Of scale x + mask, in place; all zeros if that is all -infinity. The row has room for whole
  // vectors.
  void (*softmax)(float* row, size_t count, float scale, Addend mask);

  // A Multiplier chooses among these, and knows the scratch that they need.
  void (*multiply)(const Gemm& product, float* scratch);
  void (*dots)(const Gemm& product, float* scratch);  // for a transposed B and few rows
  void (*widen_block)(const Matrix& in, size_t rows, size_t columns, float* out, size_t out_stride);
  void (*gather_patches)(const Patches& in, size_t first_row, size_t rows, size_t first_column,
                         size_t columns, float* out, size_t out_stride);
  // Writes the product's C: the sums, and the addend.
  void (*finish)(const Gemm& product, const float* sums, size_t stride);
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
