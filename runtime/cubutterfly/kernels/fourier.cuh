// The algebra of the FFT.
#pragma once

#include "complex.cuh"
#include "description.cuh"

template <class StoredWord>
struct Fourier {
  using Word = StoredWord;
  using Value = ValueOf<Word, 2>;
  static constexpr u32 kParts = 2;
  static constexpr u32 kElements = 1;

  const unsigned char* tables;

  DEVICE Fourier(const Arguments& arguments, u32) : tables(arguments.tables) {}

  DEVICE Value multiply(Value value, Value factor) const { return value * factor; }
  DEVICE Value filter(Value value, Value spectrum) const { return value * spectrum; }

  template <Round R>
  DEVICE void butterfly(Value (&values)[R.radix], u32 butterfly) const {
    // Exchanging real and imaginary parts turns a forward DFT into an inverse one, for free.
    if constexpr (R.inverse) exchange_parts(values);
    if constexpr (R.done > 1) {
      constexpr u32 kLow = low_powers(R.radix);
      const Value* column = opaque(table_at<Value>(tables, R.table) + butterfly % R.done);
      Value powers[power_rows(R.radix)];
#pragma unroll
      for (u32 row = 0; row < power_rows(R.radix); ++row) {
        powers[row] = load_entry(column + row * R.done);
      }
#pragma unroll
      for (u32 i = 1; i < R.radix; ++i) {
        const u32 low = i % kLow, high = i / kLow;
        values[i] = values[i] * (high == 0  ? powers[low - 1]
                                 : low == 0 ? powers[kLow - 2 + high]
                                            : powers[kLow - 2 + high] * powers[low - 1]);
      }
    }
    if constexpr (R.radix > 1) Codelet<R.radix>::run(values);
    if constexpr (R.inverse) exchange_parts(values);
  }

 private:
  template <u32 Count>
  static DEVICE void exchange_parts(Value (&values)[Count]) {
#pragma unroll
    for (u32 i = 0; i < Count; ++i) values[i] = {{values[i].part[1], values[i].part[0]}};
  }
};
