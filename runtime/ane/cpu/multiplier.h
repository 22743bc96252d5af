// Matrix products of one size, by our own kernels or by the BLAS.
#pragma once

#include "cpu/blas.h"
#include "cpu/kernels.h"
#include "cpu/threads.h"

namespace ane::cpu {

// The threads that a kernel may use, and the working memory of each.
struct Workers {
  size_t threads;
  std::byte* scratch;
  size_t scratch_bytes;

  float* scratch_of(size_t thread) const {
    return reinterpret_cast<float*>(scratch + thread * scratch_bytes);
  }
};

class Multiplier {
 public:
  // For products with the operands' types and layouts of `largest`, and at most its sizes. The
  // method is chosen here, so that no result depends on how threads share the work.
  explicit Multiplier(const Gemm& largest);

  size_t scratch_bytes() const { return scratch_bytes_; }  // of each thread
  // How many of our threads may call it: one, if the BLAS starts threads of its own.
  size_t callers(size_t threads) const { return blas_ && blas_->has_own_threads ? 1 : threads; }

  // On the calling thread.
  void operator()(const Gemm& product, float* scratch) const;

  // `count` products of the largest size, where `product_at(index)` gives each one's Gemm.
  template <class ProductAt>
  void run(size_t count, const ProductAt& product_at, const Workers& workers) const {
    const size_t threads = callers(workers.threads);
    // Threads share out the rows or the columns of all products, whichever there are more of.
    const bool by_rows = m_ > n_;
    const size_t length = by_rows ? m_ : n_, steps = (length + kShareStep - 1) / kShareStep;
    in_parallel(threads, count * steps, 1, double(count) * work_, [&](Share share) {
      for (size_t index = share.begin / steps; index * steps < share.end; ++index) {
        const size_t first = (std::max(share.begin, index * steps) - index * steps) * kShareStep;
        const size_t size = std::min(length, (share.end - index * steps) * kShareStep) - first;
        const Gemm whole = product_at(index);
        (*this)(by_rows ? whole.part(first, size, 0, n_) : whole.part(0, m_, first, size),
                workers.scratch_of(share.thread));
      }
    });
  }

  const KernelSet& kernels = *instruction_set().kernels;

 private:
  static constexpr size_t kShareStep = 32;

  void by_blas(const Gemm& product, float* scratch) const;

  size_t m_, n_;
  double work_;
  enum class Method { kTiles, kDots, kTransposedDots, kBlas } method_ = Method::kTiles;
  const Blas* blas_ = nullptr;
  size_t scratch_bytes_;
};

}  // namespace ane::cpu
