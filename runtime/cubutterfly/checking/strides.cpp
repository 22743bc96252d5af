// The layout of both sides: stored extents, orders, strides and batch axes.
#include "checking/checking.h"
#include "error.h"
#include "layout.h"
#include "modular.h"
#include "plan_kind.h"
#include "sizes.h"

namespace cubutterfly {
namespace {

constexpr std::string_view kSideNames[] = {"input", "output"};

uint64_t sized(uint128_t size, int end) {
  require(size <= uint64_t{1} << kMaxSpanLog2, "the size of the ", kSideNames[end],
          " overflows: the limit is 2^", kMaxSpanLog2, " bytes");
  return static_cast<uint64_t>(size);
}

// Gives the side its stored extents, and row-major strides.
void set_extents(const Descriptor& descriptor, Workload& workload, int end) {
  const std::vector<uint64_t>& given = descriptor.stored_extents[end];
  uint64_t stride = 1;
  for (size_t index = workload.rank(); index-- > 0;) {
    TransformAxis& axis = workload.axes[index];
    const uint64_t whole = workload.whole_extent(axis, end);
    const uint64_t extent = !given.empty()              ? given[index]
                            : workload.is_spectrum(end) ? whole
                                                        : axis.extent;
    require(end == 0 || extent <= whole, "the output's extent on axis ", index, " is ", extent,
            ", but the transform gives only ", whole);
    axis.stored[end] = std::min(extent, whole);
    axis.strides[end] = static_cast<int64_t>(stride);
    stride = sized(uint128_t{stride} * extent, end);
  }
}

void set_orders(const Descriptor& descriptor, Workload& workload, int end) {
  const auto& given = descriptor.orders[end];
  for (size_t index = 0; index < workload.rank(); ++index) {
    TransformAxis& axis = workload.axes[index];
    axis.reversed[end] = (workload.bit_reversed && workload.is_spectrum(end)) ||
                         (!given.empty() && given[index] == CUBUTTERFLY_ORDER_BIT_REVERSED);
    if (!axis.reversed[end]) continue;
    require(!workload.real_signal, "bit-reversed order is not for a real signal's transform");
    require(std::has_single_bit(axis.length), "bit-reversed order needs a length that is a power ",
            "of two, not ", axis.length, origin_of_reversal(descriptor, workload));
    require(axis.stored[end] == axis.length, "a bit-reversed axis cannot be padded or cropped",
            origin_of_reversal(descriptor, workload));
  }
}

BatchAxis batch_axis(const Workload& workload, const cubutterflyBatchAxis_t& given) {
  const auto step = [](uint64_t step, uint64_t count) { return count == 0 ? 0 : step % count; };
  return {given.count,
          {given.input_stride, given.output_stride},
          step(given.spectrum_step, workload.spectra),
          step(given.modulus_step, workload.primes.size())};
}

// As SetStrides and SetInnerBatch give it.
void lay_out_batch(const Descriptor& descriptor, Workload& workload) {
  workload.batches = {batch_axis(workload, {descriptor.batch, 0, 0, 1, 1})};
  if (descriptor.inner_batch > 1) workload.batches.push_back({.count = descriptor.inner_batch});
  for (const int end : kEnds) {
    const Strides& given = descriptor.strides[end];
    const std::string_view name = kSideNames[end];
    uint64_t span = 1;
    const auto take = [&](uint64_t count, uint64_t stride) {
      span += sized(uint128_t{count - 1} * stride, end);
      return static_cast<int64_t>(stride);
    };
    for (size_t index = 0; index < workload.rank(); ++index) {
      TransformAxis& axis = workload.axes[index];
      // A cropped input spans more than is read of it.
      const auto& extents = descriptor.stored_extents[end];
      const uint64_t extent = extents.empty() ? axis.stored[end] : extents[index];
      axis.strides[end] = take(extent, given.axes.empty() ? axis.strides[end] : given.axes[index]);
      require(axis.strides[end] != 0, "an ", name, " stride is 0");
    }
    if (descriptor.inner_batch > 1) {
      require(given.inner != 0, "the inner batch's ", name, " stride is 0");
      workload.batches.back().strides[end] = take(descriptor.inner_batch, given.inner);
    }
    const uint64_t stride = given.batch != 0 ? given.batch : span;
    if (descriptor.batch > 1 || kind_of(workload) == PlanKind::kDirect) {
      require(stride >= span, "the ", name, " batch stride ", stride,
              " is below the span of one transform, ", span);
    }
    workload.batches.front().strides[end] = take(descriptor.batch, stride);
  }
}

void lay_out_freely(const FreeLayout& layout, Workload& workload) {
  for (const auto& given : layout.batches) workload.batches.push_back(batch_axis(workload, given));
  if (layout.batches.empty()) workload.batches.emplace_back();
  for (const int end : kEnds) {
    for (size_t index = 0; const int64_t stride : layout.strides[end]) {
      workload.axes[index++].strides[end] = stride;
    }
  }
}

void check_span(const Workload& workload, int end) {
  uint64_t span = 1;
  for (const Run& run : runs_of(workload, end)) {
    span += sized(uint128_t{run.count - 1} * magnitude(run.stride), end);
  }
  sized(uint128_t{span} * workload.sides[end].type->bytes, end);
}

void check_in_place(const Workload& workload) {
  const StorageInfo &input = *workload.input().type, &output = *workload.output().type;
  require((input.kind == Kind::kComplex) == (output.kind == Kind::kComplex), workload.op->name,
          " cannot work in place: one side is real and the other complex");
  require(input.bytes == output.bytes, "a plan from ", input.name, " to ", output.name,
          " cannot work in place");
  const std::vector<Run> from = runs_of(workload, 0), to = runs_of(workload, 1);
  require(std::ranges::equal(from, to, {}, &Run::count, &Run::count),
          workload.blowup > 1 ? "an extension" : "a plan that pads or crops",
          " cannot work in place");
  // A stride that is never taken does not count.
  const auto taken = [](const Run& run) { return run.count > 1 ? run.stride : 0; };
  require(std::ranges::equal(from, to, {}, taken, taken),
          "an in-place plan needs the same strides on both sides");
}

}  // namespace

void check_layout(const Descriptor& descriptor, Workload& workload) {
  for (const int end : kEnds) {
    set_extents(descriptor, workload, end);
    set_orders(descriptor, workload, end);
  }
  if (descriptor.layout) {
    lay_out_freely(*descriptor.layout, workload);
  } else {
    lay_out_batch(descriptor, workload);
  }
  for (const int end : kEnds) check_span(workload, end);
  if (workload.in_place) {
    check_in_place(workload);
    for (TransformAxis& axis : workload.axes) axis.strides[1] = axis.strides[0];
    for (BatchAxis& axis : workload.batches) axis.strides[1] = axis.strides[0];
  }
  measure_sides(workload);
  if (!descriptor.layout) return;
  check_overlap(workload);
  gather_batches(workload);
}

}  // namespace cubutterfly
