#include "cpu/kernels.h"

#include <atomic>
#include <span>

#include "diagnostics.h"

namespace ane::cpu {

extern const KernelSet kAvx512Kernels, kAvx2Kernels, kNeonKernels, kPortableKernels;

namespace {

// Best first. A CPU that runs one runs all the later ones.
constexpr InstructionSet kBuilt[] = {
#if defined(__x86_64__)
    {"avx512", &kAvx512Kernels},
    {"avx2", &kAvx2Kernels},
#elif defined(__aarch64__)
    {"neon", &kNeonKernels},
#endif
    {"portable", &kPortableKernels},
};

std::span<const InstructionSet> usable() {
#if defined(__x86_64__)
  // Every CPU with AVX2 and FMA has F16C too, which older compilers cannot ask about.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    return std::span(kBuilt).last(1);
  if (!__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512bw"))
    return std::span(kBuilt).last(2);
#endif
  return kBuilt;
}

std::atomic<const InstructionSet*> chosen{nullptr};

}  // namespace

const InstructionSet& instruction_set() {
  const InstructionSet* set = chosen;
  return set ? *set : usable().front();
}

void choose_instruction_set(const char* name) {
  std::string names;
  for (const InstructionSet& set : usable()) {
    if (name == nullptr || set.name == name) {
      chosen = &set;
      return;
    }
    names += cat(names.empty() ? "" : ", ", set.name);
  }
  throw Error(LIBANE_ERR_UNAVAILABLE, "this CPU has no kernels named \"", name,
              "\"; use one of: ", names);
}

}  // namespace ane::cpu
