// The twiddles between passes.
#pragma once

#include "description.cuh"
#include "values.cuh"

// Row `first + row` of a prefix's column. Only `first` may differ between threads.
template <Factors F, u32 Rows, class Algebra>
DEVICE auto load_factor(const Algebra& algebra, u32 prefix, u32 first, u32 row) {
  using Value = typename Algebra::Value;
  const auto entry = [&](u64 table, u32 columns, u32 column) {
    const u32 row_step = F.rows_adjacent ? 1 : columns, column_step = F.rows_adjacent ? Rows : 1;
    const Value* start =
        table_at<Value>(algebra.tables, table) + (first * row_step + column * column_step);
    return load_entry(opaque(start) + row * row_step);
  };
  if constexpr (F.coarse_table == kNoTable) {
    return entry(F.table, F.columns, F.columns == 1 ? 0 : prefix);
  } else {
    return algebra.multiply(entry(F.coarse_table, F.coarse_columns, prefix / F.columns),
                            entry(F.table, F.columns, prefix % F.columns));
  }
}

// Multiplies element `butterfly + i * butterflies` of a lane by w^(element * prefix).
template <Factors F, Round R, class Algebra>
DEVICE void apply_factors(const Algebra& algebra, typename Algebra::Value (&values)[R.radix],
                          u32 butterfly, u32 prefix) {
  using Value = typename Algebra::Value;
  constexpr u32 kRows =
      F.every_element ? R.butterflies * R.radix : R.butterflies + power_rows(R.radix);
  const auto factor = [&](u32 first, u32 row) {
    return load_factor<F, kRows>(algebra, prefix, first, row);
  };
  if constexpr (F.as_twiddles) {
    const auto* first =
        opaque(table_at<typename Algebra::Twiddle>(algebra.tables, F.table) + butterfly);
#pragma unroll
    for (u32 i = 0; i < R.radix; ++i) {
      values[i] = algebra.times_twiddle(values[i], first + i * R.butterflies, kRows);
    }
  } else if constexpr (F.every_element) {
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
