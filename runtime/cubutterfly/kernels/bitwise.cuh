// The algebra of ops that apply a 2x2 step on each index bit.
#pragma once

#include "description.cuh"
#include "values.cuh"

template <class Number>
struct Matrix {
  Number m00, m01, m10, m11;
};

template <class Number>
DEVICE Number larger(Number a, Number b) {
  return a > b || a != a ? a : b;
}

template <class Number>
DEVICE Number smaller(Number a, Number b) {
  return a < b || a != a ? a : b;
}

// The signs of a Hadamard matrix, or of its transpose, four columns to a digit. generated/cuda/
// specialises it for Paley's matrices, and a kernel's own source for any other.
template <u32 Order>
struct Paley;

// A value is `Elements` neighbours, so the lowest stages need no exchange.
template <class Op, class StoredWord, u32 Elements>
struct Bitwise {
  using Word = StoredWord;
  using Number = typename Computed<Word>::Number;
  using Value = Vector<Number, Elements>;
  static constexpr u32 kParts = Elements;
  static constexpr u32 kElements = Elements;
  static constexpr bool kModular = false;

  const unsigned char* tables;

  DEVICE Bitwise(const Arguments& arguments, u32) : tables(arguments.tables) {}

  DEVICE Value filter(Value value, Value spectrum) const {
#pragma unroll
    for (u32 e = 0; e < Elements; ++e) value.part[e] *= spectrum.part[e];
    return value;
  }

  // Divides wrapping integers, which it reads as signed.
  template <u32 Halvings>
  DEVICE Value reduce(Value value) const {
    constexpr Number kSignBit = Number{1} << (8 * sizeof(Number) - 1);
#pragma unroll
    for (u32 i = 0; i < kParts; ++i) {
      value.part[i] = ((value.part[i] ^ kSignBit) >> Halvings) - (kSignBit >> Halvings);
    }
    return value;
  }

  template <Round R>
  DEVICE u32 load_twiddles(u32, u32) const {
    return 0;
  }

  template <Round R>
  DEVICE void butterfly(Value (&values)[R.radix], u32) const {
    constexpr bool kPaley = !is_binary(R.radix) || R.by_matrix;
    constexpr u32 kInnerStages = R.inner ? log2_of(Elements) : 0;
    constexpr u32 kStages = kInnerStages + (kPaley ? 0 : log2_of(R.radix));
#pragma unroll
    for (int stage = 0; stage < static_cast<int>(kStages); ++stage) {
      Matrix<Number> matrix{};
      if constexpr (R.table != kNoTable) {
        const auto* rows = table_at<Vector<Number, 2>>(tables, R.table) + 2 * stage;
        const auto top = load_entry(rows), bottom = load_entry(rows + 1);
        matrix = {top.part[0], top.part[1], bottom.part[0], bottom.part[1]};
      }
      const u32 distance = (R.inner ? 1 : Elements) << stage;
#pragma unroll
      for (u32 a = 0; a < R.radix * Elements; ++a) {
        if ((a & distance) != 0) continue;
        const u32 b = a + distance;
        Op::template step<R.inverse>(values[a / Elements].part[a % Elements],
                                     values[b / Elements].part[b % Elements], matrix);
      }
    }
    if constexpr (kPaley) {
#pragma unroll
      for (u32 e = 0; e < Elements; ++e) multiply_by_paley<R.inverse>(values, e);
    }
  }

 private:
  template <bool Transposed, u32 Order>
  static DEVICE void multiply_by_paley(Value (&values)[Order], u32 e) {
    Number rows[Order];
    add_groups<Transposed, 0>(values, e, rows);
#pragma unroll
    for (u32 row = 0; row < Order; ++row) values[row].part[e] = rows[row];
  }

  // Four inputs have only eight signed sums up to negation, and all the rows share them. This
  // recurs, since NVRTC does not unroll a loop over the groups of a large order, whatever it is
  // told.
  template <bool Transposed, u32 Group, u32 Order>
  static DEVICE void add_groups(const Value (&values)[Order], u32 e, Number (&rows)[Order]) {
    const Value* x = values + 4 * Group;
    const Number low[2] = {x[0].part[e] + x[1].part[e], x[0].part[e] - x[1].part[e]};
    const Number high[2] = {x[2].part[e] + x[3].part[e], x[2].part[e] - x[3].part[e]};
#pragma unroll
    for (u32 row = 0; row < Order; ++row) {
      const u32 minus = Paley<Order>::template signs<Transposed>(row, Group);
      const Number a = (minus ^ minus >> 1) & 1 ? low[1] : low[0];
      const Number b = (minus >> 2 ^ minus >> 3) & 1 ? high[1] : high[0];
      const Number sum = (minus ^ minus >> 2) & 1 ? a - b : a + b;
      const Number term = minus & 1 ? -sum : sum;
      rows[row] = Group == 0 ? term : rows[row] + term;
    }
    if constexpr (Group + 1 < Order / 4) add_groups<Transposed, Group + 1>(values, e, rows);
  }
};
