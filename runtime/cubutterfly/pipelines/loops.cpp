// Spells `sum`, `amax` and `amin` as loops, which are unrolled or shared among threads.
#include <bit>

#include "pipelines/formula_writer.h"

namespace cubutterfly::pipelines {
namespace {

constexpr int64_t kLoopGroup = 4;

}  // namespace

bool is_whole_loop(const Binding& binding, Step reduction) {
  const std::vector<Step>& arguments = binding.node(reduction).arguments;
  return binding.range(arguments[1]).most <= 0 &&
         binding.range(arguments[2]).least >= binding.extent(arguments[0]);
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
