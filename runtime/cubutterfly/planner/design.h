// What the planner decides for one variant on one workload, step by step:
// passes.cpp and bands.cpp split the axes into passes, tiling.cpp shapes them into kernels,
// blocks.cpp sizes their blocks, caching.cpp sets how they use L2, banks.cpp pads shared memory,
// tables.cpp describes the constants, and launches.cpp schedules it.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "kernels/description.cuh"
#include "planner/planner.h"

namespace cubutterfly {

constexpr u32 kWarp = 32, kSectorBytes = 32;
constexpr u32 kReservedSharedBytes = 1024;  // that the driver takes for each block

constexpr u64 divide_up(u64 a, u64 b) { return (a + b - 1) / b; }
constexpr u64 round_up(u64 a, u64 b) { return divide_up(a, b) * b; }

// A buffer's layout, in its own elements.
struct View {
  Buffer buffer = Buffer::kInput;
  u32 area = 0;  // which scratch area of the workspace
  Extents strides{1, 1};
  u64 inner_stride = 0, batch_stride = 0;
  u32 element_bytes = 0;
  bool fixed = false;  // the strides follow from the shape, so kernels may hold them as constants
  Format format = Format::kPlain;
};

// The transform along one axis. Sizes and limits count values, which may be vectors.
struct Axis {
  u32 index = 0;
  Method method = Method::kDirect;
  u64 length = 1;    // in elements
  u64 size = 1;      // what the butterflies span: padded for Bluestein, one short for Rader
  u32 elements = 1;  // in a value
  u32 paley = 1;
  bool inverse = false;
  bool filtered = false;  // its input is multiplied by the caller's spectrum
  bool paired = false;    // a real signal, as half as many complex numbers
  u32 fold = 1;           // 2 if its last pass is folded, and so twice as long as its digit
  u64 others = 1;         // the lines along the other axis
  View from, to;
  u32 input_limit = 0, output_limit = 0;
};

// One digit of a lane's number. Each pair is for the input, then the output.
struct Dimension {
  u64 count = 1;
  bool runtime_count = false;
  std::array<u64, 2> strides{};
  std::array<u32, 2> positions{};
  u32 prefix = 0;

  // The digit that counts groups of that many.
  Dimension in_groups_of(u64 members) const {
    Dimension group = *this;
    group.count /= members;
    for (u64& stride : group.strides) stride *= members;
    for (u32& position : group.positions) position *= members;
    group.prefix *= members;
    return group;
  }
};

// The transforms that one cluster holds, side by side in its input.
struct Band {
  u32 columns = 1;
  bool interleaved = false;  // they are side by side in its output too
};

// One trip through memory, which transforms one digit of an axis.
struct Pass {
  Axis axis;
  View from, to;
  std::vector<Dimension> dimensions;  // fastest first, and the batch last
  u32 length = 1;
  u32 prefixes = 1;  // the product of the digits before this one
  u32 paley = 1;
  bool inverse = false;
  bool turns = false;                  // forward, times a spectrum, and back
  bool opens = false, closes = false;  // the first and the last pass of its axis
  std::optional<Band> band;            // if it hands over to the next pass, in such a cluster
  bool factors_before = false, factors_after = false;
  double scale = 1;
  Phase phase;

  bool reads_twice() const {
    return from.format == Format::kHermitian || from.format == Format::kMirrored;
  }
  bool ends_mirrored() const { return phase.mirror.pairs != 0 && from.format != Format::kMirrored; }

  // The values of a lane at its input (0) or its output (1), and the more of the two.
  u32 lane_length(int end) const {
    return end == 1 && ends_mirrored() ? phase.mirror.pairs + 1
                                       : length + (axis.method == Method::kRader);
  }
  u32 lane_length() const { return std::max(lane_length(0), lane_length(1)); }

  // Between a lane's values at that end, and between the lanes of a dimension. In elements.
  u64 spacing(int end) const {
    return (end == 0 ? phase.input : phase.output).step * position_stride(end);
  }
  u64 distance(const Dimension& dimension, int end) const {
    return dimension.strides[end] + dimension.positions[end] * position_stride(end);
  }
  u64 position_stride(int end) const {
    return (end == 0 ? from : to).strides[axis.index] * axis.elements;
  }

