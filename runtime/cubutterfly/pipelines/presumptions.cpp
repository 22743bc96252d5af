// Most rows lie well inside their arrays, where a reflection changes nothing and a test of the
// bounds holds. A load has a second form for those, whose subscripts are plain sums.

#include <algorithm>

#include "pipelines/formula_writer.h"

namespace cubutterfly::pipelines {

// Each presumption is of sums that are linear in the running index, given those before it. So it
// holds for a whole row if it holds at both ends. Those that the middle row breaks are left out.
void FormulaWriter::presume_inside(const std::vector<Step>& results) {
  for (const Step step : binding_.ancestry(results)) {
    const Node& node = binding_.node(step);
    const bool is_test = node.op == "lt" || node.op == "le";
    if (!node.is_integer || node.has_data || node.has_scalars || !varies(step) ||
        !(is_test || node.op == "abs") || binding_.range(step).is_point()) {
      continue;
    }
    // A gradient's load may have loops, whose indices a row's test does not know.
    if (!std::ranges::all_of(node.indices, [&](Step index) { return names_.contains(index); }))
      continue;
    if (!line_of(node.arguments.front()) || !line_of(node.arguments.back())) continue;
    const auto holds_at = [&](int64_t position) {
      Box point;
      for (const Step index : node.indices) {
        const int64_t value = index == running_ ? position : binding_.extent(index) / 2;
        point[index] = {value, value};
      }
      return binding_.range(is_test ? step : node.arguments[0], point).least >= is_test;
    };
    if (holds_at(0) && holds_at(binding_.extent(*running_) - 1)) presumed_.insert(step);
  }
}

std::string FormulaWriter::test_of(const std::set<Step>& presumptions) {
  std::string all = "true";
  for (const Step step : presumptions) {
    const Node& node = binding_.node(step);
    all += text(" && ", node.op == "abs" ? value(node.arguments[0]) + " >= 0" : value(step));
  }
  return all;
}

bool FormulaWriter::is_presumed_true(Step condition) const {
  std::set<Step> parts{condition};
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    const Node& node = binding_.node(*part);
    if (binding_.range(*part).least > 0) continue;
    if (node.op == "and") {
      parts.insert(node.arguments.begin(), node.arguments.end());
    } else if (!node.is_comparison() || !presumed_.contains(*part)) {
      return false;
    }
  }
  return true;
}

// Plainly so, as the imaginary part of a real value is, and its product with a turn.
bool FormulaWriter::is_zero(Step step) const {
  const Node& node = binding_.node(simplified(step));
  if (node.is_integer) return false;
  if (node.op == "const") return node.word == "0.0";
  return node.op == "mul" && binding_.node(node.arguments[1]).is_turn() &&
         is_zero(node.arguments[0]);
}

Step FormulaWriter::simplified(Step step) const {
  const Node& node = binding_.node(step);
  if (node.is_size()) return step;
  if (node.op == "select" && binding_.node(node.arguments[0]).is_size()) {
    return simplified(binding_.live_arguments(step)[0]);
  }
  if (node.op == "select" && is_presumed_true(node.arguments[0]))
    return simplified(node.arguments[1]);
  if (node.op == "select" && binding_.node(node.arguments[0]).is_integer &&
      binding_.range(node.arguments[0]).is_point()) {
    return simplified(node.arguments[binding_.size(node.arguments[0]) != 0 ? 1 : 2]);
  }
  if (node.op == "add" || node.op == "sub") {
    if (is_zero(node.arguments[1])) return simplified(node.arguments[0]);
    if (node.op == "add" && is_zero(node.arguments[0])) return simplified(node.arguments[1]);
  }
  if (node.op == "abs" && presumed_.contains(step)) return simplified(node.arguments[0]);
  if (node.op != "sub" || !node.is_integer) return step;
  const Node& taken = binding_.node(simplified(node.arguments[1]));
  return taken.op == "sub" && taken.arguments[0] == node.arguments[0]
             ? simplified(taken.arguments[1])
             : step;
}

}  // namespace cubutterfly::pipelines
