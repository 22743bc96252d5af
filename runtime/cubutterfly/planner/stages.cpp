#include "planner/stages.h"

#include <numeric>
#include <utility>

#include "planner/design.h"
#include "planner/modular_forms.h"

namespace cubutterfly {
namespace {

constexpr u64 kLeastPaddedLines = 4;

// Where stages leave their values for each other.
struct Between {
  const StorageInfo* type;
  std::vector<i64> strides;
  u64 entry_bytes = 0;  // of scratch memory
  u64 chunk;
};

Between between_stages(const Workload& whole) {
  auto scratch = scratch_between_axes(whole, *whole.between, ends_with_fastest_axis(whole));
  if (whole.blowup != 0) {
    scratch = runs_of(whole, 0);
    scratch->back().count = whole.axes[0].extent;
  }
  if (!scratch) {
    std::vector<i64> strides;
    for (const Run& run : runs_of(whole, 1)) strides.push_back(run.stride);
    return {whole.output().type, strides, 0, whole.batch().count};
  }
  const std::vector<i64> strides = packed_like(*scratch);
  const u64 bytes = strides.front() * whole.between->bytes;
  return {whole.between, strides, bytes, scratch_chunk(whole.batch().count, bytes)};
}

}  // namespace

bool can_hold(const StorageInfo& buffer, const StorageInfo& values) {
  return values.kind == Kind::kInteger ? buffer.bytes == values.bytes : buffer.real == values.real;
}

// A real signal's bins are one more than a round number, which would put every row off a line.
uint64_t row_pitch(const Workload& workload, const StorageInfo& type, uint64_t bins) {
  const u64 line = kLineBytes / type.bytes;
  const bool pads =
      workload.real_signal && !workload.whole_planes && bins >= kLeastPaddedLines * line;
  return pads ? round_up(bins, line) : bins;
}

std::optional<std::vector<Run>> scratch_between_axes(const Workload& workload,
                                                     const StorageInfo& type, bool fastest_last) {
  const StorageInfo& output = *workload.output().type;
  bool fits = can_hold(output, type) && output.kind == type.kind && !workload.output().programmed;
  std::vector<Run> runs = runs_of(workload, 0);
  const size_t first = fastest_last ? 0 : workload.rank() - 1, last = workload.rank() - 1 - first;
  for (size_t index = 0; index < workload.rank(); ++index) {
    const auto [before, after] = workload.axes[index].stored;
    const u64 count = index == first ? after : index == last ? before : std::max(before, after);
    runs[workload.batches.size() + index].count = count;
    fits = fits && count <= after;
  }
  if (fits) return {};
  runs.back().count = row_pitch(workload, type, runs.back().count);
  return runs;
}

uint64_t scratch_chunk(uint64_t entries, uint64_t entry_bytes) {
  return divide_up(entries, divide_up(entries, std::max<u64>(1, kMostScratchBytes / entry_bytes)));
}

std::vector<int64_t> packed_like(const std::vector<Run>& runs) {
  std::vector<size_t> order(runs.size() - 1);
  std::iota(order.rbegin(), order.rend(), 1);
  std::ranges::stable_sort(order, {}, [&](size_t index) { return nearness(runs[index].stride); });
  std::vector<i64> strides(runs.size(), 1);
  for (const size_t index : order) {
    strides[index] = strides.front();
    strides.front() *= static_cast<i64>(runs[index].count);
  }
  return strides;
}

Workload stage_of(const Workload& whole, size_t first, size_t axes) {
  if (axes == count_steps(whole)) return whole;
  const Between between = between_stages(whole);
  if (whole.blowup != 0) return extension_stage(whole, first, between.strides, between.chunk);
  Workload stage = whole;
  stage.progress = {.opens = first == 0, .closes = first + axes == whole.rank()};
  stage.batches.front().count = between.chunk;
  stage.batch_factor = 1;
  stage.constant_shape |= whole.input().packed && whole.output().packed;
  stage.in_place = whole.in_place && between.entry_bytes == 0;
  stage.in_place |= !stage.progress.opens && (!stage.progress.closes || between.entry_bytes == 0);
  for (const int end : kEnds) {
    if (end == 0 ? stage.progress.opens : stage.progress.closes) continue;
    stage.sides[end].type = between.type;
    stage.sides[end].programmed = false;
    auto stride = between.strides.begin();
    for (BatchAxis& axis : stage.batches) axis.strides[end] = *stride++;
    for (TransformAxis& axis : stage.axes) axis.strides[end] = *stride++;
  }

  const std::vector<TransformAxis> all = std::exchange(stage.axes, {});
  for (size_t index = 0; index < all.size(); ++index) {
    const TransformAxis& axis = all[index];
    const size_t step = ends_with_fastest_axis(whole) ? index : all.size() - 1 - index;
    if (step >= first && step < first + axes) {
      stage.axes.push_back(axis);
      continue;
    }
    stage.batches.push_back({.count = axis.stored[step < first], .strides = axis.strides});
    if (step < first) stage.progress.points *= static_cast<double>(axis.length);
    if (index + 1 == all.size()) stage.real_signal = false;
  }
  gather_batches(stage);
  return stage;
}

Chain chain_of(const Workload& whole) {
  const Between between = between_stages(whole);
  return {Chunks(whole, between.chunk), between.chunk * between.entry_bytes,
          whole.batch_factor != 0};
}

double count_chunks(const Workload& whole) {
  return static_cast<double>(whole.batch().count) / between_stages(whole).chunk;
}

}  // namespace cubutterfly
