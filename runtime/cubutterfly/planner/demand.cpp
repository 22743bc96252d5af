#include "planner/demand.h"

#include <bit>
#include <cmath>

#include "model_weights.h"
#include "planner/blocks.h"
#include "planner/traffic.h"

namespace cubutterfly {
namespace {

// Of a programmed end, counted in its compiled code.
constexpr double kIndexingInstructions = 40, kStagedForEachIndexing = 4;
// For each value of a thread's share, if a pipeline reduces them in shared memory.
constexpr double kReducingNanoseconds = 150;
constexpr u64 kAliasingBytes = 1 << 18;

bool is_large_prime(u32 radix) {
  return radix > 7 && radix % 2 != 0 && radix % 3 != 0 && radix % 5 != 0;
}

// The share of a multiprocessor's shared memory in use, which L1 cannot have.
double crowding_of(const Design& design, const KernelDesign& kernel) {
  return 1.0 * kernel.shared_bytes * kernel.resident /
         design.device.shared_bytes_per_multiprocessor;
}

bool is_uneven(const Pass& pass) {
  return !std::has_single_bit(pass.length) || !std::has_single_bit(pass.phase.lanes);
}

double registers_for(const Design& design, const KernelDesign& kernel, const Pass& pass,
                     const Round& round, const Work& work, double steps) {
  const Weights& w = weights_of(design.device);
  const double words = design.value_bytes() / 4.0;
  const bool mirrors = pass.from.format == Format::kMirrored && &round == pass.phase.rounds;
  const double per_word = steps + w.butterfly_registers + w.twiddle_registers * work.twiddles +
                          w.table_registers * (work.loads - work.twiddles) * steps +
                          w.prime_registers * is_large_prime(round.radix) * round.radix;
  return (per_word * round.radix + w.word_registers) * words +
         w.runtime_registers * !pass.from.fixed + w.phase_registers * (kernel.passes.size() - 1) +
         w.uneven_step_registers * steps * is_uneven(pass) +
         mirrors * steps * (w.mirror_registers * round.radix + w.mirror_factor_registers) * words +
         (pass.axis.method == Method::kRader ? w.rader_registers * steps * round.radix : 0);
}

bool needs_addresses(const Access& access) {
  return access.format != Format::kHandoff && !access.dense;
}

// The instructions that find a lane's address from its number.
double locating(const Design& design, const Pass& pass) {
  const Weights& w = weights_of(design.device);
  double instructions = 0;
  for (const i64 count : std::span(pass.phase.counts, pass.phase.dimensions - 1)) {
    instructions += count == kRuntime ? w.runtime_digit : count > 1 ? w.digit : 0;
  }
  return instructions;
}

void add_rounds(const Design& design, const KernelDesign& kernel, const Pass& pass,
                Demand& demand) {
  const Weights& w = weights_of(design.device);
  const Phase& phase = pass.phase;
  const double words = design.value_bytes() / 4.0;
  const double table_load =
      w.table_load + w.crowded_load * std::pow(crowding_of(design, kernel), 2);
  const bool uneven = is_uneven(pass);
  demand.waiting +=
      w.block_barrier * (phase.round_count - 1) * std::log2(2.0 * kernel.threads / kWarp);
  for (u32 r = 0; r < phase.round_count; ++r) {
    const Round& round = phase.rounds[r];
    const bool first = r == 0, last = r + 1 == phase.round_count, stages = round.radix == 1;
    const u64 items = u64{phase.lanes} * round.butterflies;
    const double warps = divide_up(items, kWarp), steps = divide_up(items, kernel.threads);
    Work work = stages ? Work{} : design.algebra.work(design, pass, round, first, last);
    if (phase.mirror.pairs != 0 && (pass.ends_mirrored() ? last : first)) {
      const double share = pass.pairs_images() ? 0.5 : 1;  // a bin and its image have one sum
      work.instructions += pass.ends_mirrored() ? share * w.mirror : w.inverse_mirror;
      work.loads += !pass.pairs_images() + 1.0 / round.radix;
    }
    if (first && phase.handoff.mirror.pairs != 0) work.instructions += w.handed_mirror;
    for (const int end : kEnds) {
      if (!pass.access(end).programmed || !(end == 0 ? first : last)) continue;
      // A formula's operands take registers and time, as a table's entries do.
      work.instructions += design.workload.ends->instructions[end] * design.elements;
      work.loads += 1;
      // Each butterfly finds its indices, but a staging thread mostly keeps to one lane.
      work.instructions += kIndexingInstructions / (stages ? kStagedForEachIndexing : round.radix);
    }
    if (phase.spectrum.programmed && round.turn) work.loads += 1;
    if (last && phase.overlap.columns != 0) work.instructions += w.overlap;
    if (kernel.idles_threads(pass, round)) work.instructions += w.ragged_word * words;
    if (stages && pass.axis.method == Method::kBluestein) work.instructions += w.staged_chirp;
    if (phase.folded) work.instructions += first + 3 * last;
    if (first && phase.handoff.blocks > 1) work.instructions += w.peer_address;
    for (const int end : kEnds) {
      if ((end == 0 ? first : last) && needs_addresses(pass.access(end)) && !pass.view(end).fixed)
        work.instructions += w.runtime_address;
    }
    const bool guarded = (first && phase.input.limit != 0) || (last && phase.output.limit != 0);
    const double start = stages   ? w.staged_word * words
                         : uneven ? w.uneven_round_start
                                  : w.round_start;
    const bool locates =
        (first && needs_addresses(phase.input)) || (last && needs_addresses(phase.output));
    const double digits = locates ? locating(design, pass) : 0;
    const double instructions =
        start + digits + round.radix * (work.instructions + w.move + w.guard * guarded);
    const double exchanges = (!first + !last) * (1 + w.uneven_exchange * uneven) +
                             w.permutation * (stages && pass.axis.method == Method::kRader);
    const double needed = registers_for(design, kernel, pass, round, work, steps);
    const double spilt = std::max(0.0, needed - register_limit(kernel));
    demand.instructions += warps * instructions;
    demand.code += steps * (instructions - round.radix * work.called);
    demand.wavefronts += warps * round.radix * words * (exchanges + table_load * work.loads) +
                         w.spill_wavefronts * spilt * kernel.threads / kWarp;
    demand.l2_bytes += (w.spill_misses + w.spill_overflow * spilt) * spilt * 4 * kernel.threads;
    if (round.turn) {
      const double share = 1.0 * pass.axis.size * design.value_bytes() / design.device.l2_bytes;
      demand.dram_bytes +=
          items * round.radix * design.value_bytes() * (1 - std::exp(-w.spectrum_misses * share));
      // Interleaved spectra are read in runs as wide as the tile, which seldom start on a line.
      if (design.workload.bin_stride > 1) {
        const double run = 1.0 * std::min(phase.lanes, kWarp) * design.value_bytes();
        demand.l2_bytes +=
            items * round.radix * design.value_bytes() * w.spectrum_line * kLineBytes / run;
      }
    }
    // A large prime's butterfly is all independent products.
    const double own_instruction =
        is_large_prime(round.radix) ? w.own_prime_instruction : w.own_instruction;
    demand.waiting +=
        steps * instructions * own_instruction * (1 + w.spill_reloads * spilt / needed) +
        w.spill_wait * spilt + w.table_wait * (work.loads > work.twiddles);
  }
}

double bytes_at(const Design& design, const Pass& pass, int end) {
  return 1.0 * pass.phase.lanes * pass.lane_length(end) * design.value_bytes(pass.view(end));
}

// How much more than its own bytes an access costs, by the pieces that it touches.
double waste_of(double spread, double exponent) {
  return spread > 1 ? std::pow(spread, exponent) - 1 : 0;
}

// Whether the results of neighbouring lanes, and of one lane, lie a large power of two apart.
// Writing parts of sectors there was measured to take up to 2.6 times as long.
bool is_aliased(const Pass& pass) {
  const u64 steps = magnitude(pass.spacing(1)) | magnitude(pass.distance(pass.dimensions[0], 1));
  return steps * pass.to.element_bytes() % kAliasingBytes == 0;
}

void add_handoff(const Design& design, const KernelDesign& kernel, const Pass& pass, int end,
                 Demand& demand) {
  const Weights& w = weights_of(design.device);
  const bool twice =
      end == 0 && (pass.from.format == Format::kMirrored || pass.phase.handoff.mirror.pairs != 0);
  const double bytes = bytes_at(design, pass, end) * (twice ? 2 : 1);
  demand.wavefronts += bytes / kLineBytes;
  demand.waiting += w.handoff;
  if (end == 1 || kernel.cluster == 1) return;
  const u64 run = u64{pass.phase.lanes} * design.stored_bytes();
  const double spread = 1 + (kLineBytes - std::min<double>(run & -run, kLineBytes)) / run;
  const Handoff& from = pass.phase.handoff;
  const double narrow = from.interleaved ? w.peer_band / (from.columns * design.stored_bytes()) : 0;
  demand.peer_bytes += bytes * (1 - 1.0 / kernel.cluster) *
                       (1 + w.peer_waste * waste_of(spread, w.peer_exponent) + w.peer_run / run +
                        w.peer_value / design.stored_bytes() + w.peer_mirror * twice + narrow);
  demand.waiting += w.cluster_barrier * std::log2(2 * kernel.cluster);
}

void add_global(const Design& design, const KernelDesign& kernel, const Pass& pass, int end,
                double misses, Demand& demand) {
  const Weights& w = weights_of(design.device);
  const auto [laid_out, request, tile, whole] = traffic_of(design, pass, end);
  // Formulas may use a small part of a large array, so its size is only a bound.
  const double bytes = pass.view(end).programmed
                           ? laid_out * std::min(2.0, design.workload.ends->byte_shares[end])
                           : laid_out;
  const double lines = waste_of(request.lines, w.line_exponent);
  const double sectors = waste_of(request.sectors, w.sector_exponent);
  const double parts = waste_of(tile.sectors, w.sector_exponent);
  const double shared_lines = waste_of(tile.lines / whole.lines, w.dram_exponent);
  demand.wavefronts += w.line_touched * request.lines * bytes / kLineBytes;
  if (end == 1) {
    const bool discarded = kernel.passes.back().phase.input.discarded_lines != 0;
    if (pass.access(end).in_slots) {
      misses += (discarded ? w.discarded_slot_misses : w.slot_misses) * (1 - misses);
    }
    // Writing sectors in part costs more, and much less if the kernel has just read them.
    const Pass* reader = &pass;
    while (reader->is_handoff(0)) --reader;
    const bool rewrites = design.rewrites(*reader, pass);
    const bool trails = kernel.grid == Grid::kTrail && pass.to.buffer != Buffer::kWorkspace;
    const double most_delay = trails ? w.trail_write_delay : rewrites ? 0 : w.shared_write_delay;
    // A sector that two groups share leaves L2 before the second has written its part.
    const double apart = trails && !rewrites && kernel.groups > 1 ? w.group_write_delay : 0;
    const double delay =
        most_delay * std::min(1.0, 4 * (tile.sectors - 1)) + apart * (tile.sectors - 1);
    demand.dram_bytes += misses * bytes * whole.sectors *
                         (w.dram_write + w.dram_write_waste * shared_lines + std::max(0.0, delay));
    if (is_aliased(pass)) demand.l2_bytes += bytes * w.aliased_waste * sectors;
    const double write = pass.to.buffer == Buffer::kWorkspace ? w.l2_scratch_write : w.l2_write;
    demand.l2_bytes += bytes * (write + w.line_write_waste * lines +
                                w.sector_write_waste * sectors + w.tile_write_waste * shared_lines +
                                (rewrites ? w.shared_rewrite_waste : w.shared_write_waste) * parts);
    return;
  }
  const bool prefetched = kernel.prefetches && &pass == &kernel.passes.front();
  const bool in_bands = prefetched && pass.phase.bands.rows != 0;
  const double waste = in_bands ? w.dram_band_waste : prefetched ? 0 : w.dram_read_waste;
  const double crowding = crowding_of(design, kernel);
  const bool mirrored = pass.view(end).format == Format::kMirrored;
  const double again = mirrored * (w.second_read + w.crowded_second_read * crowding);
  demand.dram_bytes += misses * bytes * whole.sectors * (1 + waste * shared_lines);
  demand.l2_bytes += bytes * (1 + again) *
                     (1 + w.line_read_waste * lines + w.sector_read_waste * sectors +
                      w.tile_read_waste * parts + w.band_requests * in_bands);
  demand.wavefronts += w.sector_touched * request.sectors * bytes / kLineBytes;
  demand.waiting +=
      w.crowded_byte * bytes * (1 + w.crowded_waste * (request.lines - 1)) * std::pow(crowding, 8);
  if (!prefetched) demand.waiting += misses * w.dram_load;
}

}  // namespace

Demand demand_of(const Design& design, const KernelDesign& kernel, const Pass& pass,
                 std::array<double, 2> misses) {
  const Weights& w = weights_of(design.device);
  Demand demand;
  add_rounds(design, kernel, pass, demand);
  for (const int end : {0, 1}) {
    if (pass.access(end).format == Format::kHandoff) {
      add_handoff(design, kernel, pass, end, demand);
    } else {
      add_global(design, kernel, pass, end, misses[end], demand);
    }
  }
  if (kernel.reduces_in_shared_memory()) {
    demand.waiting += kReducingNanoseconds * pass.phase.lanes * pass.length / kernel.threads;
  }
  if (kernel.resident == 1) demand.waiting *= 1 + w.lone_wait;
  demand.waiting +=
      w.own_wavefront * demand.wavefronts + w.own_byte * (demand.l2_bytes + demand.peer_bytes);
  return demand;
}

}  // namespace cubutterfly
