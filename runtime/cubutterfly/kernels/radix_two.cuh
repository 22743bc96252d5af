// A modular butterfly of any radix, as stages of radix 2. Their twiddles take in the round's own,
// and any twist, so no product is spent on those. Each arithmetic supplies the step on one pair.
#pragma once

#include "description.cuh"
#include "values.cuh"

// What a step may presume. A transform's first round starts from reduced residues, and unless it
// is twisted, each stage's first twiddle is 1.
struct RadixTwoStage {
  u32 number;  // in its round
  bool first, plain;
  u32 entries;  // of the round's table
};

// What the algebras of the NTT have in common.
template <class StoredWord>
struct Modular {
  using Word = StoredWord;
  using Value = Vector<Word, 1>;
  static constexpr u32 kParts = 1;
  static constexpr u32 kElements = 1;
  static constexpr bool kModular = true;
  static constexpr bool kMultipliesAnyWord = true;

  const unsigned char* tables;

  // A step takes its twiddle from this, which is called once for all the steps that share it.
  template <class Twiddle>
  static DEVICE Twiddle load_twiddle(const Twiddle* entry) {
    return load_entry(entry);
  }
};

DEVICE constexpr u32 reversed_constant(u32 index, u32 bits) {
  return ((index & 1) << 5 | (index & 2) << 3 | (index & 4) << 1 | (index & 8) >> 1 |
          (index & 16) >> 3 | (index & 32) >> 5) >>
         (6 - bits);
}

template <class Value, u32 Radix>
DEVICE void reverse_order(Value (&values)[Radix]) {
  Value reversed[Radix];
#pragma unroll
  for (u32 i = 0; i < Radix; ++i) reversed[i] = values[reversed_constant(i, log2_of(Radix))];
#pragma unroll
  for (u32 i = 0; i < Radix; ++i) values[i] = reversed[i];
}

// A round's table has a column for each bin of the rounds before, and for each coset.
template <Round R>
DEVICE u32 twiddle_column(u32 butterfly, u32 filter) {
  const u32 bin = R.order == Order::kToReversed ? butterfly / R.read_span : butterfly;
  if constexpr (R.cosets > 1) return filter % R.cosets * R.done + bin % R.done;
  return bin % R.done;
}

template <Round R, u32 Number, class Algebra, class Twiddle>
DEVICE void radix_two_stages(const Algebra& algebra, typename Algebra::Value (&values)[R.radix],
                             const Twiddle* column) {
  constexpr u32 kDistance = R.radix >> (Number + 1);
  constexpr u32 kColumns = R.done * (R.cosets > 1 ? R.cosets : 1);
  constexpr RadixTwoStage kStage{Number, R.done == 1, R.done == 1 && R.cosets == 0,
                                 (R.radix - 1) * kColumns};
#pragma unroll
  for (u32 block = 0; block < 1u << Number; ++block) {
    const bool trivial = kStage.plain && block == 0;
    const u32 row = (1u << Number) - 1 + reversed_constant(block, Number);
    decltype(algebra.load_twiddle(column)) twiddle{};
    if (!trivial) twiddle = algebra.load_twiddle(column + row * kColumns);
#pragma unroll
    for (u32 i = 2 * kDistance * block; i < 2 * kDistance * block + kDistance; ++i) {
      algebra.template step<kStage>(values[i], values[i + kDistance], twiddle, trivial);
    }
  }
  if constexpr (kDistance > 1) radix_two_stages<R, Number + 1>(algebra, values, column);
}

// The twiddles are too many to hold, so each stage loads its own from that column of their table.
template <Round R, class Algebra>
DEVICE void radix_two_butterfly(const Algebra& algebra, typename Algebra::Value (&values)[R.radix],
                                u32 column) {
  if constexpr (R.radix > 1) {
    const auto* twiddles = table_at<typename Algebra::Twiddle>(algebra.tables, R.table);
    radix_two_stages<R, 0>(algebra, values, opaque(twiddles + column));
    if constexpr (R.order != Order::kToReversed) reverse_order(values);
  }
}
