#include "program/splitting.h"

#include <utility>

#include "mil/fragment.h"
#include "program/builder.h"

namespace ane {
namespace {

class Splitter {
 public:
  Splitter(Program& program, const constraints::Chip& chip)
      : program_(program), builder_(program), chip_(chip) {}

  void split(TensorId id) {
    // A copy, since adding primitives moves them.
    const Primitive whole = program_[id];
    builder_.origin = whole.origin;
    for (size_t axis = 0; axis < whole.shape.size(); ++axis) {
      const size_t extent = whole.shape[axis], step = piece_size(whole, axis);
      if (extent <= step) continue;
      std::vector<Tensor> pieces;
      for (size_t begin = 0; begin < extent; begin += step)
        pieces.push_back(add(piece(whole, axis, begin, std::min(step, extent - begin))));
      return replace(id, std::move(pieces), axis);
    }
    if (whole.is<Product>()) split_sum(id, whole);
    if (whole.is<Slice>()) narrow_slice(id, whole);
  }

 private:
  static constexpr size_t kWhole = SIZE_MAX;

  size_t limit(const Shape& shape, size_t axis) const {
    const size_t rank = mil::device_dims(shape).size();
    return constraints::max_extent(rank, axis + rank - shape.size(), chip_);
  }

  // The most of an axis of the output that one piece may make, or kWhole if it cannot be cut.
  size_t piece_size(const Primitive& whole, size_t axis) const {
    const size_t most = limit(whole.shape, axis);
    if (const auto* formula = whole.as<Formula>()) {
      const bool is_channels = axis >= formula->first_axis && axis < formula->last_axis;
      return is_channels ? kWhole : most;
    }
    if (const Window* window = window_of(whole); window && axis >= 2) {
      const size_t reach = window->reach(axis - 2);
      const size_t padding = std::max(window->before[axis - 2], window->after[axis - 2]);
      if (whole.inputs[0].shape[axis] <= most || reach > most || padding >= reach) return kWhole;
      return (most - reach) / window->stride[axis - 2] + 1;
    }
    if (const auto* convolution = whole.as<Convolution>(); convolution && axis == 1)
      return convolution->groups == 1 ? size_t(chip_.max_seq) : kWhole;
    if (whole.is<Attention>()) {
      // The queries of the heads that share their keys lie along one axis.
      const size_t group = whole.shape[1] / whole.inputs[1].shape[1];
      return axis == 2 ? std::max<size_t>(most / group, 1) : kWhole;
    }
    if (const auto* join = whole.as<Join>()) return axis == join->axis ? kWhole : most;
    if (whole.is<Permutation>()) return size_t(chip_.max_seq);
    return whole.is<Piecewise, Slice, Broadcast, Product, Convolution, Pool>() ? most : kWhole;
  }

  static const Window* window_of(const Primitive& primitive) {
    if (const auto* convolution = primitive.as<Convolution>()) return &convolution->window;
    return primitive.is<Pool>() ? &primitive.as<Pool>()->window : nullptr;
  }

  // What makes `size` of the output's axis from `begin`.
  Primitive piece(Primitive part, size_t axis, size_t begin, size_t size) {
    const size_t extent = std::exchange(part.shape[axis], size), rank = part.shape.size();
    const auto cut = [&](size_t input, size_t along) {
      if (input < part.inputs.size() && part.inputs[input].shape[along] > 1)
        part.inputs[input] = range(part.inputs[input], along, begin, size);
    };
    if (const auto* permutation = part.as<Permutation>()) {
      cut(0, permutation->order[axis]);
    } else if (auto* slice = std::get_if<Slice>(&part.operation)) {
      slice->begin[axis] += begin * slice->step[axis];
    } else if (const auto* product = part.as<Product>(); product && axis + 2 >= rank) {
      const bool is_column = axis + 1 == rank;
      cut(is_column, rank - 2 + (is_column ? !product->transpose_b : product->transpose_a));
      cut(2, axis);
    } else if (const auto* attention = part.as<Attention>()) {
      cut(0, axis);
      cut(3, axis);
      const size_t seen = part.inputs[1].shape[2] - (extent - begin - size);
      for (size_t input = 1; attention->causal && input < part.inputs.size(); ++input) {
        const size_t keys = input == 3 ? 3 : 2;
        if (part.inputs[input].shape[keys] > 1)
          part.inputs[input] = range(part.inputs[input], keys, 0, seen);
      }
    } else if (window_of(part) && axis >= 2) {
      cut_window(part, axis, begin, size);
    } else if (part.is<Convolution>()) {
      cut(axis, 0);  // the batch of x, or the rows of the weights
      cut(2, axis);
    } else {
      for (size_t input = 0; input < part.inputs.size(); ++input) cut(input, axis);
    }
    return part;
  }

