// The algebra of the FFT.
#pragma once

#include "complex_algebra.cuh"
#include "factors.cuh"

template <class StoredWord>
struct Fourier : ComplexAlgebra<StoredWord> {
  using Base = ComplexAlgebra<StoredWord>;
  using Base::Base;
  using Base::tables;
  using typename Base::Value;

  template <Round R>
  struct Twiddles {
    static constexpr u32 kRows = twiddle_rows(R.radix);
    Value own[kRows + 1], carried[kRows + 1];
  };

  template <Round R>
  DEVICE Twiddles<R> load_twiddles(u32 butterfly, u32 prefix) const {
    Twiddles<R> twiddles;
    if constexpr (R.done > 1) {
      const Value* column = opaque(table_at<Value>(tables, R.table) + butterfly / R.below % R.done);
#pragma unroll
      for (u32 row = 0; row < Twiddles<R>::kRows; ++row) {
        twiddles.own[row] = load_entry(column + row * R.done);
      }
    }
    if constexpr (R.carried.table != kNoTable) {
#pragma unroll
      for (u32 row = 0; row < Twiddles<R>::kRows; ++row) {
        twiddles.carried[row] = load_factor<R.carried, Twiddles<R>::kRows>(*this, prefix, 0, row);
      }
    }
    return twiddles;
  }

  // Such a butterfly can take a scale into its twiddles, with fewer products than its results need.
  template <Round R>
  static constexpr bool kTakesScale = is_binary(R.radix) && R.radix > 2 &&
                                      (R.done > 1 || R.carried.table != kNoTable);

  template <Round R, class Scale = NoScale>
  DEVICE void butterfly(Value (&values)[R.radix], const Twiddles<R>& twiddles,
                        Scale scale = {}) const {
    constexpr bool kOwn = R.done > 1, kCarried = R.carried.table != kNoTable;
    // Exchanging real and imaginary parts turns a forward DFT into an inverse one, for free.
    if constexpr (R.inverse) exchange_parts(values);
    if constexpr (kOwn && kCarried) {
      Value powers[Twiddles<R>::kRows];
#pragma unroll
      for (u32 row = 0; row < Twiddles<R>::kRows; ++row) {
        powers[row] = twiddles.own[row] * twiddles.carried[row];
      }
      twiddle_and_transform(values, powers, scale);
    } else if constexpr (kOwn || kCarried) {
      twiddle_and_transform(values, kOwn ? twiddles.own : twiddles.carried, scale);
    } else if constexpr (R.radix > 1) {
      Codelet<R.radix>::run(values);
    }
    if constexpr (R.inverse) exchange_parts(values);
  }

 private:
  template <u32 Radix, class Scale>
  static DEVICE void twiddle_and_transform(Value (&values)[Radix], const Value* powers,
                                           Scale scale) {
    if constexpr (is_binary(Radix)) {
      Codelet<Radix>::run(values, powers, scale);
    } else {
      constexpr u32 kLow = low_powers(Radix);
#pragma unroll
      for (u32 i = 1; i < Radix; ++i) {
        const u32 low = i % kLow, high = i / kLow;
        values[i] = values[i] * (high == 0  ? powers[low - 1]
                                 : low == 0 ? powers[kLow - 2 + high]
                                            : powers[kLow - 2 + high] * powers[low - 1]);
      }
      Codelet<Radix>::run(values);
    }
  }

  template <u32 Count>
  static DEVICE void exchange_parts(Value (&values)[Count]) {
#pragma unroll
    for (u32 i = 0; i < Count; ++i) values[i] = {{values[i].part[1], values[i].part[0]}};
  }
};
