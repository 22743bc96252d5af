// Between the spectrum of a real signal and that of its pairs, read as complex numbers.
#pragma once

#include "complex.cuh"
#include "description.cuh"

// Bin `k` of one spectrum. `read(j)` gives bin j of the other.
template <Mirror M, class Value, class Read>
DEVICE Value mirrored_bin(const unsigned char* tables, u32 k, Read read) {
  // The pairs' spectrum repeats, and has one bin fewer than the signal's.
  Value a = read(!M.inverse && k == M.pairs ? 0 : k);
  Value b = read(!M.inverse && k == 0 ? 0 : M.pairs - k);
  b.part[1] = -b.part[1];
  if (M.inverse && k == 0) a.part[1] = b.part[1] = 0;

  constexpr bool kCoarse = M.coarse_table != kNoTable;
  Value factor = load_entry(table_at<Value>(tables, M.table) + (kCoarse ? k % kFineMirrors : k));
  if constexpr (kCoarse) {
    factor = factor * load_entry(table_at<Value>(tables, M.coarse_table) + k / kFineMirrors);
  }
  const decltype(+a.part[0]) weight = M.inverse ? 1 : 0.5;
  return weight * (a + b) + factor * (a - b);
}
