// Sizes the tiles of a kernel's passes.

#include <bit>

#include "planner/blocks.h"
#include "planner/digits.h"
#include "planner/handoffs.h"
#include "planner/overlap.h"
#include "planner/rounds.h"

namespace cubutterfly {
namespace {

// Neighbouring lanes should be neighbours in memory, on one side at least.
void sort_dimensions(Pass& pass, size_t outermost) {
  const auto distance = [&](const Dimension& dimension) {
    return dimension.count == 1 ? ~u64{0}
                                : std::min(nearness(pass.distance(dimension, 0)),
                                           nearness(pass.distance(dimension, 1)));
  };
  std::ranges::stable_sort(pass.dimensions.begin(), pass.dimensions.end() - outermost, {},
                           distance);
}

// Where the input runs along one dimension and the output along another, a tile takes a sector of
// one and the rest of its lanes from the other. Part of a sector costs more to write than to read.
void cross_dimensions(const Design& design, Pass& pass, size_t outermost) {
  std::vector<Dimension>& dimensions = pass.dimensions;
  const auto runs_along = [&](size_t d, int end) {
    const u64 across = nearness(pass.distance(dimensions[d], end));
    return dimensions[d].count > 1 && across < kSectorBytes / pass.view(end).element_bytes() &&
           across < nearness(pass.spacing(end));
  };
  if (dimensions.size() < 2 + outermost || pass.phase.folded) return;
  if (runs_along(0, 0) && runs_along(1, 1) && !runs_along(0, 1))
    std::swap(dimensions[0], dimensions[1]);
  if (!runs_along(0, 1) || !runs_along(1, 0) || runs_along(0, 0)) return;
  for (const int end : {1, 0}) {
    const u64 sector = std::max(2u, kSectorBytes / design.value_bytes(pass.view(end)));
    const std::vector<u64> divisors = divisors_of(dimensions[0].count);
    const u64 members = *std::ranges::lower_bound(divisors, std::min(sector, divisors.back()));
    if (members < 4 * sector) {
      dimensions[0].runtime_count = false;
      const Dimension groups = dimensions[0].in_groups_of(members);
      dimensions[0].count = members;
      dimensions.insert(dimensions.begin() + 2, groups);
      pass.crossed = true;
      return;
    }
    std::swap(dimensions[0], dimensions[1]);
  }
}

u64 fewest_lanes(const Design& design, const Pass& pass) {
  const u64 columns =
      std::max(contiguity_of(design, pass, 0).columns, contiguity_of(design, pass, 1).columns);
  const u64 fitting = design.most_values() / pass.lane_length();
  const u64 held = kMaxThreads * design.thread_values() / pass.lane_length();
  return std::bit_floor(std::max<u64>(
      1, std::min({std::bit_ceil(columns), u64{design.run_values()}, fitting, held})));
}

u32 choose_lanes(const Design& design, const Pass& pass, u64 tile_values) {
  const u64 lanes =
      std::max(fewest_lanes(design, pass),
               std::bit_floor(std::min<u64>(tile_values * 5 / 4, design.most_values()) /
                              pass.lane_length()));
  const u64 columns = contiguity_of(design, pass, 0).columns;
  const bool whole_groups = columns < lanes && !pass.dimensions.front().runtime_count;
  return static_cast<u32>(whole_groups ? lanes / columns * columns : lanes);
}

bool tile_trail(const Design& design, KernelDesign& kernel) {
  for (Pass& pass : kernel.passes) {
    pass.phase.group_lanes = static_cast<u32>(pass.lanes_per_batch() / kernel.groups);
  }
  u64 tile_values = design.tile_values();
  for (Pass& pass : kernel.passes) {
    if (pass.is_handoff(1) && !tile_planes(design, std::span<Pass, 2>(&pass, 2))) return false;
    const u64 lanes = pass.shares_memory() ? pass.phase.lanes : fewest_lanes(design, pass);
    tile_values = std::max(tile_values, lanes * pass.lane_length());
  }
  for (Pass& pass : kernel.passes) {
    Phase& phase = pass.phase;
    if (!pass.shares_memory()) {
      phase.lanes = std::min(choose_lanes(design, pass, tile_values), phase.group_lanes);
    }
    phase.ragged = phase.group_lanes % phase.lanes != 0;
    kernel.tiles = std::max<u32>(kernel.tiles, divide_up(phase.group_lanes, phase.lanes));
    for (const int end : kEnds) {
      pass.access(end).in_slots = design.strategy.has_slots && !pass.is_handoff(end) &&
                                  pass.view(end).buffer == Buffer::kWorkspace;
    }
  }
  return true;
}

// Rader's element 0 is read from shared memory while the results are stored.
bool take_whole_units(const Design& design, KernelDesign& kernel) {
  Pass& pass = kernel.passes[0];
  if (design.kernels.size() > 1 || kernel.grid != Grid::kTile || design.workload.columns != 0 ||
      pass.axis.method == Method::kRader) {
    return false;
  }
  const u64 unit = design.workload.unit_lanes();
  kernel.units = static_cast<u32>(std::max<u64>(1, pass.phase.lanes / unit));
  pass.phase.group_lanes = pass.phase.lanes = static_cast<u32>(kernel.units * unit);
  return true;
}

// Copies the dimensions into the description that the kernel reads.
void describe_dimensions(const Design& design, Pass& pass) {
  Phase& phase = pass.phase;
  phase.dimensions = static_cast<u32>(pass.dimensions.size());
  phase.columns = static_cast<u32>(pass.columns);
  for (u32 d = 0; d < phase.dimensions; ++d) {
    const Dimension& dimension = pass.dimensions[d];
    const bool runtime = dimension.runtime_count && d < kRuntimeDimensions;
    phase.counts[d] = runtime ? kRuntime : static_cast<i64>(dimension.count);
    phase.prefixes[d] = dimension.prefix;
    phase.filter_steps[d] = static_cast<u32>(dimension.filter_step);
    phase.prime_steps[d] = static_cast<u32>(dimension.prime_step);
    phase.column_steps[d] = static_cast<u32>(dimension.column_step);
    if (dimension.column_step != 1) continue;
    phase.input.column_stride = dimension.strides[0];
    phase.output.column_stride = dimension.strides[1];
  }
  for (const int end : kEnds) {
    const View& view = pass.view(end);
    Access& access = pass.access(end);
    if (access.format != Format::kHandoff) access.format = view.format;
    access.bins = view.bins;
    access.real_bins = rebuilds_bins(view.format) && view.type->kind != Kind::kComplex;
    access.odd_limit = view.odd_limit;
    access.programmed = view.programmed;
    access.axis = view.programmed ? pass.axis.given->number : 0;
    const auto constant = [&](i64 stride, u32 d) {
      return view.fixed || magnitude(stride) <= 1 || d >= kRuntimeDimensions ? stride : kRuntime;
    };
    access.stride = constant(design.value_stride(pass, end), 0);
    for (u32 d = 0; d < phase.dimensions; ++d) {
      access.strides[d] = constant(pass.dimensions[d].strides[end], d);
      access.positions[d] = pass.dimensions[d].positions[end];
    }
  }
}

}  // namespace

bool shape_kernel(Design& design, KernelDesign& kernel) {
  for (Pass& pass : kernel.passes) {
    if (kernel.grid != Grid::kCluster && !pass.shares_memory()) {
      sort_dimensions(pass, 1 + kernel.group_dimensions);
      cross_dimensions(design, pass, 1 + kernel.group_dimensions);
    }
    if (pass.dimensions.size() > kMaxDimensions || most_entries(design, pass) == 0) return false;
  }
  if (kernel.grid == Grid::kCluster) {
    if (!tile_cluster(design, kernel)) return false;
  } else if (kernel.grid == Grid::kTrail) {
    if (!tile_trail(design, kernel)) return false;
  } else {
    Pass& pass = kernel.passes[0];
    pass.phase.lanes = choose_lanes(design, pass, design.tile_values());
    pass.phase.overlap.columns = choose_overlap(design, pass, pass, pass.phase.lanes);
    pass.phase.group_lanes = tile_step(pass.phase);
  }
  if (design.workload.unit_lanes() != 0 && !take_whole_units(design, kernel)) return false;
  for (Pass& pass : kernel.passes) {
    if (pass.lane_length() > design.most_values() * 2 || !plan_rounds(design, pass)) return false;
    describe_dimensions(design, pass);
  }
  return size_block(design, kernel);
}

}  // namespace cubutterfly
