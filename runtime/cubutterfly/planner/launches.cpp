// Cuts the batch into chunks, lays out the workspace, and fills in each launch's arguments.

#include <cstring>

#include "kernels/operands.cuh"
#include "planner/design.h"
#include "planner/stages.h"

namespace cubutterfly {
namespace {

constexpr u64 kMostTrailingGroups = 1 << 14;
constexpr u64 kLeastPrefetchDistance = 1 << 20, kPrefetchBlocks = 24, kLeastPrefetchBytes = 256;

// How much of the batch one launch takes, and what that needs of the workspace.
struct Budget {
  explicit Budget(const Design& design) : chunk(design.workload.batch().count) {
    const Workload& workload = design.workload;
    const KernelDesign& first = design.kernels.front();
    for (const KernelDesign& kernel : design.kernels) {
      for (const Pass& pass : kernel.passes) chunk = std::min(chunk, most_entries(design, pass));
    }
    u64 scratch_bytes = 0;
    for (const u64 bytes : design.scratch_bytes) scratch_bytes += bytes;
    if (scratch_bytes > 0 && !design.strategy.has_slots) {
      chunk = std::clamp<u64>(kMostScratchBytes / scratch_bytes, 1, chunk);
    } else if (first.cluster > 1) {
      const u64 inner = workload.transforms() / workload.batch().count;
      chunk = std::clamp<u64>(kMostLanes / first.cluster / inner, 1, chunk);
    }
    slots = chunk;
    if (first.grid == Grid::kTrail) plan_trail(design, first);
    workspace_bytes = counter_bytes;
    for (const u64 bytes : design.scratch_bytes) {
      areas.push_back(round_up(workspace_bytes, kAreaAlignment));
      workspace_bytes = areas.back() + slots * bytes;
    }
  }

  // A phase trails by one group, and by as much again as may be in flight.
  void plan_trail(const Design& design, const KernelDesign& kernel) {
    const u64 phases = kernel.trips();
    const u64 in_flight = u64{design.device.multiprocessors} * kernel.resident / phases;
    const u64 slack = std::max<u64>(1, in_flight * design.variant.lag_percent / 100);
    const u64 most_groups = std::min(kMostTrailingGroups, kMostLanes / 8 / kernel.tiles);
    slots = chunk = std::clamp<u64>(most_groups / kernel.groups, 1, chunk);
    const u64 groups = chunk * kernel.groups;
    lag = std::min(kernel.tiles + slack, groups * kernel.tiles);
    if (design.strategy.has_slots) {
      slots = std::min(groups, 1 + divide_up((phases - 1) * lag + slack, kernel.tiles));
    }
    counter_bytes = sizeof(u32) * (1 + groups * phases);
  }

  u64 chunk;
  u64 slots = 0;  // the entries of the batch, or the groups, that scratch memory holds
  u64 lag = 0, counter_bytes = 0, workspace_bytes = 0;
  std::vector<u64> areas;
};

// One kernel's launch, but for what each job brings.
class Step {
 public:
  Step(const Design& design, const KernelDesign& kernel, const Budget& budget, const Tables& tables)
      : trails_(kernel.grid == Grid::kTrail),
        primes_take_turns_(trails_ && kernel.groups == 1 &&
                           design.workload.batch().prime_step != 0 && !kernel.prefetches),
        trips_(kernel.trips()),
        groups_(kernel.groups),
        tiles_(kernel.tiles),
        cluster_(kernel.cluster),
        group_lanes_(kernel.passes[0].phase.group_lanes),
        most_blocks_(trails_ && design.variant.persistent
                         ? design.device.multiprocessors * kernel.resident
                         : ~0u),
        scale_(design.workload.scale),
        places_(design.device.multiprocessors * kernel.resident) {
    const Workload& workload = design.workload;
    std::memset(static_cast<void*>(&arguments_), 0, sizeof arguments_);
    arguments_.table_stride = tables.stride;
    arguments_.prime = tables.prime;
    arguments_.primes = {0, static_cast<u32>(workload.batch().prime_step),
                         static_cast<u32>(workload.primes.size())};
    arguments_.filters = {0, static_cast<u32>(workload.batch().filter_step),
                          static_cast<u32>(workload.filters())};
    arguments_.lag = static_cast<u32>(budget.lag);
    arguments_.slots = static_cast<u32>(budget.slots);
    if (!workload.input().programmed) {
      arguments_.prefetch = plan_prefetch(design, kernel);
    } else if (kernel.prefetches && budget.chunk == workload.batch().count) {
      streamed_bytes_ = divide_up(workload.ends->streamed_bytes, budget.chunk);
    }
    for (const Pass& pass : kernel.passes) add_phase(design, pass, budget);
  }

