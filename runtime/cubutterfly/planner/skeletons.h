// What sets each of the variants' skeletons apart. skeletons.cpp has a record for each.
#pragma once

#include <vector>

#include "device.h"
#include "kernels/words.cuh"
#include "workload.h"

namespace cubutterfly {

struct Axis;
struct Design;
struct Pass;

// Who holds the values of a handoff.
enum class Sharers { kCluster, kBlock, kEither };

struct Strategy {
  bool folds = false;            // a real signal's last pass can be folded
  bool fastest_last = false;     // the axes run from the slowest
  bool takes_two_turns = false;  // it can run two whole transforms along one axis
  bool spreads_rows = false;     // a row's two digits are shared out among a cluster's blocks
  bool has_slots = false;        // its scratch memory holds only the groups in flight
  bool there_and_back = false;   // it takes a convolution of several axes whole
  bool splits_passes = false;    // into the two of a band
  bool transposes = false;       // its last pass can turn rows into columns
  Sharers sharers = Sharers::kCluster;

  // The forms of a workload to choose among. None if it cannot run it.
  std::vector<Workload> (*arrange)(const Workload& workload, const Device& device,
                                   const VariantInfo& variant);

  // An axis's digits, most significant first, or none. `several` if there are other axes.
  std::vector<u32> (*digits)(Design& design, const Axis& axis, bool several);

  // Groups the passes into `design.kernels`. False if they do not suit it.
  bool (*make_kernels)(Design& design, std::vector<Pass> passes);
};

const Strategy& strategy_of(Skeleton skeleton);

}  // namespace cubutterfly
