// Host arithmetic on the numbers of any field: up to 384 bits, modulo an odd prime.
#pragma once

#include <algorithm>
#include <bit>
#include <compare>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>

#include "kernels/limbs.cuh"
#include "modular.h"

namespace cubutterfly {

class Natural {
 public:
  static constexpr u32 kLimbs = 6;

  constexpr Natural(uint64_t value = 0) : limbs_{value} {}

  // From at most `kLimbs` limbs, the lowest first.
  template <class Range = std::initializer_list<uint64_t>>
  static constexpr Natural of(const Range& limbs) {
    Natural number;
    std::ranges::copy(limbs, number.limbs_);
    return number;
  }

  constexpr uint64_t limb(u32 index) const { return limbs_[index]; }
  constexpr bool bit(u32 index) const { return (limbs_[index / 64] >> index % 64 & 1) != 0; }
  constexpr u32 limb_count() const { return (bit_width() + 63) / 64; }

  constexpr u32 bit_width() const {
    for (u32 i = kLimbs; i-- > 0;) {
      if (limbs_[i] != 0) return 64 * i + static_cast<u32>(std::bit_width(limbs_[i]));
    }
    return 0;
  }

  template <u32 Count>
  Limbs<Count> low_limbs() const {
    Limbs<Count> low;
    std::copy_n(limbs_, Count, low.limb);
    return low;
  }

  constexpr bool operator==(const Natural&) const = default;

  constexpr std::strong_ordering operator<=>(const Natural& other) const {
    u32 i = kLimbs - 1;
    while (i > 0 && limbs_[i] == other.limbs_[i]) --i;
    return limbs_[i] <=> other.limbs_[i];
  }

  constexpr Natural operator-(uint64_t borrow) const {
    Natural difference = *this;
    for (uint64_t& limb : difference.limbs_) {
      const bool wraps = limb < borrow;
      limb -= borrow;
      borrow = wraps;
    }
    return difference;
  }

  constexpr Natural operator/(uint64_t divisor) const {
    Natural quotient = *this;
    quotient.divide(divisor);
    return quotient;
  }

  constexpr uint64_t operator%(uint64_t divisor) const { return Natural(*this).divide(divisor); }

 private:
  // Gives the remainder.
  constexpr uint64_t divide(uint64_t divisor) {
    uint128_t rest = 0;
    for (u32 i = limb_count(); i-- > 0; rest %= divisor) {
      rest = rest << 64 | limbs_[i];
      limbs_[i] = static_cast<uint64_t>(rest / divisor);
    }
    return static_cast<uint64_t>(rest);
  }

  uint64_t limbs_[kLimbs];
};

// In decimal, for `text`.
inline void append(std::string& to, const Natural& number) {
  if (number >= 10) append(to, number / 10);
  to += static_cast<char>('0' + number % 10);
}

// 1 / odd modulo 2^64. Each Newton step doubles the bits that are right.
constexpr uint64_t word_inverse(uint64_t odd) {
  uint64_t inverse = odd;
  for (int step = 0; step < 5; ++step) inverse *= 2 - odd * inverse;
  return inverse;
}

// Montgomery's arithmetic for a prime, with the way into its form and out again.
template <u32 Count>
class WideModulus : public LimbResidues<Count> {
 public:
  explicit WideModulus(const Natural& prime)
      : LimbResidues<Count>{prime.low_limbs<Count>(), 0 - word_inverse(prime.limb(0))} {
    for (u32 bit = 0; bit < 2 * 64 * Count; ++bit) square_ = this->add(square_, square_);
  }

  Limbs<Count> entered(const Natural& number) const {
    return this->multiply(number.low_limbs<Count>(), square_);
  }

  Natural left(const Limbs<Count>& element) const {
    return Natural::of(this->multiply(element, {{1}}).limb);
  }

 private:
  Limbs<Count> square_{{1}};  // of the radix
};

// Calls `body.operator()<Count>()` for a count of 2 to `Natural::kLimbs`.
template <u32 Count = 2>
auto with_limb_count(u32 count, auto body) {
  if constexpr (Count < Natural::kLimbs) {
    if (count > Count) return with_limb_count<Count + 1>(count, body);
  }
  return body.template operator()<Count>();
}

// Residues have no more limbs than the prime, and need not be below it.
Natural multiply_mod(const Natural& a, const Natural& b, const Natural& prime);
Natural power_mod(const Natural& base, const Natural& exponent, const Natural& prime);

inline Natural invert_mod(const Natural& value, const Natural& prime) {
  return power_mod(value, prime - 2, prime);
}

inline Natural signed_power(const Natural& base, int64_t exponent, const Natural& prime) {
  const auto size = static_cast<uint64_t>(exponent);
  return exponent < 0 ? power_mod(invert_mod(base, prime), 0 - size, prime)
                      : power_mod(base, size, prime);
}

}  // namespace cubutterfly
