// Between the spectrum of a real signal and that of its pairs, read as complex numbers.
#pragma once

#include "complex.cuh"
#include "description.cuh"

template <Mirror M, class Value>
DEVICE Value mirror_factor(const unsigned char* tables, u32 k) {
  constexpr bool kCoarse = M.coarse_table != kNoTable;
  const Value fine =
      load_entry(table_at<Value>(tables, M.table) + (kCoarse ? k % kFineMirrors : k));
  if constexpr (kCoarse) {
    return fine * load_entry(table_at<Value>(tables, M.coarse_table) + k / kFineMirrors);
  }
  return fine;
}

// Bin `k` of one spectrum. `read(j, is_image)` gives bin j of the other.
template <Mirror M, class Value, class Read>
DEVICE Value mirrored_bin(u32 k, Value factor, Read read) {
  // The pairs' spectrum repeats, and has one bin fewer than the signal's.
  Value a = read(!M.inverse && k == M.pairs ? 0 : k, false);
  Value b = read(!M.inverse && k == 0 ? 0 : M.pairs - k, true);
  b.part[1] = -b.part[1];
  if (M.inverse && k == 0) a.part[1] = b.part[1] = 0;
  const decltype(+a.part[0]) weight = M.inverse ? 1 : 0.5;
  return weight * (a + b) + factor * (a - b);
}

// What takes the factor of bin k to that of bin k + i * Span. A product costs less than a load.
template <Mirror M, u32 Span, class Value, u32 Radix>
struct MirrorSteps {
  Value by[Radix];

  DEVICE constexpr MirrorSteps() : by{} {
    for (u32 i = 0; i < Radix; ++i) {
      const Complex<double> step = unit_circle(u64{i} * Span, u64{M.pairs} * 2);
      by[i].part[0] = step.part[0];
      by[i].part[1] = M.inverse ? step.part[1] : -step.part[1];
    }
  }
};

// Makes the bins `first + i * Span` below `Limit` from stored ones, which `read(j, known, wanted)`
// gives. `known` is a part of j that is known at compile time.
template <Format F, Mirror M, u32 Limit, u32 Span, class Value, u32 Radix, class Read>
DEVICE void rebuild_bins(const unsigned char* tables, Value (&values)[Radix], u32 first,
                         Read read) {
  const auto present = [&](u32 i) {
    return Limit == 0 || (i * Span < Limit && first + i * Span < Limit);
  };
  if constexpr (F == Format::kMirrored) {
    constexpr MirrorSteps<M, Span, Value, Radix> kMirrorSteps;
    const Value factor = mirror_factor<M, Value>(tables, present(0) ? first : 0);
#pragma unroll
    for (u32 i = 0; i < Radix; ++i) {
      values[i] = {};
      if (Limit != 0 && i * Span >= Limit) continue;
      values[i] = mirrored_bin<M>(first + i * Span, i == 0 ? factor : factor * kMirrorSteps.by[i],
                                  [&](u32 bin, bool is_image) {
                                    const i32 known = M.inverse && Limit == 0 ? i * Span : 0;
                                    return read(bin, is_image ? -known : known, present(i));
                                  });
    }
  } else {
#pragma unroll
    for (u32 i = 0; i < Radix; ++i) {
      const u32 bin = first + i * Span;
      const bool mirrored = F == Format::kHermitian && bin > Limit / 2;
      values[i] = read(mirrored ? Limit - bin : bin, 0, present(i));
      if (mirrored) values[i].part[1] = -values[i].part[1];
      // A bin that is its own image is real, whatever is stored.
      if (bin == 0 || (F == Format::kHermitian && 2 * bin == Limit)) values[i].part[1] = 0;
      if (F == Format::kOneSided && bin != 0) values[i] = values[i] + values[i];
    }
  }
}

// Conjugates the mirror images that a folded phase has read: the odd ones of `first + i * Span`.
template <u32 Span, class Value, u32 Radix>
DEVICE void conjugate_images(Value (&values)[Radix], u32 first) {
#pragma unroll
  for (u32 i = 0; i < Radix; ++i) {
    if ((first + i * Span) % 2 != 0) values[i].part[1] = -values[i].part[1];
  }
}

// From each bin and its conjugated image to that bin of the even samples, and of the odd ones.
template <class Value, u32 Radix>
DEVICE void untangle(Value (&values)[Radix]) {
  const decltype(+values[0].part[0]) half = 0.5;
#pragma unroll
  for (u32 i = 0; i < Radix; i += 2) {
    const Value bin = half * values[i], image = half * values[i + 1];
    values[i] = bin + image;
    values[i + 1] = times_i(image - bin);
  }
}
