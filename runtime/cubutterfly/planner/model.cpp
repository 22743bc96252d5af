// The static model: a design's time from what it asks of DRAM, L2, the issue slots and the
// load-store units, and from how long its resident blocks wait. The weights are a least-squares
// fit to H100 timings; the counts of multiprocessors, blocks and cache bytes are the device's own.

#include <bit>
#include <cmath>

#include "planner/blocks.h"
#include "planner/radices.h"
#include "planner/rounds.h"

namespace cubutterfly {
namespace {

// Nanoseconds of one multiprocessor.
constexpr double kDramByte = 0.0428;
constexpr double kL2Byte = 0.0288;
constexpr double kPeerByte = 0.0179;
constexpr double kInstruction = 0.106;
constexpr double kWavefront = 0.241;

// Nanoseconds that a block waits, or a stream.
constexpr double kOwnInstruction = 0.382;
constexpr double kOwnWavefront = 0.208;
constexpr double kOwnByte = 0.00562;
constexpr double kDramLoad = 627;
constexpr double kClusterBarrier = 179;
constexpr double kHandoff = 285;
constexpr double kTicket = 1380;
constexpr double kLaunch = 1530;
constexpr double kClear = 3060;

// Instructions.
constexpr double kRoundStart = 6.54;
constexpr double kUnevenRoundStart = 28.8;
constexpr double kMove = 0.427;
constexpr double kGuard = 0.349;
constexpr double kDouble = 1.68;
constexpr double kStage32 = 5.51;
constexpr double kStage64 = 19;
constexpr double kResidueProduct = 2.41;
constexpr double kBitwiseStage = 0.702;
constexpr double kPaleyStage = 0.974;
constexpr double kMirror = 18.7;

// Wavefronts of the load-store units.
constexpr double kTableLoad = 0.251;
constexpr double kCrowdedLoad = 0.424;  // more, if shared memory leaves L1 no room
constexpr double kPermutation = 5.02;
constexpr double kUnevenExchange = 0.652;
constexpr double kLineTouched = 0.102;

// Registers beside the values, and what each one that does not fit costs a warp.
constexpr double kBaseRegisters = 4.77;
constexpr double kUnevenRegisters = 0.639;
constexpr double kRaderRegisters = 0.351;  // for each value
constexpr double kStepRegisters = 2.04;
constexpr double kTableRegisters = 0.313;  // for each word loaded
constexpr double kRegistersPerRadix = 0.331;
constexpr double kSpillWavefronts = 1.25;
constexpr double kSpillReloads = 13.9;
constexpr double kSpillWait = 19.6;

// The price of the bytes that a run leaves unused in the lines and sectors that it touches.
constexpr double kDramReadWaste = 0.344;
constexpr double kDramWriteWaste = 0.0309;
constexpr double kL2LineWaste = 0.0568;
constexpr double kL2SectorWaste = 1.48;
constexpr double kPeerWaste = 0.913;

constexpr double kSpillMisses = 0.275;   // the share that L2 has to serve
constexpr double kTableMisses = 2.75;    // for each L2's worth of a spectrum
constexpr double kTrailMisses = 2.67;    // for each L2's worth of a group
constexpr double kWarmShare = 0.468;     // of L2, which small work finds still there
constexpr double kClusterGaps = 0.0801;  // in a multiprocessor's time, for each block of a cluster
constexpr double kImbalance = 0.511;     // how much it matters that warps do not divide by four
constexpr double kSharpness = 4.68;      // of the maximum over the resources

// What one block asks for in one phase.
struct Demand {
  double instructions = 0, wavefronts = 0, waiting = 0;
  double dram_bytes = 0, l2_bytes = 0, peer_bytes = 0;
};

// A butterfly's instructions and table loads, for each of its values.
struct Work {
  double instructions = 0, loads = 0;
};

Work work_of(const Design& design, const Pass& pass, const Round& round, bool first, bool last) {
  const double stages = std::log2(round.radix), times = round.turn ? 2 : 1;
  if (!design.cyclic()) {
    const bool matrix = design.workload.op->coefficient == Coefficient::kMatrix;
    const double stage =
        std::has_single_bit(round.radix) ? kBitwiseStage * (1 + matrix) : kPaleyStage;
    const double inner = round.inner ? std::log2(design.elements) : 0;
    return {design.elements * stage * (stages + inner) * times, round.turn ? 1.0 : 0};
  }
  const bool chirps = pass.axis.method == Method::kBluestein || design.workload.op->negacyclic;
  const double factors = (first && pass.factors_before) + (last && pass.factors_after);
  const double tables = round.turn + 0.5 * chirps * ((first && pass.opens) + (last && pass.closes));
  if (design.modular()) {
    const double stage = design.value_bytes() == 8 ? kStage64 : kStage32;
    return {stage * (stages * times + kResidueProduct * (factors + tables)),
            factors + tables + (round.done > 1 ? 2 : 0)};
  }
  const double twiddles = factors + (round.done > 1),
               rows = 1.0 * power_rows(round.radix) / round.radix;
  const double floats = codelet_cost(round.radix) * times + twiddles * (8 - 4 * rows) + 4 * tables;
  return {floats * (design.value_bytes() == 16 ? kDouble : 1), twiddles * rows + tables};
}

void add_rounds(const Design& design, const KernelDesign& kernel, const Pass& pass,
                Demand& demand) {
  const Phase& phase = pass.phase;
  const double words = design.value_bytes() / 4.0;
  const double registers = register_limit(kernel);
  const double crowding =
      1.0 * kernel.shared_bytes * kernel.resident / design.device.shared_bytes_per_multiprocessor;
  const double table_load = kTableLoad + kCrowdedLoad * crowding * crowding;
  const bool uneven = !std::has_single_bit(pass.length) || !std::has_single_bit(phase.lanes);
  for (u32 r = 0; r < phase.round_count; ++r) {
    const Round& round = phase.rounds[r];
    const bool first = r == 0, last = r + 1 == phase.round_count;
    const u64 items = u64{phase.lanes} * round.butterflies;
    const double warps = divide_up(items, kWarp), steps = divide_up(items, kernel.threads);
    Work work = round.radix > 1 ? work_of(design, pass, round, first, last) : Work{};
    if (phase.mirror.pairs != 0 && (pass.ends_mirrored() ? last : first)) {
      work.instructions += kMirror, work.loads += 2;
    }
    const bool guarded = (first && phase.input.limit != 0) || (last && phase.output.limit != 0);
    const double start = round.radix == 1 ? 0 : uneven ? kUnevenRoundStart : kRoundStart;
    const double instructions =
        start + round.radix * (work.instructions + kMove + kGuard * guarded);
    const bool permutes = pass.axis.method == Method::kRader && (first || last);
    const double exchanges =
        (!first + !last) * (1 + kUnevenExchange * uneven) + kPermutation * permutes;
    const double needed =
        (steps + kRegistersPerRadix) * round.radix * words + kBaseRegisters +
        (kUnevenRegisters + kStepRegisters * steps) * uneven +
        kTableRegisters * work.loads * steps * round.radix * words +
        (pass.axis.method == Method::kRader ? kRaderRegisters * steps * round.radix : 0);
    const double spilt = std::max(0.0, needed - registers);
    demand.instructions += warps * instructions;
    demand.wavefronts += warps * round.radix * words * (exchanges + table_load * work.loads) +
                         kSpillWavefronts * spilt * kernel.threads / kWarp;
    demand.l2_bytes += kSpillMisses * spilt * 4 * kernel.threads;
    if (round.turn) {
      const double share = 1.0 * pass.axis.size * design.value_bytes() / design.device.l2_bytes;
      demand.dram_bytes +=
          items * round.radix * design.value_bytes() * (1 - std::exp(-kTableMisses * share));
    }
    demand.waiting +=
        steps * instructions * kOwnInstruction * (1 + kSpillReloads * spilt / needed) +
        kSpillWait * spilt;
  }
}

// `misses` is the share of this end's bytes that DRAM has to move.
void add_end(const Design& design, const KernelDesign& kernel, const Pass& pass, int end,
             double misses, Demand& demand) {
  const Access& access = end == 0 ? pass.phase.input : pass.phase.output;
  const View& view = end == 0 ? pass.from : pass.to;
  double bytes = 1.0 * pass.phase.lanes * pass.lane_length(end) * design.stored_bytes();
  if (access.format == Format::kHandoff) {
    demand.wavefronts += bytes / kLineBytes;
    demand.waiting += kHandoff;
    if (end == 1 || kernel.cluster == 1) return;
    const u64 run = u64{pass.phase.lanes} * design.stored_bytes();
    const double spread = MemoryRun{run, std::min<u64>(run & -run, kLineBytes)}.spread(kLineBytes);
    demand.peer_bytes += bytes * (1 - 1.0 / kernel.cluster) * (1 + kPeerWaste * (spread - 1));
    demand.waiting += kClusterBarrier * std::log2(2 * kernel.cluster);
    return;
  }
  bytes *= 1.0 * view.element_bytes / design.workload.storage->bytes;
  if (access.limit != 0) bytes *= std::min(1.0, 1.0 * access.limit / pass.axis.size);
  const MemoryRun run = run_of(design, pass, end);
  const double lines = run.spread(kLineBytes), sectors = run.spread(kSectorBytes);
  const bool prefetched = end == 0 && kernel.prefetches && &pass == &kernel.passes.front();
  const double waste = prefetched ? 0 : end == 0 ? kDramReadWaste : kDramWriteWaste;
  demand.dram_bytes += misses * bytes * (1 + waste * (lines - 1));
  demand.l2_bytes += bytes * (1 + kL2LineWaste * (lines - 1) + kL2SectorWaste * (sectors - 1));
  demand.wavefronts += kLineTouched * lines * bytes / kLineBytes;
  if (end == 0 && !prefetched) demand.waiting += misses * kDramLoad;
}

double soft_maximum(std::initializer_list<double> times, double sharpness) {
  double sum = 0;
  for (const double time : times) sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

double kernel_time(const Design& design, const KernelDesign& kernel) {
  const Workload& workload = design.workload;
  const Device& device = design.device;
  const double data_bytes = workload.input.bytes + workload.output.bytes;
  const double cold = 1 - std::exp(-std::pow(data_bytes / (kWarmShare * device.l2_bytes), 2));
  const bool trails = kernel.skeleton == Skeleton::kTrail;
  // A multiprocessor has four schedulers, and a warp stays with one.
  const u32 warps = kernel.threads / kWarp * kernel.resident;
  const double imbalance = std::pow(1.0 * round_up(warps, 4) / warps, kImbalance);
  Demand total;
  for (const Pass& pass : kernel.passes) {
    const Phase& phase = pass.phase;
    const u64 groups = divide_up(pass.lanes_per_batch() * workload.batch, phase.group_lanes);
    const double blocks =
        1.0 * groups * (trails ? divide_up(phase.group_lanes, phase.lanes) : kernel.cluster);
    const double group_bytes = 1.0 * phase.group_lanes * pass.length * design.stored_bytes();
    const double evicted = 1 - std::exp(-kTrailMisses * group_bytes / device.l2_bytes);
    Demand block{.waiting = trails ? kTicket : 0};
    add_rounds(design, kernel, pass, block);
    add_end(design, kernel, pass, 0, cold * (&pass == &kernel.passes.front() ? 1 : evicted), block);
    add_end(design, kernel, pass, 1, cold * (&pass == &kernel.passes.back() ? 1 : evicted), block);

    // Memory serves all multiprocessors together, but the busiest one sets the pace of the rest.
    const double average = blocks / device.multiprocessors;
    const double busiest =
        std::ceil(average) * (1 + kClusterGaps * (kernel.cluster - 1) / kernel.resident);
    const double moved =
        average * std::min(1.0, 1.0 * phase.group_lanes * groups / (blocks * phase.lanes));
    total.dram_bytes += moved * block.dram_bytes;
    total.l2_bytes += moved * block.l2_bytes;
    total.peer_bytes += busiest * block.peer_bytes;
    total.instructions += busiest * block.instructions * imbalance;
    total.wavefronts += busiest * block.wavefronts;
    block.waiting +=
        kOwnWavefront * block.wavefronts + kOwnByte * (block.l2_bytes + block.peer_bytes);
    total.waiting += std::max(1.0, busiest / kernel.resident) * block.waiting;
  }
  const double own =
      kInstruction * total.instructions + kWavefront * total.wavefronts + total.waiting;
  const double shared = soft_maximum(
      {own, kDramByte * total.dram_bytes, kL2Byte * total.l2_bytes + kPeerByte * total.peer_bytes},
      kSharpness);
  return shared + kLaunch + (trails ? kClear : 0);
}

}  // namespace

double estimate_time(const Design& design) {
  double nanoseconds = 0;
  for (const KernelDesign& kernel : design.kernels) nanoseconds += kernel_time(design, kernel);
  return nanoseconds / 1000;
}

}  // namespace cubutterfly
