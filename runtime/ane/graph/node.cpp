#include "graph/node.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "diagnostics.h"

namespace ane {
namespace {

// A mask of the largest tensor that any chip takes.
constexpr uint64_t kMaxWeightBytes = uint64_t{1} << 32;

std::string number_text(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.10g", value);
  return text;
}

size_t element_bytes(const WeightField& field) { return field.element == Element::kFp16 ? 2 : 4; }

// Samples count as none, since they are whatever the other fields leave.
size_t fixed_elements(const Node& node, const WeightField& field) {
  switch (field.extent) {
    case Extent::kScalar:
      return 1;
    case Extent::kChannels:
      return node.shapes[0].channels;
    case Extent::kTensor:
      return node.shapes[0].elements();
    case Extent::kMatrix:
      return node.shapes[0].channels * node.output.channels;
    case Extent::kOutputChannels:
      return node.output.channels;
    case Extent::kSamples:
      break;
  }
  return 0;
}

size_t fixed_bytes(const Node& node, std::span<const WeightField> fields) {
  size_t bytes = 0;
  for (const WeightField& field : fields)
    bytes += fixed_elements(node, field) * element_bytes(field);
  return bytes;
}

std::span<const std::byte> field_bytes(const Node& node, size_t index) {
  const auto fields = node.op().weights;
  const auto rest = std::span(*node.weights).subspan(fixed_bytes(node, fields.first(index)));
  const bool is_rest = fields[index].extent == Extent::kSamples;
  return is_rest ? rest : rest.first(fixed_bytes(node, fields.subspan(index, 1)));
}

template <class Number>
Number read(const std::byte* bytes) {
  Number number;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

double read(const std::byte* bytes, Element element) {
  if (element == Element::kInt32) return read<int32_t>(bytes);
  return element == Element::kFp32 ? read<float>(bytes) : to_float(read<Half>(bytes));
}

void check_input_count(const Node& node) {
  const OpInfo& op = node.op();
  if (node.inputs.size() == op.input_count || node.takes_weight_as_input()) return;
  throw Error(LIBANE_ERR_INVALID_ARG, "it has ", node.inputs.size(), " inputs; pass ",
              op.input_count, op.weight_as_input ? ", or one more in place of the weights" : "");
}

void check_weights(const Node& node) {
  const auto fields =
      node.op().weights.first(node.takes_weight_as_input() ? 0 : node.op().weights.size());
  const size_t given = node.weight_bytes(), fixed = fixed_bytes(node, fields);
  const bool open_ended = !fields.empty() && fields.back().extent == Extent::kSamples;
  if (open_ended ? given >= fixed && (given - fixed) % sizeof(float) == 0 : given == fixed) return;

  static constexpr const char* kElementNames[] = {"fp16", "fp32", "int32"};
  std::string layout;
  for (const WeightField& field : fields) {
    const size_t count = fixed_elements(node, field);
    layout += cat(layout.empty() ? ": " : ", then ", field.name, " as ", count ? cat(count) : "n",
                  " ", kElementNames[size_t(field.element)]);
  }
  throw Error(LIBANE_ERR_INVALID_ARG, "its weights are ", given, " bytes; pass ",
              fields.empty() ? "none" : cat(fixed, open_ended ? " + 4 n" : "", " bytes", layout));
}

void check_shapes_match(const Node& node) {
  for (size_t index = 1; index < node.shapes.size(); ++index) {
    if (node.shapes[index] == node.shapes[0]) continue;
    throw Error(LIBANE_ERR_INVALID_SHAPE, "input ", index, " is ", node.shapes[index].text(),
                " but input 0 is ", node.shapes[0].text(),
                "; nothing broadcasts, so give every input one shape");
  }
}

}  // namespace

const OpInfo& op_with_code(int code) {
  const auto op = std::ranges::lower_bound(all_ops(), code, {}, &OpInfo::code);
  if (op == all_ops().end() || op->code != code) {
    throw Error(LIBANE_ERR_INVALID_OP, "no op has the code ", code, "; use a LIBANE_OP_ constant");
  }
  if (op->kind == Kind::kReserved) throw Error(LIBANE_ERR_INVALID_OP, op->name, ": ", op->advice);
  return *op;
}

std::string Shape::text() const { return cat("[", channels, ",", seq, "]"); }

Shape checked_shape(libane_shape_t shape, const constraints::Chip& chip, std::string_view what) {
  if (shape.ndim < 4) {
    throw Error(LIBANE_ERR_INVALID_SHAPE, what, ": ndim = ", shape.ndim,
                "; a tensor is [1, C, 1, S], so set ndim to 4");
  }
  if (const auto problem = constraints::shape_problem(shape.dims, chip)) {
    throw Error(LIBANE_ERR_INVALID_SHAPE, what, ": ", *problem);
  }
  return {size_t(shape.dims[1]), size_t(shape.dims[3])};
}

void check_weight_bytes(size_t bytes) {
  if (bytes <= kMaxWeightBytes) return;
  throw Error(LIBANE_ERR_INVALID_ARG, bytes, " bytes of weights is past the limit of ",
              kMaxWeightBytes);
}

Weights copy_weights(const void* data, size_t bytes) {
  if (data == nullptr || bytes == 0) return nullptr;
  check_weight_bytes(bytes);
  const auto* first = static_cast<const std::byte*>(data);
  return std::make_shared<const std::vector<std::byte>>(first, first + bytes);
}

double Node::scalar(size_t field) const {
  return read(field_bytes(*this, field).data(), op().weights[field].element);
}

std::vector<float> Node::floats(size_t field) const {
  const WeightField& layout = op().weights[field];
  const auto bytes = field_bytes(*this, field);
  std::vector<float> values(bytes.size() / element_bytes(layout));
  for (size_t index = 0; index < values.size(); ++index) {
    values[index] = float(read(&bytes[index * element_bytes(layout)], layout.element));
  }
  return values;
}

std::span<const Half> Node::halves(size_t field) const {
  const auto bytes = field_bytes(*this, field);
  return {reinterpret_cast<const Half*>(bytes.data()), bytes.size() / sizeof(Half)};
}

size_t Node::sample_count() const {
  return (weight_bytes() - fixed_bytes(*this, op().weights)) / sizeof(float);
}

void check(const Node& node) {
  const OpInfo& op = node.op();
  check_input_count(node);
  check_weights(node);
  if (op.kind <= Kind::kColumns) check_shapes_match(node);
  const Extents due = op.output(node);
  if (due.channels != double(node.output.channels) || due.seq != double(node.output.seq)) {
    throw Error(LIBANE_ERR_INVALID_SHAPE, "its output is ", node.output.text(),
                ", but an input of ", node.shapes[0].text(), " gives [", number_text(due.channels),
                ",", number_text(due.seq), "]; pass that as the output shape");
  }
  if (op.view) op.view(node);
}

libane_shape_t infer_output(Node node) {
  const OpInfo& op = node.op();
  if (op.needs_shape) {
    throw Error(LIBANE_ERR_INVALID_ARG, "its inputs do not imply its output; pass an output shape");
  }
  check_input_count(node);
  if (op.kind == Kind::kContraction) {
    node.output.channels = 1;
    node.output.channels = std::max<size_t>(1, node.weight_bytes() / fixed_bytes(node, op.weights));
  }
  check_weights(node);
  const Extents due = op.output(node);
  const auto extent = [](double value) {
    return size_t(std::fmin(std::fmax(value, 0), INT32_MAX));
  };
  return Shape{extent(due.channels), extent(due.seq)}.to_api();
}

void demand(bool holds, const char* rule, std::initializer_list<Quoted> values,
            const char* way_out) {
  if (holds) return;
  std::string found;
  for (const auto& [name, value] : values) found += cat(", ", name, " = ", number_text(value));
  throw Error(LIBANE_ERR_INVALID_SHAPE, "it needs ", rule, ", but has",
              std::string_view(found).substr(!found.empty()), "; ", way_out);
}

View make_view(const Node& node, std::initializer_list<double> extents,
               std::initializer_list<double> keep, std::initializer_list<size_t> order) {
  // Two axes sit where C and S do in [C, 1, S].
  const size_t rank = extents.size();
  const auto place = [rank](size_t axis) { return axis + 1 == rank ? 2 : axis; };
  View view;
  double viewed = 1, kept = 1;
  for (size_t axis = 0; axis < rank; ++axis) {
    const double extent = extents.begin()[axis], part = keep.begin()[axis];
    demand(part >= 1 && part <= extent && extent <= double(node.shapes[0].elements()) &&
               part == std::floor(part) && extent == std::floor(extent),
           "a whole part of each axis", {{"axis", extent}, {"part", part}}, "choose other sizes");
    view.extents[place(axis)] = size_t(extent);
    view.keep[place(axis)] = size_t(part);
    view.order[place(axis)] = place(order.begin()[axis]);
    viewed *= extent;
    kept *= part;
  }
  demand(viewed == double(node.shapes[0].elements()) && kept == double(node.output.elements()),
         "a view that covers its input and fills its output", {{"viewed", viewed}, {"kept", kept}},
         "choose other sizes");
  return view;
}

}  // namespace ane
