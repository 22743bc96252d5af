// Splits each axis into passes, one a digit of its length.

#include <bit>
#include <cmath>
#include <numeric>

#include "planner/axes.h"
#include "planner/bands.h"
#include "planner/digits.h"

namespace cubutterfly {
namespace {

using Digits = std::vector<u32>;

u32 product(const Digits& digits, size_t first, size_t last) {
  return std::accumulate(digits.begin() + first, digits.begin() + last, 1u, std::multiplies{});
}

Pass pass_over(const Axis& axis, u32 length, u32 input_step, u32 output_step) {
  Pass pass;
  pass.axis = axis;
  pass.length = length;
  pass.phase.input.step = input_step;
  pass.phase.output.step = output_step;
  return pass;
}

// Decimation in time. The first pass reverses the order of the digits as it writes, so that the
// others work in place and the result comes out in natural order.
std::vector<Pass> self_sorting_passes(const Axis& axis, const Digits& digits) {
  const size_t count = digits.size();
  std::vector passes{pass_over(axis, digits[0], product(digits, 1, count), 1)};
  for (size_t d = 1; d < count; ++d) {
    const u32 below = product(digits, 0, d), above = product(digits, d + 1, count);
    passes[0].dimensions.push_back({.count = digits[d], .positions = {above, below}});
    Pass& pass = passes.emplace_back(pass_over(axis, digits[d], below, below));
    pass.prefixes = below;
    pass.factors_before = true;
    pass.dimensions.push_back({.count = below, .positions = {1, 1}, .prefix = 1});
    const u32 next = below * digits[d];
    if (above > 1) pass.dimensions.push_back({.count = above, .positions = {next, next}});
  }
  return passes;
}

// Every digit stays where it is, which suits bitwise ops and a transform that will be undone.
Pass in_place_pass(const Design& design, const Axis& axis, const Digits& digits, size_t d) {
  const u32 below = product(digits, d + 1, digits.size());
  Pass pass = pass_over(axis, digits[d], below, below);
  pass.prefixes = product(digits, 0, d);
  pass.paley = d == 0 ? axis.paley : 1;
  if (below > 1) pass.dimensions.push_back({.count = below, .positions = {1, 1}});
  for (size_t higher = d; higher-- > 0;) {
    const u32 weight = product(digits, higher + 1, digits.size());
    const u32 prefix = design.cyclic() ? product(digits, 0, higher) : weight;
    pass.dimensions.push_back(
        {.count = digits[higher], .positions = {weight, weight}, .prefix = prefix});
  }
  return pass;
}

std::vector<Pass> convolution_passes(const Design& design, const Axis& axis, const Digits& digits) {
  const size_t last = digits.size() - 1;
  std::vector<Pass> passes;
  for (size_t step = 0; step <= 2 * last; ++step) {
    const size_t d = std::min(step, 2 * last - step);
    Pass& pass = passes.emplace_back(in_place_pass(design, axis, digits, d));
    pass.turns = step == last;
    pass.inverse = step > last;
    pass.factors_before = design.cyclic() && d > 0 && step <= last;
    pass.factors_after = design.cyclic() && d > 0 && step >= last;
  }
  return passes;
}

// Where an axis's passes leave their values for each other.
View work_view(Design& design, const Axis& axis, bool reorders) {
  const Workload& workload = design.workload;
  const bool overwrites_input = axis.from.buffer == axis.to.buffer || workload.in_place;
  const bool output_holds_it = axis.output_limit == 0 && axis.to.format != Format::kReal &&
                               !(workload.bit_reversed && !workload.inverse && reorders);
  if (output_holds_it && !(reorders && overwrites_input)) return axis.to;
  Extents extents{axis.others, axis.others};
  extents[axis.index] = axis.size * design.elements;
  return add_scratch(design, axis.from, extents);
}

void add_outer_dimensions(const Design& design, Pass& pass, bool plane) {
  const u32 other = 1 - pass.axis.index;
  const View &from = pass.from, &to = pass.to;
  if (plane) {
    pass.dimensions.push_back(
        {.count = pass.axis.others, .strides = {from.strides[other], to.strides[other]}});
  }
  if (design.workload.inner_batch > 1) {
    pass.dimensions.push_back({.count = design.workload.inner_batch,
                               .runtime_count = true,
                               .strides = {from.inner_stride, to.inner_stride}});
  }
  pass.dimensions.push_back({.strides = {from.batch_stride, to.batch_stride}});
}

std::vector<Pass> axis_passes(Design& design, const Axis& axis, const Digits& digits, bool plane) {
  const Workload& workload = design.workload;
  const bool convolves = axis.method != Method::kDirect || workload.spectra != 0;
  std::vector<Pass> passes;
  if (convolves) {
    passes = convolution_passes(design, axis, digits);
  } else if (design.cyclic()) {
    passes = self_sorting_passes(axis, digits);
  } else {
    for (size_t d = digits.size(); d-- > 0;)
      passes.push_back(in_place_pass(design, axis, digits, d));
  }
  const bool reorders = design.cyclic() && !convolves;
  const View work = passes.size() > 1 ? work_view(design, axis, reorders) : axis.to;
  for (Pass& pass : passes) {
    pass.opens = &pass == &passes.front();
    pass.closes = &pass == &passes.back();
    pass.from = pass.opens ? axis.from : work;
    pass.to = pass.closes ? axis.to : work;
    if (!convolves) pass.inverse = workload.inverse;
    add_outer_dimensions(design, pass, plane);
  }
  Pass &first = passes.front(), &last = passes.back();
  first.phase.input.limit = axis.input_limit;
  first.phase.input.filtered = axis.filtered;
  last.phase.output.limit = axis.output_limit;
  if (workload.bit_reversed && !convolves) {
    Access& spectrum = workload.inverse ? first.phase.input : last.phase.output;
    spectrum.reversed_bits = std::countr_zero(axis.length);
  }
  return passes;
}

// A signal's spectrum comes out of a folded pass, or else from that of its pairs in one more round
// or one more pass.
std::vector<Pass> paired_passes(Design& design, Axis axis, const Digits& digits, bool plane) {
  if (axis.fold > 1) {
    std::vector<Pass> passes = axis_passes(design, axis, digits, plane);
    Pass& last = passes.back();
    last.phase.folded = true;
    last.length *= 2;
    last.dimensions.front().count = last.prefixes / 2 + 1;
    return passes;
  }
  const Mirror mirror{.pairs = static_cast<u32>(axis.length), .inverse = axis.inverse};
  if (axis.inverse || digits.size() == 1) {
    if (!axis.inverse && axis.output_limit != 0) ++axis.output_limit;
    std::vector<Pass> passes = axis_passes(design, axis, digits, plane);
    passes.front().phase.mirror = mirror;
    return passes;
  }
  Pass last =
      pass_over({.index = axis.index, .others = axis.others, .from = {}, .to = {}}, 1, 1, 1);
  Extents extents{axis.others, axis.others};
  extents[axis.index] = axis.length;
  last.to = axis.to;
  last.from = axis.to = add_scratch(design, axis.from, extents);
  last.from.format = Format::kMirrored;
  last.phase.mirror = mirror;
  last.dimensions.push_back({.count = axis.length + 1, .positions = {1, 1}});
  add_outer_dimensions(design, last, plane);
  std::vector<Pass> passes = axis_passes(design, axis, digits, plane);
  passes.push_back(last);
  return passes;
}

// A product with a table reduces a residue, so only a pass that no product follows must.
void plan_reductions(const Design& design, std::vector<Pass>& passes) {
  const Workload& workload = design.workload;
  for (size_t i = 0; i < passes.size(); ++i) {
    Pass& pass = passes[i];
    const bool chirped = pass.axis.method == Method::kBluestein ||
                         (workload.op->negacyclic && (workload.inverse || workload.spectra != 0));
    pass.phase.reduces =
        pass.closes ? !chirped : !pass.factors_after && !passes[i + 1].factors_before;
    if (pass.closes && pass.phase.reduces && workload.inverse) {
      pass.phase.halvings = std::countr_zero(pass.axis.length);
    }
  }
}

// 16-bit values would overflow between passes if all the scaling came last.
void share_scale(const Design& design, std::vector<Pass>& passes) {
  double remaining = design.workload.scale, bits = 0;
  for (const Pass& pass : passes) bits += std::log2(pass.length);
  const double magnitude = std::abs(remaining);
  if (design.narrow() && bits > 0 && std::isnormal(magnitude) && magnitude < 1) {
    for (Pass& pass : std::span(passes).first(passes.size() - 1)) {
      pass.scale = std::exp2(std::round(std::log2(magnitude) * std::log2(pass.length) / bits));
      remaining /= pass.scale;
    }
  }
  passes.back().scale = remaining;
  for (Pass& pass : passes) pass.phase.scaled = pass.scale != 1;
}

// With `several` axes, a skeleton's passes may be whole axes.
u32 digits_wanted(const Design& design, const Axis& axis, bool several) {
  if (design.variant.skeleton == Skeleton::kRelay) return several ? 2 - axis.index : 3;
  if (design.variant.skeleton != Skeleton::kPasses) {
    return several || design.variant.skeleton == Skeleton::kTile ? 1 : 2;
  }
  const bool along_rows = axis.from.strides[axis.index] <= axis.from.strides[1 - axis.index];
  const u64 tile = along_rows ? axis.size : axis.size * design.run_values();
  const u64 room = std::min(design.tile_values() * (along_rows ? 10 : 5) / 4, design.most_values());
  return several && (tile <= room || axis.method == Method::kRader) ? 1
                                                                    : count_digits(design, axis);
}

}  // namespace

std::optional<std::vector<Pass>> split_into_passes(Design& design) {
  std::vector<Axis> axes = plan_axes(design);
  const bool plane = axes.size() == 2 && axes[0].index != axes[1].index;
  const bool several = axes.size() > 1;
  if (several && !plane && design.variant.skeleton != Skeleton::kPasses) return {};
  std::vector<Pass> passes;
  for (Axis& axis : axes) {
    const u32 count = digits_wanted(design, axis, several);
    if (count > 1 && axis.method == Method::kRader) return {};
    Digits digits = choose_digits(design, axis, count);
    if (digits.empty() && several) digits = choose_digits(design, axis, 1);
    if (digits.empty()) return {};
    if (digits.size() == 1) axis.fold = 1;
    std::ranges::move(axis.paired ? paired_passes(design, axis, digits, plane)
                                  : axis_passes(design, axis, digits, plane),
                      std::back_inserter(passes));
  }
  if (passes.empty()) return {};
  if (design.variant.skeleton == Skeleton::kBands && !split_bands(design, passes)) return {};
  if (design.modular()) {
    plan_reductions(design, passes);
  } else {
    share_scale(design, passes);
  }
  return passes;
}

}  // namespace cubutterfly
