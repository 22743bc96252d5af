// The two plain matrix products.
#include <algorithm>

#include "cpu/products.h"
#include "cpu/rearrange.h"
#include "cpu/threads.h"
#include "diagnostics.h"
#include "execution/cache.h"
#include "execution/runner.h"

using namespace ane;

namespace {

struct Sizes {
  size_t m, k, n;
};

Sizes checked_sizes(const void* a, const void* b, const void* c, int m, int k, int n) {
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

// A graph's MATMUL, with B as its weights, takes A transposed and gives C transposed.
void multiply_on_ane(const Half* a, const Half* b, Half* c, Sizes sizes) {
  const auto [m, k, n] = sizes;
  const size_t step = constraints::kSeqAlignment, padded_m = (m + step - 1) / step * step;
  const Shape input = checked_shape(Shape{k, padded_m}.to_api(), bridge::chip(), "A, as [K,M]");
  Runner runner(cache::compile(LIBANE_OP_MATMUL, input, copy_weights(b, k * n * sizeof(Half)),
                               Backend::kAne));
  std::vector<Half> padded_a(a, a + m * k), y(n * padded_m);
  padded_a.resize(padded_m * k);
  const std::vector<Half> x = cpu::transposed(padded_a.data(), padded_m, k);
  const void* const in = x.data();
  void* const out = y.data();
  runner.run(&in, &out);
  cpu::rearrange({{n, 1, padded_m}, {n, 1, m}, {2, 1, 0}}, y.data(), c, cpu::thread_count());
}

// Runs `multiply` if the ANE should take the job, and says whether the job is done.
template <class Multiply>
bool try_ane(Sizes sizes, Multiply multiply) {
  const Backend backend = current_backend();
  const auto [m, k, n] = sizes;
  const bool suits = m % 16 == 0 && k % 8 == 0 && n % 8 == 0;
  if (backend == Backend::kCpu || (backend == Backend::kAutomatic && !suits)) return false;
  try {
    multiply();
    return true;
  } catch (const Error& error) {
    if (backend == Backend::kAne) throw;
    log(LIBANE_LOG_DEBUG, cat("a matrix product goes to the CPU: ", error.what()));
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

}  // namespace

libane_status_t libane_matmul_f16(const libane_f16_t* A, const libane_f16_t* B, libane_f16_t* C,
                                  int M, int K, int N) {
  return guard(__func__, [&] {
    const Sizes sizes = checked_sizes(A, B, C, M, K, N);
    const auto *a = reinterpret_cast<const Half*>(A), *b = reinterpret_cast<const Half*>(B);
    auto* c = reinterpret_cast<Half*>(C);
    if (try_ane(sizes, [&] { multiply_on_ane(a, b, c, sizes); })) return;

    const auto [m, k, n] = sizes;
    const cpu::HalfProduct product(a, {}, m, k, n);
    const size_t threads = cpu::thread_count(), bytes = Buffer::aligned(product.scratch_bytes());
    Buffer scratch;
    std::vector<Half> spare;
    product.run(safe_from(c, m * n, b, k * n, spare), c,
                {nullptr, scratch.at_least(threads * bytes), bytes, threads});
  });
}

libane_status_t libane_matmul_f32(const float* A, const float* B, float* C, int M, int K, int N) {
  return guard(__func__, [&] {
    const Sizes sizes = checked_sizes(A, B, C, M, K, N);
    const size_t m = sizes.m, k = sizes.k, n = sizes.n;
    const auto through_fp16 = [&] {
      const cpu::KernelSet& kernels = *cpu::instruction_set().kernels;
      std::vector<Half> a(m * k), b(k * n), c(m * n);
      kernels.narrow(A, 0, a.data(), a.size());
      kernels.narrow(B, 0, b.data(), b.size());
      multiply_on_ane(a.data(), b.data(), c.data(), sizes);
      kernels.widen(c.data(), C, c.size());
    };
    if (try_ane(sizes, through_fp16)) return;

    std::vector<float> spare_a, spare_b;
    cpu::multiply_floats({m, n, k, safe_from(C, m * n, A, m * k, spare_a), k,
                          safe_from(C, m * n, B, k * n, spare_b), n, C, n});
  });
}
