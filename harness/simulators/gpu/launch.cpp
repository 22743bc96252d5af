// The stand-in driver's modules and launches, held to the limits of the device's profile.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "device.h"
#include "grid.h"
#include "image.h"

using gpusim::Device;
using gpusim::in_context;
using gpusim::kMaxThreads;
using gpusim::Profile;

struct CUfunc_st {
  std::string name;
  const gpusim::Kernel* kernel;
  unsigned shared_bytes_allowed = 48 << 10;
  unsigned cluster_allowed = 8;
};

struct CUmod_st {
  void* library;
  std::map<std::string, CUfunc_st> functions;
};

namespace {

constexpr unsigned kMaxBlocks = (1u << 31) - 1;
constexpr unsigned kMaxBlocksPerMultiprocessor = 32;
constexpr unsigned kMaxArgumentBytes = 4096;

unsigned blocks_per_multiprocessor(const Profile& profile, unsigned threads, size_t shared_bytes) {
  const size_t reserved = profile.shared_bytes_per_multiprocessor - profile.shared_bytes_per_block;
  return std::min<size_t>(
      {kMaxBlocksPerMultiprocessor, profile.threads_per_multiprocessor / std::max(threads, 32u),
       profile.shared_bytes_per_multiprocessor / std::max<size_t>(shared_bytes + reserved, 1)});
}

unsigned cluster_of(const CUlaunchConfig& config) {
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    const auto& size = attribute.value.clusterDim;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) return size.x * size.y * size.z;
  }
  return 1;
}

bool cluster_is_legal(const Profile& profile, const CUfunc_st& function, unsigned cluster) {
  return cluster >= 1 && cluster <= std::min(profile.max_cluster, function.cluster_allowed);
}

unsigned resident_clusters(const Profile& profile, const CUlaunchConfig& config) {
  return profile.multiprocessors *
         blocks_per_multiprocessor(profile, config.blockDimX, config.sharedMemBytes) /
         cluster_of(config);
}

CUresult check_limits(Device& device, const CUfunc_st& function, const CUlaunchConfig& config) {
  const auto refuse = [&](CUresult status, const char* what, unsigned value) {
    return device.refuse(
        status, function.name + ": cannot launch with " + what + " " + std::to_string(value));
  };
  const Profile& profile = *device.profile;
  const unsigned blocks = config.gridDimX, threads = config.blockDimX, cluster = cluster_of(config);
  for (const unsigned size :
       {config.gridDimY, config.gridDimZ, config.blockDimY, config.blockDimZ}) {
    if (size != 1) return refuse(CUDA_ERROR_INVALID_VALUE, "a second or third dimension of", size);
  }
  if (blocks == 0 || blocks > kMaxBlocks) {
    return refuse(CUDA_ERROR_INVALID_VALUE, "a grid of size", blocks);
  }
  if (threads == 0 || threads > std::min(kMaxThreads, function.kernel->max_threads)) {
    return refuse(CUDA_ERROR_INVALID_VALUE, "a block of size", threads);
  }
  if (config.sharedMemBytes >
      std::min(function.shared_bytes_allowed, profile.shared_bytes_per_block)) {
    return refuse(CUDA_ERROR_INVALID_VALUE, "shared memory of size", config.sharedMemBytes);
  }
  if (function.kernel->argument_bytes > kMaxArgumentBytes) {
    return refuse(CUDA_ERROR_INVALID_VALUE, "arguments of size", function.kernel->argument_bytes);
  }
  if (!cluster_is_legal(profile, function, cluster) || blocks % cluster) {
    return refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE, "a cluster of size", cluster);
  }
  if (resident_clusters(profile, config) == 0) {
    return refuse(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "resident threads", cluster * threads);
  }
  return CUDA_SUCCESS;
}

}  // namespace

EXPORT CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return in_context([&](Device& device) {
    gpusim::ImageHeader header;
    if (std::memcmp(image, header.format.data(), header.format.size()) != 0) {
      return CUDA_ERROR_INVALID_IMAGE;
    }
    std::memcpy(&header, image, sizeof header);
    try {
      const gpusim::ScratchFolder folder;
      folder.write("kernel.so",
                   {static_cast<const char*>(image) + sizeof header, header.library_bytes});
      void* library = dlopen((folder.path() / "kernel.so").c_str(), RTLD_NOW | RTLD_LOCAL);
      if (!library) return device.refuse(CUDA_ERROR_INVALID_IMAGE, dlerror());
      *module = new CUmod_st{library, {}};
    } catch (const std::system_error& error) {
      return device.refuse(CUDA_ERROR_INVALID_IMAGE, error.what());
    }
    ++device.modules;
    return CUDA_SUCCESS;
  });
}

EXPORT CUresult cuModuleUnload(CUmodule module) {
  return in_context([&](Device& device) {
    dlclose(module->library);
    delete module;
    --device.modules;
    return CUDA_SUCCESS;
  });
}

EXPORT CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return in_context([&](Device&) {
    const auto* kernel = static_cast<const gpusim::Kernel*>(dlsym(module->library, name));
    if (!kernel) return CUDA_ERROR_NOT_FOUND;
    *function = &module->functions.try_emplace(name, CUfunc_st{name, kernel}).first->second;
    return CUDA_SUCCESS;
  });
}

EXPORT CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return in_context([&](Device& device) {
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
      if (unsigned(value) > device.profile->shared_bytes_per_block) return CUDA_ERROR_INVALID_VALUE;
      function->shared_bytes_allowed = value;
    } else if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
      function->cluster_allowed = value ? device.profile->max_cluster : CUfunc_st{}.cluster_allowed;
    }
    return CUDA_SUCCESS;
  });
}

EXPORT CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int threads,
                                                            size_t shared_bytes) {
  return in_context([&](Device& device) {
    *blocks = blocks_per_multiprocessor(*device.profile, threads, shared_bytes);
    return CUDA_SUCCESS;
  });
}

EXPORT CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction function,
                                             const CUlaunchConfig* config) {
  return in_context([&](Device& device) {
    if (!cluster_is_legal(*device.profile, *function, cluster_of(*config))) {
      return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    }
    *clusters = resident_clusters(*device.profile, *config);
    return CUDA_SUCCESS;
  });
}

EXPORT CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function,
                                 void** parameters, void**) {
  return in_context([&](Device& device) {
    if (const CUresult status = check_limits(device, *function, *config)) return status;
    alignas(64) std::byte arguments[kMaxArgumentBytes];
    std::memcpy(arguments, parameters[0], function->kernel->argument_bytes);
    ++device.launches;
    const auto fault = gpusim::run_grid({
        .kernel = function->kernel,
        .arguments = arguments,
        .blocks = config->gridDimX,
        .threads = config->blockDimX,
        .cluster = cluster_of(*config),
        .shared_bytes = config->sharedMemBytes,
        .resident_clusters = resident_clusters(*device.profile, *config),
        .seed = device.seed,
    });
    if (!fault) return CUDA_SUCCESS;
    return device.refuse(CUDA_ERROR_LAUNCH_FAILED, function->name + ": " + *fault);
  });
}
