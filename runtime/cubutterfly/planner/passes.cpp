// Splits each axis into passes, one a digit of its length.

#include <bit>
#include <numeric>

#include "planner/axes.h"
#include "planner/digits.h"
#include "planner/stages.h"

namespace cubutterfly {
namespace {

constexpr u64 kMostConstantCount = 64;              // a kernel is shaped around few columns anyway
constexpr u64 kMostTransposedBytes = u64{1} << 30;  // of scratch memory, for one entry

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

// The same, but the signal's low digit stays the fastest until the last pass. That one then reads
// whole lanes, and can take them from any rows: those that are neighbours in an output of columns.
std::vector<Pass> transposing_passes(const Axis& axis, const Digits& digits) {
  const size_t last = digits.size() - 1;
  const u32 low = digits[last], bins = product(digits, 0, last);
  std::vector<Pass> passes = self_sorting_passes(axis, {digits.begin(), digits.end() - 1});
  for (Pass& pass : passes) {
    for (const int end : kEnds) {
      pass.access(end).step *= low;
      for (Dimension& dimension : pass.dimensions) dimension.positions[end] *= low;
    }
    pass.dimensions.push_back({.count = low, .positions = {1, 1}});
  }
  Pass& pass = passes.emplace_back(pass_over(axis, low, 1, bins));
  pass.prefixes = bins;
  pass.factors_before = pass.transposes = true;
  pass.dimensions.push_back({.count = bins, .positions = {low, 1}, .prefix = 1});
  return passes;
}

// Otherwise the first pass transposes, with no scratch memory but in short runs at both its ends.
bool transposes_last(const Design& design, const Axis& axis) {
  const u64 entry_bytes = design.workload.touched_bytes(1) / design.workload.batch().count;
  return design.strategy.transposes && axis.runs_along_rows(0) && !axis.runs_along_rows(1) &&
         axis.given->reversed == Both<bool>{} &&
         (design.strategy.has_slots || entry_bytes <= kMostTransposedBytes);
}

// Decimation in time with every digit in place, and its own bits reversed. The top digit comes
// first: it is the slowest in memory if the result is reversed, and the fastest if the input is.
// The prefixes are numbered in the order of memory.
std::vector<Pass> reversing_passes(const Axis& axis, const Digits& digits, Order order) {
  const size_t count = digits.size();
  const auto weight = [&](size_t d, size_t among) {
    return order == Order::kToReversed ? product(digits, d + 1, among) : product(digits, 0, d);
  };
  std::vector<Pass> passes;
  for (size_t d = 0; d < count; ++d) {
    Pass& pass =
        passes.emplace_back(pass_over(axis, digits[d], weight(d, count), weight(d, count)));
    pass.order = order;
    pass.prefixes = product(digits, 0, d);
    pass.factors_before = d > 0;
    for (size_t other = 0; other < count; ++other) {
      if (other == d) continue;
      pass.dimensions.push_back({.count = digits[other],
                                 .positions = {weight(other, count), weight(other, count)},
                                 .prefix = other < d ? weight(other, d) : 0});
    }
  }
  return passes;
}

// Only sorted passes can be split into a band's two.
Order order_of(const Design& design, const Axis& axis) {
  const auto [reads_reversed, writes_reversed] = axis.given->reversed;
  if (!design.algebra.reverses || reads_reversed == writes_reversed ||
      design.strategy.splits_passes) {
    return Order::kSorted;
  }
  return writes_reversed ? Order::kToReversed : Order::kFromReversed;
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
    const u32 prefix = design.algebra.has_roots ? product(digits, 0, higher) : weight;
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
    pass.factors_before = design.algebra.has_roots && d > 0 && step <= last;
    pass.factors_after = design.algebra.has_roots && d > 0 && step >= last;
  }
  return passes;
}

// Where an axis's passes leave their values for each other.
View work_view(Design& design, const Axis& axis, bool reorders, Both<bool> permuted) {
  const Workload& workload = design.workload;
  const auto [reads_reversed, writes_reversed] = permuted;
  const bool overwrites_input = axis.from.buffer == axis.to.buffer || workload.in_place;
  const bool output_holds_it = axis.output_limit == 0 && axis.to.bins == 0 && !writes_reversed &&
                               axis.to.format != Format::kReal &&
                               axis.to.format != Format::kSplit && !axis.to.programmed &&
                               can_hold(*axis.to.type, *design.between());
  if (output_holds_it && !((reorders || reads_reversed) && overwrites_input)) return axis.to;
  return add_scratch(design, axis, axis.size * axis.elements);
}

// The other transformed axes, then the inner batches, each fastest first, and then the batch.
void add_outer_dimensions(const Design& design, Pass& pass) {
  const Workload& workload = design.workload;
  u64 columns = 1;
  for (u32 index = static_cast<u32>(pass.axis.counts.size()); index-- > 0;) {
    if (index == pass.axis.index) continue;
    Dimension dimension{.count = index == 0 ? 1 : pass.axis.counts[index],
                        .strides = {pass.from.strides[index], pass.to.strides[index]}};
    if (index > 0 && index < workload.batches.size()) {
      dimension.runtime_count = !workload.constant_shape && dimension.count > kMostConstantCount;
      dimension.filter_step = workload.batches[index].filter_step;
      dimension.prime_step = workload.batches[index].prime_step;
      dimension.column_step = workload.batches[index].column_step;
    }
    // Each column of a plane's bins has the next of the interleaved filters.
    if ((pass.axis.filtered || pass.axis.turns) && index >= workload.batches.size()) {
      dimension.filter_step = columns;
      columns *= dimension.count;
    }
    // Vectors that lie across the axis take their elements from the last inner batch.
    const bool across = index + 1 == workload.batches.size();
    pass.dimensions.push_back(
        dimension.in_groups_of(across ? design.elements / pass.axis.elements : 1));
  }
}

// Sorted passes reverse the positions of an end. That makes the top digit the lowest, so a lane of
// that digit is contiguous.
void reverse_positions(Pass& pass, int end) {
  Access& access = pass.access(end);
  access.reversed_bits = std::countr_zero(pass.axis.length);
  access.reversed_rows = pass.position_stride(end) == 1 && pass.length > 1 &&
                         u64{access.step} * pass.length == pass.axis.size;
}

std::vector<Pass> axis_passes(Design& design, const Axis& axis, const Digits& digits) {
  const Workload& workload = design.workload;
  const bool convolves = axis.method != Method::kDirect || axis.turns;
  const Order order = convolves ? Order::kSorted : order_of(design, axis);
  const Both<bool> permuted = order == Order::kSorted ? axis.given->reversed : Both<bool>{};
  std::vector<Pass> passes;
  if (convolves) {
    passes = convolution_passes(design, axis, digits);
  } else if (order != Order::kSorted) {
    passes = reversing_passes(axis, digits, order);
  } else if (design.algebra.has_roots) {
    const bool transposes = digits.size() > 1 && transposes_last(design, axis);
    passes = (transposes ? transposing_passes : self_sorting_passes)(axis, digits);
  } else {
    for (size_t d = digits.size(); d-- > 0;)
      passes.push_back(in_place_pass(design, axis, digits, d));
  }
  const bool reorders = design.algebra.has_roots && !convolves && order == Order::kSorted;
  const View work = passes.size() == 1         ? axis.to
                    : passes.back().transposes ? add_scratch(design, axis, axis.size)
                                               : work_view(design, axis, reorders, permuted);
  for (Pass& pass : passes) {
    pass.opens = &pass == &passes.front();
    pass.closes = &pass == &passes.back();
    pass.from = pass.opens ? axis.from : work;
    pass.to = pass.closes ? axis.to : work;
    pass.columns = workload.columns;
    if (!convolves) pass.inverse = axis.inverse;
    add_outer_dimensions(design, pass);
  }
  Pass &first = passes.front(), &last = passes.back();
  first.phase.input.limit = axis.input_limit;
  first.phase.input.filtered = axis.filtered;
  last.phase.output.limit = axis.output_limit;
  if (permuted[0]) reverse_positions(first, 0);
  if (permuted[1]) reverse_positions(last, 1);
  return passes;
}

// A signal's spectrum comes out of a folded pass, or else from that of its pairs in one more round
// or one more pass.
std::vector<Pass> paired_passes(Design& design, Axis axis, const Digits& digits) {
  if (axis.fold > 1) {
    std::vector<Pass> passes = axis_passes(design, axis, digits);
    Pass& last = passes.back();
    last.phase.folded = true;
    last.length *= 2;
    last.dimensions.front().count = last.prefixes / 2 + 1;
    return passes;
  }
  const Mirror mirror{.pairs = static_cast<u32>(axis.length), .inverse = axis.inverse};
  if (axis.inverse || digits.size() == 1) {
    if (!axis.inverse && axis.output_limit != 0) ++axis.output_limit;
    std::vector<Pass> passes = axis_passes(design, axis, digits);
    passes.front().phase.mirror = mirror;
    return passes;
  }
  Pass last = pass_over({.given = axis.given, .index = axis.index, .counts = axis.counts}, 1, 1, 1);
  last.to = axis.to;
  last.columns = design.workload.columns;
  last.from = axis.to = add_scratch(design, axis, axis.length);
  last.from.format = Format::kMirrored;
  last.phase.mirror = mirror;
  last.dimensions.push_back({.count = axis.length + 1, .positions = {1, 1}});
  add_outer_dimensions(design, last);
  std::vector<Pass> passes = axis_passes(design, axis, digits);
  passes.push_back(last);
  return passes;
}

}  // namespace

