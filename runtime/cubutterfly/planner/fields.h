// What only the host computes in each field of planner/table_fields.cuh: the seeds of the tables.
#pragma once

#include <cmath>
#include <numbers>
#include <type_traits>
#include <vector>

#include "modular.h"
#include "planner/table_fields.cuh"

namespace cubutterfly {

// exp(-2 pi i / order), or else the residue `value`.
struct RootOfUnity {
  u64 order, value = 0;
  bool operator==(const RootOfUnity&) const = default;
};

template <class Wide>
struct ComplexField : table::ComplexNumbers<Wide> {
  using Portable = table::ComplexNumbers<Wide>;
  using Element = typename Portable::Element;
  static constexpr bool kModular = false, kSingle = std::is_same_v<Wide, double>;
  using Real = std::conditional_t<kSingle, double, long double>;
  static constexpr const char* kPortableName =
      kSingle ? "ComplexNumbers<double>" : "ComplexNumbers<table::DoubleDouble>";
  static constexpr u32 kProductCost = kSingle ? 1 : 4;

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

// 1 / odd modulo 2^64. Each Newton step doubles the bits that are right.
constexpr u64 word_inverse(u64 odd) {
  u64 inverse = odd;
  for (int step = 0; step < 5; ++step) inverse *= 2 - odd * inverse;
  return inverse;
}

template <class Word>
struct PrimeField : table::PrimeResidues<Word> {
  using Portable = table::PrimeResidues<Word>;
  using Element = Word;
  static constexpr bool kModular = true;
  static constexpr const char* kPortableName =
      sizeof(Word) == 4 ? "PrimeResidues<u32>" : "PrimeResidues<u64>";
  static constexpr u32 kProductCost = 1;

  explicit PrimeField(u64 prime)
      : Portable{static_cast<Word>(prime), static_cast<Word>(word_inverse(prime))} {}

  Element element(u64 residue) const {
    return static_cast<Word>((uint128_t{residue} << 8 * sizeof(Word)) % this->prime);
  }

  Element reciprocal(u64 count) const {
    return element(invert_mod(count % this->prime, this->prime));
  }

  // Of root^step.
  std::vector<Element> powers(RootOfUnity root, u64 step, u64 count) const {
    const Element base = element(power_mod(root.value, step, this->prime));
    std::vector<Element> list(count, element(1));
    for (u64 i = 1; i < count; ++i) list[i] = this->multiply(list[i - 1], base);
    return list;
  }
};

}  // namespace cubutterfly
