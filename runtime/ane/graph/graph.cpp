#include "graph/graph.h"

#include <algorithm>

#include "bridge/bridge.h"
#include "diagnostics.h"
#include "program/builder.h"

namespace ane {
namespace {

using NodeRole = Node::Role;

std::string op_label(int code, size_t id, const std::string& name = {}) {
  const std::string tensor = cat("tensor ", id, name.empty() ? "" : cat(", \"", name, "\""));
  const OpInfo* op = find_op(code);
  return op ? cat(op->name, " (", tensor, ")") : tensor;
}

// Runs `body`, and puts a label before any refusal.
template <class Label, class Body>
auto blaming(Label label, Body body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.status(), label(), ": ", error.what());
  }
}

}  // namespace

TensorId Graph::add_input(std::string name, Shape shape, Element element) {
  blaming([&] { return cat("input \"", name, "\""); }, [&] { check_shape(shape); });
  return add({NodeRole::kInput, std::move(shape), element, false, std::move(name)});
}

TensorId Graph::add_input(std::string name, libane_shape_t shape) {
  Shape checked = checked_shape(shape, bridge::chip(), cat("input \"", name, "\""), true);
  return add({NodeRole::kInput, std::move(checked), Element::kFp16, true, std::move(name)});
}

TensorId Graph::add_constant(std::shared_ptr<const SharedConstant> constant) {
  return add({.role = NodeRole::kConstant, .shape = constant->shape, .constant = constant});
}

TensorId Graph::add_op(int code, std::span<const TensorId> inputs, libane_shape_t shape,
                       Bytes weights) {
  return add(blaming([&] { return op_label(code, size()); },
                     [&] { return connect(code, inputs, &shape, std::move(weights)); }));
}

TensorId Graph::append_op(int code, std::span<const TensorId> inputs, const libane_shape_t* shape,
                          Bytes weights, std::span<const int32_t> axes) {
  return add(blaming([&] { return op_label(code, size()); },
                     [&] {
                       Node op = connect(code, inputs, shape, std::move(weights));
                       op.axes.assign(axes.begin(), axes.end());
                       op.shape = infer_shape(op);
                       return op;
                     }));
}

void Graph::mark_output(TensorId id) {
  node(id);
  if (outputs_.size() == kMaxTensors) {
    throw Error(LIBANE_ERR_INVALID_ARG, "a graph has at most ", kMaxTensors, " outputs; split it");
  }
  outputs_.push_back(id);
}

void Graph::set_name(TensorId id, std::string name) {
  node(id);
  nodes_[id].name = std::move(name);
}

Program Graph::lower(const constraints::Chip& chip) const {
  if (inputs_.empty() || outputs_.empty()) {
    throw Error(LIBANE_ERR_INVALID_ARG, "the graph has ", inputs_.size(), " inputs and ",
                outputs_.size(), " outputs; add an input, and mark an output");
  }
  Program program;
  program.fuse = fuse;
  Builder builder(program);
  std::vector<Tensor> tensors;
  for (const Node& each : nodes_) {
    const TensorId id = builder.origin = TensorId(tensors.size());
    if (each.declared) checked_shape(to_api(each.shape), chip, label(id), true);
    if (each.role == NodeRole::kOp) {
      std::vector<Term> inputs;
      for (TensorId input : each.inputs)
        inputs.push_back(input == kNoTensor ? Term() : Term(tensors[input]));
      tensors.push_back(blaming([&] { return label(id); },
                                [&] { return expand(builder, each, std::move(inputs)); }));
    } else if (each.role == NodeRole::kConstant) {
      tensors.push_back(builder.constant(each.constant->constant, each.shape));
    } else {
      tensors.push_back(builder.input(each.shape, each.element));
    }
  }
  for (TensorId id : outputs_) {
    const bool is_constant = builder.constant_of(tensors[id]) != nullptr;
    program.outputs.push_back(is_constant ? builder.halves(tensors[id]) : tensors[id]);
  }

  const auto order = depth_first(size(), outputs_, [&](TensorId id) { return node(id).inputs; });
  program.op_places.resize(size());
  for (size_t place = 0; place < order.size(); ++place) program.op_places[order[place]] = place;
  return program;
}

