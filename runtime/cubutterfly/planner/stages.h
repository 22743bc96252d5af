// A workload of several axes as stages, each of which transforms some and has the rest as batches.
#pragma once

#include <optional>

#include "layout.h"
#include "planner/schedule.h"

namespace cubutterfly {

// The most scratch memory that a chunk of the batch takes, unless one entry needs more.
inline constexpr uint64_t kMostScratchBytes = uint64_t{256} << 20;

// A real result can only come out of the last step. Otherwise the fastest axis goes first.
inline bool ends_with_fastest_axis(const Workload& workload) {
  return workload.real_signal && workload.inverse;
}

// Whether values can wait in the caller's buffer of one type as they would in the other.
bool can_hold(const StorageInfo& buffer, const StorageInfo& values);

// The elements from one row of that many bins to the next, in scratch memory.
uint64_t row_pitch(const Workload& workload, const StorageInfo& type, uint64_t bins);

// What scratch memory must hold between any two axes, with the input's strides to order it by.
// Empty if the output can hold that.
std::optional<std::vector<Run>> scratch_between_axes(const Workload& workload,
                                                     const StorageInfo& type, bool fastest_last);

// The entries of a batch that go through scratch memory at a time.
uint64_t scratch_chunk(uint64_t entries, uint64_t entry_bytes);

// Strides for packed memory with those counts, in the order of those strides. The batch is
// outermost, so the first stride is the size of one entry.
std::vector<int64_t> packed_like(const std::vector<Run>& runs);

// The stage that transforms that many axes, after `first` others have been.
Workload stage_of(const Workload& whole, size_t first, size_t axes);

// What a route's stages share out: the axes, or the two halves of an extension. A convolution is
// cut into legs instead.
inline size_t count_steps(const Workload& whole) {
  return whole.blowup != 0 ? 2 : whole.spectra != 0 ? 1 : whole.rank();
}

Chain chain_of(const Workload& whole);

// How often each stage runs.
double count_chunks(const Workload& whole);

}  // namespace cubutterfly
