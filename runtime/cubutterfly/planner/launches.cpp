// Cuts the batch into chunks, lays out the workspace, and fills in each launch's arguments.

#include <cstddef>
#include <cstring>

#include "planner/design.h"

namespace cubutterfly {
namespace {

constexpr u64 kMostScratchBytes = u64{256} << 20;  // unless one transform needs more
constexpr u64 kMostLanes = u64{1} << 30;           // kernels count lanes in 32 bits
constexpr u64 kMostTrailingGroups = 1 << 14;
constexpr u64 kAreaAlignment = 256;
constexpr u64 kLeastPrefetchDistance = 1 << 20, kPrefetchBlocks = 24, kLeastPrefetchBytes = 256;

static_assert(sizeof(Arguments) <= kMaxArgumentBytes);

class Scheduler {
 public:
  Scheduler(const Design& design, const Tables& tables)
      : design_(design), workload_(design.workload), tables_(tables), chunk_(workload_.batch) {
    const KernelDesign& first = design.kernels.front();
    for (const KernelDesign& kernel : design.kernels) {
      for (const Pass& pass : kernel.passes)
        chunk_ = std::min(chunk_, kMostLanes / pass.lanes_per_batch());
    }
    u64 scratch_bytes = 0;
    for (const u64 elements : design.scratch_elements)
      scratch_bytes += elements * workload_.storage->bytes;
    if (scratch_bytes > 0 && design.variant.skeleton != Skeleton::kTrail) {
      chunk_ = std::clamp<u64>(kMostScratchBytes / scratch_bytes, 1, chunk_);
    } else if (first.cluster > 1) {
      chunk_ = std::clamp<u64>(kMostLanes / first.cluster / workload_.inner_batch, 1, chunk_);
    }
    rows_ = chunk_;
    if (first.skeleton == Skeleton::kTrail) plan_trail(first);
    workspace_bytes_ = counter_bytes_;
    for (const u64 elements : design.scratch_elements) {
      areas_.push_back(round_up(workspace_bytes_, kAreaAlignment));
      workspace_bytes_ = areas_.back() + rows_ * elements * workload_.storage->bytes;
    }
  }

  void fill(Schedule& schedule) const {
    schedule.workspace_bytes = workspace_bytes_;
    for (u64 start = 0; start < workload_.batch; start += chunk_) {
      if (counter_bytes_ > 0) schedule.steps.emplace_back(Clear{0, counter_bytes_});
      for (size_t kernel = 0; kernel < design_.kernels.size(); ++kernel) {
        schedule.steps.emplace_back(
            launch(kernel, start, std::min(chunk_, workload_.batch - start)));
      }
    }
  }

 private:
  // A phase trails by one transform, and by as much again as may be in flight.
  void plan_trail(const KernelDesign& kernel) {
    const u64 phases = kernel.passes.size();
    const u64 in_flight = u64{design_.device.multiprocessors} * kernel.resident / phases;
    const u64 slack = std::max<u64>(1, in_flight * design_.variant.lag_percent / 100);
    const u64 most_groups = std::min(kMostTrailingGroups, kMostLanes / 8 / kernel.tiles);
    rows_ = chunk_ = std::clamp<u64>(most_groups / kernel.groups, 1, chunk_);
    const u64 groups = chunk_ * kernel.groups;
    lag_ = std::min(kernel.tiles + slack, groups * kernel.tiles);
    if (design_.variant.skeleton == Skeleton::kTrail) {
      rows_ = std::min(chunk_, 1 + divide_up((phases - 1) * lag_ + slack, kernel.tiles));
    }
    counter_bytes_ = sizeof(u32) * (1 + groups * phases);
  }

  Prefetch plan_prefetch(const KernelDesign& kernel, u64 count) const {
    const Pass& pass = kernel.passes[0];
    const u64 batch_bytes = workload_.input.batch_stride * workload_.input.element_bytes;
    const u64 group_bytes = batch_bytes * pass.phase.group_lanes / pass.lanes_per_batch();
    const u64 bytes = divide_up(group_bytes, kernel.cluster * kernel.tiles);
    if (!kernel.prefetches || pass.phase.bands.rows != 0 || bytes < kLeastPrefetchBytes) return {};
    return {.distance = std::max(kLeastPrefetchDistance, kPrefetchBlocks * bytes),
            .end = batch_bytes * count,
            .bytes = static_cast<u32>(bytes)};
  }

