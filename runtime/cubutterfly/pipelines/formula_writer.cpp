#include "pipelines/formula_writer.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "pipeline_tables.h"

namespace cubutterfly::pipelines {
namespace {

constexpr size_t kMostLines = 1 << 14;
constexpr int64_t kLoopGroup = 4, kLargestSlope = 1 << 20;
constexpr int64_t kLargestKnown = 1 << 28;  // which keeps sums with an offset inside 32 bits

std::string spelled(std::string_view op, const std::vector<std::string>& arguments) {
  std::string whole(std::ranges::find(kPrimitives, op, &PrimitiveInfo::name)->cuda);
  for (size_t open; (open = whole.find('{')) != whole.npos;) {
    whole.replace(open, 3, arguments[whole[open + 1] - '0']);
  }
  return whole;
}

}  // namespace

bool is_whole_loop(const Binding& binding, Step reduction) {
  const std::vector<Step>& arguments = binding.node(reduction).arguments;
  return binding.range(arguments[1]).most <= 0 &&
         binding.range(arguments[2]).least >= binding.extent(arguments[0]);
}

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
  return node.is_read() ? read(step) : node.is_integer ? integer(step) : real(step);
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
  if (node.op == "floordiv" && top == running_ && b.is_point()) {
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

// All threads take the same branch of a test of scalars, so only that one is worked out.
std::string FormulaWriter::branch(Step step) {
  FormulaWriter inside = *this;
  inside.code.clear();
  const std::string result = inside.value(step);
  preamble = inside.preamble;
  return text("[&] {\n", inside.code, "      return ", result, ";\n      }()");
}

std::string FormulaWriter::element_type(size_t array) const {
  const StorageInfo& type = *binding_.arrays[array].type;
  const FixedType* fixed = binding_.program.arrays[array].fixed;
  return text("Stored<", fixed != nullptr ? fixed->word : type.word, ", ",
              type.kind == Kind::kComplex ? 2 : 1, ">");
}

std::string FormulaWriter::start_of(size_t array, std::string_view qualifier) {
  const std::string cast = text("reinterpret_cast<", qualifier, element_type(array), "*>(");
  if (is_in_shared(array)) {
    return text(cast, "shared_memory() + Units * ", shared_.offsets.at(array), " + slot * ",
                shared_.sizes.at(array), ")");
  }
  std::string start = text(cast, "operands.arrays[", array, "])");
  for (size_t axis = 0; axis < binding_.batch.size(); ++axis) {
    if (binding_.arrays[array].batch_strides[axis] == 0) continue;
    start += text(" + b", axis, " * ", numbers_.of_batch_stride(array, axis));
  }
  return start;
}

std::string FormulaWriter::pointer(const Element& element, std::string_view qualifier) {
  const bool is_shared = is_in_shared(element.array);
  const std::vector<int64_t>& strides = strides_of(element.array);
  const std::string start = start_of(element.array, qualifier);
  std::string offset = "0";
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] == 0) continue;
    const bool slides = is_shared && space_.sliding && axis == space_.unit_rows;
    offset += text(" + (", value(element.subscripts[axis]), slides ? " - first_row" : "", ") * ",
                   is_shared ? text(strides[axis]) : numbers_.of_stride(element.array, axis));
  }
  const auto axis = running_axis(element);
  const bool is_steady = !is_shared && axis && numbers_.has_constant_stride(element.array, *axis);
  const std::string known = is_steady ? known_part(element.subscripts[*axis], strides[*axis]) : "0";
  return known == "0" ? text(is_shared ? "(" : "opaque(", start, ") + (", offset, ")")
                      : text("element_at(", start, ", ", offset, ", ", known, ")");
}

// What an integer gains over its value for the first of a butterfly's values, if that is constant.
std::string FormulaWriter::known_part(Step step, int64_t stride) {
  const auto line = varies(step) ? line_of(step) : std::nullopt;
  const Interval range = binding_.range(step);
  const uint64_t largest = kLargestKnown / stride;
  if (!line || std::max(magnitude(range.least), magnitude(range.most)) > largest ||
      magnitude(line->slope) > largest / binding_.extent(*running_)) {
    return "0";
  }
  return text(line->slope * stride, " * (", further_, " + i32(", member_, "))");
}

