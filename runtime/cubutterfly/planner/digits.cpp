#include "planner/digits.h"

#include <bit>
#include <cmath>

namespace cubutterfly {
namespace {

constexpr u32 kMaxDigits = 5;
constexpr u32 kSizeChoices = 3, kSplitChoices = 8, kBinarySplitChoices = 2, kHandoverChoices = 4;
constexpr double kCostOfDoubling = 40;
constexpr double kRelayShareOfL2 = 0.04;

// Entry `index` of the `most` cheapest. `count` grows to say how many there are.
u64 pick(const Ranking& ranking, u32 index, u32 most, u32& count) {
  most = std::min<u32>(most, ranking.size());
  count = std::max(count, most);
  return ranking[std::min(index, most - 1)].second;
}

double excess(double wanted, double allowed) {
  return kCostOfDoubling * std::max(0.0, std::log2(wanted / allowed));
}

// Only a plain cyclic transform reads columns in both passes. The others' low digit is a row.
bool low_digit_is_row(const Design& design, const Axis& axis) {
  return !design.cyclic() || axis.method != Method::kDirect || design.workload.spectra != 0;
}

double lane_cost(const Design& design, u64 size) {
  const bool complex = design.workload.op->ring == Ring::kComplex;
  return complex ? codelet_radices(size, design.thread_values()).cost
                 : lane_radices(design, size).cost;
}

double split_cost(const Design& design, const Axis& axis, u64 high, u64 low) {
  const bool row = low_digit_is_row(design, axis);
  const double run = design.run_values();
  const u64 last = low * axis.fold, last_lanes = divide_up(high, axis.fold);
  double cost = lane_cost(design, high) + lane_cost(design, last);
  if (design.variant.skeleton == Skeleton::kCluster) {
    const u32 blocks = cluster_blocks(design, high * low);
    // Its blocks' shares are narrow, so it matters more that they are aligned.
    for (const u64 lanes : {last_lanes, low}) {
      cost += excess(round_up(lanes, blocks), lanes) - std::min(std::countr_zero(lanes), 3);
    }
    cost += excess(run, divide_up(low, blocks)) +
            (row ? 0 : excess(run, divide_up(last_lanes, blocks)));
  } else {
    cost += excess(high * run, design.tile_values()) + excess(run, low);
    cost += excess(last * (row ? 1 : run), design.tile_values());
    // A short row needs rounds that only stage it.
    if (row) cost += excess(run * design.thread_values(), low) / 2;
  }
  // Powers of two fill blocks and lines of memory, and a row that turns does most of the work.
  cost -= std::min(std::countr_zero(high), 4) + std::min(std::countr_zero(low), 4);
  if (row && design.cyclic() && std::has_single_bit(low)) cost -= 20;
  // Among equals: balanced columns, or the longest row.
  return cost + 0.5 * (row ? std::log2(high)
                           : std::abs(std::log2(1.0 * high / last)) + 0.1 * (high < last));
}

// The candidates for the top digit of `size`, which is what is left of the axis.
Ranking rank_splits(const Design& design, const Axis& axis, u64 size, u32 count) {
  // The low digit takes a whole tile if it is a row, and the columns share the remainder.
  const double share = low_digit_is_row(design, axis)
                           ? std::pow(1.0 * size / design.tile_values(), 1.0 / (count - 1))
                           : std::pow(size * axis.fold, 1.0 / count);
  Ranking splits;
  for (const u64 digit : divisors_of(size)) {
    if (digit == 1 || digit == size || (size == axis.size && digit % axis.paley != 0)) continue;
    if (digit > design.most_values()) break;
    if (count > 2) {
      splits.emplace_back(std::abs(std::log2(digit / share)), digit);
    } else if (size / digit * axis.fold <= design.most_values()) {
      splits.emplace_back(split_cost(design, axis, digit, size / digit), digit);
    }
  }
  std::ranges::sort(splits);
  return splits;
}

// The last digit takes as much as keeps a group of the first two well inside L2.
std::vector<u32> relay_digits(Design& design, Axis axis) {
  const double needed =
      axis.size * design.variant.run_bytes / (kRelayShareOfL2 * design.device.l2_bytes);
  const u64 longest = design.most_values() / design.run_values() / axis.fold;
  const double wanted = std::max(needed, std::cbrt(axis.size));
  Ranking lasts;
  for (const u64 digit : divisors_of(axis.size)) {
    if (digit > 1 && digit <= longest) {
      lasts.emplace_back(std::abs(std::log2(digit / wanted)), digit);
    }
  }
  if (lasts.empty()) return {};
  std::ranges::sort(lasts);
  // Modular arithmetic can hide a group that is too large, so residues have a choice.
  const u64 last = pick(lasts, design.choice.size, design.modular() ? kSizeChoices + 1 : 1,
                        design.options.counts.size);
  axis.size /= last;
  axis.fold = 1;
  std::vector<u32> digits = choose_digits(design, axis, 2);
  if (!digits.empty()) digits.push_back(static_cast<u32>(last));
  return digits;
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

u64 bluestein_size(Design& design, u64 least) {
  if (design.modular()) return std::bit_ceil(least);
  Ranking sizes;
  for (const u64 odd : {1, 3, 5, 7, 9, 15, 21, 25, 27}) {
    const u64 size = odd * std::bit_ceil(divide_up(least, odd));
    // Small odd factors leave the tiles fuller.
    const double cost = size * (lane_cost(design, size) + 20) * std::pow(odd, 0.05);
    if (size <= std::bit_ceil(least)) sizes.emplace_back(cost, size);
  }
  std::ranges::sort(sizes);
  return pick(sizes, design.choice.size, kSizeChoices, design.options.counts.size);
}

u32 cluster_blocks(const Design& design, u64 values) {
  if (design.variant.skeleton == Skeleton::kTile) return 1;
  const u64 wanted = std::bit_ceil(divide_up(values, design.tile_values() * 5 / 4));
  return static_cast<u32>(std::min<u64>(std::max<u64>(wanted, 2), design.device.max_cluster));
}

u32 choose_handover(Design& design, u64 length, u64 columns) {
  const auto [entry, added] = design.options.handovers.try_emplace({length, columns});
  Ranking& splits = entry->second;
  if (added) {
    const u32 blocks = cluster_blocks(design, length * columns);
    for (const u64 high : divisors_of(length)) {
      const u64 low = length / high;
      if (high == 1 || low == 1) continue;
      double cost = lane_cost(design, high) + lane_cost(design, low);
      for (const u64 lanes : {high, low}) cost += 2 * excess(round_up(lanes, blocks), lanes);
      splits.emplace_back(cost, high);
    }
    std::ranges::sort(splits);
  }
  return splits.empty() ? 0
                        : static_cast<u32>(pick(splits, design.choice.sharing, kHandoverChoices,
                                                design.options.counts.sharing));
}

u32 count_digits(const Design& design, const Axis& axis) {
  const double column = std::max(2.0, 1.25 * design.tile_values() / design.run_values());
  double reach = column * (low_digit_is_row(design, axis) ? design.tile_values() : column);
  u32 count = 2;
  for (; reach < axis.size * axis.fold && count < kMaxDigits; ++count) reach *= column;
  return count;
}

std::vector<u32> choose_digits(Design& design, const Axis& axis, u32 count) {
  if (count == 3 && design.variant.skeleton == Skeleton::kRelay &&
      !low_digit_is_row(design, axis)) {
    return relay_digits(design, axis);
  }
  std::vector<u32> digits;
  u64 rest = axis.size;
  for (; count > 1; --count) {
    const auto [entry, added] =
        design.options.splits.try_emplace({axis.index, rest, count, axis.fold});
    Ranking& splits = entry->second;
    if (added) splits = rank_splits(design, axis, rest, count);
    if (splits.empty()) return {};
    const u32 most = count > 2                   ? 1
                     : std::has_single_bit(rest) ? kBinarySplitChoices
                                                 : kSplitChoices;
    digits.push_back(
        static_cast<u32>(pick(splits, design.choice.split, most, design.options.counts.split)));
    rest /= digits.back();
  }
  digits.push_back(static_cast<u32>(rest));
  return digits;
}

}  // namespace cubutterfly
