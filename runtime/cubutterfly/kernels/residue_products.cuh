// The turns that only modular plans have: with bit-reversed spectra, with pairs, and elementwise.
#pragma once

#include "walks.cuh"

// An incomplete transform leaves E + O x modulo x^2 - w^(2k + 1). The kernel runs the complete
// cyclic one, whose bins k and k + N/2 are E + w^k O and E - w^k O. This multiplies both by b0 + b1
// x, where `powers` points at w^k.
template <class Algebra, class Value = typename Algebra::Value>
DEVICE void multiply_pair(const Algebra& algebra, Value& low, Value& high, Value b0, Value b1,
                          const Value* powers) {
  low = algebra.template reduce<0>(low);
  high = algebra.template reduce<0>(high);
  const Value even = algebra.plus(low, high), odd = algebra.minus(low, high);
  const auto sum_of = [&](Value with_b0, Value with_b1, const Value* power) {
    return algebra.plus(algebra.filter(with_b0, b0),
                        algebra.filter(algebra.multiply(with_b1, load_entry(power)), b1));
  };
  const Value constant = sum_of(even, odd, powers + 1), linear = sum_of(odd, even, powers);
  low = algebra.plus(constant, linear);
  high = algebra.minus(constant, linear);
}

// An elementwise plan's two operands have the input's type, and may be any integers. Both are
// reduced with no branch, so that a thread's loads overlap.
template <class P, class Algebra, class Value = typename Algebra::Value>
DEVICE Value combine_elements(const Tile& tile, const Algebra& algebra, const Lane& lane, Value a) {
  using Stored = typename StoredAt<P, false>::Word;
  constexpr Product kProduct = P::kPhase.spectrum.product;
  const Stored* operand = static_cast<const Stored*>(tile.arguments.spectra);
  if constexpr (P::kPhase.spectrum.length != 0)
    operand += lane.filter % tile.arguments.filters.count;
  const auto stored = load_value<Stored, 1, Cache::kNormal, false>(operand);
  Value b;
  if constexpr (sizeof(Stored) != sizeof(Value)) {  // the load has reduced `a`
    b = {{algebra.residue_of(stored.part[0])}};
  } else if constexpr (kSigned<Stored>) {
    a = {{algebra.residue_of(static_cast<Stored>(a.part[0]))}};
    b = {{algebra.residue_of(stored.part[0])}};
  } else {
    b = kProduct == Product::kTimes ? stored : algebra.reduced(stored);
    if constexpr (kProduct != Product::kTimes) a = algebra.reduced(a);
  }
  if constexpr (kProduct == Product::kTimes) return algebra.filter(a, b);
  return kProduct == Product::kPlus ? algebra.plus(a, b) : algebra.minus(a, b);
}

// Combines value i with bin `first + i * Distance` of the caller's spectrum.
template <class P, u32 Distance, class Algebra, u32 Radix>
DEVICE void combine_residues(const Tile& tile, const Algebra& algebra, const Lane& lane,
                             typename Algebra::Value (&values)[Radix], u32 first) {
  using Word = typename Algebra::Word;
  using Value = typename Algebra::Value;
  constexpr Product kProduct = P::kPhase.spectrum.product;
  constexpr u32 kLength = P::kPhase.spectrum.length, kBits = P::kPhase.spectrum.reversed_bits;
  constexpr u32 kPair = kProduct == Product::kPairs ? 2 : 1;
  const Word* bins = static_cast<const Word*>(tile.arguments.spectra);
  if constexpr (kLength != 0) {
    bins += static_cast<u64>(lane.filter % tile.arguments.filters.count) * kLength;
  }
  // The two parts of a bin's number share no bit, so each is reversed alone.
  const Word* start = opaque(bins + u64{reversed(first, kBits)} * kPair);
#pragma unroll
  for (u32 i = 0; i < Radix / kPair; ++i) {
    const auto operand = [&](u32 part) {
      return load_value<Word, 1, Cache::kNormal, false>(
          start + reversed(i * Distance, kBits) * kPair + part);
    };
    if constexpr (kProduct == Product::kPairs) {
      constexpr u64 kTable = P::kPhase.spectrum.pair_table;
      multiply_pair(algebra, values[i], values[i + Radix / 2], operand(0), operand(1),
                    table_at<Value>(algebra.tables, kTable) + first + i * Distance);
    } else {
      values[i] = algebra.filter(values[i], operand(0));
    }
  }
}