// The axis along which a group's elements differ, if there is just one.
std::optional<size_t> FormulaWriter::running_axis(const Element& element) const {
  std::optional<size_t> found;
  for (size_t axis = 0; axis < element.subscripts.size(); ++axis) {
    if (strides_of(element.array)[axis] == 0 || !varies(element.subscripts[axis])) continue;
    if (found) return {};
    found = axis;
  }
  return found;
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

auto FormulaWriter::line_of(Step step) -> std::optional<Line> {
  step = simplified(step);
  if (const auto known = lines_.find(step); known != lines_.end()) return known->second;
  const Node& node = binding_.node(step);
  const auto work_out = [&]() -> std::optional<Line> {
    if (step == running_) return Line{.slope = 1};
    if (node.is_size()) {
      const int64_t low = binding_.size(step) & 15;
      return numbers_.is_constant(step) ? Line{.constant = low}
                                        : Line{.multiple = std::gcd(low, 16)};
    }
    const std::vector<Step>& arguments = node.arguments;
    const bool is_product = node.op == "mul";
    const auto opaque = varies(step) ? std::optional<Line>{} : Line{.multiple = 1};
    if (!is_product && node.op != "add" && node.op != "sub") return opaque;
    const auto a = line_of(arguments[0]), b = line_of(arguments[1]);
    if (!a || !b) return {};
    if (!is_product) {
      const int64_t sign = node.op == "add" ? 1 : -1, slope = a->slope + sign * b->slope;
      if (magnitude(slope) > kLargestSlope) return {};
      return Line{slope, (a->constant + sign * b->constant) & 15,
                  std::min(a->multiple, b->multiple)};
    }
    const bool second = binding_.node(arguments[1]).is_size();
    if (!second && !binding_.node(arguments[0]).is_size()) return opaque;
    const int64_t factor = binding_.size(arguments[second]);
    const Line& line = second ? *a : *b;
    if (line.slope != 0 && (magnitude(factor) > kLargestSlope / magnitude(line.slope) ||
                            !numbers_.is_constant(arguments[second])))
      return {};
    return Line{line.slope * factor, line.constant * (factor & 15) & 15,
                std::gcd(line.multiple * (factor & 15), 16)};
  };
  const auto line = work_out();
  return lines_[step] = line;
}

// The line of the running subscript, if a group's elements lie close together in a row. Its
// `multiple` also divides the row's start and length, so any aligned piece of that size lies inside
// the array.
auto FormulaWriter::run_of(const Element& element) -> std::optional<Line> {
  const BoundArray& array = binding_.arrays[element.array];
  const std::vector<int64_t>& strides = strides_of(element.array);
  const auto axis = running_axis(element);
  if (!axis || strides[*axis] != 1 ||
      (varies(element.condition) && !is_presumed_true(element.condition)) ||
      (is_in_shared(element.array) && space_.sliding && axis == space_.unit_rows)) {
    return {};
  }
  auto line = line_of(element.subscripts[*axis]);
  if (!line || line->slope == 0 || magnitude(line->slope) > 2) return {};
  for (size_t each = 0; each < strides.size(); ++each)
    line->multiple = std::gcd(line->multiple, each == axis ? array.extents[each] : strides[each]);
  for (const int64_t stride : array.batch_strides)
    line->multiple = std::gcd(line->multiple, stride);
  return line;
}

std::string FormulaWriter::read(Step step) {
  const Node& node = binding_.node(step);
  const Element element = binding_.program.element_of(node);
  if (!readable.contains(element.array)) binding_.refuse("reads ", node.word, " too early");
  const std::string type = node.is_integer ? "i32" : "Number";
  if (binding_.range(element.condition).is_point() && binding_.size(element.condition) == 0) {
    return type + "(0)";
  }
  std::string width = "1", place = "0", kept = "KeptPiece{}";
  if (const auto line = run_of(element)) {
    width = text("Wide && ", group_, " > 1 ? common_divisor(", group_, " * ",
                 magnitude(line->slope), ", ", line->multiple, ") : 1");
    place = text(line->slope, " * i32(", member_, ") + ", line->constant);
    if (!term_.empty()) {
      preamble += text("    KeptPiece kept", ++*work_, "[", kUnrolledTerms, "];\n");
      kept = text("kept", *work_, "[", term_, "]");
    }
  }
  const std::string wanted = value(element.condition), at = pointer(element, "const ");
  const bool changes =
      space_.unit_rows && binding_.program.arrays[element.array].role != Role::kInput;
  const bool is_shared = is_in_shared(element.array);
  return define(
      step, type,
      text("read_element<", type, ", ", node.op == "read" ? 0 : 1, ", (", width, "), Where::",
           is_shared ? "kShared"
           : changes ? "kGlobal"
                     : "kInput",
           ">(", at, ", ", place, ", ", wanted, ", ", kept,
           is_shared ? ", " + start_of(element.array, "const ") : "", ")"));
}

void FormulaWriter::write(const Write& own, std::string_view also_needs) {
  if (binding_.range(own.condition).is_point() && binding_.size(own.condition) == 0) return;
  const std::string real_part = value(own.value[0]);
  write(own, also_needs, real_part, value(own.value[1]));
}

void FormulaWriter::write(const Write& write, std::string_view also_needs, const std::string& real,
                          const std::string& imaginary) {
  const auto line = run_of(write);
  std::string width = "1";
  if (line && line->slope == 1) {
    width = text("Wide ? common_divisor(", group_, ", ", std::gcd(line->multiple, line->constant),
                 ") : 1");
  }
  const bool is_last_use = binding_.program.arrays[write.array].role == Role::kOutput && line;
  const std::string name = text("writer", ++*work_);
  preamble +=
      text("    ElementWriter<Number, ", element_type(write.array), ", (", width, "), Where::",
           is_in_shared(write.array) ? "kShared"
           : is_last_use             ? "kStreaming"
                                     : "kGlobal",
           "> ", name, ";\n");
  const std::string wanted = value(write.condition), at = pointer(write, "");
  code += text("      ", name, ".put(", at, ", e, ", wanted, also_needs, ", ", real, ", ",
               imaginary, ");\n");
}

std::string FormulaWriter::total_type(Step step) const {
  const std::string_view op = binding_.node(step).op;
  return op == "sum" ? "Sum<Number>" : op == "amax" ? "Largest<Number>" : "Smallest<Number>";
}

Both<std::string> FormulaWriter::bounds_of(Step step) {
  const Node& node = binding_.node(step);
  const Step index = node.arguments[0];
  const int64_t count = binding_.extent(index);
  if (count > INT32_MAX / 2) binding_.refuse("has a loop of ", count, " terms");
  const std::string last =
      count <= kUnrolledTerms ? text(count) : numbers_.of_size(binding_.node(index).arguments[0]);
  if (is_whole_loop(binding_, step)) return {"0", last};
  // The bounds' own arithmetic may be wider than the index.
  const auto bound = [&](Step given) {
    return text("i32(smaller<i64>(larger<i64>(", value(given), ", 0), ", last, "))");
  };
  return {bound(node.arguments[1]), bound(node.arguments[2])};
}

FormulaWriter FormulaWriter::within_loop(Step index) const {
  FormulaWriter inside = *this;
  inside.code.clear();
  inside.members = 1;
  std::erase_if(inside.names_, [&](const auto& entry) {
    return binding_.node(entry.first).indices.contains(index);
  });
  return inside;
}

std::string FormulaWriter::unrolled_reduction(Step step) {
  const Step index = binding_.node(step).arguments[0];
  const int64_t count = binding_.extent(index);
  const std::string id = text(++*work_), total = "total" + id, at = "at" + id;
  FormulaWriter inside = within_loop(index);
  inside.name(index, at);
  inside.constants.insert(index);
  inside.term_ = at;
  const std::string term = count < 1 ? "0" : inside.value(binding_.node(step).arguments[3]);
  preamble = inside.preamble;
  code += text("      ", total_type(step), " ", total, ";\n#pragma unroll\n      for (i32 ", at,
               " = 0; ", at, " < ", count, "; ++", at, ") {\n", inside.code, "      ", total,
               ".take(", term, ");\n      }\n");
  return define(step, "Number", total + ".value");
}

std::string FormulaWriter::reduction(Step step) {
  const Node& node = binding_.node(step);
  const Step index = node.arguments[0];
  const int64_t count = binding_.extent(index);
  const auto [first, end] = bounds_of(step);
  const bool is_whole = is_whole_loop(binding_, step);
  const int64_t group = is_whole && count % kLoopGroup == 0 ? kLoopGroup : 1;
  const uint32_t sharers = is_whole ? members : 1;
  const std::string id = text(++*work_), total = "total" + id, at = "at" + id;

  FormulaWriter inside = within_loop(index);
  inside.member_ = "e" + id;
  // Where the order plays no part, neighbouring items start in different banks of shared memory.
  const bool rotates = is_whole && node.op != "sum" && std::has_single_bit<uint64_t>(count) &&
                       numbers_.is_constant(binding_.node(index).arguments[0]);
  const std::string rotated = text("((", at, " + i32(thread_index() / ", sharers, " * ",
                                   group * sharers, ")) & ", count - 1, ")");
  inside.run_along(index, rotates ? rotated : at, text(group));
  const std::string term = count < 1 ? "0" : inside.value(node.arguments[3]);
  code += text("      ", total_type(step), " ", total, ";\n      for (i32 ", at, " = ", first,
               sharers > 1 ? text(" + member * ", group) : "", "; ", at, " < ", end, "; ", at,
               " += ", group * sharers, ") {\n#pragma unroll\n      for (u32 e", id, " = 0; e", id,
               " < ", group, "; ++e", id, ") {\n", inside.code, "      ", total, ".take(", term,
               ");\n      }\n      }\n");
  return define(step, "Number", text("shared_out<", sharers, ">(", total, ")"));
}

}  // namespace cubutterfly::pipelines
