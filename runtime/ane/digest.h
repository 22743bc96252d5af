// A hash of a graph and its weights, so that the cache need not keep a copy of them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace ane {

// The data are the coefficients of a polynomial modulo 2^61 - 1, evaluated at two points that each
// process draws at random. Two different inputs of 1 GiB collide with a chance below 2^-67.
class Digest {
 public:
  // With fixed points, so that it is the same in every process: a checksum for files.
  static Digest repeatable();

  void add(uint64_t number);
  // With its length, so that neighbours cannot trade bytes.
  void add(std::span<const std::byte> bytes);

  std::array<uint64_t, 2> words() const { return values_; }
  auto operator<=>(const Digest&) const = default;

 private:
  static std::array<uint64_t, 2> random_points();

  std::array<uint64_t, 2> values_{1, 1}, points_ = random_points();
};

}  // namespace ane
