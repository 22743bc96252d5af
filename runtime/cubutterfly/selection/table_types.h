// The shapes of the selection tables that the generator derives from the specs.
#pragma once

#include <optional>

#include "workload.h"

namespace cubutterfly {

// An upstream algorithm ID, and what it prefers among our variants.
struct AliasInfo {
  std::string_view id;
  unsigned rings;
  bool cufft;
  std::optional<Skeleton> skeleton;
  std::optional<Method> method;
};

// The fastest variant that calibration found for a packed workload.
struct Winner {
  cubutterflyOperator_t op;
  cubutterflyDataType_t storage;
  uint32_t rank;
  std::array<uint64_t, CUBUTTERFLY_MAX_EXECUTION_RANK> lengths;
  uint64_t batch;
  uint64_t modulus;  // 0 for any
  std::string_view variant;
  bool inverse = false, in_place = false;
};

struct MeasuredDevice {
  std::string_view profile;
  uint32_t major, minor, multiprocessors;
  uint64_t l2_bytes;
  std::span<const Winner> winners;
};

}  // namespace cubutterfly
