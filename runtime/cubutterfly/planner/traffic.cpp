#include "planner/traffic.h"

#include <cmath>

namespace cubutterfly {
namespace {

// Values at every sum of steps along some axes: a part of a larger array of the same kind.
class Box {
 public:
  Box(u64 value_bytes, u64 element_bytes)
      : value_bytes_(value_bytes), element_bytes_(element_bytes) {}

  // It takes `count` of the array's `total` steps. The stride is in elements.
  void add(double count, u64 total, i64 stride) {
    if (total < 2) return;
    const Side side{std::max(1.0, count), count < total, magnitude(stride) * element_bytes_};
    size_t place = size_++;
    for (; place > 0 && sides_[place - 1].stride > side.stride; --place) {
      sides_[place] = sides_[place - 1];
    }
    sides_[place] = side;
  }

  // It takes that many lanes, of a number whose digits are the pass's dimensions.
  void add_lanes(const Pass& pass, int end, double lanes) {
    for (const Dimension& dimension : pass.dimensions) {
      const u64 total = &dimension == &pass.dimensions.back() ? kMostLanes : dimension.count;
      const double count = std::min<double>(lanes, total);
      add(count, total, pass.distance(dimension, end));
      lanes /= count;
    }
  }

  // Such boxes also start that many elements further on.
  void shift(i64 elements) { offsets_ |= magnitude(elements) * element_bytes_; }

  Spread spread() const { return {spread(kSectorBytes), spread(kLineBytes)}; }

 private:
  struct Side {
    double count;
    bool partial;
    u64 stride;
  };

  // A granule is a sector or a line. Values whose gaps are shorter than a granule make one run. Its
  // start is as aligned as every step that leads to another run.
  double spread(u64 granule) const {
    double run = static_cast<double>(value_bytes_), runs = 1, wanted = run;
    u64 offsets = offsets_ | granule;
    for (const Side& side : std::span(sides_, size_)) {
      wanted *= side.count;
      if (side.stride < run + granule && side.count > 1) {
        run += (side.count - 1) * side.stride;
        if (side.partial) offsets |= static_cast<u64>(side.count) * side.stride;
      } else {
        runs *= side.count;
        offsets |= side.stride;
      }
    }
    const double alignment = static_cast<double>(offsets & -offsets);
    return runs * (std::ceil(run / alignment) * alignment + granule - alignment) / wanted;
  }

  u64 value_bytes_, element_bytes_, offsets_ = 0;
  Side sides_[kMaxDimensions + CUBUTTERFLY_MAX_BATCH_RANK];
  size_t size_ = 0;
};

// The share of a lane's values that are in memory.
double stored_share(const Pass& pass, int end) {
  const u32 limit = pass.access(end).limit;
  const u64 size = end == 1 && pass.ends_mirrored() ? pass.lane_length(1) : pass.axis.size;
  const u32 stored = pass.view(end).format == Format::kHermitian ? limit / 2 + 1 : limit;
  return limit == 0 ? 1 : std::min(1.0, 1.0 * stored / size);
}

}  // namespace

Spread spread_of(const Workload& workload, int end) {
  const Side& side = workload.sides[end];
  if (side.dense) return {};
  Box box(side.type->bytes, side.type->bytes);
  for (const BatchAxis& axis : workload.batches) box.add(axis.count, axis.count, axis.strides[end]);
  for (const TransformAxis& axis : workload.axes) {
    box.add(axis.stored[end], axis.stored[end], axis.strides[end]);
  }
  return box.spread();
}

Traffic traffic_of(const Design& design, const Pass& pass, int end) {
  const Phase& phase = pass.phase;
  const View& view = pass.view(end);
  const Round& round = end == 0 ? pass.rounds().front() : pass.rounds().back();
  const u32 length = pass.lane_length(end), span = end == 0 ? round.read_span : round.write_span;
  const double stored = length * stored_share(pass, end);
  const i64 spacing = pass.spacing(end);

  Box request(design.elements * view.element_bytes(), view.element_bytes());
  if (phase.folded) request.shift(1);  // the images start one bin further on
  Box tile = request;
  tile.add_lanes(pass, end, phase.lanes);
  tile.add(stored, static_cast<u64>(stored), spacing);
  tile.add(view.split_parts(), view.split_parts(), pass.position_stride(end) / view.split_parts());

  // Threads walk the columns, then the butterflies, then the lanes that are left.
  const double columns = std::min({round.columns, phase.lanes, kWarp});
  const bool is_halved = end == 1 && pass.pairs_images();
  const double butterflies = std::min<double>(kWarp / columns, round.butterflies >> is_halved);
  if (is_halved) request.shift(spacing);
  const double adjacent = std::min<double>(butterflies, span);
  request.add_lanes(pass, end, std::min<double>(phase.lanes, kWarp / butterflies));
  request.add(adjacent, span, spacing);
  request.add(butterflies / adjacent, round.butterflies / span, spacing * span * round.radix);
  if (round.radix > 1) request.shift(spacing * span);

  const Spread whole = view.buffer == Buffer::kWorkspace
                           ? Spread{}
                           : spread_of(design.workload, view.buffer == Buffer::kOutput);
  if (end == 1 && phase.overlap.columns != 0) {
    return {phase.lanes * stored * design.value_bytes(view),
            {1, request.spread().lines},
            {1, tile.spread().lines},
            whole};
  }
  return {phase.lanes * stored * design.value_bytes(view),
          pass.access(end).dense || pass.access(end).by_warp ? Spread{} : request.spread(),
          tile.spread(), whole};
}

}  // namespace cubutterfly
