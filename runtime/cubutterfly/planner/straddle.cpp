#include "planner/straddle.h"

#include <cmath>

#include "planner/bands.h"
#include "planner/digits.h"
#include "planner/handoffs.h"

namespace cubutterfly {
namespace {

constexpr u32 kStraddleChoices = 6;
// A band of columns loses less by a large cluster than whole rows do.
constexpr double kBandOverRows = 2;

// The length of the digit that goes with the rows, or 0. Both launches should hold about as much.
u32 choose_row_digit(Design& design, const Pass& rows) {
  const std::vector<TransformAxis>& axes = design.workload.axes;
  const u64 length = axes.end()[-2].length;
  const double band = 1.0 * design.run_values() * (axes.size() > 2 ? axes[0].length : 1);
  Ranking digits;
  for (const u64 digit : divisors_of(length)) {
    if (digit == 1 || digit == length) continue;
    const double ratio = band * length / digit / (1.0 * digit * rows.length);
    digits.emplace_back(std::abs(std::log2(ratio / kBandOverRows)), digit);
  }
  if (digits.empty()) return 0;
  std::ranges::sort(digits);
  return static_cast<u32>(
      pick(digits, design.choice.split, kStraddleChoices, design.options.counts.split));
}

// A pass over one digit of the middle axis. Its lanes count the fastest axis, then the other digit.
Pass digit_pass(const Pass& middle, u32 length, u32 step, u32 other_step, bool is_second) {
  Pass pass = middle;
  pass.length = length;
  pass.phase.input.step = pass.phase.output.step = step;
  pass.dimensions.insert(pass.dimensions.begin() + 1, {.count = middle.length / length,
                                                       .positions = {other_step, other_step},
                                                       .prefix = is_second});
  if (is_second) {
    pass.prefixes = middle.length / length;
    pass.factors_before = true;
  }
  return pass;
}

// Between the launches, the digit that goes with the rows is the low one. In the caller's buffer it
// is the high one.
KernelDesign with_rows(Pass rows, Pass middle, u32 length, bool is_second) {
  const int between = is_second;
  middle.from = middle.to = View(middle.view(between));
  for (Dimension& dimension : middle.dimensions) {
    dimension.strides[!between] = dimension.strides[between];
  }
  const Pass digit = digit_pass(middle, length, 1, length, is_second);
  const u64 others = middle.length / length;
  rows.dimensions.insert(rows.dimensions.begin(), rows.dimensions[0].in_groups_of(others));
  rows.dimensions[1].count = others;
  return {.grid = Grid::kCluster,
          .passes = is_second ? std::vector{digit, rows} : std::vector{rows, digit}};
}

// The slowest axis's lanes count the fastest axis, then the low digit, and then the high one.
Pass slowest_pass(Pass pass, u32 low) {
  pass.dimensions.insert(pass.dimensions.begin() + 2, pass.dimensions[1].in_groups_of(low));
  pass.dimensions[1].count = low;
  return pass;
}

// A cluster takes these passes for a band of columns.
KernelDesign in_bands(const Design& design, std::vector<Pass> passes) {
  for (size_t next = 1; next < passes.size(); ++next) hand_over(passes[next - 1], passes[next]);
  // As one long row, those of the low digit make aligned bands even if their length is odd.
  std::vector merged = passes;
  const bool merges = std::ranges::all_of(merged, &Pass::merge_nearest_dimensions);
  if (merges && passes[0].factors_before) {
    merged[0].dimensions[0].prefix = 1;
    merged[0].phase.prefix_run = static_cast<u32>(passes[0].dimensions[0].count);
  }
  if (merges) passes = std::move(merged);
  for (Pass& pass : passes) {
    const Dimension columns = take_columns(design, pass);
    const auto first = pass.dimensions.begin(), partners = first + (merges ? 1 : 2);
    std::rotate(first, partners, partners + 1);
    if (columns.count > 1) pass.dimensions.insert(first, columns);
    if (pass.is_handoff(1)) pass.band = Band{static_cast<u32>(columns.count), true};
  }
  return {.grid = Grid::kCluster, .passes = std::move(passes)};
}

}  // namespace

bool straddle(Design& design, std::vector<Pass> passes) {
  const Workload& workload = design.workload;
  const TransformAxis &fastest = workload.axes.back(), &middle = workload.axes.end()[-2];
  const auto is_plain = [&](const Pass& pass) {
    const Axis& axis = pass.axis;
    const bool is_whole = axis.input_limit == 0 && axis.output_limit == 0 && !axis.turns;
    return axis.method == Method::kDirect && !axis.filtered &&
           axis.given->reversed == Both<bool>{} && (axis.given != &middle || is_whole);
  };
  // The launch with the rows puts them in other places than it found them.
  const bool overwrites_input = workload.in_place && passes[0].to.buffer == Buffer::kOutput;
  if (!design.algebra.joins_axes || !std::ranges::all_of(passes, is_plain) || overwrites_input) {
    return false;
  }
  // A convolution has rows at both ends.
  const bool rows_first = passes.front().axis.given == &fastest;
  const bool rows_last = passes.back().axis.given == &fastest;
  const u32 low = choose_row_digit(design, rows_first ? passes.front() : passes.back());
  if (low == 0) return false;

  std::vector<Pass> columns;
  for (const Pass& pass : std::span(passes.begin() + rows_first, passes.end() - rows_last)) {
    const bool follows_rows = rows_first && columns.empty();
    columns.push_back(pass.axis.given == &middle
                          ? digit_pass(pass, pass.length / low, low, 1, follows_rows)
                          : slowest_pass(pass, low));
  }
  if (rows_first) design.kernels.push_back(with_rows(passes[0], passes[1], low, false));
  design.kernels.push_back(columns.size() == 1 ? KernelDesign{.passes = columns}
                                               : in_bands(design, columns));
  if (rows_last) design.kernels.push_back(with_rows(passes.back(), passes.end()[-2], low, true));
  return true;
}

}  // namespace cubutterfly
