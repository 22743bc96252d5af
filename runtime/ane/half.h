// IEEE binary16 numbers, as their bits.
#pragma once

#include <bit>
#include <cstdint>

namespace ane {

using Half = uint16_t;

inline constexpr float kLargestHalf = 65504;

inline float to_float(Half half) {
  const uint32_t sign = uint32_t(half & 0x8000) << 16, magnitude = half & 0x7fff;
  if (magnitude >= 0x7c00) return std::bit_cast<float>(sign | 0x7f800000 | magnitude << 13);
  const uint32_t bits = magnitude < 0x400 ? std::bit_cast<uint32_t>(float(magnitude) * 0x1p-24f)
                                          : (magnitude << 13) + ((127 - 15) << 23);
  return std::bit_cast<float>(sign | bits);
}

// Rounds to nearest, ties to even.
inline Half to_half(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value), magnitude = bits & 0x7fffffff;
  const Half sign = bits >> 16 & 0x8000;
  if (magnitude > 0x7f800000) return sign | 0x7e00;
  if (magnitude >= std::bit_cast<uint32_t>(0x1p16f)) return sign | 0x7c00;
  if (magnitude < std::bit_cast<uint32_t>(0x1p-14f)) {
    // Beside 0.5, a float's last bit is worth the smallest subnormal half, so the sum rounds.
    return sign | Half(std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f));
  }
  const uint32_t rebiased = magnitude - ((127 - 15) << 23);
  return sign | (rebiased + 0xfff + (magnitude >> 13 & 1)) >> 13;
}

}  // namespace ane
