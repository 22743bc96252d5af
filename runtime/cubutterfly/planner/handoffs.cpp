#include "planner/handoffs.h"

#include <bit>
#include <utility>

#include "planner/digits.h"
#include "planner/overlap.h"

namespace cubutterfly {
namespace {

// Blocks that share a sector or a line of memory each pay for all of it, so their lanes come in
// whole ones.
struct Sharing {
  enum Blocks { kPowerOfTwo, kFewest, kByInputLines };
  u32 multiple_bytes;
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
  const u32 multiple = std::max(1u, line * sharing.multiple_bytes / kLineBytes);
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
    const bool aligns = 2 * even > multiple && !phase.folded;
    phase.lanes = static_cast<u32>(aligns ? round_up(even, multiple) : even);
    if (&pass == &kernel.passes.back()) {
      const auto width = static_cast<u32>(even + line * kSectorBytes / kLineBytes - 1);
      phase.overlap.columns = choose_overlap(design, kernel.passes.front(), pass, width);
      if (phase.overlap.columns != 0) phase.lanes = static_cast<u32>(even) + phase.overlap.columns;
    }
    kernel.cluster = std::max<u32>(kernel.cluster, divide_up(phase.group_lanes, tile_step(phase)));
  }
}

// Blocks take whole rows of a band, so that they share no sector of it. If there are too few rows,
// they take whole sectors.
void share_band(const Design& design, KernelDesign& kernel, Band band) {
  const u32 blocks = kernel.cluster;
  kernel.cluster = 2;
  for (Pass& pass : kernel.passes) {
    Phase& phase = pass.phase;
    u32 multiple = pass.band || band.interleaved ? band.columns : 1;
    while (phase.group_lanes / multiple < blocks && phase.overlap.band == 0 && multiple % 2 == 0 &&
           multiple * design.stored_bytes() > kSectorBytes) {
      multiple /= 2;
    }
    phase.lanes = static_cast<u32>(round_up(divide_up(phase.group_lanes, blocks), multiple));
    kernel.cluster = std::max<u32>(kernel.cluster, divide_up(phase.group_lanes, phase.lanes));
  }
}

// The lanes of a pass that belong to one transform. A band's columns take turns ahead of them.
u64 partners_of(const Pass& pass, bool follows_columns) {
  return pass.dimensions[follows_columns].count;
}

u64 partners_of(std::span<const Pass> passes, size_t index) {
  const Band band = passes[0].band.value_or(Band{});
  return partners_of(passes[index], band.columns > 1 && (index == 0 || band.interleaved));
}

// What one transform takes of shared memory, at its largest.
u64 values_of(std::span<const Pass> passes) {
  u64 values = 0;
  for (size_t index = 0; index < passes.size(); ++index) {
    values = std::max(values, partners_of(passes, index) * passes[index].lane_length());
  }
  return values;
}

// Follows the choice of each pass's lanes.
void describe_handoffs(std::span<Pass> passes, u32 blocks) {
  const Band band = passes[0].band.value_or(Band{});
  for (size_t index = 1; index < passes.size(); ++index) {
    Pass &first = passes[index - 1], &second = passes[index];
    hand_over(first, second);
    const u64 length = second.phase.folded ? first.length : partners_of(passes, index);
    second.phase.handoff = {.blocks = blocks,
                            .lanes = first.phase.lanes,
                            .length = static_cast<u32>(length),
                            .partners = static_cast<u32>(partners_of(passes, index - 1)),
                            .columns = band.columns,
                            .interleaved = band.interleaved,
                            .format = second.from.format};
    // Within a block, reading each value twice costs less than a round that combines the bins.
    if (blocks == 1 && first.ends_mirrored() && first.axis.method == Method::kDirect) {
      second.phase.handoff.mirror = std::exchange(first.phase.mirror, {});
    }
  }
}

}  // namespace

bool tile_cluster(Design& design, KernelDesign& kernel) {
  std::vector<Pass>& passes = kernel.passes;
  const std::optional<Band> band = passes[0].band;
  const u64 columns = band ? band->columns : 1, values = columns * values_of(passes);
  // A handoff keeps the natural order.
  if (values > kMostLanes ||
      passes[0].phase.output.reversed_bits + passes[1].phase.input.reversed_bits != 0) {
    return false;
  }
  kernel.cluster = cluster_blocks(design, values);
  if (kernel.cluster == 1 && design.strategy.sharers == Sharers::kCluster) return false;
  const u64 together =
      kernel.cluster > 1 || band
          ? columns
          : std::max<u64>(1, std::bit_floor(design.tile_values() * 5 / 4 / values));
  for (size_t index = 0; index < passes.size(); ++index) {
    Phase& phase = passes[index].phase;
    phase.lanes = phase.group_lanes = static_cast<u32>(together * partners_of(passes, index));
  }
  if (kernel.cluster > 1)
    band ? share_band(design, kernel, *band) : share_lanes(design, kernel, values);
  for (Pass& pass : passes) {
    pass.phase.ragged = pass.phase.lanes * kernel.cluster != pass.phase.group_lanes ||
                        tile_step(pass.phase) != pass.phase.lanes;
  }
  describe_handoffs(passes, kernel.cluster);
  return true;
}

bool tile_planes(const Design& design, std::span<Pass, 2> passes) {
  const u64 values = values_of(passes);
  if (values > design.most_values() ||
      passes[0].phase.output.reversed_bits + passes[1].phase.input.reversed_bits != 0) {
    return false;
  }
  const std::vector<u64> divisors =
      divisors_of(passes[0].phase.group_lanes / partners_of(passes, 0));
  const u64 most = std::max<u64>(1, design.tile_values() * 5 / 4 / values);
  const u64 together = *--std::ranges::upper_bound(divisors, most);
  for (const size_t index : {0, 1}) {
    passes[index].phase.lanes = static_cast<u32>(together * partners_of(passes, index));
  }
  describe_handoffs(passes, 1);
  return true;
}

}  // namespace cubutterfly
