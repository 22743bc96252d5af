// Decides how each kernel uses L2: what it asks for ahead of time, and what should leave first.

#include <utility>

#include "planner/design.h"

namespace cubutterfly {
namespace {

constexpr u64 kBandLeadBytes = 1 << 20;
constexpr u64 kRoomyPercentOfL2 = 60, kHandedBytesOverL2 = 2;
constexpr u64 kTrailingRowsInL2 = 12, kSpectraInL2 = 3;
constexpr u64 kDiscardedRowsInL2 = 25;  // shorter ones gain nothing by it

// Whether each tile or band reads whole rows, and the next one goes on where it ends.
bool reads_in_order(const Design& design, const KernelDesign& kernel) {
  const Pass& pass = kernel.passes.front();
  if (pass.band && pass.crossed) {
    return pass.position_stride(0) == 1 &&
           magnitude(pass.distance(pass.dimensions[0], 0)) == pass.axis.length;
  }
  if (kernel.grid != Grid::kTile || pass.spacing(0) != design.elements) return false;
  i64 reach = pass.from.batch_stride() / static_cast<i64>(pass.lanes_per_batch());
  for (const Dimension& dimension : pass.dimensions) {
    if (dimension.count > 1 && pass.distance(dimension, 0) != reach) return false;
    reach *= static_cast<i64>(dimension.count);
  }
  return true;
}

// A spectrum that crowds L2 is read once for the whole batch, if the entries' tiles take turns.
u32 interleaved_tiles(const Design& design, const KernelDesign& kernel) {
  const Workload& workload = design.workload;
  const Pass& pass = kernel.passes.front();
  const u64 bytes = workload.spectra * workload.axes[0].length * workload.storage->bytes;
  const bool is_shared = workload.batch().count > 1 && workload.batch().filter_step == 0;
  const bool in_order = kernel.prefetches && pass.phase.bands.rows == 0;
  if (kernel.grid == Grid::kTrail || std::ranges::none_of(kernel.passes, &Pass::turns) ||
      !is_shared || in_order || workload.ends || bytes * kSpectraInL2 <= design.device.l2_bytes ||
      pass.lanes_per_batch() % pass.phase.group_lanes != 0) {
    return 0;
  }
  return static_cast<u32>(pass.lanes_per_batch() / pass.phase.group_lanes);
}

bool gains_by_prefetch(const Design& design, const KernelDesign& kernel) {
  const Side& input = design.workload.input();
  if (input.programmed &&
      (design.workload.ends->streamed_bytes == 0 || kernel.grid == Grid::kTrail))
    return false;
  if (!design.is_hopper_or_later() || !input.dense) return false;
  if (design.kernels.size() > 1) {
    const Pass& pass = kernel.passes.front();
    const bool takes_planes =
        design.workload.whole_planes && kernel.grid == Grid::kCluster && !pass.band;
    return takes_planes && input.packed && !input.programmed &&
           &kernel == &design.kernels.front() &&
           scattered_bytes(design, kernel) * kTrailingRowsInL2 <= design.device.l2_bytes;
  }
  const u64 row_bytes = input.bytes / design.workload.batch().count;
  const bool fits = row_bytes * kTrailingRowsInL2 <= design.device.l2_bytes;
  if (!input.packed && !fits && !reads_in_order(design, kernel)) return false;
  // A trailing launch needs L2 for its rows, and many resident blocks hide the latency anyway.
  if (kernel.grid == Grid::kTrail) {
    return fits && (kernel.resident == 2 || (kernel.resident == 3 && design.narrow()));
  }
  // A single round has nothing to do between its loads and its stores.
  return kernel.passes.size() > 1 || kernel.passes.front().phase.round_count > 1;
}

// A trailing launch has little room in L2 for a band, and 64-bit residues no instructions to spare.
bool gains_by_bands(const Design& design, const KernelDesign& kernel) {
  const bool roomy = kernel.grid != Grid::kTrail || (design.variant.persistent && design.narrow());
  return design.is_hopper_or_later() && roomy &&
         !(design.algebra.is_expensive && design.number_bytes() >= 8);
}

// Streaming loads of columns or views were measured to be slower, unless the work crowds L2.
bool reads_small_view(const Design& design) {
  const Workload& workload = design.workload;
  const Side& input = workload.input();
  const u64 bytes = input.bytes + (workload.in_place ? 0 : workload.output().bytes);
  return workload.progress.opens && !input.packed && !input.programmed &&
         bytes * 100 <= design.device.l2_bytes * kRoomyPercentOfL2;
}

// Whether the next stage may find some of this one's results in L2.
bool is_read_again(const Design& design) {
  const Workload& workload = design.workload;
  return !workload.progress.closes &&
         workload.touched_bytes(1) <= kHandedBytesOverL2 * design.device.l2_bytes;
}

// No rows, unless the first pass reads packed matrices column by column.
Bands bands_of(const Design& design, const KernelDesign& kernel) {
  const Pass& pass = kernel.passes.front();
  const u32 limit = pass.phase.input.limit;
  const bool shared = kernel.grid == Grid::kCluster;
  if (!pass.from.fixed || !pass.from.dense || pass.from.programmed ||
      design.workload.group_axes != 0 || pass.reads_twice() || (limit != 0 && !pass.closes) ||
      (shared && pass.band.value_or(Band{}).columns == 1)) {
    return {};
  }
  // In a cluster, several lanes take turns down each column.
  const Dimension* down = shared ? &pass.dimensions[1] : nullptr;
  const u64 partners = shared ? down->count : 1;
  const u32 elements = pass.from.split_parts();
  const u64 rows =
      (limit != 0 ? limit : pass.lane_length(0)) * partners * elements - pass.from.odd_limit;
  const u64 pitch =
      std::min(pass.spacing(0), shared ? pass.distance(*down, 0) : pass.spacing(0)) / elements;
  const u64 pitch_bytes = pitch * pass.from.element_bytes();
  u64 columns = design.elements, reach = columns;
  u32 overlap = shared ? kernel.passes.back().phase.overlap.columns : 0;
  for (const Dimension& dimension : pass.dimensions) {
    if (&dimension == down) continue;
    if (reach >= pitch || magnitude(pass.distance(dimension, 0)) != reach) break;
    columns *= dimension.count;
    reach *= dimension.count - std::exchange(overlap, 0);
  }
  // Idle columns take part, though they lie past the row.
  const bool fills = reach == pitch || (reach > pitch && pass.columns == pitch);
  const bool packed = fills && pass.from.batch_stride() % (rows * pitch) == 0;
  if (!packed || pitch_bytes <= kBandBytes) return {};
  return {.rows = static_cast<u32>(rows),
          .lanes = static_cast<u32>(columns / design.elements * partners),
          .pitch = pitch_bytes,
          .ahead = static_cast<u32>(rows + kBandLeadBytes / kBandBytes)};
}

// The lines of a slot that a tile reads, if no other tile does and it will not rewrite them.
u32 discarded_lines(const Design& design, const Pass& pass) {
  const Phase& phase = pass.phase;
  const bool rewrites = phase.output.in_slots && pass.to.area == pass.from.area;
  if (!phase.input.in_slots || !pass.from.fixed || rewrites || design.workload.columns != 0 ||
      phase.folded || phase.ragged || phase.input.reversed_bits != 0 || phase.round_count == 1 ||
      pass.axis.method == Method::kRader || kLineBytes % design.value_bytes() != 0) {
    return 0;
  }
  const u64 row_bytes = pass.from.batch_stride() * pass.from.element_bytes();
  if (row_bytes * kDiscardedRowsInL2 < design.device.l2_bytes) return 0;
  const auto is_lines = [&](i64 elements) {
    return elements * pass.from.element_bytes() % kLineBytes == 0;
  };
  const u32 value_bytes = design.value_bytes(pass.from);
  const Dimension& nearest = pass.dimensions.front();
  for (const Dimension& dimension : std::span(pass.dimensions).subspan(1)) {
    if (!is_lines(pass.distance(dimension, 0))) return 0;
  }
  if (pass.from.format == Format::kMirrored && pass.spacing(0) == 1) {
    const u64 lines =
        divide_up(u64{pass.from.bins != 0 ? pass.from.bins : phase.mirror.pairs + 1} * value_bytes,
                  kLineBytes);
    return is_lines(pass.distance(nearest, 0)) ? phase.lanes * lines : 0;
  }
  const bool columns = pass.from.format == Format::kPlain && phase.input.limit == 0 &&
                       pass.distance(nearest, 0) == design.elements &&
                       nearest.count % phase.lanes == 0 && is_lines(pass.spacing(0)) &&
                       is_lines(i64{phase.lanes} * design.elements);
  return columns ? phase.lanes * value_bytes / kLineBytes * pass.length : 0;
}

}  // namespace

u64 scattered_bytes(const Design& design, const KernelDesign& kernel) {
  const Workload& workload = design.workload;
  const Pass& pass = kernel.passes.front();
  if (!workload.input().packed) {
    return reads_in_order(design, kernel) ? 0 : workload.input().bytes / workload.batch().count;
  }
  const Dimension& rows = pass.dimensions.front();
  return design.kernels.size() == 1 ? 0 : rows.count * rows.strides[0] * pass.from.element_bytes();
}

void plan_caching(Design& design) {
  for (KernelDesign& kernel : design.kernels) {
    Pass& first = kernel.passes.front();
    if (gains_by_bands(design, kernel)) first.phase.bands = bands_of(design, kernel);
    kernel.prefetches = first.phase.bands.rows != 0 || gains_by_prefetch(design, kernel);
    first.phase.entry_tiles = interleaved_tiles(design, kernel);
    for (Pass& pass : kernel.passes) {
      pass.phase.input.cache = Cache::kL2;
      pass.phase.input.discarded_lines = discarded_lines(design, pass);
    }
    // What nothing reads again should leave first, unless blocks fetch each other's lines.
    const bool kept =
        first.reads_twice() || first.crossed || (kernel.prefetches && kernel.grid != Grid::kTrail);
    first.phase.input.cache = kept || reads_small_view(design) ? Cache::kNormal : Cache::kStreaming;
  }
  if (!is_read_again(design)) {
    design.kernels.back().passes.back().phase.output.cache = Cache::kStreaming;
  }
}

}  // namespace cubutterfly
