// The operands of matrix products. Weights are read as they are stored, and never copied whole.
#pragma once

#include <cstddef>
#include <cstdint>

#include "half.h"

namespace ane::cpu {

enum class Stored { kFp16, kInt8, kFp32 };

constexpr size_t bytes_of(Stored type) {
  return type == Stored::kFp32 ? 4 : type == Stored::kFp16 ? 2 : 1;
}

// Lines of adjacent elements, `stride` apart. They are its rows, or its columns if it is
// transposed.
struct Matrix {
  const void* data = nullptr;
  Stored stored = Stored::kFp16;
  size_t stride = 0;
  bool transposed = false;
  const float* scales = nullptr;  // for kInt8: one for each line

  // What lies from that row and column on.
  Matrix from(size_t row, size_t column) const {
    const size_t line = transposed ? column : row, along = transposed ? row : column;
    return {static_cast<const std::byte*>(data) + (line * stride + along) * bytes_of(stored),
            stored, stride, transposed, scales ? scales + line : nullptr};
  }
  Matrix transpose() const { return {data, stored, stride, !transposed, scales}; }
};

// The matrix that a convolution multiplies by, without its being written out. Element (k, n) is
// image[taps[k] + n / width * pitch + n % width]. A vector may be read from any element.
struct Patches {
  const float* image;
  const size_t* taps;
  size_t width, pitch;
};

// A stride of 0 broadcasts. The column stride is 0 or 1.
struct Addend {
  const Half* data = nullptr;
  size_t row_stride = 0, column_stride = 0;

  Addend from(size_t row, size_t column) const {
    return {data ? data + row * row_stride + column * column_stride : nullptr, row_stride,
            column_stride};
  }
};

// c[m, n] = a[m, k] b[k, n] + addend, summed in fp32 and rounded once.
struct Gemm {
  size_t m, n, k;
  Matrix a, b;
  Addend addend = {};
  void* c = nullptr;
  Stored c_stored = Stored::kFp16;  // or kFp32
  size_t c_stride = 0;
  const Patches* patches = nullptr;  // in place of b

  // Some of its rows and columns. With patches, the columns start at 0.
  Gemm part(size_t row, size_t rows, size_t column, size_t columns) const {
    Gemm part = *this;
    part.m = rows;
    part.n = columns;
    part.a = a.from(row, 0);
    if (!patches) part.b = b.from(0, column);
    part.addend = addend.from(row, column);
    part.c = static_cast<std::byte*>(c) + (row * c_stride + column) * bytes_of(c_stored);
    return part;
  }
};

}  // namespace ane::cpu
