#include "planner/radices.h"

#include <algorithm>
#include <bit>
#include <map>

#include "catalog_tables.h"
#include "kernels/description.cuh"
#include "number_theory.h"

namespace cubutterfly {
namespace {

constexpr double kExchangeCost = 16;

// A radix past a thread's share costs registers, and one that fills it badly idles them.
double round_cost(u32 radix, u32 thread_values) {
  const u32 held = std::max(1u, thread_values * 5 / 4 / radix) * radix;
  const double misfit =
      held > thread_values ? 1.0 * held / thread_values : 1.0 * thread_values / held;
  // The last term prefers equal radices among splits that otherwise tie.
  return kExchangeCost + twiddled_cost(radix) + 8 * (misfit - 1) + 0.3 * radix;
}

}  // namespace

bool is_smooth(u64 length) {
  for (const CodeletInfo& codelet : kCodelets) {
    while (length % codelet.radix == 0) length /= codelet.radix;
  }
  return length == 1;
}

std::vector<u64> divisors_of(u64 length) {
  std::vector<u64> divisors{1};
  for (u64 prime = 2; length > 1; ++prime) {
    if (prime * prime > length) prime = length;
    const size_t known = divisors.size();
    for (size_t i = 0; length % prime == 0; length /= prime) {
      for (size_t end = i + known; i < end; ++i) divisors.push_back(divisors[i] * prime);
    }
  }
  std::ranges::sort(divisors);
  return divisors;
}

double codelet_cost(u32 radix) {
  const auto codelet = std::ranges::find(kCodelets, radix, &CodeletInfo::radix);
  return codelet == std::end(kCodelets) ? 0 : 1.0 * codelet->instructions / radix;
}

double twiddled_cost(u32 radix) {
  const auto codelet = std::ranges::find(kCodelets, radix, &CodeletInfo::radix);
  if (codelet->twiddled_instructions != 0) return 1.0 * codelet->twiddled_instructions / radix;
  return (codelet->instructions + 4.0 * (2 * (radix - 1) - power_rows(radix))) / radix;
}

const Radices& codelet_radices(u64 length, u32 thread_values) {
  thread_local std::map<std::pair<u64, u32>, Radices> known;
  if (const auto entry = known.find({length, thread_values}); entry != known.end()) {
    return entry->second;
  }
  Radices best;
  for (const CodeletInfo& codelet : kCodelets) {
    const u32 radix = codelet.radix;
    if (length % radix != 0 || (radix > thread_values * 3 / 2 && !is_prime(radix))) continue;
    const Radices& rest = codelet_radices(length / radix, thread_values);
    const double cost = rest.cost + round_cost(radix, thread_values);
    if (best.list.empty() || cost < best.cost) {
      best = {rest.list, cost};
      best.list.push_back(radix);
    }
  }
  std::ranges::sort(best.list, std::greater{});
  return known[{length, thread_values}] = std::move(best);
}

Radices binary_radices(u64 length, u32 thread_values) {
  const u32 most = std::bit_width(thread_values) - 1;
  u32 bits = std::countr_zero(length);
  Radices radices;
  for (u32 rounds = (bits + most - 1) / most; rounds > 0; --rounds) {
    const u32 taken = (bits + rounds - 1) / rounds;
    radices.list.push_back(1u << taken);
    radices.cost += kExchangeCost;
    bits -= taken;
  }
  return radices;
}

}  // namespace cubutterfly
