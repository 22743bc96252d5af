// Spells the reads and writes of arrays. Where a subscript rises evenly along a group of
// neighbours, they share one address and one vector.
#include <algorithm>
#include <numeric>

#include "pipelines/formula_writer.h"

namespace cubutterfly::pipelines {
namespace {

constexpr int64_t kLargestSlope = 1 << 20;
constexpr int64_t kLargestKnown = 1 << 28;  // which keeps sums with an offset inside 32 bits
constexpr int64_t kLargestInFloat = 1 << 24;

}  // namespace

bool writes_wide_integer(const Binding& binding, const Write& write) {
  const FixedType* fixed = binding.program.arrays[write.array].fixed;
  const Node& value = binding.node(write.value[0]);
  if (fixed == nullptr || fixed->most <= kLargestInFloat || value.op != "number" ||
      binding.never_holds(write.condition)) {
    return false;
  }
  const Interval range = binding.range(value.arguments[0]);
  return std::max(-range.least, range.most) > kLargestInFloat;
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
    return text(cast, "shared_memory() + Units * ", shared_.offsets.at(array), " + local * ",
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
// `multiple` also divides the row's start and length, so any aligned vector of that size lies
// inside the array.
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
  if (binding_.never_holds(element.condition)) {
    return type + "(0)";
  }
  std::string width = "1", place = "0", kept = "KeptVector{}";
  if (const auto line = run_of(element)) {
    width = text("Wide && ", group_, " > 1 ? common_divisor(", group_, " * ",
                 magnitude(line->slope), ", ", line->multiple, ") : 1");
    place = text(line->slope, " * i32(", member_, ") + ", line->constant);
    if (!term_.empty()) {
      preamble += text("    KeptVector kept", ++*work_, "[", kUnrolledTerms, "];\n");
      kept = text("kept", *work_, "[", term_, "]");
    }
  }
  const std::string wanted = value(element.condition), at = pointer(element, "const ");
  const bool changes =
      space_.unit_rows && binding_.program.arrays[element.array].role != Role::kInput;
  const bool is_shared = is_in_shared(element.array);
  const char* where = is_shared ? "Where::kShared" : changes ? "Where::kGlobal" : "Where::kInput";
  const std::string start = is_shared ? ", " + start_of(element.array, "const ") : "";
  if (binding_.program.arrays[element.array].is_residue) {
    return define(step, type,
                  text("read_residue<Number, ", where, ">(", at, ", ", wanted, start, ")"));
  }
  return define(step, type,
                text("read_element<", type, ", ", node.op == "read" ? 0 : 1, ", (", width, "), ",
                     where, ">(", at, ", ", place, ", ", wanted, ", ", kept, start, ")"));
}

Both<std::string> FormulaWriter::parts_of(const Write& write) {
  const std::string real_part = value(write.value[0]);
  if (!writes_wide_integer(binding_, write)) return {real_part, value(write.value[1])};
  const std::string whole = value(binding_.node(write.value[0]).arguments[0]);
  return {real_part, text("Number(i64(", whole, ") - i64(", real_part, "))")};
}

void FormulaWriter::write(const Write& own, std::string_view also_needs) {
  if (binding_.never_holds(own.condition)) return;
  const auto [real_part, imaginary] = parts_of(own);
  write(own, also_needs, real_part, imaginary);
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
  const bool is_wide = writes_wide_integer(binding_, write);
  preamble += text("    ElementWriter<", is_wide ? "double" : "Number", ", ",
                   element_type(write.array), ", (", width, "), Where::",
                   is_in_shared(write.array) ? "kShared"
                   : is_last_use             ? "kStreaming"
                                             : "kGlobal",
                   "> ", name, ";\n");
  const std::string wanted = value(write.condition), at = pointer(write, "");
  code += text("      ", name, ".put(", at, ", e, ", wanted, also_needs, ", ",
               is_wide ? text("double(", real, ") + ", imaginary) : real, ", ", imaginary, ");\n");
}

}  // namespace cubutterfly::pipelines
