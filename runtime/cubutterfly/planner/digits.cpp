#include "planner/digits.h"

#include <bit>
#include <cmath>
#include <limits>

namespace cubutterfly {
namespace {

constexpr u32 kMaxDigits = 5;
constexpr double kCostOfDoubling = 40;

double excess(double wanted, double allowed) {
  return kCostOfDoubling * std::max(0.0, std::log2(wanted / allowed));
}

// Only a plain cyclic transform reads columns in both passes. The others' low digit is a row.
bool low_digit_is_row(const Design& design, const Axis& axis) {
  return !design.cyclic() || axis.method != Method::kDirect || design.workload.spectra != 0;
}

double split_cost(const Design& design, const Axis& axis, u64 high, u64 low) {
  const bool row = low_digit_is_row(design, axis);
  const double run = design.run_values();
  if (std::max(high, low) > design.most_values()) return std::numeric_limits<double>::infinity();
  double cost = lane_radices(design, high).cost + lane_radices(design, low).cost;
  if (design.variant.skeleton == Skeleton::kCluster) {
    const u32 blocks = cluster_blocks(design, high * low);
    for (const u64 lanes : {high, low}) cost += 2 * excess(round_up(lanes, blocks), lanes);
    cost += excess(run, divide_up(low, blocks)) + (row ? 0 : excess(run, divide_up(high, blocks)));
  } else {
    cost += excess(high * run, design.tile_values()) + excess(run, low);
    cost += excess(low * (row ? 1 : run), design.tile_values());
    // A short row needs rounds that only stage it.
    if (row) cost += excess(run * design.thread_values(), low) / 2;
  }
  // Among equals: balanced columns, or the longest row.
  return cost +
         0.5 * (row ? std::log2(high) : std::abs(std::log2(1.0 * high / low)) + 0.1 * (high < low));
}

}  // namespace

Radices lane_radices(const Design& design, u64 size) {
  if (design.workload.op->ring == Ring::kComplex) {
    return codelet_radices(size, design.thread_values());
  }
  const u64 odd = size >> std::countr_zero(size);
  const u64 paley =
      odd == 1 ? 1 : std::ranges::min(design.workload.op->paley_orders, {}, [&](u32 order) {
        return order >> std::countr_zero(order) == odd ? order : ~0u;
      });
  Radices radices = binary_radices(size / paley, design.thread_values());
  if (paley > 1) radices.list.insert(radices.list.begin(), paley);
  return radices;
}

u64 bluestein_size(const Design& design, u64 length) {
  const u64 least = 2 * length - 1;
  u64 best = std::bit_ceil(least);
  if (design.modular()) return best;
  const auto cost = [&](u64 size) { return size * (lane_radices(design, size).cost + 20); };
  for (const u64 odd : {3, 5, 7, 9, 15, 21, 25, 27, 45, 75, 81, 135}) {
    const u64 size = odd * std::bit_ceil(divide_up(least, odd));
    if (size < std::bit_ceil(least) && cost(size) < cost(best)) best = size;
  }
  return best;
}

u32 cluster_blocks(const Design& design, u64 values) {
  if (design.variant.skeleton != Skeleton::kCluster) return 1;
  const u64 wanted = std::bit_ceil(divide_up(values, design.tile_values() * 5 / 4));
  return static_cast<u32>(std::min<u64>(std::max<u64>(wanted, 2), design.device.max_cluster));
}

u32 count_digits(const Design& design, const Axis& axis) {
  const double column = std::max(2.0, 1.25 * design.tile_values() / design.run_values());
  double reach = column * (low_digit_is_row(design, axis) ? design.tile_values() : column);
  u32 count = 2;
  for (; reach < axis.size && count < kMaxDigits; ++count) reach *= column;
  return count;
}

std::vector<u32> choose_digits(const Design& design, const Axis& axis, u32 count) {
  std::vector<u32> digits;
  u64 rest = axis.size;
  for (; count > 1; --count) {
    // The low digit takes a whole tile if it is a row, and the columns share the remainder.
    const bool row = low_digit_is_row(design, axis);
    const double share = row ? std::pow(1.0 * rest / design.tile_values(), 1.0 / (count - 1))
                             : std::pow(rest, 1.0 / count);
    u64 best = 0;
    double best_cost = std::numeric_limits<double>::infinity();
    for (const u64 digit : divisors_of(rest)) {
      if (digit == 1 || digit == rest || (digits.empty() && digit % axis.paley != 0)) continue;
      if (digit > design.most_values()) break;
      const double cost = count == 2 ? split_cost(design, axis, digit, rest / digit)
                                     : std::abs(std::log2(digit / share));
      if (cost < best_cost) best = digit, best_cost = cost;
    }
    if (best == 0) return {};
    digits.push_back(static_cast<u32>(best));
    rest /= best;
  }
  digits.push_back(static_cast<u32>(rest));
  return digits;
}

}  // namespace cubutterfly
