// The kinds into which the cuButterfly API sorts workloads. Names, keys and log events follow them.
#pragma once

#include <bit>
#include <span>

#include "workload.h"

namespace cubutterfly {

enum class PlanKind {
  kDirect,     // rank 1, a power of two
  kComposite,  // rank 2 with powers of two, or any embedding
  kExact,      // some axis is no power of two
};

inline PlanKind kind_of(const Workload& workload) {
  const auto [rows, columns] = workload.lengths;
  if (!std::has_single_bit(rows) || !std::has_single_bit(columns)) return PlanKind::kExact;
  return workload.rank == 1 && !workload.embedded ? PlanKind::kDirect : PlanKind::kComposite;
}

inline bool is_modular_bluestein(const Workload& workload) {
  return workload.op->ring == Ring::kModular && kind_of(workload) == PlanKind::kExact;
}

constexpr uint64_t bluestein_length(uint64_t length) { return std::bit_ceil(2 * length - 1); }

inline bool pads_input(const Workload& workload) {
  return !workload.inverse && workload.extents != workload.lengths;
}

inline bool crops_output(const Workload& workload) {
  return workload.inverse && workload.extents != workload.lengths;
}

// The entries of `values` that a workload of this rank uses.
inline std::span<const uint64_t> axes_of(const Extents& values, uint32_t rank) {
  return {values.data(), rank};
}

}  // namespace cubutterfly
