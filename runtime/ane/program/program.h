// A graph after its ops have been expanded. Whatever the specs say, only the primitives here
// remain, and each has one CPU step and one lowering to MIL.
#pragma once

#include <algorithm>
#include <array>
#include <variant>

#include "graph/constant.h"
#include "graph/ops.h"

namespace ane {

// The elements that a primitive makes, seen in some shape. So a reshape is no primitive, and free.
struct Tensor {
  TensorId id = kNoTensor;
  Shape shape = {};

  size_t rank() const { return shape.size(); }
  size_t count() const { return elements(shape); }
};

struct Input {};

// An op with a formula. Its inputs broadcast, and the weights that are arrays follow them.
struct Formula {
  const OpInfo* op;
  std::vector<double> scalars;           // by field of the weights, and then C
  size_t first_axis = 0, last_axis = 0;  // the axes from one up to the other are its channels
};

struct Piecewise {
  struct Segment {
    double begin, end, slope, intercept;
  };
  std::vector<Segment> segments;
};

struct Permutation {
  Shape order;
};

struct Slice {
  Shape begin, step;
};

struct Broadcast {};

struct Join {
  size_t axis;
};

// a b + addend, for matrices in the last two axes. The other axes and the addend broadcast. The
// inputs have the output's rank, and the addend is optional.
struct Product {
  bool transpose_a, transpose_b;
  bool is_bounded;  // no partial sum can reach the device's ceiling
};

// Heights, then widths.
using Pair = std::array<size_t, 2>;
struct Window {
  Pair size, stride, dilation, before, after;

  // The elements from its first tap to its last.
  size_t reach(size_t axis) const { return (size[axis] - 1) * dilation[axis] + 1; }
};

// x [N, C, H, W], weights [O, C / groups, height, width], and an optional bias [1, O, 1, 1].
struct Convolution {
  Window window;
  size_t groups;
};

// Padding counts for nothing, not even in the divisor of a mean.
struct Pool {
  Window window;
  bool is_mean;
};

// q [B, H, S, D], k [B, KV, T, D], v [B, KV, T, E], and an optional mask of rank 4. The CPU has one
// kernel for it, and its MIL is that of the op's own graph.
struct Attention {
  const OpInfo* op;
  double scale;
  bool causal;
};

// The device takes no integers, so the host does these three before it.
struct LookUp {};  // table, indices
struct Dequantisation {
  float scale;
  int32_t zero_point;
};
struct LengthMask {};  // along a new last axis, 0 up to each length and -infinity from there

using Operation =
    std::variant<Input, Constant, Formula, Piecewise, Permutation, Slice, Broadcast, Join, Product,
                 Convolution, Pool, Attention, LookUp, Dequantisation, LengthMask>;

struct Primitive {
  Operation operation;
  std::vector<Tensor> inputs;
  Shape shape;
  Element element = Element::kFp16;  // what it stands for, so fp16 for quantised weights
  TensorId origin = 0;               // the graph's tensor that it helps to make

  template <class... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(operation) || ...);
  }
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&operation);
  }
  bool only_moves() const { return is<Permutation, Slice, Broadcast, Join>(); }
  size_t bytes() const { return elements(shape) * size_of(element); }
};

// A tensor's id is the place of its primitive.
struct Program {
  std::vector<Primitive> primitives;
  std::vector<TensorId> inputs;
  std::vector<Tensor> outputs;
  std::vector<size_t> op_places;  // by origin: where each of the graph's ops comes in a run
  bool fuse = true;

  const Primitive& operator[](TensorId id) const { return primitives[id]; }
  size_t size() const { return primitives.size(); }

  // The primitives that compute what an output depends on, with those of each op together.
  std::vector<TensorId> schedule() const;
  // How often each tensor is read by the given primitives or is an output.
  std::vector<uint32_t> count_uses(std::span<const TensorId> scheduled) const;
};

// How a permutation, a slice or a broadcast goes through its input.
Walk walk_of(const Primitive& primitive);

// What `roots` depend on, each after its inputs, in an order that keeps few alive at once.
template <class InputsOf>
std::vector<TensorId> depth_first(size_t count, std::span<const TensorId> roots,
                                  InputsOf inputs_of) {
  // A stack of our own, since a chain may be as long as the graph.
  std::vector<TensorId> order, stack(roots.rbegin(), roots.rend());
  std::vector<bool> opened(count), done(count);
  while (!stack.empty()) {
    const TensorId id = stack.back();
    if (!opened[id]) {
      opened[id] = true;
      const std::vector<TensorId> inputs = inputs_of(id);
      std::remove_copy(inputs.rbegin(), inputs.rend(), std::back_inserter(stack), kNoTensor);
      continue;
    }
    if (!done[id]) order.push_back(id);
    done[id] = true;
    stack.pop_back();
  }
  return order;
}

}  // namespace ane
