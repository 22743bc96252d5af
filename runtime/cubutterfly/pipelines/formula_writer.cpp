#include "pipelines/formula_writer.h"

#include <algorithm>
#include <cmath>

#include "pipeline_tables.h"

namespace cubutterfly::pipelines {
namespace {

constexpr size_t kMostLines = 1 << 14;

std::string spelled(std::string_view op, const std::vector<std::string>& arguments) {
  std::string whole(std::ranges::find(kPrimitives, op, &PrimitiveInfo::name)->cuda);
  for (size_t open; (open = whole.find('{')) != whole.npos;) {
    whole.replace(open, 3, arguments[whole[open + 1] - '0']);
  }
  return whole;
}

}  // namespace

void FormulaWriter::run_along(Step index, const std::string& first, std::string group,
                              std::string further) {
  further_ = std::move(further);
  running_ = index;
  first_ = first;
  group_ = std::move(group);
  lines_.clear();
  steady_.clear();
  names_[index] = text("(", first, " + i32(", member_, "))");
}

void FormulaWriter::name_steady(Step step, std::string variable, const std::vector<Step>& needed) {
  name(step, std::move(variable));
  steady_.insert(step);
  for (const Step each : needed) {
    const Node& node = binding_.node(each);
    if (each == running_) continue;
    if ((node.is_comparison() && binding_.range(each).is_point()) ||
        std::ranges::none_of(node.arguments, [&](Step argument) { return varies(argument); })) {
      steady_.insert(each);
    }
  }
}

void FormulaWriter::name_rising(Step step, const std::string& first) {
  name(step, text("(", first, " + i32(", member_, "))"));
  lines_[step] = Line{.slope = 1};
}

bool FormulaWriter::varies(Step step) const {
  return running_ && binding_.node(step).indices.contains(*running_) && !steady_.contains(step);
}

std::string FormulaWriter::value(Step step) {
  step = simplified(step);
  if (const auto known = names_.find(step); known != names_.end()) return known->second;
  const Node& node = binding_.node(step);
  if (++*work_ > kMostLines) binding_.refuse("has formulas that are too long to compile");
  if (node.is_size()) return numbers_.of_size(step);
  if (node.op == "index" || (node.op == "value" && !has_value)) {
    binding_.refuse("uses ", node.op, " ", node.word, " where it has none");
  }
  if (presumed_.contains(step)) return "true";
  if (node.is_read()) return read(step);
  return node.is_integer ? integer(step) : binding_.field ? residue(step) : real(step);
}

std::string FormulaWriter::define(Step step, const std::string& type,
                                  const std::string& expression) {
  const std::string name = text("v", step, "_", ++*work_);
  code += text("      const ", type, " ", name, " = ", expression, ";\n");
  return names_[step] = name;
}

std::string FormulaWriter::integer(Step step) {
  const Node& node = binding_.node(step);
  const std::string_view op = node.op;
  const Interval range = binding_.range(step);
  // What the bounds rule out is never worked out, and may have no bounds of its own.
  if (range.is_point()) return text(range.fits_int() ? "i32(" : "i64(", range.least, ")");
  if (op == "select") {
    const Interval condition = binding_.range(node.arguments[0]);
    if (condition.is_point()) return value(node.arguments[condition.least != 0 ? 1 : 2]);
  }
  const bool of_reals = !binding_.node(node.arguments[0]).is_integer;
  const bool is_narrow =
      range.fits_int() && (of_reals || std::ranges::all_of(node.arguments, [&](Step each) {
                             return binding_.range(each).fits_int();
                           }));
  const std::string type = is_narrow ? "i32" : "i64";
  if (op == "floordiv" || op == "mod") return quotient(step, type);
  std::vector<std::string> arguments;
  for (const Step each : node.arguments) {
    arguments.push_back(of_reals ? value(each) : text(type, "(", value(each), ")"));
  }
  if (op == "and" || op == "or") {
    return define(step, "bool", join(arguments, op == "and" ? " && " : " || "));
  }
  if (op == "abs") return define(step, type, text("magnitude_of(", arguments[0], ")"));
  return define(step, node.is_comparison() ? "bool" : type, spelled(op, arguments));
}

std::string FormulaWriter::quotient(Step step, const std::string& type) {
  const Node& node = binding_.node(step);
  const auto [top, bottom] = std::pair(node.arguments[0], node.arguments[1]);
  const Interval a = binding_.range(top), b = binding_.range(bottom);
  const bool is_plain = a.least >= 0 && b.least > 0;
  if (node.op == "mod" && is_plain && a.most < b.least) return value(top);
  std::string dividend = value(top);
  const std::string divisor = b.is_point() ? text(b.least) : value(bottom);
  // A whole group then has one quotient, and shares what follows from it.
  if (node.op == "floordiv" && top == running_ && b.is_point() && b.least > 0) {
    dividend = text("(", divisor, " % ", group_, " == 0 ? ", first_, " : ", dividend, ")");
  }
  if (!is_plain) {
    return define(step, type,
                  text("floor_", node.op == "mod" ? "remainder<" : "quotient<", type, ">(",
                       dividend, ", ", divisor, ")"));
  }
  const std::string plain = "u" + type.substr(1);
  return define(
      step, type,
      text(plain, "(", dividend, node.op == "mod" ? ") % " : ") / ", plain, "(", divisor, ")"));
}

std::string FormulaWriter::real(Step step) {
  const Node& node = binding_.node(step);
  if (node.op == "const") {
    double number = 0;
    std::from_chars(node.word.data(), node.word.data() + node.word.size(), number);
    if (number == 0 && std::signbit(number)) return "Number(-0.0)";  // `-0` is an integer
    return text("Number(", number, ")");
  }
  if (node.op == "value") return text("y[e].part[", node.word == "0" ? 0 : 1, "]");
  if (node.op == "scalar") {
    const std::vector<Step>& scalars = binding_.program.scalars;
    return text(binding_.is_double ? "operands.scalars[" : "operands.single_scalars[",
                std::ranges::find(scalars, step) - scalars.begin(), "]");
  }
  if (is_zero(step)) return "Number(0)";
  if (node.is_reduction()) return unrolls ? unrolled_reduction(step) : reduction(step);
  if (node.is_turn()) return turn(step);
  if (node.op == "select") {
    const Node& condition = binding_.node(node.arguments[0]);
    if (condition.indices.empty() && !condition.has_data) {
      const std::string test = value(node.arguments[0]), chosen = branch(node.arguments[1]);
      return define(step, "Number", text(test, " ? ", chosen, " : ", branch(node.arguments[2])));
    }
  }
  std::vector<std::string> arguments;
  for (const Step each : node.arguments) arguments.push_back(value(each));
  if (shared_divisions.contains(step))
    return define(step, "Number", text("divisions.divide(", join(arguments, ", "), ")"));
  return define(step, "Number", spelled(node.op, arguments));
}

// The host works out what is constant, and the kernel takes it as arguments.
std::string FormulaWriter::residue(Step step) {
  const Node& node = binding_.node(step);
  if (is_zero(step)) return "Number(0)";
  if (node.is_constant)
    return numbers_.of_residue(text("residue ", step), binding_.field->value(step));
  if (node.op == "pow") return power(step);
  if (node.op != "mul" || !binding_.node(node.arguments[0]).is_constant) return real(step);
  const std::string factor = value(node.arguments[0]);  // which costs less on the right
  return define(step, "Number", text(value(node.arguments[1]), " * ", factor));
}

std::string FormulaWriter::power(Step step) {
  const auto [base, exponent] =
      std::pair(binding_.node(step).arguments[0], binding_.node(step).arguments[1]);
  const std::string count = text("i64(", value(exponent), ")");
  std::string factor = value(base);
  if (binding_.range(exponent).least < 0) {
    const Field& field = *binding_.field;
    const std::string inverse =
        binding_.node(base).is_constant
            ? numbers_.of_residue(text("inverse ", base),
                                  invert_mod(field.divisor(base), field.prime))
            : factor + ".inverse()";
    factor = text("(", count, " < 0 ? ", inverse, " : ", factor, ")");
  }
  return define(step, "Number", text(factor, ".raised(magnitude_of(", count, "))"));
}

// All threads take the same branch of a test of scalars, so only that one is worked out.
std::string FormulaWriter::branch(Step step) {
  FormulaWriter inside = *this;
  inside.code.clear();
  const std::string result = inside.value(step);
  preamble = inside.preamble;
  return text("[&] {\n", inside.code, "      return ", result, ";\n      }()");
}

std::string FormulaWriter::turn(Step step) {
  const Node& node = binding_.node(step);
  const Interval part = binding_.range(node.arguments[0]),
                 whole = binding_.range(node.arguments[1]);
  if (whole.least < 1) binding_.refuse("could divide a turn into ", whole.least, " parts");
  const bool is_narrow = part.fits_int() && whole.fits_int();
  const std::string types = is_narrow ? "<Number, i32" : "<Number, i64";
  const std::string count = whole.is_point() ? text(whole.least) : value(node.arguments[1]);
  const std::string both = text("(", value(node.arguments[0]), ", ", count);
  const std::string taken = node.op == "cos_turn" ? ").part[0]" : ").part[1]";
  if (unrolls && whole.is_point() && is_narrow && !node.has_data &&
      std::ranges::includes(constants, node.indices)) {
    return define(step, "Number", text("constant_turn", types, ">", both, taken));
  }
  const bool is_near_axis = std::max(-part.least, part.most) <= whole.least / 8;
  const std::string known = whole.is_point() && is_narrow ? known_part(node.arguments[0]) : "0";
  return define(step, "Number",
                text("turn", types, is_near_axis ? ", true>" : ">", both, ", ", known, taken));
}

}  // namespace cubutterfly::pipelines