void describe_spectra(const Design& design, Pass& pass) {
  const Workload& workload = design.workload;
  const bool halved = workload.real_signal && workload.spectra != 0 && workload.rank() == 1;
  const auto bins = static_cast<u32>(pass.axis.length / design.elements);
  pass.phase.spectrum = {.prefix_step = 1,
                         .element_step = design.algebra.has_roots ? pass.prefixes : 1,
                         .length = workload.spectra == 1 ? 0
                                   : halved              ? bins / 2 + 1
                                                         : bins,
                         .mirror = halved ? bins : 0,
                         .stride = static_cast<u32>(workload.bin_stride),
                         .programmed = workload.ends != nullptr,
                         .axis = pass.axis.given->number};
}

std::vector<Pass> split_into_passes(Design& design) {
  std::vector<Axis> axes = plan_axes(design);
  const bool several = axes.size() > 1;
  std::vector<Pass> passes;
  for (Axis& axis : axes) {
    Digits digits = design.strategy.digits(design, axis, several);
    if (digits.empty() && several) digits = choose_digits(design, axis, 1);
    if (digits.empty()) return {};
    if (digits.size() == 1) axis.fold = 1;
    std::ranges::move(
        axis.paired ? paired_passes(design, axis, digits) : axis_passes(design, axis, digits),
        std::back_inserter(passes));
  }
  return passes;
}

}  // namespace cubutterfly
