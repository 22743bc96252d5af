#include "planner/overlap.h"

#include "planner/rounds.h"

namespace cubutterfly {
namespace {

bool rows_start_on_sectors(const Pass& pass, u64 columns) {
  const u64 element_bytes = pass.to.element_bytes();
  u64 offsets = magnitude(pass.spacing(1)) / pass.to.split_parts();
  for (const Dimension& dimension : std::span(pass.dimensions).subspan(1)) {
    const u64 distance = magnitude(pass.distance(dimension, 1));
    if (dimension.count > 1 && distance >= columns) offsets |= distance;
  }
  return offsets * element_bytes % kSectorBytes == 0;
}

}  // namespace

u32 choose_overlap(Design& design, const Pass& reader, const Pass& writer, u32 width) {
  const u32 bytes = design.value_bytes(writer.to) / writer.to.split_parts();
  const u32 sector = kSectorBytes / bytes;
  const u64 columns = contiguity_of(design, writer, 1).columns;
  const bool in_columns = writer.distance(writer.dimensions.front(), 1) == design.elements &&
                          columns > width && !writer.crossed && !writer.phase.folded;
  // Neighbours read each other's columns, which is safe only out of place. In place, a sector is
  // in L2 when it is written, and sharing it costs little.
  if (sector < 2 || kSectorBytes % bytes != 0 || width < 2 * sector || !in_columns ||
      writer.to.programmed || design.rewrites(reader, writer) ||
      rows_start_on_sectors(writer, columns)) {
    return 0;
  }
  design.options.counts.overlap = 2;
  return design.choice.overlap == 0 ? sector - 1 : 0;
}

}  // namespace cubutterfly
