#include "planner/digits.h"

#include <bit>
#include <cmath>

namespace cubutterfly {
namespace {

constexpr u32 kMaxDigits = 5;
constexpr u32 kSplitChoices = 8, kBinarySplitChoices = 2, kHandoverChoices = 4;
constexpr double kCostOfDoubling = 40;

double excess(double wanted, double allowed) {
  return kCostOfDoubling * std::max(0.0, std::log2(wanted / allowed));
}

double lane_cost(const Design& design, u64 size) { return design.algebra.lane_cost(design, size); }

// Enough inner batches lie side by side to fill every pass's runs.
bool is_in_columns(const Design& design, const Axis& axis) {
  const std::vector<BatchAxis>& batches = design.workload.batches;
  return batches.size() > 1 && batches.back().count >= design.run_values() * design.elements &&
         nearness(axis.from.strides[batches.size() - 1]) < nearness(axis.from.strides[axis.index]);
}

double split_cost(const Design& design, const Axis& axis, u64 high, u64 low) {
  const bool row = low_digit_is_row(design, axis);
  const double run = design.run_values();
  const u64 last = low * axis.fold, last_lanes = divide_up(high, axis.fold);
  double cost = lane_cost(design, high) + lane_cost(design, last);
  if (design.strategy.spreads_rows) {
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
  if (row && design.algebra.has_roots && std::has_single_bit(low)) cost -= 20;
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

}  // namespace

u64 pick(const Ranking& ranking, u32 index, u32 most, u32& count) {
  most = std::min<u32>(most, ranking.size());
  count = std::max(count, most);
  return ranking[std::min(index, most - 1)].second;
}

bool low_digit_is_row(const Design& design, const Axis& axis) {
  const bool plain =
      design.algebra.has_roots && axis.method == Method::kDirect && design.workload.spectra == 0;
  return !plain && !is_in_columns(design, axis);
}

u32 cluster_blocks(const Design& design, u64 values) {
  const Sharers sharers = design.strategy.sharers;
  if (sharers == Sharers::kBlock) return 1;
  const u64 wanted = std::bit_ceil(divide_up(values, design.tile_values() * 5 / 4));
  const u64 least = sharers == Sharers::kCluster ? 2 : 1;
  return static_cast<u32>(std::min<u64>(std::max(wanted, least), design.device.max_cluster));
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

Digits choose_digits(Design& design, const Axis& axis, u32 count) {
  if (count > 1 && axis.method == Method::kRader) return {};
  Digits digits;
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
