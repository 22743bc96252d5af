#include "mil/writer.h"

#include "diagnostics.h"

namespace ane::mil {
namespace {

using Role = Statement::Role;

constexpr std::string_view kIndent = "        ";

std::string type_of(const char* element, const Shape& dims) {
  return dims.empty() ? element : cat("tensor<", element, ", [", join(dims), "]>");
}

std::string const_line(const std::string& type, const std::string& name, const std::string& value) {
  return cat(kIndent, type, " ", name, " = const()[name = string(\"", name, "\"), val = ", value,
             "];\n");
}

// A port has four axes. Of five, the two smallest neighbours become one, to stay within the limits.
Shape port_dims(Shape dims) {
  if (dims.size() < 5) return dims;
  const auto pair_at = [&](size_t axis) { return dims[axis] * dims[axis + 1]; };
  const size_t first = std::ranges::min({size_t{0}, size_t{1}, size_t{2}}, {}, pair_at);
  dims[first] = pair_at(first);
  dims.erase(dims.begin() + ptrdiff_t(first) + 1);
  return dims;
}

Shape with_padding(Shape dims) {
  dims.back() = constraints::padded_seq(dims.back());
  return dims;
}

bridge::Port port_of(std::string name, const Shape& dims) {
  return bridge::tensor_port(std::move(name), elements(dims, 0, 3), dims[3]);
}

// The compiler drops a product by a scalar after `floor`, and fails on one by 0 after a reduction.
bool upsets_compiler(std::string_view variable, const Constant& factor) {
  return variable.ends_with("_floor") ||
         (variable.find("_reduce_") != variable.npos && factor.at(0) == 0);
}

}  // namespace

void Writer::add(TensorId id, const Fragment& fragment) {
  std::vector<Variable> variables;
  for (const Statement& each : fragment.statements()) {
    variables.push_back(each.role == Role::kInput     ? read(each.source, each.dims)
                        : each.role == Role::kLiteral ? literal(each.element, each.dims, each.text)
                        : each.role == Role::kBlob    ? add_blob(each.dims, each.values)
                                                      : add_op(each, fragment, variables));
  }
  results_[id] = variables[fragment.result().index];
}

void Writer::add_output(TensorId id) {
  const Shape dims = port_dims(results_.at(id).dims), padded = with_padding(dims);
  Variable port = through_product(reshaped(results_.at(id), dims));
  if (padded != dims) {
    port = define("pad",
                  {{"x", port.name},
                   {"pad", integers({0, 0, 0, 0, 0, 0, 0, padded[3] - dims[3]})},
                   {"mode", literal("string", {}, "\"constant\"").name},
                   {"constant_val", literal("fp16", {}, "0.0").name}},
                  padded);
  }
  program_.outputs.push_back(port_of(port.name, dims));
}

Source Writer::finish() && {
  std::vector<std::string_view> names;
  for (const bridge::Port& port : program_.outputs) names.push_back(port.name);
  std::ranges::sort(names);
  std::string results;
  for (std::string_view name : names) results += cat(results.empty() ? "" : ", ", name);
  program_.text = cat(bridge::kMilHeader, "{\n    func main<ios18>(", parameters_, ") {\n", body_,
                      "    } -> (", results, ");\n}\n");
  return std::move(program_);
}

Writer::Variable Writer::read(TensorId id, const Shape& dims) {
  const auto [view, is_new] = views_.try_emplace({id, dims});
  if (is_new) {
    const auto made = results_.find(id);
    view->second = reshaped(made == results_.end() ? add_input(id, dims) : made->second, dims);
  }
  return view->second;
}

Writer::Variable Writer::add_input(TensorId id, const Shape& wanted) {
  const Shape dims = port_dims(wanted);
  Variable port{name_for("in"), with_padding(dims)};
  parameters_ += cat(parameters_.empty() ? "" : ", ", type_of("fp16", port.dims), " ", port.name);
  program_.inputs.push_back(port_of(port.name, dims));
  inputs_.push_back(id);
  port = through_product(port);
  if (port.dims == dims) return port;
  return define("slice_by_index",
                {{"x", port.name}, {"begin", integers({0, 0, 0, 0})}, {"end", integers(dims)}},
                dims);
}

Writer::Variable Writer::add_op(const Statement& statement, const Fragment& fragment,
                                const std::vector<Variable>& variables) {
  Operands operands;
  for (const auto& [key, value] : statement.arguments)
    operands.emplace_back(key, variables[value.index].name);
  for (size_t side = 0; side < 2 && statement.text == "mul"; ++side) {
    const Constant& factor = fragment.statements()[statement.arguments[side].value.index].values;
    if (factor.count() == 1 && upsets_compiler(operands[1 - side].second, factor)) {
      const Constant full = Constant::filled(elements(statement.dims), factor.at(0));
      operands[side].second = add_blob(statement.dims, full).name;
    }
  }
  return define(statement.text, operands, statement.dims, statement.element);
}

Writer::Variable Writer::add_blob(const Shape& dims, const Constant& values) {
  const auto [entry, is_new] =
      blobs_.try_emplace({values.bytes.data(), values.scales.data(), dims});
  if (!is_new) return entry->second;
  const std::string name = name_for("weight"), type = type_of("fp16", dims);
  if (!values.is_quantised()) {
    body_ += const_line(type, name, blob_file(type, values.bytes));
    return entry->second = {name, dims};
  }
  const Bytes scales = Constant{Element::kFp32, values.scales}.as_halves().bytes;
  const std::string data = blob_file(type_of("int8", dims), values.bytes);
  body_ += cat(kIndent, type, " ", name, " = constexpr_affine_dequantize()[axis = int32(0), ",
               "name = string(\"", name, "\"), quantized_data = ", data,
               ", scale = ", blob_file(type_of("fp16", {dims[0]}), scales),
               ", zero_point = int8(0)];\n");
  return entry->second = {name, dims};
}

std::string Writer::blob_file(const std::string& type, Bytes elements) {
  program_.blobs.push_back({name_for("weight") + ".bin", std::move(elements)});
  return cat(type, "(BLOBFILE(path = string(\"@model_path/weights/", program_.blobs.back().file,
             "\"), offset = uint64(", bridge::kBlobOffset, ")))");
}

Writer::Variable Writer::literal(const char* element, const Shape& dims, const std::string& text) {
  const auto [entry, is_new] = literals_.try_emplace(text);
  if (is_new) {
    const std::string type = type_of(element, dims);
    entry->second = name_for("const");
    body_ += const_line(type, entry->second, cat(type, "(", text, ")"));
  }
  return {entry->second, dims, element};
}

std::string Writer::integers(const Shape& values) {
  return literal("int32", {values.size()}, cat("[", join(values), "]")).name;
}

Writer::Variable Writer::define(std::string_view op, const Operands& operands, Shape dims,
                                const char* element) {
  std::string arguments;
  for (size_t first = 0, last = 0; first < operands.size(); first = last) {
    const std::string_view key = operands[first].first;
    std::string values;
    for (; last < operands.size() && operands[last].first == key; ++last)
      values += cat(last > first ? ", " : "", operands[last].second);
    arguments +=
        cat(first > 0 ? ", " : "", key, " = ", last - first > 1 ? cat("(", values, ")") : values);
  }
  const std::string name = name_for(op);
  body_ += cat(kIndent, type_of(element, dims), " ", name, " = ", op, "(", arguments,
               ")[name = string(\"", name, "\")];\n");
  return {name, std::move(dims), element};
}

Writer::Variable Writer::reshaped(const Variable& x, const Shape& dims) {
  return x.dims == dims ? x : define("reshape", {{"x", x.name}, {"shape", integers(dims)}}, dims);
}

Writer::Variable Writer::through_product(const Variable& x) {
  if (!lone_moves_) return x;
  return define("mul", {{"x", x.name}, {"y", literal("fp16", {}, "1.0").name}}, x.dims);
}

std::string Writer::name_for(std::string_view role) {
  // The leading 1 gives way to a letter, and leaves six digits.
  return cat("v", cat(1'000'000 + named_++).substr(1), "_", role);
}

}  // namespace ane::mil
