#include "planner/axes.h"

#include <bit>

#include "number_theory.h"
#include "planner/stages.h"

namespace cubutterfly {
namespace {

View view_of(const Workload& workload, int end) {
  const Side& side = workload.sides[end];
  View view{.buffer = end == 0 ? Buffer::kInput : Buffer::kOutput,
            .type = side.type,
            .fixed = side.packed || workload.constant_shape,
            .dense = side.dense,
            .programmed = side.programmed};
  for (const Run& run : runs_of(workload, end)) view.strides.push_back(run.stride);
  if (workload.storage->kind == Kind::kComplex && side.type->kind != Kind::kComplex) {
    view.format = Format::kReal;
  }
  return view;
}

// A slot holds one group, so the axes that count groups take no room in it.
View scratch_for(Design& design, std::vector<Run> runs) {
  const Workload& workload = design.workload;
  for (Run& run : std::span(runs).subspan(1, workload.group_axes)) run.count = 1;
  View view{.buffer = Buffer::kWorkspace,
            .area = static_cast<u32>(design.scratch_bytes.size()),
            .strides = packed_like(runs),
            .type = design.between(),
            .fixed = workload.batches.size() == 1 || workload.constant_shape,
            .dense = true};
  std::fill_n(view.strides.begin() + 1, workload.group_axes, 0);
  design.scratch_bytes.push_back(view.batch_stride() * view.element_bytes());
  return view;
}

// Neighbours travel as one vector where every row keeps the vectors whole and aligned. They lie
// along the transformed axis, or else across it, along the last inner batch.
void form_vectors(Design& design, Axis& axis) {
  const Workload& workload = design.workload;
  const auto is_contiguous = [&](u32 index) {
    return axis.from.strides[index] == 1 && axis.to.strides[index] == 1;
  };
  const bool along = is_contiguous(axis.index);
  const u32 index = along ? axis.index : axis.index - 1;
  if (along ? axis.given->reversed != Both<bool>{}
            : index <= workload.group_axes || !is_contiguous(index) || workload.spectra != 0) {
    return;
  }
  if (!along && workload.ends) return;
  u64 multiple =
      along ? axis.length / axis.paley | axis.input_limit | axis.output_limit : axis.counts[index];
  u32 widest = design.number_bytes();
  for (const View* view : {&axis.from, &axis.to}) {
    widest = std::max(widest, view->type->bytes);
    for (u32 other = 0; other < view->strides.size(); ++other) {
      if (other != index) multiple |= magnitude(view->strides[other]);
    }
  }
  u32 elements = kVectorBytes / widest;
  const u32 budget = std::max(design.variant.thread_bytes, 256u);
  while (elements > 1 &&
         (multiple % elements != 0 || axis.paley * elements * design.number_bytes() > budget)) {
    elements /= 2;
  }
  design.elements = elements;
  if (!along) return;
  axis.elements = elements;
  axis.size /= elements;
  axis.input_limit /= elements;
  axis.output_limit /= elements;
}

// Its convolution spans only the inputs and the outputs that there are: of a real signal's
// spectrum, half.
void use_bluestein(Design& design, Axis& axis) {
  const auto length = static_cast<u32>(axis.length);
  if (axis.from.format == Format::kHermitian && length % 2 != 0) {
    axis.from.format = Format::kOneSided;
    axis.input_limit = length / 2 + 1;
  }
  if (axis.input_limit == 0) axis.input_limit = length;
  if (axis.output_limit == 0) axis.output_limit = length;
  axis.method = Method::kBluestein;
  axis.size = design.algebra.bluestein_size(design, u64{axis.input_limit} + axis.output_limit - 1);
  // A few outputs of a few inputs still need a butterfly.
  axis.size = std::max<u64>(axis.size, 2);
}

// The variant's method goes to the axes that need one. If none does, it may still be asked for,
// and then goes to those that are not powers of two.
bool choose_methods(Design& design, std::vector<Axis>& axes) {
  const Method wanted = design.variant.method;
  if (!design.algebra.has_roots) return wanted == Method::kDirect;
  const auto direct = [&](const Axis& axis) { return design.algebra.is_direct(axis.length); };
  const bool needed = !std::ranges::all_of(axes, direct);
  if (wanted == Method::kDirect) return !needed;
  if (design.workload.spectra != 0 && (!needed || wanted != Method::kBluestein)) return false;
  for (Axis& axis : axes) {
    if (needed ? direct(axis) : std::has_single_bit(axis.length)) continue;
    const bool rader = wanted == Method::kRader && design.algebra.takes_rader &&
                       is_smooth(axis.length - 1) && is_prime(axis.length);
    if (rader) {
      axis.method = Method::kRader;
      axis.size = axis.length - 1;
    } else if (wanted == Method::kBluestein || needed) {
      use_bluestein(design, axis);
    }
  }
  return std::ranges::any_of(axes, [&](const Axis& axis) { return axis.method == wanted; });
}

// From the caller's input to the caller's output, with the other axes as the input has them.
Axis axis_of(const Workload& workload, size_t number) {
  const TransformAxis& given = workload.axes[number];
  const auto limit = [&](int end) {
    return static_cast<u32>(given.stored[end] < given.length ? given.stored[end] : 0);
  };
  Axis axis{.given = &given,
            .index = static_cast<u32>(workload.batches.size() + number),
            .length = given.length,
            .size = given.length,
            .paley = given.hadamard.order,
            .inverse = workload.inverse,
            .turns = workload.spectra != 0,
            .from = view_of(workload, 0),
            .to = view_of(workload, 1),
            .input_limit = limit(0),
            .output_limit = limit(1)};
  for (const Run& run : runs_of(workload, 0)) axis.counts.push_back(run.count);
  return axis;
}

// Each axis but the last leaves its values in one place, where the next one finds them.
std::vector<Axis> chain_axes(Design& design) {
  const Workload& workload = design.workload;
  const bool fastest_last = ends_with_fastest_axis(workload) || design.strategy.fastest_last;
  const size_t rank = workload.rank();
  std::vector<Axis> axes{axis_of(workload, fastest_last ? 0 : rank - 1)};
  if (rank == 1) return axes;
  const auto scratch = scratch_between_axes(workload, *design.between(), fastest_last);
  const View between = scratch ? scratch_for(design, *scratch) : axes[0].to;
  for (size_t step = 1; step < rank; ++step) {
    Axis next = axis_of(workload, fastest_last ? step : rank - 1 - step);
    Axis& before = axes.back();
    next.from = before.to = between;
    next.counts = before.counts;
    next.counts[before.index] = before.given->stored[1];
    axes.push_back(std::move(next));
  }
  return axes;
}

// A convolution takes every axis but the slowest there and back, through scratch memory.
std::vector<Axis> there_and_back(Design& design) {
  const Workload& workload = design.workload;
  const size_t rank = workload.rank(), first = workload.batches.size();
  const u64 length = workload.axes.back().length;
  const u64 bins = workload.real_signal ? length / 2 + 1 : length;
  std::vector<Run> runs = runs_of(workload, 0);
  for (size_t index = 0; index < rank; ++index) {
    const TransformAxis& axis = workload.axes[index];
    runs[first + index].count = index == 0 ? std::max(axis.stored[0], axis.stored[1]) : axis.length;
  }
  runs.back().count = row_pitch(workload, *design.between(), bins);
  const View between = scratch_for(design, runs);

  std::vector<Axis> axes;
  for (size_t step = 0; step < 2 * rank - 1; ++step) {
    const size_t number = step < rank ? rank - 1 - step : step + 1 - rank;
    Axis axis = axis_of(workload, number);
    const u32 spectrum_limit = number + 1 == rank && bins < length ? static_cast<u32>(bins) : 0;
    axis.turns = number == 0;
    axis.inverse = step >= rank;
    if (!axis.turns) (axis.inverse ? axis.input_limit : axis.output_limit) = spectrum_limit;
    if (step > 0) {
      Axis& before = axes.back();
      axis.from = before.to = between;
      axis.counts = before.counts;
      axis.counts[before.index] = before.output_limit != 0 ? before.output_limit : before.length;
    }
    axes.push_back(std::move(axis));
  }
  return axes;
}

// Halves the work along a real axis of even length, by reading two numbers as a complex one.
void pair_up(Design& design, Axis& axis) {
  const Workload& workload = design.workload;
  if (axis.length % 2 != 0 || axis.length < 4) return;
  const u64 bins = axis.output_limit != 0 ? axis.output_limit : axis.length;
  const bool cropped = !axis.inverse && bins <= axis.length / 2;
  if (!axis.inverse) {
    if (design.strategy.folds && design.variant.method == Method::kDirect && !cropped) {
      design.options.counts.ending = 2;
      if (design.choice.ending == 0) axis.fold = 2;
    }
    // In a cluster, a bin's mirror image would otherwise come out in another block.
    if (design.strategy.spreads_rows && workload.rank() == 1 && axis.fold == 1) return;
  }
  axis.paired = true;
  axis.size = axis.length /= 2;
  if (cropped) axis.to.bins = static_cast<u32>(bins);
  if (axis.inverse) axis.from.format = Format::kMirrored;
  (axis.inverse ? axis.input_limit : axis.output_limit) = 0;

  View& signal = axis.inverse ? axis.to : axis.from;
  u32& limit = axis.inverse ? axis.output_limit : axis.input_limit;
  signal.odd_limit = limit % 2 != 0;
  limit = (limit + 1) / 2;
  bool adjacent = signal.strides[axis.index] == 1 && !signal.odd_limit;
  for (u32 other = 0; other < signal.strides.size(); ++other) {
    if (other != axis.index && axis.counts[other] > 1) adjacent &= signal.strides[other] % 2 == 0;
  }
  signal.format = adjacent ? Format::kPaired : Format::kSplit;
  for (u32 other = 0; adjacent && other < signal.strides.size(); ++other) {
    if (other != axis.index) signal.strides[other] /= 2;
  }
}

// Bluestein's own convolution takes the turn, so the caller's needs two whole transforms.
void add_way_back(Design& design, std::vector<Axis>& axes) {
  Axis back = axes[0];
  back.inverse = back.filtered = true;
  back.input_limit = axes[0].output_limit = 0;
  back.from = axes[0].to = add_scratch(design, axes[0], back.length);
  axes.push_back(std::move(back));
}

}  // namespace

View add_scratch(Design& design, const Axis& axis, u64 elements) {
  std::vector<Run> runs;
  for (const u64 count : axis.counts) runs.push_back({count, axis.from.strides[runs.size()]});
  runs[axis.index].count = elements;
  return scratch_for(design, std::move(runs));
}

std::vector<Axis> plan_axes(Design& design) {
  const Workload& workload = design.workload;
  const bool returns = workload.spectra != 0 && workload.rank() > 1;
  const auto is_direct = [&](const TransformAxis& axis) {
    return design.algebra.is_direct(axis.length);
  };
  if (returns && !(design.strategy.there_and_back && std::ranges::all_of(workload.axes, is_direct)))
    return {};
  std::vector<Axis> axes = returns ? there_and_back(design) : chain_axes(design);
  if (axes.size() == 1 && design.algebra.has_vectors && workload.columns == 0)
    form_vectors(design, axes[0]);
  if (workload.real_signal && axes.back().inverse) {
    Axis& real = axes.back();
    real.from.format = Format::kHermitian;
    if (real.input_limit <= real.length / 2) real.from.bins = real.input_limit;
    real.input_limit = static_cast<u32>(real.length);
  }
  for (Axis& axis : axes) {
    const bool is_real = workload.real_signal && axis.given == &workload.axes.back();
    if (is_real && !axis.turns) pair_up(design, axis);
  }
  if (axes[0].turns && !design.algebra.is_direct(axes[0].length)) {
    if (!design.strategy.takes_two_turns) return {};
    add_way_back(design, axes);
  }
  if (!choose_methods(design, axes)) return {};
  if (workload.input_filters != 0) {
    if (axes[0].method != Method::kDirect) return {};
    axes[0].filtered = true;
  }
  return axes;
}

}  // namespace cubutterfly
