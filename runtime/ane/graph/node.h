// One op of a graph, and the rules that it must obey.
#pragma once

#include <libane.h>

#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "ane/constraints.h"
#include "graph/ops.h"
#include "half.h"

namespace ane {

using TensorId = uint32_t;

struct Shape {
  size_t channels = 0, seq = 0;

  size_t elements() const { return channels * seq; }
  size_t bytes() const { return elements() * sizeof(Half); }
  std::string text() const;
  libane_shape_t to_api() const { return {{1, int32_t(channels), 1, int32_t(seq)}, 4}; }
  bool operator==(const Shape&) const = default;
};

// Throws INVALID_SHAPE, naming `what`, unless the chip takes the shape.
Shape checked_shape(libane_shape_t shape, const constraints::Chip& chip, std::string_view what);

// A copy of the caller's weights, which graphs and programs share.
using Weights = std::shared_ptr<const std::vector<std::byte>>;
void check_weight_bytes(size_t bytes);
Weights copy_weights(const void* data, size_t bytes);

struct Node {
  int code = 0;
  std::vector<TensorId> inputs = {};
  std::vector<Shape> shapes = {};  // of the inputs
  Shape output = {};
  Weights weights = {};

  const OpInfo& op() const { return op_with_code(code); }
  size_t weight_bytes() const { return weights ? weights->size() : 0; }
  bool takes_weight_as_input() const {
    return op().weight_as_input && inputs.size() == op().input_count + 1;
  }

  // The fields of the weights, by their place in the op's layout.
  double scalar(size_t field) const;
  std::vector<float> floats(size_t field) const;
  std::span<const Half> halves(size_t field) const;
  size_t sample_count() const;
};

// Throws at the first rule of its op that the node breaks.
void check(const Node& node);

// The output shape that the node's inputs and weights imply, which may not be valid.
libane_shape_t infer_output(Node node);

// For the generated shape rules.
struct Quoted {
  const char* name;
  double value;
};
void demand(bool holds, const char* rule, std::initializer_list<Quoted> values,
            const char* way_out);
View make_view(const Node& node, std::initializer_list<double> extents,
               std::initializer_list<double> keep, std::initializer_list<size_t> order);

}  // namespace ane