  void launch(const Job& job, size_t kernel, Queue& queue) const {
    PipelineArguments arguments;  // other kernels take only its base
    static_cast<Arguments&>(arguments) = arguments_;
    if (job.operands != nullptr) arguments.operands = *job.operands;
    arguments.tables = reinterpret_cast<const unsigned char*>(job.tables);
    arguments.spectra = reinterpret_cast<const void*>(job.spectra);
    arguments.counters = reinterpret_cast<u32*>(job.workspace);
    arguments.primes.first = static_cast<u32>(job.first_prime);
    arguments.filters.first = static_cast<u32>(job.first_filter);
    arguments.groups = static_cast<u32>(job.batch * groups_);
    arguments.lag = std::min(arguments.lag, arguments.groups * tiles_);
    if (primes_take_turns_) arguments.prime_run = arguments.groups / arguments.primes.count;
    arguments.prefetch.end *= job.batch;
    bool scales = false;
    for (size_t p = 0; p < phases_.size(); ++p) {
      const PhasePlan& plan = phases_[p];
      PhaseArguments& phase = arguments.phases[p];
      phase.scale = plan.factor(scale_ * job.scale);
      scales |= phase.scale != 1;
      phase.single_scale = static_cast<float>(phase.scale);
      phase.lanes *= static_cast<u32>(job.batch);
      phase.input.data = reinterpret_cast<void*>(job.*plan.buffers[0] + plan.offsets[0]);
      phase.output.data = reinterpret_cast<void*>(job.*plan.buffers[1] + plan.offsets[1]);
    }
    const u64 blocks =
        trails_ ? trips_ * (u64{arguments.groups} * tiles_ + u64{trips_ - 1} * arguments.lag)
                : divide_up(arguments.phases[0].lanes, group_lanes_) * cluster_;
    arguments.fills_card = blocks >= places_;
    arguments.blocks = 0;
    if (const u64 streamed = streamed_bytes_ * job.batch; streamed > kLeastPrefetchDistance) {
      arguments.blocks = static_cast<u32>(blocks);
      arguments.block_share = ~u64{0} / blocks;
      arguments.blocks_ahead =
          static_cast<u32>(std::max(kPrefetchBlocks, blocks * kLeastPrefetchDistance / streamed));
    }
    queue.launch(kernel, static_cast<u32>(std::min<u64>(blocks, most_blocks_)), &arguments, scales);
  }

  bool scales_by_itself() const {
    return std::ranges::any_of(phases_,
                               [&](const PhasePlan& plan) { return plan.factor(scale_) != 1; });
  }

 private:
  struct PhasePlan {
    Both<u64 Job::*> buffers{&Job::workspace, &Job::workspace};
    Both<u64> offsets{};
    Both<Level> levels;

    double factor(double scale) const { return levels[1].factor(scale) / levels[0].factor(scale); }
  };

  // Its end is that of one entry of the batch.
  static Prefetch plan_prefetch(const Design& design, const KernelDesign& kernel) {
    const Workload& workload = design.workload;
    const Pass& pass = kernel.passes[0];
    if (!kernel.prefetches || pass.phase.bands.rows != 0) return {};
    const u64 entry_bytes = workload.batch().strides[0] * workload.input().type->bytes;
    const u64 group_bytes = entry_bytes * pass.phase.group_lanes / pass.lanes_per_batch();
    const u64 bytes = divide_up(group_bytes, kernel.cluster * kernel.tiles);
    if (bytes < kLeastPrefetchBytes) return {};
    return {.distance = std::max(
                {kLeastPrefetchDistance, kPrefetchBlocks * bytes, scattered_bytes(design, kernel)}),
            .end = entry_bytes,
            .bytes = static_cast<u32>(bytes)};
  }

