// The static model: a design's time from what it asks of DRAM, L2, the issue slots and the
// load-store units, and from how long its resident blocks wait. The counts of multiprocessors,
// blocks and cache bytes are the device's own.

#include <cmath>

#include "model_weights.h"
#include "planner/demand.h"
#include "planner/traffic.h"

namespace cubutterfly {
namespace {

constexpr double kHostLaunchMicroseconds = 3.4;

double soft_maximum(std::initializer_list<double> times, double sharpness) {
  double sum = 0;
  for (const double time : times) sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

// The share of what a trailing launch keeps in L2 between phases that goes to DRAM after all.
double evicted_share(const Design& design, const KernelDesign& kernel, const Pass& pass) {
  const Weights& w = weights_of(design.device);
  const Device& device = design.device;
  const double lagging =
      design.variant.lag_percent / 100.0 * device.multiprocessors * kernel.resident;
  const double lanes =
      (kernel.trips() > 2 ? w.three_phase_misses : w.group_misses) * pass.phase.group_lanes +
      w.lag_misses * lagging * pass.phase.lanes;
  // A group of columns that waits in the output holds the whole of each line that it touches.
  const Pass& last = kernel.passes.back();
  const bool in_output = kernel.groups > 1 && design.rewrites(last, last);
  const double lines = in_output ? traffic_of(design, last, 1).tile.lines : 1;
  const double bytes = lanes * pass.lane_length() * design.elements * design.between()->bytes *
                       (1 + w.split_line_misses * (lines - 1));
  return 1 - std::exp(-std::pow(bytes / device.l2_bytes, w.miss_steepness));
}

// For each of a trailing phase's tiles, of which a group has that many.
double ticket_time(const Design& design, const KernelDesign& kernel, double tiles) {
  const Weights& w = weights_of(design.device);
  return (design.variant.persistent ? w.persistent_ticket : w.ticket) +
         w.no_lag * std::max(0.0, 1 - design.variant.lag_percent / 100.0) +
         w.empty_ticket * (kernel.tiles / tiles - 1);
}

// The blocks that the busiest multiprocessor gets beyond its share, if they come in clusters. Those
// fill a group of about as many multiprocessors as the largest cluster has blocks.
double cluster_excess(const Device& device, const KernelDesign& kernel, double share) {
  const Weights& w = weights_of(device);
  const u32 places = device.max_cluster * kernel.resident;
  const double idle = w.cluster_gaps * (kernel.cluster - 1) / kernel.resident +
                      w.cluster_remainder * (places % kernel.cluster) / places;
  return share * idle + w.cluster_bunching * std::log2(kernel.cluster) * std::min(1.0, share);
}

double instruction_time(const Design& design, const KernelDesign& kernel, double code) {
  const Weights& w = weights_of(design.device);
  // A multiprocessor has four schedulers, and a warp stays with one.
  const u32 warps = kernel.threads / kWarp * kernel.resident;
  const double imbalance = std::pow(1.0 * round_up(warps, 4) / warps, w.imbalance);
  const double pressure = code * std::pow(kernel.resident, w.code_sharing) / w.cached_code;
  return w.instruction * imbalance * (1 + w.code_misses * std::min(4.0, pressure * pressure));
}

// The share of a kernel's input, and of its output, that repeated calls do not find in L2.
Both<double> cold_shares(const Design& design, const KernelDesign& kernel) {
  const Weights& w = weights_of(design.device);
  const Workload& workload = design.workload;
  double bytes = 0;
  for (const int end : kEnds) bytes += workload.touched_bytes(end) * spread_of(workload, end).lines;
  const bool opens = workload.progress.opens && &kernel == &design.kernels.front();
  const bool closes = workload.progress.closes && &kernel == &design.kernels.back();
  const bool streams = kernel.passes.front().phase.input.cache == Cache::kStreaming;
  const auto cold = [&](double room) {
    return 1 - std::exp(-std::pow(bytes / (room * design.device.l2_bytes), w.cold_steepness));
  };
  return {cold(!opens    ? w.handed_share
               : streams ? w.streamed_share
                         : w.warm_share),
          cold(closes ? w.written_share : w.handed_share)};
}

// How many times the busiest multiprocessor waits as long as one block does.
double waves_of(const Weights& w, double blocks_a_place) {
  if (blocks_a_place <= 1) return 1 + w.ramp * blocks_a_place;
  return blocks_a_place + w.ramp + w.last_wave * (std::ceil(blocks_a_place) - blocks_a_place);
}

// Resources overlap less if all blocks start together, or if a multiprocessor holds few of them.
double sharpness_of(const Weights& w, const KernelDesign& kernel, double waves) {
  return w.sharpness / (1 + w.lone_wave / (1 + waves * waves) + w.lone_block / kernel.resident);
}

// Blocks that start together compute at the same moments, until some waves have spread them out.
double lockstep_of(const Weights& w, double waves) {
  return 1 + w.lockstep * std::min(1.0, waves) / (1 + waves / w.lockstep_waves);
}

// What a launch takes however little it does.
double start_time(const Design& design, const KernelDesign& kernel, double code) {
  const Weights& w = weights_of(design.device);
  const bool is_first = &kernel == &design.kernels.front(), opens = design.workload.progress.opens;
  double time = w.launch + w.cold_code * code + w.cluster_launch * std::log2(kernel.cluster) +
                is_first * (opens ? w.first_launch : w.stage_launch) +
                w.lone_warp * (kernel.threads == kWarp) + w.clear * (kernel.grid == Grid::kTrail);
  for (const Pass& pass : kernel.passes) {
    time += w.first_division * std::ranges::count(pass.phase.counts, kRuntime);
    for (const Round& round : pass.rounds()) {
      time += w.first_round + w.first_turn * round.turn +
              w.first_ragged_round * kernel.idles_threads(pass, round);
    }
  }
  return time;
}

// The weights are of kernels that mostly wait for memory. One that reduces in shared memory is
// bound by its own multiprocessor instead: by the load-store pipe, or by the share of the issue
// slots that its warps can fill. These constants were chosen to rank timed variants of the built-in
// pipelines.
double reducing_time(const Design& design, const KernelDesign& kernel, const Demand& total) {
  constexpr double kCycle = 0.55, kSchedulers = 4;
  constexpr double kLoneBlockStalls = 0.8;  // a block's warps wait together
  constexpr u32 kUsefulWarps = 40, kUsefulInBlock = 16;
  if (!kernel.reduces_in_shared_memory()) return 0;
  // An FFT's warps also wait for twiddles, whose loads the weights count at more than their size.
  const double warps_for_half = design.algebra.has_roots ? 20 : 6;
  const double wavefront = design.algebra.has_roots ? 0.67 : 1.2;
  const double warps =
      std::min(kUsefulWarps, std::min(kUsefulInBlock, kernel.threads / kWarp) * kernel.resident);
  const double stalls = warps_for_half / warps + kLoneBlockStalls / std::max(2u, kernel.resident);
  const double issue = total.instructions / kSchedulers * (1 + stalls);
  return kCycle *
         soft_maximum({issue, wavefront * total.wavefronts}, weights_of(design.device).sharpness);
}

double kernel_time(const Design& design, const KernelDesign& kernel) {
  const Weights& w = weights_of(design.device);
  const Workload& workload = design.workload;
  const Device& device = design.device;
  const Both<double> cold = cold_shares(design, kernel);
  const bool trails = kernel.grid == Grid::kTrail;
  const Overlap overlap = kernel.passes.back().phase.overlap;
  const double own_columns = overlap.band == 0 ? 1 : 1 - 1.0 * overlap.columns / overlap.band;
  Demand total;
  double blocks = 0, port_bytes = 0;
  for (const Pass& pass : kernel.passes) {
    const Phase& phase = pass.phase;
    const double tiles = trails ? divide_up(phase.group_lanes, phase.lanes) : kernel.cluster;
    const double between = trails ? cold[1] * evicted_share(design, kernel, pass) : 0;
    Demand block = demand_of(design, kernel, pass,
                             {&pass == &kernel.passes.front() ? cold[0] : between,
                              &pass == &kernel.passes.back() ? cold[1] : between});
    if (trails && !pass.is_handoff(0)) block.waiting += ticket_time(design, kernel, tiles);

    // Memory serves all multiprocessors together, but the busiest one sets the pace of the rest.
    const u64 groups =
        divide_up(pass.lanes_per_batch() * workload.batch().count, phase.group_lanes);
    const double average = groups * tiles / device.multiprocessors;
    const double busiest = std::ceil(average) + cluster_excess(device, kernel, average);
    const double moved =
        average * std::min(1.0, phase.group_lanes / (tiles * phase.lanes)) * own_columns;
    total.dram_bytes += moved * block.dram_bytes;
    total.l2_bytes += moved * block.l2_bytes;
    port_bytes += busiest * block.l2_bytes;
    total.peer_bytes += busiest * block.peer_bytes;
    total.instructions += busiest * block.instructions;
    total.wavefronts += busiest * block.wavefronts;
    total.code += block.code;
    total.waiting += waves_of(w, busiest / kernel.resident) * block.waiting;
    if (!pass.is_handoff(0)) blocks += groups * (trails ? kernel.tiles : tiles);
  }
  const double issue = instruction_time(design, kernel, total.code) * total.instructions;
  const double waves = blocks / device.multiprocessors / kernel.resident;
  const double own =
      (issue + w.wavefront * total.wavefronts) * lockstep_of(w, waves) + total.waiting;
  const double starts = blocks * (trails               ? w.ticket_rate
                                  : kernel.cluster > 1 ? w.cluster_rate
                                                       : w.block_rate);
  const double l2_byte = w.l2_byte + w.warm_l2_byte * (1 - cold[1]);
  const double shared = soft_maximum(
      {std::max(own, reducing_time(design, kernel, total)), w.dram_byte * total.dram_bytes,
       l2_byte * total.l2_bytes + w.peer_byte * total.peer_bytes, w.port_byte * port_bytes, starts},
      sharpness_of(w, kernel, waves));
  return shared + start_time(design, kernel, total.code);
}

}  // namespace

double estimate_time(const Design& design) {
  double nanoseconds = 0;
  for (const KernelDesign& kernel : design.kernels) nanoseconds += kernel_time(design, kernel);
  return nanoseconds / 1000;
}

// Where the host sets the pace, the direct method comes first since it rounds least. Then the GPU's
// time settles ties.
double estimate_call(const Design& design) {
  const bool clears = design.kernels.front().grid == Grid::kTrail;
  const double device = estimate_time(design);
  const double host = kHostLaunchMicroseconds * (design.kernels.size() + clears);
  const bool convolves = design.variant.method != Method::kDirect;
  return std::max(device, host + (device + convolves) / 16);
}

}  // namespace cubutterfly
