#include "planner/arrangement.h"

#include <bit>
#include <utility>

#include "layout.h"
#include "planner/design.h"
#include "planner/modular_forms.h"
#include "planner/radices.h"

namespace cubutterfly {
namespace {

constexpr u64 kLeastColumnsForIdleOne = 8;

// Whether an axis and the one after it could be read as one.
bool adjoins_next(const Workload& workload, size_t index) {
  const TransformAxis &slow = workload.axes[index], &fast = workload.axes[index + 1];
  if (workload.ends || workload.spectra != 0 ||
      (workload.real_signal && index + 2 == workload.rank()))
    return false;
  return slow.length * fast.length <= kLongestAxis && std::ranges::all_of(kEnds, [&](int end) {
           return slow.stored[end] == slow.length && fast.stored[end] == fast.length &&
                  !slow.reversed[end] && !fast.reversed[end] &&
                  slow.strides[end] == fast.strides[end] * static_cast<i64>(fast.length);
         });
}

// Gives the joined axis.
TransformAxis& join_next(Workload& workload, size_t index) {
  const TransformAxis slow = workload.axes[index];
  TransformAxis& axis = *workload.axes.erase(workload.axes.begin() + index);
  axis.length *= slow.length;
  axis.stored = {axis.length, axis.length};
  std::ranges::copy(slow.matrices, std::back_inserter(axis.matrices));
  std::ranges::copy(slow.inverse_matrices, std::back_inserter(axis.inverse_matrices));
  return axis;
}

// A real signal's axis stays last.
void sort_axes(Workload& workload) {
  std::vector<TransformAxis>& axes = workload.axes;
  std::ranges::stable_sort(axes.begin(), axes.end() - workload.real_signal, std::greater{},
                           [](const TransformAxis& axis) { return magnitude(axis.strides[1]); });
  // A stride that is never taken may be any number, even one that overflows.
  for (TransformAxis& axis : axes) {
    for (const int end : kEnds) {
      if (axis.stored[end] == 1) axis.strides[end] = 1;
    }
  }
}

}  // namespace

Workload without_single_points(Workload workload) {
  for (size_t index = workload.rank() - workload.real_signal; index-- > 0 && workload.rank() > 1;) {
    if (workload.axes[index].length == 1) workload.axes.erase(workload.axes.begin() + index);
  }
  return workload;
}

Workload arrange(Workload workload, const Device& device) {
  rewrite_modular_forms(workload);
  workload = without_single_points(std::move(workload));
  sort_axes(workload);
  // Without roots, a transform is the same step on each index bit, whichever axis it belongs to.
  for (size_t index = workload.rank() - 1; !algebra_of(*workload.op).has_roots && index-- > 0;) {
    const u32 orders =
        workload.axes[index].hadamard.order * workload.axes[index + 1].hadamard.order;
    if (orders == 1 && adjoins_next(workload, index)) join_next(workload, index);
  }
  gather_batches(workload);
  // Work this large repays a compile for each layout.
  workload.constant_shape =
      workload.ends || workload.touched_bytes(0) + workload.touched_bytes(1) > device.l2_bytes;
  return workload;
}

std::optional<Workload> joined_in_two(Workload workload, size_t cut) {
  for (size_t index = workload.rank() - 1; index-- > 0;) {
    if (index + 1 == cut) continue;
    if (!adjoins_next(workload, index)) return {};
    std::vector<u32> parts = workload.axes[index + 1].parts;
    if (parts.empty()) parts = {static_cast<u32>(workload.axes[index + 1].length)};
    parts.insert(parts.begin(), static_cast<u32>(workload.axes[index].length));
    join_next(workload, index).parts = std::move(parts);
  }
  return workload;
}

Workload with_idle_columns(Workload workload, size_t batch, uint64_t multiple) {
  BatchAxis& axis = workload.batches[batch];
  const u64 count = round_up(axis.count, multiple);
  // An even count may make vectors, which are worth more.
  const bool vectors = algebra_of(*workload.op).has_vectors && axis.count % 2 == 0;
  if (count == axis.count || count - axis.count > count / kLeastColumnsForIdleOne || vectors ||
      workload.columns != 0) {
    return workload;
  }
  workload.columns = std::exchange(axis.count, count);
  workload.constant_shape = true;
  axis.column_step = 1;
  return workload;
}

Workload in_groups(Workload workload, uint64_t transforms) {
  std::vector<BatchAxis>& batches = workload.batches;  // stays valid as the workload is assigned
  size_t index = batches.size() - 1;
  u64 taken = 1;
  for (; index > 0 && taken * batches[index].count <= transforms; --index) {
    taken *= batches[index].count;
  }
  workload.group_axes = index;
  if (index == 0) return workload;
  const u64 wanted = divide_up(transforms, taken);
  if (batches[index].count % wanted != 0)
    workload = with_idle_columns(std::move(workload), index, wanted);
  BatchAxis members = batches[index];
  const std::vector<u64> divisors = divisors_of(members.count);
  members.count = *std::ranges::lower_bound(divisors, wanted);
  if (members.count == batches[index].count) {
    --workload.group_axes;
  } else if (members.count > 1) {
    BatchAxis& groups = batches[index];
    groups.count /= members.count;
    for (i64& stride : groups.strides) stride *= static_cast<i64>(members.count);
    groups.filter_step *= members.count;
    groups.prime_step *= members.count;
    groups.column_step *= members.count;
    batches.insert(batches.begin() + index + 1, members);
  }
  return workload;
}

}  // namespace cubutterfly
