#include "planner/bands.h"

#include <cmath>

#include "planner/digits.h"
#include "planner/overlap.h"

namespace cubutterfly {
namespace {

constexpr u32 kLeastBandsForIdleColumns = 4;

// An idle column repeats the last one, which it finds by the strides alone.
bool can_add_idle_columns(const Design& design, const Pass& pass) {
  const Dimension& columns = pass.dimensions.front();
  return pass.columns == 0 && columns.positions == Both<u32>{} && !columns.runtime_count &&
         columns.count >= kLeastBandsForIdleColumns * design.run_values();
}

// Whether that end runs along another dimension than the axis. If so, that one comes first.
bool lead_with_columns(Pass& pass, int end) {
  std::vector<Dimension> dimensions = pass.dimensions;
  const auto distance = [&](const Dimension& dimension) {
    return nearness(dimension.count == 1 ? 0 : pass.distance(dimension, end));
  };
  std::ranges::stable_sort(dimensions.begin(), dimensions.end() - 1, {}, distance);
  const bool has_columns =
      dimensions.size() > 1 && distance(dimensions.front()) < nearness(pass.spacing(end));
  if (has_columns || end == 0) pass.dimensions = std::move(dimensions);
  return has_columns;
}

// Decimation in time, as between any two passes.
bool split(Design& design, Pass whole, std::vector<Pass>& passes) {
  const bool reads_columns = lead_with_columns(whole, 0);
  const bool transposes =
      !reads_columns && whole.opens && whole.closes && lead_with_columns(whole, 1);
  const bool has_columns = reads_columns || transposes;
  if (!has_columns && whole.length <= design.most_values()) return false;
  const u32 overlap = has_columns && can_add_idle_columns(design, whole)
                          ? choose_overlap(design, whole, whole, design.run_values())
                          : 0;
  const Dimension columns = has_columns ? take_columns(design, whole, overlap) : Dimension{};
  const u32 high = choose_handover(design, whole.length, columns.count);
  if (high == 0) return false;
  const u32 low = whole.length / high;

  Pass first = whole, second = whole;
  first.length = high;
  first.closes = second.opens = false;
  first.band = Band{.columns = static_cast<u32>(columns.count),
                    .interleaved = has_columns && nearness(whole.distance(columns, 1)) <
                                                      nearness(whole.spacing(1))};
  first.crossed = transposes && columns.count > 1;
  first.phase.input.step *= low;
  first.phase.output = second.phase.input = {};
  first.dimensions.insert(first.dimensions.begin(),
                          {.count = low, .positions = {whole.phase.input.step, 0}});
  second.length = low;
  second.prefixes *= high;
  second.factors_before = true;
  for (View* handoff : {&first.to, &second.from}) {
    *handoff = {.strides = handoff->strides, .type = design.between(), .fixed = handoff->fixed};
  }
  second.phase.mirror = {};
  if (overlap != 0) second.phase.overlap = {overlap, first.band->columns};
  second.phase.output.step *= high;
  second.dimensions.insert(
      second.dimensions.begin(),
      {.count = high, .positions = {0, whole.phase.output.step}, .prefix = whole.prefixes});
  if (columns.count > 1) {
    first.dimensions.insert(first.dimensions.begin(), columns);
    second.dimensions.insert(second.dimensions.begin() + !first.band->interleaved, columns);
  }
  passes.push_back(std::move(first));
  passes.push_back(std::move(second));
  return true;
}

}  // namespace

Dimension take_columns(const Design& design, Pass& pass, u32 overlap) {
  Dimension& rest = pass.dimensions.front();
  Dimension columns = rest;
  const u64 wanted = design.run_values();
  columns.count = std::ranges::min(divisors_of(rest.count), {}, [&](u64 count) {
    return std::abs(std::log2(1.0 * count / wanted) - 0.1);
  });
  if (overlap == 0 && (columns.count == wanted || !can_add_idle_columns(design, pass))) {
    rest = rest.in_groups_of(columns.count);
    return columns;
  }
  pass.columns = rest.count;
  columns.count = wanted;
  columns.column_step = rest.column_step = 1;
  rest.count = round_up(rest.count, wanted - overlap);
  rest = rest.in_groups_of(wanted - overlap);
  return columns;
}

bool split_bands(Design& design, std::vector<Pass>& passes) {
  std::vector<Pass> result;
  for (const Pass& pass : passes) {
    const bool plain =
        design.algebra.has_roots && !pass.turns && !pass.factors_after && !pass.ends_mirrored();
    if (!plain || !split(design, pass, result)) result.push_back(pass);
  }
  passes.swap(result);
  return passes.size() > result.size();
}

}  // namespace cubutterfly
