// What the planner decides for one variant on one workload, step by step:
// axes.cpp, passes.cpp and bands.cpp split the axes into passes, skeletons.cpp groups those into
// kernels, tiling.cpp, handoffs.cpp and blocks.cpp size their tiles and blocks, caching.cpp sets
// how they use L2, banks.cpp pads shared memory, fourier_tables.cpp and residue_tables.cpp describe
// the constants, and launches.cpp schedules it.
#pragma once

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <vector>

#include "kernels/description.cuh"
#include "planner/algebra.h"
#include "planner/scales.h"
#include "planner/schedule.h"
#include "planner/skeletons.h"
#include "sizes.h"

namespace cubutterfly {

constexpr u32 kReservedSharedBytes = 1024;  // that the driver takes for each block
constexpr u32 kTicketBytes = 16;            // that end the shared memory of a trailing block
constexpr u64 kMostLanes = u64{1} << 30;    // of one launch

// Orders strides by how well their elements share lines. One that repeats an element is last.
constexpr u64 nearness(i64 stride) { return stride == 0 ? ~u64{0} : magnitude(stride); }

enum class Buffer { kInput, kOutput, kWorkspace };

// A buffer's layout, in its own elements.
struct View {
  Buffer buffer = Buffer::kInput;
  u32 area = 0;                // which scratch area of the workspace
  std::vector<i64> strides{};  // of the batch axes, then of the transformed ones
  const StorageInfo* type = nullptr;
  bool fixed = false;  // kernels may hold the strides as constants
  bool dense = false;
  Format format = Format::kPlain;
  u32 bins = 0;  // as in `Access`, and so is the next
  bool odd_limit = false;
  bool programmed = false;

  i64 batch_stride() const { return strides.front(); }
  u32 element_bytes() const { return type->bytes * (format == Format::kPaired ? 2 : 1); }
  // The elements, a stride apart, that hold one value.
  u32 split_parts() const { return format == Format::kSplit ? 2 : 1; }
};

// The transform along one axis. Sizes and limits count values, which may be vectors.
struct Axis {
  const TransformAxis* given = nullptr;
  u32 index = 0;  // among a view's strides
  Method method = Method::kDirect;
  u64 length = 1;    // in elements
  u64 size = 1;      // what the butterflies span: padded for Bluestein, one short for Rader
  u32 elements = 1;  // of this axis, in a value
  u32 paley = 1;
  bool inverse = false;
  bool turns = false;         // forward, times the caller's spectrum, and back
  bool filtered = false;      // its input is multiplied by the caller's spectrum
  bool paired = false;        // a real signal, as half as many complex numbers
  u32 fold = 1;               // 2 if its last pass is folded, and so twice as long as its digit
  std::vector<u64> counts{};  // of every other axis at this time, as a view's strides are ordered
  View from{}, to{};
  u32 input_limit = 0, output_limit = 0;

  // No other axis is nearer in its input (0), or its output (1).
  bool runs_along_rows(int end = 0) const {
    const std::vector<i64>& strides = (end == 0 ? from : to).strides;
    for (u32 other = 1; other < counts.size(); ++other) {
      if (counts[other] > 1 && nearness(strides[other]) < nearness(strides[index])) {
        return false;
      }
    }
    return true;
  }
};

// One digit of a lane's number. Each pair is for the input, then the output.
struct Dimension {
  u64 count = 1;
  bool runtime_count = false;
  Both<i64> strides{};
  Both<u32> positions{};
  u32 prefix = 0;
  u64 filter_step = 0, prime_step = 0, column_step = 0;

