#include "mil/fragment.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <utility>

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

// The form in which MIL holds weights: fp16, or int8 with scales that fp16 can carry.
Constant storable(const Constant& values) {
  if (values.element == Element::kFp16) return values;
  const auto survives = [](float scale) {
    return std::abs(to_float(to_half(scale)) - scale) <= std::abs(scale) * 0x1p-10f;
  };
  if (values.is_quantised() && std::ranges::all_of(values.row_scales(), survives)) return values;
  std::vector<Half> rounded(values.count());
  for (size_t index = 0; index < rounded.size(); ++index)
    rounded[index] = constant_bits(values.at(index));
  return {Element::kFp16, Bytes(std::move(rounded))};
}

}  // namespace

std::string join(const Shape& dims) {
  std::string text;
  for (size_t extent : dims) text += cat(text.empty() ? "" : ", ", extent);
  return text;
}

Fragment::Fragment(const Program& program, TensorId id, const constraints::Chip& chip)
    : chip_(chip), program_(&program), primitive_(&program[id]) {
  result_ = lower(*this);
  if (statements_[result_.index].role != Role::kOp) result_ = apply("identity", {{"x", result_}});
}

size_t Fragment::weight_bytes() const {
  size_t bytes = 0;
  for (const Statement& statement : statements_) bytes += statement.values.bytes.size();
  return bytes;
}

size_t Fragment::largest_operand() const {
  size_t bytes = 0;
  for (const Statement& statement : statements_) {
    if (statement.role == Role::kInput || statement.role == Role::kOp)
      bytes = std::max(bytes, statement.bytes());
  }
  return bytes;
}

bool Fragment::computes() const {
  return !primitive_->only_moves() && statements_[result_.index].text != "identity";
}

Value Fragment::input(size_t index) {
  const Constant* const values = constant(index);
  const bool is_number = values && values->count() == 1 && elements(primitive_->shape) > 1;
  if (is_number && std::isfinite(values->at(0))) return scalar(values->at(0));
  return input(index, device_dims(primitive_->inputs[index].shape));
}

Value Fragment::input(size_t index, const Shape& dims) {
  return tensor(primitive_->inputs[index], dims);
}

const Constant* Fragment::constant(size_t index) const {
  return (*program_)[primitive_->inputs[index].id].as<Constant>();
}

Value Fragment::tensor(const Tensor& tensor, const Shape& dims) {
  if (const auto* values = (*program_)[tensor.id].as<Constant>()) return blob(dims, *values);
  if (const auto made = results_.find(tensor.id); made != results_.end())
    return reshape(made->second, dims);
  const auto outer = sources_.find(tensor.id);
  return add({.role = Role::kInput,
              .dims = dims,
              .source = outer == sources_.end() ? tensor.id : outer->second});
}

Value Fragment::inline_program(const Program& program) {
  auto input = program.inputs.begin();
  for (size_t index = 0; index < primitive_->inputs.size(); ++index) {
    if (!constant(index)) sources_[*input++] = primitive_->inputs[index].id;
  }
  const Program* const outer_program = std::exchange(program_, &program);
  const Primitive* const outer_primitive = primitive_;
  for (TensorId id : program.schedule()) {
    primitive_ = &program[id];
    results_[id] = lower(*this);
  }
  const Value result = tensor(program.outputs[0], device_dims(program.outputs[0].shape));
  program_ = outer_program;
  primitive_ = outer_primitive;
  return result;
}

Value Fragment::blob(Shape dims, const Constant& values) {
  return add({.role = Role::kBlob, .dims = std::move(dims), .values = storable(values)});
}

Value Fragment::scalar(double value) {
  const Half bits = constant_bits(value);
  return add({.role = Role::kLiteral,
              .text = hex_float(bits),
              .values = Constant::filled(1, to_float(bits))});
}

Value Fragment::flag(bool value) {
  return add({Role::kLiteral, "bool", {}, value ? "true" : "false"});
}

Value Fragment::integer(size_t value) { return add({Role::kLiteral, "int32", {}, cat(value)}); }

Value Fragment::integers(const Shape& values) {
  return add({Role::kLiteral, "int32", {values.size()}, cat("[", join(values), "]")});
}

Value Fragment::text(std::string_view value) {
  return add({Role::kLiteral, "string", {}, cat("\"", value, "\"")});
}

Shape Fragment::channels() const {
  const Formula& formula = *primitive_->as<Formula>();
  const size_t added = device_dims(primitive_->shape).size() - primitive_->shape.size();
  Shape axes(formula.last_axis - formula.first_axis);
  std::iota(axes.begin(), axes.end(), added + formula.first_axis);
  return axes;
}

Value Fragment::channel_axes() { return integers(channels()); }

Value Fragment::channel_axis() {
  if (channels().size() > 1) throw Inexpressible("its MIL works along one axis only");
  return integer(channels()[0]);
}

Value Fragment::emit(const char* op, Arguments arguments, Shape dims, double flops) {
  flops_ += flops;
  return add(
      {.role = Role::kOp, .dims = std::move(dims), .text = op, .arguments = std::move(arguments)});
}

// Empty if all the arguments are literals.
Shape Fragment::broadcast(const Arguments& arguments) const {
  Shape common;
  for (const auto& [name, value] : arguments) {
    if (statements_[value.index].role != Role::kLiteral) common = common_shape(common, dims(value));
  }
  return common;
}

