// The algebra of the NTT in a field of several limbs. Residues stay in [0, p), and every table is
// in Montgomery form. `Field` is a generated struct, so the prime's words are immediate operands.
#pragma once

#include "halves.cuh"
#include "radix_two.cuh"

template <class Field>
struct WideResidues : Modular<Limbs<sizeof(typename Field::Number) / sizeof(u64)>> {
  using Number = typename Field::Number;
  static constexpr u32 kHalves = sizeof(Number) / sizeof(u32);
  using Value = Vector<Limbs<kHalves / 2>, 1>;
  using Twiddle = Value;

  // The tables start with 1/N, times the Montgomery radix twice.
  DEVICE WideResidues(const Arguments& arguments, u32) { this->tables = arguments.tables; }

  // Most callers' elements are reduced already.
  template <class, u32 Count>
  static DEVICE void admit(Value (&values)[Count]) {
    u32 all_below = ~0u;
#pragma unroll
    for (u32 i = 0; i < Count; ++i) {
      Number unused;
      all_below &= subtract_halves(unused, bit_cast<Number>(values[i]), Field::prime());
    }
    if (all_below != 0) return;
#pragma unroll
    for (u32 i = 0; i < Count; ++i) values[i] = reduced(values[i]);
  }

  // Takes any `value`, and gives a result in [0, p). Inlined, it would triple a kernel's code, and
  // the compile would take five times as long.
  //
  // The GPU adds a product of two words to an aligned pair of registers in one instruction. So the
  // products that start on even words and those that start on odd ones have a sum each, and the two
  // meet only in the word that each step clears.
  static DEVICE_CALL Value multiply(Value value, Value factor) {
    const Number a = bit_cast<Number>(value), b = bit_cast<Number>(factor), p = Field::prime();
    u32 sums[2][2 * kHalves + 1] = {};
#pragma unroll
    for (u32 i = 0; i < kHalves; ++i) {
      u32 *const here = sums[i % 2] + i, *const next = sums[1 - i % 2] + i + 1;
      Carry carry;
      here[0] = carry.start_sum(here[0], next[-1]);
      add_products<true>(carry, next, next[kHalves], b.half + 1, a.half[i]);
      add_products<false>(carry, here, here[kHalves], b.half, a.half[i]);
      const u32 quotient = clearing(here[0]);
      add_products<false>(carry, next, next[kHalves], p.half + 1, quotient);
      add_products<false>(carry, here, here[kHalves], p.half, quotient);
    }
    Number even, odd, sum;
#pragma unroll
    for (u32 i = 0; i < kHalves; ++i) {
      even.half[i] = sums[0][kHalves + i];
      odd.half[i] = sums[1][kHalves + i];
    }
    const u32 top = add_halves(sum, even, odd) + sums[0][2 * kHalves];
    return below_prime(sum, top);
  }

  DEVICE Value filter(Value value, Value spectrum) const {
    return multiply(value, multiply(spectrum, load_entry(table_at<Value>(this->tables, 0))));
  }

  static DEVICE Value reduced(Value word) { return multiply(word, bit_cast<Value>(Field::one())); }

  static DEVICE Value plus(Value a, Value b) {
    Number sum;
    const u32 top = add_halves(sum, bit_cast<Number>(a), bit_cast<Number>(b));
    return below_prime(sum, top);
  }

  static DEVICE Value minus(Value a, Value b) {
    Number difference, masked = Field::prime();
    const u32 mask = subtract_halves(difference, bit_cast<Number>(a), bit_cast<Number>(b));
#pragma unroll
    for (u32 i = 0; i < sizeof(Number) / sizeof(u32); ++i) masked.half[i] &= mask;
    add_halves(difference, difference, masked);
    return bit_cast<Value>(difference);
  }

  static DEVICE const Twiddle* load_twiddle(const Twiddle* entry) { return entry; }

  template <RadixTwoStage S>
  DEVICE void step(Value& low, Value& high, const Twiddle* twiddle, bool trivial) const {
    const Value y = trivial ? high : multiply_by_copies(high, twiddle, S.entries);
    high = minus(low, y);
    low = plus(low, y);
  }

  DEVICE Value times_twiddle(Value value, const Twiddle* twiddle, u32 entries) const {
    return multiply_by_copies(value, twiddle, entries);
  }

