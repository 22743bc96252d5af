// The arithmetic in which tables are computed, by the host and the GPU alike: complex numbers of
// twice the precision that they are stored in, and residues.
#pragma once

#ifndef KERNEL  // a kernel's headers lie in one folder
#include "kernels/limbs.cuh"
#else
#include "limbs.cuh"
#endif

namespace table {

// How an entry is stored. A factor that is a residue is in Montgomery form, unless it is plain.
enum class Form {
  kFactor,
  kPlainFactor,
  kTwiddle,
  kLazyTwiddle,
  kSplitTwiddle,
  kDoubleTwiddle,
  kUnrounded
};

// A number as two doubles. In a sum, `high` is the double that is nearest to it.
struct DoubleDouble {
  double high, low;
};

// Also adds `rest`, which is no more than a few rounding errors of the other two.
PORTABLE DoubleDouble exact_sum(double a, double b, double rest) {
  const double sum = a + b, from_b = sum - a;
  const double low = (a - (sum - from_b)) + (b - from_b) + rest, high = sum + low;
  return {high, low - (high - sum)};
}

PORTABLE DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
  return exact_sum(a.high, b.high, a.low + b.low);
}

PORTABLE DoubleDouble operator-(DoubleDouble a) { return {-a.high, -a.low}; }

PORTABLE DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
#ifdef __CUDACC__
  // NVRTC would fuse a plain product into the sum that follows, which needs it rounded.
  const double high = __dmul_rn(a.high, b.high), error = __fma_rn(a.high, b.high, -high);
#else
  const double high = a.high * b.high, error = __builtin_fma(a.high, b.high, -high);
#endif
  return {high, error + (a.high * b.low + a.low * b.high)};
}

PORTABLE float rounded(double value) { return static_cast<float>(value); }
PORTABLE double rounded(DoubleDouble value) { return value.high; }

template <class Wide>
struct ComplexNumbers {
  struct alignas(16) Element {
    Wide real, imaginary;
  };
  using Word = decltype(rounded(Wide{}));

  PORTABLE Element add(Element a, Element b) const {
    return {a.real + b.real, a.imaginary + b.imaginary};
  }

  PORTABLE Element multiply(Element a, Element b) const {
    return {a.real * b.real + -a.imaginary * b.imaginary,
            a.real * b.imaginary + a.imaginary * b.real};
  }

  static PORTABLE u32 words(Form) { return 2; }

  PORTABLE void store(Word* entry, Element value, Form) const {
    entry[0] = rounded(value.real);
    entry[1] = rounded(value.imaginary);
  }
};

PORTABLE u32 high_word(u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); }

PORTABLE u64 high_word(u64 a, u64 b) {
#ifdef __CUDACC__
  return __umul64hi(a, b);
#else
  return static_cast<u64>(__uint128_t{a} * b >> 64);
#endif
}

// Elements are in Montgomery form, and below the prime.
template <class StoredWord>
struct PrimeResidues {
  using Word = StoredWord;
  using Element = Word;

  Word prime, inverse;

  PORTABLE Element add(Element a, Element b) const { return subtract(a, prime - b); }

  PORTABLE Element multiply(Element a, Element b) const {
    return subtract(high_word(a, b), high_word(Word(a * b * inverse), prime));
  }

  static PORTABLE u32 words(Form form) {
    return form == Form::kFactor || form == Form::kPlainFactor ? 1 : 2;
  }

  PORTABLE void store(Word* entry, Element value, Form form) const {
    entry[0] = form == Form::kFactor || form == Form::kTwiddle ? value : multiply(value, 1);
    if constexpr (sizeof(Word) == sizeof(double)) {
      if (form == Form::kSplitTwiddle) {
        entry[0] = multiply(value, Word{1} << 32);
        entry[1] = value;
      }
      if (form == Form::kDoubleTwiddle) {
        const auto centred = static_cast<i64>(entry[0] - (entry[0] > prime / 2 ? prime : 0));
        entry[0] = bit_cast<Word>(static_cast<double>(centred));
        entry[1] = bit_cast<Word>(static_cast<double>(centred) / static_cast<double>(prime));
      }
    }
    if (form == Form::kTwiddle) entry[1] = value * inverse;
    // Shoup's quotient of w is (w 2^bits - value) / prime, and that division is exact.
    if (form == Form::kLazyTwiddle) entry[1] = (0 - value) * inverse;
  }

 private:
  PORTABLE Word subtract(Word a, Word b) const { return a - b + (a < b ? prime : 0); }
};

template <u32 Count>
struct WideResidues : LimbResidues<Count> {
  using Word = Limbs<Count>;
  using Element = Word;

  static PORTABLE u32 words(Form) { return 1; }
  PORTABLE void store(Word* entry, Element value, Form) const { *entry = value; }
};

}  // namespace table
