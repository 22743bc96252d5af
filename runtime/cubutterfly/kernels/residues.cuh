// The algebra of the NTT in one word. generator/butterfly/arithmetics.py has each form's bound.
#pragma once

#include "halves.cuh"
#include "radix_two.cuh"

// A `Lazy` prime leaves one or two bits of the word spare. Residues then roam over [0, 2p) or
// [0, 4p), and twiddles come with Shoup's quotient. Otherwise residues stay in [0, p), and twiddles
// are in Montgomery form, as every other table is. `Several` primes take turns over the batch.
// A `Short` prime's high half is one that many residues share.
template <class StoredWord, bool Lazy, bool Several, u32 SpareBits = 2, bool Short = false>
struct Residues : Modular<StoredWord> {
  using Word = StoredWord;
  using Value = Vector<Word, 1>;
  using Twiddle = Vector<Word, 2>;
  static constexpr bool kSeveralPrimes = Several;

  const Prime* chosen;
  Word prime, twice, inverse, turn_scale;
  Value one, radix;

  DEVICE Residues(const Arguments& arguments, u32 number)
      : Modular<Word>{arguments.tables}, chosen(&arguments.prime) {
    if constexpr (Several) {
      this->tables += number % arguments.primes.count * arguments.table_stride;
      chosen = table_at<Prime>(this->tables, 0);
    }
    prime = static_cast<Word>(chosen->value);
    twice = sizeof(Word) == 4 ? static_cast<Word>(chosen->twice) : 2 * prime;
    inverse = static_cast<Word>(chosen->inverse);
    turn_scale = static_cast<Word>(chosen->turn_scale);
    one = {{static_cast<Word>(chosen->one)}};
    radix = {{static_cast<Word>(chosen->radix)}};
  }

  // Of any integer. A negative one stands for its unsigned value if that is below a prime of its
  // own width, since such a type has no other way to hold those residues.
  template <class Integer>
  DEVICE Word residue_of(Integer integer) const {
    constexpr u64 kMost = ~u64{0} >> (64 - 8 * sizeof(Integer));
    const u64 bits = static_cast<u64>(integer) & kMost;
    const bool negative = kSigned<Integer> && bits > kMost / 2 && (bits >= prime || prime > kMost);
    const u64 size = negative ? -bits & kMost : bits;
    Word residue = multiply({{static_cast<Word>(size)}}, one).part[0];
    if constexpr (sizeof(Integer) > sizeof(Word)) {
      const Word high = multiply({{static_cast<Word>(size >> 32)}}, radix).part[0];
      residue = subtract(residue, prime - high);
    }
    return negative ? subtract(0, residue) : residue;
  }

  // False only if all are residues. The high halves are cheaper to compare, and mostly settle it.
  template <u32 Count>
  DEVICE bool may_exceed(const Value (&values)[Count]) const {
    if constexpr (Short) return exceeds(values);
    constexpr u32 kShift = 8 * sizeof(Word) - 32;
    u32 highest = 0;
#pragma unroll
    for (u32 i = 0; i < Count; ++i) {
      const auto high = static_cast<u32>(values[i].part[0] >> kShift);
      highest = high > highest ? high : highest;
    }
    return highest >= static_cast<u32>(prime >> kShift);
  }

  // Reduces words that hold the bits of such integers. Most callers' are reduced already.
  template <class Integer, u32 Count>
  DEVICE void admit(Value (&values)[Count]) const {
    if (!may_exceed(values) || !exceeds(values)) return;
#pragma unroll
    for (u32 i = 0; i < Count; ++i)
      values[i] = {{residue_of(static_cast<Integer>(values[i].part[0]))}};
  }

  // Takes any word, and gives a result in [0, p).
  DEVICE Value multiply(Value value, Value factor) const {
    const Word a = value.part[0], b = factor.part[0];
    return {{subtract(multiply_high(a, b), multiply_high(Word(a * b * inverse), prime))}};
  }

  DEVICE Value filter(Value value, Value spectrum) const {
    return multiply(value, multiply(spectrum, {{turn_scale}}));
  }

  DEVICE Value reduced(Value word) const { return multiply(word, one); }

  // Both are of residues in [0, p).
  DEVICE Value plus(Value a, Value b) const { return {{subtract(a.part[0], prime - b.part[0])}}; }
  DEVICE Value minus(Value a, Value b) const { return {{subtract(a.part[0], b.part[0])}}; }

  template <RadixTwoStage S>
  DEVICE void step(Value& low, Value& high, Twiddle twiddle, bool trivial) const {
    Word &a = low.part[0], &b = high.part[0];
    if constexpr (Lazy && SpareBits == 1) {
      constexpr bool kReduced = S.first && S.number == 0;
      const Word product = b * twiddle.part[0] + multiply_high(b, twiddle.part[1]) * -prime;
      const Word x = kReduced ? a : below(a, prime);
      const Word y = kReduced && trivial ? b : below(trivial ? b : product, prime);
      a = x + y;
      b = x - y + prime;
    } else if constexpr (Lazy) {
      constexpr bool kSmall = S.first && S.number < 1 + S.plain;
      const Word x = kSmall ? a : below(a, twice);
      const Word y = !trivial ? b * twiddle.part[0] + multiply_high(b, twiddle.part[1]) * -prime
                     : kSmall ? b
                              : below(b, twice);
      a = x + y;
      b = x - y + (S.plain && S.number == 0 ? prime : twice);
    } else {
      const Word y = trivial ? b
                             : subtract(multiply_high(b, twiddle.part[0]),
                                        multiply_high(Word(b * twiddle.part[1]), prime));
      b = subtract(a, y);
      a = subtract(a, prime - y);
    }
  }

  // Into [0, p), divided by 2^Halvings, which divides p - 1.
  template <u32 Halvings>
  DEVICE Value reduce(Value value) const {
    Word x = value.part[0];
    if constexpr (Lazy && Halvings < SpareBits) {
      x = below(SpareBits == 2 ? below(x, twice) : x, prime);
    }
    if constexpr (Halvings > 0) {
      // 1 / 2^h is -(p - 1) / 2^h, so the low bits need one plain product.
      const Word low = x & ((Word(1) << Halvings) - 1);
      x = subtract(x >> Halvings, low * (prime >> Halvings));
    }
    return {{x}};
  }

 protected:
  template <u32 Count>
  DEVICE bool exceeds(const Value (&values)[Count]) const {
    bool any = false;
#pragma unroll
    for (u32 i = 0; i < Count; ++i) any |= values[i].part[0] >= prime;
    return any;
  }

  // From [0, 2 bound) into [0, bound), for a bound of at most half the word's range.
  static DEVICE Word below(Word x, Word bound) {
    if constexpr (sizeof(Word) == 4) {
      const Word less = x - bound;  // only this spelling becomes one minimum
      return less < x ? less : x;
    } else {
      Halves<2> less;  // its borrow saves a comparison
      const u32 keeps = subtract_halves(less, bit_cast<Halves<2>>(x), bit_cast<Halves<2>>(bound));
      return keeps != 0 ? x : bit_cast<Word>(less);
    }
  }

  // Of residues in [0, p).
  DEVICE Word subtract(Word a, Word b) const {
    if constexpr (Lazy && sizeof(Word) == 4) return below(a - b + prime, prime);
    return a - b + (a < b ? prime : 0);
  }
};