  // Divides by 2^Halvings. Its inverse is -(p - 1) / 2^h, so the low bits need one short product.
  template <u32 Halvings>
  DEVICE Value reduce(Value value) const {
    if constexpr (Halvings == 0) {
      return value;
    } else {
      const Number x = bit_cast<Number>(value), share = shifted<Halvings>(Field::prime());
      const u32 low = x.half[0] & ((1u << Halvings) - 1);
      Number product;
      u64 sum = 0;
#pragma unroll
      for (u32 i = 0; i < kHalves; ++i) {
        sum = (sum >> 32) + u64{share.half[i]} * low;
        product.half[i] = static_cast<u32>(sum);
      }
      return minus(bit_cast<Value>(shifted<Halvings>(x)), bit_cast<Value>(product));
    }
  }

 private:
  // A twiddle w has a copy for each limb k of the value: w 2^(64 k + 96), that many `entries` on.
  // The products then add up to little more than 2^64 p, and three steps reduce them. For 256 bits
  // that is 88 products of words, where `multiply` takes 128.
  static DEVICE_CALL Value multiply_by_copies(Value value, const Twiddle* twiddle, u32 entries) {
    constexpr u32 kSteps = 3;
    const Number a = bit_cast<Number>(value), p = Field::prime();
    u32 sums[2][kHalves + kSteps] = {}, carries[kSteps + 1] = {};
    Carry carry;
#pragma unroll
    for (u32 limb = 0; limb < kHalves / 2; ++limb) {
      const auto w = bit_cast<Number>(load_entry(twiddle + limb * entries));
#pragma unroll
      for (u32 i = 0; i < 2; ++i) {
        const u32 half = a.half[2 * limb + i];
        add_products<false>(carry, sums[i] + i, carries[i], w.half, half);
        add_products<false>(carry, sums[1 - i] + i + 1, carries[i + 1], w.half + 1, half);
      }
    }
#pragma unroll
    for (u32 i = 0; i < kSteps; ++i) {
      u32 *const here = sums[i % 2] + i, *const next = sums[1 - i % 2] + i + 1;
      const u32 quotient = clearing(here[0] + next[-1]);
      here[0] = carry.start_sum(here[0], next[-1]);
      add_products<true>(carry, next, carries[i + 1], p.half + 1, quotient);
      add_products<false>(carry, here, carries[i], p.half, quotient);
    }
    Number even, odd, sum;
#pragma unroll
    for (u32 i = 0; i < kHalves; ++i) {
      even.half[i] = sums[0][kSteps + i];
      odd.half[i] = sums[1][kSteps + i];
    }
    const u32 top = add_halves(sum, even, odd) + carries[kSteps];
    u32* const last = sum.half + kHalves - kSteps;
    last[0] = carry.start_sum(last[0], carries[0]);
    last[1] = carry.sum(last[1], carries[1]);
    last[2] = carry.sum(last[2], carries[2]);
    return below_prime(sum, carry.end_sum(top, 0));
  }

  // The multiple of the prime that clears this word. ptxas would fold a plain negation into each
  // product's low half, and then not fuse the halves.
  static DEVICE u32 clearing(u32 word) {
    return Field::kInverse == ~0u ? Carry().start_difference(0, word) : word * Field::kInverse;
  }

  // Adds every second word of `words`, times `factor`, to `sum`. The carry goes to a word that
  // holds nothing but earlier carries.
  template <bool Continues>
  static DEVICE void add_products(Carry& carry, u32* sum, u32& carries, const u32* words,
                                  u32 factor) {
    carry.template add_product<Continues>(sum[0], sum[1], words[0], factor);
#pragma unroll
    for (u32 i = 2; i < kHalves; i += 2) {
      carry.template add_product<true>(sum[i], sum[i + 1], words[i], factor);
    }
    carries = carry.end_sum(carries, 0);
  }

  // From [0, 2p). `top` is the number's highest bit, which only a prime of full width can set.
  static DEVICE Value below_prime(Number number, u32 top) {
    constexpr bool kFullWidth = Field::prime().half[kHalves - 1] >> 31 != 0;
    Number less;
    const bool keeps = subtract_halves(less, number, Field::prime(), kFullWidth ? top : 0) != 0;
#pragma unroll
    for (u32 i = 0; i < kHalves; ++i) less.half[i] = keeps ? number.half[i] : less.half[i];
    return bit_cast<Value>(less);
  }

  template <u32 Places>
  static DEVICE Number shifted(Number x) {
#pragma unroll
    for (u32 i = 0; i < kHalves; ++i) {
      x.half[i] = x.half[i] >> Places | (i + 1 < kHalves ? x.half[i + 1] << (32 - Places) : 0);
    }
    return x;
  }
};
