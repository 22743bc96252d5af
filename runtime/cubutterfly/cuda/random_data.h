// Data to time kernels on. Zeros draw less power, so they run at a clock that real data cannot
// hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

namespace cubutterfly::cuda {

// Residues of `word_bytes` each; or with a modulus of 0, floats of any format below 2 in magnitude.
inline std::vector<std::byte> random_pattern(uint64_t modulus, uint32_t word_bytes) {
  constexpr uint64_t kWithoutTopExponentBits = 0xbfff'bfff'bfff'bfff;
  std::vector<std::byte> pattern(1 << 16);
  std::mt19937_64 random;
  const size_t step = modulus != 0 ? word_bytes : sizeof(uint64_t);
  for (size_t at = 0; at < pattern.size(); at += step) {
    const uint64_t word = modulus != 0 ? random() % modulus : random() & kWithoutTopExponentBits;
    std::memcpy(&pattern[at], &word, step);
  }
  return pattern;
}

}  // namespace cubutterfly::cuda
