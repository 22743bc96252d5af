// The space of a pipeline's indices, as the layout that the planner is given.
//
// A programmed end has no buffer. It has a packed layout all the same, whose axes are ordered as
// they are in the array that it mostly uses, and it finds its indices from an offset in that.
#pragma once

#include "descriptor.h"
#include "pipelines/binding.h"

namespace cubutterfly::pipelines {

// A batch axis, a row index, or a transformed axis.
struct Coordinate {
  std::optional<size_t> batch_axis;
  Both<Step> indices{};  // at the load and at the store, unless it is a batch axis
  Both<int64_t> counts{};
  Both<int64_t> strides{};
};

// Units that overlap along the last row index, for a `reduce` that mixes neighbouring rows. With i
// as its lines' first index of their own, each reads only rows near (i + `shift`) // `hop`.
struct Sliding {
  Step index, quotient;  // i, and that quotient
  int64_t shift, hop;
  int64_t nearest;  // the first row that is read, less the quotient
  int64_t lanes;    // the rows of a unit
  int64_t run;      // the quotients of a unit, which leave its further rows to the next as well
  int64_t first_quotient, chunks;
};

struct Space {
  // Those that lie outside the transformed axes at both ends. Together they number the rows.
  std::vector<Coordinate> outer;
  // The transformed axes, then the others.
  std::vector<Coordinate> inner;
  Both<int64_t> row_elements{};
  int64_t rows = 1;

  // If `reduce` runs in the transform's kernel: the row indices that each unit of its work keeps
  // to, and the transforms that make one.
  std::optional<size_t> unit_rows;
  int64_t unit_lanes = 0;
  std::optional<Sliding> sliding;

  // The rows that make a unit. Its other transforms lie between a row's elements.
  int64_t rows_in_unit() const {
    int64_t count = unit_lanes;
    for (const Coordinate& each : std::span(inner).subspan(1)) count /= each.counts[0];
    return count;
  }
};

// Nothing unless a block can hold enough rows to repay those that two units share.
std::optional<Sliding> sliding_of(const Binding& binding, size_t unit_rows);

Space space_of(const Binding& binding);

// The same for one kernel, if the reductions allow it.
std::optional<Space> fused_space_of(const Binding& binding);

// For each array, its size if it is an input that the rows read from start to end, and otherwise 0.
std::vector<uint64_t> streamed_bytes(const Binding& binding, const Space& space);

// What the transform's kernels read of the inputs, and what they write, if each element moves once.
Both<double> moved_bytes(const Binding& binding, const Space& space);

// The transform between the ends.
Descriptor describe(const Binding& binding, const Space& space, const Descriptor& given);

}  // namespace cubutterfly::pipelines
