// An FFT by cuFFT, between a gather and a scatter wherever the caller's data is not packed.
#include <algorithm>
#include <cstddef>
#include <stdexcept>

#include "cuda/cufft.h"
#include "execution/executable.h"
#include "execution/restride.cuh"
#include "plan_kind.h"
#include "text.h"

namespace cubutterfly {
namespace {

constexpr uint64_t kWorkAlignment = 256;
constexpr uint64_t kMaxRestrideBlocks = 1 << 20;

uint64_t align_work(uint64_t offset) { return (offset + kWorkAlignment - 1) & -kWorkAlignment; }

Side packed_side(const Workload& workload) {
  const auto [rows, columns] = workload.lengths;
  return {.extents = workload.lengths,
          .strides = {columns, 1},
          .batch_stride = rows * columns,
          .bytes = rows * columns * workload.batch * workload.storage->bytes,
          .packed = true};
}

RestrideLayout layout_of(const Side& side) {
  return {0, side.extents[0], side.extents[1], side.batch_stride, side.strides[0], side.strides[1]};
}

// A schedule that copies its input, laid out as `from`, to its output, laid out as `to`.
Schedule restride(const Workload& workload, const Side& from, const Side& to, double scale) {
  const bool packed = from.packed && to.packed && from.extents == to.extents;
  const uint64_t points = to.extents[0] * to.extents[1] * workload.batch;
  const uint64_t blocks = std::min((points - 1) / kRestrideThreads + 1, kMaxRestrideBlocks);
  const RestrideArguments arguments{layout_of(from), layout_of(to), points,
                                    blocks * kRestrideThreads, scale};
  const auto bytes = std::as_bytes(std::span(&arguments, 1));
  Schedule schedule;
  schedule.kernels.push_back(
      {.symbol = "restride_for_cufft",
       .source = text("#include \"primitives.cuh\"\n#include \"restride.cuh\"\n\n"
                      "KERNEL(restride_for_cufft, kRestrideThreads, 1, RestrideArguments) {\n"
                      "  restride<",
                      workload.storage->word, packed ? ", true" : ", false", ">(arguments);\n}\n"),
       .threads = kRestrideThreads});
  schedule.steps.push_back(
      Launch{.blocks = static_cast<uint32_t>(blocks),
             .arguments = {bytes.begin(), bytes.end()},
             .relocations = {{offsetof(RestrideArguments, from.address), Buffer::kInput, 0},
                             {offsetof(RestrideArguments, to.address), Buffer::kOutput, 0}}});
  return schedule;
}

class CufftTransform final : public Executable {
 public:
  CufftTransform(const Workload& workload, const cuda::Target& target)
      : plan_(axes_of(workload.lengths, workload.rank), workload.batch,
              workload.storage->code == CUBUTTERFLY_DATA_COMPLEX_FP64),
        inverse_(workload.inverse) {
    const Side packed = packed_side(workload);
    if (!workload.output.packed || crops_output(workload)) stage_bytes_ = packed.bytes;
    const auto load = [&](const Side& from, const Side& to, double scale) {
      auto loaded = load_schedule(restride(workload, from, to, scale), target);
      if (!loaded) throw std::logic_error("the device cannot place the restriding kernel");
      return loaded;
    };
    if (!workload.input.packed || pads_input(workload)) gather_ = load(workload.input, packed, 1);
    if (stage_bytes_ != 0 || workload.scale != 1) {
      scatter_ = load(packed, workload.output, workload.scale);
    }
  }

  uint64_t workspace_bytes() const override {
    return stage_bytes_ + (plan_.work_bytes() != 0 ? kWorkAlignment + plan_.work_bytes() : 0);
  }

  uint64_t table_bytes() const override { return 0; }  // cuFFT does not tell
  bool is_one_kernel() const override { return false; }

  std::vector<std::string_view> kernel_sources() const override {
    std::vector<std::string_view> sources;
    if (gather_) sources.push_back(gather_->kernel_sources().front());
    if (scatter_) sources.push_back(scatter_->kernel_sources().front());
    return sources;
  }

  void enqueue(const Buffers& buffers, CUstream stream) const override {
    const CUdeviceptr stage = stage_bytes_ != 0 ? buffers.workspace : buffers.output;
    if (gather_) gather_->enqueue({.input = buffers.input, .output = stage}, stream);
    plan_.enqueue(gather_ ? stage : buffers.input, stage,
                  align_work(buffers.workspace + stage_bytes_), inverse_, stream);
    if (scatter_) scatter_->enqueue({.input = stage, .output = buffers.output}, stream);
  }

 private:
  cuda::CufftPlan plan_;
  bool inverse_;
  uint64_t stage_bytes_ = 0;  // 0 if cuFFT can write to the caller's output
  std::unique_ptr<Executable> gather_, scatter_;
};

}  // namespace

bool cufft_can_run(const Workload& workload) {
  const cubutterflyDataType_t storage = workload.storage->code;
  return (storage == CUBUTTERFLY_DATA_COMPLEX_FP32 || storage == CUBUTTERFLY_DATA_COMPLEX_FP64) &&
         !workload.op->real_signal && workload.inner_batch == 1 && workload.spectra == 0;
}

std::unique_ptr<Executable> load_cufft(const Workload& workload, const cuda::Target& target) {
  return std::make_unique<CufftTransform>(workload, target);
}

}  // namespace cubutterfly
