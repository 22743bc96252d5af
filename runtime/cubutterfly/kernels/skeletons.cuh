// The ways to spread phases over a grid whose blocks need no order.
#pragma once

#include "image_round.cuh"
#include "rounds.cuh"

// Which tile the block or the cluster of that number takes.
template <class P>
DEVICE u32 tile_number(const Arguments& arguments, u32 number) {
  constexpr u32 kTiles = P::kPhase.entry_tiles;
  return kTiles == 0 ? number : number % arguments.groups * kTiles + number / arguments.groups;
}

// Each block computes whole lanes.
template <class P>
DEVICE void run_tile(const Arguments& arguments) {
  follow_earlier_kernels(arguments.fills_card);
  prefetch_inputs<P>(arguments);
  run_phase<P>({arguments, tile_number<P>(arguments, block_index()), 0, 0}, [] {});
}

// The blocks of a cluster share out each phase's lanes. With one block, that is a plane in a block.
template <class P>
DEVICE void run_cluster(const Arguments& arguments) {
  constexpr u32 kBlocks = P::Next::kPhase.handoff.blocks;
  const u32 group = block_index() / kBlocks, rank = block_index() % kBlocks;
  follow_earlier_kernels(arguments.fills_card);
  prefetch_inputs<P>(arguments);
  run_phases<P>(arguments, tile_number<P>(arguments, group), rank, 0, [] {});
}

// The same as a tile, whose store leaves its temporaries where the tile's values were.
template <class P, u32 Units>
DEVICE void run_reducing_tile(const PipelineArguments& arguments) {
  constexpr u32 kUnitLanes = P::kPhase.lanes / Units;
  follow_earlier_kernels(arguments.fills_card);
  prefetch_inputs<P>(arguments);
  if constexpr (P::kPhase.output.in_pieces) {
    run_phase<P>({arguments, block_index(), 0, 0}, [] {});
  } else {
    run_phase<P>({arguments, block_index(), 0, 0}, [] { sync_block(); });
    const u32 first = block_index() * Units, left = arguments.phases[0].lanes / kUnitLanes - first;
    by_operands(arguments.operands, [&]<bool Wide>() {
      P::Ends::template reduce<P::kPhase.threads, Wide>(arguments.operands, first,
                                                        left < Units ? left : Units);
    });
  }
}