  void add_phase(const Design& design, const Pass& pass, const Budget& budget) {
    PhaseArguments& phase = arguments_.phases[phases_.size()];
    PhasePlan& plan = phases_.emplace_back(PhasePlan{.levels = pass.levels});
    const size_t dimensions = std::min<size_t>(pass.dimensions.size(), kRuntimeDimensions);
    phase.lanes = static_cast<u32>(pass.lanes_per_batch());
    for (size_t d = 0; d < dimensions; ++d) {
      phase.counts[d] = static_cast<u32>(pass.dimensions[d].count);
    }
    for (const int end : kEnds) {
      if (pass.access(end).format == Format::kHandoff) continue;
      const View& view = pass.view(end);
      if (view.buffer == Buffer::kWorkspace) {
        plan.offsets[end] = budget.areas[view.area];
      } else {
        plan.buffers[end] = view.buffer == Buffer::kInput ? &Job::input : &Job::output;
      }
      Endpoint& endpoint = end == 0 ? phase.input : phase.output;
      endpoint.stride = design.value_stride(pass, end);
      for (size_t d = 0; d < dimensions; ++d) endpoint.strides[d] = pass.dimensions[d].strides[end];
    }
  }

  Arguments arguments_;
  std::vector<PhasePlan> phases_;
  bool trails_, primes_take_turns_;
  u32 trips_, groups_, tiles_, cluster_, group_lanes_, most_blocks_;
  double scale_;
  u32 places_;              // the blocks that the card holds at once
  u64 streamed_bytes_ = 0;  // for each entry of the batch
};

}  // namespace

u64 most_entries(const Design& design, const Pass& pass) {
  const Workload& workload = design.workload;
  // Kernels count in 32 bits: lanes, and the filter and the prime before they wrap round.
  const auto by_cycle = [&](u64 count, u64 Dimension::*step, u64 batch_step) -> u64 {
    uint128_t reach = count;
    for (const Dimension& dimension : pass.dimensions) {
      reach += uint128_t{dimension.count - 1} * (dimension.*step);
    }
    return reach >> 32 != 0 ? 0
                            : 1 + (~0u - static_cast<u64>(reach)) / std::max<u64>(batch_step, 1);
  };
  return std::min(
      {kMostLanes / pass.lanes_per_batch(),
       by_cycle(workload.filters(), &Dimension::filter_step, workload.batch().filter_step),
       by_cycle(workload.primes.size(), &Dimension::prime_step, workload.batch().prime_step)});
}

Schedule schedule_launches(const Design& design, Tables tables) {
  const Workload& workload = design.workload;
  const Budget budget(design);
  Schedule schedule;
  std::vector<Step> steps;
  for (const KernelDesign& kernel : design.kernels) {
    schedule.kernels.push_back(write_kernel(design, kernel));
    const Step& step = steps.emplace_back(design, kernel, budget, tables);
    const auto can_scale = [](const Pass& pass) { return pass.phase.scaled; };
    if (std::ranges::any_of(kernel.passes, can_scale) && !step.scales_by_itself()) {
      schedule.idle_scales.push_back(steps.size() - 1);
    }
  }
  schedule.workspace_bytes = budget.workspace_bytes;
  schedule.is_one_launch =
      steps.size() == 1 && budget.counter_bytes == 0 && budget.chunk == workload.batch().count;
  schedule.is_resizable = workload.batch_factor != 0;
  schedule.launcher = [steps = std::move(steps), chunks = Chunks(workload, budget.chunk),
                       counter_bytes = budget.counter_bytes](const Job& job, Queue& queue) {
    chunks.each(job, [&](const Job& part) {
      if (counter_bytes > 0) queue.clear(part.workspace, counter_bytes);
      for (size_t index = 0; index < steps.size(); ++index) steps[index].launch(part, index, queue);
    });
  };
  schedule.tables = std::move(tables.setup);
  if (tables.filler) schedule.kernels.push_back(std::move(*tables.filler));
  return schedule;
}

}  // namespace cubutterfly
