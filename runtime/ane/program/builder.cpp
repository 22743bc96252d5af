#include "program/builder.h"

#include <numeric>

#include "diagnostics.h"

namespace ane {
namespace {

// Ten for each tensor that a graph may have. Composites that nest could otherwise grow without end.
constexpr size_t kMaxPrimitives = 1'000'000;

template <class... Parts>
void demand(bool holds, const Parts&... message) {
  if (!holds) throw Error(LIBANE_ERR_INVALID_SHAPE, message...);
}

Shape axes_in_order(size_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Shape chosen_axes(const Term& given, const Shape& shape) {
  if (given.is_none()) {
    demand(is_channel_major(shape), "its input is ", text_of(shape),
           ", and only [1,C,1,S] implies an axis; pass the axis to work along");
    return {1};
  }
  Shape axes;
  for (const Term& axis : given.is_list() ? given.items() : std::vector(1, given))
    axes.push_back(axis.axis(shape.size()));
  std::ranges::sort(axes);
  demand(!axes.empty() && std::ranges::adjacent_find(axes) == axes.end(), "its axes are ",
         given.text(), "; name at least one, and none twice");
  return axes;
}

Shape windowed_shape(const Window& window, Shape shape) {
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t padded = shape[2 + axis] + window.before[axis] + window.after[axis];
    const size_t reach = window.reach(axis);
    demand(reach <= padded, "its window spans ", reach, " elements of an axis that has ", padded,
           " with its padding; choose a smaller window, or more padding");
    shape[2 + axis] = (padded - reach) / window.stride[axis] + 1;
  }
  return shape;
}

}  // namespace

Tensor Builder::add(Operation operation, std::vector<Tensor> inputs, Shape shape) {
  check_shape(shape);
  if (program_.size() == kMaxPrimitives) {
    throw Error(LIBANE_ERR_INVALID_ARG, "the graph expands past ", kMaxPrimitives,
                " primitives; split it");
  }
  program_.primitives.push_back(
      {std::move(operation), std::move(inputs), shape, Element::kFp16, origin});
  return {TensorId(program_.size() - 1), std::move(shape)};
}

Tensor Builder::input(Shape shape, Element element) {
  const Tensor added = add(Input{}, {}, std::move(shape));
  program_.primitives.back().element = element;
  program_.inputs.push_back(added.id);
  return added;
}

Tensor Builder::constant(Constant values, Shape shape) {
  return add(std::move(values), {}, std::move(shape));
}

const Constant* Builder::constant_of(const Tensor& tensor) const {
  return program_[tensor.id].as<Constant>();
}

Tensor Builder::halves(const Term& term) {
  if (term.is_number()) return constant(Constant::filled(1, term.number()), {});
  const Tensor& tensor = term.tensor();
  const Element element = element_of(tensor);
  if (element != Element::kFp16) {
    throw Error(LIBANE_ERR_INVALID_ARG, "it needs fp16, but has a tensor of ", name_of(element));
  }
  const Constant* const values = constant_of(tensor);
  const bool is_ready = values == nullptr || values->element == Element::kFp16;
  return is_ready ? tensor : constant(values->as_halves(), tensor.shape);
}

Tensor Builder::weights(const Term& term) {
  const Constant* const values = term.is_number() ? nullptr : constant_of(term.tensor());
  const bool keeps_rows =
      values && term.tensor().rank() > 1 && values->row_scales().size() == term.tensor().shape[0];
  return keeps_rows ? term.tensor() : halves(term);
}

Term Builder::checked_input(const InputField& field, const Term& given) {
  if (given.is_none() && field.optional) return given;
  if (given.is_number() && field.element == Element::kFp16) return halves(given);
  const Element element = element_of(given.tensor());
  if (element != field.element) {
    throw Error(LIBANE_ERR_INVALID_ARG, field.name, " is ", name_of(element), "; pass ",
                name_of(field.element));
  }
  return given;
}

Call Builder::bind(const OpInfo& op, std::vector<Term> inputs, const Term& axes) {
  Call call{op, std::move(inputs)};
  if (op.variadic) {
    for (const Term& each : call.inputs[0].items()) checked_input(op.inputs[0], each);
    return call;
  }
  for (size_t place = 0; place < op.inputs.size(); ++place) {
    const Term& input = call.inputs[place] = checked_input(op.inputs[place], call.inputs[place]);
    if (place == 0 || op.has_formula()) call.shape = common_shape(call.shape, input.tensor().shape);
  }
  if (op.has_axis) call.axes = chosen_axes(axes, call.shape);
  return call;
}

Term Builder::call(int code, std::vector<Term> inputs, std::vector<Term> weights, const Term& axes,
                   const Term& output) {
  Call inner = bind(op_with_code(code), std::move(inputs), axes);
  inner.weights = std::move(weights);
  inner.output = output;
  return inner.op.expand(*this, inner);
}

Tensor Builder::formula(const Call& call) {
  const OpInfo& op = call.op;
  const size_t rank = call.shape.size();
  const bool by_columns = op.kind == Kind::kColumns;
  Shape along(rank, 1), result = call.shape;
  for (size_t axis : call.axes) {
    along[axis] = call.shape[axis];
    if (op.reduces) result[axis] = 1;
  }

  std::vector<Tensor> inputs;
  const auto take = [&](const Tensor& tensor) {
    inputs.push_back(by_columns ? broadcast(tensor, call.shape)
                                : Tensor{tensor.id, with_rank(tensor.shape, rank)});
  };
  for (const Term& input : call.inputs) take(halves(input));
  Formula formula{&op, {}};
  for (size_t field = 0; field < op.weights.size(); ++field) {
    const Term& weight = call.weights[field];
    const size_t extents = op.weights[field].extents.size();
    formula.scalars.push_back(extents == 0 ? weight.number() : 0);
    if (extents == 1) {
      demand(constant_of(weight.tensor()) && weight.tensor().count() == call.channels(),
             op.weights[field].name, " must be a constant with one value for each channel");
      inputs.push_back({weight.tensor().id, along});
    } else if (extents == 2) {
      Tensor whole = halves(weight);
      if (whole.shape == Shape{call.channels(), call.columns()}) whole.shape = call.shape;
      demand(common_shape(call.shape, whole.shape) == call.shape, op.weights[field].name, " is ",
             text_of(whole.shape), "; pass the input's shape, ", text_of(call.shape));
      take(whole);
    }
  }
  formula.scalars.push_back(double(call.channels()));
  if (!by_columns) return add(std::move(formula), std::move(inputs), result);

  // The channels are brought together, just before the axes that follow the last of them.
  Shape order = axes_in_order(rank), back(rank), ordered(rank);
  formula.last_axis = call.axes.back() + 1;
  formula.first_axis = formula.last_axis - call.axes.size();
  std::stable_partition(order.begin(), order.begin() + ptrdiff_t(formula.last_axis),
                        [&](size_t axis) { return !std::ranges::count(call.axes, axis); });
  for (size_t place = 0; place < rank; ++place) {
    back[order[place]] = place;
    ordered[place] = result[order[place]];
  }
  for (Tensor& input : inputs) input = permute(input, order);
  return permute(add(std::move(formula), std::move(inputs), ordered), back);
}

Tensor Builder::attention(const Call& call) {
  std::vector<Tensor> inputs;
  for (const Term& input : call.inputs) {
    if (!input.is_none()) inputs.push_back(halves(input));
  }
  const Shape q = inputs[0].shape, k = inputs[1].shape, v = inputs[2].shape;
  const bool causal = call.weights[1].truth();
  demand(q.size() == 4 && k.size() == 4 && v.size() == 4 && k[0] == q[0] && q[1] % k[1] == 0 &&
             k[3] == q[3] && std::equal(k.begin(), k.end() - 1, v.begin()),
         "q is ", text_of(q), ", k ", text_of(k), " and v ", text_of(v),
         "; pass [B,H,S,D], [B,KV,T,D] and [B,KV,T,E], where KV divides H");
  demand(!causal || k[2] >= q[2], "it has ", q[2], " queries and ", k[2],
         " keys; give each query a key of its own, or drop the causal mask");
  if (const Shape scores{q[0], q[1], q[2], k[2]}; inputs.size() > 3) {
    demand(common_shape(scores, inputs[3].shape) == scores, "its mask is ",
           text_of(inputs[3].shape), "; it must broadcast to ", text_of(scores));
    inputs[3].shape = with_rank(inputs[3].shape, 4);
  }
  return add(Attention{&call.op, call.weights[0].number(), causal}, std::move(inputs),
             {q[0], q[1], q[2], v[3]});
}

// A constant is moved at once.
Tensor Builder::move(Operation operation, const Tensor& x, Shape shape) {
  const Walk walk = walk_of({operation, {x}, shape});
  if (elements(shape) == x.count() && walk.strides == strides_of(shape)) return {x.id, shape};
  const Constant* const values = constant_of(x);
  if (values == nullptr) return add(std::move(operation), {halves(x)}, std::move(shape));
  if (!values->is_quantised()) return constant(values->gathered(walk), std::move(shape));

  const Slice* const cut = std::get_if<Slice>(&operation);
  if (cut == nullptr || values->row_scales().size() != x.shape[0])
    return move(std::move(operation), halves(x), std::move(shape));
  Constant part = values->gathered(walk);
  const Constant scales{Element::kFp32, values->scales};
  part.scales = scales.gathered({{shape[0]}, {cut->step[0]}, cut->begin[0]}).bytes;
  return constant(std::move(part), std::move(shape));
}

Tensor Builder::permute(const Tensor& x, const Shape& order) {
  demand(std::ranges::is_permutation(order, axes_in_order(x.rank())), "the order ", text_of(order),
         " does not name each axis of ", text_of(x.shape), " once");
  Shape shape;
  for (size_t axis : order) shape.push_back(x.shape[axis]);
  return move(Permutation{order}, x, std::move(shape));
}

Tensor Builder::slice(const Tensor& x, const Shape& begin, const Shape& size, const Shape& step) {
  bool fits = begin.size() == x.rank() && size.size() == x.rank() && step.size() == x.rank();
  for (size_t axis = 0; fits && axis < x.rank(); ++axis)
    fits = size[axis] > 0 && begin[axis] + (size[axis] - 1) * step[axis] < x.shape[axis];
  demand(fits, "a slice of ", text_of(size), " from ", text_of(begin), " in steps of ",
         text_of(step), " is empty, or does not lie within ", text_of(x.shape));
  return move(Slice{begin, step}, x, size);
}

Tensor Builder::broadcast(const Tensor& x, const Shape& shape) {
  check_shape(shape);
  demand(common_shape(x.shape, shape) == shape, text_of(x.shape), " does not broadcast to ",
         text_of(shape), "; only an axis of 1 can grow");
  return move(Broadcast{}, {x.id, with_rank(x.shape, shape.size())}, shape);
}

Tensor Builder::join(std::vector<Tensor> parts, size_t axis) {
  if (parts.size() == 1) return parts[0];
  Shape shape = parts[0].shape;
  size_t total = 0;
  for (const Tensor& part : parts) {
    if (part.rank() == shape.size()) shape[axis] = part.shape[axis];
    demand(part.shape == shape, text_of(parts[0].shape), " and ", text_of(part.shape),
           " cannot be joined along axis ", axis, "; their other axes must be equal");
    total += shape[axis];
  }
  shape[axis] = total;
  return add(Join{axis}, std::move(parts), std::move(shape));
}

Tensor Builder::pad(Tensor x, const Shape& before, const Shape& after, double value) {
  demand(before.size() == x.rank() && after.size() == x.rank(), "it pads by ", text_of(before),
         " and ", text_of(after), "; give an amount for each axis of ", text_of(x.shape));
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    Shape whole = x.shape;
    whole[axis] += before[axis] + after[axis];
    check_shape(whole);
    const auto margin = [&](size_t amount) {
      whole[axis] = amount;
      return constant(Constant::filled(elements(whole), value), whole);
    };
    std::vector<Tensor> parts{x};
    if (before[axis] > 0) parts.insert(parts.begin(), margin(before[axis]));
    if (after[axis] > 0) parts.push_back(margin(after[axis]));
    x = join(std::move(parts), axis);
  }
  return x;
}

