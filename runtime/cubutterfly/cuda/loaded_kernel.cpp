#include "cuda/loaded_kernel.h"

#include <unordered_map>

#include "cuda/kernel_cache.h"
#include "text.h"

namespace cubutterfly::cuda {
namespace {

// The kernels that some plan holds.
class Registry {
 public:
  std::shared_ptr<LoadedKernel> share(const Kernel& kernel, CUcontext context) {
    // A new context can have a destroyed one's address, but not its ID.
    unsigned long long context_id = 0;
    CUDA_CALL(cuCtxGetId, context, &context_id);
    const std::string key = text(context_id, " ", kernel.symbol, " ", kernel.threads, " ",
                                 kernel.cluster, " ", kernel.shared_bytes, "\n", kernel.source);
    const std::lock_guard lock(mutex_);
    std::erase_if(kernels_, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<LoadedKernel>& known = kernels_[key];
    std::shared_ptr<LoadedKernel> shared = known.lock();
    if (!shared) known = shared = std::make_shared<LoadedKernel>(kernel, context);
    return shared;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<LoadedKernel>> kernels_;
};

}  // namespace

std::shared_ptr<const LoadedKernel> LoadedKernel::load(const Kernel& kernel, const Target& target) {
  static Registry& registry = *new Registry;  // never destroyed, like the driver
  const SetupScope scope(target.context);
  const auto loaded = registry.share(kernel, target.context);
  const std::lock_guard lock(loaded->loading_);
  if (loaded->module_ == nullptr) loaded->load_module(Compiler(target.device));
  if (loaded->function_ == nullptr) {
    CUDA_CALL(cuModuleGetFunction, &loaded->function_, loaded->module_, kernel.symbol.c_str());
  }
  return loaded->prepare_function() ? loaded : nullptr;
}

LoadedKernel::~LoadedKernel() {
  const SetupScope scope(context_);
  if (module_ != nullptr) driver().cuModuleUnload(module_);
}

void LoadedKernel::load_module(const Compiler& compiler) {
  const KernelCache cache;
  const std::string key = text(compiler.identity(), "\n", kernel_.source);
  const auto cached = cache.find(key);
  CUmodule module;
  if (!cached || driver().cuModuleLoadData(&module, cached->data()) != CUDA_SUCCESS) {
    const std::string cubin = compiler.compile(kernel_.source);
    cache.store(key, cubin);
    CUDA_CALL(cuModuleLoadData, &module, cubin.data());
  }
  module_ = module;
}

bool LoadedKernel::prepare_function() const {
  const auto allow = [&](CUfunction_attribute attribute, uint32_t value) {
    return driver().cuFuncSetAttribute(function_, attribute, value) == CUDA_SUCCESS;
  };
  if (!allow(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel_.shared_bytes)) return false;
  if (kernel_.cluster > kPortableCluster &&
      !allow(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)) {
    return false;
  }
  int resident = 0;
  if (kernel_.cluster == 1) {
    CUDA_CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, &resident, function_, kernel_.threads,
              kernel_.shared_bytes);
    return resident > 0;
  }
  Attributes attributes;
  CUlaunchConfig config = configure(kernel_.cluster, nullptr, attributes);
  config.numAttrs = 1;  // the cluster alone
  return driver().cuOccupancyMaxActiveClusters(&resident, function_, &config) == CUDA_SUCCESS &&
         resident > 0;
}

CUlaunchConfig LoadedKernel::configure(uint32_t blocks, CUstream stream,
                                       Attributes& attributes) const {
  unsigned count = 0;
  if (kernel_.cluster > 1) {
    attributes[count++] = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                           .value = {.clusterDim = {kernel_.cluster, 1, 1}}};
  }
  if (kernel_.launches_early) {
    attributes[count++] = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                           .value = {.programmaticStreamSerializationAllowed = 1}};
  }
  return {blocks, 1, 1, kernel_.threads, 1, 1, kernel_.shared_bytes, stream, attributes, count};
}

void LoadedKernel::launch(uint32_t blocks, void* arguments, CUstream stream) const {
  Attributes attributes;
  const CUlaunchConfig config = configure(blocks, stream, attributes);
  CUDA_CALL(cuLaunchKernelEx, &config, function_, &arguments, nullptr);
}

}  // namespace cubutterfly::cuda
