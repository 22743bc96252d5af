#include "digest.h"

#include <cstring>
#include <random>

namespace ane {
namespace {

constexpr uint64_t kPrime = (uint64_t{1} << 61) - 1;
constexpr size_t kCoefficientBytes = 7;

using TwoWords = std::array<uint64_t, 2>;

// One step of Horner's rule. Values stay below 2^62, and need not be fully reduced.
void absorb(TwoWords& values, const TwoWords& points, uint64_t coefficient) {
  for (size_t index = 0; index < values.size(); ++index) {
    const __uint128_t product = __uint128_t(values[index]) * points[index];
    const uint64_t sum = (uint64_t(product) & kPrime) + uint64_t(product >> 61) + coefficient;
    values[index] = (sum & kPrime) + (sum >> 61);
  }
}

}  // namespace

TwoWords Digest::random_points() {
  static const TwoWords points = [] {
    std::random_device source;
    std::uniform_int_distribution<uint64_t> draw(2, kPrime - 1);
    return TwoWords{draw(source), draw(source)};
  }();
  return points;
}

Digest Digest::repeatable() {
  Digest digest;
  digest.points_ = {0x1e3779b97f4a7c15, 0x0a09e667f3bcc909};
  return digest;
}

void Digest::add(uint64_t number) {
  absorb(values_, points_, number >> 32);
  absorb(values_, points_, number & 0xffffffff);
}

void Digest::add(std::span<const std::byte> bytes) {
  add(bytes.size());
  const TwoWords points = points_;
  TwoWords values = values_;
  uint64_t word = 0;
  for (; bytes.size() >= sizeof word; bytes = bytes.subspan(kCoefficientBytes)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    absorb(values, points, word & ((uint64_t{1} << 8 * kCoefficientBytes) - 1));
  }
  for (std::byte last : bytes) absorb(values, points, uint64_t(last));
  values_ = values;
}

}  // namespace ane
