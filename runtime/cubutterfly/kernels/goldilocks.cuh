// The NTT modulo p = 2^64 - 2^32 + 1. Since 1 / p is 2^32 + 1 modulo 2^64, Montgomery's reduction
// takes shifts and sums where another prime takes two products, and a twiddle is one word.
#pragma once

#include "residues.cuh"

template <bool Several>
struct Goldilocks : Residues<u64, false, Several> {
  using Base = Residues<u64, false, Several>;
  using Value = typename Base::Value;
  using Twiddle = Value;
  static constexpr u64 kPrime = 0xffffffff00000001;

  DEVICE Goldilocks(const Arguments& arguments, u32 number) : Base(arguments, number) {
    this->prime = kPrime;
  }

  // Takes any word, and gives a result in [0, p).
  DEVICE Value multiply(Value value, Value factor) const {
    const u128 product = u128{value.part[0]} * factor.part[0];
    const auto low = bit_cast<Halves<2>>(static_cast<u64>(product));
    // The quotient m is (low.half[0], upper), and the high word of m p is m - upper - carry.
    Carry carry;
    const u32 upper = carry.start_sum(low.half[0], low.half[1]);
    const u32 excess = carry.end_sum(upper, 0);
    const Halves<2> quotient{{low.half[0], upper}};
    return {{difference(static_cast<u64>(product >> 64), bit_cast<u64>(quotient) - excess)}};
  }

  DEVICE Value filter(Value value, Value spectrum) const {
    return multiply(value, multiply(spectrum, {{this->turn_scale}}));
  }

  template <RadixTwoStage>
  DEVICE void step(Value& low, Value& high, Twiddle twiddle, bool trivial) const {
    const u64 a = low.part[0], y = (trivial ? high : multiply(high, twiddle)).part[0];
    low = {{difference(a, kPrime - y)}};
    high = {{difference(a, y)}};
  }

 private:
  // Adding p is subtracting 2^32 - 1, which is the borrow itself as a mask.
  static DEVICE u64 difference(u64 a, u64 b) {
    Halves<2> result;
    const u32 mask = subtract_halves(result, bit_cast<Halves<2>>(a), bit_cast<Halves<2>>(b));
    return bit_cast<u64>(result) - mask;
  }
};
