// Convolution's pointwise product with a spectrum.
#pragma once

#include "residue_products.cuh"
#include "walks.cuh"

// Multiplies value i by bin `first + i * Distance` of the caller's spectrum, if that is below
// `End`.
template <class P, u64 Distance, u64 End, class Algebra, u32 Radix>
DEVICE void apply_filter(const Tile& tile, const Algebra& algebra, const Lane& lane,
                         typename Algebra::Value (&values)[Radix], u32 first) {
  if constexpr (P::kPhase.spectrum.programmed) {
    // An idle column's number lies past the last transform's.
    const u32 count = tile.arguments.filters.count;
    const u32 transform = lane.filter < count ? lane.filter : 0;
#pragma unroll
    for (u32 i = 0; i < Radix; ++i) {
      const u64 bin = first + i * Distance;
      if (End == 0 || bin < End)
        values[i] = step_between<P>(tile.arguments, transform, first, i * Distance, values[i]);
    }
    return;
  }
  using Word = typename Algebra::Word;
  constexpr u32 kParts = Algebra::kParts;
  constexpr u32 kLength = P::kPhase.spectrum.length, kMirror = P::kPhase.spectrum.mirror;
  constexpr u32 kStride = P::kPhase.spectrum.stride;
  constexpr u64 kStep = u64{kStride} * kParts;
  const Word* bins = static_cast<const Word*>(tile.arguments.spectra);
  if constexpr (kLength != 0) {
    const u32 filter = lane.filter % tile.arguments.filters.count;
    bins += static_cast<u64>(filter / kStride) * kLength * kStep + u64{filter % kStride} * kParts;
  }
  const Word* start = opaque(bins + static_cast<u64>(first) * kStep);
  by_alignment<Algebra, Word>(tile.arguments.spectra, [&]<bool Wide>() {
#pragma unroll
    for (u32 i = 0; i < Radix; ++i) {
      const u64 bin = first + i * Distance;
      if (End != 0 && bin >= End) continue;
      const bool mirrored = kMirror != 0 && bin > kMirror / 2;
      const Word* address =
          mirrored ? bins + (kMirror - bin) * kParts : start + i * Distance * kStep;
      auto factor = load_value<Word, kParts, Cache::kNormal, Wide>(address);
      if constexpr (kMirror != 0) {
        if (mirrored) factor.part[kParts - 1] = -factor.part[kParts - 1];
      }
      values[i] = algebra.filter(values[i], factor);
    }
  });
}

template <class P, Round R, class Algebra>
DEVICE void apply_spectrum(const Tile& tile, const Algebra& algebra, const Lane& lane,
                           typename Algebra::Value (&values)[R.radix], u32 butterfly) {
  constexpr Spectrum kSpectrum = P::kPhase.spectrum;
  constexpr u64 kDistance = static_cast<u64>(R.read_span) * kSpectrum.element_step;
  const u32 element = first_element(butterfly, R.butterflies, R.radix, R.read_span);
  const u32 first = lane.prefix * kSpectrum.prefix_step + element * kSpectrum.element_step;
  if constexpr (kSpectrum.product >= Product::kTimes) {
    values[0] = combine_elements<P>(tile, algebra, lane, values[0]);
  } else if constexpr (kSpectrum.product == Product::kPairs ||
                       (kSpectrum.reversed_bits != 0 && !kSpectrum.programmed)) {
    combine_residues<P, kDistance>(tile, algebra, lane, values, first);
  } else if constexpr (kSpectrum.table == kNoTable) {
    apply_filter<P, kDistance, 0>(tile, algebra, lane, values, first);
  } else {
    using Value = typename Algebra::Value;
    const Value* factors = opaque(table_at<Value>(algebra.tables, kSpectrum.table) + first);
#pragma unroll
    for (u32 i = 0; i < R.radix; ++i) {
      values[i] = algebra.multiply(values[i], load_entry(factors + i * kDistance));
    }
  }
}
