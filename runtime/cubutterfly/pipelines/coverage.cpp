// Checks that `store` writes each element of its arrays exactly once.
//
// It does if the sum of x^e, over the number e of every element that is written, is the polynomial
// 1 + x + x^2 and so on. A lattice's share of that is a product of geometric series, so the two are
// compared without visiting the elements: at x = 1, and at three more points modulo a prime. For
// 2^40 elements, two different polynomials agree at three arbitrary points one time in 2^72.

#include <algorithm>
#include <bit>
#include <utility>

#include "modular.h"
#include "pipelines/lattices.h"

namespace cubutterfly::pipelines {
namespace {

constexpr uint64_t kPrime = ~uint64_t{0} - 58;
// 1, and the first bits of the square roots of 2, 3 and 5.
constexpr uint64_t kPoints[] = {1, 0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b};

using Tally = std::array<uint64_t, std::size(kPoints)>;  // the first entry counts the writes

uint64_t add_residues(uint64_t a, uint64_t b) { return (uint128_t{a} + b) % kPrime; }

// The sum of the first `count` powers, by doubling.
uint64_t geometric_sum(uint64_t ratio, uint64_t count) {
  uint64_t sum = 0, next = 1;
  for (int bit = std::bit_width(count); bit-- > 0;) {
    sum = add_residues(sum, multiply_mod(sum, next, kPrime));
    next = multiply_mod(next, next, kPrime);
    if ((count >> bit & 1) == 0) continue;
    sum = add_residues(sum, next);
    next = multiply_mod(next, ratio, kPrime);
  }
  return sum;
}

// Adds the lattice's elements from `first` to before `end`.
void count_in(Tally& tally, const Lattice& lattice, int64_t first, int64_t end) {
  const auto span = [](const Lattice::Steps& steps) { return steps.size * (steps.count - 1); };
  int64_t last = lattice.first;
  for (const Lattice::Steps& steps : lattice.steps) last += span(steps);
  if (last < first || lattice.first >= end) return;
  if (lattice.first < first || last >= end) {
    Lattice half = lattice;
    Lattice::Steps& widest = *std::ranges::max_element(half.steps, {}, span);
    const int64_t count = std::exchange(widest.count, widest.count / 2);
    count_in(tally, half, first, end);
    half.first += widest.size * widest.count;
    widest.count = count - widest.count;
    return count_in(tally, half, first, end);
  }
  for (size_t place = 0; const uint64_t x : kPoints) {
    uint64_t share = power_mod(x, lattice.first, kPrime);
    for (const auto [size, count] : lattice.steps)
      share = multiply_mod(share, geometric_sum(power_mod(x, size, kPrime), count), kPrime);
    tally[place] = add_residues(tally[place], share);
    ++place;
  }
}

Tally tally_of(const std::vector<Lattice>& lattices, int64_t first, int64_t end) {
  Tally tally{};
  for (const Lattice& lattice : lattices) count_in(tally, lattice, first, end);
  return tally;
}

bool has_each_once(const std::vector<Lattice>& lattices, int64_t first, int64_t end) {
  return tally_of(lattices, first, end) == tally_of({{first, {{1, end - first}}}}, first, end);
}

// It works up from 0, since lattices that overlap much are slow to cut.
int64_t first_wrong_element(const std::vector<Lattice>& lattices) {
  int64_t first = 0, width = 1;
  for (; has_each_once(lattices, first, first + width); width *= 2) first += width;
  while ((width /= 2) > 0) {
    if (has_each_once(lattices, first, first + width)) first += width;
  }
  return first;
}

}  // namespace

void prove_coverage(const Binding& binding) {
  const Program& program = binding.program;
  for (size_t array = 0; array < program.arrays.size(); ++array) {
    const bool is_reduced = std::ranges::count(program.reductions, array, &Write::array) != 0;
    if (program.arrays[array].role == Role::kInput || is_reduced) continue;
    const std::vector<int64_t>& extents = binding.arrays[array].extents;
    if (std::ranges::count(extents, 0) != 0) continue;
    int64_t elements = 1;
    for (const int64_t extent : extents) elements *= extent;
    const std::vector<Lattice> lattices = written_lattices(binding, array);
    if (has_each_once(lattices, 0, elements)) continue;

    int64_t number = first_wrong_element(lattices);
    const uint64_t times = tally_of(lattices, number, number + 1).front();
    std::vector<int64_t> subscripts(extents.size());
    for (size_t axis = extents.size(); axis-- > 0; number /= extents[axis])
      subscripts[axis] = number % extents[axis];
    binding.refuse("writes ", program.arrays[array].name, "[", join(subscripts, ", "), "] ", times,
                   " times, not once");
  }
}

}  // namespace cubutterfly::pipelines
