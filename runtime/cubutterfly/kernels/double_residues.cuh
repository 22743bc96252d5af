// The NTT in doubles, for primes under 2^50 on cards with fast FP64.
//
// The bits of an integer x below 2^53 are also those of the double x 2^-1074, which a GPU handles
// at full speed. So a residue needs no conversion, and its product with a fraction comes out
// rounded to an integer. Within a transform residues have a sign, and stay under 6p:
// generator/butterfly/arithmetics.py derives that.
#pragma once

#include "residues.cuh"

template <bool Several>
struct DoubleResidues : Residues<u64, false, Several, 2, true> {
  using Base = Residues<u64, false, Several, 2, true>;
  using Value = typename Base::Value;
  using Twiddle = Vector<double, 2>;  // w between -p/2 and p/2, and w / p
  static constexpr bool kMultipliesAnyWord = false;

  double modulus, reciprocal;

  DEVICE DoubleResidues(const Arguments& arguments, u32 number)
      : Base(arguments, number),
        modulus(widened(this->prime)),
        reciprocal(this->chosen->reciprocal) {}

  // The factor is a plain residue, and so is the result.
  DEVICE Value multiply(Value value, Value factor) const {
    const double x = bit_cast<double>(value), w = widened(factor.part[0]);
    return plain(product(x, w, x * w * reciprocal));
  }

  DEVICE Value filter(Value value, Value spectrum) const {
    return multiply(value, Base::multiply(spectrum, {{this->turn_scale}}));
  }

  template <RadixTwoStage S>
  DEVICE void step(Value& low, Value& high, Twiddle twiddle, bool trivial) const {
    const double a = bit_cast<double>(low), b = bit_cast<double>(high);
    const double x = !S.first && S.number == 0 ? centred(a) : a;
    const double y = !trivial       ? product(b, twiddle.part[0], b * twiddle.part[1])
                     : S.number < 2 ? b
                                    : centred(b);
    low = bit_cast<Value>(x + y);
    high = bit_cast<Value>(x - y);
  }

  template <u32 Halvings>
  DEVICE Value reduce(Value value) const {
    return Base::template reduce<Halvings>(plain(bit_cast<double>(value)));
  }

 private:
  // An integer below 2^52 as the double of that value.
  static DEVICE double widened(u64 integer) {
    return bit_cast<double>(integer | 0x4330000000000000) - 0x1p52;
  }

  // x w - quotient p, exactly: the second term is what rounding took from x w.
  DEVICE double product(double x, double w, double quotient) const {
    const double rounded = x * w;
    return multiply_add(-quotient, modulus, rounded) + multiply_add(x, w, -rounded);
  }

  // Within little more than p / 2 of zero, and never -0.
  DEVICE double centred(double x) const { return multiply_add(-(x * reciprocal), modulus, x); }

  DEVICE Value plain(double x) const {
    constexpr u64 kSign = u64{1} << 63;
    const u64 bits = bit_cast<u64>(centred(x));
    return {{bits >= kSign ? this->prime + kSign - bits : bits}};
  }
};
