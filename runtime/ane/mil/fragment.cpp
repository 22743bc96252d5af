#include "mil/fragment.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "diagnostics.h"

namespace ane::mil {
namespace {

using Role = Statement::Role;

// A small constant such as an epsilon keeps its effect by never rounding to zero.
Half constant_bits(double value) {
  if (!(std::abs(value) <= kLargestHalf)) {
    throw Inexpressible("its MIL needs a constant past the range of fp16");
  }
  const Half bits = to_half(float(value));
  return value != 0 && (bits & 0x7fff) == 0 ? bits | 1 : bits;
}

// Exact, free of the locale, and with no `e` exponent (R14).
std::string hex_float(Half bits) {
  if ((bits & 0x7fff) == 0) return "0.0";
  int exponent;
  const float fraction = 2 * std::frexp(std::abs(to_float(bits)), &exponent) - 1;
  char text[32];
  std::snprintf(text, sizeof text, "%s0x1.%03xp%+d", bits & 0x8000 ? "-" : "",
                unsigned(fraction * 0x1000), exponent - 1);
  return text;
}

}  // namespace

std::string join(const Dims& dims) {
  std::string text;
  for (size_t extent : dims) text += cat(text.empty() ? "" : ", ", extent);
  return text;
}

size_t Statement::bytes() const {
  size_t bytes = sizeof(Half);
  for (size_t extent : dims) bytes *= extent;
  return bytes;
}

Fragment::Fragment(const Node& node, const constraints::Chip& chip) : node_(node) {
  for (Shape shape : node.shapes) add({.role = Role::kInput, .dims = device_dims(shape)});
  const Value result = lower();
  if (statements_[result.index].role != Role::kOp) apply("identity", {{"x", result}});
  for (const Statement& statement : statements_) {
    if (statement.role == Role::kOp && (statement.dims[1] > size_t(chip.max_channels) ||
                                        statement.dims[3] > size_t(chip.max_seq))) {
      throw Inexpressible(cat("its MIL needs a tensor of [", join(statement.dims),
                              "], which is past the limits of the chip (R21)"));
    }
  }
}

Value Fragment::lower() {
  const OpInfo& op = node_.op();
  if (op.cpu_only) throw Inexpressible(op.cpu_only);
  switch (op.kind) {
    case Kind::kContraction:
      return lower_contraction(*this, node_);
    case Kind::kAttention:
      return lower_attention(*this, node_);
    case Kind::kPiecewise:
      return lower_piecewise(*this, node_);
    case Kind::kLayout:
      return lower_layout(*this, node_);
    case Kind::kConcatenation:
      return lower_concatenation(*this, node_);
    default:
      return op.lower(*this, node_);
  }
}

size_t Fragment::weight_bytes() const {
  size_t bytes = 0;
  for (const Statement& statement : statements_) bytes += statement.blob.size() * sizeof(Half);
  return bytes;
}

size_t Fragment::peak_bytes() const {
  // Backwards, a result comes alive at its last use.
  std::vector<bool> alive(statements_.size());
  size_t live = statements_.back().bytes(), peak = live;
  for (size_t index = statements_.size(); index-- > 0;) {
    if (statements_[index].role != Role::kOp) continue;
    for (const auto& [name, value] : statements_[index].arguments) {
      if (statements_[value.index].role != Role::kOp || alive[value.index]) continue;
      alive[value.index] = true;
      live += statements_[value.index].bytes();
    }
    peak = std::max(peak, live);
    live -= statements_[index].bytes();
  }
  return peak;
}

Value Fragment::weight(size_t field) {
  if (node_.takes_weight_as_input()) return input(node_.inputs.size() - 1);
  const Shape shape = node_.shapes[0];
  const WeightField& layout = node_.op().weights[field];
  std::vector<Half> elements;
  if (layout.element == Element::kFp32) {
    for (float value : node_.floats(field)) elements.push_back(constant_bits(value));
  } else {
    elements.assign(node_.halves(field).begin(), node_.halves(field).end());
  }
  if (layout.extent != Extent::kTensor) {
    const size_t channels = elements.size();
    return blob({1, channels, 1, 1}, std::move(elements));
  }
  const Dims dims = device_dims(shape);
  std::vector<Half> padded(shape.channels * dims[3]);
  for (size_t channel = 0; channel < shape.channels; ++channel) {
    std::copy_n(&elements[channel * shape.seq], shape.seq, &padded[channel * dims[3]]);
  }
  return blob(dims, std::move(padded));
}

Value Fragment::blob(Dims dims, std::vector<Half> elements) {
  return add({.role = Role::kBlob, .dims = std::move(dims), .blob = std::move(elements)});
}

Value Fragment::scalar(double value) {
  return add({.role = Role::kLiteral, .text = hex_float(constant_bits(value))});
}

Value Fragment::flag(bool value) {
  return add({Role::kLiteral, "bool", {}, value ? "true" : "false"});
}

Value Fragment::integer(int value) { return add({Role::kLiteral, "int32", {}, cat(value)}); }

Value Fragment::integers(const Dims& values) {
  return add({Role::kLiteral, "int32", {values.size()}, cat("[", join(values), "]")});
}

Value Fragment::text(std::string_view value) {
  return add({Role::kLiteral, "string", {}, cat("\"", value, "\"")});
}

Value Fragment::emit(const char* op, Arguments arguments, Dims dims) {
  return add({.role = Role::kOp, .dims = std::move(dims), .text = op, .arguments = arguments});
}

Dims Fragment::broadcast(Arguments arguments) const {
  Dims dims(4, 1);
  for (const auto& [name, value] : arguments) {
    const Statement& operand = statements_[value.index];
    if (operand.role == Role::kLiteral) continue;
    for (size_t axis = 0; axis < 4; ++axis) dims[axis] = std::max(dims[axis], operand.dims[axis]);
  }
  return dims;
}

Value Fragment::apply(const char* op, Arguments arguments) {
  const Argument* given = arguments.begin();
  if (std::string_view(op) == "select") return select(given[0], given[1], given[2]);
  return emit(op, arguments, broadcast(arguments));
}

// MIL types a select by its two choices alone. If they lack the condition's shape, the first is
// multiplied by the condition, which is 1 wherever that choice is taken.
Value Fragment::select(Argument cond, Argument a, Argument b) {
  const Dims dims = broadcast({cond, a, b});
  if (broadcast({a, b}) != dims) {
    const Value ones = apply("cast", {{"x", cond.value}, {"dtype", text("fp16")}});
    a.value = apply("mul", {{"x", ones}, {"y", a.value}});
  }
  return emit("select", {cond, a, b}, dims);
}

Value Fragment::compare(const char* op, Arguments arguments) {
  const Value result = apply(op, arguments);
  statements_.back().element = "bool";
  return result;
}

Value Fragment::reduce(const char* op, Arguments arguments) {
  const Value result = apply(op, arguments);
  statements_.back().dims[1] = 1;
  return result;
}

Value Fragment::reshape(Value value, const Dims& dims) {
  if (dims == statements_[value.index].dims) return value;
  return emit("reshape", {{"x", value}, {"shape", integers(dims)}}, dims);
}

Value Fragment::crop(Value value, const Dims& dims) {
  if (dims == statements_[value.index].dims) return value;
  return emit("slice_by_index",
              {{"x", value}, {"begin", integers({0, 0, 0, 0})}, {"end", integers(dims)}}, dims);
}

Value Fragment::pad(Value value, const Dims& before, const Dims& dims) {
  if (dims == statements_[value.index].dims) return value;
  Dims amounts;
  for (size_t axis = 0; axis < 4; ++axis) {
    amounts.push_back(before[axis]);
    amounts.push_back(dims[axis] - before[axis] - statements_[value.index].dims[axis]);
  }
  return emit("pad",
              {{"x", value},
               {"pad", integers(amounts)},
               {"mode", text("constant")},
               {"constant_val", scalar(0)}},
              dims);
}

Value Fragment::unpadded_input(size_t index) {
  return crop(input(index), {1, node_.shapes[index].channels, 1, node_.shapes[index].seq});
}

Value Fragment::padded_output(Value value) {
  const Shape shape = node_.output;
  return pad(reshape(value, {1, shape.channels, 1, shape.seq}), {0, 0, 0, 0}, device_dims(shape));
}

Value Fragment::add(Statement statement) {
  statements_.push_back(std::move(statement));
  return {statements_.size() - 1};
}

}  // namespace ane::mil