Tensor Builder::product(Product product, const Term& a, const Term& b, const Term& addend) {
  // A scale for each row of int8 weights can be applied to the result only if it is not summed.
  const auto operand = [&](const Term& term, bool keeps_rows) {
    return keeps_rows && term.tensor().rank() == 2 ? weights(term) : halves(term);
  };
  std::vector<Tensor> inputs{operand(a, !product.transpose_a), operand(b, product.transpose_b)};
  Shape left = inputs[0].shape, right = inputs[1].shape;
  const std::string shapes = cat("it multiplies ", text_of(left), " by ", text_of(right));
  demand(left.size() >= 2 && right.size() >= 2, shapes, "; give each at least two axes");
  if (product.transpose_a) std::swap(left.end()[-2], left.back());
  if (product.transpose_b) std::swap(right.end()[-2], right.back());
  demand(left.back() == right.end()[-2], shapes, ", whose summed axes have ", left.back(), " and ",
         right.end()[-2], " elements; make them equal");
  Shape shape = common_shape({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  shape.insert(shape.end(), {left.end()[-2], right.back()});
  if (!addend.is_none()) {
    inputs.push_back(halves(addend));
    demand(common_shape(shape, inputs[2].shape) == shape, "its bias is ", text_of(inputs[2].shape),
           "; it must broadcast to ", text_of(shape));
  }
  for (Tensor& input : inputs) input.shape = with_rank(input.shape, shape.size());
  return add(product, std::move(inputs), std::move(shape));
}

Tensor Builder::convolve(Convolution convolution, const Term& x, const Term& kernel,
                         const Term& bias) {
  std::vector<Tensor> inputs{halves(x), weights(kernel)};
  const Shape in = inputs[0].shape, taps = inputs[1].shape;
  const size_t groups = convolution.groups;
  demand(in.size() == 4 && taps.size() == 4 && in[1] == taps[1] * groups && taps[0] % groups == 0,
         "x is ", text_of(in), " and its weights are ", text_of(taps), ", in ", groups,
         " groups; pass [N,C,H,W] and [O,C/groups,height,width], where the groups divide O");
  if (!bias.is_none()) {
    inputs.push_back(halves(bias));
    demand(inputs[2].shape == Shape{taps[0]}, "its bias is ", text_of(inputs[2].shape),
           "; pass one value for each of its ", taps[0], " output channels");
    inputs[2].shape = {1, taps[0], 1, 1};
  }
  // The CPU writes out a part of the padded image, whose size must not wrap around.
  const Window& window = convolution.window;
  const Shape padded{in[1], in[2] + window.before[0] + window.after[0],
                     in[3] + window.before[1] + window.after[1]};
  demand(double(padded[0]) * double(padded[1]) * double(padded[2]) <= double(kMaxElements),
         "with its padding an image is ", text_of(padded), ", past the limit of ", kMaxElements,
         " elements; pad it less");
  convolution.window.size = {taps[2], taps[3]};
  Shape shape = windowed_shape(convolution.window, in);
  shape[1] = taps[0];
  return add(convolution, std::move(inputs), std::move(shape));
}

Tensor Builder::pool(const Pool& pool, const Tensor& x) {
  demand(x.rank() == 4, "x is ", text_of(x.shape), "; pass [N,C,H,W]");
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t padding = std::max(pool.window.before[axis], pool.window.after[axis]);
    demand(padding < pool.window.size[axis], "it pads by ", padding, ", and its window is ",
           pool.window.size[axis], "; pad by less than the window");
  }
  return add(pool, {x}, windowed_shape(pool.window, x.shape));
}

}  // namespace ane