  // Neighbouring pieces read overlapping inputs, and only the outer ones keep their padding.
  void cut_window(Primitive& part, size_t axis, size_t begin, size_t size) {
    auto* const convolution = std::get_if<Convolution>(&part.operation);
    Window& window = convolution ? convolution->window : std::get<Pool>(part.operation).window;
    const size_t side = axis - 2, margin = window.before[side];
    // These are places in the padded input.
    const size_t first = begin * window.stride[side];
    const size_t last = first + (size - 1) * window.stride[side] + window.reach(side);
    const size_t from = std::max(first, margin);
    const size_t to = std::min(last, margin + part.inputs[0].shape[axis]);
    window.before[side] = from - first;
    window.after[side] = last - to;
    part.inputs[0] = range(part.inputs[0], axis, from - margin, to - from);
  }

  // Each piece of a long sum takes the pieces before it as its addend.
  void split_sum(TensorId id, const Primitive& whole) {
    const Product& product = *whole.as<Product>();
    const size_t last = whole.shape.size() - 1, step = size_t(chip_.max_contraction);
    const size_t of_a = last - product.transpose_a, of_b = last - !product.transpose_b;
    const size_t depth = whole.inputs[0].shape[of_a];
    if (depth <= step) return;
    Primitive part = whole;
    for (size_t begin = 0; begin < depth; begin += step) {
      if (begin > 0) {
        const Tensor so_far = builder_.add(product, part.inputs, part.shape);
        part.inputs.resize(2);
        part.inputs.push_back(so_far);
      }
      part.inputs[0] = range(whole.inputs[0], of_a, begin, std::min(step, depth - begin));
      part.inputs[1] = range(whole.inputs[1], of_b, begin, std::min(step, depth - begin));
    }
    program_.primitives[id] = std::move(part);
  }

  // A slice of a wide join reads only the parts that it overlaps.
  void narrow_slice(TensorId id, const Primitive& whole) {
    const Tensor& x = whole.inputs[0];
    Slice slice = *whole.as<Slice>();
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      if (x.shape[axis] <= limit(x.shape, axis) || !joined_axis(x, axis)) continue;
      const size_t reach = (whole.shape[axis] - 1) * slice.step[axis] + 1;
      const Tensor overlap = range(x, axis, std::exchange(slice.begin[axis], 0), reach);
      return replace(id, {builder_.slice(overlap, slice.begin, whole.shape, slice.step)}, axis);
    }
  }

  // Whether the tensor is a join, in a shape that still has the joined axis as `axis`.
  bool joined_axis(const Tensor& x, size_t axis) const {
    const Primitive& source = program_[x.id];
    const Join* const join = source.as<Join>();
    return join && source.shape[join->axis] == x.shape[axis] &&
           elements(source.shape, 0, join->axis) == elements(x.shape, 0, axis);
  }

  Tensor range(const Tensor& x, size_t axis, size_t begin, size_t size) {
    if (!joined_axis(x, axis)) {
      // Weights may have gained axes of 1 in front, and their int8 rows are those without them.
      const size_t skipped = builder_.constant_of(x) ? leading_ones(x.shape, axis) : 0;
      const Tensor bare{x.id, {x.shape.begin() + ptrdiff_t(skipped), x.shape.end()}};
      Shape first(bare.rank(), 0), extents = bare.shape;
      first[axis - skipped] = begin;
      extents[axis - skipped] = size;
      const Tensor part = builder_.slice(bare, first, extents, Shape(bare.rank(), 1));
      return {part.id, with_rank(part.shape, x.rank())};
    }
    const Primitive source = program_[x.id];
    std::vector<Tensor> overlaps;
    size_t start = 0;
    for (const Tensor& part : source.inputs) {
      Tensor seen{part.id, x.shape};
      seen.shape[axis] = part.shape[source.as<Join>()->axis];
      const size_t from = std::max(begin, start);
      const size_t to = std::min(begin + size, start + seen.shape[axis]);
      if (from < to) overlaps.push_back(range(seen, axis, from - start, to - from));
      start += seen.shape[axis];
    }
    return builder_.join(std::move(overlaps), axis);
  }

  static size_t leading_ones(const Shape& shape, size_t at_most) {
    size_t count = 0;
    while (count < at_most && shape[count] == 1) ++count;
    return count;
  }

  // A piece may be wide along another axis too.
  Tensor add(Primitive part) {
    const Tensor added = builder_.add(part.operation, std::move(part.inputs), part.shape);
    split(added.id);
    return added;
  }

  void replace(TensorId id, std::vector<Tensor> pieces, size_t axis) {
    program_.primitives[id].operation = Join{axis};
    program_.primitives[id].inputs = std::move(pieces);
  }

  Program& program_;
  Builder builder_;
  const constraints::Chip& chip_;
};

}  // namespace

void split_wide_primitives(Program& program, const constraints::Chip& chip) {
  Splitter splitter(program, chip);
  for (TensorId id : program.schedule()) splitter.split(id);
}

}  // namespace ane
