#include "pipelines/space.h"

#include <algorithm>
#include <numeric>

namespace cubutterfly::pipelines {
namespace {

constexpr int64_t kMostRows = int64_t{1} << CUBUTTERFLY_MAX_EXTENT_BITS;
constexpr int64_t kMostUnitPoints = 1 << 16;  // more than any block holds
constexpr uint64_t kFar = ~uint64_t{0};

int64_t times(const Binding& binding, int64_t product, int64_t count, int64_t most) {
  if (count < 1) binding.refuse("would have ", count, " values of an index");
  if (count > most / product) binding.refuse("has more than ", most, " rows, or points in one");
  return product * count;
}

std::vector<Coordinate> outer_coordinates(const Binding& binding) {
  std::vector<Coordinate> all;
  for (const int64_t count : binding.batch) all.push_back({all.size(), {}, {count, count}});
  for (const Step row : binding.program.rows) {
    all.push_back({{}, {row, row}, {binding.extent(row), binding.extent(row)}});
  }
  return all;
}

// The first array that the end uses.
std::optional<Element> main_element(const Binding& binding, int end) {
  const Program& program = binding.program;
  if (end == 1) return program.stores.front();
  std::optional<Element> main;
  for (const Step step : binding.ancestry({program.load[0], program.load[1]})) {
    if (!binding.node(step).is_read()) continue;
    Element element = program.element_of(binding.node(step));
    if (!main || element.array < main->array) main = std::move(element);
  }
  return main;
}

// How far a step along the coordinate moves in memory. An index map may jump, so this tries twice.
uint64_t distance(const Binding& binding, const std::optional<Element>& element,
                  const Coordinate& coordinate, int end) {
  if (!element || coordinate.counts[end] < 2) return kFar;
  const BoundArray& array = binding.arrays[element->array];
  if (coordinate.batch_axis) {
    const int64_t stride = array.batch_strides[*coordinate.batch_axis];
    return stride == 0 ? kFar : magnitude(stride);
  }
  const auto offset_at = [&](int64_t value) {
    Box point;
    for (const Step subscript : element->subscripts) {
      for (const Step index : binding.node(subscript).indices) point[index] = {0, 0};
    }
    point[coordinate.indices[end]] = {value, value};
    uint64_t offset = 0;
    for (size_t axis = 0; const Step subscript : element->subscripts) {
      offset +=
          static_cast<uint64_t>(binding.range(subscript, point).least) * array.strides[axis++];
    }
    return offset;
  };
  uint64_t least = kFar;
  for (const int64_t value : {int64_t{0}, (coordinate.counts[end] - 1) / 3}) {
    const uint64_t moved = magnitude(static_cast<int64_t>(offset_at(value + 1) - offset_at(value)));
    if (moved != 0) least = std::min(least, moved);
  }
  return least;
}

// Only the last `movable` of the batch axes and row indices may lie between a transform's elements.
Space lay_out(const Binding& binding, const std::vector<Coordinate>& outer, size_t movable) {
  Space space;
  for (const Axis& axis : binding.program.axes) {
    space.inner.push_back({{},
                           {axis.loaded, axis.stored},
                           {binding.extent(axis.loaded), binding.extent(axis.stored)}});
  }
  const Both<std::optional<Element>> main{main_element(binding, 0), main_element(binding, 1)};
  Both<uint64_t> farthest{};
  for (const int end : kEnds) {
    for (const Coordinate& axis : space.inner) {
      const uint64_t own = distance(binding, main[end], axis, end);
      if (own != kFar) farthest[end] = std::max(farthest[end], own);
    }
  }
  int64_t transforms = 1;
  for (size_t left = outer.size(); const Coordinate& coordinate : outer) {
    const bool may_interleave = left-- <= movable;
    const bool is_inner = may_interleave && std::ranges::any_of(kEnds, [&](int end) {
                            return distance(binding, main[end], coordinate, end) < farthest[end];
                          });
    (is_inner ? space.inner : space.outer).push_back(coordinate);
    transforms = times(binding, transforms, coordinate.counts[0], kMostRows);
    if (!is_inner) space.rows *= coordinate.counts[0];
  }
  for (const int end : kEnds) {
    std::vector<size_t> order(space.inner.size());
    std::iota(order.rbegin(), order.rend(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t place) {
      return distance(binding, main[end], space.inner[place], end);
    });
    int64_t& elements = space.row_elements[end] = 1;
    for (const size_t place : order) {
      space.inner[place].strides[end] = elements;
      elements = times(binding, elements, space.inner[place].counts[end], int64_t{1} << 40);
    }
  }
  return space;
}

// The row indices with which every use of a written array begins.
size_t count_unit_rows(const Binding& binding) {
  const Program& program = binding.program;
  std::vector<Element> uses;
  for (const auto* writes : {&program.stores, &program.reductions}) {
    for (const Write& write : *writes) {
      uses.push_back(write);
      for (const Step step : binding.ancestry(steps_of(write))) {
        if (binding.node(step).is_read()) uses.push_back(program.element_of(binding.node(step)));
      }
    }
  }
  size_t count = program.rows.size();
  for (const Element& use : uses) {
    if (program.arrays[use.array].role == Role::kInput) continue;
    const auto differs = std::ranges::mismatch(program.rows, use.subscripts).in1;
    count = std::min<size_t>(count, differs - program.rows.begin());
  }
  return count;
}

// A twist of the program is a shift of its transform.
void describe_field(const Binding& binding, const Descriptor& given, Descriptor& descriptor) {
  const Field& field = *binding.field;
  descriptor.storage = field.type->code;
  descriptor.compute = CUBUTTERFLY_COMPUTE_NATIVE;
  descriptor.field = given.field;
  descriptor.moduli = given.moduli;
  descriptor.word_bits = given.word_bits;
  descriptor.roots = given.roots;
  descriptor.spectrum_order = given.spectrum_order;
  for (size_t axis = 0; axis < binding.program.twists.size(); ++axis) {
    const Natural twist = field.value(binding.program.twists[axis]);
    if (twist == 0) binding.refuse("has a shift that is 0 modulo ", field.prime);
    for (u32 limb = 0; twist != 1 && limb < field.prime.limb_count(); ++limb)
      descriptor.shifts[axis].push_back(twist.limb(limb));
  }
}

}  // namespace

Space space_of(const Binding& binding) {
  const std::vector<Coordinate> outer = outer_coordinates(binding);
  return lay_out(binding, outer, outer.size());
}

std::optional<Space> fused_space_of(const Binding& binding) {
  const Program& program = binding.program;
  if (program.reductions.empty() || program.axes.size() > 1) return {};
  const size_t unit_rows = count_unit_rows(binding);
  const std::optional<Sliding> sliding = sliding_of(binding, unit_rows);
  std::vector<Coordinate> outer = outer_coordinates(binding);
  if (sliding) {
    outer.back().counts.fill(sliding->chunks * sliding->lanes);
    double rows = 1;
    for (const Coordinate& each : outer) rows *= each.counts[0];
    if (rows > kMostRows) return {};
  }
  Space space = lay_out(binding, outer, sliding ? 0 : program.rows.size() - unit_rows);
  space.unit_rows = unit_rows;
  space.sliding = sliding;
  space.unit_lanes = 1;
  for (const Step row : std::span(program.rows).subspan(unit_rows)) {
    space.unit_lanes *= sliding ? sliding->lanes : binding.extent(row);
  }
  if (binding.size(program.axes[0].length) > kMostUnitPoints / space.unit_lanes) return {};
  for (size_t number = 0; number < program.arrays.size(); ++number) {
    if (program.arrays[number].role == Role::kInput) continue;
    const std::vector<int64_t>& extents = binding.arrays[number].extents;
    const auto own = extents.begin() + std::min(unit_rows + sliding.has_value(), extents.size());
    const double rows = sliding ? sliding->lanes : 1;
    if (std::accumulate(own, extents.end(), rows, std::multiplies{}) > kMostUnitPoints) return {};
  }
  return space;
}

// Only L2 acts on this, so a wrong guess costs only time.
std::vector<uint64_t> streamed_bytes(const Binding& binding, const Space& space) {
  const Program& program = binding.program;
  std::vector<uint64_t> bytes(program.arrays.size());
  if (space.inner.size() > program.axes.size() && !space.unit_rows) return bytes;
  std::vector<Step> results = steps_of(program.stores.front());
  results.insert(results.end(), program.load.begin(), program.load.end());
  for (const Step step : binding.ancestry(results)) {
    if (!binding.node(step).is_read()) continue;
    const size_t number = program.array_named(binding.node(step).word);
    const BoundArray& array = binding.arrays[number];
    int64_t size = 1;
    const auto is_packed = [&](const auto& counts, const auto& strides) {
      for (size_t axis = counts.size(); axis-- > 0; size *= counts[axis]) {
        if (counts[axis] > 1 && strides[axis] != size) return false;
      }
      return true;
    };
    if (program.arrays[number].is_batched && is_packed(array.extents, array.strides) &&
        is_packed(binding.batch, array.batch_strides) &&
        size / space.rows <= 2 * space.row_elements[0]) {
      bytes[number] = array.end;
    }
  }
  return bytes;
}

Both<double> moved_bytes(const Binding& binding, const Space& space) {
  const Program& program = binding.program;
  std::vector<Step> results(program.load.begin(), program.load.end());
  std::set<size_t> moved;
  for (const auto* writes : {&program.stores, &program.reductions}) {
    if (writes == &program.reductions && !space.unit_rows) break;
    for (const Write& write : *writes) {
      std::ranges::copy(steps_of(write), std::back_inserter(results));
      moved.insert(write.array);
    }
  }
  for (const Step step : binding.ancestry(results)) {
    if (binding.node(step).is_read()) moved.insert(program.array_named(binding.node(step).word));
  }
  Both<double> bytes{};
  for (const size_t number : moved) {
    const Role role = program.arrays[number].role;
    if (role == Role::kTemporary && space.unit_rows) continue;
    const BoundArray& array = binding.arrays[number];
    bytes[role != Role::kInput] += std::accumulate(array.shape.begin(), array.shape.end(),
                                                   1.0 * array.type->bytes, std::multiplies{});
  }
  return bytes;
}

Descriptor describe(const Binding& binding, const Space& space, const Descriptor& given) {
  const Program& program = binding.program;
  constexpr cubutterflyDataType_t kTypes[2][2] = {
      {CUBUTTERFLY_DATA_FP32, CUBUTTERFLY_DATA_FP64},
      {CUBUTTERFLY_DATA_COMPLEX_FP32, CUBUTTERFLY_DATA_COMPLEX_FP64}};
  Descriptor descriptor;
  descriptor.pipeline.program = given.pipeline.program;
  descriptor.op = program.op->code;
  descriptor.storage = kTypes[program.op->ring == Ring::kComplex][binding.is_double];
  descriptor.compute = binding.is_double ? CUBUTTERFLY_COMPUTE_FP64 : CUBUTTERFLY_COMPUTE_FP32;
  if (binding.field) describe_field(binding, given, descriptor);
  descriptor.inverse = program.inverse;
  descriptor.hadamard_set = given.hadamard_set;
  descriptor.hadamard = given.hadamard;
  descriptor.cluster_limit = given.cluster_limit;
  descriptor.policy = given.policy;
  descriptor.algorithm = given.algorithm;
  descriptor.extents.clear();
  FreeLayout& layout = descriptor.layout.emplace();
  for (size_t place = 0; const Axis& axis : program.axes) {
    const Coordinate& coordinate = space.inner[place++];
    const int64_t length = binding.size(axis.length);
    if (length < 1) binding.refuse("would have a transform of ", length, " points");
    const bool is_halved = program.op->real_signal && &axis == &program.axes.back();
    const int64_t bins = is_halved ? length / 2 + 1 : length;
    if (program.between && binding.extent(axis.between) != bins)
      binding.refuse("miscounts its bins");
    descriptor.extents.push_back(length);
    for (const int end : kEnds) {
      descriptor.stored_extents[end].push_back(coordinate.counts[end]);
      layout.strides[end].push_back(coordinate.strides[end]);
    }
  }
  // `between` finds its indices from the number of its spectrum.
  size_t transforms = 1;
  for (size_t place = space.inner.size(); place-- > program.axes.size();) {
    const auto& [_, indices, counts, strides] = space.inner[place];
    layout.batches.push_back(
        {static_cast<size_t>(counts[0]), strides[0], strides[1], transforms, 0});
    transforms *= counts[0];
  }
  layout.batches.push_back({static_cast<size_t>(space.rows), space.row_elements[0],
                            space.row_elements[1], transforms, 0});
  std::ranges::reverse(layout.batches);
  descriptor.spectra = program.between ? transforms * space.rows : 0;
  return descriptor;
}

}  // namespace cubutterfly::pipelines
