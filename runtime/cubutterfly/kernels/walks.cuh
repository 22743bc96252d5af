// Moves a butterfly's values between registers and global memory, in each of the stored formats.
#pragma once

#include "ends.cuh"
#include "lanes.cuh"

// The type of one number in memory, at one end of a phase: the algebra's, unless it names another.
template <class P, bool Output>
struct StoredAt {
  using Word = typename P::Algebra::Word;
};
template <class P>
requires requires { typename P::InputWord; }
struct StoredAt<P, false> {
  using Word = typename P::InputWord;
};
template <class P>
requires requires { typename P::OutputWord; }
struct StoredAt<P, true> {
  using Word = typename P::OutputWord;
};

// Walks the values of one butterfly at one end of a phase.
template <class P, bool Output, u32 Span>
struct Walk {
  using Algebra = typename P::Algebra;
  using Word = typename StoredAt<P, Output>::Word;
  using Number = typename Computed<typename Algebra::Word>::Number;
  using Value = typename Algebra::Value;
  static constexpr Access kAccess = Output ? P::kPhase.output : P::kPhase.input;
  static constexpr Format kFormat = kAccess.format;
  static constexpr Cache kCache = kAccess.cache;
  static constexpr u32 kStep = kAccess.step, kLimit = kAccess.limit, kBins = kAccess.bins;
  static constexpr bool kOddLimit = kAccess.odd_limit, kReversedRows = kAccess.reversed_rows;
  static constexpr u32 kReversedBits = kAccess.reversed_bits;
  static constexpr bool kProgrammed = kAccess.programmed;
  static constexpr u64 kChirp = kAccess.chirp;
  static constexpr u32 kParts = kFormat == Format::kReal || kAccess.real_bins ? 1 : Algebra::kParts;
  static constexpr u32 kElementWords = kFormat == Format::kSplit ? 1 : kParts / Algebra::kElements;

  Algebra algebra;
  Formulas<P, Output> formulas;
  Word *row, *start;
  i64 stride;  // between values, in words
  u32 first;
  i32 known = 0;  // a part of `first` that is known at compile time
  u32 place;
  bool leads;

  DEVICE Walk(const Tile& tile, const Lane& lane, u32 element)
      : algebra(tile.arguments, lane.prime),
        formulas(tile.arguments, (Output ? lane.output : lane.input).offset),
        place(lane.place),
        leads(lane.leads) {
    const PhaseArguments& arguments = tile.arguments.phases[P::kIndex];
    const Endpoint& endpoint = Output ? arguments.output : arguments.input;
    const Cursor cursor = Output ? lane.output : lane.input;
    row = static_cast<Word*>(endpoint.data) + cursor.offset * kElementWords;
    stride = constant_or<kAccess.stride>(&endpoint.stride) * kParts;
    first = cursor.position + element * kStep;
    start =
        row + (kReversedRows ? reversed(cursor.position, kReversedBits) + element : first) * stride;
  }

  // The walk that many values on in memory. Only a dense end may ask.
  DEVICE Walk further(u32 values) const {
    Walk walk = *this;
    walk.start += values * kParts;
    return walk;
  }

  DEVICE Walk settled() const {
    Walk walk = *this;
    if constexpr (!kProgrammed) walk.start = opaque(start);
    return walk;
  }

  DEVICE u32 position(u32 i) const { return first + i * Span * kStep; }

  // The first test is decided at compile time, which prunes butterflies of padding.
  DEVICE bool present(u32 i) const {
    return kLimit == 0 || (i * Span * kStep < kLimit && position(i) < kLimit);
  }

  DEVICE Word* address(u32 i) const {
    if constexpr (kReversedBits != 0 && !kReversedRows) {
      return row + reversed(position(i), kReversedBits) * stride;
    }
    return start + static_cast<i64>(i * Span * kStep) * stride;
  }

  DEVICE bool has_second_number(u32 i) const { return !kOddLimit || position(i) + 1 < kLimit; }

  template <u32 Parts, bool Wide>
  DEVICE Vector<Number, Parts> fetch(const Word* address, bool wanted) const {
    const auto stored = load_value<Word, Parts, kCache, Wide>(address, wanted);
    // An integer of the residues' own width is reduced later, and only if it has to be.
    if constexpr (Algebra::kModular && sizeof(Word) != sizeof(Number)) {
      return {{algebra.residue_of(stored.part[0])}};
    } else {
      return convert<Number>(stored);
    }
  }

  // Whether this tile writes there, or else a neighbour that computes the same value.
  template <u32 Bytes>
  DEVICE bool owns(const Word* address) const {
    constexpr u32 kShared = P::kPhase.overlap.columns, kBand = P::kPhase.overlap.band;
    constexpr u32 kStep = (kBand != 0 ? kBand : P::kPhase.lanes) - kShared;
    if constexpr (kShared == 0) return true;
    const u32 before = static_cast<u32>(reinterpret_cast<u64>(address)) / Bytes % (kShared + 1);
    return place < before ? leads : place - before < kStep;
  }

  template <bool Wide, u32 Parts>
  DEVICE void put(Word* address, Vector<Number, Parts> value) const {
    if (!owns<Parts * sizeof(Word)>(address)) return;
    store_value<Word, Parts, kCache, Wide>(address,
                                           convert<typename Computed<Word>::Number>(value));
  }