const Node& Graph::node(TensorId id) const {
  if (id >= size()) {
    throw Error(LIBANE_ERR_INVALID_ARG, "there is no tensor ", id, " among the graph's ", size(),
                "; pass an id that this graph returned");
  }
  return nodes_[id];
}

std::string Graph::label(TensorId id) const {
  const Node& labelled = node(id);
  if (labelled.role == NodeRole::kOp) return op_label(labelled.code, id, labelled.name);
  const char* const role = labelled.role == NodeRole::kInput ? "input" : "constant";
  return cat(role, " \"", labelled.name, "\" (tensor ", id, ")");
}

Digest Graph::digest() const {
  Digest digest;
  const auto add_list = [&](const auto& list) { digest.add(std::as_bytes(std::span(list))); };
  digest.add(fuse);
  add_list(outputs_);
  for (const Node& each : nodes_) {
    digest.add(uint64_t(each.role));
    digest.add(uint64_t(each.element));
    digest.add(uint64_t(each.code));
    add_list(each.shape);
    add_list(each.inputs);
    add_list(each.axes);
    digest.add(each.weights.span());
    if (each.constant) add_list(std::span(&each.constant->digest, 1));
  }
  return digest;
}

size_t Graph::weight_bytes() const {
  size_t bytes = 0;
  for (const Node& each : nodes_)
    bytes += each.constant ? each.constant->constant.bytes.size() : each.weights.size();
  return bytes;
}

Node Graph::connect(int code, std::span<const TensorId> inputs, const libane_shape_t* shape,
                    Bytes weights) const {
  const OpInfo* const op = find_op(code);
  for (size_t place = 0; place < inputs.size(); ++place) {
    const bool is_optional = op && place < op->inputs.size() && op->inputs[place].optional;
    if (!is_optional || inputs[place] != kNoTensor) node(inputs[place]);
  }
  return {.role = NodeRole::kOp,
          .shape = shape ? checked_shape(*shape, bridge::chip(), "its output", true) : Shape(),
          .declared = shape != nullptr,
          .code = code,
          .inputs = {inputs.begin(), inputs.end()},
          .weights = std::move(weights)};
}

// libane 0.9.0 feeds int8 to an op through an input of libane_graph_add_input, which has no type.
Element Graph::element_read(const Node& op, size_t place) const {
  const TensorId id = op.inputs[place];
  const OpInfo* const info = find_op(op.code);
  const bool becomes_int8 =
      info && place < info->inputs.size() && info->inputs[place].element == Element::kInt8 &&
      node(id).role == NodeRole::kInput && node(id).declared && !std::ranges::count(outputs_, id);
  return becomes_int8 ? Element::kInt8 : node(id).element;
}

Shape Graph::infer_shape(const Node& op) const {
  Program scratch;
  Builder builder(scratch);
  std::vector<Term> inputs(op.inputs.size());
  for (size_t place = 0; place < inputs.size(); ++place) {
    if (op.inputs[place] == kNoTensor) continue;
    const Node& input = node(op.inputs[place]);
    inputs[place] = input.constant ? builder.constant(input.constant->constant, input.shape)
                                   : builder.input(input.shape, element_read(op, place));
  }
  return expand(builder, op, std::move(inputs)).shape;
}

TensorId Graph::add(Node added) {
  if (size() == kMaxTensors) {
    throw Error(LIBANE_ERR_INVALID_ARG, "a graph has at most ", kMaxTensors, " tensors; split it");
  }
  const auto id = TensorId(size());
  nodes_.push_back(std::move(added));
  const Node& last = nodes_.back();
  try {
    if (last.role == NodeRole::kInput) inputs_.push_back(id);
  } catch (...) {
    nodes_.pop_back();
    throw;
  }
  for (size_t place = 0; place < last.inputs.size(); ++place) {
    if (last.inputs[place] != kNoTensor)
      nodes_[last.inputs[place]].element = element_read(last, place);
  }
  return id;
}

}  // namespace ane
