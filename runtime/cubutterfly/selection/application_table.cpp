#include "selection/application_table.h"

#include <algorithm>

#include "selection_tables.h"

namespace cubutterfly {
namespace {

bool describes(const MeasuredDevice& measured, const Device& device) {
  return measured.major == device.major && measured.minor == device.minor &&
         measured.multiprocessors == device.multiprocessors;
}

// What calibration times: a plain transform of packed data.
bool is_plain(const Workload& workload) {
  return workload.input().packed && workload.output().packed && workload.is_whole(0) &&
         workload.is_whole(1) && workload.has_plain_ends() && workload.spectra == 0 &&
         workload.primes.size() <= 1;
}

bool is_same_transform(const Winner& winner, const Workload& workload) {
  return winner.op == workload.op->code && winner.storage == workload.storage->code &&
         std::ranges::equal(std::span(winner.lengths).first(winner.rank), workload.axes, {}, {},
                            &TransformAxis::length) &&
         (winner.modulus == 0 || winner.modulus == workload.primes.at(0));
}

// A forward, out-of-place winner stands in for the others. But a real signal's two directions have
// different kernels.
bool stands_for(const Winner& winner, const Workload& workload) {
  const bool serves_both = !winner.inverse && !workload.real_signal;
  return (winner.inverse == workload.inverse || serves_both) &&
         (workload.in_place || !winner.in_place);
}

// A card's own profile comes before a sibling's, which differs in its L2. Then placement counts for
// most, since it decides whether a plan goes through scratch memory.
std::array<bool, 4> likeness(const TableEntry& entry, const Workload& workload,
                             const Device& device) {
  const Winner& winner = *entry.winner;
  return {entry.device->l2_bytes == device.l2_bytes, winner.in_place == workload.in_place,
          winner.inverse == workload.inverse, winner.batch == workload.batch().count};
}

}  // namespace

bool has_application_table(const Device& device) {
  return std::ranges::any_of(kMeasuredDevices,
                             [&](const MeasuredDevice& one) { return describes(one, device); });
}

std::optional<TableEntry> find_in_application_table(const Workload& workload,
                                                    const Device& device) {
  if (!is_plain(workload)) return {};
  // Once the data streams from DRAM, a larger batch only repeats the same work.
  const uint64_t transform_bytes = workload.input().bytes / workload.batch().count;
  const auto streams = [&](uint64_t batch) {
    return batch > 2 * device.l2_bytes / transform_bytes;
  };
  std::optional<TableEntry> nearest;
  for (const MeasuredDevice& measured : kMeasuredDevices) {
    if (!describes(measured, device)) continue;
    for (const Winner& winner : measured.winners) {
      if (!is_same_transform(winner, workload) || !stands_for(winner, workload)) continue;
      if (winner.batch != workload.batch().count &&
          !(streams(winner.batch) && streams(workload.batch().count))) {
        continue;
      }
      const TableEntry entry{&measured, &winner};
      if (!nearest || likeness(entry, workload, device) > likeness(*nearest, workload, device)) {
        nearest = entry;
      }
    }
  }
  return nearest;
}

}  // namespace cubutterfly
