#include "cpu/multiplier.h"

namespace ane::cpu {
namespace {

// Up to so many rows, reading B again for each costs less than packing it.
constexpr size_t kMaxDotRows = 3;
// A BLAS packs its operands again in every call, which only a large block repays.
constexpr size_t kMinBlasSide = 32, kBlasSide = 512;

size_t widened_stride(size_t count) { return count + kWidthStep; }

// The same numbers, for a product whose one column is dense.
Gemm transpose_of(const Gemm& p) {
  const Addend addend{p.addend.data, 0, p.addend.row_stride};
  return {1, p.m, p.k, p.b.transpose(), p.a.transpose(), addend, p.c, p.c_stored, p.m};
}

}  // namespace

Multiplier::Multiplier(const Gemm& p)
    : m_(p.m), n_(p.n), work_(double(p.m + 8) * double(p.n) * double(p.k) / 8) {
  const bool is_fp32 = p.a.stored == Stored::kFp32 && p.b.stored == Stored::kFp32;
  size_t floats = 0;
  if (!p.patches && p.b.transposed && p.m <= kMaxDotRows) {
    method_ = Method::kDots;
    floats = p.m * (kDotColumns + p.k);
  } else if (!p.patches && !p.a.transposed && p.n == 1 && p.c_stride == 1 &&
             p.addend.row_stride <= 1) {
    method_ = Method::kTransposedDots;
    floats = kDotColumns + p.k;
  } else if (std::min({p.m, p.n, p.k}) >= kMinBlasSide && (blas_ = blas_for(is_fp32))) {
    method_ = Method::kBlas;
    const auto side = [](size_t count) { return widened_stride(std::min(count, kBlasSide)); };
    floats = side(p.m) * side(p.k) + side(p.k) * side(p.n) + side(p.m) * side(p.n);
  } else {
    const size_t columns = sums_stride_of(std::min(p.n, kBlockColumns));
    floats = std::min(p.m, kBlockRows) * (kBlockDepth + columns);
  }
  scratch_bytes_ = (floats + kWidthStep - 1) / kWidthStep * kWidthStep * sizeof(float);
}

void Multiplier::operator()(const Gemm& product, float* scratch) const {
  switch (method_) {
    case Method::kTiles:
      return kernels.multiply(product, scratch);
    case Method::kDots:
      return kernels.dots(product, scratch);
    case Method::kTransposedDots:
      return kernels.dots(transpose_of(product), scratch);
    case Method::kBlas:
      return by_blas(product, scratch);
  }
}

void Multiplier::by_blas(const Gemm& p, float* scratch) const {
  // The BLAS takes either layout, so lines are widened as they lie.
  const auto as_floats = [&](const Matrix& in, size_t rows, size_t columns, float* out) -> Matrix {
    if (in.stored == Stored::kFp32) return in;
    if (in.transposed) std::swap(rows, columns);
    kernels.widen_block(in.transposed ? in.transpose() : in, rows, columns, out, columns);
    return {out, Stored::kFp32, columns, in.transposed};
  };
  for (size_t row = 0; row < p.m; row += kBlasSide) {
    for (size_t column = 0; column < p.n; column += kBlasSide) {
      const Gemm block =
          p.part(row, std::min(kBlasSide, p.m - row), column, std::min(kBlasSide, p.n - column));
      for (size_t k = 0; k < p.k; k += kBlasSide) {
        const size_t depth = std::min(kBlasSide, p.k - k), stride = widened_stride(block.n);
        float* const wide_a = scratch + block.m * block.n;
        float* const wide_b = wide_a + block.m * depth;
        const Matrix a = as_floats(block.a.from(0, k), block.m, depth, wide_a);
        if (p.patches)
          kernels.gather_patches(*p.patches, k, depth, column, block.n, wide_b, stride);
        const Matrix b = p.patches ? Matrix{wide_b, Stored::kFp32, stride}
                                   : as_floats(block.b.from(k, 0), depth, block.n, wide_b);
        blas_->multiply({block.m, block.n, depth, a, b, {}, scratch, Stored::kFp32, block.n},
                        k > 0);
      }
      kernels.finish(block, scratch, block.n);
    }
  }
}

}  // namespace ane::cpu
