// The shapes of the tables of fields and of modular arithmetics, which the generator renders.
#pragma once

#include <array>
#include <string_view>

#include "natural.h"

namespace cubutterfly {

struct FieldInfo {
  std::string_view name;
  Natural prime, generator;
  Natural root_base;  // the root of order N is its power (p - 1) / N
  bool bit_reversed;  // its default order
  bool incomplete;    // a negacyclic transform may stop one stage short
};

enum class Arithmetic {
  kFourSpareBits,
  kTwoSpareBits,
  kOneSpareBit,
  kMontgomery,
  kDoubles,
  kGoldilocks,
  kLimbs
};

struct ArithmeticInfo {
  Arithmetic kind;
  uint32_t word_bits, prime_bits;
  uint64_t only_prime;  // 0 if it takes any
  bool needs_fast_doubles;
};

}  // namespace cubutterfly
