// Finds a lane from its number: where it lies in global memory, and its twiddles, filter and prime.
#pragma once

#include "description.cuh"
#include "values.cuh"

// A block's share of a phase.
struct Tile {
  const Arguments& arguments;
  u32 group;
  u32 first_lane;  // within the group
  u32 slot;        // of scratch memory, which groups take in rotation
};

struct Cursor {
  i64 offset;  // in elements
  u32 position;
};

struct Lane {
  Cursor input, output;
  u32 prefix, column;
  u32 filter, prime;  // their numbers, before they wrap round
  bool active;
  u32 place;   // among the columns of a tile or a band that overlaps its neighbours
  bool leads;  // none of those comes before it
};

template <i64 Constant, u32 Index = 0, class Argument>
DEVICE i64 constant_or(const Argument* arguments) {
  if constexpr (Constant == kRuntime) {
    return arguments[Index];
  } else {
    return Constant;
  }
}

template <class P, u32 D>
DEVICE void add_digits(Lane& lane, const Tile& tile, u32 rest) {
  constexpr Access kInput = P::kPhase.input, kOutput = P::kPhase.output;
  constexpr bool kBatch = D + 1 == P::kPhase.dimensions;
  constexpr u32 kInputWeight = kInput.positions[D], kOutputWeight = kOutput.positions[D];
  constexpr u32 kPrefixWeight = P::kPhase.prefixes[D], kColumnStep = P::kPhase.column_steps[D];
  const PhaseArguments& arguments = tile.arguments.phases[P::kIndex];
  u32 digit = rest;
  if constexpr (kBatch) {
    const Cycle filters = tile.arguments.filters, primes = tile.arguments.primes;
    lane.filter += filters.first + digit * filters.step;
    lane.prime += primes.first + digit * primes.step;
  } else {
    constexpr u32 kFilterStep = P::kPhase.filter_steps[D], kPrimeStep = P::kPhase.prime_steps[D];
    const auto count = static_cast<u32>(constant_or<P::kPhase.counts[D], D>(arguments.counts));
    digit = rest % count;
    add_digits<P, D + 1>(lane, tile, rest / count);
    lane.filter += digit * kFilterStep;
    lane.prime += digit * kPrimeStep;
  }
  lane.input.offset += (kBatch && kInput.in_slots ? tile.slot : digit) *
                       constant_or<kInput.strides[D], D>(arguments.input.strides);
  lane.output.offset += (kBatch && kOutput.in_slots ? tile.slot : digit) *
                        constant_or<kOutput.strides[D], D>(arguments.output.strides);
  lane.input.position += digit * kInputWeight;
  lane.output.position += digit * kOutputWeight;
  lane.prefix += digit * kPrefixWeight;
  lane.column += digit * kColumnStep;
}

// A lane past the end repeats the last one and is never stored, so loads need no guard.
template <class P>
DEVICE Lane locate(const Tile& tile, u32 lane_in_tile) {
  constexpr u32 kGroupLanes = P::kPhase.group_lanes;
  constexpr bool kRagged = P::kPhase.ragged;
  const u32 total = tile.arguments.phases[P::kIndex].lanes;
  const u32 in_group = tile.first_lane + lane_in_tile;
  const bool in_range = !kRagged || in_group < kGroupLanes;
  const u32 number = tile.group * kGroupLanes + (in_range ? in_group : kGroupLanes - 1);
  Lane lane{};
  lane.active = in_range && number < total;
  add_digits<P, 0>(lane, tile, number < total - 1 ? number : total - 1);
  if constexpr (constexpr u32 kColumns = P::kPhase.columns; kColumns != 0) {
    constexpr i64 kInput = P::kPhase.input.column_stride, kOutput = P::kPhase.output.column_stride;
    const u32 past = lane.column < kColumns ? 0 : lane.column - (kColumns - 1);
    lane.input.offset -= past * kInput;
    lane.output.offset -= past * kOutput;
    lane.active = lane.active && past == 0;
    constexpr u32 kPrefixStep = P::kPhase.column_steps[0] * P::kPhase.prefixes[0];
    lane.prefix -= past * kPrefixStep;
  }
  constexpr u32 kPrefixRun = P::kPhase.prefix_run;
  lane.prefix /= kPrefixRun;
  if constexpr (constexpr u32 kBand = P::kPhase.overlap.band; kBand != 0) {
    lane.place = in_group % kBand;
    lane.leads = lane.column == lane.place;
  } else {
    // Tiles that are groups by themselves overlap from one group to the next.
    constexpr bool kAlone = kGroupLanes < P::kPhase.lanes && !kRagged;
    lane.place = lane_in_tile;
    lane.leads = (kAlone ? tile.group : tile.first_lane) == 0;
  }
  return lane;
}

// The lanes that the workload has left, from the tile's first on.
template <class P>
DEVICE u32 lanes_from(const Tile& tile) {
  constexpr u32 kGroupLanes = P::kPhase.group_lanes;
  const u32 in_launch = tile.arguments.phases[P::kIndex].lanes - tile.group * kGroupLanes;
  const u32 in_group = in_launch < kGroupLanes ? in_launch : kGroupLanes;
  return in_group > tile.first_lane ? in_group - tile.first_lane : 0;
}