Value Fragment::apply(const char* op, Arguments arguments) {
  if (broadcast(arguments).empty()) {
    // An op on a lone number from the graph. It needs a tensor, to give one.
    Value& number = std::ranges::find_if(arguments, [&](const Argument& each) {
                      return statements_[each.value.index].values.bytes.size() > 0;
                    })->value;
    number =
        blob(Shape(device_dims(primitive_->shape).size(), 1), statements_[number.index].values);
  }
  const Shape common = broadcast(arguments);
  for (auto& [name, value] : arguments) {
    // An M1 cannot broadcast the third of five axes.
    if (Shape own = dims(value); own.size() == 5 && own[2] != common[2]) {
      own[2] = common[2];
      value = tile(value, own);
    }
  }
  // MIL types a select by its two choices alone. If they lack the condition's shape, the first is
  // multiplied by the condition, which is 1 wherever that choice is taken.
  if (std::string_view(op) == "select" && broadcast({arguments[1], arguments[2]}) != common) {
    const Value ones = apply("cast", {{"x", arguments[0].value}, {"dtype", text("fp16")}});
    arguments[1].value = apply("mul", {{"x", ones}, {"y", arguments[1].value}});
  }
  return emit(op, std::move(arguments), common, double(elements(common)));
}

Value Fragment::compare(const char* op, Arguments arguments) {
  const Value result = apply(op, std::move(arguments));
  statements_.back().element = "bool";
  return result;
}

Value Fragment::reduce(const char* op, Arguments arguments) {
  const Value result = apply(op, std::move(arguments));
  for (size_t axis : channels()) statements_.back().dims[axis] = 1;
  return result;
}

Value Fragment::reduce(const char* op, Value x, const Shape& axes) {
  const Value result = apply(op, {{"x", x}, {"axes", integers(axes)}, {"keep_dims", flag(true)}});
  for (size_t axis : axes) statements_.back().dims[axis] = 1;
  return result;
}

Value Fragment::reshape(Value value, const Shape& wanted) {
  if (wanted == dims(value)) return value;
  return emit("reshape", {{"x", value}, {"shape", integers(wanted)}}, wanted);
}

Value Fragment::transpose(Value value, const Shape& order) {
  if (std::ranges::is_sorted(order)) return value;
  Shape permuted;
  for (size_t place = 0; place < order.size(); ++place) {
    permuted.push_back(dims(value)[order[place]]);
    if (permuted.back() > size_t(chip_.max_seq))
      throw Inexpressible(cat("its MIL transposes an axis of ", permuted.back(), " elements"));
  }
  return emit("transpose", {{"x", value}, {"perm", integers(order)}}, permuted);
}

Value Fragment::tile(Value value, const Shape& wanted) {
  if (wanted == dims(value)) return value;
  Shape repeats = dims(value);
  for (size_t axis = 0; axis < wanted.size(); ++axis) repeats[axis] = wanted[axis] / repeats[axis];
  const Value result = emit("tile", {{"x", value}, {"reps", integers(repeats)}}, wanted);
  statements_.back().element = statements_[value.index].element;
  return result;
}

Value Fragment::slice(Value value, const Shape& begin, const Shape& size, const Shape& step) {
  if (size == dims(value)) return value;
  const size_t last = size.size() - 1;
  Shape end(size.size());
  for (size_t axis = 0; axis <= last; ++axis)
    end[axis] = begin[axis] + (size[axis] - 1) * step[axis] + 1;
  if (begin[last] == 0) {
    return emit("slice_by_index",
                {{"x", value},
                 {"begin", integers(begin)},
                 {"end", integers(end)},
                 {"stride", integers(step)}},
                size);
  }
  // A slice that starts within the last axis turns magnitudes from 4096 infinite. So the other axes
  // are cut first, and then the last, while it has changed places with the one before it.
  const auto but_last = [last](Shape values, size_t value_of_last) {
    values[last] = value_of_last;
    return values;
  };
  value = slice(value, but_last(begin, 0), but_last(size, dims(value)[last]), but_last(step, 1));
  Shape swap(size.size()), from(size.size(), 0), by(size.size(), 1), kept = size;
  std::iota(swap.begin(), swap.end(), 0);
  std::swap(swap[last - 1], swap[last]);
  std::swap(kept[last - 1], kept[last]);
  from[last - 1] = begin[last];
  by[last - 1] = step[last];
  return transpose(slice(transpose(value, swap), from, kept, by), swap);
}

Value Fragment::pad(Value value, Pair before, Pair after) {
  Shape padded = dims(value);
  for (size_t side = 0; side < 2; ++side) padded[2 + side] += before[side] + after[side];
  if (padded == dims(value)) return value;
  return emit("pad",
              {{"x", value},
               {"pad", integers({0, 0, 0, 0, before[0], after[0], before[1], after[1]})},
               {"mode", text("constant")},
               {"constant_val", scalar(0)}},
              padded);
}

Value Fragment::add(Statement statement) {
  if (statement.role != Role::kLiteral) {
    if (const auto problem = constraints::tensor_problem(statement.dims, chip_)) {
      throw Inexpressible(
          cat("its MIL needs a tensor of ", text_of(statement.dims), ", in which ", *problem));
    }
  }
  statements_.push_back(std::move(statement));
  return {statements_.size() - 1};
}

}  // namespace ane::mil
