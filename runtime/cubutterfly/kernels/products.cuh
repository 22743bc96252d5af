// The pointwise products around butterflies: twiddles between passes, and convolution's spectrum.
#pragma once

#include "lanes.cuh"

// Multiplies element `butterfly + i * butterflies` of a lane by w^(element * prefix).
template <Factors F, Round R, class Algebra>
DEVICE void apply_factors(const Algebra& algebra, typename Algebra::Value (&values)[R.radix],
                          u32 butterfly, u32 prefix) {
  using Value = typename Algebra::Value;
  constexpr u32 kRows =
      F.every_element ? R.butterflies * R.radix : R.butterflies + power_rows(R.radix);
  // Rows are counted from `first`, which is the butterfly's own row or else 0.
  const auto entry = [&](u64 table, u32 columns, u32 column, u32 first, u32 row) {
    const u32 row_step = F.rows_adjacent ? 1 : columns, column_step = F.rows_adjacent ? kRows : 1;
    const Value* start = table_at<Value>(algebra.tables, table) + (first * row_step + column * column_step);
    return load_entry(opaque(start) + row * row_step);
  };
  const auto factor = [&](u32 first, u32 row) {
    if constexpr (F.coarse_table == kNoTable) {
      return entry(F.table, F.columns, prefix, first, row);
    } else {
      return algebra.multiply(entry(F.coarse_table, F.coarse_columns, prefix / F.columns, first, row),
                              entry(F.table, F.columns, prefix % F.columns, first, row));
    }
  };
  if constexpr (F.every_element) {
#pragma unroll
    for (u32 i = 0; i < R.radix; ++i) {
      values[i] = algebra.multiply(values[i], factor(butterfly, i * R.butterflies));
    }
  } else {
    constexpr u32 kLow = low_powers(R.radix);
    const Value base = factor(butterfly, 0);
    Value low[kLow], high = base;
#pragma unroll
    for (u32 i = 0; i < R.radix; ++i) {
      if (i > 0 && i < kLow) low[i] = factor(0, R.butterflies + i - 1);
      if (i > 0 && i % kLow == 0) {
        high = algebra.multiply(base, factor(0, R.butterflies + kLow - 2 + i / kLow));
      }
      const Value whole = i % kLow == 0 ? high : algebra.multiply(high, low[i % kLow]);
      values[i] = algebra.multiply(values[i], whole);
    }
  }
}

template <class P, Round R, class Algebra>
DEVICE void apply_spectrum(const Tile& tile, const Algebra& algebra, const Lane& lane,
                           typename Algebra::Value (&values)[R.radix], u32 butterfly) {
  using Word = typename Algebra::Word;
  constexpr Spectrum kSpectrum = P::kPhase.spectrum;
  constexpr u64 kDistance = static_cast<u64>(R.read_span) * kSpectrum.element_step;
  const u32 first =
      lane.prefix * kSpectrum.prefix_step +
      first_element(butterfly, R.butterflies, R.radix, R.read_span) * kSpectrum.element_step;
  if constexpr (kSpectrum.table != kNoTable) {
    const auto* factors =
        opaque(table_at<typename Algebra::Value>(algebra.tables, kSpectrum.table) + first);
#pragma unroll
    for (u32 i = 0; i < R.radix; ++i) {
      values[i] = algebra.multiply(values[i], load_entry(factors + i * kDistance));
    }
  } else {
    u64 offset = 0;
    if constexpr (kSpectrum.length != 0) {
      const Cycle filters = tile.arguments.filters;
      offset += static_cast<u64>((filters.first + lane.batch) % filters.count) * kSpectrum.length;
    }
    const Word* words = static_cast<const Word*>(tile.arguments.spectra) + offset * Algebra::kParts;
    by_alignment<Algebra>(tile.arguments.spectra, [&]<bool Wide>() {
#pragma unroll
      for (u32 i = 0; i < R.radix; ++i) {
        const u64 bin = first + i * kDistance;
        const bool mirrored = kSpectrum.mirror != 0 && bin > kSpectrum.mirror / 2;
        const Word* address = words + (mirrored ? kSpectrum.mirror - bin : bin) * Algebra::kParts;
        auto factor = load_value<Word, Algebra::kParts, Cache::kNormal, Wide>(address);
        if (mirrored) factor.part[Algebra::kParts - 1] = -factor.part[Algebra::kParts - 1];
        values[i] = algebra.filter(values[i], factor);
      }
    });
  }
}
