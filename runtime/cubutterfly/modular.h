// Host arithmetic modulo a number of up to 64 bits.
#pragma once

#include <cstdint>

namespace cubutterfly {

using uint128_t = __uint128_t;

constexpr uint64_t multiply_mod(uint64_t a, uint64_t b, uint64_t modulus) {
  return static_cast<uint64_t>(uint128_t{a} * b % modulus);
}

constexpr uint64_t power_mod(uint64_t base, uint64_t exponent, uint64_t modulus) {
  uint64_t result = 1 % modulus;
  for (; exponent != 0; exponent /= 2, base = multiply_mod(base, base, modulus)) {
    if (exponent % 2 != 0) result = multiply_mod(result, base, modulus);
  }
  return result;
}

constexpr uint64_t invert_mod(uint64_t value, uint64_t prime) {
  return power_mod(value, prime - 2, prime);
}

}  // namespace cubutterfly
