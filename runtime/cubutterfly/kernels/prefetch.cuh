// Telling L2 what later blocks will read, so that DRAM keeps streaming while the blocks compute,
// and what no block will read again.
#pragma once

#include "walks.cuh"

// In the order of memory. For one thread of the block.
DEVICE void prefetch_input(const Arguments& arguments, u32 share) {
  const Prefetch& prefetch = arguments.prefetch;
  const u64 start = static_cast<u64>(share) * prefetch.bytes + prefetch.distance;
  if (start + prefetch.bytes < prefetch.end) {
    prefetch_to_l2(static_cast<const char*>(arguments.phases[0].input.data) + start,
                   prefetch.bytes);
  }
}

// The same for a tile or a cluster, whose input may be a pipeline's arrays. For every thread.
template <class P>
DEVICE void prefetch_inputs(const Arguments& arguments) {
  if constexpr (!P::kPhase.input.programmed) {
    if (thread_index() == 0) prefetch_input(arguments, block_index());
  } else {
    const auto& own = static_cast<const PipelineArguments&>(arguments);
    const u32 array = thread_index(), block = block_index() + own.blocks_ahead;
    if (array >= kMaxOperandArrays || block + 1 >= own.blocks) return;
    const u64 total = own.operands.streamed_bytes[array];
    const u64 bytes = multiply_high(total, own.block_share);
    if (bytes < 2 * kLineBytes) return;
    const char* start = static_cast<const char*>(own.operands.arrays[array]);
    prefetch_to_l2(start + multiply_high(total, block * own.block_share), u32(bytes) + 32);
  }
}

// Band after band. For every thread of the block.
template <class P>
DEVICE void prefetch_bands(const Tile& tile) {
  constexpr Bands kBands = P::kPhase.bands;
  constexpr u32 kCount = (kBands.pitch + kBandBytes - 1) / kBandBytes;
  constexpr u32 kStripLines = kBandBytes / kLineBytes;
  constexpr u64 kStrips = u64{kCount} * kBands.rows;
  constexpr u32 kLines =
      (kStrips * P::kPhase.lanes + kBands.lanes - 1) / kBands.lanes * kStripLines;
  const PhaseArguments& arguments = tile.arguments.phases[P::kIndex];
  const u32 lane = tile.group * P::kPhase.group_lanes + tile.first_lane;
  const u32 first = lane % kBands.lanes * kStrips / kBands.lanes + kBands.ahead;
#pragma unroll
  for (u32 start = 0; start < kLines; start += P::kPhase.threads) {
    const u32 line = start + thread_index(), strip = first + line / kStripLines;
    const u32 band = strip / kBands.rows, matrix = lane / kBands.lanes + band / kCount;
    const u64 row = static_cast<u64>(matrix) * kBands.rows + strip % kBands.rows;
    const u64 column =
        static_cast<u64>(band % kCount) * kBandBytes + line % kStripLines * kLineBytes;
    if (line < kLines && column < kBands.pitch && matrix < arguments.lanes / kBands.lanes) {
      prefetch_line_to_l2(static_cast<const char*>(arguments.input.data) + row * kBands.pitch +
                          column);
    }
  }
}

// For every thread of the block, once all have read the tile.
template <class P>
DEVICE void discard_input(const Tile& tile) {
  using End = Walk<P, false, 1>;
  constexpr u32 kLineValues = kLineBytes / (sizeof(typename End::Word) * End::kParts);
  constexpr u32 kLines = End::kAccess.discarded_lines;
  constexpr bool kRows = End::kAccess.stride * End::kAccess.step == 1;
  constexpr u32 kRun = kRows ? kLines / P::kPhase.lanes : P::kPhase.lanes / kLineValues;
  // The caller's workspace need not be aligned to a line.
  if (reinterpret_cast<u64>(tile.arguments.phases[P::kIndex].input.data) % kLineBytes != 0) return;
#pragma unroll
  for (u32 start = 0; start < kLines; start += P::kPhase.threads) {
    const u32 line = start + thread_index(), run = line / kRun, offset = line % kRun * kLineValues;
    if (line < kLines) {
      discard_line(End(tile, locate<P>(tile, kRows ? run : offset), kRows ? offset : run).start);
    }
  }
}
