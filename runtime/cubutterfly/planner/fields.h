// What only the host computes in each field of planner/table_fields.cuh: the seeds of the tables.
#pragma once

#include <cmath>
#include <numbers>
#include <type_traits>
#include <vector>

#include "natural.h"
#include "planner/table_fields.cuh"
#include "text.h"

namespace cubutterfly {

// exp(-2 pi i / order), or else the residue `value`. A twist need be no root of unity: its `order`
// then only bounds the exponents.
struct RootOfUnity {
  u64 order;
  Natural value = 0;
  bool operator==(const RootOfUnity&) const = default;
};

template <class Wide>
struct ComplexField : table::ComplexNumbers<Wide> {
  using Portable = table::ComplexNumbers<Wide>;
  using Element = typename Portable::Element;
  static constexpr bool kSingle = std::is_same_v<Wide, double>;
  using Real = std::conditional_t<kSingle, double, long double>;
  static constexpr u32 kProductCost = kSingle ? 1 : 4;

  static std::string portable_name() {
    return kSingle ? "ComplexNumbers<double>" : "ComplexNumbers<table::DoubleDouble>";
  }

  Element element(Real real, Real imaginary) const { return {widen(real), widen(imaginary)}; }
  Element reciprocal(u64 count) const { return element(Real{1} / count, 0); }

  // Of root^step. A sine costs many products, so most are the product of two that took one.
  std::vector<Element> powers(RootOfUnity root, u64 step, u64 count) const {
    constexpr u64 kRun = 16;
    std::vector<Element> list(count);
    for (u64 i = 0; i < count; ++i) {
      list[i] = i < kRun || i % kRun == 0 ? power(root, i * step)
                                          : this->multiply(list[i - i % kRun], list[i % kRun]);
    }
    return list;
  }

 private:
  static Wide widen(Real value) {
    const auto high = static_cast<double>(value);
    if constexpr (kSingle) {
      return high;
    } else {
      return {high, static_cast<double>(value - high)};
    }
  }

  // Whole quarter turns come off first, so that 1, i, -1 and -i are exact.
  Element power(RootOfUnity root, u64 exponent) const {
    const u64 quarters = 4 * exponent / root.order, rest = 4 * exponent % root.order;
    const Real angle = std::numbers::pi_v<Real> / 2 * rest / root.order;
    Element value = element(std::cos(angle), -std::sin(angle));
    for (u64 turn = 0; turn < quarters % 4; ++turn) value = {value.imaginary, -value.real};
    return value;
  }
};

template <class Word>
struct WordElements : table::PrimeResidues<Word> {
  using Portable = table::PrimeResidues<Word>;
  static constexpr u32 kProductCost = 1;

  explicit WordElements(const Natural& prime)
      : Portable{static_cast<Word>(prime.limb(0)), static_cast<Word>(word_inverse(prime.limb(0)))} {
  }

  static std::string portable_name() { return text("PrimeResidues<u", 8 * sizeof(Word), ">"); }

  Word element(const Natural& residue) const {
    return static_cast<Word>((uint128_t{residue.limb(0)} << 8 * sizeof(Word)) % this->prime);
  }
};

template <u32 Count>
struct LimbElements : table::WideResidues<Count> {
  using Portable = table::WideResidues<Count>;
  static constexpr u32 kProductCost = Count * Count;

  explicit LimbElements(const Natural& prime) : LimbElements(WideModulus<Count>(prime)) {}

  static std::string portable_name() { return text("WideResidues<", Count, ">"); }

  Limbs<Count> element(const Natural& residue) const { return modulus_.entered(residue); }

 private:
  explicit LimbElements(const WideModulus<Count>& modulus) : Portable{modulus}, modulus_(modulus) {}

  WideModulus<Count> modulus_;
};

// `Elements` is one of the two above.
template <class Elements>
struct PrimeField : Elements {
  using Element = typename Elements::Element;

  Natural modulus;

  explicit PrimeField(const Natural& prime) : Elements(prime), modulus(prime) {}

  Element reciprocal(u64 count) const { return this->element(invert_mod(count, modulus)); }

  // Of root^step.
  std::vector<Element> powers(RootOfUnity root, u64 step, u64 count) const {
    const Element base = this->element(power_mod(root.value, step, modulus));
    std::vector<Element> list(count, this->element(1));
    for (u64 i = 1; i < count; ++i) list[i] = this->multiply(list[i - 1], base);
    return list;
  }
};

}  // namespace cubutterfly
