#include "planner/modular_forms.h"

#include "layout.h"

namespace cubutterfly {
namespace {

void raise_roots(const Workload& workload, TransformAxis& axis, uint64_t exponent) {
  for (size_t index = 0; index < axis.roots.size(); ++index) {
    axis.roots[index] = power_mod(axis.roots[index], exponent, workload.primes[index]);
  }
}

void split_pairs(Workload& workload, TransformAxis& axis) {
  workload.batches.push_back({.count = 2, .strides = axis.strides});
  axis.in_pairs = false;
  axis.extent = axis.length /= 2;
  axis.stored = {axis.length, axis.length};
  for (int64_t& stride : axis.strides) stride *= 2;
  raise_roots(workload, axis, 2);
}

void spread_elements(Workload& workload) {
  const uint64_t points = workload.points();
  for (BatchAxis& batch : workload.batches) batch.filter_step *= points;
  workload.spectra *= points;
  for (uint64_t step = points; const TransformAxis& axis : workload.axes) {
    step /= axis.length;
    workload.batches.push_back(
        {.count = axis.length, .strides = axis.strides, .filter_step = step % workload.spectra});
  }
  workload.axes = {{.roots = std::vector<Natural>(workload.primes.size(), 1)}};
  workload.bit_reversed = false;
}

}  // namespace

void rewrite_modular_forms(Workload& workload) {
  if (workload.elementwise != CUBUTTERFLY_ELEMENTWISE_NONE) spread_elements(workload);
  for (TransformAxis& axis : workload.axes) {
    // A convolution's product needs both halves of a pair in one thread.
    if (axis.in_pairs && workload.spectra == 0) split_pairs(workload, axis);
  }
}

Workload extension_stage(const Workload& whole, size_t index, const std::vector<int64_t>& strides,
                         uint64_t chunk) {
  Workload stage = whole;
  TransformAxis& axis = stage.axes[0];
  const int inner_end = index == 0 ? 1 : 0;
  stage.blowup = 0;
  stage.progress = {.opens = index == 0, .closes = index == 1};
  stage.batches.front().count = chunk;
  stage.batch_factor = 1;
  stage.in_place = false;
  stage.constant_shape |= whole.input().packed && whole.output().packed;
  stage.sides[inner_end].type = whole.storage;
  auto stride = strides.begin();
  for (BatchAxis& batch : stage.batches) batch.strides[inner_end] = *stride++;
  axis.strides[inner_end] = *stride;
  axis.stored[1] = axis.stored[inner_end] = axis.length = axis.extent;
  if (index == 0) {
    stage.inverse = true;
    axis.reversed = {};
    axis.twists.clear();
    raise_roots(stage, axis, whole.blowup);
  } else {
    // Reversal takes the coset from the lowest bits of a position to the highest.
    const int64_t step = axis.strides[1];
    const int64_t coset_stride = axis.reversed[1] ? step * static_cast<int64_t>(axis.length) : step;
    if (!axis.reversed[1]) axis.strides[1] *= static_cast<int64_t>(whole.blowup);
    stage.cosets = whole.blowup;
    stage.batches.push_back(
        {.count = whole.blowup, .strides = {0, coset_stride}, .filter_step = 1});
  }
  gather_batches(stage);
  return stage;
}

}  // namespace cubutterfly
