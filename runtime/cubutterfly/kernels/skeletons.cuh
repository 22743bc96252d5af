// The ways to spread phases over a grid.
#pragma once

#include "rounds.cuh"

// DRAM keeps streaming, in its own order, while the blocks compute or read columns.
DEVICE void prefetch_input(const Arguments& arguments, u32 share) {
  const Prefetch& prefetch = arguments.prefetch;
  const u64 start = static_cast<u64>(share) * prefetch.bytes + prefetch.distance;
  if (start + prefetch.bytes < prefetch.end) {
    prefetch_to_l2(static_cast<const char*>(arguments.phases[0].input.data) + start,
                   prefetch.bytes);
  }
}

// Each block computes whole lanes.
template <class P>
DEVICE void run_tile(const Arguments& arguments) {
  follow_earlier_kernels();
  if (thread_index() == 0) prefetch_input(arguments, block_index());
  RoundRunner<P, 0>::run({arguments, block_index(), 0, 0});
}

// The blocks of a cluster share out each phase's lanes, and the second phase reads the first one's
// results from their shared memory. With one block, that is a plane in a block.
template <class First, class Second>
DEVICE void run_cluster(const Arguments& arguments) {
  constexpr u32 kBlocks = Second::kPhase.handoff.blocks;
  constexpr u32 kFirstLanes = First::kPhase.lanes, kSecondLanes = Second::kPhase.lanes;
  const u32 group = block_index() / kBlocks, rank = block_index() % kBlocks;
  follow_earlier_kernels();
  if (thread_index() == 0) prefetch_input(arguments, block_index());
  RoundRunner<First, 0>::run({arguments, group, rank * kFirstLanes, 0});
  if constexpr (kBlocks > 1) {
    cluster_arrive();
    cluster_wait();
  } else {
    sync_block();
  }
  RoundRunner<Second, 0>::run({arguments, group, rank * kSecondLanes, 0});
}

// One launch does every pass. Each phase trails the one before by `lag` tiles, so it finds its
// input in L2. Blocks draw their work from a counter, in an order that puts every tile after those
// that it needs: a block only ever waits for blocks that are already running.
//
// counters[0] is the ticket, and then each group has a count of finished tiles for each phase.
template <u32 Tiles, u32 TicketOffset, class... Phases>
DEVICE void run_trail(const Arguments& arguments) {
  constexpr u32 kPhases = sizeof...(Phases);
  constexpr bool kRing = (Phases::kPhase.output.ring || ...);
  u32* const drawn = reinterpret_cast<u32*>(shared_memory() + TicketOffset);
  const auto finished = [&](u32 group, u32 phase) {
    return arguments.counters + 1 + group * kPhases + phase;
  };
  // Before a phase has started this wraps round, past every tile.
  const auto tile_of = [&](u32 ticket) {
    return ticket / kPhases - ticket % kPhases * arguments.lag;
  };

  follow_earlier_kernels();
  if (thread_index() == 0) {
    if (block_index() % kPhases == 0) prefetch_input(arguments, block_index() / kPhases);
    const u32 ticket = draw_ticket(arguments.counters);
    const u32 phase = ticket % kPhases, group = tile_of(ticket) / Tiles;
    if (group < arguments.groups) {
      if (phase > 0) {
        await(finished(group, phase - 1), Tiles);
      } else if (kRing && group >= arguments.ring) {
        await(finished(group - arguments.ring, kPhases - 1), Tiles);
      }
    }
    *drawn = ticket;
  }
  sync_block();

  const u32 ticket = *drawn;
  const u32 phase = ticket % kPhases, group = tile_of(ticket) / Tiles;
  if (group >= arguments.groups) return;
  const u32 slot = kRing ? group % arguments.ring : 0;
  const auto run = [&]<class P>() {
    constexpr u32 kLanes = P::kPhase.lanes, kGroupLanes = P::kPhase.group_lanes;
    const u32 first_lane = tile_of(ticket) % Tiles * kLanes;
    if (phase == P::kIndex && first_lane < kGroupLanes) {
      RoundRunner<P, 0>::run({arguments, group, first_lane, slot});
    }
  };
  (run.template operator()<Phases>(), ...);

  if (kRing || phase + 1 < kPhases) {
    sync_block();
    if (thread_index() == 0) signal(finished(group, phase));
  }
}
