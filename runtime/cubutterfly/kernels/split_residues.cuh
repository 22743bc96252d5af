// The NTT modulo a prime under 2^60, with seven multiplications a butterfly where Shoup's takes
// ten.
//
// A twiddle w is stored as w 2^32 and w 2^64, one for each half of a value. Their products add up
// to less than 2^33 p, and so need only half of Montgomery's reduction. Residues roam over
// [0, 16p), and every second stage reduces them: generator/butterfly/arithmetics.py has the bound.
#pragma once

#include "residues.cuh"

template <bool Several, bool Short>
struct SplitResidues : Residues<u64, false, Several, 2, Short> {
  using Base = Residues<u64, false, Several, 2, Short>;
  using Value = typename Base::Value;
  using Twiddle = typename Base::Twiddle;

  u64 thrice;
  u32 clearing;  // -1 / p modulo 2^32

  DEVICE SplitResidues(const Arguments& arguments, u32 number)
      : Base(arguments, number),
        thrice(this->chosen->thrice),
        clearing(-static_cast<u32>(this->inverse)) {}

  // A product adds 3p to the bound, and a twiddle of 1 doubles it.
  template <RadixTwoStage S>
  DEVICE void step(Value& low, Value& high, Twiddle twiddle, bool trivial) const {
    constexpr bool kReduces = S.first ? S.number == 4 : S.number % 2 == 0;
    const u64 p = this->prime;
    const auto held = [&](u64 x) { return kReduces ? Base::below(x, 8 * p) : x; };
    const u64 x = held(low.part[0]);
    const u64 y = trivial ? held(high.part[0]) : product(high.part[0], twiddle);
    low = {{x + y}};
    high = {{x - y + (trivial ? p << (S.number < 3 ? S.number : 3) : thrice)}};
  }

  // The result is in [0, p).
  DEVICE Value times_twiddle(Value value, const Twiddle* twiddle, u32) const {
    const u64 lazy = product(value.part[0], load_entry(twiddle));
    return {{Base::below(Base::below(lazy, 2 * this->prime), this->prime)}};
  }

  template <u32 Halvings>
  DEVICE Value reduce(Value value) const {
#pragma unroll
    for (u32 bits = 4; bits > Halvings; --bits) {
      value.part[0] = Base::below(value.part[0], this->prime << (bits - 1));
    }
    return Base::template reduce<Halvings>(value);
  }

 private:
  // Takes any word, and gives a result in [0, 3p).
  DEVICE u64 product(u64 value, Twiddle twiddle) const {
    const auto x = bit_cast<Halves<2>>(value), p = bit_cast<Halves<2>>(this->prime);
    const auto w = bit_cast<Halves<4>>(twiddle);
    auto low = bit_cast<Halves<2>>(u64{x.half[0]} * w.half[0]);
    Carry carry;
    carry.template add_product<false>(low.half[0], low.half[1], x.half[1], w.half[2]);
    u32 top = carry.end_sum(0, 0);
    const u32 quotient = low.half[0] * clearing;
    carry.template add_product<false>(low.half[0], low.half[1], quotient, p.half[0]);
    top = carry.end_sum(top, 0);
    return bit_cast<u64>(Halves<2>{{low.half[1], top}}) + u64{x.half[0]} * w.half[1] +
           u64{x.half[1]} * w.half[3] + u64{quotient} * p.half[1];
  }
};
