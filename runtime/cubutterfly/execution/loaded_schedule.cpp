// Compiles a schedule's kernels, sets up its tables, and replays its steps.
#include <algorithm>
#include <cstring>

#include "cuda/resources.h"
#include "error.h"
#include "execution/executable.h"
#include "parallel.h"

namespace cubutterfly {
namespace {

using Kernels = std::vector<std::shared_ptr<const cuda::LoadedKernel>>;

class LoadedSchedule final : public Executable {
 public:
  LoadedSchedule(Schedule schedule, Kernels kernels)
      : kernels_(std::move(kernels)),
        steps_(std::move(schedule.steps)),
        tables_(schedule.tables.filled_bytes + schedule.tables.given.size(), "coefficient tables",
                CUBUTTERFLY_STATUS_BACKEND_ERROR),
        workspace_bytes_(schedule.workspace_bytes) {
    if (tables_.bytes() != 0) set_up(schedule.tables);
  }

  uint64_t workspace_bytes() const override { return workspace_bytes_; }
  uint64_t table_bytes() const override { return tables_.bytes(); }
  bool is_one_kernel() const override { return steps_.size() == 1; }

  std::vector<std::string_view> kernel_sources() const override {
    std::vector<std::string_view> sources;
    for (const auto& kernel : kernels_) sources.push_back(kernel->source());
    return sources;
  }

  void enqueue(const Buffers& buffers, CUstream stream) const override {
    for (const auto& step : steps_) {
      std::visit([&](const auto& work) { run(work, buffers, stream); }, step);
    }
  }

 private:
  void set_up(const TableSetup& setup) {
    const cuda::DeviceMemory scratch(setup.scratch_bytes, "scratch for the coefficient tables",
                                     CUBUTTERFLY_STATUS_BACKEND_ERROR);
    // A stream of its own neither waits for the caller's work nor disturbs a graph capture.
    const auto stream = cuda::make_stream();
    CUDA_CALL(cuMemcpyHtoDAsync_v2, tables_.address() + setup.filled_bytes, setup.given.data(),
              setup.given.size(), stream.get());
    for (const Launch& launch : setup.launches) {
      run(launch, {.workspace = scratch.address()}, stream.get());
    }
    CUDA_CALL(cuStreamSynchronize, stream.get());
    if (setup.launches.empty()) return;
    filler_ = std::move(kernels_.back());
    kernels_.pop_back();
  }

  void run(const Clear& clear, const Buffers& buffers, CUstream stream) const {
    CUDA_CALL(cuMemsetD32Async, buffers.workspace + clear.offset, 0, clear.bytes / 4, stream);
  }

  void run(const Launch& launch, const Buffers& buffers, CUstream stream) const {
    alignas(16) std::byte arguments[kMaxArgumentBytes];
    std::ranges::copy(launch.arguments, arguments);
    for (const Relocation& relocation : launch.relocations) {
      const CUdeviceptr address = address_of(relocation.buffer, buffers) + relocation.offset;
      std::memcpy(arguments + relocation.position, &address, sizeof address);
    }
    kernels_[launch.kernel]->launch(launch.blocks, arguments, stream);
  }

  CUdeviceptr address_of(Buffer buffer, const Buffers& buffers) const {
    switch (buffer) {
      case Buffer::kInput:
        return buffers.input;
      case Buffer::kOutput:
        return buffers.output;
      case Buffer::kWorkspace:
        return buffers.workspace;
      case Buffer::kSpectra:
        return buffers.spectra;
      case Buffer::kTables:
        break;
    }
    return tables_.address();
  }

  Kernels kernels_;
  Kernels::value_type filler_;  // kept for other plans, and since unloading may wait for the GPU
  decltype(Schedule::steps) steps_;
  cuda::DeviceMemory tables_;
  uint64_t workspace_bytes_;
};

}  // namespace

std::unique_ptr<Executable> load_schedule(Schedule schedule, const cuda::Target& target) {
  for (const auto& step : schedule.steps) {
    const Launch* launch = std::get_if<Launch>(&step);
    if (launch != nullptr && launch->arguments.size() > kMaxArgumentBytes) {
      throw std::logic_error("a kernel's arguments are too large");
    }
  }
  Kernels kernels = map_in_parallel(schedule.kernels, [&](const Kernel& kernel) {
    return cuda::LoadedKernel::load(kernel, target);
  });
  if (std::ranges::count(kernels, nullptr) != 0) return nullptr;
  return std::make_unique<LoadedSchedule>(std::move(schedule), std::move(kernels));
}

}  // namespace cubutterfly
