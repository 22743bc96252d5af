// Where a lane lies in global memory, and moving its values there and back.
#pragma once

#include "description.cuh"
#include "values.cuh"

// A block's share of a phase.
struct Tile {
  const Arguments& arguments;
  u32 group;
  u32 first_lane;  // within the group
  u32 slot;        // of the scratch ring
};

struct Cursor {
  u64 offset;  // in elements
  u32 position;
};

struct Lane {
  Cursor input, output;
  u32 prefix, batch;
  bool active;
};

template <u64 Constant>
DEVICE u64 constant_or(u64 argument) {
  return Constant == kRuntime ? argument : Constant;
}

template <class P, u32 D>
DEVICE void add_digits(Lane& lane, const Tile& tile, u32 rest) {
  constexpr Access kInput = P::kPhase.input, kOutput = P::kPhase.output;
  constexpr bool kBatch = D + 1 == P::kPhase.dimensions;
  constexpr u32 kInputWeight = kInput.positions[D], kOutputWeight = kOutput.positions[D];
  constexpr u32 kPrefixWeight = P::kPhase.prefixes[D];
  const PhaseArguments& arguments = tile.arguments.phases[P::kIndex];
  u32 digit = rest;
  if constexpr (kBatch) {
    lane.batch = rest;
  } else {
    const auto count =
        static_cast<u32>(constant_or<P::kPhase.counts[D]>(tile.arguments.inner_batch));
    digit = rest % count;
    add_digits<P, D + 1>(lane, tile, rest / count);
  }
  lane.input.offset += (kBatch && kInput.ring ? tile.slot : digit) *
                       constant_or<kInput.strides[D]>(arguments.input.strides[D]);
  lane.output.offset += (kBatch && kOutput.ring ? tile.slot : digit) *
                        constant_or<kOutput.strides[D]>(arguments.output.strides[D]);
  lane.input.position += digit * kInputWeight;
  lane.output.position += digit * kOutputWeight;
  lane.prefix += digit * kPrefixWeight;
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

// Walks the values of one butterfly at one end of a phase.
template <class P, bool Output, u32 Span>
struct Walk {
  using Algebra = typename P::Algebra;
  using Word = typename Algebra::Word;
  using Value = typename Algebra::Value;
  static constexpr Access kAccess = Output ? P::kPhase.output : P::kPhase.input;
  static constexpr Format kFormat = kAccess.format;
  static constexpr Cache kCache = kAccess.cache;
  static constexpr u32 kStep = kAccess.step, kLimit = kAccess.limit;
  static constexpr u32 kReversedBits = kAccess.reversed_bits;
  static constexpr u64 kChirp = kAccess.chirp;
  static constexpr u32 kParts = kFormat == Format::kReal ? 1 : Algebra::kParts;
  static constexpr u32 kElementWords = kParts / Algebra::kElements;

  const unsigned char* tables;
  Word *row, *start;
  u64 stride;  // between values, in words
  u32 first;

  DEVICE Walk(const Tile& tile, const Lane& lane, u32 element) : tables(tile.arguments.tables) {
    const PhaseArguments& arguments = tile.arguments.phases[P::kIndex];
    const Endpoint& endpoint = Output ? arguments.output : arguments.input;
    const Cursor cursor = Output ? lane.output : lane.input;
    row = static_cast<Word*>(endpoint.data) + cursor.offset * kElementWords;
    stride = constant_or<kAccess.stride>(endpoint.stride) * kParts;
    first = cursor.position + element * kStep;
    start = row + first * stride;
  }

  // The walk that many values on in memory. Only a dense end may ask.
  DEVICE Walk further(u32 values) const {
    Walk walk = *this;
    walk.start += values * kParts;
    return walk;
  }

  DEVICE Walk settled() const {
    Walk walk = *this;
    walk.start = opaque(start);
    return walk;
  }

  DEVICE u32 position(u32 i) const { return first + i * Span * kStep; }

  // The first test is decided at compile time, which prunes butterflies of padding.
  DEVICE bool present(u32 i) const {
    return kLimit == 0 || (i * Span * kStep < kLimit && position(i) < kLimit);
  }

  DEVICE Word* address(u32 i) const {
    if constexpr (kReversedBits != 0) {
      return row + (reverse_bits(position(i)) >> (32 - kReversedBits)) * stride;
    }
    return start + static_cast<u64>(i * Span * kStep) * stride;
  }

  template <bool Wide>
  DEVICE Value load(u32 i, bool wanted) const {
    wanted = wanted && present(i);
    if constexpr (kFormat == Format::kReal) {
      return {{load_value<Word, 1, kCache, true>(address(i), wanted).part[0], 0}};
    } else {
      return load_value<Word, kParts, kCache, Wide>(address(i), wanted);
    }
  }

  DEVICE Value load_bin(u32 bin, bool wanted) const {
    return load_value<Word, kParts, kCache, true>(row + bin * stride, wanted);
  }

  template <bool Wide>
  DEVICE void store(u32 i, Value value) const {
    if (!present(i)) return;
    if constexpr (kFormat == Format::kReal) {
      store_value<Word, 1, kCache, true>(address(i), {{value.part[0]}});
    } else {
      store_value<Word, kParts, kCache, Wide>(address(i), value);
    }
  }

  template <u32 Radix>
  DEVICE void chirp(const Algebra& algebra, Value (&values)[Radix]) const {
    const Value* factors = opaque(table_at<Value>(algebra.tables, kChirp) + first);
#pragma unroll
    for (u32 i = 0; i < Radix; ++i) {
      if (present(i))
        values[i] = algebra.multiply(values[i], load_entry(factors + i * Span * kStep));
    }
  }
};

// The same in a folded phase, which has no limits and does not stage. `image` is where the odd
// values come from, or where the second half goes, backwards and conjugated.
template <class P, bool Output, Round R>
struct FoldedWalk {
  using Line = Walk<P, Output, 1>;
  using Word = typename Line::Word;
  using Value = typename Line::Value;
  static constexpr u32 kBins = Line::kStep, kSpan = R.butterflies;
  static constexpr u32 kLength = kBins * kSpan * R.radix;

  Word *start, *image;
  u64 stride;
  u32 bin, butterfly;

  DEVICE FoldedWalk(const Tile& tile, const Lane& lane, u32 butterfly) : butterfly(butterfly) {
    const Line line(tile, lane, 0);
    bin = line.first;
    stride = line.stride;
    const auto source = [&](u32 element) {
      return folded_bin(bin, element, kBins) + element / 2 * kBins;
    };
    const u32 target = bin + butterfly * kBins;
    start = opaque(line.row + (Output ? target : source(butterfly)) * stride);
    image = opaque(line.row + (Output ? kLength / 2 - target : source(butterfly + 1)) * stride);
  }

  template <bool Wide>
  DEVICE Value load(u32 i, bool) const {
    const Word* address = (i * kSpan % 2 == 0 ? start : image) + i * kSpan / 2 * kBins * stride;
    return load_value<Word, 2, Line::kCache, Wide>(address);
  }

  template <bool Wide>
  DEVICE void store(u32 i, Value value) const {
    constexpr u32 kHalf = R.radix / 2;
    const u64 offset = i % kHalf * kSpan * kBins * stride;
    if (i < kHalf) return store_value<Word, 2, Line::kCache, Wide>(start + offset, value);
    // A bin that is its own image comes out twice, bar the signal's last.
    if (2 * bin % kBins == 0 && (i != kHalf || bin != 0 || butterfly != 0)) return;
    store_value<Word, 2, Line::kCache, Wide>(image - offset, {{value.part[0], -value.part[1]}});
  }
};

// Calls `body.operator()<Wide>()`. Callers' pointers need be aligned only to one element.
template <class Algebra, Format F = Format::kPlain, class Body>
DEVICE void by_alignment(const void* pointer, Body body) {
  constexpr u64 kBytes = sizeof(typename Algebra::Word) * Algebra::kParts;
  if constexpr (Algebra::kElements > 1 || F == Format::kPaired) {
    if (reinterpret_cast<u64>(pointer) % kBytes != 0) return body.template operator()<false>();
  }
  body.template operator()<true>();
}
