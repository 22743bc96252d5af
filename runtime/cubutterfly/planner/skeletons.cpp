#include <bit>
#include <cmath>
#include <utility>

#include "layout.h"
#include "planner/arrangement.h"
#include "planner/bands.h"
#include "planner/digits.h"
#include "planner/handoffs.h"
#include "planner/straddle.h"

namespace cubutterfly {
namespace {

using Workloads = std::vector<Workload>;

constexpr u64 kLeastGroupBytes = 1 << 20;
constexpr u64 kGroupRunBytes[] = {512, 256, 128};
constexpr u64 kUngroupedEntriesInL2 = 6;
constexpr double kRelayShareOfL2 = 0.04;
constexpr u32 kRelayChoices = 4;
constexpr u32 kMostTrips = 3;  // of a trailing launch

// The output's elements in a line, if its last inner batch makes columns; otherwise 0.
u64 columns_in_line(const Workload& workload) {
  const bool columns = workload.batches.size() > 1 && workload.batches.back().strides[1] == 1;
  return columns ? kLineBytes / workload.output().type->bytes : 0;
}

// Where the output's rows start on sectors, so should every tile's.
Workloads in_whole_lines(const Workload& workload, const Device&, const VariantInfo&) {
  const u64 line = columns_in_line(workload);
  if (line == 0 || workload.transforms() == workload.batches.back().count) return {workload};
  const u64 sector = std::max<u64>(1, line * kSectorBytes / kLineBytes);
  for (const Run& run : runs_of(workload, 1)) {
    if (run.count > 1 && run.stride != 1 && magnitude(run.stride) % sector != 0) return {workload};
  }
  if (workload.batches.back().count % sector == 0) return {workload};
  return {with_idle_columns(workload, workload.batches.size() - 1, sector)};
}

bool can_join(const Workload& workload, const VariantInfo& variant) {
  return algebra_of(*workload.op).joins_axes && variant.method == Method::kDirect;
}

// A volume is a plane, if its lanes can hold several axes.
Workloads as_planes(const Workload& workload, const Device&, const VariantInfo& variant) {
  if (workload.rank() <= 2) return {workload};
  if (!can_join(workload, variant)) return {};
  Workloads planes;
  for (size_t cut = 1; cut < workload.rank(); ++cut) {
    if (auto plane = joined_in_two(workload, cut)) planes.push_back(std::move(*plane));
  }
  return planes;
}

// A plane's passes run along its rows, so interleaved planes need one lane for all their axes.
Workloads for_tile(const Workload& workload, const Device& device, const VariantInfo& variant) {
  if (workload.rank() == 1) return in_whole_lines(workload, device, variant);
  Workloads shapes = as_planes(workload, device, variant);
  if (workload.batches.size() > 1 && can_join(workload, variant)) {
    if (auto line = joined_in_two(workload, 0)) shapes.push_back(std::move(*line));
  }
  return shapes;
}

// Inner batches that outgrow L2 together trail in groups, as wide as still fit.
Workloads for_trail(const Workload& workload, const Device& device, const VariantInfo& variant) {
  Workloads shapes = as_planes(workload, device, variant);
  if (workload.rank() == kMostTrips) {
    shapes.push_back(workload);
    if (algebra_of(*workload.op).joins_axes) shapes.emplace_back(workload).whole_planes = true;
  }
  const u64 element_bytes = workload.between->bytes, bytes = workload.points() * element_bytes;
  const u64 entry_bytes = bytes * workload.transforms() / workload.batch().count;
  if (workload.batches.size() == 1 || entry_bytes * kUngroupedEntriesInL2 <= device.l2_bytes) {
    return shapes;
  }
  const bool interleaves =
      magnitude(workload.batches.back().strides[1]) * element_bytes < kLineBytes;
  Workloads grouped;
  for (const Workload& shape : shapes) {
    u64 before = 0;
    for (const u64 run_bytes : kGroupRunBytes) {
      const u64 transforms = std::max({u64{1}, std::bit_ceil(kLeastGroupBytes / bytes),
                                       interleaves ? run_bytes / element_bytes : 0});
      if (std::exchange(before, transforms) != transforms) {
        grouped.push_back(in_groups(shape, transforms));
      }
    }
  }
  return grouped;
}

// It starts with the two digits of the slowest axis, which a real input's cannot be.
Workloads for_relay(const Workload& workload, const Device&, const VariantInfo&) {
  const bool real_rows_first = workload.real_signal && !workload.inverse && workload.rank() > 1;
  if (workload.rank() > 2 || workload.batches.size() > 1 || workload.spectra != 0) return {};
  return real_rows_first ? Workloads{} : Workloads{workload};
}

// The kernel depends on the count of columns.
Workloads for_bands(const Workload& workload, const Device&, const VariantInfo&) {
  Workload constant = workload;
  constant.constant_shape |= workload.batches.size() > 1;
  return {constant};
}

Workloads for_straddle(const Workload& workload, const Device&, const VariantInfo&) {
  if (workload.rank() != 2 && workload.rank() != 3) return {};
  Workload constant = workload;
  constant.constant_shape = constant.whole_planes = true;
  return {constant};
}

Digits one_digit(Design& design, const Axis& axis, bool) { return choose_digits(design, axis, 1); }

Digits two_passes(Design& design, const Axis& axis, bool several) {
  return choose_digits(design, axis, several ? 1 : 2);
}

Digits digits_for_passes(Design& design, const Axis& axis, bool several) {
  const bool rows = axis.runs_along_rows();
  const u64 tile = rows ? axis.size : axis.size * design.run_values();
  const u64 room = std::min(design.tile_values() * (rows ? 10 : 5) / 4, design.most_values());
  const bool whole = several && (tile <= room || axis.method == Method::kRader);
  return choose_digits(design, axis, whole ? 1 : count_digits(design, axis));
}

// Columns that a cluster can hold need only one pass.
Digits digits_for_bands(Design& design, const Axis& axis, bool several) {
  const u64 room = u64{design.device.max_cluster} * design.most_values() / 2;
  const bool has_columns = !axis.runs_along_rows(0) || !axis.runs_along_rows(1);
  return two_passes(design, axis,
                    several || (has_columns && axis.size * design.run_values() <= room));
}

// The last digit takes as much as keeps a group of the first two well inside L2.
Digits three_digits(Design& design, Axis axis) {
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
  const u64 last = pick(lasts, design.choice.size, design.algebra.is_expensive ? kRelayChoices : 1,
                        design.options.counts.size);
  axis.size /= last;
  axis.fold = 1;
  Digits digits = choose_digits(design, axis, 2);
  if (!digits.empty()) digits.push_back(static_cast<u32>(last));
  return digits;
}

Digits digits_for_relay(Design& design, const Axis& axis, bool several) {
  if (several) return choose_digits(design, axis, axis.given == &design.workload.axes[0] ? 2 : 1);
  return low_digit_is_row(design, axis) ? choose_digits(design, axis, 3)
                                        : three_digits(design, axis);
}

bool one_cluster(Design& design, std::vector<Pass> passes) {
  const bool turns = passes.size() == 3 && passes[1].turns && passes[1].opens;
  if (passes.size() != 2 && !turns) return false;
  design.scratch_bytes.clear();
  design.kernels.push_back({.grid = Grid::kCluster, .passes = std::move(passes)});
  return true;
}

bool kernel_each(Design& design, std::vector<Pass> passes) {
  for (auto pass = passes.begin(); pass != passes.end();
       pass += design.kernels.back().passes.size()) {
    design.kernels.push_back({.grid = pass->band ? Grid::kCluster : Grid::kTile,
                              .passes = {pass, pass + (pass->band ? 2 : 1)}});
  }
  return true;
}

bool one_tile(Design& design, std::vector<Pass> passes) {
  return (passes.size() == 1 ? kernel_each : one_cluster)(design, std::move(passes));
}

// A volume's two fastest axes hand over within a block, and its slowest sees a plane as one row.
bool keep_planes_whole(const Design& design, std::vector<Pass>& passes) {
  const auto is_slowest = [&](const Pass& pass) {
    return pass.axis.given == &design.workload.axes[0];
  };
  for (auto pass = passes.begin(); pass != passes.end(); ++pass) {
    if (!pass->opens || !pass->closes) return false;
    if (is_slowest(*pass)) {
      pass->merge_nearest_dimensions();
    } else if (!pass->is_handoff(0)) {
      hand_over(pass[0], pass[1]);
    }
  }
  return true;
}

bool one_trail(Design& design, std::vector<Pass> passes) {
  const Workload& workload = design.workload;
  if (workload.whole_planes && !keep_planes_whole(design, passes)) return false;
  KernelDesign kernel{.grid = Grid::kTrail, .passes = std::move(passes)};
  if (kernel.trips() > kMostTrips) return false;
  kernel.group_dimensions = static_cast<u32>(workload.group_axes);
  for (size_t axis = 1; axis <= workload.group_axes; ++axis) {
    kernel.groups *= static_cast<u32>(workload.batches[axis].count);
  }
  design.kernels.push_back(std::move(kernel));
  return true;
}

// A relay's first two passes leave the third one's digit alone. So a few values of that digit make
// a group that can trail by itself, and that fits L2 when the whole row does not.
KernelDesign start_relay(const Design& design, Pass first, Pass second) {
  const u64 count = first.dimensions[1].count;
  const u64 slice_bytes = first.dimensions[0].count * first.length * design.stored_bytes();
  const bool nearest = design.algebra.has_roots || first.dimensions[1].strides[0] != 0;
  const u64 least =
      std::max<u64>(nearest ? design.run_values() : 1, kLeastGroupBytes / slice_bytes);
  const std::vector<u64> divisors = divisors_of(count);
  const u64 together = *std::ranges::lower_bound(divisors, std::min(least, count));
  KernelDesign kernel{.grid = Grid::kTrail, .passes = {std::move(first), std::move(second)}};
  kernel.groups = static_cast<u32>(count / together);
  if (kernel.groups == 1) return kernel;
  kernel.group_dimensions = 1;
  for (Pass& pass : kernel.passes) {
    const Dimension group = pass.dimensions[1].in_groups_of(together);
    pass.dimensions[1].count = together;
    pass.dimensions.insert(pass.dimensions.begin() + 2, group);
  }
  return kernel;
}

bool trail_then_passes(Design& design, std::vector<Pass> passes) {
  const auto is_plain = [](const Pass& pass) { return !pass.turns && pass.dimensions.size() == 3; };
  if (passes.size() < 3 || !is_plain(passes[0]) || !is_plain(passes[1]) || passes[0].closes) {
    return false;
  }
  design.kernels.push_back(start_relay(design, passes[0], passes[1]));
  return kernel_each(design, {passes.begin() + 2, passes.end()});
}

bool bands_and_passes(Design& design, std::vector<Pass> passes) {
  return design.algebra.has_roots && split_bands(design, passes) &&
         kernel_each(design, std::move(passes));
}

// In the order of `Skeleton`.
constexpr Strategy kStrategies[] = {
    {.there_and_back = true,
     .sharers = Sharers::kBlock,
     .arrange = for_tile,
     .digits = one_digit,
     .make_kernels = one_tile},
    {.folds = true,
     .spreads_rows = true,
     .there_and_back = true,
     .arrange = as_planes,
     .digits = two_passes,
     .make_kernels = one_cluster},
    {.folds = true,
     .has_slots = true,
     .there_and_back = true,
     .transposes = true,
     .arrange = for_trail,
     .digits = two_passes,
     .make_kernels = one_trail},
    {.folds = true,
     .fastest_last = true,
     .arrange = for_relay,
     .digits = digits_for_relay,
     .make_kernels = trail_then_passes},
    {.folds = true,
     .takes_two_turns = true,
     .transposes = true,
     .arrange = in_whole_lines,
     .digits = digits_for_passes,
     .make_kernels = kernel_each},
    {.splits_passes = true,
     .arrange = for_bands,
     .digits = digits_for_bands,
     .make_kernels = bands_and_passes},
    {.there_and_back = true,
     .sharers = Sharers::kEither,
     .arrange = for_straddle,
     .digits = one_digit,
     .make_kernels = straddle},
};

}  // namespace

const Strategy& strategy_of(Skeleton skeleton) { return kStrategies[static_cast<int>(skeleton)]; }

}  // namespace cubutterfly