  u64 lanes_per_batch() const {
    u64 lanes = 1;
    for (const Dimension& dimension : dimensions) lanes *= dimension.count;
    return lanes;
  }
};

struct KernelDesign {
  Skeleton skeleton = Skeleton::kTile;  // or kCluster or kTrail; the rest are several kernels
  std::vector<Pass> passes;
  u32 threads = 0;
  u32 cluster = 1;
  u32 groups = 1;  // of a trailing launch, in one batch
  u32 tiles = 1;   // of each phase, in one group of a trailing launch
  u32 shared_bytes = 0;
  u32 resident = 1;  // the blocks that should fit one multiprocessor
  bool prefetches = false;
};

// What a variant leaves open. Each number counts down a list of candidates, the likeliest first.
struct Choice {
  u32 size = 0;     // of Bluestein's convolution, or of a relay's last digit
  u32 split = 0;    // of an axis into its last two digits
  u32 sharing = 0;  // of the work among a cluster's blocks
  u32 ending = 0;   // of a real signal's passes: folded, or not
};

using Ranking = std::vector<std::pair<double, u64>>;  // rough costs of candidates, the least first

// What the designs of one variant for one workload find out about their choices.
struct Options {
  Choice counts{1, 1, 1, 1};
  std::map<std::array<u64, 4>, Ranking> splits;     // by axis, size, count of digits and fold
  std::map<std::array<u64, 2>, Ranking> handovers;  // by length and count of columns

  // A sketch may raise the counts, so this follows the sketch of `choice`.
  std::optional<Choice> after(Choice choice) const {
    for (const auto digit : {&Choice::sharing, &Choice::split, &Choice::size, &Choice::ending}) {
      if (++(choice.*digit) < counts.*digit) return choice;
      choice.*digit = 0;
    }
    return {};
  }
};

struct Design {
  const Workload& workload;
  const Device& device;
  const VariantInfo& variant;
  Options& options;
  Choice choice;
  u32 elements = 1;                     // in a value
  std::vector<u64> scratch_elements{};  // of each area, for one batch
  std::vector<KernelDesign> kernels{};

  bool is_hopper_or_later() const { return device.major >= 9; }
  bool cyclic() const { return workload.op->coefficient == Coefficient::kRoot; }
  bool modular() const { return workload.op->ring == Ring::kModular; }
  bool narrow() const { return workload.storage->bytes / (workload.storage->complex ? 2 : 1) < 4; }
  u32 stored_bytes() const { return elements * workload.storage->bytes; }
  u32 value_bytes() const { return stored_bytes() * (narrow() ? 2 : 1); }
  u32 run_values() const { return std::max(1u, variant.run_bytes / stored_bytes()); }
  // The most that a block can hold, with room left for padding.
  u32 most_values() const { return device.shared_bytes_per_block / 8 * 7 / value_bytes(); }
  u32 tile_values() const { return std::min(variant.tile_bytes / value_bytes(), most_values()); }
  u32 thread_values() const { return std::clamp(variant.thread_bytes / value_bytes(), 2u, 32u); }

  // The primes leave two bits of the word spare.
  bool lazy() const {
    return std::ranges::all_of(workload.moduli, [&](const Modulus& modulus) {
      return modulus.prime >> (8 * workload.storage->bytes - 2) == 0;
    });
  }
};

// Each step gives nothing, or false, where the variant is not legal.
std::optional<std::vector<Pass>> split_into_passes(Design& design);
bool shape_kernels(Design& design, std::vector<Pass> passes);
void plan_caching(Design& design);
void pad_shared_memory(const Design& design, KernelDesign& kernel);

struct Tables {
  TableSetup setup;
  std::optional<Kernel> filler;  // what the setup launches
  u64 stride = 0;                // from one prime's tables to the next
  Prime prime{};
};

Tables build_tables(Design& design);
Kernel write_kernel(const Design& design, const KernelDesign& kernel);
Schedule schedule_launches(const Design& design, Tables tables);

// The steps that the model needs, and then the rest: padding, tables and launches.
bool sketch(Design& design);
Schedule complete(Design design);

// The static model's estimate for a sketch, in microseconds.
double estimate_time(const Design& design);

}  // namespace cubutterfly
