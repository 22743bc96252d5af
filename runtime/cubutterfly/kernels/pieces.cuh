// A pipeline's `store` and `reduce` on registers. Each butterfly of the last round holds a piece:
// neighbouring results of one lane. Neighbouring threads hold neighbouring pieces.
#pragma once

#include "ends.cuh"
#include "lanes.cuh"

// A thread's pieces. Its piece `step` is number `thread_index() + step * Threads` of the tile's.
template <class Ends, u32 Size, u32 Threads, u32 InTile>
struct Pieces {
  static constexpr u32 kSize = Size, kThreads = Threads, kInTile = InTile;
  static constexpr u32 kSteps = (InTile + Threads - 1) / Threads;

  typename Ends::At at[kSteps];
  bool active[kSteps];
  Vector<typename Ends::Number, 2> y[kSteps][Size];
};

template <class P, Round R, class Value, u32 Steps>
DEVICE void reduce_in_registers(const Tile& tile, const Value (&values)[Steps][R.radix]) {
  using Ends = typename P::Ends;
  constexpr u32 kElements = P::Algebra::kElements, kThreads = P::kPhase.threads;
  constexpr u32 kInTile = P::kPhase.lanes * R.butterflies;
  Pieces<Ends, R.radix * kElements, kThreads, kInTile> pieces;
  assume(thread_index() < kThreads);
#pragma unroll
  for (u32 step = 0; step < Steps; ++step) {
    const u32 number = thread_index() + step * kThreads;
    const Lane lane = locate<P>(tile, P::kPhase.lanes == 1 ? 0 : number / R.butterflies);
    pieces.at[step] =
        Formulas<P, true>(tile.arguments, lane.output.offset).at(number % R.butterflies * R.radix);
    pieces.active[step] = lane.active && number < kInTile;
#pragma unroll
    for (u32 e = 0; e < pieces.kSize; ++e)
      pieces.y[step][e] = {{values[step][e / kElements].part[e % kElements], 0}};
  }
  const Operands& operands = operands_of(tile.arguments);
  if (operands.misaligned != 0) return Ends::template reduce_pieces<false>(operands, pieces);
  Ends::template reduce_pieces<true>(operands, pieces);
}
