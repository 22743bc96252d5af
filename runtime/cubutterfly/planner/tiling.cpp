// Groups passes into kernels, and sizes their tiles.

#include <bit>

#include "planner/blocks.h"
#include "planner/digits.h"
#include "planner/rounds.h"

namespace cubutterfly {
namespace {

constexpr u64 kLeastGroupBytes = 1 << 20;
constexpr u64 kMaxLanes = u64{1} << 30;

// Neighbouring lanes should be neighbours in memory, on one side at least.
void sort_dimensions(Pass& pass, size_t outermost) {
  const auto distance = [&](const Dimension& dimension) {
    return dimension.count == 1
               ? ~u64{0}
               : std::min(pass.distance(dimension, 0), pass.distance(dimension, 1));
  };
  std::ranges::stable_sort(pass.dimensions.begin(), pass.dimensions.end() - outermost, {},
                           distance);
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

// Blocks that share a sector or a line of memory each pay for all of it, so their lanes come in
// whole ones.
struct Sharing {
  enum Blocks { kPowerOfTwo, kFewest, kByInputLines };
  u32 unit_bytes;
  Blocks blocks;
};

constexpr Sharing kSharings[] = {{kSectorBytes, Sharing::kPowerOfTwo},
                                 {kLineBytes, Sharing::kPowerOfTwo},
                                 {kLineBytes, Sharing::kFewest},
                                 {kSectorBytes, Sharing::kFewest},
                                 {kSectorBytes, Sharing::kByInputLines}};

void share_lanes(Design& design, KernelDesign& kernel, u64 values) {
  const u32 line = std::max(1u, kLineBytes / design.stored_bytes());
  const auto is_uneven = [&](const Pass& pass) {
    return !std::has_single_bit(pass.phase.group_lanes);
  };
  if (std::ranges::any_of(kernel.passes, is_uneven)) {
    design.options.counts.sharing = std::size(kSharings);
  }
  const Sharing sharing = kSharings[design.choice.sharing];
  const u32 unit = std::max(1u, line * sharing.unit_bytes / kLineBytes);
  u64 blocks = kernel.cluster;
  if (sharing.blocks == Sharing::kFewest) {
    blocks = std::min(blocks, divide_up(values, design.tile_values() * 5 / 4));
  } else if (sharing.blocks == Sharing::kByInputLines) {
    const u64 lanes = kernel.passes[0].phase.group_lanes;
    blocks = divide_up(lanes, round_up(divide_up(lanes, blocks), line));
  }
  blocks = std::max<u64>(2, blocks);
  kernel.cluster = 2;
  for (Pass& pass : kernel.passes) {
    Phase& phase = pass.phase;
    const u64 even = divide_up(phase.group_lanes, blocks);
    const bool aligns = 2 * even > unit && !phase.folded;
    phase.lanes = static_cast<u32>(aligns ? round_up(even, unit) : even);
    kernel.cluster = std::max<u32>(kernel.cluster, divide_up(phase.group_lanes, phase.lanes));
  }
}

// Blocks take whole rows of a band, so that they share no sector of it.
void share_band(KernelDesign& kernel, Band band) {
  const u32 blocks = kernel.cluster;
  kernel.cluster = 2;
  for (Pass& pass : kernel.passes) {
    Phase& phase = pass.phase;
    const u32 unit = pass.band || band.interleaved ? band.columns : 1;
    phase.lanes = static_cast<u32>(round_up(divide_up(phase.group_lanes, blocks), unit));
    kernel.cluster = std::max<u32>(kernel.cluster, divide_up(phase.group_lanes, phase.lanes));
  }
}

bool tile_cluster(Design& design, KernelDesign& kernel) {
  Pass &first = kernel.passes[0], &second = kernel.passes[1];
  const Band band = first.band.value_or(Band{});
  const u64 partners = first.band ? second.length : first.dimensions.front().count;
  const u64 length = first.band ? first.length : second.dimensions.front().count;
  const u64 values =
      band.columns * std::max(partners * first.lane_length(), length * second.lane_length());
  if (values > kMaxLanes) return false;
  kernel.cluster = cluster_blocks(design, values);
  if (design.variant.skeleton != Skeleton::kTile && kernel.cluster == 1) return false;
  const u64 together =
      kernel.cluster > 1 ? band.columns
                         : std::max<u64>(1, std::bit_floor(design.tile_values() * 5 / 4 / values));
  first.phase.lanes = first.phase.group_lanes = static_cast<u32>(together * partners);
  second.phase.lanes = second.phase.group_lanes = static_cast<u32>(together * length);
  if (first.band) {
    share_band(kernel, band);
  } else if (kernel.cluster > 1) {
    share_lanes(design, kernel, values);
  }
  for (Pass& pass : kernel.passes) {
    pass.phase.ragged = pass.phase.lanes * kernel.cluster != pass.phase.group_lanes;
  }
  first.phase.output.format = second.phase.input.format = Format::kHandoff;
  second.phase.handoff = {.blocks = kernel.cluster,
                          .lanes = first.phase.lanes,
                          .length = second.phase.folded ? first.length : static_cast<u32>(length),
                          .partners = static_cast<u32>(partners),
                          .columns = band.columns,
                          .interleaved = band.interleaved,
                          .format = second.from.format};
  return true;
}

void tile_trail(const Design& design, KernelDesign& kernel) {
  u64 tile_values = design.tile_values();
  for (const Pass& pass : kernel.passes) {
    tile_values = std::max(tile_values, fewest_lanes(design, pass) * pass.lane_length());
  }
  for (Pass& pass : kernel.passes) {
    Phase& phase = pass.phase;
    phase.group_lanes = static_cast<u32>(pass.lanes_per_batch() / kernel.groups);
    phase.lanes = std::min(choose_lanes(design, pass, tile_values), phase.group_lanes);
    phase.ragged = phase.group_lanes % phase.lanes != 0;
    kernel.tiles = std::max<u32>(kernel.tiles, divide_up(phase.group_lanes, phase.lanes));
    if (design.variant.skeleton == Skeleton::kTrail) {
      phase.input.ring = pass.from.buffer == Buffer::kWorkspace;
      phase.output.ring = pass.to.buffer == Buffer::kWorkspace;
    }
  }
}

// A relay's first two passes leave the third one's digit alone. So a few values of that digit make
// a group that can trail by itself, and that fits L2 when the whole row does not.
KernelDesign start_relay(const Design& design, Pass first, Pass second) {
  const u64 count = first.dimensions[1].count;
  const u64 slice_bytes = first.dimensions[0].count * first.length * design.stored_bytes();
  const bool nearest = design.cyclic() || first.dimensions[1].strides[0] != 0;
  const u64 least =
      std::max<u64>(nearest ? design.run_values() : 1, kLeastGroupBytes / slice_bytes);
  const std::vector<u64> divisors = divisors_of(count);
  const u64 together = *std::ranges::lower_bound(divisors, std::min(least, count));
  KernelDesign kernel{.skeleton = Skeleton::kTrail,
                      .passes = {std::move(first), std::move(second)}};
  kernel.groups = static_cast<u32>(count / together);
  if (kernel.groups == 1) return kernel;
  for (Pass& pass : kernel.passes) {
    const Dimension group = pass.dimensions[1].in_groups_of(together);
    pass.dimensions[1].count = together;
    pass.dimensions.insert(pass.dimensions.begin() + 2, group);
  }
  return kernel;
}

// Copies the dimensions into the description that the kernel reads.
void describe_dimensions(Pass& pass) {
  Phase& phase = pass.phase;
  phase.dimensions = static_cast<u32>(pass.dimensions.size());
  for (const int end : {0, 1}) {
    const View& view = end == 0 ? pass.from : pass.to;
    Access& access = end == 0 ? phase.input : phase.output;
    if (access.format != Format::kHandoff) access.format = view.format;
    const auto constant = [&](u64 stride) { return view.fixed || stride <= 1 ? stride : kRuntime; };
    access.stride = constant(view.strides[pass.axis.index]);
    for (u32 d = 0; d < phase.dimensions; ++d) {
      const Dimension& dimension = pass.dimensions[d];
      phase.counts[d] = dimension.runtime_count ? kRuntime : dimension.count;
      phase.prefixes[d] = dimension.prefix;
      access.strides[d] = constant(dimension.strides[end]);
      access.positions[d] = dimension.positions[end];
    }
  }
}

bool shape_kernel(Design& design, KernelDesign& kernel) {
  for (Pass& pass : kernel.passes) {
    if (pass.lanes_per_batch() > kMaxLanes || pass.dimensions.size() > kMaxDimensions) return false;
    if (kernel.skeleton != Skeleton::kCluster) sort_dimensions(pass, kernel.groups > 1 ? 2 : 1);
  }
  if (kernel.skeleton == Skeleton::kCluster) {
    if (!tile_cluster(design, kernel)) return false;
  } else if (kernel.skeleton == Skeleton::kTrail) {
    tile_trail(design, kernel);
  } else {
    Pass& pass = kernel.passes[0];
    pass.phase.group_lanes = pass.phase.lanes = choose_lanes(design, pass, design.tile_values());
  }
  for (Pass& pass : kernel.passes) {
    if (!plan_rounds(design, pass)) return false;
    describe_dimensions(pass);
  }
  return size_block(design, kernel);
}

}  // namespace

bool shape_kernels(Design& design, std::vector<Pass> passes) {
  Skeleton skeleton = design.variant.skeleton;
  if (skeleton == Skeleton::kTile && passes.size() == 2) skeleton = Skeleton::kCluster;
  if (skeleton == Skeleton::kRelay) {
    const auto is_plain = [](const Pass& pass) {
      return !pass.turns && pass.dimensions.size() == 3;
    };
    if (passes.size() < 3 || !is_plain(passes[0]) || !is_plain(passes[1]) || passes[0].closes ||
        design.workload.spectra != 0 || design.workload.inner_batch > 1) {
      return false;
    }
    design.kernels.push_back(start_relay(design, passes[0], passes[1]));
    passes.erase(passes.begin(), passes.begin() + 2);
  }
  if (skeleton == Skeleton::kPasses || skeleton == Skeleton::kRelay ||
      skeleton == Skeleton::kBands) {
    for (auto pass = passes.begin(); pass != passes.end();
         pass += design.kernels.back().passes.size()) {
      design.kernels.push_back({.skeleton = pass->band ? Skeleton::kCluster : Skeleton::kTile,
                                .passes = {pass, pass + (pass->band ? 2 : 1)}});
    }
  } else {
    if (passes.size() > (skeleton == Skeleton::kCluster ? 2 : kMaxPhases)) return false;
    if (skeleton == Skeleton::kCluster) design.scratch_elements.clear();
    design.kernels.push_back({.skeleton = skeleton, .passes = std::move(passes)});
  }
  return std::ranges::all_of(design.kernels,
                             [&](KernelDesign& kernel) { return shape_kernel(design, kernel); });
}

}  // namespace cubutterfly
