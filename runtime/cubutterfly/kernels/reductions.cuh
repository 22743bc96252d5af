// Fills a pipeline's arrays from those before them: in the transform's block, or in a grid.
// An item is one element or a few neighbours, and its members are the threads that share its loops.
#pragma once

#include "elements.cuh"

template <class Number>
struct Sum {
  Number value = 0;
  DEVICE void take(Number term) { value += term; }
};

template <class Number>
struct Largest {
  Number value = -bit_cast<float>(0x7f800000u);
  DEVICE void take(Number term) { value = larger_real(value, term); }
};

template <class Number>
struct Smallest {
  Number value = bit_cast<float>(0x7f800000u);
  DEVICE void take(Number term) { value = smaller(value, term); }
};

// Gives every member the result of all. The whole warp must call it.
template <u32 Members, class Total>
DEVICE auto shared_out(Total total) {
#pragma unroll
  for (u32 distance = 1; distance < Members; distance *= 2) {
    auto bits = bit_cast<Bits<sizeof(total.value)>>(total.value);
#pragma unroll
    for (u32 i = 0; i < sizeof(bits) / sizeof(u32); ++i) {
      bits.word[i] = shuffle_xor(bits.word[i], distance);
    }
    total.take(bit_cast<decltype(total.value)>(bits));
  }
  return total.value;
}

// The entries that a piece holds of an array that has one for every `spacing` results.
PORTABLE constexpr u32 entries_in(u32 piece, u32 spacing) {
  return piece > spacing ? piece / spacing : 1;
}

// Where an entry takes in several pieces, gives each of them the result of all.
template <class Pieces, u32 Spacing, class Total, u32 Entries>
DEVICE void join_pieces(Total (&totals)[Pieces::kSteps][Entries]) {
  constexpr u32 kMembers = entries_in(Spacing, Pieces::kSize), kInTile = Pieces::kInTile;
  constexpr u32 kInWarp = common_divisor(kMembers, kWarp), kParts = kMembers / kInWarp;
#pragma unroll
  for (u32 step = 0; step < Pieces::kSteps; ++step) {
    totals[step][0].value = shared_out<kInWarp>(totals[step][0]);
  }
  if constexpr (kParts > 1) {
    Total* parts = reinterpret_cast<Total*>(shared_memory());
    sync_block();
#pragma unroll
    for (u32 step = 0; step < Pieces::kSteps; ++step) {
      const u32 piece = thread_index() + step * Pieces::kThreads;
      if (piece % kInWarp == 0 && piece < kInTile) parts[piece / kInWarp] = totals[step][0];
    }
    sync_block();
#pragma unroll
    for (u32 step = 0; step < Pieces::kSteps; ++step) {
      const u32 piece = thread_index() + step * Pieces::kThreads;
      const Total* own = parts + piece / kMembers % (kInTile / kMembers) * kParts;
      Total whole = own[0];
#pragma unroll 16
      for (u32 part = 1; part < kParts; ++part) whole.take(own[part].value);
      totals[step][0] = whole;
    }
  }
}

// Threads past the end repeat the first unit's work and write nothing, so that warps stay whole.
// `local` is a unit's number in the tile.
template <u32 Threads, u32 Units, u32 Items, u32 Members, class Fill>
DEVICE void fill_in_tile(u32 first_unit, u32 units, Fill fill) {
  sync_block();
  for (u32 place = thread_index(); place / kWarp * kWarp < Units * Items * Members;
       place += Threads) {
    const u32 unit = place / (Items * Members), member = place % Members;
    const bool is_present = Units == 1 ? place < Items * Members : unit < units;
    if (Members == 1 && !is_present) break;
    const u32 local = Units > 1 && is_present ? unit : 0;
    const u32 item = Units * Members == 1 ? place : place / Members % Items;
    fill(first_unit + local, local, item, member, is_present && member == 0);
  }
}

// A thread takes the same item of several units, as many as leave no warp idle.
template <u32 Threads, u32 Units, u32 Items, class Fill>
DEVICE void fill_across_units(u32 first_unit, u32 units, Fill fill) {
  constexpr u32 kTogether = [] {
    u32 together = common_divisor(Units, 8);
    while (together > 1 && Units / together * Items + kWarp <= Threads) together /= 2;
    return together;
  }();
  sync_block();
  for (u32 place = thread_index(); place < Units / kTogether * Items; place += Threads) {
    const u32 local = place / Items * kTogether;
    if (local >= units) break;
    fill.template operator()<kTogether>(first_unit + local, local, units - local, place % Items);
  }
}

template <u32 Threads, u32 Members, class Fill>
DEVICE void fill_in_grid(u32 items, Fill fill) {
  const u32 unit_blocks = (items * Members - 1) / Threads + 1;
  const u32 place = block_index() % unit_blocks * Threads + thread_index();
  const u32 item = place / Members, member = place % Members;
  fill(block_index() / unit_blocks, 0, item < items ? item : 0, member,
       item < items && member == 0);
}
