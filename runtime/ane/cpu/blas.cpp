#include "cpu/blas.h"

#include <dlfcn.h>

#include <cstdlib>
#include <optional>
#include <vector>

#include "diagnostics.h"

namespace ane::cpu {

struct Blas {
  using Sgemm = void (*)(int layout, int transpose_a, int transpose_b, int m, int n, int k,
                         float alpha, const float* a, int a_stride, const float* b, int b_stride,
                         float beta, float* c, int c_stride);

  std::string name = "built-in";
  Sgemm sgemm = nullptr;
  bool has_own_threads = false;
};

namespace {

constexpr int kRowMajor = 101, kNoTranspose = 111;

// OpenBLAS repacks the weights in every call, which a narrow product cannot repay. Accelerate has
// matrix hardware that our kernel lacks.
#if defined(__APPLE__)
constexpr size_t kNarrowColumns = 0;
#else
constexpr size_t kNarrowColumns = 64;
#endif

std::vector<std::string> usual_places() {
#if defined(__APPLE__)
  return {"/System/Library/Frameworks/Accelerate.framework/Accelerate"};
#else
  std::vector<std::string> places;
  // In a wheel, this library is site-packages/opwright/lib/libane.so.
  if (Dl_info self; dladdr(reinterpret_cast<void*>(&usual_places), &self)) {
    const std::string_view path = self.dli_fname;
    places.push_back(cat(path.substr(0, path.rfind('/') + 1),
                         "../../scipy_openblas32/lib/libscipy_openblas.so"));
  }
#ifdef LIBANE_BUILD_BLAS
  places.push_back(LIBANE_BUILD_BLAS);
#endif
  places.push_back("libopenblas.so.0");
  return places;
#endif
}

std::optional<Blas> load(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return std::nullopt;
  // The wheel's copy has names of its own and is ours to configure. The program may be sharing
  // any other, so that keeps its threads.
  const auto set_threads =
      reinterpret_cast<void (*)(int)>(dlsym(library, "scipy_openblas_set_num_threads"));
  void* sgemm = dlsym(library, set_threads ? "scipy_cblas_sgemm" : "cblas_sgemm");
  if (sgemm == nullptr) return std::nullopt;
  if (set_threads) set_threads(1);
  return Blas{path.substr(path.rfind('/') + 1), reinterpret_cast<Blas::Sgemm>(sgemm), !set_threads};
}

Blas find_blas() {
  const char* chosen = std::getenv("LIBANE_BLAS");
  if (chosen == nullptr || *chosen == '\0') {
    for (const std::string& path : usual_places()) {
      if (const auto found = load(path)) return *found;
    }
  } else if (chosen != Blas().name) {
    if (const auto found = load(chosen)) return *found;
    log(LIBANE_LOG_WARN, cat("LIBANE_BLAS = ", chosen,
                             " is no library with cblas_sgemm; using the built-in product"));
  }
  return {};
}

// Never destroyed, since another thread may be multiplying at exit.
const Blas& the_blas() {
  static const Blas& blas = *new Blas(find_blas());
  return blas;
}

}  // namespace

const std::string& blas_name() { return the_blas().name; }

Multiplier::Multiplier(size_t columns) {
  if (columns > kNarrowColumns && the_blas().sgemm) blas_ = &the_blas();
}

void Multiplier::operator()(const Product& p) const {
  if (blas_ == nullptr) return kernels.multiply(p);
  blas_->sgemm(kRowMajor, kNoTranspose, kNoTranspose, int(p.m), int(p.n), int(p.k), 1, p.a,
               int(p.a_stride), p.b, int(p.b_stride), 0, p.c, int(p.c_stride));
}

size_t Multiplier::callers(size_t threads) const {
  return blas_ && blas_->has_own_threads ? 1 : threads;
}

}  // namespace ane::cpu