  template <bool Wide>
  DEVICE Value load(u32 i, bool wanted) const {
    wanted = wanted && present(i);
    if constexpr (kProgrammed) {
      return formulas.template load<Wide>(first - known, known + i * Span * kStep, wanted,
                                          has_second_number(i));
    } else if constexpr (kFormat == Format::kReal) {
      return {{fetch<1, true>(address(i), wanted).part[0], 0}};
    } else if constexpr (kFormat == Format::kSplit) {
      return {{fetch<1, true>(address(i), wanted).part[0],
               fetch<1, true>(address(i) + stride / 2, wanted && has_second_number(i)).part[0]}};
    } else {
      return fetch<kParts, Wide>(address(i), wanted);
    }
  }

  // `further` is a part of the bin that is known at compile time, and the rest is a bin too.
  DEVICE Value load_bin(u32 bin, i32 further, bool wanted) const {
    if (kBins != 0) further = 0;
    if constexpr (kProgrammed) return formulas.template load<false>(bin - further, further, wanted);
    const auto stored = fetch<kParts, true>(row + bin * stride, wanted);
    return {{stored.part[0], kParts == 1 ? 0 : stored.part[kParts - 1]}};
  }

  DEVICE bool is_stored(u32 i) const { return present(i) && (kBins == 0 || position(i) < kBins); }

  // A load cannot pass a store, so formulas do all their reading first.
  template <bool Wide, u32 Radix>
  DEVICE void store_formulas(const Value (&values)[Radix]) const {
    typename Formulas<P, Output>::Results results[Radix] = {};
#pragma unroll
    for (u32 i = 0; i < Radix; ++i) {
      if (!is_stored(i)) continue;
      results[i] = formulas.template evaluate<Wide>(first - known, known + i * Span * kStep,
                                                    values[i], has_second_number(i));
    }
#pragma unroll
    for (u32 i = 0; i < Radix; ++i) {
      if (!is_stored(i)) continue;
      formulas.template write<Wide>(first - known, known + i * Span * kStep, results[i],
                                    has_second_number(i));
    }
  }

  template <bool Wide>
  DEVICE void store(u32 i, Value value) const {
    if (!is_stored(i)) return;
    if constexpr (kProgrammed) {
      formulas.template store<Wide>(first - known, known + i * Span * kStep, value,
                                    has_second_number(i));
    } else if constexpr (kFormat == Format::kReal || kFormat == Format::kSplit) {
      put<true, 1>(address(i), {{value.part[0]}});
      if (kFormat == Format::kSplit && has_second_number(i)) {
        put<true, 1>(address(i) + stride / 2, {{value.part[1]}});
      }
    } else {
      put<Wide>(address(i), value);
    }
  }

  template <u32 Radix>
  DEVICE void chirp(Value (&values)[Radix]) const {
    const Value* factors = opaque(table_at<Value>(algebra.tables, kChirp) + first);
#pragma unroll
    for (u32 i = 0; i < Radix; ++i) {
      if (!present(i)) continue;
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
  static constexpr u32 kBins = P::kPhase.output.step, kSpan = R.butterflies;
  static constexpr u32 kLength = kBins * kSpan * R.radix;
  // The input has a column for each bin, or else a row.
  static constexpr u32 kBinStep = Line::kStep == kBins ? 1 : kSpan * R.radix / 2;

  Line line;
  Word *start, *image;
  i64 stride;
  u32 bin, butterfly;

  DEVICE FoldedWalk(const Tile& tile, const Lane& lane, u32 butterfly)
      : line(tile, lane, 0), butterfly(butterfly) {
    bin = lane.output.position;
    stride = line.stride;
    const auto source = [&](u32 element) {
      return folded_bin(bin, element, kBins) * kBinStep + element / 2 * Line::kStep;
    };
    const u32 target = bin + butterfly * kBins;
    start = opaque(line.row + (Output ? target : source(butterfly)) * stride);
    image = opaque(line.row + (Output ? kLength / 2 - target : source(butterfly + 1)) * stride);
  }

  template <bool Wide>
  DEVICE Value load(u32 i, bool) const {
    const i64 further = i * kSpan / 2 * Line::kStep * stride;
    return line.template fetch<2, Wide>((i * kSpan % 2 == 0 ? start : image) + further, true);
  }

  template <bool Wide>
  DEVICE void store(u32 i, Value value) const {
    constexpr u32 kHalf = R.radix / 2;
    const u32 further = i % kHalf * kSpan * kBins;
    const i32 target = bin + butterfly * kBins;
    const auto put = [&](i32 position, i32 step, Word* address, Value stored) {
      if constexpr (Line::kProgrammed) {
        line.formulas.template store<false>(position, step, stored);
      } else {
        line.template put<Wide>(address, stored);
      }
    };
    const i64 offset = further * stride;
    if (i < kHalf) return put(target, further, start + offset, value);
    // A bin that is its own image comes out twice, bar the signal's last.
    if (2 * bin % kBins == 0 && (i != kHalf || bin != 0 || butterfly != 0)) return;
    put(i32(kLength / 2) - target, -i32(further), image - offset,
        {{value.part[0], -value.part[1]}});
  }
};

// Calls `body.operator()<Wide>()`. Callers' pointers need be aligned only to one element.
template <class Algebra, class Word, Format F = Format::kPlain, class Body>
DEVICE void by_alignment(const void* pointer, Body body) {
  constexpr u64 kBytes = kHasLimbs<Word> ? kVectorBytes : sizeof(Word) * Algebra::kParts;
  if constexpr (Algebra::kElements > 1 || F == Format::kPaired ||
                (kHasLimbs<Word> && sizeof(Word) % kBytes == 0)) {
    if (reinterpret_cast<u64>(pointer) % kBytes != 0) return body.template operator()<false>();
  }
  body.template operator()<true>();
}
