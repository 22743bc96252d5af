#include "cpu/blas.h"

#include <dlfcn.h>

#include <cstdlib>
#include <vector>

#include "diagnostics.h"

namespace ane::cpu {
namespace {

constexpr int kRowMajor = 101, kNoTranspose = 111;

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

}  // namespace

const Blas& Blas::get() {
  // Never destroyed, since another thread may be multiplying at exit.
  static const Blas* const blas = new Blas;
  return *blas;
}

Blas::Blas() {
  const char* chosen = std::getenv("LIBANE_BLAS");
  if (chosen == nullptr || *chosen == '\0') {
    for (const std::string& path : usual_places()) {
      if (load(path)) break;
    }
  } else if (chosen != name_ && !load(chosen)) {
    log(LIBANE_LOG_WARN, cat("LIBANE_BLAS = ", chosen,
                             " is no library with cblas_sgemm; using the built-in product"));
  }
}

bool Blas::load(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return false;
  // The wheel's copy has names of its own and is ours to configure. The program may be sharing
  // any other, so that keeps its threads.
  const auto set_threads =
      reinterpret_cast<void (*)(int)>(dlsym(library, "scipy_openblas_set_num_threads"));
  sgemm_ =
      reinterpret_cast<Sgemm>(dlsym(library, set_threads ? "scipy_cblas_sgemm" : "cblas_sgemm"));
  if (sgemm_ == nullptr) return false;
  if (set_threads) set_threads(1);
  has_own_threads_ = set_threads == nullptr;
  name_ = path.substr(path.rfind('/') + 1);
  return true;
}

void Blas::multiply(const KernelSet& kernels, const Product& p) const {
  if (sgemm_ == nullptr) return kernels.multiply(p);
  sgemm_(kRowMajor, kNoTranspose, kNoTranspose, int(p.m), int(p.n), int(p.k), 1, p.a,
         int(p.a_stride), p.b, int(p.b_stride), 0, p.c, int(p.c_stride));
}

}  // namespace ane::cpu
