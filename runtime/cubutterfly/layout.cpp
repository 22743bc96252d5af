#include "layout.h"

#include <algorithm>

#include "modular.h"

namespace cubutterfly {
namespace {

bool is_dense(std::vector<Run> runs) {
  const Run batch = runs.front();
  std::erase_if(runs, [](const Run& run) { return run.count == 1; });
  std::ranges::sort(runs, {}, &Run::stride);
  uint64_t size = 1;
  for (const Run& run : runs) {
    if (run.stride != static_cast<int64_t>(size)) return false;
    size *= run.count;
  }
  return batch.stride == static_cast<int64_t>(size / batch.count);
}

bool is_row_major(const std::vector<Run>& runs) {
  uint64_t size = 1;
  for (auto run = runs.rbegin(); run != runs.rend(); size *= run++->count) {
    if (run->stride != static_cast<int64_t>(size)) return false;
  }
  return true;
}

// Whether one step along `outer` is a whole run of `inner`.
bool continues(const Workload& workload, const BatchAxis& outer, const BatchAxis& inner) {
  const auto agree = [&](uint64_t outer_step, uint64_t inner_step, uint64_t count) {
    return count == 0 || outer_step == multiply_mod(inner_step, inner.count, count);
  };
  const auto count = static_cast<int64_t>(inner.count);
  return outer.strides[0] == count * inner.strides[0] &&
         outer.strides[1] == count * inner.strides[1] &&
         agree(outer.filter_step, inner.filter_step, workload.filters()) &&
         agree(outer.prime_step, inner.prime_step, workload.primes.size());
}

// Kernels visit the batch last, which suits it unless the input runs along it.
bool starts_with_outermost(const Workload& workload) {
  const BatchAxis& first = workload.batch();
  for (const Run& run : runs_of(workload, 1)) {
    if (run.count > 1 && magnitude(run.stride) > magnitude(first.strides[1])) return false;
  }
  std::vector<Run> others = runs_of(workload, 0);
  others.erase(others.begin());
  std::erase_if(others, [](const Run& run) { return run.count == 1 || run.stride == 0; });
  const auto is_nearer = [&](const Run& run) {
    return magnitude(run.stride) <= magnitude(first.strides[0]);
  };
  return first.strides[0] == 0 || others.empty() || std::ranges::any_of(others, is_nearer);
}

}  // namespace

std::vector<Run> runs_of(const Workload& workload, int end) {
  std::vector<Run> runs;
  for (const BatchAxis& axis : workload.batches) runs.push_back({axis.count, axis.strides[end]});
  for (const TransformAxis& axis : workload.axes) {
    runs.push_back({axis.stored[end], axis.strides[end]});
  }
  return runs;
}

void measure_sides(Workload& workload) {
  for (const int end : kEnds) {
    Side& side = workload.sides[end];
    const std::vector<Run> runs = runs_of(workload, end);
    side.bytes = side.type->bytes;
    side.bytes_before = 0;
    for (const Run& run : runs) {
      const uint64_t reach = (run.count - 1) * magnitude(run.stride) * side.type->bytes;
      side.bytes += reach;
      if (run.stride < 0) side.bytes_before += reach;
    }
    side.dense = is_dense(runs);
    side.packed = workload.batches.size() == 1 && is_row_major(runs);
  }
}

void gather_batches(Workload& workload) {
  const auto distance = [](const BatchAxis& axis) {
    return axis.count > 1 ? magnitude(axis.strides[1]) : 0;
  };
  std::vector<BatchAxis> given = std::move(workload.batches);
  bool resizable =
      given.front().count > 1 && std::ranges::max_element(given, {}, distance) == given.begin();
  std::erase_if(given, [](const BatchAxis& axis) { return axis.count == 1; });
  std::ranges::stable_sort(given, std::greater{}, distance);

  std::vector<BatchAxis>& merged = workload.batches = {};
  for (BatchAxis axis : given) {
    if (!merged.empty() && continues(workload, merged.back(), axis)) {
      if (merged.size() == 1) workload.batch_factor *= axis.count;
      axis.count *= merged.back().count;
      merged.pop_back();
    }
    merged.push_back(axis);
  }
  if (merged.empty() || !starts_with_outermost(workload)) {
    resizable = false;
    merged.insert(merged.begin(), BatchAxis{});
    measure_sides(workload);
    for (const int end : kEnds) {
      const Side& side = workload.sides[end];
      merged.front().strides[end] = static_cast<int64_t>(side.bytes / side.type->bytes);
    }
  }
  if (!resizable) workload.batch_factor = 0;
  measure_sides(workload);
}

}  // namespace cubutterfly
