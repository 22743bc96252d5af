// Reads what the phase before left in shared memory, which may be that of another block.
#pragma once

#include "mirrors.cuh"
#include "walks.cuh"

// A handoff is in the stored type, which halves the traffic between blocks for 16-bit floats.
template <class P, class Value = typename P::Algebra::Value>
DEVICE Value handed_value(u32 lane, u32 element) {
  constexpr Handoff kFrom = P::kPhase.handoff;
  constexpr Layout kLayout = kFrom.layout;
  using Algebra = typename P::Algebra;
  using Number = typename Computed<typename Algebra::Word>::Number;
  using InputWord = typename StoredAt<P, false>::Word;
  using Stored = Bits<sizeof(InputWord) * Algebra::kParts>;
  const Stored* column = reinterpret_cast<Stored*>(shared_memory()) + padded(kLayout, element);
  const Stored* address = column + (kFrom.blocks > 1 ? lane % kFrom.lanes : lane) * kLayout.pitch;
  if constexpr (kFrom.blocks > 1) address = peer_address(address, lane / kFrom.lanes);
  return convert<Number>(decode<InputWord, Algebra::kParts>(*address));
}

// Element i of lane k here is element k of lane i in the phase before.
template <class P, class Value = typename P::Algebra::Value>
DEVICE Value read_handed(const Tile& tile, u32 lane_in_tile, u32 element) {
  constexpr Handoff kFrom = P::kPhase.handoff;
  constexpr u32 kLastLane = P::kPhase.group_lanes - 1;
  u32 lane = (kFrom.blocks > 1 ? tile.first_lane : 0) + lane_in_tile;
  if constexpr (P::kPhase.ragged) lane = lane < kLastLane ? lane : kLastLane;
  if constexpr (P::kPhase.folded) {
    lane = folded_bin(lane, element, kFrom.length);
    element /= 2;
  }
  const Source first = handed_from(kFrom, lane);
  const u32 source = first.lane + element * kFrom.columns;
  if constexpr (kFrom.mirror.pairs != 0) {
    const Value factor = mirror_factor<kFrom.mirror, Value>(tile.arguments.tables, first.element);
    return mirrored_bin<kFrom.mirror>(first.element, factor,
                                      [&](u32 bin, bool) { return handed_value<P>(source, bin); });
  } else {
    return handed_value<P>(source, first.element);
  }
}
