// Primes and roots of unity of up to 64 bits.
#pragma once

#include <cstdint>

namespace cubutterfly {

bool is_prime(uint64_t number);

// Whether `value` has exactly that multiplicative order. The order is factored by trial division.
bool has_order(uint64_t value, uint64_t order, uint64_t prime);

// The API's R(order): c^((p - 1) / order) for the least c >= 2 that gives exactly that order,
// which must divide p - 1.
uint64_t default_root(uint64_t order, uint64_t prime);

}  // namespace cubutterfly
