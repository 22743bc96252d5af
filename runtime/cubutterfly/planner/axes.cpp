#include "planner/axes.h"

#include <bit>

#include "number_theory.h"
#include "planner/digits.h"

namespace cubutterfly {
namespace {

constexpr u64 kLeastPaddedLines = 4;
constexpr u64 kLongestAxis = u64{1} << 30;
constexpr u32 kVectorBytes = 16;

View view_of(const Workload& workload, const Side& side, Buffer buffer) {
  View view{.buffer = buffer,
            .strides = side.strides,
            .inner_stride = side.inner_stride,
            .batch_stride = side.batch_stride,
            .element_bytes = side.element_bytes,
            .fixed = side.packed && workload.inner_batch == 1};
  if (merges_axes(workload)) view.strides = {side.strides[1], 1};
  if (side.element_bytes < workload.storage->bytes) view.format = Format::kReal;
  return view;
}

u32 paley_order(const Workload& workload, u64 length) {
  u32 least = 0;
  for (const u32 order : workload.op->paley_orders) {
    const bool fits = length % order == 0 && std::has_single_bit(length / order);
    if (fits && (least == 0 || order < least)) least = order;
  }
  return least == 0 ? 1 : least;
}

// Neighbours travel as one vector where every row keeps the vectors whole and aligned.
u32 vector_elements(const Design& design, const Axis& axis) {
  const Workload& workload = design.workload;
  if (design.cyclic() || axis.from.strides[0] != 1 || axis.to.strides[0] != 1) return 1;
  u64 multiple = axis.length / axis.paley | axis.input_limit | axis.output_limit;
  for (const View& view : {axis.from, axis.to}) multiple |= view.batch_stride | view.inner_stride;
  const u32 number_bytes = std::max(4u, workload.storage->bytes);
  u32 elements = kVectorBytes / number_bytes;
  const u32 budget = std::max(design.variant.thread_bytes, 256u);
  while (elements > 1 &&
         (multiple % elements != 0 || axis.paley * elements * number_bytes > budget)) {
    elements /= 2;
  }
  return elements;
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
  axis.size = bluestein_size(design, u64{axis.input_limit} + axis.output_limit - 1);
}

// The variant's method goes to the axes that need one. If none does, it may still be asked for,
// and then goes to those that are not powers of two.
bool choose_methods(Design& design, std::vector<Axis>& axes) {
  const Method wanted = design.variant.method;
  if (!design.cyclic()) return wanted == Method::kDirect;
  const auto direct = [&](const Axis& axis) {
    return design.modular() ? std::has_single_bit(axis.length) : is_smooth(axis.length);
  };
  const bool needed = !std::ranges::all_of(axes, direct);
  if (wanted == Method::kDirect) return !needed;
  if (design.workload.spectra != 0 && (!needed || wanted != Method::kBluestein)) return false;
  for (Axis& axis : axes) {
    if (needed ? direct(axis) : std::has_single_bit(axis.length)) continue;
    const bool rader = wanted == Method::kRader && !design.modular() &&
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

Axis axis_of(const Workload& workload, u32 index) {
  Axis axis;
  axis.index = index;
  axis.inverse = workload.inverse;
  axis.length = workload.lengths[index];
  if (merges_axes(workload)) {
    axis.length *= workload.lengths[1];
  } else {
    const auto limit = [&](const Side& side) {
      return static_cast<u32>(side.extents[index] < axis.length ? side.extents[index] : 0);
    };
    axis.input_limit = limit(workload.input);
    axis.output_limit = limit(workload.output);
  }
  axis.size = axis.length;
  axis.paley = paley_order(workload, axis.length);
  axis.from = view_of(workload, workload.input, Buffer::kInput);
  axis.to = view_of(workload, workload.output, Buffer::kOutput);
  return axis;
}

// A tile has one pass a row, and bands take their columns in equal groups.
bool can_fold(const Design& design) {
  const VariantInfo& variant = design.variant;
  return variant.method == Method::kDirect && variant.skeleton != Skeleton::kTile &&
         variant.skeleton != Skeleton::kBands;
}

// Halves the work along a real axis, if its signal can be read two numbers at a time.
void pair_up(Design& design, Axis& axis) {
  const Workload& workload = design.workload;
  View& signal = workload.inverse ? axis.to : axis.from;
  u64& across = signal.strides[1 - axis.index];
  const u64 multiple = axis.length | signal.inner_stride | (workload.rank == 2 ? across : 0) |
                       (workload.batch > 1 ? signal.batch_stride : 0);
  const bool padded = (workload.inverse ? axis.output_limit : axis.input_limit) != 0;
  if (multiple % 2 != 0 || axis.length < 4 || signal.strides[axis.index] != 1 || padded) return;
  if (!workload.inverse) {
    if (can_fold(design)) {
      design.options.counts.ending = 2;
      if (design.choice.ending == 0) axis.fold = 2;
    }
    // In a cluster, a bin's mirror image would otherwise come out in another block.
    const bool scattered = design.variant.skeleton == Skeleton::kCluster && workload.rank == 1;
    if (scattered && axis.fold == 1) return;
  }
  axis.paired = true;
  axis.size = axis.length /= 2;
  axis.input_limit = axis.output_limit = 0;
  across = divide_up(across, 2);
  signal.inner_stride /= 2;
  signal.batch_stride /= 2;
  signal.element_bytes *= 2;
  signal.format = Format::kPaired;
  if (workload.inverse) axis.from.format = Format::kMirrored;
}

}  // namespace

bool merges_axes(const Workload& workload) {
  const auto continues = [&](const Side& side) {
    return side.extents == workload.lengths && side.strides[0] == side.strides[1] * side.extents[1];
  };
  return workload.rank == 2 && workload.op->coefficient != Coefficient::kRoot &&
         continues(workload.input) && continues(workload.output) &&
         std::has_single_bit(workload.lengths[0] * workload.lengths[1]) &&
         workload.lengths[0] * workload.lengths[1] <= kLongestAxis;
}

View add_scratch(Design& design, const View& like, const Extents& extents) {
  const Workload& workload = design.workload;
  View view{.buffer = Buffer::kWorkspace,
            .area = static_cast<u32>(design.scratch_elements.size()),
            .element_bytes = workload.storage->bytes,
            .fixed = workload.inner_batch == 1};
  struct Run {
    u64 order, count, *stride;
  };
  std::array runs{Run{like.strides[1], extents[1], &view.strides[1]},
                  Run{like.strides[0], extents[0], &view.strides[0]},
                  Run{like.inner_stride, workload.inner_batch, &view.inner_stride}};
  std::ranges::stable_sort(runs, {}, &Run::order);
  view.batch_stride = 1;
  for (const Run& run : runs) {
    *run.stride = view.batch_stride;
    view.batch_stride *= run.count;
  }
  design.scratch_elements.push_back(view.batch_stride);
  return view;
}

std::vector<Axis> plan_axes(Design& design) {
  const Workload& workload = design.workload;
  const bool to_real = workload.op->real_signal && workload.inverse;
  if (design.variant.skeleton == Skeleton::kRelay && workload.op->real_signal &&
      workload.rank == 2 && !to_real) {
    return {};
  }
  std::vector<Axis> axes{axis_of(workload, 0)};
  if (workload.rank == 2 && !merges_axes(workload)) {
    // A real result can only come out of the last step, and only along axis 1.
    // A relay starts with the two digits of axis 0.
    const bool rows_last = to_real || design.variant.skeleton == Skeleton::kRelay;
    axes.insert(rows_last ? axes.end() : axes.begin(), axis_of(workload, 1));
    Axis &first = axes[0], &second = axes[1];
    Extents between;
    between[first.index] = second.others = workload.output.extents[first.index];
    between[second.index] = first.others = workload.input.extents[second.index];
    // A real signal's bins are one more than a round number, which would put every row off a line.
    const u64 line = kLineBytes / workload.storage->bytes;
    if (to_real && between[1] >= kLeastPaddedLines * line) between[1] = round_up(between[1], line);
    const bool output_holds_it =
        !to_real && between[second.index] <= workload.output.extents[second.index];
    second.from = first.to = output_holds_it ? first.to : add_scratch(design, first.from, between);
  } else {
    Axis& axis = axes[0];
    axis.elements = design.elements = vector_elements(design, axis);
    axis.size /= design.elements;
    axis.input_limit /= design.elements;
    axis.output_limit /= design.elements;
  }
  if (to_real) {
    axes.back().from.format = Format::kHermitian;
    axes.back().input_limit = static_cast<u32>(axes.back().length);
  }
  if (workload.op->real_signal && workload.spectra == 0) {
    pair_up(design, to_real ? axes.back() : axes.front());
  }
  const auto too_long = [](const Axis& axis) { return axis.length > kLongestAxis; };
  if (std::ranges::any_of(axes, too_long) || !choose_methods(design, axes)) return {};
  if (workload.spectra != 0 && axes[0].method == Method::kBluestein) {
    // Bluestein's own convolution takes the turn, so this one needs two whole transforms.
    Axis back = axes[0];
    back.inverse = back.filtered = true;
    back.from = axes[0].to = add_scratch(design, axes[0].from, {back.length, 1});
    axes.push_back(back);
  }
  return axes;
}

}  // namespace cubutterfly