  Launch launch(size_t index, u64 start, u64 count) const {
    const KernelDesign& kernel = design_.kernels[index];
    Launch launch{.kernel = index, .arguments = {}, .relocations = {}};
    Arguments arguments;
    std::memset(&arguments, 0, sizeof arguments);
    const auto relocate = [&](const auto& pointer, Buffer buffer, u64 offset) {
      const auto position =
          reinterpret_cast<const char*>(&pointer) - reinterpret_cast<char*>(&arguments);
      launch.relocations.push_back({static_cast<u32>(position), buffer, offset});
    };
    const auto cycle = [&](u64 entries) {
      return entries == 0 ? Cycle{}
                          : Cycle{static_cast<u32>(start % entries), static_cast<u32>(entries)};
    };
    if (!tables_.setup.given.empty()) relocate(arguments.tables, Buffer::kTables, 0);
    if (workload_.spectra != 0) relocate(arguments.spectra, Buffer::kSpectra, 0);
    if (counter_bytes_ > 0) relocate(arguments.counters, Buffer::kWorkspace, 0);
    arguments.table_stride = tables_.stride;
    arguments.prime = tables_.prime;
    arguments.primes = cycle(workload_.moduli.size());
    arguments.filters = cycle(workload_.spectra);
    arguments.inner_batch = static_cast<u32>(workload_.inner_batch);
    arguments.groups = static_cast<u32>(count * kernel.groups);
    arguments.lag = static_cast<u32>(lag_);
    arguments.ring = static_cast<u32>(rows_);

    for (size_t p = 0; p < kernel.passes.size(); ++p) {
      const Pass& pass = kernel.passes[p];
      PhaseArguments& phase = arguments.phases[p];
      phase.scale = pass.scale;
      phase.single_scale = static_cast<float>(pass.scale);
      phase.lanes = static_cast<u32>(pass.lanes_per_batch() * count);
      for (const int end : {0, 1}) {
        if ((end == 0 ? pass.phase.input : pass.phase.output).format == Format::kHandoff) continue;
        const View& view = end == 0 ? pass.from : pass.to;
        Endpoint& endpoint = end == 0 ? phase.input : phase.output;
        const bool scratch = view.buffer == Buffer::kWorkspace;
        relocate(endpoint.data, view.buffer,
                 scratch ? areas_[view.area] : start * view.batch_stride * view.element_bytes);
        endpoint.stride = view.strides[pass.axis.index];
        for (size_t d = 0; d < pass.dimensions.size(); ++d) {
          endpoint.strides[d] = pass.dimensions[d].strides[end];
        }
      }
    }
    const u64 phases = kernel.passes.size();
    launch.blocks = static_cast<u32>(
        kernel.skeleton == Skeleton::kTrail
            ? phases * (u64{arguments.groups} * kernel.tiles + (phases - 1) * lag_)
            : divide_up(arguments.phases[0].lanes, kernel.passes[0].phase.group_lanes) *
                  kernel.cluster);
    if (kernel.skeleton == Skeleton::kTrail && design_.variant.persistent) {
      launch.blocks = std::min(launch.blocks, design_.device.multiprocessors * kernel.resident);
    }
    arguments.prefetch = plan_prefetch(kernel, count);
    const auto bytes = std::as_bytes(std::span(&arguments, 1));
    launch.arguments.assign(bytes.begin(), bytes.end());
    return launch;
  }

  const Design& design_;
  const Workload& workload_;
  const Tables& tables_;
  u64 chunk_;     // the batches of one launch
  u64 rows_ = 0;  // the batches that scratch holds
  u64 lag_ = 0, counter_bytes_ = 0, workspace_bytes_ = 0;
  std::vector<u64> areas_;
};

}  // namespace

Schedule schedule_launches(const Design& design, Tables tables) {
  Schedule schedule;
  for (const KernelDesign& kernel : design.kernels)
    schedule.kernels.push_back(write_kernel(design, kernel));
  Scheduler(design, tables).fill(schedule);
  schedule.tables = std::move(tables.setup);
  for (Launch& launch : schedule.tables.launches) launch.kernel = schedule.kernels.size();
  if (tables.filler) schedule.kernels.push_back(std::move(*tables.filler));
  return schedule;
}

}  // namespace cubutterfly
