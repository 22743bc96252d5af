// The algebra of ops that apply a complex matrix of the caller's on each index bit.
#pragma once

#include "bitwise.cuh"
#include "complex_algebra.cuh"

template <class Op, class StoredWord>
struct ComplexBitwise : ComplexAlgebra<StoredWord> {
  using Base = ComplexAlgebra<StoredWord>;
  using Base::Base;
  using Base::tables;
  using typename Base::Value;

  template <Round R>
  DEVICE u32 load_twiddles(u32, u32) const {
    return 0;
  }

  template <Round R>
  DEVICE void butterfly(Value (&values)[R.radix], u32) const {
#pragma unroll
    for (int stage = 0; stage < static_cast<int>(log2_of(R.radix)); ++stage) {
      const Value* entries = table_at<Value>(tables, R.table) + 4 * stage;
      const Matrix<Value> matrix{load_entry(entries), load_entry(entries + 1),
                                 load_entry(entries + 2), load_entry(entries + 3)};
      const u32 distance = 1u << stage;
#pragma unroll
      for (u32 a = 0; a < R.radix; ++a) {
        if ((a & distance) != 0) continue;
        Op::template step<R.inverse>(values[a], values[a + distance], matrix);
      }
    }
  }
};
