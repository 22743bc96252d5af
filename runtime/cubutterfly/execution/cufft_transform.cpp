// An FFT by cuFFT, between a gather and a scatter wherever the caller's data is not packed.
#include <algorithm>
#include <mutex>
#include <stdexcept>

#include "cuda/cufft.h"
#include "execution/executable.h"
#include "execution/restride.cuh"
#include "sizes.h"
#include "text.h"

namespace cubutterfly {
namespace {

constexpr uint64_t kWorkAlignment = 256;
constexpr uint64_t kMaxRestrideBlocks = 1 << 20;

// Any axes before the last count as rows, which is right for a plane and for packed data.
RestrideLayout packed_layout(const Workload& workload) {
  const uint64_t columns = workload.axes.back().length;
  return {0, workload.points() / columns, columns, workload.points(), columns, 1};
}

bool is_packed_whole(const Workload& workload, int end) {
  return workload.sides[end].packed && workload.is_whole(end);
}

// Negative strides wrap round, as the addresses do.
RestrideLayout layout_of(const Workload& workload, int end) {
  if (is_packed_whole(workload, end)) return packed_layout(workload);
  const TransformAxis &rows = workload.axes.front(), &columns = workload.axes.back();
  return {0,
          workload.rank() == 2 ? rows.stored[end] : 1,
          columns.stored[end],
          static_cast<uint64_t>(workload.batch().strides[end]),
          static_cast<uint64_t>(rows.strides[end]),
          static_cast<uint64_t>(columns.strides[end])};
}

// A schedule that gathers the caller's input into packed memory, or scatters that to the output.
Schedule restride(const Workload& workload, int end) {
  const bool packed = is_packed_whole(workload, end);
  const RestrideLayout from = end == 0 ? layout_of(workload, 0) : packed_layout(workload);
  const RestrideLayout to = end == 0 ? packed_layout(workload) : layout_of(workload, 1);
  const uint64_t points = to.rows * to.columns * workload.batch().count;
  const uint64_t blocks = std::min((points - 1) / kRestrideThreads + 1, kMaxRestrideBlocks);
  Schedule schedule;
  schedule.kernels.push_back(
      {.symbol = "restride_for_cufft",
       .source = text("#include \"primitives.cuh\"\n#include \"restride.cuh\"\n\n"
                      "KERNEL(restride_for_cufft, kRestrideThreads, 1, RestrideArguments) {\n"
                      "  restride<",
                      workload.storage->word, packed ? ", true" : ", false", ">(arguments);\n}\n"),
       .threads = kRestrideThreads});
  schedule.launcher = [=](const Job& job, Queue& queue) {
    RestrideArguments arguments{from, to, points, blocks * kRestrideThreads, job.scale};
    arguments.from.address = job.input;
    arguments.to.address = job.output;
    queue.launch(0, static_cast<uint32_t>(blocks), &arguments);
  };
  return schedule;
}

class CufftTransform final : public Executable {
 public:
  CufftTransform(const Workload& workload, const cuda::Target& target)
      : plan_(workload.lengths(), workload.batch().count, workload.storage->real->bytes == 8),
        inverse_(workload.inverse),
        scale_(workload.scale) {
    if (!is_packed_whole(workload, 1)) {
      packed_bytes_ = workload.points() * workload.batch().count * workload.storage->bytes;
    }
    const auto load = [&](int end) {
      auto loaded = load_schedule(restride(workload, end), target);
      if (!loaded) throw std::logic_error("the device cannot place the restriding kernel");
      return loaded;
    };
    if (!is_packed_whole(workload, 0)) gather_ = load(0);
    scatter_ = load(1);  // any launch can bring a scale
  }

  uint64_t workspace_bytes() const override {
    return packed_bytes_ + (plan_.work_bytes() != 0 ? kWorkAlignment + plan_.work_bytes() : 0);
  }

  uint64_t table_bytes() const override { return 0; }  // cuFFT does not tell
  bool is_one_kernel() const override { return false; }
  bool is_resizable() const override { return false; }

  std::vector<std::string_view> kernel_sources() const override {
    std::vector<std::string_view> sources;
    if (gather_) sources.push_back(gather_->kernel_sources().front());
    if (scatters(scale_)) sources.push_back(scatter_->kernel_sources().front());
    return sources;
  }

  void enqueue(const Job& job, CUstream stream) const override {
    const CUdeviceptr packed = packed_bytes_ != 0 ? job.workspace : job.output;
    if (gather_) gather_->enqueue({.input = job.input, .output = packed}, stream);
    {
      const std::lock_guard lock(mutex_);
      plan_.enqueue(gather_ ? packed : job.input, packed,
                    round_up(job.workspace + packed_bytes_, kWorkAlignment), inverse_, stream);
    }
    if (const double scale = scale_ * job.scale; scatters(scale)) {
      scatter_->enqueue({.input = packed, .output = job.output, .scale = scale}, stream);
    }
  }

 private:
  bool scatters(double scale) const { return packed_bytes_ != 0 || scale != 1; }

  cuda::CufftPlan plan_;
  mutable std::mutex mutex_;  // a cuFFT plan holds its stream and its work area
  bool inverse_;
  double scale_;
  uint64_t packed_bytes_ = 0;  // 0 if cuFFT can write to the caller's output
  std::unique_ptr<Executable> gather_, scatter_;
};

}  // namespace

bool cufft_can_run(const Workload& workload) {
  const StorageInfo& storage = *workload.storage;
  const bool packed = is_packed_whole(workload, 0) && is_packed_whole(workload, 1);
  return workload.op->is_fourier() && storage.computed == &storage && !workload.real_signal &&
         workload.batches.size() == 1 && workload.spectra == 0 && workload.has_plain_ends() &&
         workload.rank() <= (packed ? 3 : 2);
}

std::unique_ptr<Executable> load_cufft(const Workload& workload, const cuda::Target& target) {
  return std::make_unique<CufftTransform>(workload, target);
}

}  // namespace cubutterfly
