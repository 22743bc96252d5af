#include "pipelines/numbers.h"

#include <algorithm>
#include <bit>

#include "kernels/operands.cuh"

namespace cubutterfly::pipelines {
namespace {

std::set<Step> sizes_in(const Binding& binding, std::set<Step> steps) {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    steps.insert(binding.node(*step).arguments.begin(), binding.node(*step).arguments.end());
  }
  std::erase_if(steps, [&](Step step) { return binding.node(step).op != "size"; });
  return steps;
}

}  // namespace

// The kernels depend on the sizes of the transform and of a unit in any case.
Numbers::Numbers(const Binding& binding, const Space& space) : binding_(binding) {
  std::set<Step> shaping;
  for (const Axis& axis : binding.program.axes)
    shaping.insert({axis.length, axis.loaded, axis.stored});
  for (const Array& array : binding.program.arrays) {
    if (!space.unit_rows || array.role == Role::kInput) continue;
    const size_t outer = *space.unit_rows + space.sliding.has_value();
    shaping.insert(array.extents.begin() + std::min(outer, array.extents.size()),
                   array.extents.end());
  }
  for (const Coordinate& each : space.inner) {
    if (!each.batch_axis) shaping.insert(each.indices[0]);
  }
  if (space.sliding && space.sliding->quotient != space.sliding->index)
    shaping.insert(binding.node(space.sliding->quotient).arguments[1]);
  constant_sizes_ = sizes_in(binding, shaping);
}

bool Numbers::is_constant(Step size) const {
  const Node& node = binding_.node(size);
  return node.is_comparison() || node.op == "and" || node.op == "or" ||
         std::ranges::includes(constant_sizes_, sizes_in(binding_, {size}));
}

std::string Numbers::argument(const std::string& key, int64_t value, bool is_wide) {
  const std::string type = is_wide ? "i64" : "i32";
  const std::pair entry(key, value);
  if (!places_.contains(entry) && values.size() == kMaxNumbers) return text(type, "(", value, ")");
  if (places_.emplace(entry, values.size()).second) values.push_back(value);
  return text(type, "(operands.numbers[", places_[entry], "])");
}

std::string Numbers::of_size(Step step) {
  const Interval range = binding_.range(step);
  if (is_constant(step)) return text(range.fits_int() ? "i32(" : "i64(", range.least, ")");
  return argument(text("size ", step), range.least, !range.fits_int());
}

std::string Numbers::of_residue(const std::string& key, const Natural& residue) {
  std::vector<std::string> limbs;
  for (u32 limb = 0; limb < binding_.field->prime.limb_count(); ++limb)
    limbs.push_back(argument(text(key, " ", limb), static_cast<int64_t>(residue.limb(limb)), true));
  return text("Number::of_limbs(", join(limbs, ", "), ")");
}

bool Numbers::has_constant_stride(size_t array, size_t axis) const {
  const BoundArray& bound = binding_.arrays[array];
  int64_t packed = 1;
  for (size_t later = axis + 1; later < bound.extents.size(); ++later) {
    const bool is_known =
        bound.extents[later] == 1 || is_constant(binding_.program.arrays[array].extents[later]);
    packed *= is_known ? bound.extents[later] : 0;
  }
  return bound.strides[axis] == packed;
}

// Offsets within an entry of the batch take 32 bits if they can.
std::string Numbers::of_stride(size_t array, size_t axis) {
  const BoundArray& bound = binding_.arrays[array];
  uint64_t span = 0;
  for (size_t each = 0; each < bound.extents.size(); ++each) {
    span += bound.extents[each] * magnitude(bound.strides[each]);
  }
  const bool is_wide = span > INT32_MAX / 2;
  if (has_constant_stride(array, axis))
    return text(is_wide ? "i64(" : "i32(", bound.strides[axis], ")");
  return argument(text("stride ", array, " ", axis), bound.strides[axis], is_wide);
}

std::string Numbers::of_batch_stride(size_t array, size_t axis) {
  return argument(text("batch ", array, " ", axis), binding_.arrays[array].batch_strides[axis],
                  true);
}

std::string Numbers::split(const std::string& number, const std::vector<Digit>& digits) {
  std::string code, rest = number;
  for (size_t place = digits.size(); place-- > 0;) {
    const auto& [variable, count, is_constant] = digits[place];
    const std::string above = text("above_", variable);
    std::string digit = rest;
    if (place > 0 && (is_constant || std::has_single_bit<uint64_t>(count))) {
      code += text("    const u32 ", above, " = ", rest, " / ", count, "u;\n");
      digit = text(rest, " % ", count, "u");
    } else if (place > 0) {
      const auto reciprocal = static_cast<int64_t>(~uint64_t{0} / count + 1);
      code += text("    const u32 ", above, " = multiply_high(u64{", rest, "}, u64(",
                   argument("reciprocal " + variable, reciprocal, true), "));\n");
      digit = text(rest, " - ", above, " * ", argument("count " + variable, count, false));
    }
    code += text("    const i32 ", variable, " = ", digit, ";\n");
    rest = above;
  }
  return code;
}

}  // namespace cubutterfly::pipelines