  // The digit that counts groups of that many.
  Dimension in_groups_of(u64 members) const {
    Dimension group = *this;
    group.count /= members;
    for (i64& stride : group.strides) stride *= static_cast<i64>(members);
    for (u32& position : group.positions) position *= members;
    group.prefix *= members;
    group.filter_step *= members;
    group.prime_step *= members;
    group.column_step *= members;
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
  u64 columns = 0;   // if not 0, a dimension was rounded up from this count
  u32 prefixes = 1;  // the product of the digits before this one
  u32 paley = 1;
  bool inverse = false;
  Order order = Order::kSorted;
  bool turns = false;                  // forward, times a spectrum, and back
  bool opens = false, closes = false;  // the first and the last pass of its axis
  std::optional<Band> band;            // if it hands over to the next pass, in such a cluster
  bool crossed = false;     // its ends run along different dimensions, which are the first two
  bool transposes = false;  // it reads rows of scratch memory, and writes columns
  bool factors_before = false, factors_after = false;
  Both<Level> levels{};
  Phase phase;

  const View& view(int end) const { return end == 0 ? from : to; }
  const Access& access(int end) const { return end == 0 ? phase.input : phase.output; }
  Access& access(int end) { return end == 0 ? phase.input : phase.output; }
  bool is_handoff(int end) const { return access(end).format == Format::kHandoff; }
  bool shares_memory() const { return is_handoff(0) || is_handoff(1); }
  std::span<const Round> rounds() const { return {phase.rounds, phase.round_count}; }

  // Without the rounds that only stage.
  std::span<Round> computing_rounds() {
    std::span rounds(phase.rounds, phase.round_count);
    if (length == 1) return rounds;
    if (rounds.front().radix == 1) rounds = rounds.subspan(1);
    return rounds.back().radix == 1 ? rounds.first(rounds.size() - 1) : rounds;
  }

  bool reads_twice() const {
    return from.format == Format::kHermitian || from.format == Format::kMirrored;
  }
  bool ends_mirrored() const { return phase.mirror.pairs != 0 && from.format != Format::kMirrored; }
  // The last round then takes half as many threads, with two butterflies each.
  bool pairs_images() const { return ends_mirrored() && rounds().back().radix > 1; }

  // The values of a lane at its input (0) or its output (1), and the more of the two.
  u32 lane_length(int end) const {
    return end == 1 && ends_mirrored() ? phase.mirror.pairs + 1
                                       : length + (axis.method == Method::kRader);
  }
  u32 lane_length() const { return std::max(lane_length(0), lane_length(1)); }

  // Between a lane's values at that end, and between the lanes of a dimension. In elements.
  i64 spacing(int end) const {
    return (access(end).reversed_rows ? 1 : access(end).step) * position_stride(end);
  }
  i64 distance(const Dimension& dimension, int end) const {
    return dimension.strides[end] + dimension.positions[end] * position_stride(end);
  }
  i64 position_stride(int end) const {
    return view(end).strides[axis.index] * axis.elements * view(end).split_parts();
  }

  // Makes one of the first two dimensions, if the second goes on where the first ends.
  bool merge_nearest_dimensions() {
    const Dimension fast = dimensions[0], slow = dimensions[1];
    const Dimension next = fast.in_groups_of(fast.count);
    for (const int end : kEnds) {
      if (!is_handoff(end) && distance(next, end) != distance(slow, end)) return false;
    }
    if (next.filter_step != slow.filter_step) return false;
    dimensions[0].count *= slow.count;
    dimensions.erase(dimensions.begin() + 1);
    return true;
  }

  u64 lanes_per_batch() const {
    u64 lanes = 1;
    for (const Dimension& dimension : dimensions) lanes *= dimension.count;
    return lanes;
  }
};

// How a kernel's blocks share its passes.
enum class Grid { kTile, kCluster, kTrail };

struct KernelDesign {
  Grid grid = Grid::kTile;
  std::vector<Pass> passes;
  u32 threads = 0;
  u32 cluster = 1;
  u32 groups = 1;            // of a trailing launch, in one batch
  u32 group_dimensions = 0;  // those before the batch that count them
  u32 tiles = 1;             // of each phase, in one group of a trailing launch
  u32 shared_bytes = 0;
  u32 units = 0;     // of a pipeline, that a block reduces
  u32 resident = 1;  // the blocks that should fit one multiprocessor
  bool prefetches = false;

  bool reduces_in_shared_memory() const {
    return units != 0 && !passes.back().phase.output.in_pieces;
  }

  // Whether some threads sit out a step of that round, which then runs behind branches.
  bool idles_threads(const Pass& pass, const Round& round) const {
    return round.radix > 1 && u64{pass.phase.lanes} * round.butterflies % threads != 0;
  }

  // Its trips through memory: the passes, less those that follow a handoff.
  u32 trips() const {
    return static_cast<u32>(
        std::ranges::count_if(passes, [](const Pass& pass) { return !pass.is_handoff(0); }));
  }
};

// What a variant leaves open. Each number counts down a list of candidates, the likeliest first.
struct Choice {
  u32 size = 0;         // of Bluestein's convolution, or of a relay's last digit
  u32 split = 0;        // of an axis into its last two digits
  u32 sharing = 0;      // of the work among a cluster's blocks
  u32 ending = 0;       // of a real signal's passes: folded, or not
  u32 overlap = 0;      // of tiles that would share sectors, or not
  u32 arrangement = 0;  // of the workload's axes
};

using Ranking = std::vector<std::pair<double, u64>>;  // rough costs of candidates, the least first

// What the designs of one variant for one workload find out about their choices.
struct Options {
  Choice counts{1, 1, 1, 1, 1, 1};
  std::optional<std::vector<Workload>> arrangements;
  std::map<std::array<u64, 4>, Ranking> splits;     // by axis, size, count of digits and fold
  std::map<std::array<u64, 2>, Ranking> handovers;  // by length and count of columns

