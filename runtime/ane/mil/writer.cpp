#include "mil/writer.h"

#include "diagnostics.h"

namespace ane::mil {
namespace {

using Role = Statement::Role;

constexpr std::string_view kHeader =
    "program(1.3)\n"
    R"([buildInfo = dict<string, string>({{"coremlc-component-MIL", "3510.2.1"}, )"
    R"({"coremlc-version", "3505.4.1"}, {"coremltools-component-milinternal", ""}, )"
    R"({"coremltools-version", "9.0"}})])"
    "\n";
constexpr std::string_view kIndent = "        ";

std::string type_of(const Statement& statement) {
  if (statement.dims.empty()) return statement.element;
  return cat("tensor<", statement.element, ", [", join(statement.dims), "]>");
}

std::string constant(const std::string& type, const std::string& name, const std::string& value) {
  return cat(kIndent, type, " ", name, " = const()[name = string(\"", name, "\"), val = ", type,
             "(", value, ")];\n");
}

}  // namespace

void Writer::add_input(TensorId id, Shape shape) {
  const std::string name = name_for("in");
  const Statement port{.role = Role::kInput, .dims = device_dims(shape)};
  parameters_ += cat(parameters_.empty() ? "" : ", ", type_of(port), " ", name);
  program_.inputs.push_back(bridge::tensor_port(name, shape.channels, shape.seq));
  tensors_[id] = lone_moves_ ? times_one(name, shape) : name;
}

void Writer::add_op(TensorId id, const Node& node, const Fragment& fragment) {
  std::vector<std::string> names;
  for (const Statement& statement : fragment.statements()) {
    const bool is_input = statement.role == Role::kInput;
    names.push_back(is_input ? tensors_.at(node.inputs[names.size()]) : define(statement, names));
  }
  tensors_[id] = names.back();
}

void Writer::add_output(TensorId id, Shape shape) {
  const std::string name = lone_moves_ ? times_one(tensors_.at(id), shape) : tensors_.at(id);
  program_.outputs.push_back(bridge::tensor_port(name, shape.channels, shape.seq));
}

Program Writer::finish() && {
  std::string results;
  for (const bridge::Port& port : program_.outputs)
    results += cat(results.empty() ? "" : ", ", port.name);
  program_.text = cat(kHeader, "{\n    func main<ios18>(", parameters_, ") {\n", body_,
                      "    } -> (", results, ");\n}\n");
  return std::move(program_);
}

std::string Writer::name_for(std::string_view role) {
  // The leading 1 gives way to a letter, and leaves six digits.
  return cat("v", cat(1'000'000 + named_++).substr(1), "_", role);
}

std::string Writer::define(const Statement& statement, const std::vector<std::string>& names) {
  if (statement.role == Role::kLiteral) return literal(statement);
  const std::string name = name_for(statement.role == Role::kBlob ? "weight" : statement.text);
  if (statement.role == Role::kBlob) {
    program_.blobs.push_back({name + ".bin", statement.blob});
    body_ += constant(type_of(statement), name,
                      cat("BLOBFILE(path = string(\"@model_path/weights/", name,
                          ".bin\"), offset = uint64(", bridge::kBlobOffset, "))"));
    return name;
  }
  std::string arguments;
  for (const auto& [key, value] : statement.arguments) {
    arguments += cat(arguments.empty() ? "" : ", ", key, " = ", names[value.index]);
  }
  body_ += cat(kIndent, type_of(statement), " ", name, " = ", statement.text, "(", arguments,
               ")[name = string(\"", name, "\")];\n");
  return name;
}

std::string Writer::literal(const Statement& statement) {
  const auto [entry, is_new] = literals_.try_emplace(statement.text);
  if (is_new) {
    entry->second = name_for("const");
    body_ += constant(type_of(statement), entry->second, statement.text);
  }
  return entry->second;
}

std::string Writer::times_one(const std::string& name, Shape shape) {
  const std::string one = literal({.role = Role::kLiteral, .text = "1.0"});
  return define({Role::kOp, "fp16", device_dims(shape), "mul", {{"x", {0}}, {"y", {1}}}},
                {name, one});
}

}  // namespace ane::mil
