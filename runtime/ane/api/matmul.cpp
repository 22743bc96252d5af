// The two plain matrix products.
#include <algorithm>

#include "api/ane_product.h"
#include "cpu/multiplier.h"
#include "cpu/threads.h"
#include "diagnostics.h"
#include "execution/buffer.h"
#include "execution/overlap.h"

using namespace ane;

namespace {

ProductSizes checked_sizes(const void* a, const void* b, const void* c, int m, int k, int n) {
  require(a, "A");
  require(b, "B");
  require(c, "C");
  if (m <= 0 || k <= 0 || n <= 0) {
    throw Error(LIBANE_ERR_INVALID_ARG, "M = ", m, ", K = ", k, ", N = ", n,
                "; each must be positive");
  }
  // No address space holds a matrix this large, so the buffers cannot be what the sizes say.
  constexpr double kMaxElements = 0x1p40;
  if (std::max({double(m) * k, double(k) * n, double(m) * n}) > kMaxElements)
    throw std::bad_alloc();
  return {size_t(m), size_t(k), size_t(n)};
}

// Runs `multiply` if the ANE should take the job, and says whether the job is done.
template <class Multiply>
bool try_ane(ProductSizes sizes, Multiply multiply) {
  const Backend backend = current_backend();
  const auto [m, k, n] = sizes;
  const bool suits = m % 16 == 0 && k % 8 == 0 && n % 8 == 0;
  if (backend == Backend::kCpu || (backend == Backend::kAutomatic && !suits)) return false;
  try {
    return multiply(backend);
  } catch (const Error& error) {
    if (backend == Backend::kAne) throw;
    const bool too_large = error.status() == LIBANE_ERR_INVALID_SHAPE;
    announce_fallback(too_large ? Fallback::kByDesign : Fallback::kAfterFailure,
                      cat("a matrix product: ", error.what()));
    return false;
  }
}

// The matrix itself, or a copy in `spare` if writing C would change it.
template <class Number>
const Number* safe_from(const Number* c, size_t c_size, const Number* matrix, size_t size,
                        std::vector<Number>& spare) {
  if (!overlap(c, c_size * sizeof(Number), matrix, size * sizeof(Number))) return matrix;
  spare.assign(matrix, matrix + size);
  return spare.data();
}

template <class Number>
void multiply_on_cpu(const Number* a, const Number* b, Number* c, ProductSizes sizes) {
  constexpr auto kType = std::is_same_v<Number, Half> ? cpu::Stored::kFp16 : cpu::Stored::kFp32;
  const auto [m, k, n] = sizes;
  const cpu::Gemm product{m, n, k, {a, kType, k}, {b, kType, n}, {}, c, kType, n};
  const cpu::Multiplier multiply(product);
  const size_t threads = cpu::thread_count(), bytes = multiply.scratch_bytes();
  Buffer scratch;
  multiply.run(1, [&](size_t) { return product; },
               {threads, scratch.at_least(threads * bytes), bytes});
}

}  // namespace

libane_status_t libane_matmul_f16(const libane_f16_t* A, const libane_f16_t* B, libane_f16_t* C,
                                  int M, int K, int N) {
  return guard(__func__, [&] {
    const ProductSizes sizes = checked_sizes(A, B, C, M, K, N);
    const auto *a = reinterpret_cast<const Half*>(A), *b = reinterpret_cast<const Half*>(B);
    auto* c = reinterpret_cast<Half*>(C);
    const size_t m = sizes.m, k = sizes.k, n = sizes.n;
    const auto through_floats = [&](Backend backend) {
      const cpu::KernelSet& kernels = *cpu::instruction_set().kernels;
      std::vector<float> wide_a(m * k), wide_b(k * n), wide_c(m * n);
      kernels.widen(a, wide_a.data(), wide_a.size());
      kernels.widen(b, wide_b.data(), wide_b.size());
      if (!multiply_on_ane(wide_a.data(), wide_b.data(), wide_c.data(), sizes, backend))
        return false;
      kernels.narrow(wide_c.data(), c, wide_c.size());
      return true;
    };
    if (try_ane(sizes, through_floats)) return;

    std::vector<Half> spare_a, spare_b;
    multiply_on_cpu(safe_from(c, m * n, a, m * k, spare_a), safe_from(c, m * n, b, k * n, spare_b),
                    c, sizes);
  });
}

libane_status_t libane_matmul_f32(const float* A, const float* B, float* C, int M, int K, int N) {
  return guard(__func__, [&] {
    const ProductSizes sizes = checked_sizes(A, B, C, M, K, N);
    const size_t m = sizes.m, k = sizes.k, n = sizes.n;
    std::vector<float> spare_a, spare_b;
    const float* const a = safe_from(C, m * n, A, m * k, spare_a);
    const float* const b = safe_from(C, m * n, B, k * n, spare_b);
    if (try_ane(sizes, [&](Backend backend) { return multiply_on_ane(a, b, C, sizes, backend); }))
      return;
    multiply_on_cpu(a, b, C, sizes);
  });
}