  // A sketch may raise the counts, so this follows the sketch of `choice`.
  std::optional<Choice> after(Choice choice) const {
    for (const auto digit : {&Choice::overlap, &Choice::sharing, &Choice::split, &Choice::size,
                             &Choice::ending, &Choice::arrangement}) {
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
  const Strategy& strategy;
  const Algebra& algebra;
  Options& options;
  Choice choice;
  u32 elements = 1;                  // in a value
  std::vector<u64> scratch_bytes{};  // of each area, for one entry of the batch or one group
  std::vector<KernelDesign> kernels{};

  std::vector<Pass*> passes() {
    std::vector<Pass*> all;
    for (KernelDesign& kernel : kernels) {
      for (Pass& pass : kernel.passes) all.push_back(&pass);
    }
    return all;
  }

  // The other methods convolve. Nothing then bounds the values between passes, and there are so
  // many passes that 16-bit roundings would add up.
  const StorageInfo* between() const {
    return variant.method == Method::kDirect ? workload.between : workload.between->computed;
  }

  // Whether the values that one pass reads are where a later one of its kernel, or itself, writes.
  bool rewrites(const Pass& reader, const Pass& writer) const {
    const View &from = reader.from, &to = writer.to;
    return (from.buffer == to.buffer && from.area == to.area) ||
           (workload.in_place && from.buffer == Buffer::kInput && to.buffer == Buffer::kOutput);
  }

  bool is_hopper_or_later() const { return device.major >= 9; }
  bool narrow() const { return workload.storage->computed != workload.storage; }
  u32 number_bytes() const { return workload.storage->computed->real->bytes; }
  u32 stored_bytes() const { return elements * workload.storage->bytes; }
  u32 value_bytes() const { return elements * workload.storage->computed->bytes; }

  // What one value takes in memory at an end of a pass, and the values from one position to the
  // next.
  u32 value_bytes(const View& view) const {
    return elements * view.element_bytes() * view.split_parts();
  }
  i64 value_stride(const Pass& pass, int end) const {
    return pass.view(end).strides[pass.axis.index] * pass.axis.elements / elements;
  }

  // The values that make a run of the variant's size, in the narrowest type.
  u32 run_values() const {
    const u32 own = workload.storage->real->bytes;
    const u32 least =
        std::min({own, workload.input().type->real->bytes, workload.output().type->real->bytes});
    return std::max(1u, variant.run_bytes / (stored_bytes() / own * least));
  }
  // The most that a block can hold, with room left for padding.
  u32 most_values() const { return device.shared_bytes_per_block / 8 * 7 / value_bytes(); }
  u32 tile_values() const { return std::min(variant.tile_bytes / value_bytes(), most_values()); }
  u32 thread_values() const { return std::clamp(variant.thread_bytes / value_bytes(), 2u, 32u); }
};

// The products with a chirp or a spectrum that a round makes, for each of its values.
inline double table_products(const Pass& pass, const Round& round, bool first, bool last) {
  const bool chirps = pass.axis.method == Method::kBluestein;
  return round.turn + 0.5 * chirps * ((first && pass.opens) + (last && pass.closes));
}

// The entries of the batch that one launch of a pass can take. 0 if even one is too many.
u64 most_entries(const Design& design, const Pass& pass);

// The bytes of a dense input that one tile reads parts of, such as a matrix of its columns. 0 if
// the tiles read it in order.
u64 scattered_bytes(const Design& design, const KernelDesign& kernel);

// Each step gives nothing, or false, where the variant is not legal.
std::vector<Pass> split_into_passes(Design& design);
bool shape_kernel(Design& design, KernelDesign& kernel);
void plan_caching(Design& design);
void pad_shared_memory(const Design& design, KernelDesign& kernel);

struct Tables {
  TableSetup setup;
  std::optional<Kernel> filler;  // what the setup launches
  u64 stride = 0;                // from one prime's tables to the next
  Prime prime{};
};

Kernel write_kernel(const Design& design, const KernelDesign& kernel);
Schedule schedule_launches(const Design& design, Tables tables);

// The steps that the model needs, and then the rest: padding, tables and launches. The workload is
// an arranged one or a stage of it, and the design refers to `options`.
std::optional<Design> sketch(const Workload& workload, const Device& device,
                             const VariantInfo& variant, Options& options, Choice choice);
Schedule complete(Design design);

// The static model's estimate for a sketch, in microseconds.
double estimate_time(const Design& design);

// The same for one call among many, which follow each other no faster than the host can launch.
double estimate_call(const Design& design);

}  // namespace cubutterfly
